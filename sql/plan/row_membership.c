/* sql/plan/row_membership.c: (a, b) NOT IN (SELECT x, y ...), where NULLs may occur.
 *
 * A row with a NULL may equal rows that hash elsewhere, so one join would have to try every pair. Three do
 * instead: equal rows are found by hash, and only rows with a NULL, of either side, meet all of the other. */
#include "sql/plan/readings.h"

/* True where that side of one of the test's equalities is NULL. */
typedef struct {
    Exprs left, right;
} NullTests;

static bool find_null_tests(Planner *p, const Plan *plan, NullTests *out)
{
    const JoinPlan *join = &plan->join;
    if (!is_join(plan, JOIN_MARK) || join->conditions.count || !join->test || join->test->kind != EXPR_AND)
        return false;
    ColumnSet right_columns = column_set_of(p->arena, input_of(plan, 1)->columns);
    bool any_key = false;
    FOR_EACH (term, join->test->args) {
        Expr *left = *term, *right = NULL;
        bool is_key = expr_compares(*term, COMPARE_EQ) && split_equality(*term, right_columns, &right, &left);
        if (!is_key && !expr_reads_only(*term, right_columns)) /* (a, 1) gives y = 1 */
            return false;
        any_key |= is_key;
        if (is_key && left->nullable)
            LIST_PUSH(p->arena, &out->left, expr_is_null(p->arena, left));
        LIST_PUSH(p->arena, &out->right, expr_is_null(p->arena, is_key ? right : *term));
    }
    return any_key;
}

static Expr *mark_by_right_nulls(Planner *p, Plan **left, const Share *share, Exprs nulls, Expr *unknown)
{
    Reading right = reading_of(p, share);
    Expr *has_null = simplify(p, substitute(p, expr_or(p->arena, nulls), right.renaming));
    right.plan = estimate_node(p, make_filter(p, right.plan, EXPRS(p->arena, has_null)));
    return add_mark(p, left, right, EXPRS(p->arena, unknown));
}

/* "Has a NULL" is a key, true in every right row, so that the other left rows are given no candidates. */
static Expr *mark_by_left_nulls(Planner *p, Plan **left, const Share *share, Exprs nulls, Expr *unknown)
{
    Reading right = reading_of(p, share);
    Column always = ensure_column(p, &right.plan, expr_integer(p->arena, TYPE_BOOLEAN, true));
    estimate_node(p, right.plan);
    Expr *key = expr_compare(p->arena, COMPARE_EQ, expr_or(p->arena, nulls), expr_column(p->arena, always));
    return add_mark(p, left, right, EXPRS(p->arena, key, unknown));
}

Plan *hash_row_memberships(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, hash_row_memberships);
    NullTests nulls = {0};
    if (plan->kind != PLAN_JOIN || !find_null_tests(p, plan, &nulls))
        return plan;
    Arena *arena = p->arena;
    Plan *left = input_of(plan, 0);
    const Share *share = add_share(p, input_of(plan, 1));
    Expr *unknown = expr_is_null(arena, plan->join.test);
    Expr *found = add_mark(p, &left, reading_of(p, share), plan->join.test->args);
    Exprs doubts = EXPRS(arena, mark_by_right_nulls(p, &left, share, nulls.right, unknown));
    if (nulls.left.count)
        LIST_PUSH(arena, &doubts, mark_by_left_nulls(p, &left, share, nulls.left, unknown));
    Expr *doubt = expr_and(arena, EXPRS(arena, expr_or(arena, doubts), expr_null(arena, found->type)));
    return extend_columns(p, left, (Columns){&plan->join.mark, 1, 0},
                          EXPRS(arena, expr_or(arena, EXPRS(arena, found, doubt))));
}
