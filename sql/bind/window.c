/* Calls with OVER, their frames, and the WINDOW nodes that compute them. */
#include "sql/bind/binder.h"
#include "sql/types/calendar.h"

static const AstWindow *find_window(const AstSelect *select, Str name)
{
    FOR_EACH (window, select->windows)
        if (str_equal_fold(window->name, name))
            return window;
    return NULL;
}

/* Fills in what a window takes from the named ones that it extends. */
static Status inherit(Scope *scope, AstWindow *window)
{
    for (size_t hops = 0; window->base.data; hops++) {
        const AstWindow *base = find_window(scope->select, window->base);
        if (!base || hops >= MIN(scope->select->windows.count, SQL_NESTING_MAX))
            return fail(scope->err, ERR_UNKNOWN_WINDOW, "Window name '%.*s' is %s", STR_ARG(window->base),
                        base ? "defined in terms of itself" : "not defined");
        if (window->partition.count > 0 || (window->order.count > 0 && base->order.count > 0) ||
            (base->has_frame && (window->has_frame || window->order.count > 0)))
            return fail(scope->err, ERR_WINDOW_FRAME,
                        "A window that extends '%.*s' may only add ORDER BY or a frame",
                        STR_ARG(window->base));
        AstWindow merged = window->has_frame ? *window : *base;
        merged.partition = base->partition;
        merged.order = window->order.count > 0 ? window->order : base->order;
        merged.base = base->base;
        *window = merged;
    }
    return OK;
}

static Status bad_frame(Scope *scope, const char *rule)
{
    return fail(scope->err, ERR_WINDOW_FRAME, "Invalid window frame: %s", rule);
}

static int64_t unit_micros(Str unit)
{
    static const struct {
        const char *name;
        int64_t micros;
    } units[] = {{"microsecond", 1},        {"second", MICROS_PER_SECOND}, {"minute", MICROS_PER_MINUTE},
                 {"hour", MICROS_PER_HOUR}, {"day", MICROS_PER_DAY},       {"week", 7 * MICROS_PER_DAY}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_is(unit, units[i].name))
            return units[i].micros;
    return 0;
}

/* Gives a number that is not negative; for an INTERVAL, of microseconds. */
static Status bind_offset(Scope *scope, const AstExpr *ast, Expr **out)
{
    bool is_interval = ast->kind == AST_INTERVAL;
    TRY(bind_value(scope, is_interval ? ast->args.items[0] : ast, "The offset of a window frame", out));
    if (is_interval) {
        *out = expr_cast(scope->arena, *out, type_of(TYPE_BIGINT));
        TRY(fold_constant(scope->binder, out, scope->err));
    }
    Type type = (*out)->type;
    Value value = (*out)->value;
    if (value.null || !type_is_number(type) || (type_is_real(type) ? value.real < 0 : value.integer < 0))
        return bad_frame(scope, "an offset must be a number that is not negative");
    if (!is_interval)
        return OK;
    Str unit = ast->args.items[1]->value.text;
    if (unit_micros(unit) == 0)
        return fail(scope->err, ERR_UNSUPPORTED, "A window frame measured in %.*s is not supported",
                    STR_ARG(unit));
    *out = expr_integer(scope->arena, TYPE_BIGINT, MIN(value.integer * unit_micros(unit), (i128)INT64_MAX));
    return OK;
}

static Status bind_bound(Scope *scope, AstBound bound, PendingWindow *window, FrameBound *out)
{
    *out = (FrameBound){.kind = bound.kind};
    if (!bound.offset)
        return OK;
    TRY(bind_offset(scope, bound.offset, &out->offset));
    bool is_interval = bound.offset->kind == AST_INTERVAL;
    if (!window->call.by_range) {
        if (is_interval || !type_is_integer(out->offset->type))
            return bad_frame(scope, "ROWS counts in whole numbers");
        out->offset =
            expr_integer(scope->arena, TYPE_BIGINT, MIN(out->offset->value.integer, (i128)INT64_MAX));
        return OK;
    }
    if (window->keys.count != 1)
        return bad_frame(scope, "RANGE with an offset needs exactly one ORDER BY expression");
    Expr **key = &window->keys.items[0];
    if (is_interval ? !type_is_temporal((*key)->type) : !type_is_number((*key)->type))
        return bad_frame(scope,
                         "RANGE takes a number for an order by numbers, and an INTERVAL for one by time");
    if (!is_interval)
        *key = coerce_to(scope->arena, *key, type_common((*key)->type, out->offset->type));
    else if ((*key)->type.id == TYPE_DATE)
        *key = expr_cast(scope->arena, *key, type_of(TYPE_DATETIME));
    return OK;
}

/* Once both bounds have had their say in the key's type. */
static Status hold_as_key(Scope *scope, const PendingWindow *window, FrameBound *bound)
{
    if (!bound->offset || !window->call.by_range || !type_is_number(window->keys.items[0]->type))
        return OK;
    bound->offset = coerce_to(scope->arena, bound->offset, window->keys.items[0]->type);
    return fold_constant(scope->binder, &bound->offset, scope->err);
}

static Status bind_frame(Scope *scope, const AstWindow *ast, PendingWindow *window)
{
    WindowCall *call = &window->call;
    if (!ast->has_frame || (call->function && !call->function->uses_frame)) {
        call->by_range = ast->order.count > 0;
        call->start.kind = BOUND_UNBOUNDED_PRECEDING;
        call->end.kind = call->by_range ? BOUND_CURRENT_ROW : BOUND_UNBOUNDED_FOLLOWING;
        return OK;
    }
    if (ast->start.kind == BOUND_UNBOUNDED_FOLLOWING || ast->end.kind == BOUND_UNBOUNDED_PRECEDING ||
        ast->start.kind > ast->end.kind)
        return bad_frame(scope, "it ends before it starts");
    call->by_range = ast->by_range;
    TRY(bind_bound(scope, ast->start, window, &call->start));
    TRY(bind_bound(scope, ast->end, window, &call->end));
    TRY(hold_as_key(scope, window, &call->start));
    return hold_as_key(scope, window, &call->end);
}

static Status bind_window_function(Scope *scope, const AstExpr *ast, PendingWindow *window)
{
    const WindowFunction *function = window->call.function;
    const AstCall *call = ast->call;
    bool picks_an_end =
        window_kind(function) == WINDOW_FIRST_VALUE || window_kind(function) == WINDOW_LAST_VALUE;
    if (call->distinct || call->filter || call->separator || (call->ignore_nulls && !picks_an_end))
        return fail(scope->err, ERR_UNSUPPORTED, "%s with DISTINCT, FILTER or IGNORE NULLS is not supported",
                    function->name);
    Exprs args;
    TRY(bind_exprs(scope, ast->args, &args));
    if (call->ignore_nulls)
        LIST_PUSH(scope->arena, &args, expr_integer(scope->arena, TYPE_BOOLEAN, true));
    FOR_EACH (arg, args)
        if (expr_is_foldable(*arg))
            TRY(fold_constant(scope->binder, arg, scope->err));
    Signature signature;
    TRY(window_resolve(function, args, scope->arena, &signature, scope->err));
    window->args = signature.args;
    window->call.call.constants = signature.constants;
    window->call.call.result =
        (Column){.type = signature.type, .nullable = signature.nullable, .name = str_of(function->name)};
    return OK;
}

static Status bind_function(Scope *scope, const AstExpr *ast, PendingWindow *window)
{
    Str name = ast->call->name;
    if (ast->call->order.count > 0)
        return fail(scope->err, ERR_UNSUPPORTED, "ORDER BY inside %.*s with OVER is not supported",
                    STR_ARG(name));
    if ((window->call.function = window_find(name)))
        return bind_window_function(scope, ast, window);
    if (!aggregate_find(name))
        return fail(scope->err, ERR_UNKNOWN_FUNCTION, "%.*s is not a window or aggregate function",
                    STR_ARG(name));
    return bind_aggregate_signature(scope, ast, &window->call.call, &window->args);
}

Status bind_window(Scope *scope, const AstExpr *ast, Expr **out)
{
    if (!scope->select || scope->clause < CLAUSE_SELECT || scope->clause == CLAUSE_HAVING ||
        scope->in_aggregate || scope->in_window)
        return fail(scope->err, ERR_MISPLACED_WINDOW,
                    "You cannot use the window function '%.*s' in this context", STR_ARG(ast->call->name));
    if (scope->windows.count >= BIND_WINDOWS_MAX)
        return fail(scope->err, ERR_TOO_MANY_COLUMNS, "One SELECT may call at most %d window functions",
                    BIND_WINDOWS_MAX);
    AstWindow over = *ast->call->over;
    TRY(inherit(scope, &over));
    PendingWindow window = {.order = over.order};
    scope->in_window = true;
    TRY(bind_function(scope, ast, &window));
    TRY(bind_exprs(scope, over.partition, &window.partition));
    FOR_EACH (order, over.order) {
        Expr *key;
        TRY(bind_expr(scope, order->expr, &key));
        LIST_PUSH(scope->arena, &window.keys, key);
    }
    TRY(bind_frame(scope, &over, &window));
    scope->in_window = false;
    scope->windows_seen++;

    /* Grouping sets may yet turn an argument that is never NULL into one that can be. */
    Column *result = &window.call.call.result;
    bool nullable = result->nullable || (scope->grouping.sets.count > 0 && window.args.count > 0);
    *result = binder_column(scope->binder, result->name, result->type, nullable);
    LIST_PUSH(scope->arena, &scope->windows, window);
    *out = expr_column(scope->arena, *result);
    return OK;
}

static bool same_window(const WindowPlan *a, const WindowPlan *b)
{
    if (a->partition.count != b->partition.count || a->order.count != b->order.count)
        return false;
    for (size_t i = 0; i < a->partition.count; i++)
        if (a->partition.items[i] != b->partition.items[i])
            return false;
    for (size_t i = 0; i < a->order.count; i++) {
        SortKey x = a->order.items[i], y = b->order.items[i];
        if (x.column != y.column || x.descending != y.descending || x.nulls_first != y.nulls_first)
            return false;
    }
    return true;
}

typedef LIST(WindowPlan) WindowPlans;

/* `columns` hold the call's arguments, then its partition, then its order. */
static void place_call(Arena *arena, const PendingWindow *pending, Columns columns, size_t *next,
                       WindowPlans *plans)
{
    WindowCall call = pending->call;
    WindowPlan wanted = {0};
    while (call.call.args.count < pending->args.count)
        LIST_PUSH(arena, &call.call.args, columns.items[(*next)++]);
    while (wanted.partition.count < pending->partition.count)
        LIST_PUSH(arena, &wanted.partition, columns.items[(*next)++].id);
    if (pending->order.count > 0)
        wanted.order = sort_keys(arena, &columns.items[*next], pending->order);
    *next += pending->order.count;

    size_t at = 0;
    while (at < plans->count && !same_window(&plans->items[at], &wanted))
        at++;
    if (at == plans->count)
        LIST_PUSH(arena, plans, wanted);
    LIST_PUSH(arena, &plans->items[at].calls, call);
}

Status windows_build(Scope *scope)
{
    Exprs exprs = {0};
    FOR_EACH (window, scope->windows) {
        const Exprs parts[] = {window->args, window->partition, window->keys};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            FOR_EACH (expr, parts[i])
                LIST_PUSH(scope->arena, &exprs, *expr);
    }
    Columns columns;
    TRY(scope_compute(scope, exprs, &columns));
    WindowPlans plans = {0};
    size_t next = 0;
    FOR_EACH (window, scope->windows)
        place_call(scope->arena, window, columns, &next, &plans);
    FOR_EACH (window, plans) {
        TRY(binder_count_relation(scope->binder));
        scope->plan = node_over(scope->arena, PLAN_WINDOW, scope->plan);
        scope->plan->window = *window;
        FOR_EACH (call, window->calls)
            LIST_PUSH(scope->arena, &scope->plan->columns, call->call.result);
    }
    return OK;
}
