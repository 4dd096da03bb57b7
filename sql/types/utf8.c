#include "sql/types/utf8.h"
#include <utf8proc.h>

enum { WORD = sizeof(uint64_t) };

static uint64_t word_at(Str text, size_t at)
{
    uint64_t word;
    memcpy(&word, text.data + at, WORD);
    return word;
}

static size_t continuations_in(uint64_t word)
{
    return (size_t)__builtin_popcountll(word & ~(word << 1) & UTF8_HIGH_BITS);
}

/* Whether the first `count` bytes are few and ASCII, as most are. It has no loop whose end could be
 * mispredicted, and may say no because of a later byte. */
static inline bool starts_with_ascii(Str text, size_t count)
{
    if (text.length < WORD || count > MIN(text.length, (size_t)4 * WORD))
        return false;
    size_t last = MAX(count, WORD) - WORD;
    return !((word_at(text, 0) | word_at(text, MIN(last, WORD)) | word_at(text, MIN(last, (size_t)2 * WORD)) |
              word_at(text, last)) &
             UTF8_HIGH_BITS);
}

bool utf8_is_ascii(Str text)
{
    if (starts_with_ascii(text, text.length))
        return true;
    uint64_t seen = 0;
    if (text.length < WORD) {
        for (size_t at = 0; at < text.length; at++)
            seen |= (uint8_t)text.data[at];
    } else {
        seen = word_at(text, text.length - WORD);
        for (size_t at = 0; at + WORD < text.length; at += WORD)
            seen |= word_at(text, at);
    }
    return !(seen & UTF8_HIGH_BITS);
}

size_t utf8_length(Str text)
{
    if (starts_with_ascii(text, text.length))
        return text.length;
    size_t at = 0, continuations = 0;
    if (text.length < WORD) {
        for (; at < text.length; at++)
            continuations += utf8_is_continuation(text.data[at]);
        return text.length - continuations;
    }
    for (; at + WORD < text.length; at += WORD)
        continuations += continuations_in(word_at(text, at));
    uint64_t rest = word_at(text, text.length - WORD) >> 8 * (at + WORD - text.length);
    return text.length - continuations - continuations_in(rest);
}

size_t utf8_skip(Str text, size_t count)
{
    if (count < text.length && starts_with_ascii(text, count + 1))
        return count;
    size_t at = 0;
    for (; count >= WORD && at + WORD <= text.length; at += WORD)
        count -= WORD - continuations_in(word_at(text, at));
    for (; at < text.length; at++)
        if (!utf8_is_continuation(text.data[at]) && count-- == 0)
            break;
    return at;
}

size_t utf8_skip_back(Str text, size_t count)
{
    size_t at = text.length;
    while (at > 0 && count > 0)
        count -= !utf8_is_continuation(text.data[--at]);
    return at;
}

size_t utf8_valid_prefix(Str text)
{
    size_t at = 0;
    while (at < text.length) {
        if (at + WORD <= text.length && !(word_at(text, at) & UTF8_HIGH_BITS)) {
            at += WORD;
            continue;
        }
        utf8proc_int32_t code;
        utf8proc_ssize_t size =
            utf8proc_iterate((const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.length - at), &code);
        if (size < 0)
            break;
        at += (size_t)size;
    }
    return at;
}

Str utf8_take(Str *text, int32_t *code)
{
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)text->data, (utf8proc_ssize_t)text->length, code);
    Str character = {text->data, size > 0 ? (size_t)size : 1};
    *text = str_slice(*text, character.length, text->length);
    return character;
}
