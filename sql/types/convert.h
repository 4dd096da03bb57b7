/* sql/types/convert.h: one value to and from text, and from type to type. Loads, casts and results
 * all come here, so they agree. Any thread. */
#pragma once
#include "sql/types/time_zone.h"
#include "sql/types/type.h"

typedef enum {
    CONVERTED,
    CONVERT_MALFORMED,
    CONVERT_OUT_OF_RANGE,
    CONVERT_TOO_LONG, /* *out holds the text cut to fit */
} Conversion;

enum { VALUE_TEXT_MAX = 64 };

/* Writes a value that is neither NULL nor text as MySQL prints it, and returns its length. */
size_t value_format(Type type, Value value, char out[static VALUE_TEXT_MAX]);

/* The whole text must be the value, but for white space around it; an integer has no fraction. Digits
 * past the type's scale are rounded. A text result points into `text`. A timestamp that names its
 * zone is converted to `zone`, or by value_parse to UTC. */
Conversion value_parse(Type type, Str text, Value *out);
Conversion value_parse_in(Type type, Str text, TimeZone zone, Value *out);

/* A text result points into `value` or lives in `arena`. NULL converts to NULL. On the way to
 * an integer, a number's fraction is rounded and a text's is dropped, as in MySQL. */
Conversion value_convert(Type from, Value value, Type to, Arena *arena, Value *out);

/* As value_convert from a text, with the zone of value_parse_in. */
Conversion text_convert(Str text, Type to, TimeZone zone, Value *out);
