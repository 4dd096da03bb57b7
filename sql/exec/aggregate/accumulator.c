#include "sql/exec/aggregate/accumulator.h"
#include "sql/kernels/vector_kernels.h"

Status states_reserve(States *states, uint32_t count, size_t cell_size, Error *err)
{
    if (count <= states->count)
        return OK;
    size_t used = states->count * cell_size, size = count * cell_size;
    TRY(memory_grow(states->heap.budget, &states->cells, used, size, err));
    memset((char *)states->cells.data + used, 0, size - used);
    states->count = count;
    return OK;
}

void states_reset(States *states)
{
    if (states->kept)
        states->accumulator->kind->release(states);
    arena_reset(&states->heap);
    *states = (States){.accumulator = states->accumulator, .cells = states->cells, .heap = states->heap};
}

const Vector *only_marked(const Vector *columns, size_t width, const uint8_t *keep, Assignment *to,
                          Arena *arena)
{
    Batch kept = batch_compact(&(Batch){columns, (uint32_t)width, to->rows}, keep, arena);
    Vector groups = {.values = to->groups, .lane = LANE_I32};
    if (kept.rows < to->rows)
        to->groups = vector_compact(&groups, keep, to->rows, kept.rows, arena).values;
    to->rows = kept.rows;
    return kept.columns;
}

const Vector *without_nulls(const Vector *columns, size_t width, Assignment *to, Arena *arena)
{
    if (!columns->nulls)
        return columns;
    return only_marked(columns, width, mask_inverse(columns->nulls, to->rows, arena), to, arena);
}

Status aggregate_overflow(const AggregateCall *call, Error *err)
{
    return fail(err, ERR_OVERFLOW, "%s value is out of range in %s", type_name(call->result.type).text,
                call->function->name);
}

Vector vector_zeroing(const Vector *vector, const uint8_t *nulls, uint32_t rows, Arena *arena)
{
    Vector out = *vector;
    out.nulls = NULL;
    if (!nulls)
        return out;
    uint8_t *present = arena_alloc(arena, rows);
    void *values = arena_zeroed(arena, rows * lane_size(out.lane));
    vector_kernels()->mask_not(nulls, present, rows);
    vector_kernels()->blend[moving_lane(out.lane)](vector->values, present, values, rows);
    return (Vector){.values = values, .lane = out.lane, .min = MIN(out.min, 0), .max = MAX(out.max, 0)};
}
