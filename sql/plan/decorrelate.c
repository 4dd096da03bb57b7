/* sql/plan/decorrelate.c: turns dependent joins into ordinary ones, innermost first.
 *
 * What can be is hoisted into the join's conditions, and the rest is unnested. */
#include "sql/plan/unnest.h"

/* Moves the conditions that read outer columns from *from to *to. */
static void take_correlated(Planner *p, ColumnSet outer, Exprs *from, Exprs *to)
{
    Exprs kept = {0};
    FOR_EACH (condition, *from)
        LIST_PUSH(p->arena, expr_reads_any(*condition, outer) ? to : &kept, *condition);
    *from = kept;
}

/* Whether all that reads outer columns are conditions that could as well be applied above `plan`. */
static bool is_hoistable(Plan *plan, ColumnSet outer)
{
    bool through = plan->kind == PLAN_FILTER || plan->kind == PLAN_PROJECT ||
                   (plan->kind == PLAN_JOIN && plan->join.kind != JOIN_FULL);
    if (!through)
        return !is_correlated(plan, outer);
    if (!is_hoistable(input_of(plan, 0), outer))
        return false;
    if (is_join(plan, JOIN_INNER))
        return is_hoistable(input_of(plan, 1), outer);
    if (plan->kind == PLAN_JOIN && is_correlated(input_of(plan, 1), outer))
        return false;
    return plan->kind == PLAN_FILTER || !node_reads_any(plan, outer);
}

static Plan *hoist(Planner *p, ColumnSet outer, Plan *plan, Exprs *hoisted)
{
    size_t before = hoisted->count;
    if (plan->kind == PLAN_FILTER) {
        take_correlated(p, outer, &plan->filter.conditions, hoisted);
        return make_filter(p, hoist(p, outer, input_of(plan, 0), hoisted), plan->filter.conditions);
    }
    if (plan->kind == PLAN_PROJECT) {
        Plan *input = plan->inputs.items[0] = hoist(p, outer, input_of(plan, 0), hoisted);
        if (hoisted->count == before)
            return plan;
        Columns columns = LIST_COPY(p->arena, plan->columns);
        Exprs exprs = LIST_COPY(p->arena, plan->project.exprs);
        FOR_EACH (column, input->columns)
            if (!columns_find(plan->columns, column->id)) {
                LIST_PUSH(p->arena, &columns, *column);
                LIST_PUSH(p->arena, &exprs, expr_column(p->arena, *column));
            }
        return make_project(p, input, columns, exprs);
    }
    if (plan->kind != PLAN_JOIN || plan->join.kind == JOIN_FULL)
        return plan;
    plan->inputs.items[0] = hoist(p, outer, input_of(plan, 0), hoisted);
    if (plan->join.kind == JOIN_INNER) {
        plan->inputs.items[1] = hoist(p, outer, input_of(plan, 1), hoisted);
        take_correlated(p, outer, &plan->join.conditions, hoisted);
    }
    return derive_columns(p, plan);
}

/* Where only the existence of a match matters, some nodes at the top of the right side do not. */
static void strip_for_existence(Planner *p, Plan *plan)
{
    JoinPlan *join = &plan->join;
    for (;;) {
        Plan *right = input_of(plan, 1);
        ColumnSet columns = column_set_of(p->arena, right->columns);
        bool unread = !node_reads_any(plan, columns);
        if (right->kind == PLAN_PROJECT && !node_is_volatile(right)) {
            join->conditions = substitute_all(p, join->conditions, definitions_of(right));
            join->test = join->test ? substitute(p, join->test, definitions_of(right)) : NULL;
            plan->inputs.items[1] = input_of(right, 0);
            if (!unread && input_of(right, 0)->kind == PLAN_PROJECT)
                return; /* a chain of substitutions could grow without bound */
        } else if (right->kind == PLAN_SORT ||
                   (right->kind == PLAN_LIMIT && unread && right->limit.count && !right->limit.offset) ||
                   (right->kind == PLAN_AGGREGATE && right->aggregate.keys.count &&
                    !right->aggregate.calls.count)) {
            plan->inputs.items[1] = input_of(right, 0);
        } else {
            return;
        }
    }
}

static bool is_scalar_subquery(const Plan *right)
{
    while (right->kind == PLAN_PROJECT)
        right = input_of(right, 0);
    return is_scalar_aggregate(right);
}

/* The right side gives exactly one row, so its projections can be computed after the join and the left
 * side can stand in for the domain. */
static Plan *join_scalar_subquery(Planner *p, Plan *plan)
{
    Plan *right = input_of(plan, 1);
    if (right->kind != PLAN_PROJECT)
        return unnest_scalar_aggregate(p, plan);
    plan->inputs.items[1] = input_of(right, 0);
    Plan *joined = join_scalar_subquery(p, plan);
    Substitution computed = {0};
    for (size_t i = 0; i < right->columns.count; i++)
        if (!columns_find(joined->columns, right->columns.items[i].id)) {
            LIST_PUSH(p->arena, &computed.columns, right->columns.items[i]);
            LIST_PUSH(p->arena, &computed.exprs, right->project.exprs.items[i]);
        }
    return extend_columns(p, joined, computed.columns, computed.exprs);
}

static Plan *make_independent(Planner *p, Plan *plan)
{
    JoinPlan *join = &plan->join;
    join->dependent = false;
    if (!join_traits[join->kind].right_columns)
        strip_for_existence(p, plan);
    else if (join->conditions.count == 0 && is_scalar_subquery(input_of(plan, 1)))
        return join_scalar_subquery(p, plan);
    ColumnSet left = column_set_of(p->arena, input_of(plan, 0)->columns);
    join->conditions = LIST_COPY(p->arena, join->conditions);
    if (is_hoistable(input_of(plan, 1), left))
        plan->inputs.items[1] = hoist(p, left, input_of(plan, 1), &join->conditions);
    return unnest_right_side(p, plan);
}

/* Filters the left side of each subquery first, so that its domain is no larger than need be. */
static Plan *sink_below_subqueries(Planner *p, Plan *plan, Exprs conditions)
{
    if (conditions.count == 0 || !(is_join(plan, JOIN_MARK) || is_join(plan, JOIN_SINGLE)))
        return make_filter(p, plan, conditions);
    ColumnSet left = column_set_of(p->arena, input_of(plan, 0)->columns);
    Exprs above = {0}, below = {0};
    FOR_EACH (condition, conditions) {
        bool sinks = expr_reads_only(*condition, left) && !expr_is_volatile(*condition);
        LIST_PUSH(p->arena, sinks ? &below : &above, *condition);
    }
    plan->inputs.items[0] = sink_below_subqueries(p, input_of(plan, 0), below);
    return make_filter(p, plan, above);
}

Plan *decorrelate(Planner *p, Plan *plan)
{
    if (plan->kind == PLAN_FILTER)
        plan = sink_below_subqueries(p, input_of(plan, 0), plan->filter.conditions);
    rewrite_inputs(p, plan, decorrelate);
    return plan->kind == PLAN_JOIN && plan->join.dependent ? make_independent(p, plan) : plan;
}
