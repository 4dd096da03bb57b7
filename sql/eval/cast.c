/* Casts. Those between numbers and times mostly work on whole vectors (number_cast.c); the rest go through
 * value_convert. */
#include "sql/eval/node.h"
#include "sql/types/convert.h"
#include "sql/types/number_text.h"
#include "sql/types/temporal_text.h"
#include "sql/types/utf8.h"
#include "sql/vector/padded_text.h"

enum { QUOTED_CHARACTERS_MAX = 100 };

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
                                : put_temporal(out, from, (int64_t)value);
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
    if (!type_is_text(from))
        return cast_numbers(in, from, to, frame, out);
    *out = *in;
    return type_is_text(to) && texts_fit(in, from, to, frame->rows);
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
    if (type_is_text(from) && type_is_temporal(to))
        TRY(time_zone_find(frame->program->context->time_zone, &zone, err));
    Value *values = arena_alloc(frame->scratch, frame->rows * sizeof *values);
    for (size_t row = 0; row < frame->rows; row++) {
        Conversion conversion =
            type_is_text(from) && !vector_is_null(&in, row)
                ? text_convert(text_str(vector_text(&in, row)), to, zone, &values[row])
                : value_convert(from, vector_value(&in, row), to, frame->scratch, &values[row]);
        if (conversion != CONVERTED)
            TRY(settle(node->expr, conversion, vector_value(&in, row), &values[row], err));
    }
    *out = vector_of_values(to, values, 1, frame->rows, frame->scratch);
    return OK;
}
