/* sql/plan/visit.h: the one place that knows where each kind of node keeps its columns and expressions. */
#pragma once
#include "sql/plan/plan.h"

/* Each callback is optional, and may change what it is given. */
typedef struct PlanVisitor {
    void (*expr)(struct PlanVisitor *visitor, Expr **expr);
    void (*use)(struct PlanVisitor *visitor, ColumnId *id); /* an input's column, named outright */
    void (*define)(struct PlanVisitor *visitor, Column *column);
} PlanVisitor;

/* Visits one node, not its inputs. A PROJECT defines all of its columns, those that pass through too.
 * UNION, SHARE and the roots read their inputs by position, which is not visited. */
void plan_visit(Plan *plan, PlanVisitor *visitor);

/* A node over the same inputs that shares no list with the original. */
Plan *plan_copy(Arena *arena, const Plan *plan);
