/* sql/types/type.h: SQL types and single values. Plain data; any thread.
 *
 * Every type but the floating and text ones is held as an integer: BOOLEAN as 0 or 1, DECIMAL scaled
 * by 10^scale, DATE as days and DATETIME as microseconds since 1970-01-01, TIME as microseconds. */
#pragma once
#include "sql/base/codec.h"

/* Stored in the catalog and in segments: add at the end only. */
typedef enum {
    TYPE_NULL, /* of a bare NULL */
    TYPE_BOOLEAN,
    TYPE_TINYINT,
    TYPE_SMALLINT,
    TYPE_INT,
    TYPE_BIGINT,
    TYPE_LARGEINT,
    TYPE_FLOAT, /* held as a double that a float represents exactly */
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_DATETIME,
    TYPE_TIME,
    TYPE_CHAR,
    TYPE_VARCHAR,
    TYPE_STRING,
    TYPE_COUNT
} TypeId;

enum { DECIMAL_DIGITS_MAX = 38 };

typedef struct {
    TypeId id;
    uint8_t precision; /* DECIMAL */
    uint8_t scale;     /* digits after the point: DECIMAL, DATETIME, TIME */
    uint16_t length;   /* in characters: CHAR, VARCHAR */
} Type;

typedef struct {
    bool null;
    union {
        i128 integer;
        double real;
        Str text; /* not owned */
    };
} Value;

typedef LIST(Value) Values;

static inline Type type_of(TypeId id)
{
    return (Type){.id = id};
}

static inline Type type_decimal(unsigned precision, unsigned scale)
{
    return (Type){.id = TYPE_DECIMAL, .precision = (uint8_t)precision, .scale = (uint8_t)scale};
}

static inline bool type_is_integer(Type type) /* BOOLEAN counts */
{
    return type.id >= TYPE_BOOLEAN && type.id <= TYPE_LARGEINT;
}

static inline bool type_is_real(Type type)
{
    return type.id == TYPE_FLOAT || type.id == TYPE_DOUBLE;
}

static inline bool type_is_number(Type type)
{
    return type.id >= TYPE_BOOLEAN && type.id <= TYPE_DECIMAL;
}

static inline bool type_is_exact(Type type) /* an integer or a DECIMAL */
{
    return type_is_number(type) && !type_is_real(type);
}

static inline bool type_is_temporal(Type type)
{
    return type.id >= TYPE_DATE && type.id <= TYPE_TIME;
}

static inline bool type_is_text(Type type)
{
    return type.id >= TYPE_CHAR && type.id <= TYPE_STRING;
}

static inline bool type_equal(Type a, Type b)
{
    return a.id == b.id && a.precision == b.precision && a.scale == b.scale && a.length == b.length;
}

/* Whether values of the two are held alike, so that they compare and hash without a cast: any two
 * integers, reals, texts or DATETIMEs, and decimals of one scale (an integer has scale 0). */
bool type_is_comparable(Type a, Type b);

/* The type that holds both, for CASE, UNION, COALESCE and the like. */
Type type_common(Type a, Type b);

/* The least and greatest value of a type that is held as an integer. */
i128 type_min(Type type);
i128 type_max(Type type);

/* How many digits an integer or DECIMAL type may have before the point. */
unsigned type_whole_digits(Type type);

i128 power_of_ten(unsigned exponent); /* up to DECIMAL_DIGITS_MAX */

typedef struct {
    char text[24];
} TypeName;
TypeName type_name(Type type); /* "decimal(15,2)" */

/* NULL is least and equals itself. Reals hold no NaN, and -0.0 equals 0.0. */
int value_compare(Type type, Value a, Value b);

void type_codec(Codec *codec, Type *type);
void value_codec(Codec *codec, Type type, Value *value);
