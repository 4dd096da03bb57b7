/* GROUP BY with its grouping sets, and the AGGREGATE node. */
#include "sql/bind/binder.h"
#include "sql/functions/function.h"

enum { SET_KEYS_MAX = 64 };

/* Bit i of a set is key i. */
typedef LIST(uint64_t) Sets;

const GroupKey *grouping_find_key(const Grouping *grouping, const Expr *expr)
{
    FOR_EACH (key, grouping->keys)
        if (expr_equal(key->expr, expr))
            return key;
    return NULL;
}

Expr *grouping_replace_keys(Scope *scope, Expr *expr)
{
    const GroupKey *key = grouping_find_key(&scope->grouping, expr);
    /* The 1 in x + 1 is not the key of SELECT 1 AS k ... GROUP BY k. */
    if (key && (key->expr == expr || !expr_is_foldable(expr)))
        return expr_column(scope->arena, key->output);
    Expr *result = expr;
    for (size_t i = 0; i < expr->args.count; i++) {
        Expr *before = expr->args.items[i];
        Expr *after = before->kind == EXPR_CONSTANT ? before : grouping_replace_keys(scope, before);
        if (after == before)
            continue;
        if (result == expr) {
            result = arena_copy(scope->arena, expr, sizeof *expr);
            result->args = LIST_COPY(scope->arena, expr->args);
        }
        result->args.items[i] = after;
        result->nullable |= after->nullable && !before->nullable && expr->kind != EXPR_IS_NULL;
    }
    return result;
}

static Status bind_key_expr(Scope *scope, const AstExpr *ast, Item **item, Expr **out)
{
    TRY(scope_find_item(scope, ast, item));
    if (!*item)
        return bind_expr(scope, ast, out);
    TRY(scope_reuse(scope, &(*item)->expr, 1));
    *out = (*item)->expr;
    return OK;
}

static Status add_key(Scope *scope, const AstExpr *ast, uint64_t *set)
{
    Grouping *grouping = &scope->grouping;
    Item *item;
    Expr *expr;
    TRY(bind_key_expr(scope, ast, &item, &expr));
    TRY(binder_spend(scope->binder, grouping->keys.count));
    const GroupKey *key = grouping_find_key(grouping, expr);
    size_t position = key ? (size_t)(key - grouping->keys.items) : grouping->keys.count;
    if (!key)
        LIST_PUSH(scope->arena, &grouping->keys, (GroupKey){.expr = expr});
    else if (item)
        item->expr = key->expr;
    *set |= position < SET_KEYS_MAX ? UINT64_C(1) << position : 0;
    return OK;
}

static Status check_count(Scope *scope, size_t sets)
{
    if (sets > BIND_GROUPING_SETS_MAX)
        return fail(scope->err, ERR_INVALID, "GROUP BY may have at most %d grouping sets",
                    BIND_GROUPING_SETS_MAX);
    return OK;
}

/* Adds the sets of `group` to *out. */
static Status expand(Scope *scope, const AstGroup *group, Sets *out)
{
    Sets parts = {0};
    uint64_t all = 0;
    FOR_EACH (expr, group->exprs)
        TRY(add_key(scope, *expr, &all));
    FOR_EACH (part, group->parts)
        TRY(expand(scope, part, group->kind == GROUP_SETS ? out : &parts));
    if (group->kind == GROUP_SETS)
        return OK;

    size_t count = group->kind == GROUP_CUBE ? (size_t)1 << MIN(parts.count, 32) : parts.count + 1;
    TRY(check_count(scope, out->count + count));
    for (size_t choice = count; choice-- > 0;) {
        uint64_t set = all;
        for (size_t i = 0; i < parts.count; i++)
            if (group->kind == GROUP_CUBE ? choice >> (parts.count - 1 - i) & 1 : i < choice)
                set |= parts.items[i];
        LIST_PUSH(scope->arena, out, set);
    }
    return OK;
}

static Status bind_sets(Scope *scope, Sets *product)
{
    LIST_PUSH(scope->arena, product, 0);
    FOR_EACH (group, scope->select->groups) {
        Sets factor = {0}, next = {0};
        TRY(expand(scope, group, &factor));
        TRY(check_count(scope, product->count * factor.count));
        TRY(binder_spend(scope->binder, product->count * factor.count));
        FOR_EACH (left, *product)
            FOR_EACH (right, factor)
                LIST_PUSH(scope->arena, &next, *left | *right);
        *product = next;
    }
    return OK;
}

Status bind_group_by(Scope *scope)
{
    Grouping *grouping = &scope->grouping;
    Sets sets = {0};
    scope->clause = CLAUSE_GROUP;
    TRY(bind_sets(scope, &sets));
    grouping->given = true;
    if (sets.count > 1) {
        if (grouping->keys.count > SET_KEYS_MAX)
            return fail(scope->err, ERR_TOO_MANY_COLUMNS, "Grouping sets may use at most %d expressions",
                        SET_KEYS_MAX);
        FOR_EACH (set, sets)
            LIST_PUSH(scope->arena, &grouping->sets, *set);
        grouping->set_number = binder_column(scope->binder, STR("grouping_set"), type_of(TYPE_INT), false);
    }

    Exprs exprs = {0};
    Columns inputs;
    FOR_EACH (key, grouping->keys)
        LIST_PUSH(scope->arena, &exprs, key->expr);
    TRY(scope_compute(scope, exprs, &inputs));
    for (size_t i = 0; i < inputs.count; i++) {
        GroupKey *key = &grouping->keys.items[i];
        key->input = key->output = inputs.items[i];
        if (sets.count > 1) {
            key->output = binder_column_like(scope->binder, key->input);
            key->output.nullable = true;
        }
    }
    return OK;
}

/* True in the sets that leave a key out. */
static Expr *is_rolled_up(Scope *scope, const GroupKey *key)
{
    const Grouping *grouping = &scope->grouping;
    Exprs args = EXPRS(scope->arena, expr_column(scope->arena, grouping->set_number));
    for (size_t i = 0; i < grouping->sets.count; i++)
        if (!(grouping->sets.items[i] >> (key - grouping->keys.items) & 1))
            LIST_PUSH(scope->arena, &args, expr_integer(scope->arena, TYPE_INT, (i128)i));
    return args.count > 1 ? expr_node(scope->arena, EXPR_IN, type_of(TYPE_BOOLEAN), args)
                          : expr_integer(scope->arena, TYPE_BOOLEAN, false);
}

static Status find_argument_key(Scope *scope, const AstExpr *ast, const GroupKey **out)
{
    Clause clause = scope->clause;
    Item *item;
    Expr *expr;
    scope->clause = CLAUSE_GROUP;
    TRY(bind_key_expr(scope, ast, &item, &expr));
    scope->clause = clause;
    *out = grouping_find_key(&scope->grouping, expr);
    if (!*out)
        return fail(scope->err, ERR_NOT_GROUPED, "Each argument of GROUPING must be in the GROUP BY clause");
    return binder_spend(scope->binder, scope->grouping.sets.count);
}

Status bind_grouping_call(Scope *scope, const AstExpr *ast, Expr **out)
{
    Arena *arena = scope->arena;
    if (!scope->grouping.given || scope->clause < CLAUSE_SELECT || scope->in_aggregate)
        return fail(scope->err, ERR_MISPLACED_AGGREGATE,
                    "Invalid use of GROUPING: it may only follow a GROUP BY");
    if (ast->args.count == 0 || ast->args.count >= SET_KEYS_MAX)
        return fail(scope->err, ERR_ARGUMENT_COUNT,
                    "Incorrect parameter count in the call to function '%.*s'", STR_ARG(ast->call->name));
    scope->aggregates_seen++;
    for (size_t i = 0; i < ast->args.count; i++) {
        const GroupKey *key;
        TRY(find_argument_key(scope, ast->args.items[i], &key));
        Expr *weight = expr_integer(arena, TYPE_BIGINT, (i128)1 << (ast->args.count - 1 - i));
        Expr *bit = coerce_choice(
            arena, EXPR_CASE,
            EXPRS(arena, is_rolled_up(scope, key), weight, expr_integer(arena, TYPE_BIGINT, 0)));
        if (i == 0)
            *out = bit;
        else
            TRY(function_call(arena, STR("add"), EXPRS(arena, *out, bit), out, scope->err));
    }
    return OK;
}

static Status compute_arguments(Scope *scope, Plan *aggregate)
{
    Exprs exprs = {0};
    Columns columns;
    FOR_EACH (pending, scope->grouping.calls)
        FOR_EACH (arg, pending->args)
            LIST_PUSH(scope->arena, &exprs, *arg);
    TRY(scope_compute(scope, exprs, &columns));
    size_t next = 0;
    FOR_EACH (pending, scope->grouping.calls) {
        AggregateCall call = pending->call;
        while (call.args.count + pending->order.count < pending->args.count)
            LIST_PUSH(scope->arena, &call.args, columns.items[next++]);
        if (pending->order.count > 0)
            call.order = sort_keys(scope->arena, &columns.items[next], pending->order);
        next += pending->order.count;
        LIST_PUSH(scope->arena, &aggregate->aggregate.calls, call);
    }
    return OK;
}

static void repeat_for_sets(Scope *scope, Column set_number)
{
    Plan *plan = scope->plan = node_over(scope->arena, PLAN_REPEAT, scope->plan);
    FOR_EACH (key, scope->grouping.keys) {
        LIST_PUSH(scope->arena, &plan->repeat.sources, key->input.id);
        LIST_PUSH(scope->arena, &plan->repeat.copies, key->output);
        LIST_PUSH(scope->arena, &plan->columns, key->output);
    }
    FOR_EACH (set, scope->grouping.sets)
        LIST_PUSH(scope->arena, &plan->repeat.sets, *set);
    plan->repeat.set_number = set_number;
    LIST_PUSH(scope->arena, &plan->columns, set_number);
}

/* The numbers of the sets that have no keys, or NULL if there are none. */
static Plan *grand_totals(Scope *scope)
{
    Plan *plan = plan_new(scope->arena, PLAN_VALUES, NULL, NULL);
    for (size_t i = 0; i < scope->grouping.sets.count; i++)
        if (scope->grouping.sets.items[i] == 0)
            LIST_PUSH(scope->arena, &plan->values.cells, (Value){.integer = (i128)i});
    plan->values.rows = plan->values.cells.count;
    if (plan->values.rows == 0)
        return NULL;
    LIST_PUSH(scope->arena, &plan->columns, binder_column_like(scope->binder, scope->grouping.set_number));
    return plan;
}

/* A grand total has a row even when the input has none, which an outer join supplies. */
static void ensure_grand_totals(Scope *scope, Plan *totals, Column set_number)
{
    Arena *arena = scope->arena;
    Plan *aggregate = scope->plan;
    for (size_t i = 0; i < aggregate->aggregate.calls.count; i++) {
        Column *result = &aggregate->aggregate.calls.items[i].result;
        *result = aggregate->columns.items[aggregate->aggregate.keys.count + i] =
            binder_column_like(scope->binder, *result);
    }
    Plan *join = node_join(arena, JOIN_FULL, aggregate, totals);
    join->join.conditions = EXPRS(arena, expr_compare(arena, COMPARE_EQ, expr_column(arena, set_number),
                                                      expr_column(arena, totals->columns.items[0])));
    Plan *project = scope->plan = node_project(arena, join, false);
    Exprs joined = column_exprs(arena, join->columns);
    size_t next = 0;
    FOR_EACH (key, scope->grouping.keys)
        node_project_add(arena, project, key->output, joined.items[next++]);
    Exprs numbers =
        EXPRS(arena, joined.items[next], joined.items[joined.count - 1], expr_integer(arena, TYPE_INT, 0));
    node_project_add(arena, project, scope->grouping.set_number,
                     coerce_choice(arena, EXPR_COALESCE, numbers));
    next++;
    FOR_EACH (pending, scope->grouping.calls) {
        Column result = pending->call.result;
        Expr *value = joined.items[next++],
             *empty = expr_constant(arena, result.type, aggregate_empty_value(pending->call.function));
        node_project_add(arena, project, result,
                         empty->value.null
                             ? value
                             : expr_node(arena, EXPR_COALESCE, result.type, EXPRS(arena, value, empty)));
    }
}

Status grouping_build(Scope *scope)
{
    Grouping *grouping = &scope->grouping;
    Plan *plan = plan_new(scope->arena, PLAN_AGGREGATE, NULL, NULL), *totals = grand_totals(scope);
    Column set_number =
        totals ? binder_column_like(scope->binder, grouping->set_number) : grouping->set_number;
    TRY(compute_arguments(scope, plan));
    FOR_EACH (key, grouping->keys)
        LIST_PUSH(scope->arena, &plan->columns, key->output);
    if (grouping->sets.count > 0) {
        repeat_for_sets(scope, set_number);
        LIST_PUSH(scope->arena, &plan->columns, set_number);
    }
    FOR_EACH (column, plan->columns)
        LIST_PUSH(scope->arena, &plan->aggregate.keys, column->id);
    FOR_EACH (call, plan->aggregate.calls)
        LIST_PUSH(scope->arena, &plan->columns, call->result);
    LIST_PUSH(scope->arena, &plan->inputs, scope->plan);
    scope->plan = plan;
    grouping->built = true;
    if (totals)
        ensure_grand_totals(scope, totals, set_number);
    return OK;
}
