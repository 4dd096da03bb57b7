/* sql/base/str_search.h: looking for one Str in another, bytewise. */
#pragma once
#include "sql/base/str.h"

static inline Str str_from(Str str, size_t from)
{
    return str_slice(str, from, str.length);
}

/* The offset of the first match, or SIZE_MAX. */
static inline size_t str_find(Str str, Str part)
{
    if (part.length == 0 || part.length > str.length)
        return part.length == 0 ? 0 : SIZE_MAX;
    const char *found = memmem(str.data, str.length, part.data, part.length);
    return found ? (size_t)(found - str.data) : SIZE_MAX;
}

static inline bool str_contains(Str str, Str part)
{
    return str_find(str, part) != SIZE_MAX;
}

static inline bool str_ends_with(Str str, Str suffix)
{
    return suffix.length <= str.length && str_equal(str_from(str, str.length - suffix.length), suffix);
}
