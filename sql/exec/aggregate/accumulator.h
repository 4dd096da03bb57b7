/* sql/exec/aggregate/accumulator.h: the few kinds of running state that all aggregates are made of.
 *
 * An accumulator has a partial form: one or more columns, each row of which sums up any number of input
 * rows. `lift` turns input into that form, mostly without copying; `absorb` folds it into the states of
 * groups; `read` gives states back in it. So one path updates, merges and spills. */
#pragma once
#include "sql/functions/aggregate.h"
#include "sql/vector/compute.h"

typedef struct AccumulatorKind AccumulatorKind;

/* Read-only once built, and shared between threads. */
typedef struct {
    const AccumulatorKind *kind;
    LIST(uint32_t) args;       /* positions in the input */
    uint32_t first, width;     /* its columns among all the partial ones */
    const AggregateCall *call; /* one of those that use it */
    Value constant;            /* of a holistic call */
    uint32_t keeper_distance;  /* back to the accumulator whose values it borrows */
} Accumulator;

/* One accumulator's state for every group. Cells start as zeros. One thread at a time. */
typedef struct {
    const Accumulator *accumulator;
    Bytes cells;
    uint32_t count; /* groups that have a cell so far */
    Arena heap;     /* what cells point at */
    bool wide;      /* sums: in 128 bits, since `magnitude` passed 64 */
    uint64_t magnitude;
    uint64_t dictionary;          /* picks: the id of the last sorted one, */
    uint64_t rank_base, rank_end; /* and the ranks that its codes have */
    void *kept;                   /* by a holistic kind, from its first rows on */
} States;

/* Which group each row of a batch is in. */
typedef struct {
    const uint32_t *groups;
    uint32_t rows;
    uint32_t group_count;
} Assignment;

typedef struct {
    uint32_t from, count; /* at most BATCH_ROWS */
} GroupRange;

/* Vectors that these make live in `arena`, or last until the states next change. */
struct AccumulatorKind {
    /* Without it the arguments are the partial form as they are. */
    void (*lift)(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                 Arena *arena);
    Status (*absorb)(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err);
    Status (*read)(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err);

    /* For holistic kinds, which keep every value, and may have no `read`. `conclude` gives the call's result,
     * in the first column, once `seal` has said *done, for it and all before it. The last two are called only
     * if `kept` is set. */
    Status (*conclude)(States *states, GroupRange range, Vector *results, Arena *arena, Error *err);
    Status (*seal)(States *states, bool *done, Error *err);
    void (*release)(States *states);
};

extern const AccumulatorKind accumulate_rows, accumulate_nulls, accumulate_integers, accumulate_reals;
extern const AccumulatorKind accumulate_min, accumulate_max, accumulate_and, accumulate_or, accumulate_xor;
extern const AccumulatorKind pick_least, pick_greatest, pick_first;
extern const AccumulatorKind accumulate_moments;
extern const AccumulatorKind sketch_values, sketch_sketches;
extern const AccumulatorKind collect_percentile, borrow_percentile, collect_concatenation;

/* Where a group's values lie, once a holistic kind has put them together and its cells say where they end. */
typedef struct {
    size_t start, count;
} Members;

static inline Members members_of(const States *states, size_t group)
{
    if (group >= states->count)
        return (Members){0};
    const uint32_t *ends = states->cells.data;
    size_t start = group > 0 ? ends[group - 1] : 0;
    return (Members){start, ends[group] - start};
}

/* These narrow *to and `width` columns, to the rows that are marked or whose first column is not NULL. */
const Vector *only_marked(const Vector *columns, size_t width, const uint8_t *keep, Assignment *to,
                          Arena *arena);
const Vector *without_nulls(const Vector *columns, size_t width, Assignment *to, Arena *arena);

/* Fetches the cell of a row that is soon to come. */
static ALWAYS_INLINE void prefetch_cell(const States *states, Assignment to, size_t row, size_t cell_size)
{
    enum { AHEAD = 32 };
    if (row + AHEAD < to.rows)
        __builtin_prefetch((const char *)states->cells.data + to.groups[row + AHEAD] * cell_size);
}

/* How many distinct values a sketch's partial form stands for. */
int64_t sketch_estimate(Str sketch);

/* Gives the groups before `count` a cell each. Fails with ERR_MEMORY. */
MUST_USE Status states_reserve(States *states, uint32_t count, size_t cell_size, Error *err);
void states_reset(States *states); /* empties it, but keeps `cells` and `heap` for reuse */

MUST_USE Status aggregate_overflow(const AggregateCall *call, Error *err); /* fails with ERR_OVERFLOW */

/* A type that is held as a partial column is. */
static inline Type type_held_as(const Vector *vector)
{
    return type_of(vector_is_text(vector)     ? TYPE_STRING
                   : vector->lane == LANE_F64 ? TYPE_DOUBLE
                                              : TYPE_LARGEINT);
}

/* A vector of numbers with 0 in the rows that `nulls` (which may be absent) marks, and no NULLs. */
Vector vector_zeroing(const Vector *vector, const uint8_t *nulls, uint32_t rows, Arena *arena);
