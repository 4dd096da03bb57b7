/* Functions that keep their argument's kind, so that integers and decimals stay exact. */
#include "sql/functions/scalar/row.h"
#include "sql/kernels/math_kernels.h"
#include "sql/types/number_text.h"
#include "sql/vector/quotients.h"
#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { PLACES_MAX = 400, FORMAT_PLACES_MAX = 30, EXACT_PLACES = 18 };

static Type cast_to_number(Expr *call, Arena *arena)
{
    Expr **arg = &call->args.items[0];
    if (!type_is_number((*arg)->type) || (*arg)->type.id == TYPE_FLOAT)
        *arg = expr_cast(arena, *arg, type_of(TYPE_DOUBLE));
    return type_is_integer((*arg)->type) ? type_common((*arg)->type, type_of(TYPE_BIGINT)) : (*arg)->type;
}

static Status resolve_abs(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    call->type = cast_to_number(call, arena);
    return OK;
}

static void absolute(Row *row)
{
    if (type_is_real(arg_type(row, 0)))
        give_real(row, fabs(real_arg(row, 0)));
    else if (exact_arg(row, 0) == I128_MIN)
        fail_out_of_range(row);
    else
        give_exact(row, exact_arg(row, 0) < 0 ? -exact_arg(row, 0) : exact_arg(row, 0));
}

static bool absolute_shortcut(Call *call)
{
    const Vector *arg = call->args;
    size_t rows = call->rows;
    if (arg->lane == LANE_F64) {
        double *out = arena_alloc(call->scratch, rows * sizeof *out);
        math_kernels()->magnitudes(arg->values, out, rows);
        call->result = vector_wrap(LANE_F64, out, arg->nulls, call->rows);
        return true;
    }
    if (arg->min >= 0)
        return vector_scale(arg, 1, call->expr->type, call->rows, call->scratch, &call->result);
    int8_t *signs = arena_alloc(call->scratch, rows);
    const uint8_t *negative = vector_between(arg, I128_MIN, -1, false, call->rows, call->scratch);
    expression_kernels()->affine[LANE_I8](negative, -2, 1, LANE_I8, signs, rows);
    Vector factors = {.lane = LANE_I8, .values = signs, .min = -1, .max = 1};
    if (!vector_arithmetic(ARITHMETIC_MULTIPLY, arg, &factors, I128_MIN, type_max(call->expr->type),
                           call->rows, call->scratch, &call->result))
        return false;
    call->result.min = 0;
    return true;
}

/* A DECIMAL loses the places that a constant count rounds away, and may gain a digit by carrying. */
static Status resolve_round(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Type type = call->type = cast_to_number(call, arena);
    Value places = {.integer = 0};
    if (call->args.count > 1) {
        call->args.items[1] = function_argument(arena, call->args.items[1], TYPE_BIGINT);
        if (!constant_argument(call->args.items[1], arena, &places))
            places = (Value){.integer = type.scale};
    }
    if (type.id == TYPE_DECIMAL) {
        unsigned scale = (unsigned)MAX(0, MIN(places.integer, type.scale));
        call->type =
            type_decimal(MIN(type_whole_digits(type) + 1 + scale, (unsigned)DECIMAL_DIGITS_MAX), scale);
    }
    return OK;
}

/* value / 10^digits */
static ALWAYS_INLINE i128 drop_digits(i128 value, int digits, Rounding mode)
{
    if (digits > DECIMAL_DIGITS_MAX) /* every value is under half of such a unit */
        return divide_rounded((value > 0) - (value < 0), 10, mode);
    return divide_rounded(value, power_of_ten((unsigned)digits), mode);
}

static ALWAYS_INLINE int places_arg(const Row *row)
{
    int64_t places = integer_arg_or(row, 1, 0);
    return (int)MAX(-PLACES_MAX, MIN(places, PLACES_MAX));
}

static ALWAYS_INLINE void round_exact(Row *row)
{
    int scale = arg_type(row, 0).scale, places = MIN(places_arg(row), scale);
    int zeros = row->call->expr->type.scale - places;
    i128 value = drop_digits(exact_arg(row, 0), scale - places, (Rounding)row_variant(row));
    if (zeros > 0 && value != 0 &&
        (zeros > DECIMAL_DIGITS_MAX || __builtin_mul_overflow(value, power_of_ten((unsigned)zeros), &value)))
        fail_out_of_range(row);
    else
        give_exact(row, value);
}

static double round_to(double value, int places, Rounding mode)
{
    static double (*const whole[])(double) = {[ROUND_HALF_AWAY] = round,
                                              [ROUND_HALF_EVEN] = nearbyint,
                                              [ROUND_TO_ZERO] = trunc,
                                              [ROUND_DOWN] = floor,
                                              [ROUND_UP] = ceil};
    unsigned digits = (unsigned)(places < 0 ? -places : places);
    double unit = digits <= EXACT_PLACES ? (double)(int64_t)power_of_ten(digits) : pow(10, digits);
    if (places < 0)
        return isinf(unit) ? 0 : whole[mode](value / unit) * unit;
    return fabs(value * unit) < 0x1p52 ? whole[mode](value * unit) / unit : value;
}

static ALWAYS_INLINE void round_real(Row *row)
{
    give_real(row, round_to(real_arg(row, 0), places_arg(row), (Rounding)row_variant(row)));
}

static bool round_shortcut(Call *call)
{
    const Vector *arg = call->args, *wanted = call->expr->args.count > 1 ? arg + 1 : &(Vector){0};
    if (!vector_is_filled(wanted) || wanted->min < -EXACT_PLACES || wanted->min > EXACT_PLACES)
        return false;
    Type type = call->expr->type;
    Rounding mode = (Rounding)call->expr->function->variant;
    int places = (int)wanted->min, scale = call->expr->args.items[0]->type.scale;
    if (type_is_real(type)) {
        double *out = arena_alloc(call->scratch, call->rows * sizeof *out);
        rounding_kernels()->round_reals(arg->values, (double)power_of_ten((unsigned)abs(places)), places < 0,
                                        mode, out, call->rows);
        call->result = vector_wrap(LANE_F64, out, arg->nulls, call->rows);
        return places >= 0 || expression_kernels()->all_finite(out, call->rows);
    }
    places = MIN(places, scale);
    if (scale - places > DECIMAL_DIGITS_MAX)
        return false;
    Vector unit = vector_filled(power_of_ten((unsigned)(scale - places)), call->rows, call->scratch), kept;
    return vector_divide(arg, &unit, mode, call->rows, call->scratch, &kept) &&
           vector_scale(&kept, power_of_ten((unsigned)(type.scale - places)), type, call->rows, call->scratch,
                        &call->result);
}

static Status eval_round(Call *call, Error *err)
{
    return type_is_real(call->expr->type) ? each_row(call, round_real, err)
                                          : each_row(call, round_exact, err);
}

static Status resolve_format(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    cast_to_number(call, arena);
    call->args.items[1] = function_argument(arena, call->args.items[1], TYPE_BIGINT);
    return OK;
}

/* These write a number with just so many places, and return its end. */
static char *spell_exact(char *out, i128 value, int scale, int places)
{
    if (scale > places)
        return put_scaled(out, drop_digits(value, scale - places, ROUND_HALF_AWAY), (unsigned)places);
    out = put_scaled(out, value, (unsigned)scale);
    *out = '.';
    out += scale == 0 && places > 0;
    memset(out, '0', FORMAT_PLACES_MAX);
    return out + places - scale;
}

static char *spell_real(char *out, double value, int places)
{
    double scaled = places <= EXACT_PLACES ? value * (double)word_powers[places] : INFINITY;
    if (fabs(scaled) < (double)word_powers[DBL_DIG])
        return put_scaled(out, llround(scaled), (unsigned)places);
    char text[VALUE_TEXT_MAX], *end = put_real(text, round_to(value, places, ROUND_HALF_AWAY), false);
    Numeral numeral;
    numeral_scan((Str){text, (size_t)(end - text)}, &numeral);
    int64_t point = (int64_t)numeral.whole.length + numeral.exponent;
    *out = '-';
    out += numeral.negative;
    for (int64_t i = MIN(0, point - 1); i < point + places; i++) {
        *out = '.';
        out += i == point;
        *out++ = (char)('0' + numeral_digit(&numeral, i));
    }
    return out;
}

static void format(Row *row)
{
    enum { GROUP = 3, TAIL_MAX = 2 + FORMAT_PLACES_MAX };
    int places = MAX(0, MIN(places_arg(row), FORMAT_PLACES_MAX));
    char text[DBL_MAX_10_EXP + 2 * TAIL_MAX];
    const char *end = type_is_real(arg_type(row, 0))
                          ? spell_real(text, real_arg(row, 0), places)
                          : spell_exact(text, exact_arg(row, 0), arg_type(row, 0).scale, places);
    if (!row_reserve(row, 2 * (size_t)(end - text)))
        return;
    const char *point = end - places - (places > 0);
    size_t sign = *text == '-', lead = sign + ((size_t)(point - text) - sign - 1) % GROUP + 1;
    memcpy(row->at, text, GROUP + 1);
    char *out = row->at + lead;
    for (const char *group = text + lead; group < point; group += GROUP) {
        *out++ = ',';
        out = mempcpy(out, group, GROUP);
    }
    memcpy(out, point, TAIL_MAX);
    row->at = out + (end - point);
}

#define ROUNDS(mode) \
    .eval = eval_round, .shortcut = round_shortcut, .resolve = resolve_round, .variant = (mode)

/* clang-format off */
static const Function functions[] = {
    {"abs", NULL, 1, 1, BY_ROW(absolute), .shortcut = absolute_shortcut, .resolve = resolve_abs,
     .usage = "abs(x)", "The absolute value."},
    {"round", "dround", 1, 2, ROUNDS(ROUND_HALF_AWAY),
     .usage = "round(x[, places])",
     "Rounded, with halves away from zero. Negative places round to tens, hundreds and so on."},
    {"round_bankers", NULL, 1, 2, ROUNDS(ROUND_HALF_EVEN),
     .usage = "round_bankers(x[, places])", "Rounded, with halves to the even neighbour."},
    {"truncate", NULL, 1, 2, ROUNDS(ROUND_TO_ZERO),
     .usage = "truncate(x[, places])", "Rounded towards zero."},
    {"floor", "dfloor", 1, 2, ROUNDS(ROUND_DOWN), .usage = "floor(x[, places])", "Rounded down."},
    {"ceil", "ceiling dceil", 1, 2, ROUNDS(ROUND_UP), .usage = "ceil(x[, places])", "Rounded up."},
    {"format", NULL, 2, 2, .result = TYPE_STRING, BY_ROW(format), .resolve = resolve_format,
     .usage = "format(x, places)", "As text with commas between thousands: 1,234.50."},
};
/* clang-format on */

const FunctionFamily rounding_functions = {"Rounding", functions, COUNT_OF(functions)};
