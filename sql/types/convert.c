#include "sql/types/convert.h"
#include "sql/types/number_text.h"
#include "sql/types/temporal_text.h"
#include "sql/types/utf8.h"
#include <math.h>

size_t value_format(Type type, Value value, char out[static VALUE_TEXT_MAX])
{
    char *end = type_is_real(type)       ? put_real(out, value.real, type.id == TYPE_FLOAT)
                : type_is_temporal(type) ? put_temporal(out, type, (int64_t)value.integer)
                                         : put_scaled(out, value.integer, type.scale);
    return (size_t)(end - out);
}

static Conversion fit_text(Type type, Str text, Value *out)
{
    out->text = type.length > 0 ? utf8_head(text, type.length) : text;
    return out->text.length < text.length ? CONVERT_TOO_LONG : CONVERTED;
}

/* `micros` is a duration for TIME, and a moment for the others. */
static ALWAYS_INLINE Conversion fit_temporal(Type type, int64_t micros, Value *out)
{
    int64_t step = (int64_t)word_powers[FRACTION_DIGITS - type.scale];
    if (type.id == TYPE_DATE)
        out->integer = datetime_days(micros);
    else if (micros % MICROS_PER_SECOND == 0) /* which spares a slow division */
        out->integer = micros;
    else if (type.id == TYPE_TIME && micros < 0)
        out->integer = (micros - step / 2) / step * step;
    else
        out->integer = floor_divide(micros + step / 2, step) * step;
    return out->integer < type_min(type) || out->integer > type_max(type) ? CONVERT_OUT_OF_RANGE : CONVERTED;
}

static Conversion parse_temporal(Type type, Str text, TimeZone zone, Value *out)
{
    Timestamp stamp;
    bool parsed = (type.id == TYPE_TIME ? time_parse : timestamp_parse)(text, zone, &stamp);
    return parsed ? fit_temporal(type, stamp.micros, out) : CONVERT_MALFORMED;
}

static Conversion parse_truth(Str text, Value *out)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is(str_trim(text), words[i])) {
            out->integer = i % 2;
            return CONVERTED;
        }
    return CONVERT_MALFORMED;
}

static Conversion parse_numeral(Type type, Str text, ExcessDigits integer_excess, Value *out)
{
    Numeral numeral;
    if (!numeral_scan(text, &numeral))
        return type.id == TYPE_BOOLEAN ? parse_truth(text, out) : CONVERT_MALFORMED;
    if (type_is_real(type))
        return numeral_to_real(&numeral, type, &out->real);
    ExcessDigits excess = type.id == TYPE_DECIMAL ? EXCESS_ROUNDS : integer_excess;
    return numeral_to_exact(&numeral, type, excess, &out->integer);
}

static ALWAYS_INLINE Conversion parse_number(Type type, Str text, ExcessDigits integer_excess, Value *out)
{
    if (number_parse_plain(type, text, out))
        return CONVERTED;
    *out = (Value){0};
    return parse_numeral(type, text, integer_excess, out);
}

Conversion value_parse_in(Type type, Str text, TimeZone zone, Value *out)
{
    *out = (Value){0};
    if (type_is_text(type))
        return fit_text(type, text, out);
    if (type_is_temporal(type))
        return parse_temporal(type, text, zone, out);
    return type_is_number(type) ? parse_number(type, text, EXCESS_IS_MALFORMED, out) : CONVERT_MALFORMED;
}

Conversion value_parse(Type type, Str text, Value *out)
{
    return value_parse_in(type, text, (TimeZone){0}, out);
}

static Conversion convert_temporal(Type from, int64_t value, Type to, Value *out)
{
    int64_t micros = from.id == TYPE_DATE ? value * MICROS_PER_DAY : value;
    if (from.id == TYPE_TIME && to.id != TYPE_TIME)
        return CONVERT_MALFORMED; /* a time alone names no day */
    return fit_temporal(to, from.id != TYPE_TIME && to.id == TYPE_TIME ? datetime_time(micros) : micros, out);
}

/* As a number, 2024-01-31 10:00:00 is 20240131100000. */
static Str without_punctuation(char *text, size_t length)
{
    size_t kept = 1; /* a digit, or the sign of a TIME */
    for (size_t i = 1; i < length; i++)
        if (is_digit(text[i]) || text[i] == '.')
            text[kept++] = text[i];
    return (Str){text, kept};
}

static Conversion text_to_truth(Str text, Value *out)
{
    Value number;
    if (value_parse(type_of(TYPE_DOUBLE), text, &number) != CONVERTED)
        return parse_truth(text, out);
    out->integer = number.real != 0;
    return CONVERTED;
}

static ALWAYS_INLINE Conversion convert_text(Str text, Type to, ExcessDigits integer_excess, Value *out)
{
    if (to.id == TYPE_BOOLEAN)
        return text_to_truth(text, out);
    return type_is_number(to) ? parse_number(to, text, integer_excess, out) : value_parse(to, text, out);
}

Conversion text_convert(Str text, Type to, TimeZone zone, Value *out)
{
    *out = (Value){0};
    return type_is_temporal(to) ? parse_temporal(to, text, zone, out)
                                : convert_text(text, to, EXCESS_DROPS, out);
}

/* The shortest text of a large real ends in zeros that its value does not have. */
static bool round_to_integer(double real, Type to, Value *out)
{
    if (!(fabs(real) < 0x1p127))
        return false;
    out->integer = (i128)round(real);
    return out->integer >= type_min(to) && out->integer <= type_max(to);
}

/* All else goes by way of its text, which holds any value exactly. */
Conversion value_convert(Type from, Value value, Type to, Arena *arena, Value *out)
{
    *out = (Value){.null = value.null};
    if (value.null)
        return CONVERTED;
    if (type_is_text(from))
        return text_convert(value.text, to, (TimeZone){0}, out);
    if (type_is_temporal(from) && type_is_temporal(to))
        return convert_temporal(from, (int64_t)value.integer, to, out);
    if (type_is_real(from) && type_is_integer(to) && to.id != TYPE_BOOLEAN &&
        round_to_integer(value.real, to, out))
        return CONVERTED;

    char room[VALUE_TEXT_MAX];
    Type printed = type_is_real(from) && type_is_real(to) ? type_of(TYPE_DOUBLE) : from;
    Str text = {room, value_format(printed, value, room)};
    if (type_is_text(to))
        return fit_text(to, str_copy(arena, text), out);
    if (type_is_temporal(from))
        text = without_punctuation(room, text.length);
    return convert_text(text, to, EXCESS_ROUNDS, out);
}
