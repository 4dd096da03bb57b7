/* Implicit conversions. A comparison converts its constant rather than its column wherever that is exact,
 * because scans prune only on bare columns. */
#include "sql/bind/binder.h"
#include "sql/eval/program.h"
#include "sql/functions/function.h"
#include "sql/types/calendar.h"
#include "sql/types/convert.h"
#include "sql/types/utf8.h"

enum { DOUBLE_DIGITS = 15, QUOTED_CHARACTERS_MAX = 128 };

bool expr_is_foldable(const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN || (expr->kind == EXPR_CALL && (expr->function->flags & FN_VOLATILE)))
        return false;
    FOR_EACH (arg, expr->args)
        if (!expr_is_foldable(*arg))
            return false;
    return true;
}

Status fold_constant(Binder *binder, Expr **expr, Error *err)
{
    if ((*expr)->kind == EXPR_CONSTANT)
        return OK;
    Value value;
    const Expr *arg = (*expr)->kind == EXPR_CAST ? (*expr)->args.items[0] : NULL;
    if (!arg || arg->kind != EXPR_CONSTANT || type_is_temporal((*expr)->type) /* may need the zone */ ||
        value_convert(arg->type, arg->value, (*expr)->type, binder->arena, &value) != CONVERTED)
        TRY(expr_evaluate(*expr, &binder->host->eval, binder->arena, &value, err));
    *expr = expr_constant(binder->arena, (*expr)->type, value);
    return OK;
}

/* A fault is left for run time, when the expression may never be reached. */
static bool try_fold(Binder *binder, Expr **expr)
{
    Error ignored;
    return expr_is_foldable(*expr) && fold_constant(binder, expr, &ignored) == OK;
}

static bool is_null(const Expr *expr)
{
    return expr->kind == EXPR_CONSTANT && expr->value.null;
}

Expr *coerce_to(Arena *arena, Expr *expr, Type type)
{
    if (is_null(expr))
        return expr_null(arena, type);
    return expr->type.id != TYPE_NULL && type_is_comparable(expr->type, type) ? expr
                                                                              : expr_cast(arena, expr, type);
}

Expr *coerce_to_condition(Arena *arena, Expr *expr)
{
    Type boolean = type_of(TYPE_BOOLEAN);
    if (is_null(expr))
        return expr_null(arena, boolean);
    if (expr->type.id == TYPE_BOOLEAN || !type_is_number(expr->type))
        return expr_cast(arena, expr, boolean);
    Value zero = type_is_real(expr->type) ? (Value){.real = 0} : (Value){.integer = 0};
    return expr_compare(arena, COMPARE_NE, expr, expr_constant(arena, expr->type, zero));
}

Expr *coerce_choice(Arena *arena, ExprKind kind, Exprs args)
{
    size_t stride = kind == EXPR_CASE ? 2 : 1, last = args.count - 1;
    Type type = args.items[last]->type;
    for (size_t i = stride - 1; i < last; i += stride)
        type = type_common(args.items[i]->type, type);
    for (size_t i = stride - 1; i < last; i += stride)
        args.items[i] = coerce_to(arena, args.items[i], type);
    args.items[last] = coerce_to(arena, args.items[last], type);
    return args.count == 1 ? args.items[0] : expr_node(arena, kind, type, args);
}

Status coerce_case(Scope *scope, Expr **left, Expr **right)
{
    Binder *binder = scope->binder;
    if (!type_is_text((*left)->type) || !type_is_text((*right)->type))
        return OK;
    bool ignore_case = binder_is_caseless(binder, *left) || binder_is_caseless(binder, *right);
    TRY(binder_spend(binder, binder->collated.count));
    FOR_EACH (collated, binder->collated)
        if (collated->expr == *left || collated->expr == *right)
            ignore_case = collated->ignore_case;
    if (!ignore_case)
        return OK;
    TRY(function_call(scope->arena, STR("lower"), EXPRS(scope->arena, *left), left, scope->err));
    TRY(function_call(scope->arena, STR("lower"), EXPRS(scope->arena, *right), right, scope->err));
    try_fold(binder, right);
    return OK;
}

static Type fine_temporal(Type type)
{
    return (Type){.id = type.id == TYPE_TIME ? TYPE_TIME : TYPE_DATETIME, .scale = FRACTION_DIGITS};
}

/* Reads constant text as the number or time that it is compared with. */
static Status read_text(Scope *scope, Type other, Expr **constant)
{
    Str text = str_trim((*constant)->value.text);
    Type type = fine_temporal(other);
    Value value;
    if (type_is_temporal(other)) {
        TimeZone zone;
        TRY(time_zone_find(scope->binder->host->eval.time_zone, &zone, scope->err));
        if (value_parse_in(type, text, zone, &value) != CONVERTED)
            return fail(scope->err, ERR_BAD_VALUE, "Incorrect %s value: '%.*s'",
                        type_name(type_of(other.id)).text, STR_ARG(utf8_head(text, QUOTED_CHARACTERS_MAX)));
    } else if (!number_literal(text, &type, &value)) {
        type = other;
        if (value_parse(type, text, &value) != CONVERTED)
            value = (Value){.null = true};
    }
    *constant = expr_constant(scope->arena, type, value);
    return OK;
}

/* Restates `x comparison *value` for an x of `type` that counts in units of `unit`. */
static void coarsen(Type type, i128 unit, Comparison *comparison, i128 *value)
{
    i128 remainder = *value % unit;
    *value = *value / unit - (remainder < 0);
    if (remainder == 0)
        return;
    if (*comparison == COMPARE_EQ || *comparison == COMPARE_NE) {
        *comparison = *comparison == COMPARE_EQ ? COMPARE_LT : COMPARE_GE; /* never, or always; unless NULL */
        *value = type_min(type);
    } else {
        *comparison = *comparison <= COMPARE_LE ? COMPARE_LE : COMPARE_GT;
    }
}

/* Gives the constant in `x comparison constant` the representation of x, if that changes no result. */
static void adopt_representation(Arena *arena, Type type, Comparison *comparison, Expr **constant)
{
    Type from = (*constant)->type;
    i128 value = (*constant)->value.integer;
    Comparison restated = *comparison;
    bool both_exact = type_is_exact(type) && type_is_exact(from), exact = true;
    i128 unit = type.id == TYPE_DATE && from.id == TYPE_DATETIME ? MICROS_PER_DAY : 0;
    if (both_exact && from.scale > type.scale)
        unit = power_of_ten(from.scale - type.scale);
    if (unit > 0 && (restated != COMPARE_SAME || value % unit == 0))
        coarsen(type, unit, &restated, &value);
    else
        exact = both_exact && unit == 0 &&
                !__builtin_mul_overflow(value, power_of_ten(type.scale - from.scale), &value);
    if (exact && type_is_exact(type) && (value < type_min(type) || value > type_max(type)))
        type = type.scale > 0 ? type_decimal(DECIMAL_DIGITS_MAX, type.scale) : type_of(TYPE_LARGEINT);
    if (!exact || value < type_min(type) || value > type_max(type))
        return;
    *comparison = restated;
    *constant = expr_constant(arena, type, (Value){.integer = value});
}

static Status adapt_constant(Scope *scope, Type type, Comparison *comparison, Expr **constant)
{
    if (type_is_comparable(type, (*constant)->type) || type_is_text(type) || type.id == TYPE_NULL ||
        !try_fold(scope->binder, constant) || is_null(*constant))
        return OK;
    if (type_is_text((*constant)->type))
        TRY(read_text(scope, type, constant));
    if (type_is_temporal(type) && type_is_exact((*constant)->type)) { /* 20240131 */
        Value value;
        if (value_convert((*constant)->type, (*constant)->value, fine_temporal(type), scope->arena, &value) ==
            CONVERTED)
            *constant = expr_constant(scope->arena, fine_temporal(type), value);
    }
    if (!is_null(*constant) && !type_is_comparable(type, (*constant)->type))
        adopt_representation(scope->arena, type, comparison, constant);
    return OK;
}

static Type comparison_type(Type a, Type b)
{
    if (a.id == TYPE_NULL || b.id == TYPE_NULL)
        return a.id == b.id ? type_of(TYPE_BOOLEAN) : a.id == TYPE_NULL ? b : a;
    if (type_is_comparable(a, b))
        return a;
    if (type_is_exact(a) && type_is_exact(b)) {
        unsigned scale = MAX(a.scale, b.scale), whole = MAX(type_whole_digits(a), type_whole_digits(b));
        return type_decimal(MIN(whole + scale, (unsigned)DECIMAL_DIGITS_MAX), scale);
    }
    if (type_is_number(a) || type_is_number(b))
        return type_of(TYPE_DOUBLE);
    return fine_temporal(type_is_text(a) || b.id == TYPE_TIME ? b : a);
}

static bool outgrows_double(const Expr *number, const Expr *text)
{
    return type_is_exact(number->type) && type_is_text(text->type) &&
           type_whole_digits(number->type) + number->type.scale > DOUBLE_DIGITS;
}

/* Doubles order all numbers but confuse near ones, and decimals are exact but narrower, so the second
 * breaks the ties of the first. */
static Status compare_with_text(Scope *scope, Comparison comparison, Expr *number, Expr *text, Expr **out)
{
    Arena *arena = scope->arena;
    Type real = type_of(TYPE_DOUBLE), exact = number->type;
    if (exact.id != TYPE_LARGEINT)
        exact = type_decimal(DECIMAL_DIGITS_MAX, DECIMAL_DIGITS_MAX - type_whole_digits(exact));
    TRY(scope_reuse(scope, &number, 1));
    TRY(scope_reuse(scope, &text, 1));
    return compare_rows(scope, comparison,
                        EXPRS(arena, expr_cast(arena, number, real), expr_cast(arena, number, exact)),
                        EXPRS(arena, expr_cast(arena, text, real), expr_cast(arena, text, exact)), out);
}

/* Only the operand with fewer decimal places is cast, so the other never leaves the range. */
static Expr *comparable_as(Arena *arena, Expr *operand, Type type)
{
    Expr *cast = coerce_to(arena, operand, type);
    if (cast != operand && cast->kind == EXPR_CAST && type_is_exact(operand->type) && type.id == TYPE_DECIMAL)
        cast->cast = CAST_CLAMP;
    return cast;
}

Status compare_values(Scope *scope, Comparison comparison, Expr *left, Expr *right, Expr **out)
{
    TRY(coerce_case(scope, &left, &right));
    TRY(adapt_constant(scope, left->type, &comparison, &right));
    Comparison flipped = comparison_flip(comparison);
    TRY(adapt_constant(scope, right->type, &flipped, &left));
    comparison = comparison_flip(flipped);

    Type type = is_null(right)  ? comparison_type(left->type, type_of(TYPE_NULL))
                : is_null(left) ? comparison_type(right->type, type_of(TYPE_NULL))
                                : comparison_type(left->type, right->type);
    if (!is_null(left) && !is_null(right)) {
        if (outgrows_double(left, right))
            return compare_with_text(scope, comparison, left, right, out);
        if (outgrows_double(right, left))
            return compare_with_text(scope, flipped, right, left, out);
    }
    *out = expr_compare(scope->arena, comparison, comparable_as(scope->arena, left, type),
                        comparable_as(scope->arena, right, type));
    return OK;
}

/* (a, b) < (c, d) is a < c OR (a = c AND b < d). */
static Status order_rows(Scope *scope, Comparison comparison, Exprs left, Exprs right, Expr **out)
{
    Arena *arena = scope->arena;
    size_t last = left.count - 1;
    TRY(compare_values(scope, comparison, left.items[last], right.items[last], out));
    for (size_t i = last; i-- > 0;) {
        Expr *a = left.items[i], *b = right.items[i], *decides, *ties;
        TRY(scope_reuse(scope, &a, 1));
        TRY(scope_reuse(scope, &b, 1));
        TRY(compare_values(scope, comparison <= COMPARE_LE ? COMPARE_LT : COMPARE_GT, a, b, &decides));
        TRY(compare_values(scope, COMPARE_EQ, a, b, &ties));
        *out = expr_or(arena, EXPRS(arena, decides, expr_and(arena, EXPRS(arena, ties, *out))));
    }
    return OK;
}

Status compare_rows(Scope *scope, Comparison comparison, Exprs left, Exprs right, Expr **out)
{
    if (left.count != right.count)
        return fail(scope->err, ERR_OPERAND_COLUMNS, "Operand should contain %zu column(s)", left.count);
    if (left.count > BIND_ROW_WIDTH_MAX)
        return fail(scope->err, ERR_TOO_MANY_COLUMNS, "Too many columns: rows of at most %d can be compared",
                    BIND_ROW_WIDTH_MAX);
    if (left.count == 1 || (comparison >= COMPARE_LT && comparison <= COMPARE_GE))
        return order_rows(scope, comparison, left, right, out);
    Exprs parts = LIST_COPY(scope->arena, left);
    for (size_t i = 0; i < left.count; i++)
        TRY(compare_values(scope, comparison, left.items[i], right.items[i], &parts.items[i]));
    *out = comparison == COMPARE_NE ? expr_or(scope->arena, parts) : expr_and(scope->arena, parts);
    return OK;
}
