#include "sql/exec/aggregate/recipe.h"
#include <stdlib.h>

Tally tally_make(const Recipe *recipe, Budget *budget)
{
    Tally tally = {heap_new(recipe->accumulators.count * sizeof(States)), recipe->accumulators.count};
    for (size_t i = 0; i < tally.count; i++)
        tally.states[i] = (States){.accumulator = &recipe->accumulators.items[i], .heap = arena_make(budget)};
    return tally;
}

void tally_reset(Tally *tally)
{
    for (size_t i = 0; i < tally->count; i++)
        states_reset(&tally->states[i]);
}

void tally_clear(Tally *tally)
{
    tally_reset(tally);
    for (States *states = tally->states; states < tally->states + tally->count; states++) {
        memory_release(states->heap.budget, &states->cells);
        arena_free(&states->heap);
    }
}

void tally_free(Tally *tally)
{
    tally_clear(tally);
    free(tally->states);
    *tally = (Tally){0};
}

size_t tally_bytes(const Tally *tally)
{
    size_t bytes = 0;
    for (size_t i = 0; i < tally->count; i++)
        bytes += tally->states[i].cells.size + tally->states[i].heap.size;
    return bytes;
}

Status tally_absorb(Tally *tally, const Vector *partial, Assignment to, Arena *scratch, Error *err)
{
    for (size_t i = 0; i < tally->count && to.rows > 0; i++) {
        const Accumulator *accumulator = tally->states[i].accumulator;
        ArenaMark mark = arena_mark(scratch);
        TRY(accumulator->kind->absorb(&tally->states[i], partial + accumulator->first, to, scratch, err));
        arena_rewind(scratch, mark);
    }
    return OK;
}

Status tally_seal(Tally *tally, bool *done, Error *err)
{
    *done = true;
    for (size_t i = 0; i < tally->count && *done; i++)
        if (tally->states[i].kept)
            TRY(tally->states[i].accumulator->kind->seal(&tally->states[i], done, err));
    return OK;
}

Status tally_read(Tally *tally, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    for (size_t i = 0; i < tally->count; i++) {
        const Accumulator *accumulator = tally->states[i].accumulator;
        TRY(accumulator->kind->read(&tally->states[i], range, partial + accumulator->first, arena, err));
    }
    return OK;
}

Status tally_results(Tally *tally, const Recipe *recipe, GroupRange range, Vector *results, Arena *arena,
                     Error *err)
{
    Vector *partial = arena_array(arena, Vector, recipe->width);
    for (States *states = tally->states; states < tally->states + tally->count; states++) {
        const AccumulatorKind *kind = states->accumulator->kind;
        TRY((kind->conclude ? kind->conclude : kind->read)(states, range,
                                                           partial + states->accumulator->first, arena, err));
    }
    return recipe_finish(recipe, partial, range.count, results, arena, err);
}
