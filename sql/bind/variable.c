/* @user and @@system variables, which are constants for the length of a statement.
 *
 * MariaDB's ODBC driver assigns a variable in one column of a catalog query and reads it in the next. There,
 * and only there, `@x := value` is taken as a name for the value in the rest of the row. */
#include "sql/bind/binder.h"

static LocalVariable *find_variable(LocalVariables variables, Str name)
{
    FOR_EACH (variable, variables)
        if (str_equal_fold(variable->name, name))
            return variable;
    return NULL;
}

static Status refuse_assignment(Scope *scope, Str name)
{
    return fail(scope->err, ERR_UNSUPPORTED,
                "Assigning @%.*s inside a query is not supported; use SET or a window function",
                STR_ARG(name));
}

void scope_add_variable(Scope *scope, Str name, Expr *value)
{
    LIST_PUSH(scope->arena, &scope->variables, (LocalVariable){name, value});
    LIST_PUSH(scope->arena, &scope->binder->variables, (LocalVariable){name, value});
}

static Status read_local(Scope *scope, Str name, Expr **out)
{
    LocalVariable *local = find_variable(scope->variables, name);
    if (!local || scope->in_aggregate || scope->in_window || scope->clause > CLAUSE_SELECT)
        return refuse_assignment(scope, name);
    TRY(scope_reuse(scope, &local->value, 1));
    *out = local->value;
    return OK;
}

Status bind_variable(Scope *scope, const AstExpr *ast, Expr **out)
{
    Binder *binder = scope->binder;
    VariableName name = ast->variable;
    const LocalVariable *local =
        name.scope == VARIABLE_USER ? find_variable(binder->variables, name.name) : NULL;
    if (local && local->value)
        return read_local(scope, name.name, out);
    if (!binder->host->variable || scope->environment.view)
        return fail(scope->err, ERR_INVALID, "The variable '%.*s' cannot be used in a view or a default",
                    STR_ARG(name.name));
    if (!local && name.scope == VARIABLE_USER)
        LIST_PUSH(scope->arena, &binder->variables, (LocalVariable){.name = name.name});
    TRY(binder_spend(binder, binder->variables.count));
    return binder->host->variable(binder->host->context, name, scope->arena, out, scope->err);
}

Status bind_assignment(Scope *scope, const AstExpr *ast, Expr **out)
{
    Binder *binder = scope->binder;
    Arena *arena = scope->arena;
    Str name = ast->variable.name;
    TRY(bind_expr(scope, ast->args.items[0], out));
    if (!find_variable(binder->variables, name))
        scope_add_variable(scope, name, expr_null(arena, type_of(TYPE_NULL)));
    LocalVariable *local = find_variable(scope->variables, name);
    if (!scope_reads_only_catalog(scope) || !local || scope->clause != CLAUSE_SELECT)
        return refuse_assignment(scope, name);
    Exprs reached;
    TRY(scope_reach_conditions(scope, &reached));
    TRY(scope_reuse(scope, out, 1));
    TRY(binder_spend(binder, BIND_TERMS_MAX / SQL_EXPRESSION_HEIGHT_MAX)); /* each one deepens the value */
    local->value =
        coerce_choice(arena, EXPR_CASE, EXPRS(arena, expr_and(arena, reached), *out, local->value));
    return OK;
}
