/* sql/plan/alternatives.c: a join on a = b OR c = d has no key, so it would try every pair of rows. Each
 * alternative has one, so it gets a join of its own, which leaves out the pairs that an earlier one found. */
#include "sql/plan/readings.h"

/* With fewer rows than the second on a side, for each alternative, trying every pair is as quick. */
enum { ALTERNATIVES_MAX = 16, ROWS_WORTH_HASHING = 8 };

typedef struct {
    Exprs any;    /* one of these holds */
    Exprs others; /* and all of these */
} Alternatives;

static bool has_key(Exprs conditions, ColumnSet right_columns)
{
    Expr *left, *right;
    FOR_EACH (condition, conditions)
        if (split_equality(*condition, right_columns, &right, &left))
            return true;
    return false;
}

static bool has_only_keyed_alternatives(Planner *p, const Expr *condition, ColumnSet right_columns)
{
    if (condition->kind != EXPR_OR || condition->args.count > ALTERNATIVES_MAX)
        return false;
    FOR_EACH (alternative, condition->args)
        if (!has_key(expr_operands(p->arena, *alternative, EXPR_AND), right_columns))
            return false;
    return true;
}

static bool find_alternatives(Planner *p, Plan *plan, Alternatives *out)
{
    const JoinPlan *join = &plan->join;
    ColumnSet right_columns = column_set_of(p->arena, input_of(plan, 1)->columns);
    if (join->test || join->kind == JOIN_SINGLE || has_key(join->conditions, right_columns) ||
        node_is_volatile(plan))
        return false;
    FOR_EACH (condition, join->conditions)
        if (out->any.count == 0 && has_only_keyed_alternatives(p, *condition, right_columns))
            out->any = (*condition)->args;
        else
            LIST_PUSH(p->arena, &out->others, *condition);
    return out->any.count > 0 && MIN(input_of(plan, 0)->rows, input_of(plan, 1)->rows) >=
                                     (double)(ROWS_WORTH_HASHING * out->any.count);
}

static Exprs conditions_for(Planner *p, Alternatives alternatives, size_t number)
{
    Exprs conditions = LIST_COPY(p->arena, alternatives.others);
    exprs_append(p->arena, &conditions, expr_operands(p->arena, alternatives.any.items[number], EXPR_AND));
    return conditions;
}

/* Gives whether a row of side->plan matches any row of `other`. */
static Expr *mark_matches(Planner *p, Reading *side, const Share *other, Alternatives alternatives)
{
    Exprs marks = {0};
    for (size_t i = 0; i < alternatives.any.count; i++) {
        Exprs conditions = substitute_all(p, conditions_for(p, alternatives, i), side->renaming);
        LIST_PUSH(p->arena, &marks, add_mark(p, &side->plan, reading_of(p, other), conditions));
    }
    return expr_or(p->arena, marks);
}

static Plan *keep_rows(Planner *p, Plan *input, Expr *condition)
{
    return estimate_node(p, make_filter(p, input, EXPRS(p->arena, condition)));
}

static Plan *test_existence(Planner *p, Plan *plan, Alternatives alternatives)
{
    Reading left = {.plan = input_of(plan, 0)};
    Expr *found = mark_matches(p, &left, add_share(p, input_of(plan, 1)), alternatives);
    if (plan->join.kind == JOIN_MARK)
        return extend_columns(p, left.plan, (Columns){&plan->join.mark, 1, 0}, EXPRS(p->arena, found));
    return keep_rows(p, left.plan, plan->join.kind == JOIN_SEMI ? found : expr_not(p->arena, found));
}

/* The columns of `join`, under new ids, from the readings of its sides that are in `input`. Others are NULL.
 */
static Plan *as_branch(Planner *p, const Plan *join, Plan *input, Substitution left, Substitution right)
{
    Columns columns = {0};
    Exprs exprs = {0};
    FOR_EACH (column, join->columns) {
        Expr *original = expr_column(p->arena, *column);
        Expr *read = substitute(p, substitute(p, original, left), right);
        LIST_PUSH(p->arena, &columns, renewed_column(p, *column));
        LIST_PUSH(p->arena, &exprs, read == original ? expr_null(p->arena, column->type) : read);
    }
    return estimate_node(p, make_project(p, input, columns, exprs));
}

static Plan *pair_rows(Planner *p, const Plan *join, const Share *sides[static 2], Alternatives alternatives,
                       size_t number)
{
    Arena *arena = p->arena;
    Exprs conditions = conditions_for(p, alternatives, number);
    for (size_t i = 0; i < number; i++) {
        Exprs earlier = EXPRS(arena, alternatives.any.items[i], expr_integer(arena, TYPE_BOOLEAN, false));
        LIST_PUSH(arena, &conditions,
                  expr_not(arena, expr_node(arena, EXPR_COALESCE, type_of(TYPE_BOOLEAN), earlier)));
    }
    Reading left = reading_of(p, sides[0]), right = reading_of(p, sides[1]);
    conditions = substitute_all(p, substitute_all(p, conditions, left.renaming), right.renaming);
    Plan *pairs = make_join(p, JOIN_INNER, left.plan, right.plan, conditions);
    pairs->rows = MAX(join->rows / (double)alternatives.any.count, 1);
    return as_branch(p, join, estimate_node(p, pairs), left.renaming, right.renaming);
}

static Plan *pad_unmatched(Planner *p, const Plan *join, const Share *side, const Share *other,
                           Alternatives alternatives)
{
    Reading reading = reading_of(p, side);
    Expr *found = mark_matches(p, &reading, other, alternatives);
    return as_branch(p, join, keep_rows(p, reading.plan, expr_not(p->arena, found)), reading.renaming,
                     (Substitution){0});
}

static Plan *unite_pairs(Planner *p, Plan *plan, Alternatives alternatives)
{
    /* The sides take new ids, since the union will define the old. */
    Plan *join = estimate_tree(p, clone_plan(p, plan));
    if (p->overgrown)
        return plan;
    Substitution renaming = {plan->columns, exprs_for_columns(p, join->columns)};
    alternatives.any = substitute_all(p, alternatives.any, renaming);
    alternatives.others = substitute_all(p, alternatives.others, renaming);
    const Share *sides[] = {add_share(p, input_of(join, 0)), add_share(p, input_of(join, 1))};
    Plan *all = plan_new(p->arena, PLAN_UNION, NULL, NULL);
    for (size_t i = 0; i < alternatives.any.count; i++)
        LIST_PUSH(p->arena, &all->inputs, pair_rows(p, join, sides, alternatives, i));
    if (join_traits[join->join.kind].keeps_left)
        LIST_PUSH(p->arena, &all->inputs, pad_unmatched(p, join, sides[0], sides[1], alternatives));
    if (join_traits[join->join.kind].keeps_right)
        LIST_PUSH(p->arena, &all->inputs, pad_unmatched(p, join, sides[1], sides[0], alternatives));
    all->columns = plan->columns;
    all->rows = join->rows;
    return all;
}

Plan *hash_alternatives(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, hash_alternatives);
    Alternatives alternatives = {0};
    if (plan->kind != PLAN_JOIN || !find_alternatives(p, plan, &alternatives) ||
        !may_reread(p, plan, alternatives.any.count + 1))
        return plan;
    return join_traits[plan->join.kind].right_columns ? unite_pairs(p, plan, alternatives)
                                                      : test_existence(p, plan, alternatives);
}
