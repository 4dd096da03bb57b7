/* Subqueries in expressions. Each becomes a step of its scope, and the expression reads the step's result. */
#include "sql/bind/binder.h"

static Status bind_step(Scope *scope, const AstQuery *query, JoinKind join, Step *out)
{
    Environment inner = scope_inner_environment(scope);
    size_t before = scope->captured.count;
    Source source;
    TRY(bind_source(&inner, query, &source));
    *out = (Step){.subquery = source.plan, .join = join};
    for (size_t i = before; i < scope->captured.count; i++)
        LIST_PUSH(scope->arena, &out->needs, scope->captured.items[i]);
    return OK;
}

static bool may_have_many_rows(const Plan *plan)
{
    switch (plan->kind) {
    case PLAN_VALUES:
        return plan->values.rows > 1;
    case PLAN_AGGREGATE:
        return plan->aggregate.keys.count > 0;
    case PLAN_LIMIT:
        return plan->limit.count > 1;
    case PLAN_PROJECT:
    case PLAN_FILTER:
        return may_have_many_rows(plan->inputs.items[0]);
    default:
        return true;
    }
}

/* A second row is an error only for the rows that reach the subquery, so no others are matched with it. */
static Status guard(Scope *scope, Step *step)
{
    Exprs reached;
    TRY(scope_reach_conditions(scope, &reached));
    if (reached.count == 0)
        return OK;
    step->test = expr_and(scope->arena, reached);
    if (step->needs.count == 0) {
        step->subquery = node_over(scope->arena, PLAN_LIMIT, step->subquery);
        step->subquery->limit.count = 2;
    }
    return OK;
}

Status bind_subquery_row(Scope *scope, const AstQuery *query, Exprs *out)
{
    Step step;
    TRY(bind_step(scope, query, JOIN_SINGLE, &step));
    if (may_have_many_rows(step.subquery))
        TRY(guard(scope, &step));
    step.results = LIST_COPY(scope->arena, step.subquery->columns);
    FOR_EACH (column, step.results)
        column->nullable = true;
    *out = column_exprs(scope->arena, step.results);
    return scope_add_step(scope, step);
}

static Status add_mark(Scope *scope, Step step, Str name, Expr **out)
{
    bool nullable = step.test && (step.test->nullable || scope->grouping.sets.count > 0);
    Column mark = binder_column(scope->binder, name, type_of(TYPE_BOOLEAN), nullable);
    LIST_PUSH(scope->arena, &step.results, mark);
    *out = expr_column(scope->arena, mark);
    return scope_add_step(scope, step);
}

Status bind_exists(Scope *scope, const AstExpr *ast, Expr **out)
{
    Step step;
    TRY(bind_step(scope, ast->query, JOIN_MARK, &step));
    return add_mark(scope, step, STR("exists"), out);
}

/* x < ALL (...) is NOT (x >= ANY (...)). */
Status bind_quantified(Scope *scope, const AstExpr *ast, Expr **out)
{
    static const Comparison opposite[COMPARE_COUNT] = {
        [COMPARE_EQ] = COMPARE_NE, [COMPARE_NE] = COMPARE_EQ, [COMPARE_LT] = COMPARE_GE,
        [COMPARE_LE] = COMPARE_GT, [COMPARE_GT] = COMPARE_LE, [COMPARE_GE] = COMPARE_LT};
    if (ast->comparison == COMPARE_SAME)
        return fail(scope->err, ERR_UNSUPPORTED, "<=> with ANY or ALL is not supported");
    bool all = ast->kind == AST_ALL;
    Exprs left;
    Step step;
    TRY(bind_row(scope, ast->args.items[0], &left));
    FOR_EACH (operand, left)
        TRY(scope_reuse(scope, operand, 1)); /* it is tested against many rows */
    TRY(bind_step(scope, ast->query, JOIN_MARK, &step));
    TRY(compare_rows(scope, all ? opposite[ast->comparison] : ast->comparison, left,
                     column_exprs(scope->arena, step.subquery->columns), &step.test));
    TRY(add_mark(scope, step, STR("any"), out));
    if (all)
        *out = expr_not(scope->arena, *out);
    return OK;
}
