/* What a column's name means: a field of a FROM clause, or an item of a select list. */
#include "sql/bind/binder.h"

enum { FIELDS_PER_TERM = 64 }; /* a search of this many costs about as much as binding one term */

static Str full_name(Arena *arena, const AstColumn *name)
{
    return str_format(arena, "%.*s%s%.*s%s%.*s", STR_ARG(name->database), name->database.length ? "." : "",
                      STR_ARG(name->table), name->table.length ? "." : "", STR_ARG(name->name));
}

static Status ambiguous(const Scope *scope, const AstColumn *name)
{
    return fail(scope->err, ERR_AMBIGUOUS, "Column '%s' in %s is ambiguous",
                full_name(scope->arena, name).data, scope_clause_name(scope));
}

bool field_is_in(const Field *field, const AstColumn *qualifier)
{
    if (qualifier->table.length == 0)
        return !field->merged;
    return str_equal_fold(field->table, qualifier->table) &&
           (qualifier->database.length == 0 || str_equal_fold(field->database, qualifier->database));
}

/* Returns how many fields have the name. Tables that differ only in case are told apart by it. */
static size_t find_fields(const Scope *scope, const AstColumn *name, const Field **out)
{
    size_t count = 0, exact = 0;
    FOR_EACH (field, scope->fields) {
        if (!str_equal_fold(field->column.name, name->name) || !field_is_in(field, name))
            continue;
        bool is_exact = name->table.length > 0 && str_equal(field->table, name->table);
        if (is_exact || exact == 0)
            *out = field;
        count++;
        exact += is_exact;
    }
    return exact > 0 ? exact : count;
}

bool scope_has_column(const Scope *scope, const AstColumn *name)
{
    const Field *field;
    return find_fields(scope, name, &field) > 0;
}

Status bind_item(Scope *scope, Item *item)
{
    if (item->expr)
        return OK;
    size_t aggregates = scope->aggregates_seen, windows = scope->windows_seen;
    item->binding = true;
    TRY(bind_expr(scope, item->ast, &item->expr));
    item->binding = false;
    item->aggregates = scope->aggregates_seen > aggregates;
    item->windows = scope->windows_seen > windows;
    return OK;
}

/* An item sees no aliases and is in no CASE, wherever its name is used. */
static Status bind_item_early(Scope *scope, Item *item)
{
    Clause clause = scope->clause;
    const OpenCase *open_case = scope->open_case;
    scope->clause = CLAUSE_SELECT;
    scope->open_case = NULL;
    TRY(bind_item(scope, item));
    scope->clause = clause;
    scope->open_case = open_case;
    Str name = item->field.column.name;
    if ((item->aggregates || item->windows) && clause == CLAUSE_GROUP)
        return fail(scope->err, ERR_MISPLACED_AGGREGATE, "Can't group on '%.*s'", STR_ARG(name));
    if (item->aggregates && scope->in_aggregate)
        return fail(scope->err, ERR_MISPLACED_AGGREGATE,
                    "Invalid use of group function: '%.*s' is an aggregate", STR_ARG(name));
    if (item->windows && (clause == CLAUSE_HAVING || scope->in_aggregate || scope->in_window))
        return fail(scope->err, ERR_MISPLACED_WINDOW,
                    "You cannot use the alias '%.*s' of a window function in this context", STR_ARG(name));
    return OK;
}

static Status find_item(Scope *scope, const AstColumn *name, Item **out)
{
    *out = NULL;
    if (name->table.length > 0)
        return OK;
    FOR_EACH (item, scope->items) {
        /* A window in the select list sees only the aliases before it. */
        bool visible = item->expr || (scope->clause != CLAUSE_SELECT && !item->binding);
        if (!visible || !str_equal_fold(item->field.column.name, name->name))
            continue;
        TRY(bind_item_early(scope, item));
        if (*out && !expr_equal((*out)->expr, item->expr))
            return ambiguous(scope, name);
        *out = *out ? *out : item;
    }
    return binder_spend(scope->binder, scope->items.count / FIELDS_PER_TERM);
}

static bool has_plan_of_its_own(const AstExpr *ast)
{
    FOR_EACH (arg, ast->args)
        if (has_plan_of_its_own(*arg))
            return true;
    return ast->kind >= AST_SUBQUERY || (ast->kind == AST_CALL && ast->call->over);
}

/* Subqueries and windows bind to new columns each time, so only their text shows that two are the same. */
static Status find_same_text(Scope *scope, const AstExpr *ast, Item **out)
{
    if (ast->text.length == 0 || memchr(ast->text.data, '?', ast->text.length))
        return OK;
    FOR_EACH (item, scope->items)
        if (item->ast && !item->binding && str_equal(item->ast->text, ast->text)) {
            *out = item;
            return bind_item_early(scope, item);
        }
    return OK;
}

Status scope_find_item(Scope *scope, const AstExpr *ast, Item **out)
{
    *out = NULL;
    if (has_plan_of_its_own(ast))
        return find_same_text(scope, ast, out);
    const Field *field;
    if (ast->kind == AST_COLUMN &&
        (scope->clause == CLAUSE_ORDER || find_fields(scope, ast->column, &field) != 1))
        return find_item(scope, ast->column, out);
    if (ast->kind != AST_LITERAL || !type_is_integer(ast->type) || ast->type.id == TYPE_BOOLEAN ||
        ast->value.integer < 0)
        return OK;
    if (ast->value.integer == 0 || ast->value.integer > (i128)scope->items.count)
        return fail(scope->err, ERR_UNKNOWN_COLUMN, "Unknown column '%" PRIu64 "' in '%s'",
                    (uint64_t)MIN(ast->value.integer, (i128)UINT64_MAX), scope_clause_name(scope));
    *out = &scope->items.items[ast->value.integer - 1];
    return bind_item_early(scope, *out);
}

/* After grouping, a name that many fields have means the one that is a key. */
static const Field *find_key_field(Scope *scope, const AstColumn *name)
{
    const Field *found = NULL;
    FOR_EACH (field, scope->fields) {
        if (!str_equal_fold(field->column.name, name->name) || !field_is_in(field, name) ||
            !grouping_find_key(&scope->grouping, expr_column(scope->arena, field->column)))
            continue;
        if (found)
            return NULL;
        found = field;
    }
    return found;
}

static bool sees_aliases(const Scope *scope)
{
    return scope->clause == CLAUSE_SELECT ? scope->in_window : scope->clause >= CLAUSE_GROUP;
}

/* As in MySQL, a field wins wherever it could be read, and an alias where it could not. */
static bool prefers_aliases(const Scope *scope)
{
    if (scope->in_aggregate || scope->clause < CLAUSE_SELECT || !sees_aliases(scope))
        return false;
    return scope->clause == CLAUSE_HAVING || scope->grouping.given || scope->grouping.calls.count > 0;
}

/* *out stays NULL if the scope does not have the name. */
static Status find_in_scope(Scope *scope, const AstColumn *name, Expr **out)
{
    TRY(binder_spend(scope->binder, scope->fields.count / FIELDS_PER_TERM));
    const Field *field = prefers_aliases(scope) ? find_key_field(scope, name) : NULL;
    bool is_key = field;
    size_t count = is_key ? 1 : find_fields(scope, name, &field);
    Item *item = NULL;
    if (!is_key && sees_aliases(scope) && (count != 1 || prefers_aliases(scope)))
        TRY(find_item(scope, name, &item));
    if (item) {
        scope->aggregates_seen += item->aggregates;
        scope->windows_seen += item->windows;
        TRY(scope_reuse(scope, &item->expr, 1));
        *out = item->expr;
    } else if (count > 1) {
        return ambiguous(scope, name);
    } else if (count == 1) {
        *out = expr_column(scope->arena, field->column);
    }
    return OK;
}

Expr *scope_capture(Scope *scope, Expr *expr)
{
    /* The subquery's plan will not be rewritten later, so it must name the keys' outputs now. */
    if (scope->grouping.given && !scope->in_aggregate) {
        expr = grouping_replace_keys(scope, expr);
        scope->aggregates_seen += scope->grouping.sets.count > 0; /* those exist only once rows are grouped */
    }
    LIST_PUSH(scope->arena, &scope->captured, expr);
    return expr;
}

Status bind_column(Scope *scope, const AstExpr *ast, Expr **out)
{
    *out = NULL;
    for (Scope *owner = scope; owner; owner = owner->environment.outer) {
        TRY(find_in_scope(owner, ast->column, out));
        owner->names_seen += *out != NULL;
        if (*out && owner != scope)
            *out = scope_capture(owner, *out);
        if (*out)
            return OK;
    }
    return fail(scope->err, ERR_UNKNOWN_COLUMN, "Unknown column '%s' in '%s'",
                full_name(scope->arena, ast->column).data, scope_clause_name(scope));
}
