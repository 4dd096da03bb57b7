/* sql/plan/plan_check.h: the shapes that the executor relies on. Each looks at one node, and takes its
 * inputs or arguments to be well formed. */
#pragma once
#include "sql/plan/plan.h"

bool expr_is_well_formed(const Expr *expr);
bool plan_is_well_formed(Plan *plan);
