#include "sql/types/type.h"
#include "sql/types/calendar.h"
#include "sql/types/number_text.h"
#include <math.h>
#include <stdio.h>

static const struct {
    const char *name;
    i128 min, max;
    uint8_t digits; /* of an integer type's greatest value */
} types[TYPE_COUNT] = {
    [TYPE_NULL] = {.name = "null"},
    [TYPE_BOOLEAN] = {"boolean", 0, 1, 1},
    [TYPE_TINYINT] = {"tinyint", INT8_MIN, INT8_MAX, 3},
    [TYPE_SMALLINT] = {"smallint", INT16_MIN, INT16_MAX, 5},
    [TYPE_INT] = {"int", INT32_MIN, INT32_MAX, 10},
    [TYPE_BIGINT] = {"bigint", INT64_MIN, INT64_MAX, 19},
    [TYPE_LARGEINT] = {"largeint", I128_MIN, I128_MAX, 39},
    [TYPE_FLOAT] = {.name = "float"},
    [TYPE_DOUBLE] = {.name = "double"},
    [TYPE_DECIMAL] = {.name = "decimal"},
    [TYPE_DATE] = {"date", DATE_MIN, DATE_MAX, 0},
    [TYPE_DATETIME] = {"datetime", DATETIME_MIN, DATETIME_MAX, 0},
    [TYPE_TIME] = {"time", -TIME_MAX, TIME_MAX, 0},
    [TYPE_CHAR] = {.name = "char"},
    [TYPE_VARCHAR] = {.name = "varchar"},
    [TYPE_STRING] = {.name = "string"},
};

bool type_is_comparable(Type a, Type b)
{
    if (type_is_exact(a) && type_is_exact(b))
        return a.scale == b.scale;
    return a.id == b.id || (type_is_real(a) && type_is_real(b)) || (type_is_text(a) && type_is_text(b));
}

unsigned type_whole_digits(Type type)
{
    return type.id == TYPE_DECIMAL ? (unsigned)(type.precision - type.scale) : types[type.id].digits;
}

static Type common_number(Type a, Type b)
{
    if (type_is_real(a) || type_is_real(b))
        return type_of(TYPE_DOUBLE);
    if (type_is_integer(a) && type_is_integer(b))
        return a.id > b.id ? a : b;
    /* The scale is kept even past 38 digits: a value that does not fit is an error, never a rounding. */
    unsigned scale = MAX(a.scale, b.scale), digits = MAX(type_whole_digits(a), type_whole_digits(b)) + scale;
    return type_decimal(MIN(digits, (unsigned)DECIMAL_DIGITS_MAX), scale);
}

Type type_common(Type a, Type b)
{
    if (b.id == TYPE_NULL || type_equal(a, b))
        return a;
    if (a.id == TYPE_NULL)
        return b;
    if (type_is_number(a) && type_is_number(b))
        return common_number(a, b);
    if (type_is_temporal(a) && type_is_temporal(b) && (a.id == TYPE_TIME) == (b.id == TYPE_TIME))
        return (Type){.id = MAX(a.id, b.id), .scale = MAX(a.scale, b.scale)};
    if (a.length > 0 && b.length > 0)
        return (Type){.id = TYPE_VARCHAR, .length = MAX(a.length, b.length)};
    return type_of(TYPE_STRING);
}

i128 type_min(Type type)
{
    return type.id == TYPE_DECIMAL ? -type_max(type) : types[type.id].min;
}

i128 type_max(Type type)
{
    return type.id == TYPE_DECIMAL ? power_of_ten(type.precision) - 1 : types[type.id].max;
}

i128 power_of_ten(unsigned exponent)
{
    assert(exponent <= DECIMAL_DIGITS_MAX);
    return exponent <= WORD_DIGITS ? (i128)word_powers[exponent]
                                   : (i128)word_powers[WORD_DIGITS] * word_powers[exponent - WORD_DIGITS];
}

TypeName type_name(Type type)
{
    TypeName name;
    const char *word = types[type.id].name;
    unsigned size = type_is_text(type) ? type.length : type.scale;
    if (type.id == TYPE_DECIMAL)
        snprintf(name.text, sizeof name.text, "decimal(%u,%u)", type.precision, type.scale);
    else if (size > 0)
        snprintf(name.text, sizeof name.text, "%s(%u)", word, size);
    else
        snprintf(name.text, sizeof name.text, "%s", word);
    return name;
}

int value_compare(Type type, Value a, Value b)
{
    if (a.null || b.null)
        return b.null - a.null;
    if (type_is_text(type))
        return str_compare(a.text, b.text);
    if (type_is_real(type))
        return (a.real > b.real) - (a.real < b.real);
    return (a.integer > b.integer) - (a.integer < b.integer);
}

void type_codec(Codec *codec, Type *type)
{
    CODEC_ENUM(codec, type->id, TYPE_COUNT);
    codec_u8(codec, &type->precision);
    codec_u8(codec, &type->scale);
    codec_u16(codec, &type->length);
    unsigned scale_max = type_is_temporal(*type) ? FRACTION_DIGITS : DECIMAL_DIGITS_MAX;
    if (codec_is_reading(codec) &&
        !codec_require(codec, type->precision <= DECIMAL_DIGITS_MAX && type->scale <= scale_max))
        *type = type_of(TYPE_NULL);
}

void value_codec(Codec *codec, Type type, Value *value)
{
    codec_bool(codec, &value->null);
    if (value->null)
        return;
    if (type_is_text(type)) {
        codec_str(codec, &value->text);
    } else if (type_is_real(type)) {
        codec_f64(codec, &value->real);
        codec_require(codec, isfinite(value->real));
    } else {
        codec_i128(codec, &value->integer);
    }
}
