/* sql/plan/conditional_calls.c: a report that pivots, as in sum(CASE WHEN day = 'Monday' THEN price END),
 * is first grouped by the columns that its conditions read. Its calls then become one, sum(price), and the
 * conditions are tested once for each group instead of once for each row. */
#include "sql/functions/aggregate.h"
#include "sql/plan/estimate.h"

enum {
    REDUCTION_WANTED = 16,
    CALLS_SAVED_MIN = 2,
    CALLS_SAVED_MIN_WITHOUT_KEYS = 5, /* there was no need to find groups before */
};

typedef struct {
    Planner *p;
    const Plan *project;
    Substitution below; /* what the lower level reads */
    Substitution above; /* the conditions, over its results */
    ColumnIds tested;
    AggregatePlan lower, upper;
} Pivot;

static bool is_zero(const Expr *expr)
{
    return expr_is_constant(expr) &&
           (type_is_real(expr->type) ? expr->value.real == 0 : expr->value.integer == 0);
}

/* The call's argument, if it is a CASE that either adds nothing or gives a value that cannot fail. */
static const Expr *choice_of(const Pivot *pivot, const AggregateCall *call)
{
    if (call->args.count != 1)
        return NULL;
    const Expr *arg = definition_of(pivot->project, call->args.items[0].id);
    if (arg->kind != EXPR_CASE || arg->args.count != 3 || arg_of(arg, 1)->args.count > 0)
        return NULL;
    bool adds_nothing = expr_is_null_constant(arg_of(arg, 2)) ||
                        (aggregate_kind(call->function) == AGGREGATE_SUM && is_zero(arg_of(arg, 2)));
    return adds_nothing ? arg : NULL;
}

static bool split_choice(Pivot *pivot, AggregateCall call, const Expr *choice)
{
    Planner *p = pivot->p;
    Column value =
        define_column(p, &pivot->below, simplify(p, expr_cast(p->arena, arg_of(choice, 1), choice->type)));
    call.args = (Columns){&value, 1, 0};
    if (!split_call(p, &call, &pivot->lower, &pivot->upper))
        return false;
    expr_collect_columns(arg_of(choice, 0), p->arena, &pivot->tested);
    Value otherwise = {.null = arg_of(choice, 2)->value.null};
    FOR_EACH (partial, pivot->upper.calls.items[pivot->upper.calls.count - 1].args) {
        Exprs args = EXPRS(p->arena, arg_of(choice, 0), expr_column(p->arena, *partial),
                           expr_constant(p->arena, partial->type, otherwise));
        *partial = define_column(p, &pivot->above, expr_node(p->arena, EXPR_CASE, partial->type, args));
    }
    return true;
}

static bool split_calls(Pivot *pivot, const AggregatePlan *whole)
{
    FOR_EACH (call, whole->calls) {
        const Expr *choice = choice_of(pivot, call);
        if (choice ? !split_choice(pivot, *call, choice)
                   : !split_call(pivot->p, call, &pivot->lower, &pivot->upper))
            return false;
    }
    size_t wanted = whole->keys.count ? CALLS_SAVED_MIN : CALLS_SAVED_MIN_WITHOUT_KEYS;
    return pivot->tested.count > 0 && pivot->lower.calls.count + wanted <= whole->calls.count;
}

/* False for a real, as a condition might tell 0 from -0. */
static bool group_by_tested(Pivot *pivot)
{
    Arena *arena = pivot->p->arena;
    FOR_EACH (id, pivot->tested) {
        Column column = column_of(input_of(pivot->project, 0), *id);
        if (type_is_real(column.type))
            return false;
        column_ids_add(arena, &pivot->lower.keys, *id);
        if (!columns_find(pivot->below.columns, *id)) {
            LIST_PUSH(arena, &pivot->below.columns, column);
            LIST_PUSH(arena, &pivot->below.exprs, expr_column(arena, column));
        }
    }
    return true;
}

void group_by_conditions(Planner *p, Plan *plan)
{
    Plan *project = input_of(plan, 0);
    const AggregatePlan *whole = &plan->aggregate;
    if (project->kind != PLAN_PROJECT || whole->calls.count <= CALLS_SAVED_MIN || node_is_volatile(project))
        return;
    Pivot pivot = {
        .p = p,
        .project = project,
        .below = {LIST_COPY(p->arena, project->columns), LIST_COPY(p->arena, project->project.exprs)},
        .lower = {.keys = LIST_COPY(p->arena, whole->keys), .partial = true},
        .upper = {.keys = whole->keys, .partial = whole->partial}};
    if (!split_calls(&pivot, whole) || !group_by_tested(&pivot))
        return;
    double groups = plan->rows * most_groups(p, pivot.tested, project->rows);
    if (groups * REDUCTION_WANTED > project->rows)
        return;
    Plan *lower = make_aggregate(
        p, make_project(p, input_of(project, 0), pivot.below.columns, pivot.below.exprs), pivot.lower);
    lower->rows = groups;
    plan->inputs.items[0] = extend_columns(p, lower, pivot.above.columns, pivot.above.exprs);
    plan->aggregate = pivot.upper;
}
