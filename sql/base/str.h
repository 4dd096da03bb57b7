/* sql/base/str.h: a view of bytes that someone else owns. Not NUL-terminated. */
#pragma once
#include "sql/base/arena.h"

typedef struct {
    const char *data;
    size_t length;
} Str;

#define STR(literal) ((Str){"" literal, sizeof(literal) - 1})
#define STR_ARG(str) (int)(str).length, (str).data ? (str).data : "" /* for "%.*s" */

static inline Str str_of(const char *text)
{
    return (Str){text, strlen(text)};
}

static inline Str str_slice(Str str, size_t from, size_t to)
{
    return (Str){str.data + from, to - from};
}

static inline bool str_equal(Str a, Str b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

int str_compare(Str a, Str b);        /* bytewise */
bool str_equal_fold(Str a, Str b);    /* ignoring ASCII case */
bool str_is(Str a, const char *word); /* ignoring ASCII case */
bool str_starts_with(Str str, Str prefix);
Str str_trim(Str str); /* ASCII white space */

/* Takes the part before the first `separator` (or all) off *rest. False once nothing is left. */
bool str_split(Str *rest, char separator, Str *part);

/* These results are also NUL-terminated. */
Str str_copy(Arena *arena, Str str);
PRINTF_LIKE(2) Str str_format(Arena *arena, const char *format, ...);
