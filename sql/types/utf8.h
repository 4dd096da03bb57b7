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

/* The code of a well-formed character of two bytes, or 0. */
static inline int32_t utf8_pair_code(uint8_t first, uint8_t second)
{
    return first >= 0xC2 && first < 0xE0 && utf8_is_continuation((char)second)
               ? (first & 0x1F) << 6 | (second & 0x3F)
               : 0;
}

size_t utf8_decode(Str text, int32_t *code); /* the slow part of utf8_take */

/* Takes one character off *text, which is not empty. A byte that is not UTF-8 gives a negative code. */
static ALWAYS_INLINE Str utf8_take(Str *text, int32_t *code)
{
    Str character = {text->data, 1};
    *code = (uint8_t)text->data[0];
    if (*code >= 0x80) {
        *code = text->length > 1 ? utf8_pair_code((uint8_t)text->data[0], (uint8_t)text->data[1]) : 0;
        character.length = *code ? 2 : utf8_decode(*text, code);
    }
    *text = str_slice(*text, character.length, text->length);
    return character;
}

/* How many leading bytes are well-formed characters. */
size_t utf8_valid_prefix(Str text);
