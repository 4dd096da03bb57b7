#include "sql/types/utf8.h"
#include "sql/base/stripes.h"
#include <utf8proc.h>

static uint64_t continuations_of(uint64_t word)
{
    return word & ~(word << 1) & UTF8_HIGH_BITS;
}

static size_t starts_in(uint64_t word)
{
    return WORD - (size_t)__builtin_popcountll(continuations_of(word));
}

/* How many of the word's bytes come before its character number `count`, from 0. The product holds a
 * running count of characters in each byte. */
static size_t bytes_before(uint64_t word, size_t count)
{
    uint64_t running = ((continuations_of(word) ^ UTF8_HIGH_BITS) >> 7) * EACH_BYTE(1);
    return (size_t)__builtin_popcountll((EACH_BYTE(0x80 | count) - running) & UTF8_HIGH_BITS);
}

/* The bytes from `at` on, which are a word or fewer, and then zeros. */
static ALWAYS_INLINE uint64_t last_word(Str text, size_t at)
{
    if (text.length < WORD)
        return load_up_to_word(text.data, text.length);
    return load_word(text.data + text.length - WORD) >> 8 * (at + WORD - text.length);
}

/* Whether the first `count` bytes are few and ASCII, as most are. It may say no because of a later byte. */
static ALWAYS_INLINE bool starts_with_ascii(Str text, size_t count)
{
    if (text.length < DOUBLE_WORD)
        return !(
            (load_up_to_word(text.data, text.length) | (text.length > WORD ? last_word(text, WORD) : 0)) &
            UTF8_HIGH_BITS);
    return count <= STRIPE && few_words_are_ascii(text.data, MAX(count, DOUBLE_WORD));
}

bool utf8_is_ascii(Str text)
{
    for (; text.length > STRIPE; text = str_slice(text, STRIPE, text.length))
        if (!starts_with_ascii(text, STRIPE))
            return false;
    return starts_with_ascii(text, text.length);
}

size_t utf8_length(Str text)
{
    if (utf8_is_ascii(text))
        return text.length;
    size_t at = 0, count = 0;
    for (; at + WORD < text.length; at += WORD)
        count += starts_in(load_word(text.data + at));
    return count + starts_in(last_word(text, at)) - (at + WORD - text.length);
}

size_t utf8_skip(Str text, size_t count)
{
    if (count >= text.length)
        return text.length;
    if (starts_with_ascii(text, count + 1))
        return count;
    size_t at = 0;
    for (; at + WORD < text.length; at += WORD) {
        uint64_t word = load_word(text.data + at);
        if (starts_in(word) > count)
            return at + bytes_before(word, count);
        count -= starts_in(word);
    }
    at += bytes_before(last_word(text, at), MIN(count, WORD));
    return MIN(at, text.length);
}

size_t utf8_skip_back(Str text, size_t count)
{
    size_t at = text.length;
    if (count == 0 || count >= at)
        return count == 0 ? at : 0;
    for (; at > WORD; at -= WORD) {
        uint64_t word = __builtin_bswap64(load_word(text.data + at - WORD));
        if (starts_in(word) >= count)
            return at - 1 - bytes_before(word, count - 1);
        count -= starts_in(word);
    }
    uint64_t first = __builtin_bswap64(load_up_to_word(text.data, text.length)) >> 8 * (WORD - at);
    size_t passed = 1 + bytes_before(first, MIN(count - 1, WORD));
    return at - MIN(passed, at);
}

size_t utf8_decode(Str text, int32_t *code)
{
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.length, code);
    return size > 0 ? (size_t)size : 1;
}

size_t utf8_valid_prefix(Str text)
{
    if (utf8_is_ascii(text))
        return text.length;
    for (Str rest = text; rest.length > 0;) {
        int32_t code = 0;
        const char *at = rest.data;
        if (rest.length >= WORD && !(load_word(at) & UTF8_HIGH_BITS))
            rest = str_slice(rest, WORD, rest.length);
        else
            utf8_take(&rest, &code);
        if (code < 0)
            return (size_t)(at - text.data);
    }
    return text.length;
}
