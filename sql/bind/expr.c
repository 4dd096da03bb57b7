/* Expressions. Each kind of syntax has a row in the table at the end. */
#include "sql/bind/binder.h"
#include "sql/functions/function.h"

typedef Status ExprBinder(Scope *scope, const AstExpr *ast, Expr **out);

Status bind_exprs(Scope *scope, AstExprs asts, Exprs *out)
{
    *out = (Exprs){arena_array(scope->arena, Expr *, asts.count), asts.count, asts.count};
    for (size_t i = 0; i < asts.count; i++)
        TRY(bind_expr(scope, asts.items[i], &out->items[i]));
    return OK;
}

Status bind_condition(Scope *scope, const AstExpr *ast, Expr **out)
{
    TRY(bind_expr(scope, ast, out));
    *out = coerce_to_condition(scope->arena, *out);
    return OK;
}

Status bind_row(Scope *scope, const AstExpr *ast, Exprs *out)
{
    if (ast->kind == AST_ROW)
        return bind_exprs(scope, ast->args, out);
    if (ast->kind == AST_SUBQUERY)
        return bind_subquery_row(scope, ast->query, out);
    Expr *value;
    TRY(bind_expr(scope, ast, &value));
    *out = EXPRS(scope->arena, value);
    return OK;
}

Status bind_value(Scope *scope, const AstExpr *ast, const char *what, Expr **out)
{
    TRY(bind_expr(scope, ast, out));
    if (!expr_is_foldable(*out))
        return fail(scope->err, ERR_ARGUMENT, "%s must be a constant", what);
    return fold_constant(scope->binder, out, scope->err);
}

static Status bind_single(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs row;
    TRY(bind_row(scope, ast, &row));
    if (row.count != 1)
        return fail(scope->err, ERR_OPERAND_COLUMNS, "Operand should contain 1 column(s)");
    *out = row.items[0];
    return OK;
}

static Status bind_literal(Scope *scope, const AstExpr *ast, Expr **out)
{
    *out = expr_constant(scope->arena, ast->type, ast->value);
    return OK;
}

static Status bind_parameter(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs given = scope->binder->host->parameters;
    *out = ast->parameter < given.count ? given.items[ast->parameter]
                                        : expr_null(scope->arena, type_of(TYPE_NULL));
    return OK;
}

static Status bind_misplaced(Scope *scope, const AstExpr *ast, Expr **out)
{
    (void)out;
    const char *rule = ast->kind == AST_STAR ? "* may stand only in a select list or in count(*)"
                       : ast->kind == AST_DEFAULT
                           ? "DEFAULT may stand only for a value that is being stored"
                           : "an INTERVAL may only be added to a date or taken from one";
    return fail(scope->err, ERR_SYNTAX, "You have an error in your SQL syntax: %s", rule);
}

static Expr *session_constant(Scope *scope, Str name)
{
    const BindHost *host = scope->binder->host;
    if (str_is(name, "database") || str_is(name, "schema"))
        return expr_constant(scope->arena, type_of(TYPE_STRING),
                             (Value){.null = host->database.length == 0, .text = host->database});
    return host->session_function ? host->session_function(host->context, name, scope->arena) : NULL;
}

static Status bind_scalar_call(Scope *scope, const AstExpr *ast, Expr **out)
{
    Str name = ast->call->name;
    TRY(bind_conditional(scope, ast, out));
    if (*out || (ast->args.count == 0 && (*out = session_constant(scope, name))))
        return OK;
    Exprs args;
    TRY(bind_exprs(scope, ast->args, &args));
    return function_call(scope->arena, name, args, out, scope->err);
}

static Status bind_call(Scope *scope, const AstExpr *ast, Expr **out)
{
    const AstCall *call = ast->call;
    if (call->over)
        return bind_window(scope, ast, out);
    if (aggregate_find(call->name))
        return bind_aggregate(scope, ast, out);
    if (window_find(call->name))
        return fail(scope->err, ERR_MISPLACED_WINDOW, "The window function %.*s needs an OVER clause",
                    STR_ARG(call->name));
    if (str_is(call->name, "grouping") || str_is(call->name, "grouping_id"))
        return bind_grouping_call(scope, ast, out);
    TRY(bind_scalar_call(scope, ast, out));
    if (call->distinct || call->order.count > 0 || call->separator || call->filter || call->ignore_nulls)
        return fail(scope->err, ERR_SYNTAX,
                    "%.*s is not an aggregate function, and takes only plain arguments", STR_ARG(call->name));
    return OK;
}

static Status bind_cast(Scope *scope, const AstExpr *ast, Expr **out)
{
    TRY(bind_expr(scope, ast->args.items[0], out));
    *out = expr_cast(scope->arena, *out, ast->type);
    return OK;
}

static Status bind_collate(Scope *scope, const AstExpr *ast, Expr **out)
{
    Expr *arg;
    TRY(bind_expr(scope, ast->args.items[0], &arg));
    if (!type_is_text(arg->type))
        arg = expr_cast(scope->arena, arg, type_of(TYPE_STRING));
    *out = arena_copy(scope->arena, arg, sizeof *arg); /* so that its address stands for this use alone */
    LIST_PUSH(scope->arena, &scope->binder->collated, (Collated){*out, ast->ignore_case});
    return OK;
}

static Status bind_compare(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs left, right;
    TRY(bind_row(scope, ast->args.items[0], &left));
    TRY(bind_row(scope, ast->args.items[1], &right));
    return compare_rows(scope, ast->comparison, left, right, out);
}

static Status bind_between(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs args;
    Expr *above, *below;
    TRY(bind_exprs(scope, ast->args, &args));
    TRY(scope_reuse(scope, &args.items[0], 1));
    TRY(compare_values(scope, COMPARE_GE, args.items[0], args.items[1], &above));
    TRY(compare_values(scope, COMPARE_LE, args.items[0], args.items[2], &below));
    *out = expr_and(scope->arena, EXPRS(scope->arena, above, below));
    return OK;
}

/* Moves the constant of `operand = constant` into `in`, if that has the same operand or none yet. */
static bool absorb_equality(Scope *scope, const Expr *equality, Exprs *in)
{
    if (equality->kind != EXPR_COMPARE || equality->comparison != COMPARE_EQ)
        return false;
    Expr *operand = equality->args.items[0], *value = equality->args.items[1];
    Error ignored;
    if (!expr_is_foldable(value) || fold_constant(scope->binder, &value, &ignored) != OK)
        return false;
    if (in->count == 0)
        LIST_PUSH(scope->arena, in, operand);
    if (!expr_equal(in->items[0], operand))
        return false;
    LIST_PUSH(scope->arena, in, value);
    return true;
}

static Status bind_in_list(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs left, right, in = {0}, others = {0};
    TRY(bind_row(scope, ast->args.items[0], &left));
    FOR_EACH (operand, left)
        TRY(scope_reuse(scope, operand, 1));
    for (size_t i = 1; i < ast->args.count; i++) {
        Expr *equality;
        TRY(bind_row(scope, ast->args.items[i], &right));
        TRY(compare_rows(scope, COMPARE_EQ, left, right, &equality));
        if (ast->args.count > 2 && absorb_equality(scope, equality, &in))
            continue;
        FOR_EACH (operand, left)
            TRY(scope_reuse(scope, operand, 1));
        LIST_PUSH(scope->arena, &others, equality);
    }
    if (in.count > 0)
        LIST_PUSH(scope->arena, &others, expr_node(scope->arena, EXPR_IN, type_of(TYPE_BOOLEAN), in));
    *out = expr_or(scope->arena, others);
    return OK;
}

static Status bind_like(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs args;
    TRY(bind_exprs(scope, ast->args, &args));
    if (str_is(ast->call->name, "like")) /* lower case would change the meaning of a regular expression */
        TRY(coerce_case(scope, &args.items[0], &args.items[1]));
    return function_call(scope->arena, ast->call->name, args, out, scope->err);
}

static Status bind_connective(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs args;
    TRY(bind_exprs(scope, ast->args, &args));
    FOR_EACH (arg, args)
        *arg = coerce_to_condition(scope->arena, *arg);
    *out = ast->kind == AST_AND ? expr_and(scope->arena, args) : expr_or(scope->arena, args);
    return OK;
}

static Status bind_not(Scope *scope, const AstExpr *ast, Expr **out)
{
    TRY(bind_condition(scope, ast->args.items[0], out));
    *out = expr_not(scope->arena, *out);
    return OK;
}

static Status bind_is_null(Scope *scope, const AstExpr *ast, Expr **out)
{
    TRY(bind_expr(scope, ast->args.items[0], out));
    *out = expr_is_null(scope->arena, *out);
    return OK;
}

static Status bind_is_true(Scope *scope, const AstExpr *ast, Expr **out)
{
    TRY(bind_condition(scope, ast->args.items[0], out));
    *out = expr_compare(scope->arena, COMPARE_SAME, *out, expr_integer(scope->arena, TYPE_BOOLEAN, true));
    return OK;
}

static ExprBinder *const binders[AST_KIND_COUNT] = {
    [AST_LITERAL] = bind_literal,   [AST_PARAMETER] = bind_parameter, [AST_VARIABLE] = bind_variable,
    [AST_ASSIGN] = bind_assignment, [AST_COLUMN] = bind_column,       [AST_STAR] = bind_misplaced,
    [AST_DEFAULT] = bind_misplaced, [AST_CALL] = bind_call,           [AST_CAST] = bind_cast,
    [AST_COLLATE] = bind_collate,   [AST_INTERVAL] = bind_misplaced,  [AST_ROW] = bind_single,
    [AST_COMPARE] = bind_compare,   [AST_BETWEEN] = bind_between,     [AST_IN_LIST] = bind_in_list,
    [AST_LIKE] = bind_like,         [AST_AND] = bind_connective,      [AST_OR] = bind_connective,
    [AST_NOT] = bind_not,           [AST_IS_NULL] = bind_is_null,     [AST_IS_TRUE] = bind_is_true,
    [AST_CASE] = bind_case,         [AST_SIMPLE_CASE] = bind_case,    [AST_SUBQUERY] = bind_single,
    [AST_EXISTS] = bind_exists,     [AST_ANY] = bind_quantified,      [AST_ALL] = bind_quantified,
};

Status bind_expr(Scope *scope, const AstExpr *ast, Expr **out)
{
    Binder *binder = scope->binder;
    TRY(binder_spend(binder, 1));
    if (binder->expr_depth >= SQL_EXPRESSION_HEIGHT_MAX + SQL_NESTING_MAX)
        return fail(scope->err, ERR_TOO_DEEP,
                    "The statement's expressions and subqueries are nested too deeply");
    binder->expr_depth++;
    Status status = binders[ast->kind](scope, ast, out);
    binder->expr_depth--;
    return status;
}
