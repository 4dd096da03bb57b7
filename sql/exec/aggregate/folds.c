/* Minimum, maximum and the bitwise aggregates, on integers of up to 64 bits. A cell holds its value XOR a
 * mask, chosen so that 0 is the identity and minimum and AND become maximum and OR. */
#include "sql/exec/aggregate/accumulator.h"

#define SIGN_BIT ((uint64_t)1 << 63)

typedef enum { FOLD_GREATEST, FOLD_OR, FOLD_XOR } Fold;

static uint64_t mask_of(const States *states)
{
    const AccumulatorKind *kind = states->accumulator->kind;
    return kind == &accumulate_max   ? SIGN_BIT
           : kind == &accumulate_min ? ~SIGN_BIT
           : kind == &accumulate_and ? UINT64_MAX
                                     : 0;
}

static ALWAYS_INLINE Status absorb(Fold fold, States *states, const Vector *partial, Assignment to,
                                   Arena *arena, Error *err)
{
    TRY(states_reserve(states, to.group_count, sizeof(uint64_t), err));
    const uint64_t *values = vector_in_lane(partial, LANE_I64, to.rows, arena).values, mask = mask_of(states);
    const uint8_t *nulls = partial->nulls;
    uint64_t *cells = states->cells.data;
    for (size_t row = 0; row < to.rows; row++) {
        uint64_t value = (values[row] ^ mask) & (nulls ? (uint64_t)nulls[row] - 1 : UINT64_MAX),
                 *cell = &cells[to.groups[row]];
        *cell = fold == FOLD_GREATEST ? MAX(*cell, value) : fold == FOLD_OR ? *cell | value : *cell ^ value;
    }
    return OK;
}

/* Whether the batch's bounds show that it changes no group. Soon true of most batches, if groups are few. */
static bool is_beaten(const States *states, const Vector *partial, Assignment to)
{
    if (to.group_count > MIN(states->count, to.rows / 8))
        return false;
    uint64_t mask = mask_of(states), best = MAX((uint64_t)partial->min ^ mask, (uint64_t)partial->max ^ mask);
    for (size_t group = 0; group < to.group_count; group++)
        if (((const uint64_t *)states->cells.data)[group] < best)
            return false;
    return true;
}

static Status absorb_extremes(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    Vector values = *partial;
    values.min = MAX(values.min, INT64_MIN);
    values.max = MIN(values.max, INT64_MAX);
    if (is_beaten(states, &values, to))
        return OK;
    if (to.group_count > 1 || values.nulls)
        return absorb(FOLD_GREATEST, states, &values, to, arena, err);
    values = vector_wrap(values.lane, values.values, NULL, to.rows);
    int64_t ends[] = {(int64_t)values.min, (int64_t)values.max};
    uint32_t groups[COUNT_OF(ends)] = {0};
    return absorb(FOLD_GREATEST, states, &(Vector){.values = ends, .lane = LANE_I64},
                  (Assignment){groups, COUNT_OF(ends), 1}, arena, err);
}

static Status absorb_or(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    return absorb(FOLD_OR, states, partial, to, arena, err);
}

static Status absorb_xor(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    return absorb(FOLD_XOR, states, partial, to, arena, err);
}

static Status read_folds(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    TRY(states_reserve(states, range.from + range.count, sizeof(uint64_t), err));
    const uint64_t *cells = (uint64_t *)states->cells.data + range.from, mask = mask_of(states);
    uint64_t *values = arena_alloc(arena, range.count * sizeof *values);
    for (size_t i = 0; i < range.count; i++)
        values[i] = cells[i] ^ mask;
    *partial = vector_narrow(LANE_I64, values, NULL, range.count, arena);
    return OK;
}

const AccumulatorKind accumulate_min = {.absorb = absorb_extremes, .read = read_folds};
const AccumulatorKind accumulate_max = {.absorb = absorb_extremes, .read = read_folds};
const AccumulatorKind accumulate_and = {.absorb = absorb_or, .read = read_folds};
const AccumulatorKind accumulate_or = {.absorb = absorb_or, .read = read_folds};
const AccumulatorKind accumulate_xor = {.absorb = absorb_xor, .read = read_folds};
