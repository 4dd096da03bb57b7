/* CASE, and the functions that are CASE or COALESCE by another name. */
#include "sql/bind/binder.h"

static Status bind_when(Scope *scope, Expr *operand, const AstExpr *ast, Expr **out)
{
    if (!operand)
        return bind_condition(scope, ast, out);
    TRY(bind_expr(scope, ast, out));
    return compare_values(scope, COMPARE_EQ, operand, *out, out);
}

/* `asts` are condition, result, ..., ELSE result. With an operand, the conditions are values for it. */
static Status bind_branches(Scope *scope, Expr *operand, AstExprs asts, Expr **out)
{
    Exprs args = {0};
    OpenCase open = {&args, scope->in_aggregate, scope->in_window, scope->open_case};
    Status status = OK;
    scope->open_case = &open;
    for (size_t i = 0; i < asts.count && status == OK; i++) {
        Expr *arg = NULL;
        bool is_condition = i % 2 == 0 && i + 1 < asts.count;
        status = is_condition ? bind_when(scope, operand, asts.items[i], &arg)
                              : bind_expr(scope, asts.items[i], &arg);
        LIST_PUSH(scope->arena, &args, arg);
    }
    scope->open_case = open.outer;
    if (status == OK)
        *out = coerce_choice(scope->arena, EXPR_CASE, args);
    return status;
}

/* Whether a row reaches the part of a CASE that is being bound. */
static Status is_reached(Scope *scope, const OpenCase *open, Expr **out)
{
    Arena *arena = scope->arena;
    Exprs args = {0};
    bool in_result = open->args->count % 2 == 1;
    for (size_t i = 0; i < open->args->count; i += 2) {
        TRY(scope_reuse(scope, &open->args->items[i], 1));
        LIST_PUSH(arena, &args, open->args->items[i]);
        LIST_PUSH(arena, &args, expr_integer(arena, TYPE_BOOLEAN, i + 1 == open->args->count));
    }
    LIST_PUSH(arena, &args, expr_integer(arena, TYPE_BOOLEAN, !in_result));
    *out = coerce_choice(arena, EXPR_CASE, args);
    return OK;
}

Status scope_reach_conditions(Scope *scope, Exprs *out)
{
    *out = (Exprs){0};
    for (const OpenCase *open = scope->open_case; open; open = open->outer) {
        /* Past an aggregate or a window, the rows are others than the CASE sees. */
        if (open->in_aggregate != scope->in_aggregate || open->in_window != scope->in_window)
            break;
        if (open->args->count == 0)
            continue;
        Expr *condition;
        TRY(is_reached(scope, open, &condition));
        LIST_PUSH(scope->arena, out, condition);
    }
    return OK;
}

Status bind_case(Scope *scope, const AstExpr *ast, Expr **out)
{
    if (ast->kind != AST_SIMPLE_CASE)
        return bind_branches(scope, NULL, ast->args, out);
    Expr *operand;
    TRY(bind_expr(scope, ast->args.items[0], &operand));
    TRY(scope_reuse(scope, &operand, ast->args.count / 2 - 2));
    return bind_branches(scope, operand,
                         (AstExprs){.items = ast->args.items + 1, .count = ast->args.count - 1}, out);
}

static Status bind_coalesce(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs args;
    TRY(bind_exprs(scope, ast->args, &args));
    *out = coerce_choice(scope->arena, EXPR_COALESCE, args);
    return OK;
}

static Status bind_nullif(Scope *scope, const AstExpr *ast, Expr **out)
{
    Exprs args;
    Expr *equal;
    TRY(bind_exprs(scope, ast->args, &args));
    TRY(scope_reuse(scope, &args.items[0], 1));
    TRY(compare_values(scope, COMPARE_EQ, args.items[0], args.items[1], &equal));
    Expr *null = expr_null(scope->arena, args.items[0]->type);
    *out = coerce_choice(scope->arena, EXPR_CASE, EXPRS(scope->arena, equal, null, args.items[0]));
    return OK;
}

static Status bind_isnull(Scope *scope, const AstExpr *ast, Expr **out)
{
    return bind_expr(scope, &(AstExpr){.kind = AST_IS_NULL, .args = ast->args}, out);
}

static const struct {
    const char *name;
    size_t min_args, max_args;
    Status (*bind)(Scope *scope, const AstExpr *ast, Expr **out);
} conditionals[] = {
    {"if", 3, 3, bind_case},         {"coalesce", 1, SIZE_MAX, bind_coalesce},
    {"ifnull", 2, 2, bind_coalesce}, {"nvl", 2, 2, bind_coalesce},
    {"nullif", 2, 2, bind_nullif},   {"isnull", 1, 1, bind_isnull},
};

Status bind_conditional(Scope *scope, const AstExpr *ast, Expr **out)
{
    *out = NULL;
    for (size_t i = 0; i < COUNT_OF(conditionals); i++) {
        if (!str_is(ast->call->name, conditionals[i].name))
            continue;
        if (ast->args.count < conditionals[i].min_args || ast->args.count > conditionals[i].max_args)
            return fail(scope->err, ERR_ARGUMENT_COUNT,
                        "Incorrect parameter count in the call to function '%s'", conditionals[i].name);
        return conditionals[i].bind(scope, ast, out);
    }
    return OK;
}
