/* Functions of doubles. Outside its domain a function is NULL; an infinite result is an error. */
#include "sql/functions/scalar/row.h"
#include "sql/kernels/expression_kernels.h"
#include "sql/kernels/math_kernels.h"
#include <math.h>

static double natural_log(double x)
{
    return x > 0 ? log(x) : NAN;
}

static double binary_log(double x)
{
    return x > 0 ? log2(x) : NAN;
}

static double decimal_log(double x)
{
    return x > 0 ? log10(x) : NAN;
}

static double cotangent(double x)
{
    return 1 / tan(x);
}

static Status settle(Call *call, Error *err)
{
    Row row = {.call = call, .err = err};
    if (!math_kernels()->settle(call->values, call->nulls, call->rows))
        fail_out_of_range(&row);
    return row.status;
}

static Status eval_square_root(Call *call, Error *err)
{
    math_kernels()->square_roots(call->args->values, call->values, call->rows);
    return settle(call, err);
}

enum { CBRT, EXP, LN, LOG2, LOG10, SIN, COS, TAN, COT, ASIN, ACOS, SINH, COSH, TANH };

static Status eval_unary(Call *call, Error *err)
{
    static double (*const of[])(double) = {
        [CBRT] = cbrt, [EXP] = exp,   [LN] = natural_log, [LOG2] = binary_log, [LOG10] = decimal_log,
        [SIN] = sin,   [COS] = cos,   [TAN] = tan,        [COT] = cotangent,   [ASIN] = asin,
        [ACOS] = acos, [SINH] = sinh, [COSH] = cosh,      [TANH] = tanh};
    double (*function)(double) = of[call->expr->function->variant], *out = call->values;
    const double *values = call->args->values;
    Selection present =
        mask_select(mask_inverse(call->nulls, call->rows, call->scratch), call->rows, call->scratch);
    for (const uint16_t *row = present.rows; row < present.rows + present.count; row++)
        out[*row] = function(values[*row]);
    return settle(call, err);
}

enum { TO_DEGREES, TO_RADIANS };

static Status resolve_angle(Expr *call, Arena *arena, Error *err)
{
    Value factor = {.real = call->function->variant == TO_DEGREES ? 180 / M_PI : M_PI / 180};
    return become_call(call, "multiply",
                       EXPRS(arena, call->args.items[0], expr_constant(arena, type_of(TYPE_DOUBLE), factor)),
                       arena, err);
}

static Status resolve_logarithm(Expr *call, Arena *arena, Error *err)
{
    if (call->args.count == 1)
        return become_call(call, "ln", call->args, arena, err);
    Expr *of_base, *of_value;
    TRY(function_call(arena, STR("ln"), EXPRS(arena, call->args.items[0]), &of_base, err));
    TRY(function_call(arena, STR("ln"), EXPRS(arena, call->args.items[1]), &of_value, err));
    return become_call(call, "divide", EXPRS(arena, of_value, of_base), arena, err);
}

static void power(Row *row)
{
    give_real(row, pow(real_arg(row, 0), real_arg(row, 1)));
}

/* Most powers are squares. */
static bool power_shortcut(Call *call)
{
    const Expr *exponent = call->expr->args.items[1];
    if (exponent->kind != EXPR_CONSTANT || exponent->value.null || exponent->value.real != 2)
        return false;
    const Vector *base = call->args;
    double *squares = arena_alloc(call->scratch, call->rows * sizeof *squares);
    expression_kernels()->arithmetic[LANE_F64](ARITHMETIC_MULTIPLY, base->values, base->values, squares,
                                               call->rows);
    call->result = vector_wrap(LANE_F64, squares, base->nulls, call->rows);
    return expression_kernels()->all_finite(squares, call->rows);
}

static Status resolve_power(Expr *call, Arena *arena, Error *err)
{
    Value exponent;
    if (constant_argument(call->args.items[1], arena, &exponent) && exponent.real == 0.5)
        return become_call(call, "sqrt", EXPRS(arena, call->args.items[0]), arena, err);
    return OK;
}

static void arc_tangent(Row *row)
{
    give_real(row, arg_count(row) == 1 ? atan(real_arg(row, 0)) : atan2(real_arg(row, 0), real_arg(row, 1)));
}

static void pi(Row *row)
{
    give_real(row, M_PI);
}

static void e(Row *row)
{
    give_real(row, M_E);
}

static Status eval_sign(Call *call, Error *err)
{
    (void)err;
    int8_t *signs = arena_alloc(call->scratch, call->rows);
    math_kernels()->signs(call->args->values, signs, call->rows);
    call->result =
        (Vector){.lane = LANE_I8, .values = signs, .nulls = call->args->nulls, .min = -1, .max = 1};
    return OK;
}

static void width_bucket(Row *row)
{
    double low = real_arg(row, 1), high = real_arg(row, 2), count = (double)integer_arg(row, 3);
    double bucket = floor((real_arg(row, 0) - low) * count / (high - low));
    if (count < 1 || count > INT32_MAX || low == high || isnan(bucket))
        give_null(row);
    else
        give_integer(row, (int64_t)MIN(MAX(bucket, -1), count) + 1);
}

/* (a % b + b) % b, in whatever type the operators choose. */
static Status resolve_pmod(Expr *call, Arena *arena, Error *err)
{
    Expr *divisor = call->args.items[1], *remainder, *shifted;
    TRY(function_call(arena, STR("mod"), call->args, &remainder, err));
    TRY(function_call(arena, STR("add"), EXPRS(arena, remainder, divisor), &shifted, err));
    return become_call(call, "mod", EXPRS(arena, shifted, divisor), arena, err);
}

#define UNARY(which) 1, 1, {TYPE_DOUBLE}, TYPE_DOUBLE, FN_MAKES_NULLS, eval_unary, .variant = (which)

/* clang-format off */
static const Function functions[] = {
    {"sign", NULL, 1, 1, {TYPE_DOUBLE}, TYPE_TINYINT, FN_ENCODED, eval_sign,
     .usage = "sign(x)", "-1, 0 or 1."},
    {"pmod", NULL, 2, 2, .resolve = resolve_pmod,
     .usage = "pmod(a, b)", "The remainder, with the sign of b."},
    {"pow", "power dpow fpow", 2, 2, {TYPE_DOUBLE}, TYPE_DOUBLE, FN_MAKES_NULLS, BY_ROW(power),
     .shortcut = power_shortcut, .resolve = resolve_power,
     .usage = "pow(x, y)", "x to the power y."},
    {"sqrt", "dsqrt", 1, 1, {TYPE_DOUBLE}, TYPE_DOUBLE, FN_MAKES_NULLS, eval_square_root,
     .usage = "sqrt(x)", "The square root."},
    {"cbrt", NULL, UNARY(CBRT), .usage = "cbrt(x)", "The cube root."},
    {"exp", "dexp", UNARY(EXP), .usage = "exp(x)", "e to the power x."},
    {"ln", NULL, UNARY(LN), .usage = "ln(x)", "The natural logarithm."},
    {"log", NULL, 1, 2, {TYPE_DOUBLE}, .resolve = resolve_logarithm,
     .usage = "log([base, ]x)", "The logarithm, by default the natural one."},
    {"log2", NULL, UNARY(LOG2), .usage = "log2(x)", "The logarithm to base 2."},
    {"log10", "dlog10", UNARY(LOG10), .usage = "log10(x)", "The logarithm to base 10."},
    {"sin", NULL, UNARY(SIN), .usage = "sin(x)", "The sine of x radians."},
    {"cos", NULL, UNARY(COS), .usage = "cos(x)", "The cosine."},
    {"tan", NULL, UNARY(TAN), .usage = "tan(x)", "The tangent."},
    {"cot", NULL, UNARY(COT), .usage = "cot(x)", "The cotangent."},
    {"asin", NULL, UNARY(ASIN), .usage = "asin(x)", "The arc sine."},
    {"acos", NULL, UNARY(ACOS), .usage = "acos(x)", "The arc cosine."},
    {"atan", "atan2", 1, 2, {TYPE_DOUBLE}, TYPE_DOUBLE, BY_ROW(arc_tangent),
     .usage = "atan(y[, x])", "The arc tangent of y, or the angle of the point (x, y)."},
    {"sinh", NULL, UNARY(SINH), .usage = "sinh(x)", "The hyperbolic sine."},
    {"cosh", NULL, UNARY(COSH), .usage = "cosh(x)", "The hyperbolic cosine."},
    {"tanh", NULL, UNARY(TANH), .usage = "tanh(x)", "The hyperbolic tangent."},
    {"degrees", NULL, 1, 1, {TYPE_DOUBLE}, .resolve = resolve_angle, .variant = TO_DEGREES,
     .usage = "degrees(x)", "Radians to degrees."},
    {"radians", NULL, 1, 1, {TYPE_DOUBLE}, .resolve = resolve_angle, .variant = TO_RADIANS,
     .usage = "radians(x)", "Degrees to radians."},
    {"pi", NULL, 0, 0, .result = TYPE_DOUBLE, BY_ROW(pi), .usage = "pi()", "3.141592653589793."},
    {"e", NULL, 0, 0, .result = TYPE_DOUBLE, BY_ROW(e), .usage = "e()", "2.718281828459045."},
    {"width_bucket", NULL, 4, 4, {TYPE_DOUBLE, TYPE_DOUBLE, TYPE_DOUBLE, TYPE_BIGINT}, TYPE_BIGINT,
     FN_MAKES_NULLS, BY_ROW(width_bucket),
     .usage = "width_bucket(x, low, high, n)",
     "Which of n equal buckets holds x: 0 below them, n + 1 above."},
};
/* clang-format on */

const FunctionFamily math_functions = {"Mathematics", functions, COUNT_OF(functions)};
