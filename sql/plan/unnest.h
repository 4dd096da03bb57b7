/* sql/plan/unnest.h: frees a join's right side of the left's columns, for decorrelate.c. It follows Neumann
 * and Kemper, "Unnesting Arbitrary Queries": the right side is computed for all values of the outer columns
 * at once, with each row tagged by the values that it belongs to. */
#pragma once
#include "sql/plan/passes.h"

bool is_correlated(Plan *plan, ColumnSet outer); /* whether any of its nodes reads one of them */

/* The join's conditions must be its own, for this adds to them. */
Plan *unnest_right_side(Planner *p, Plan *join);

/* For a join with no conditions, whose right side is an aggregate with no keys. */
Plan *unnest_scalar_aggregate(Planner *p, Plan *join);
