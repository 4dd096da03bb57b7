#include "sql/plan/readings.h"

Reading reading_of(Planner *p, const Share *share)
{
    Plan *reader = estimate_node(p, read_share(p, share));
    return (Reading){reader, {share->body->columns, exprs_for_columns(p, reader->columns)}};
}

Expr *add_mark(Planner *p, Plan **left, Reading right, Exprs conditions)
{
    Plan *plan = make_join(p, JOIN_MARK, *left, right.plan, substitute_all(p, conditions, right.renaming));
    plan->join.mark = new_column(p, type_of(TYPE_BOOLEAN), false, STR("exists"));
    plan->rows = (*left)->rows;
    *left = estimate_node(p, derive_columns(p, plan));
    return expr_column(p->arena, plan->join.mark);
}
