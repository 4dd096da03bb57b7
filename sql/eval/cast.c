/* Casts. Those between numbers mostly work on whole vectors; the rest go through value_convert. */
#include "sql/base/clock.h"
#include "sql/eval/node.h"
#include "sql/kernels/math_kernels.h"
#include "sql/types/convert.h"
#include "sql/types/number_text.h"
#include "sql/types/utf8.h"
#include "sql/types/widening.h"
#include "sql/vector/padded_text.h"
#include "sql/vector/quotients.h"
#include <float.h>

enum { QUOTED_CHARACTERS_MAX = 100, EXACT_POWER_OF_TEN_MAX = 22 };
#define EXACT_DOUBLE_MAX ((i128)1 << 53)

bool cast_is_cheap(Type from, Type to)
{
    return rescaling_factor(from, to) || (type_is_number(from) && type_is_real(to)) ||
           (type_is_exact(from) && type_is_exact(to)) || (from.id == TYPE_DATETIME && to.id == TYPE_DATE) ||
           (from.id == TYPE_DATETIME && to.id == TYPE_TIME && to.scale >= from.scale) ||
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
    else
        scaled_to_reals(vector_in_lane(in, LANE_I128, frame->rows, frame->scratch).values, from.scale, values,
                        frame->rows);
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

/* A real rounds as its shortest text does. That decides only those near a half, such as 0.285. */
static bool round_reals(const Vector *in, Type from, Type to, Frame *frame, Vector *out)
{
    int64_t *values = arena_alloc(frame->scratch, frame->rows * sizeof *values);
    uint8_t *doubtful = arena_alloc(frame->scratch, frame->rows);
    double error = from.id == TYPE_FLOAT && to.id == TYPE_DECIMAL ? FLT_EPSILON : 1.0 / SMALL_INTEGER_MAX;
    rounding_kernels()->nearest_integers(in->values, (double)power_of_ten(to.scale), error, values, doubtful,
                                         frame->rows);
    Selection rest = mask_select(doubtful, frame->rows, frame->scratch);
    for (const uint16_t *row = rest.rows; row < rest.rows + rest.count; row++) {
        Value exact;
        if (value_convert(from, vector_value(in, *row), to, frame->scratch, &exact) != CONVERTED ||
            exact.integer != (int64_t)exact.integer)
            return false;
        values[*row] = (int64_t)exact.integer;
    }
    *out = vector_narrow(LANE_I64, values, in->nulls, frame->rows, frame->scratch);
    return out->min >= type_min(to) && out->max <= type_max(to);
}

static bool texts_fit(const Vector *in, Type from, Type to, uint32_t rows)
{
    if (to.length == 0 || (from.length > 0 && from.length <= to.length))
        return true;
    for (size_t row = 0; row < rows; row++)
        if (vector_text(in, row)->length > to.length)
            return false;
    return true;
}

static ALWAYS_INLINE char *put_row(char *out, const Vector *in, Type from, size_t row)
{
    if (in->lane == LANE_F64)
        return put_real(out, ((const double *)in->values)[row], from.id == TYPE_FLOAT);
    i128 value = lane_get(in->lane, in->values, row);
    return type_is_number(from) ? put_scaled(out, value, from.scale)
                                : out + value_format(from, (Value){.integer = value}, out);
}

/* Views are made afterwards, since bytes that were just stored one by one are slow to load. */
static Vector format_values(const Vector *in, Type from, Frame *frame)
{
    char *bytes = arena_alloc(frame->scratch, (size_t)frame->rows * VALUE_TEXT_MAX), *end = bytes;
    Text *texts = arena_alloc(frame->scratch, frame->rows * sizeof *texts);
    for (size_t row = 0; row < frame->rows; row++) {
        texts[row].length = vector_is_null(in, row) ? 0 : (uint32_t)(put_row(end, in, from, row) - end);
        end += texts[row].length;
    }
    for (size_t row = 0; row < frame->rows; bytes += texts[row++].length)
        texts[row] = padded_text(bytes, texts[row].length);
    return vector_wrap(LANE_TEXT, texts, in->nulls, frame->rows);
}

static bool cast_whole(const Vector *in, Type from, Type to, Frame *frame, Vector *out)
{
    if (!type_is_text(from) && type_is_text(to)) {
        *out = format_values(in, from, frame);
        return texts_fit(out, from, to, frame->rows);
    }
    if (type_is_real(from) && type_is_exact(to) && to.id != TYPE_BOOLEAN)
        return round_reals(in, from, to, frame, out);
    if (!cast_is_cheap(from, to))
        return false;
    if (type_is_real(to))
        return (to.id == TYPE_FLOAT ? to_float : to_double)(in, from, frame, out);
    if (type_is_text(to)) {
        *out = *in;
        return texts_fit(in, from, to, frame->rows);
    }
    if (to.id == TYPE_BOOLEAN)
        *out = vector_of_mask(vector_between(in, 0, 0, true, frame->rows, frame->scratch), in->nulls);
    else if (from.id == TYPE_DATETIME && to.id == TYPE_DATE)
        *out = vector_floor_divide(in, MICROS_PER_DAY, frame->rows, frame->scratch);
    else if (from.id == TYPE_DATETIME && to.id == TYPE_TIME)
        *out = vector_floor_modulo(in, MICROS_PER_DAY, frame->rows, frame->scratch);
    else
        return rescale(in, from, to, frame, out);
    return true;
}

static Str quote(Type type, Value value, char buffer[static VALUE_TEXT_MAX])
{
    if (!type_is_text(type))
        return (Str){buffer, value_format(type, value, buffer)};
    return utf8_head(value.text, QUOTED_CHARACTERS_MAX);
}

/* What becomes of a value that did not convert: an error, NULL, a bound, or text as it was cut. */
static Status settle(const Expr *cast, Conversion conversion, Value value, Value *out, Error *err)
{
    Type from = cast->args.items[0]->type;
    if (cast->cast == CAST_CLAMP) {
        *out = (Value){.integer = value.integer < 0 ? type_min(cast->type) - 1 : type_max(cast->type) + 1};
        return OK;
    }
    bool overflows = conversion == CONVERT_OUT_OF_RANGE && !type_is_text(from) && type_is_number(cast->type);
    if (cast->cast == CAST_QUERY && !overflows) {
        out->null = conversion != CONVERT_TOO_LONG;
        return OK;
    }
    char buffer[VALUE_TEXT_MAX];
    Str shown = quote(from, value, buffer);
    TypeName to = type_name(cast->type);
    if (cast->cast == CAST_QUERY)
        return fail(err, ERR_OVERFLOW, "%.*s is out of range for %s", STR_ARG(shown), to.text);
    if (conversion == CONVERT_MALFORMED)
        return fail(err, ERR_BAD_FIELD, "Incorrect %s value '%.*s' for column '%.*s'", to.text,
                    STR_ARG(shown), STR_ARG(cast->name));
    if (conversion == CONVERT_TOO_LONG)
        return fail(err, ERR_TOO_LONG, "Data too long for column '%.*s' (%s): '%.*s'", STR_ARG(cast->name),
                    to.text, STR_ARG(shown));
    return fail(err, ERR_OUT_OF_RANGE, "Out of range value for column '%.*s' (%s): %.*s", STR_ARG(cast->name),
                to.text, STR_ARG(shown));
}

Status evaluate_cast(Node *node, Frame *frame, Vector *out, Error *err)
{
    Type from = node->args[0]->expr->type, to = node->expr->type;
    Vector in;
    TRY(evaluate(node->args[0], frame, &in, err));
    if (from.id == TYPE_NULL) {
        *out = vector_constant(to, (Value){.null = true}, frame->rows, frame->scratch);
        return OK;
    }
    if (cast_whole(&in, from, to, frame, out))
        return OK;

    TimeZone zone = {0};
    bool reads_time = type_is_text(from) && type_is_temporal(to);
    if (reads_time)
        TRY(time_zone_find(frame->program->context->time_zone, &zone, err));
    Value *values = arena_alloc(frame->scratch, frame->rows * sizeof *values);
    for (size_t row = 0; row < frame->rows; row++) {
        Value value = vector_value(&in, row);
        Conversion conversion = reads_time && !value.null
                                    ? value_parse_in(to, value.text, zone, &values[row])
                                    : value_convert(from, value, to, frame->scratch, &values[row]);
        if (conversion != CONVERTED)
            TRY(settle(node->expr, conversion, value, &values[row], err));
    }
    *out = vector_of_values(to, values, 1, frame->rows, frame->scratch);
    return OK;
}
