/* sql/exec/aggregate/recipe.h: how a list of aggregate calls is computed. Calls share accumulators where
 * they can: sum(x), avg(x) and count(*) need two between them. Read-only once built. */
#pragma once
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/operator.h"

#define NO_COLUMN UINT32_MAX

/* Where a call's result comes from, among the partial columns. Any may be NO_COLUMN. */
typedef struct {
    const AggregateCall *call;
    uint32_t value;
    uint32_t rows, nulls; /* how many values there were: the one less the other */
} Outcome;

typedef struct {
    LIST(Accumulator) accumulators;
    LIST(Outcome) outcomes;
    uint32_t width;    /* of the partial form */
    bool empty_groups; /* a group may have no rows */
    bool holistic;     /* states grow with their rows */
    bool only_results; /* they cannot be read back in partial form */
} Recipe;

/* While building; the call reads the operator's input. Fails with ERR_ARGUMENT on a bad constant. */
MUST_USE Status recipe_add(Recipe *recipe, const AggregateCall *call, Operator *op, Error *err);

void recipe_lift(const Recipe *recipe, const Batch *input, Vector *partial, Arena *arena);

/* One result for each call, from states that were read. Fails with ERR_OVERFLOW. */
MUST_USE Status recipe_finish(const Recipe *recipe, const Vector *partial, uint32_t rows, Vector *results,
                              Arena *arena, Error *err);

/* The states of all of a recipe's accumulators. One thread at a time. */
typedef struct {
    States *states;
    size_t count;
} Tally;

Tally tally_make(const Recipe *recipe, Budget *budget);
void tally_clear(Tally *tally);
void tally_reset(Tally *tally); /* as tally_clear, but keeps memory for the next groups */
size_t tally_bytes(const Tally *tally);
void tally_free(Tally *tally); /* a zeroed one is fine */

MUST_USE Status tally_absorb(Tally *tally, const Vector *partial, Assignment to, Arena *scratch, Error *err);

/* After the last row and before the results, in turns until *done. Only holistic calls need it. */
MUST_USE Status tally_seal(Tally *tally, bool *done, Error *err);

MUST_USE Status tally_read(Tally *tally, GroupRange range, Vector *partial, Arena *arena, Error *err);

/* Reads and finishes. */
MUST_USE Status tally_results(Tally *tally, const Recipe *recipe, GroupRange range, Vector *results,
                              Arena *arena, Error *err);
