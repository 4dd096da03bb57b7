/* + - * / DIV % and negation. Overflow is an error, and division by zero is NULL. */
#include "sql/functions/function.h"
#include "sql/kernels/math_kernels.h"
#include "sql/types/number_text.h"
#include "sql/vector/quotients.h"
#include <math.h>

enum {
    DIVISION_DIGITS = 4, /* that a decimal quotient has beyond its dividend's */
    SCALE_KEPT = 12,     /* when a result must lose digits to fit, it keeps this many after the point */
};

static Status overflow(const Call *call, Error *err)
{
    Buffer text = {0};
    expr_print(call->expr, &text);
    error_set(err, ERR_OVERFLOW, "Arithmetic overflow: %s value is out of range in '%.*s'",
              type_name(call->expr->type).text, STR_ARG(buffer_str(&text)));
    buffer_free(&text);
    return ERR_OVERFLOW;
}

static Type operand_type(const Call *call, size_t index)
{
    return call->expr->args.items[index]->type;
}

static Status combine_reals(Call *call, Arithmetic op, Error *err)
{
    const uint8_t *nulls = mask_union(call->args[0].nulls, call->args[1].nulls, call->rows, call->scratch);
    double *values = arena_alloc(call->scratch, call->rows * sizeof *values);
    expression_kernels()->arithmetic[LANE_F64](op, call->args[0].values, call->args[1].values, values,
                                               call->rows);
    call->result = vector_wrap(LANE_F64, values, nulls, call->rows);
    if (expression_kernels()->all_finite(values, call->rows))
        return OK;
    for (size_t row = 0; row < call->rows; row++) {
        if (vector_is_null(&call->result, row))
            values[row] = 0;
        else if (!isfinite(values[row]))
            return overflow(call, err);
    }
    return OK;
}

/* Row by row, for when bounds prove nothing or a product has digits to drop. */
static Status combine_checked(Call *call, Arithmetic op, unsigned dropped_digits, Error *err)
{
    const Vector *a = &call->args[0], *b = &call->args[1];
    const uint8_t *nulls = mask_union(a->nulls, b->nulls, call->rows, call->scratch);
    i128 min = type_min(call->expr->type), max = type_max(call->expr->type);
    i128 *values = arena_array(call->scratch, i128, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        if (nulls && nulls[row])
            continue;
        i128 left = lane_get(a->lane, a->values, row), right = lane_get(b->lane, b->values, row);
        bool fits = dropped_digits ? multiply_divide(left, right, power_of_ten(dropped_digits), &values[row])
                                   : !arithmetic_overflows(op, left, right, &values[row]);
        if (!fits || values[row] < min || values[row] > max)
            return overflow(call, err);
    }
    call->result = vector_narrow(LANE_I128, values, nulls, call->rows, call->scratch);
    return OK;
}

static Status combine(Call *call, Arithmetic op, Error *err)
{
    Type type = call->expr->type;
    if (type_is_real(type))
        return combine_reals(call, op, err);
    unsigned dropped = op == ARITHMETIC_MULTIPLY
                           ? operand_type(call, 0).scale + operand_type(call, 1).scale - type.scale
                           : 0;
    if (!dropped && vector_arithmetic(op, &call->args[0], &call->args[1], type_min(type), type_max(type),
                                      call->rows, call->scratch, &call->result))
        return OK;
    return combine_checked(call, op, dropped, err);
}

static Status add(Call *call, Error *err)
{
    return combine(call, ARITHMETIC_ADD, err);
}

static Status subtract(Call *call, Error *err)
{
    return combine(call, ARITHMETIC_SUBTRACT, err);
}

static Status multiply(Call *call, Error *err)
{
    return combine(call, ARITHMETIC_MULTIPLY, err);
}

static Status divide_reals(Call *call, Error *err)
{
    rounding_kernels()->divide_reals(call->args[0].values, call->args[1].values, call->nulls, call->values,
                                     call->rows);
    return expression_kernels()->all_finite(call->values, call->rows) ? OK : overflow(call, err);
}

/* What a decimal dividend is multiplied by, for the quotient to have its scale. */
static i128 dividend_shift(const Call *call)
{
    return power_of_ten(call->expr->type.scale + operand_type(call, 1).scale - operand_type(call, 0).scale);
}

static bool divide_vectors(Call *call, i128 shift, Rounding mode)
{
    Vector *out = &call->result;
    return vector_scale(call->args, shift, type_of(TYPE_LARGEINT), call->rows, call->scratch, out) &&
           vector_divide(out, &call->args[1], mode, call->rows, call->scratch, out) &&
           vector_scale(out, 1, call->expr->type, call->rows, call->scratch, out);
}

static bool divide_shortcut(Call *call)
{
    return !type_is_real(call->expr->type) && divide_vectors(call, dividend_shift(call), ROUND_HALF_AWAY);
}

static bool int_divide_shortcut(Call *call)
{
    return call->args->lane != LANE_F64 && vector_is_small(call->args) &&
           divide_vectors(call, 1, ROUND_TO_ZERO);
}

static bool modulo_shortcut(Call *call)
{
    const Vector *a = &call->args[0], *b = &call->args[1];
    return !type_is_real(call->expr->type) && vector_is_small(a) &&
           vector_remainder(a, b, ROUND_TO_ZERO, call->rows, call->scratch, &call->result);
}

static Status divide(Call *call, Error *err)
{
    Type type = call->expr->type;
    if (type_is_real(type))
        return divide_reals(call, err);
    const Vector *a = &call->args[0], *b = &call->args[1];
    i128 shift = dividend_shift(call);
    i128 *out = call->values, max = type_max(type);
    for (size_t row = 0; row < call->rows; row++) {
        i128 divisor = lane_get(b->lane, b->values, row);
        call->nulls[row] |= divisor == 0;
        if (!call->nulls[row] &&
            (!multiply_divide(lane_get(a->lane, a->values, row), shift, divisor, &out[row]) ||
             out[row] > max || out[row] < -max))
            return overflow(call, err);
    }
    return OK;
}

/* Whether both operands are far enough from the edge for plain 64-bit division. */
static bool divides_in_words(const Call *call)
{
    return call->args[0].lane == LANE_I64 && call->args[1].lane == LANE_I64 &&
           call->args[0].min > INT64_MIN && lane_plain(call->expr->type) == LANE_I64;
}

static Status divide_exactly(Call *call, bool remainder, Error *err)
{
    const Vector *a = &call->args[0], *b = &call->args[1];
    if (divides_in_words(call)) {
        const int64_t *left = a->values, *right = b->values;
        for (size_t row = 0; row < call->rows; row++) {
            int64_t divisor = right[row] | (right[row] == 0);
            call->nulls[row] |= right[row] == 0;
            ((int64_t *)call->values)[row] = remainder ? left[row] % divisor : left[row] / divisor;
        }
        return OK;
    }
    Type type = call->expr->type;
    Lane lane = lane_plain(type);
    i128 min = type_min(type), max = type_max(type);
    for (size_t row = 0; row < call->rows; row++) {
        i128 left = lane_get(a->lane, a->values, row), right = lane_get(b->lane, b->values, row);
        call->nulls[row] |= right == 0;
        if (call->nulls[row] || (remainder && right == -1))
            continue;
        if (left == I128_MIN && right == -1)
            return overflow(call, err);
        i128 result = remainder ? left % right : left / right;
        if (result < min || result > max)
            return overflow(call, err);
        lane_set(lane, call->values, row, result);
    }
    return OK;
}

/* Reals divide as the decimals that they round to, so that 0.3 DIV 0.1 is 3. That seldom matters. */
static Status int_divide_reals(Call *call, Error *err)
{
    const double *a = call->args[0].values, *b = call->args[1].values;
    int64_t *out = call->values;
    uint8_t *doubtful = arena_alloc(call->scratch, call->rows);
    rounding_kernels()->whole_quotients(a, b, 1 / (double)power_of_ten(SCALE_KEPT), out, doubtful,
                                        call->rows);
    Selection rest = mask_select(doubtful, call->rows, call->scratch);
    for (const uint16_t *row = rest.rows; row < rest.rows + rest.count; row++) {
        i128 left = 0, right = 0;
        if (!call->nulls[*row] && (!real_to_scaled(a[*row], false, SCALE_KEPT, &left) ||
                                   !real_to_scaled(b[*row], false, SCALE_KEPT, &right)))
            return overflow(call, err);
        i128 quotient = right ? left / right : 0;
        if (quotient != (int64_t)quotient)
            return overflow(call, err);
        call->nulls[*row] |= right == 0;
        out[*row] = (int64_t)quotient;
    }
    return OK;
}

static Status int_divide(Call *call, Error *err)
{
    return call->args->lane == LANE_F64 ? int_divide_reals(call, err) : divide_exactly(call, false, err);
}

static Status modulo(Call *call, Error *err)
{
    if (!type_is_real(call->expr->type))
        return divide_exactly(call, true, err);
    math_kernels()->remainders(call->args[0].values, call->args[1].values, call->values, call->rows);
    math_kernels()->settle(call->values, call->nulls, call->rows);
    return OK;
}

/* Text counts as a DOUBLE, and a time as the number that its digits spell. */
static Expr *as_number(Arena *arena, Expr *arg)
{
    if (type_is_text(arg->type))
        return expr_cast(arena, arg, type_of(TYPE_DOUBLE));
    return type_is_number(arg->type) ? arg : expr_cast(arena, arg, type_of(TYPE_BIGINT));
}

static void cast_operands(Expr *call, Type type, Arena *arena)
{
    FOR_EACH (arg, call->args)
        *arg = type_is_real(type) && type_is_real((*arg)->type) ? *arg : expr_cast(arena, *arg, type);
    call->type = type;
}

/* Makes the operands numbers, and settles the result unless it is a DECIMAL. */
static bool needs_decimal(Expr *call, Arena *arena)
{
    Expr **args = call->args.items;
    args[0] = as_number(arena, args[0]);
    args[1] = as_number(arena, args[1]);
    if (type_is_real(args[0]->type) || type_is_real(args[1]->type))
        cast_operands(call, type_of(TYPE_DOUBLE), arena);
    else
        call->type = type_of(MAX(MAX(args[0]->type.id, args[1]->type.id), TYPE_BIGINT));
    return call->type.id == TYPE_DECIMAL;
}

static unsigned whole_digits(const Expr *arg)
{
    if (arg->type.id == TYPE_DECIMAL || arg->kind != EXPR_CONSTANT || arg->value.null)
        return type_whole_digits(arg->type);
    unsigned digits = 1;
    for (i128 rest = arg->value.integer / 10; rest != 0; rest /= 10)
        digits++;
    return digits;
}

static Type fitted_decimal(unsigned whole, unsigned scale)
{
    if (whole + scale > DECIMAL_DIGITS_MAX)
        scale = MIN(scale, DECIMAL_DIGITS_MAX - MIN(whole, DECIMAL_DIGITS_MAX - SCALE_KEPT));
    return type_decimal(MAX(MIN(whole + scale, DECIMAL_DIGITS_MAX), 1), scale);
}

/* Brings both operands to the larger scale, for a result with `carry` more digits than either. */
static void align_scales(Expr *call, unsigned carry, Arena *arena)
{
    Expr **args = call->args.items;
    unsigned scale = MAX(args[0]->type.scale, args[1]->type.scale);
    unsigned whole = MAX(whole_digits(args[0]), whole_digits(args[1])) + carry;
    call->type = type_decimal(MIN(whole + scale, DECIMAL_DIGITS_MAX), scale);
    FOR_EACH (arg, call->args)
        if ((*arg)->type.scale != scale)
            *arg = expr_cast(arena, *arg, call->type);
}

static Status rewrite(Expr *call, Str name, Exprs args, Arena *arena, Error *err)
{
    Expr *other;
    TRY(function_call(arena, name, args, &other, err));
    *call = *other;
    return OK;
}

/* A DATE moves by whole days; counting on its digits instead would give dates that do not exist. */
static Status resolve_sum(Expr *call, Arena *arena, Error *err)
{
    bool adds = call->function->eval == add;
    Expr *left = call->args.items[0], *right = call->args.items[1];
    if (!adds && left->type.id == TYPE_DATE && right->type.id == TYPE_DATE)
        return rewrite(call, STR("datediff"), call->args, arena, err);
    Expr *date = adds && right->type.id == TYPE_DATE ? right : left, *days = date == left ? right : left;
    bool is_digits_idiom = days->kind == EXPR_CONSTANT && !days->value.null && days->value.integer == 0;
    if (date->type.id == TYPE_DATE && type_is_integer(days->type) && !is_digits_idiom) {
        Expr *unit = expr_constant(arena, type_of(TYPE_STRING), (Value){.text = STR("day")});
        return rewrite(call, adds ? STR("date_add") : STR("date_sub"), EXPRS(arena, date, days, unit), arena,
                       err);
    }
    if (needs_decimal(call, arena))
        align_scales(call, 1, arena);
    return OK;
}

static Status resolve_product(Expr *call, Arena *arena, Error *err)
{
    Expr **args = call->args.items;
    if (!needs_decimal(call, arena))
        return OK;
    unsigned scale = args[0]->type.scale + args[1]->type.scale;
    call->type = fitted_decimal(whole_digits(args[0]) + whole_digits(args[1]), scale);
    if (scale - call->type.scale > DECIMAL_DIGITS_MAX)
        return fail(err, ERR_BAD_PRECISION,
                    "a product of decimals with %u digits after the point is too precise", scale);
    return OK;
}

static Status resolve_quotient(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **args = call->args.items;
    if (!needs_decimal(call, arena)) {
        cast_operands(call, type_of(TYPE_DOUBLE), arena);
        return OK;
    }
    unsigned dividend_scale = args[0]->type.scale, divisor_scale = args[1]->type.scale;
    unsigned extra = MIN(DIVISION_DIGITS, DECIMAL_DIGITS_MAX - MAX(dividend_scale, divisor_scale));
    unsigned digits = whole_digits(args[0]) + divisor_scale + dividend_scale + extra;
    call->type = type_decimal(MIN(digits, DECIMAL_DIGITS_MAX), dividend_scale + extra);
    return OK;
}

static Status resolve_remainder(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    if (needs_decimal(call, arena))
        align_scales(call, 0, arena);
    return OK;
}

static Status resolve_whole_quotient(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **args = call->args.items;
    if (needs_decimal(call, arena))
        align_scales(call, 0, arena);
    else if (type_is_real(call->type) && (args[0]->type.id == TYPE_FLOAT || args[1]->type.id == TYPE_FLOAT))
        cast_operands(call, type_decimal(DECIMAL_DIGITS_MAX, SCALE_KEPT), arena); /* by its shorter text */
    if (!type_is_integer(call->type))
        call->type = type_of(TYPE_BIGINT);
    return OK;
}

static Status resolve_negative(Expr *call, Arena *arena, Error *err)
{
    Expr *arg = as_number(arena, call->args.items[0]);
    bool decimal = arg->type.id == TYPE_DECIMAL;
    Expr *zero = decimal ? expr_constant(arena, arg->type, (Value){.integer = 0})
                         : expr_integer(arena, TYPE_TINYINT, 0);
    TRY(rewrite(call, STR("subtract"), EXPRS(arena, zero, arg), arena, err));
    if (decimal)
        call->type = arg->type;
    return OK;
}

static const Function functions[] = {
    {"add", .min_args = 2, .max_args = 2, .flags = FN_ENCODED, .eval = add, .resolve = resolve_sum,
     .usage = "a + b",
     .summary = "The sum. A DATE plus an integer is that many days later, but `date + 0` is its digits."},
    {"subtract", .min_args = 2, .max_args = 2, .flags = FN_ENCODED, .eval = subtract, .resolve = resolve_sum,
     .usage = "a - b", .summary = "The difference. Between two DATEs it is in days."},
    {"multiply", .min_args = 2, .max_args = 2, .flags = FN_ENCODED, .eval = multiply,
     .resolve = resolve_product, .usage = "a * b",
     .summary = "The product. Decimals add their scales; past 38 digits, at least 12 places are kept."},
    {"divide", .min_args = 2, .max_args = 2, .flags = FN_MAKES_NULLS, .eval = divide,
     .shortcut = divide_shortcut, .resolve = resolve_quotient, .usage = "a / b",
     .summary = "A DOUBLE, or for decimals four places more than a has. NULL if b is 0."},
    {"int_divide", .min_args = 2, .max_args = 2, .flags = FN_MAKES_NULLS, .eval = int_divide,
     .shortcut = int_divide_shortcut, .resolve = resolve_whole_quotient, .usage = "a DIV b",
     .summary = "The quotient without its fraction."},
    {"mod", .min_args = 2, .max_args = 2, .flags = FN_MAKES_NULLS, .eval = modulo,
     .shortcut = modulo_shortcut, .resolve = resolve_remainder, .usage = "a % b, mod(a, b)",
     .summary = "The remainder, with the sign of a."},
    {"negative", .min_args = 1, .max_args = 1, .resolve = resolve_negative, .usage = "-a",
     .summary = "The opposite."},
};

const FunctionFamily arithmetic_functions = {"Arithmetic", functions, COUNT_OF(functions)};
