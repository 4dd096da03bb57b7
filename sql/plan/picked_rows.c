/* sql/plan/picked_rows.c: an aggregate that only picks one row, as max(url) does, needs no other. As a top-N
 * it sends its bound to the scans, which then decode hardly any text. */
#include "sql/functions/aggregate.h"
#include "sql/plan/passes.h"

static bool has_text(Columns columns)
{
    FOR_EACH (column, columns)
        if (type_is_text(column->type))
            return true;
    return false;
}

/* Calls skip the rows in which any argument is NULL. */
static Plan *without_nulls(Planner *p, Plan *input, Columns args)
{
    Exprs conditions = {0};
    FOR_EACH (arg, args)
        if (arg->nullable)
            add_condition(p, &conditions,
                          expr_not(p->arena, expr_is_null(p->arena, expr_column(p->arena, *arg))));
    return make_filter(p, input, conditions);
}

static Plan *sorted_by(Planner *p, Plan *input, SortKey key)
{
    Plan *sort = plan_new(p->arena, PLAN_SORT, input, NULL);
    sort->sort.limit = NO_LIMIT;
    LIST_PUSH(p->arena, &sort->sort.keys, key);
    return derive_columns(p, sort);
}

Plan *limit_picked_rows(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, limit_picked_rows);
    if (!is_scalar_aggregate(plan) || plan->aggregate.calls.count != 1)
        return plan;
    const AggregateCall *call = plan->aggregate.calls.items;
    AggregateKind kind = aggregate_kind(call->function);
    bool greatest = kind == AGGREGATE_MAX || kind == AGGREGATE_MAX_BY;
    bool ordered = greatest || kind == AGGREGATE_MIN || kind == AGGREGATE_MIN_BY;
    if (ordered ? !has_text(call->args) : kind != AGGREGATE_ANY_VALUE)
        return plan;
    Plan *rows = without_nulls(p, input_of(plan, 0), call->args);
    if (ordered)
        rows =
            sorted_by(p, rows, (SortKey){call->args.items[call->args.count - 1].id, .descending = greatest});
    plan->inputs.items[0] = make_limit(p, rows, 1);
    return plan;
}
