/* Calls of aggregate functions. Each is noted in the scope that it belongs to, and read as a column. */
#include "sql/bind/binder.h"
#include "sql/functions/function.h"

/* With two arguments and no SEPARATOR, a constant second one is Doris's separator. Otherwise the arguments
 * are joined, as in MySQL. */
static Status arrange_group_concat(Scope *scope, const AstCall *call, Exprs *args)
{
    if (!call->separator && args->count == 2 && expr_is_foldable(args->items[1]))
        return OK;
    if (args->count > 1) {
        Expr *joined;
        TRY(function_call(scope->arena, STR("concat"), *args, &joined, scope->err));
        *args = EXPRS(scope->arena, joined);
    }
    if (call->separator && args->count > 0) {
        Expr *separator;
        TRY(bind_expr(scope, call->separator, &separator));
        LIST_PUSH(scope->arena, args, separator);
    }
    return OK;
}

/* Aggregates skip the rows in which their first argument is NULL. */
static void skip_rows_unless(Arena *arena, Expr *condition, Exprs *args)
{
    if (args->count == 0)
        LIST_PUSH(arena, args, expr_integer(arena, TYPE_TINYINT, 1));
    Expr *first = args->items[0];
    args->items[0] =
        coerce_choice(arena, EXPR_CASE, EXPRS(arena, condition, first, expr_null(arena, first->type)));
}

/* count(DISTINCT a, b) counts a, where b is not NULL. The rest of its arguments only tell rows apart. */
static Status split_counted_row(Scope *scope, Exprs *args, Exprs *rest)
{
    Arena *arena = scope->arena;
    Exprs present = {0};
    *rest = exprs_of(arena, args->items + 1, args->count - 1);
    FOR_EACH (arg, *rest) {
        TRY(scope_reuse(scope, arg, 1));
        LIST_PUSH(arena, &present, expr_not(arena, expr_is_null(arena, *arg)));
    }
    args->count = 1;
    skip_rows_unless(arena, expr_and(arena, present), args);
    return OK;
}

Status bind_aggregate_signature(Scope *scope, const AstExpr *ast, AggregateCall *out, Exprs *args)
{
    const AstCall *call = ast->call;
    const Aggregate *function = aggregate_find(call->name);
    bool concatenates = aggregate_kind(function) == AGGREGATE_GROUP_CONCAT;
    if (!function->usage)
        return fail(scope->err, ERR_UNKNOWN_FUNCTION, "FUNCTION %.*s does not exist", STR_ARG(call->name));
    if ((call->separator && !concatenates) || (call->order.count > 0 && !(function->flags & AGG_ORDERED)))
        return fail(scope->err, ERR_SYNTAX, "%s takes neither ORDER BY nor SEPARATOR", function->name);
    TRY(bind_exprs(scope, ast->args, args));
    if (concatenates)
        TRY(arrange_group_concat(scope, call, args));
    Exprs rest = {0};
    if (aggregate_kind(function) == AGGREGATE_COUNT && call->distinct && args->count > 1 && !call->over)
        TRY(split_counted_row(scope, args, &rest));
    if (call->filter) {
        Expr *condition;
        TRY(bind_condition(scope, call->filter, &condition));
        skip_rows_unless(scope->arena, condition, args);
    }
    for (size_t i = function->column_args; i < args->count; i++)
        if (expr_is_foldable(args->items[i]))
            TRY(fold_constant(scope->binder, &args->items[i], scope->err));

    Signature signature;
    TRY(aggregate_resolve(function, *args, scope->arena, &signature, scope->err));
    *args = LIST_COPY(scope->arena, signature.args);
    FOR_EACH (arg, rest)
        LIST_PUSH(scope->arena, args, *arg);
    *out = (AggregateCall){
        .function = function,
        .constants = signature.constants,
        .distinct = call->distinct && !(function->flags & AGG_IGNORES_DUPLICATES),
        .result = {.type = signature.type, .nullable = signature.nullable, .name = str_of(function->name)}};
    return OK;
}

static bool same_exprs(Exprs a, Exprs b)
{
    for (size_t i = 0; i < a.count && a.count == b.count; i++)
        if (!expr_equal(a.items[i], b.items[i]) || expr_is_volatile(a.items[i]))
            return false;
    return a.count == b.count;
}

static bool same_call(const PendingCall *a, const PendingCall *b)
{
    return a->call.function == b->call.function && a->call.distinct == b->call.distinct &&
           a->order.count == 0 && b->order.count == 0 && same_exprs(a->args, b->args) &&
           same_exprs(a->call.constants, b->call.constants);
}

static Status bind_call_order(Scope *scope, const AstExpr *ast, PendingCall *pending)
{
    pending->order = ast->call->order;
    FOR_EACH (order, pending->order) {
        const AstExpr *key = order->expr;
        if (key->kind == AST_LITERAL && type_is_integer(key->type) && key->value.integer >= 1 &&
            key->value.integer <= (i128)ast->args.count)
            key = ast->args.items[key->value.integer - 1];
        Expr *expr;
        TRY(bind_expr(scope, key, &expr));
        LIST_PUSH(scope->arena, &pending->args, expr);
    }
    return OK;
}

static bool takes_aggregates(const Scope *scope)
{
    return scope->select && scope->clause >= CLAUSE_SELECT && !scope->in_aggregate;
}

static Status add_call(Scope *scope, const AstExpr *ast, Expr **out)
{
    if (!takes_aggregates(scope))
        return fail(scope->err, ERR_MISPLACED_AGGREGATE, "Invalid use of group function %.*s in %s",
                    STR_ARG(ast->call->name), scope->in_aggregate ? "another one" : scope_clause_name(scope));
    PendingCall pending = {0};
    scope->in_aggregate = true;
    TRY(bind_aggregate_signature(scope, ast, &pending.call, &pending.args));
    TRY(bind_call_order(scope, ast, &pending));
    scope->in_aggregate = false;
    scope->aggregates_seen++;

    TRY(binder_spend(scope->binder, scope->grouping.calls.count / 8));
    FOR_EACH (known, scope->grouping.calls)
        if (same_call(known, &pending)) {
            *out = expr_column(scope->arena, known->call.result);
            return OK;
        }
    Column *result = &pending.call.result;
    *result = binder_column(scope->binder, result->name, result->type, result->nullable);
    LIST_PUSH(scope->arena, &scope->grouping.calls, pending);
    *out = expr_column(scope->arena, *result);
    return OK;
}

/* A subquery might read anything, and so counts as reading the innermost scope. */
static bool reads_from(const Scope *scope, const AstExpr *ast)
{
    if (ast->kind == AST_COLUMN)
        return scope_has_column(scope, ast->column);
    FOR_EACH (arg, ast->args)
        if (reads_from(scope, *arg))
            return true;
    return ast->kind >= AST_SUBQUERY;
}

/* Only binding shows what a subquery or a FILTER in the call reads, and by then it is too late to move it. */
static Status add_own_call(Scope *scope, const AstExpr *ast, Expr **out)
{
    const Scope *outer = scope->environment.outer;
    size_t own_names = scope->names_seen, outer_names = outer ? outer->names_seen : 0;
    TRY(add_call(scope, ast, out));
    if (outer && takes_aggregates(outer) && scope->names_seen == own_names && outer->names_seen > outer_names)
        return fail(scope->err, ERR_UNSUPPORTED,
                    "This call of %.*s reads only an outer query, which is not supported; move it there",
                    STR_ARG(ast->call->name));
    return OK;
}

/* An aggregate belongs to the innermost query whose columns it reads. */
Status bind_aggregate(Scope *scope, const AstExpr *ast, Expr **out)
{
    Scope *owner = scope;
    if (scope->environment.outer && !ast->call->filter && ast->call->order.count == 0)
        while (owner && !reads_from(owner, ast))
            owner = owner->environment.outer;
    if (!owner || owner == scope || !takes_aggregates(owner))
        return add_own_call(scope, ast, out);
    TRY(add_call(owner, ast, out));
    *out = scope_capture(owner, *out);
    return OK;
}
