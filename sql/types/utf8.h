/* sql/types/utf8.h: counting and cutting UTF-8. A character starts at every byte that is not a
 * continuation byte, so these are safe on any bytes. Any thread. */
#pragma once
#include "sql/base/str.h"

enum { UTF8_BYTES_MAX = 4 };
#define UTF8_HIGH_BITS UINT64_C(0x8080808080808080) /* a word of ASCII has none of them */

static inline bool utf8_is_continuation(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

bool utf8_is_ascii(Str text);
size_t utf8_length(Str text); /* in characters */

/* Where the first `count` characters end, or the last `count` begin. All of the text if it is shorter. */
size_t utf8_skip(Str text, size_t count);
size_t utf8_skip_back(Str text, size_t count);

static inline Str utf8_head(Str text, size_t count)
{
    return (Str){text.data, count >= text.length ? text.length : utf8_skip(text, count)};
}

/* Takes one character off *text. A byte that is not UTF-8 gives a negative code. */
Str utf8_take(Str *text, int32_t *code);

/* How many leading bytes are well-formed characters. */
size_t utf8_valid_prefix(Str text);
