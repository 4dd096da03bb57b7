/* sql/plan/simplify.c: constant folding, and the standard forms that scans and estimates look for: a bare
 * column on the left of a comparison, no NOT above AND or OR, and IN for a run of equalities. */
#include "sql/base/clock.h"
#include "sql/eval/program.h"
#include "sql/functions/function.h"
#include "sql/plan/rewrite.h"

enum { FACTORS_MAX = 64 }; /* tried as common to the terms of an OR; each takes a search of them all */

static Expr *truth(Planner *p, bool value)
{
    return expr_integer(p->arena, TYPE_BOOLEAN, value);
}

/* `value`, but NULL where `operand` is. */
static Expr *truth_unless_null(Planner *p, Expr *operand, bool value)
{
    if (!operand->nullable)
        return truth(p, value);
    return expr_compare(p->arena, value ? COMPARE_EQ : COMPARE_NE, operand, operand);
}

static Expr *fold(Planner *p, Expr *expr)
{
    Value value;
    Error ignored;
    if (expr_evaluate(expr, p->context, p->arena, &value, &ignored) != OK)
        return expr;
    return expr_constant(p->arena, expr->type, value);
}

static bool is_strict(const Expr *expr)
{
    if (expr->kind == EXPR_CALL)
        return !(expr->function->flags & (FN_SEES_NULLS | FN_VOLATILE));
    return expr->kind == EXPR_CAST || expr->kind == EXPR_NOT ||
           (expr->kind == EXPR_COMPARE && expr->comparison != COMPARE_SAME);
}

/* What a cast that loses nothing multiplies the held integer by, or 0 for any other expression. */
static i128 widening_factor(const Expr *expr)
{
    if (expr->kind != EXPR_CAST)
        return 0;
    Type from = arg_of(expr, 0)->type, to = expr->type;
    if (from.id == TYPE_DATE && to.id == TYPE_DATETIME)
        return MICROS_PER_DAY;
    if (!type_is_exact(from) || !type_is_exact(to) || to.scale < from.scale)
        return 0;
    i128 factor = power_of_ten(to.scale - from.scale);
    return type_max(from) <= type_max(to) / factor ? factor : 0;
}

/* CAST(x) < 2.5 becomes x <= 2. */
static Expr *compare_uncast(Planner *p, Comparison comparison, Expr *operand, i128 factor, i128 constant)
{
    i128 floor = constant / factor - (constant % factor < 0);
    if (constant % factor != 0) {
        if (comparison == COMPARE_EQ || comparison == COMPARE_NE)
            return truth_unless_null(p, operand, comparison == COMPARE_NE);
        comparison = comparison == COMPARE_LT || comparison == COMPARE_LE ? COMPARE_LE : COMPARE_GT;
    }
    if (floor < type_min(operand->type) || floor > type_max(operand->type))
        return NULL;
    return expr_compare(p->arena, comparison, operand,
                        expr_constant(p->arena, operand->type, (Value){.integer = floor}));
}

static Expr *simplify_is_null(Planner *p, Expr *operand)
{
    return operand->nullable ? expr_is_null(p->arena, operand) : truth(p, false);
}

static Expr *simplify_comparison(Planner *p, Expr *expr)
{
    Expr *left = arg_of(expr, 0), *right = arg_of(expr, 1);
    if (expr_is_constant(left) && !expr_is_constant(right))
        return simplify_comparison(p, expr_compare(p->arena, comparison_flip(expr->comparison), right, left));
    if (expr->comparison == COMPARE_SAME)
        return expr_is_null_constant(right) ? simplify_is_null(p, left) : expr;
    i128 factor = expr_is_constant(right) ? widening_factor(left) : 0;
    Expr *uncast =
        factor ? compare_uncast(p, expr->comparison, arg_of(left, 0), factor, right->value.integer) : NULL;
    return uncast ? uncast : expr;
}

static Expr *simplify_in(Planner *p, Expr *expr)
{
    Expr *operand = arg_of(expr, 0);
    if (expr_is_null_constant(operand))
        return expr_null(p->arena, expr->type);
    if (expr->args.count == 2)
        return simplify(p, expr_compare(p->arena, COMPARE_EQ, operand, arg_of(expr, 1)));
    i128 factor = widening_factor(operand);
    if (!factor)
        return expr;
    Type type = arg_of(operand, 0)->type;
    Exprs args = EXPRS(p->arena, arg_of(operand, 0));
    for (size_t i = 1; i < expr->args.count; i++) {
        Value value = arg_of(expr, i)->value;
        if (!expr_is_constant(arg_of(expr, i)) || value.null || value.integer % factor != 0)
            return expr;
        value.integer /= factor;
        if (value.integer < type_min(type) || value.integer > type_max(type))
            return expr;
        LIST_PUSH(p->arena, &args, expr_constant(p->arena, type, value));
    }
    return expr_with_args(p->arena, expr, args);
}

bool tests_membership(const Expr *expr)
{
    return (expr->kind == EXPR_IN ||
            (expr_compares(expr, COMPARE_EQ) && expr_is_constant(arg_of(expr, 1)))) &&
           arg_of(expr, 0)->kind == EXPR_COLUMN;
}

/* x = 1 OR x IN (2, 3) becomes x IN (1, 2, 3). */
static Expr *merge_memberships(Planner *p, Exprs terms)
{
    FOR_EACH (term, terms)
        if (!tests_membership(*term) || !expr_equal(arg_of(*term, 0), arg_of(terms.items[0], 0)))
            return NULL;
    Exprs args = EXPRS(p->arena, arg_of(terms.items[0], 0));
    FOR_EACH (term, terms)
        for (size_t i = 1; i < (*term)->args.count; i++)
            exprs_add(p->arena, &args, arg_of(*term, i));
    return expr_node(p->arena, EXPR_IN, type_of(TYPE_BOOLEAN), args);
}

static Expr *connect(Planner *p, ExprKind kind, Exprs args);

/* (a AND b) OR (a AND c) becomes a AND (b OR c). */
static Expr *factor_out(Planner *p, Exprs terms)
{
    Exprs common = {0}, candidates = expr_operands(p->arena, terms.items[0], EXPR_AND);
    if (candidates.count > FACTORS_MAX)
        return NULL;
    FOR_EACH (candidate, candidates) {
        bool everywhere = !expr_is_volatile(*candidate);
        for (size_t i = 1; everywhere && i < terms.count; i++)
            everywhere = exprs_have(expr_operands(p->arena, terms.items[i], EXPR_AND), *candidate);
        if (everywhere)
            LIST_PUSH(p->arena, &common, *candidate);
    }
    if (common.count == 0)
        return NULL;
    Exprs remainders = {0};
    FOR_EACH (term, terms) {
        Exprs rest = {0}, factors = expr_operands(p->arena, *term, EXPR_AND);
        FOR_EACH (factor, factors)
            if (!exprs_have(common, *factor))
                LIST_PUSH(p->arena, &rest, *factor);
        LIST_PUSH(p->arena, &remainders, expr_and(p->arena, rest));
    }
    LIST_PUSH(p->arena, &common, connect(p, EXPR_OR, remainders));
    return connect(p, EXPR_AND, common);
}

/* The AND or OR of simplified arguments. */
static Expr *connect(Planner *p, ExprKind kind, Exprs args)
{
    bool decisive = kind == EXPR_OR;
    Exprs terms = {0};
    FOR_EACH (arg, args) {
        if (expr_is_truth(*arg, decisive))
            return truth(p, decisive);
        Exprs operands = expr_operands(p->arena, *arg, kind);
        FOR_EACH (operand, operands)
            if (!expr_is_truth(*operand, !decisive))
                exprs_add(p->arena, &terms, *operand);
    }
    if (kind == EXPR_AND)
        return expr_and(p->arena, terms);
    Expr *better = terms.count > 1 ? merge_memberships(p, terms) : NULL;
    if (!better && terms.count > 1)
        better = factor_out(p, terms);
    return better ? better : expr_or(p->arena, terms);
}

/* NOT of a simplified expression. */
static Expr *negate(Planner *p, Expr *expr)
{
    static const Comparison opposite[COMPARE_COUNT] = {
        [COMPARE_EQ] = COMPARE_NE, [COMPARE_NE] = COMPARE_EQ, [COMPARE_LT] = COMPARE_GE,
        [COMPARE_LE] = COMPARE_GT, [COMPARE_GT] = COMPARE_LE, [COMPARE_GE] = COMPARE_LT};
    if (expr_is_constant(expr))
        return expr->value.null ? expr : truth(p, expr->value.integer == 0);
    if (expr->kind == EXPR_NOT)
        return arg_of(expr, 0);
    if (expr->kind == EXPR_COMPARE && expr->comparison != COMPARE_SAME)
        return expr_compare(p->arena, opposite[expr->comparison], arg_of(expr, 0), arg_of(expr, 1));
    if (expr->kind != EXPR_AND && expr->kind != EXPR_OR)
        return expr_not(p->arena, expr);
    Exprs negated = {0};
    FOR_EACH (arg, expr->args)
        LIST_PUSH(p->arena, &negated, negate(p, *arg));
    return connect(p, expr->kind == EXPR_AND ? EXPR_OR : EXPR_AND, negated);
}

/* A CASE or COALESCE with only the arguments that can be reached. */
static Expr *choose_among(Planner *p, Expr *expr, Exprs args)
{
    if (args.count == 1)
        return simplify(p, expr_cast(p->arena, args.items[0], expr->type));
    return args.count == expr->args.count ? expr : expr_with_args(p->arena, expr, args);
}

static Expr *simplify_case(Planner *p, Expr *expr)
{
    Exprs args = {0};
    size_t at = 0;
    for (; at + 1 < expr->args.count && !expr_is_truth(arg_of(expr, at), true); at += 2)
        if (!expr_is_constant(arg_of(expr, at)))
            exprs_append(p->arena, &args, (Exprs){expr->args.items + at, 2, 0});
    LIST_PUSH(p->arena, &args, arg_of(expr, MIN(at + 1, expr->args.count - 1)));
    return choose_among(p, expr, args);
}

static Expr *simplify_coalesce(Planner *p, Expr *expr)
{
    Exprs args = {0};
    FOR_EACH (arg, expr->args) {
        if (!expr_is_null_constant(*arg))
            LIST_PUSH(p->arena, &args, *arg);
        if (!(*arg)->nullable)
            break;
    }
    return args.count ? choose_among(p, expr, args) : expr_null(p->arena, expr->type);
}

static Expr *simplify_args(Planner *p, Expr *expr)
{
    Exprs args = LIST_COPY(p->arena, expr->args);
    bool changed = false;
    FOR_EACH (arg, args) {
        Expr *simple = simplify(p, *arg);
        changed |= simple != *arg;
        *arg = simple;
    }
    return changed ? expr_with_args(p->arena, expr, args) : expr;
}

Expr *simplify(Planner *p, Expr *expr)
{
    if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_CONSTANT)
        return expr;
    expr = simplify_args(p, expr);
    bool constant = expr->kind != EXPR_CALL || !(expr->function->flags & FN_VOLATILE);
    FOR_EACH (arg, expr->args) {
        if (expr_is_null_constant(*arg) && is_strict(expr))
            return expr_null(p->arena, expr->type);
        constant &= expr_is_constant(*arg);
    }
    switch (expr->kind) {
    case EXPR_AND:
    case EXPR_OR:
        return constant ? fold(p, expr) : connect(p, expr->kind, expr->args);
    case EXPR_NOT:
        return negate(p, arg_of(expr, 0));
    case EXPR_CASE:
        return simplify_case(p, expr);
    case EXPR_COALESCE:
        return simplify_coalesce(p, expr);
    case EXPR_IS_NULL:
        return constant ? truth(p, arg_of(expr, 0)->value.null) : simplify_is_null(p, arg_of(expr, 0));
    case EXPR_COMPARE:
        return constant ? fold(p, expr) : simplify_comparison(p, expr);
    case EXPR_IN:
        return constant ? fold(p, expr) : simplify_in(p, expr);
    default:
        return constant ? fold(p, expr) : expr;
    }
}

/* Simplifies further, knowing that only TRUE matters. */
static Expr *as_condition(Planner *p, Expr *expr)
{
    if (expr_is_null_constant(expr))
        return truth(p, false);
    if (expr_compares(expr, COMPARE_SAME) && !(arg_of(expr, 0)->nullable && arg_of(expr, 1)->nullable))
        return expr_compare(p->arena, COMPARE_EQ, arg_of(expr, 0), arg_of(expr, 1));
    if (expr_compares(expr, COMPARE_EQ) && arg_of(expr, 0)->kind == EXPR_COLUMN &&
        expr_equal(arg_of(expr, 0), arg_of(expr, 1)))
        return negate(p, simplify_is_null(p, arg_of(expr, 0)));
    if (expr->kind != EXPR_AND && expr->kind != EXPR_OR)
        return expr;
    Exprs args = {0};
    FOR_EACH (arg, expr->args)
        LIST_PUSH(p->arena, &args, as_condition(p, *arg));
    return connect(p, expr->kind, args);
}

void add_condition(Planner *p, Exprs *conditions, Expr *condition)
{
    Exprs conjuncts = expr_operands(p->arena, as_condition(p, simplify(p, condition)), EXPR_AND);
    FOR_EACH (conjunct, conjuncts)
        if (!expr_is_truth(*conjunct, true))
            exprs_add(p->arena, conditions, *conjunct);
}

Exprs simplify_conditions(Planner *p, Exprs conditions)
{
    Exprs simple = {0};
    FOR_EACH (condition, conditions)
        add_condition(p, &simple, *condition);
    return simple;
}

bool conditions_are_false(Exprs conditions)
{
    FOR_EACH (condition, conditions)
        if (expr_is_truth(*condition, false))
            return true;
    return false;
}
