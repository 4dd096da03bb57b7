/* Casts of whole vectors between numbers and times. Each gives just what value_convert does. */
#include "sql/eval/node.h"
#include "sql/kernels/math_kernels.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/types/calendar.h"
#include "sql/types/number_text.h"
#include "sql/types/widening.h"
#include "sql/vector/quotients.h"
#include <float.h>
#include <math.h>

enum { EXACT_POWER_OF_TEN_MAX = 22 };
#define EXACT_DOUBLE_MAX ((i128)1 << 53)

bool cast_is_cheap(Type from, Type to)
{
    return rescaling_factor(from, to) || (type_is_number(from) && type_is_real(to)) ||
           (type_is_exact(from) && type_is_exact(to)) || (from.id == TYPE_DATETIME && type_is_temporal(to)) ||
           (type_is_text(from) && type_is_text(to));
}

static bool rescale(const Vector *in, Type from, Type to, Frame *frame, Vector *out)
{
    i128 factor = rescaling_factor(from, to);
    if (factor)
        return vector_scale(in, factor, to, frame->rows, frame->scratch, out);
    Vector unit = vector_filled(power_of_ten(from.scale - to.scale), frame->rows, frame->scratch);
    return vector_divide(in, &unit, ROUND_HALF_AWAY, frame->rows, frame->scratch, out) &&
           vector_scale(out, 1, to, frame->rows, frame->scratch, out);
}

/* Dividing rounds correctly only if both numbers are exact as doubles. */
static bool to_double(const Vector *in, Type from, Frame *frame, Vector *out)
{
    if (in->lane == LANE_F64) {
        *out = *in;
        return true;
    }
    bool exact = from.scale == 0 || (from.scale <= EXACT_POWER_OF_TEN_MAX && in->min >= -EXACT_DOUBLE_MAX &&
                                     in->max <= EXACT_DOUBLE_MAX);
    if (from.scale > SCALED_TO_REAL_MAX)
        return false;
    double *values = arena_alloc(frame->scratch, frame->rows * sizeof *values);
    if (exact)
        expression_kernels()->to_real[in->lane](in->values, (double)power_of_ten(from.scale), values,
                                                frame->rows);
    else if (in->lane == LANE_I64 && from.scale < WORD_DIGITS)
        rounding_kernels()->unscale_words(in->values, (double)power_of_ten(from.scale), values, frame->rows);
    else
        for (size_t row = 0; row < frame->rows; row++)
            values[row] = scaled_to_real(lane_get(in->lane, in->values, row), from.scale);
    *out = vector_wrap(LANE_F64, values, in->nulls, frame->rows);
    return true;
}

static bool to_float(const Vector *in, Type from, Frame *frame, Vector *out)
{
    if (!to_double(in, from, frame, out))
        return false;
    double *values = arena_alloc(frame->scratch, frame->rows * sizeof *values);
    math_kernels()->nearest_floats(out->values, values, frame->rows);
    out->values = values;
    return expression_kernels()->all_finite(values, frame->rows);
}

/* To a DECIMAL, a real rounds as its shortest text does: 0.285 is a half. Only those that are large or near
 * a half are done one by one. */
static bool round_reals(const Vector *in, Type from, Type to, Frame *frame, Vector *out)
{
    uint32_t rows = frame->rows;
    void *values = arena_alloc(frame->scratch, rows * sizeof(int64_t));
    uint8_t *doubtful = arena_alloc(frame->scratch, rows);
    bool single = from.id == TYPE_FLOAT;
    if (to.id == TYPE_DECIMAL)
        rounding_kernels()->nearest_integers(in->values, (double)power_of_ten(to.scale),
                                             single ? FLT_EPSILON : 1.0 / SMALL_INTEGER_MAX, values, doubtful,
                                             rows);
    else
        rounding_kernels()->nearest_words(in->values, values, doubtful, rows);
    Selection rest = mask_select(doubtful, rows, frame->scratch);
    Lane lane = LANE_I64;
    for (const uint16_t *row = rest.rows; row < rest.rows + rest.count; row++) {
        i128 exact;
        if (to.id != TYPE_DECIMAL ||
            !real_to_scaled(((const double *)in->values)[*row], single, to.scale, &exact))
            return false;
        if (lane == LANE_I64 && exact != (int64_t)exact) {
            void *wider = arena_alloc(frame->scratch, rows * sizeof exact);
            vector_kernels()->convert[LANE_I64](values, LANE_I128, wider, rows);
            values = wider;
            lane = LANE_I128;
        }
        lane_set(lane, values, *row, exact);
    }
    *out = vector_narrow(lane, values, in->nulls, rows, frame->scratch);
    return out->min >= type_min(to) && out->max <= type_max(to);
}

static Vector to_truth(const Vector *in, Type from, Frame *frame)
{
    Vector zero = vector_constant(from, (Value){.integer = 0}, frame->rows, frame->scratch);
    return vector_of_mask(vector_equal(in, &zero, true, frame->rows, frame->scratch), in->nulls);
}

/* Half a step goes up. */
static bool round_moments(const Vector *in, Type to, Frame *frame, Vector *out)
{
    int64_t step = (int64_t)power_of_ten(FRACTION_DIGITS - to.scale);
    Vector half = vector_filled(step / 2, frame->rows, frame->scratch);
    if (!vector_arithmetic(ARITHMETIC_ADD, in, &half, INT64_MIN, INT64_MAX, frame->rows, frame->scratch, out))
        return false;
    Vector steps = vector_floor_divide(out, step, frame->rows, frame->scratch);
    return vector_scale(&steps, step, to, frame->rows, frame->scratch, out);
}

static bool from_moments(const Vector *in, Type from, Type to, Frame *frame, Vector *out)
{
    if (to.id == TYPE_DATE) {
        *out = vector_floor_divide(in, MICROS_PER_DAY, frame->rows, frame->scratch);
        return true;
    }
    *out = to.id == TYPE_TIME ? vector_floor_modulo(in, MICROS_PER_DAY, frame->rows, frame->scratch) : *in;
    return to.scale >= from.scale || round_moments(out, to, frame, out);
}

/* 20240131 is a date. */
static bool dates_from_digits(const Vector *in, Frame *frame, Vector *out)
{
    if (in->min < 0 || in->max > INT32_MAX)
        return false;
    const uint32_t *digits = vector_in_lane(in, LANE_I32, frame->rows, frame->scratch).values;
    int32_t *days = arena_alloc(frame->scratch, frame->rows * sizeof *days);
    for (size_t row = 0; row < frame->rows; row++) {
        Civil date = {(int)(digits[row] / 10000), (int)(digits[row] / 100 % 100), (int)(digits[row] % 100)};
        bool valid = date.year >= 1000 && civil_is_valid(date);
        if (!valid && !vector_is_null(in, row))
            return false;
        days[row] = valid ? days_from_civil(date) : 0;
    }
    *out = vector_wrap(LANE_I32, days, in->nulls, frame->rows);
    return true;
}

/* A DATETIME without a fraction is a number such as 20240131103000. */
static Vector moments_to_digits(const Vector *in, Frame *frame)
{
    const int64_t *micros = vector_in_lane(in, LANE_I64, frame->rows, frame->scratch).values;
    int64_t *digits = arena_alloc(frame->scratch, frame->rows * sizeof *digits);
    for (size_t row = 0; row < frame->rows; row++) {
        Civil date = civil_from_days(datetime_days(micros[row]));
        Clock clock = clock_from_micros(datetime_time(micros[row]));
        digits[row] = ((date.year * INT64_C(100) + date.month) * 100 + date.day) * 1000000 +
                      ((clock.hour * 100 + clock.minute) * 100 + clock.second);
    }
    return vector_wrap(LANE_I64, digits, in->nulls, frame->rows);
}

bool cast_numbers(const Vector *in, Type from, Type to, Frame *frame, Vector *out)
{
    if (type_is_number(from) && to.id == TYPE_BOOLEAN) {
        *out = to_truth(in, from, frame);
        return true;
    }
    if (type_is_number(from) && type_is_real(to))
        return (to.id == TYPE_FLOAT ? to_float : to_double)(in, from, frame, out);
    if (type_is_real(from) && type_is_exact(to))
        return round_reals(in, from, to, frame, out);
    if (type_is_integer(from) && to.id == TYPE_DATE)
        return dates_from_digits(in, frame, out);
    if (from.id == TYPE_DATETIME && type_is_temporal(to))
        return from_moments(in, from, to, frame, out);
    if (from.id == TYPE_DATETIME && from.scale == 0 && to.id == TYPE_BIGINT) {
        *out = moments_to_digits(in, frame);
        return true;
    }
    return cast_is_cheap(from, to) && rescale(in, from, to, frame, out);
}
