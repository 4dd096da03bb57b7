/* sql/plan/optimise.h: turns a bound plan into one that the executor can run, and run well. It knows
 * nothing of backends: distribute.h comes next. Any thread; everything lives in `arena`. */
#pragma once
#include "sql/eval/context.h"
#include "sql/plan/plan.h"

typedef struct {
    Plan *root; /* may be run as it is where one process holds all the data */

    /* Each SCAN once; scan.shards is never empty. A scan that can match no row is gone, so a query
     * on tables may have none. */
    Plans scans;
    ColumnId next_column;
} OptimisedPlan;

/* `bound` has a RESULT or WRITE at its root and is used up; its column ids are below `next_column`.
 * The root's input keeps the order and types of its columns. `memory_limit` is for each backend, or 0. Fails
 * with ERR_TOO_DEEP if the plan grows past PLAN_NODES_MAX. */
MUST_USE Status plan_optimise(Plan *bound, ColumnId next_column, const EvalContext *context,
                              uint64_t memory_limit, Arena *arena, OptimisedPlan *out, Error *err);
