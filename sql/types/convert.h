/* sql/types/convert.h: one value to and from text, and from type to type. Loads, casts and results
 * all come here, so they agree. Any thread. */
#pragma once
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

/* A text result points into `text`. */
Conversion value_parse(Type type, Str text, Value *out);

/* A text result points into `value` or lives in `arena`. NULL converts to NULL. */
Conversion value_convert(Type from, Value value, Type to, Arena *arena, Value *out);
