/* Sums, and the two counts, which are sums of ones. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/aggregate/aggregate_kernels.h"
#include "sql/kernels/vector_kernels.h"
#include <math.h>

static const int8_t zeros[BATCH_ROWS + MEMORY_PADDING];

static void lift_rows(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                      Arena *arena)
{
    (void)accumulator, (void)args;
    *partial = vector_constant(type_of(TYPE_BIGINT), (Value){.integer = 1}, rows, arena);
}

/* Counting NULLs rather than values costs nothing in a batch that has none. */
static void lift_nulls(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                       Arena *arena)
{
    (void)accumulator, (void)rows, (void)arena;
    *partial = args->nulls ? (Vector){.values = args->nulls, .lane = LANE_I8, .max = 1}
                           : (Vector){.values = zeros, .lane = LANE_I8};
}

static void lift_numbers(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                         Arena *arena)
{
    (void)accumulator;
    *partial = vector_zeroing(args, args->nulls, rows, arena);
}

static uint64_t magnitude_of(const Vector *vector)
{
    return vector->min < -INT64_MAX || vector->max > INT64_MAX ? UINT64_MAX
                                                               : (uint64_t)MAX(-vector->min, vector->max);
}

/* Sums stay in 64 bits for as long as the batches' bounds prove that they fit. */
static Status make_room(States *states, uint32_t group_count, u128 gain, Error *err)
{
    if (!states->wide && states->magnitude + gain > INT64_MAX) {
        Bytes wider;
        TRY(memory_acquire(states->heap.budget, group_count * sizeof(i128), &wider, err));
        vector_kernels()->convert[LANE_I64](states->cells.data, LANE_I128, wider.data, states->count);
        memory_release(states->heap.budget, &states->cells);
        states->cells = wider;
        states->wide = true;
    }
    states->magnitude += (uint64_t)gain;
    return states_reserve(states, group_count, states->wide ? sizeof(i128) : sizeof(int64_t), err);
}

static Status add_wide(States *states, const Vector *values, Assignment to, Arena *arena, Error *err)
{
    const i128 *addends = vector_in_lane(values, LANE_I128, to.rows, arena).values;
    i128 *sums = states->cells.data;
    bool overflowed = false;
    for (size_t row = 0; row < to.rows; row++)
        overflowed |= __builtin_add_overflow(sums[to.groups[row]], addends[row], &sums[to.groups[row]]);
    return overflowed ? aggregate_overflow(states->accumulator->call, err) : OK;
}

/* 128 bits cannot overflow within a batch. */
static i128 wide_total(const int64_t *values, size_t rows)
{
    i128 total = 0;
    for (size_t row = 0; row < rows; row++)
        total += values[row];
    return total;
}

static Status absorb_integers(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    uint64_t magnitude = magnitude_of(partial);
    if (magnitude == 0)
        return OK;
    u128 gain = (u128)magnitude * to.rows;
    TRY(make_room(states, to.group_count, gain, err));
    if (gain > INT64_MAX && to.group_count == 1 && partial->lane == LANE_I64) {
        i128 total = wide_total(partial->values, to.rows);
        return add_wide(states, &(Vector){.values = &total, .lane = LANE_I128}, (Assignment){to.groups, 1, 1},
                        arena, err);
    }
    if (gain > INT64_MAX)
        return add_wide(states, partial, to, arena, err);

    const AggregateKernels *kernels = aggregate_kernels();
    Vector values = vector_in_lane(partial, MIN(partial->lane, LANE_I64), to.rows, arena);
    int64_t few[FEW_GROUPS] = {0};
    if (to.group_count == 1)
        few[0] = values.min == values.max ? (int64_t)values.min * to.rows
                                          : kernels->total[values.lane](values.values, to.rows);
    else if (to.group_count <= FEW_GROUPS)
        kernels->sum_few[values.lane](values.values, magnitude, to.groups, few, to.rows);
    if (to.group_count <= FEW_GROUPS) {
        static const uint32_t in_order[FEW_GROUPS] = {0, 1, 2, 3};
        values = (Vector){.values = few, .lane = LANE_I64};
        to = (Assignment){in_order, to.group_count, to.group_count};
    }
    if (states->wide)
        return add_wide(states, &values, to, arena, err);
    kernels->add_to_groups[values.lane](values.values, to.groups, states->cells.data, to.rows);
    return OK;
}

static Status read_integers(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    if (states->count == 0) {
        *partial = (Vector){.values = zeros, .lane = LANE_I8};
        return OK;
    }
    Lane lane = states->wide ? LANE_I128 : LANE_I64;
    TRY(states_reserve(states, range.from + range.count, lane_size(lane), err));
    *partial = vector_narrow(lane, (char *)states->cells.data + range.from * lane_size(lane), NULL,
                             range.count, arena);
    return OK;
}

static Status absorb_reals(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    (void)arena;
    TRY(states_reserve(states, to.group_count, sizeof(double), err));
    double *sums = states->cells.data;
    const double *values = partial->values;
    if (to.group_count == 1)
        sums[0] += aggregate_kernels()->total_real(values, to.rows);
    else
        for (size_t row = 0; row < to.rows; row++)
            sums[to.groups[row]] += values[row];
    return OK;
}

static Status read_reals(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    (void)arena;
    TRY(states_reserve(states, range.from + range.count, sizeof(double), err));
    const double *sums = (double *)states->cells.data + range.from;
    for (size_t i = 0; i < range.count; i++)
        if (!isfinite(sums[i]))
            return aggregate_overflow(states->accumulator->call, err);
    *partial = (Vector){.values = sums, .lane = LANE_F64};
    return OK;
}

const AccumulatorKind accumulate_rows = {.lift = lift_rows, .absorb = absorb_integers, .read = read_integers};
const AccumulatorKind accumulate_nulls = {
    .lift = lift_nulls, .absorb = absorb_integers, .read = read_integers};
const AccumulatorKind accumulate_integers = {
    .lift = lift_numbers, .absorb = absorb_integers, .read = read_integers};
const AccumulatorKind accumulate_reals = {.lift = lift_numbers, .absorb = absorb_reals, .read = read_reals};
