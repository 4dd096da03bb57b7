/* sql/functions/scalar/brief_text.h: a text of up to a stripe, as two words or four blocks that overlap where
 * it is shorter. Lengths vary too much for a loop's end to be predicted. The text is that of a Text, which
 * always has a word to read. */
#pragma once
#include "sql/base/stripes.h"
#include "sql/types/utf8.h"
#include "sql/vector/padded_text.h"

typedef uint8_t Block __attribute__((vector_size(16)));
typedef uint64_t Halves __attribute__((vector_size(16)));

/* `at`, or as near as a whole word can be read. */
static ALWAYS_INLINE size_t word_place(Str text, size_t at)
{
    return MIN(at, MAX(text.length, WORD) - WORD);
}

/* The words nearest to `at` and to what follows it. */
static ALWAYS_INLINE Halves two_words(Str text, size_t at)
{
    return (Halves){load_word(text.data + word_place(text, at)),
                    load_word(text.data + word_place(text, at + WORD))};
}

/* These two are for a text of a block or more. */
static ALWAYS_INLINE size_t block_place(Str text, size_t at)
{
    return MIN(at, text.length - sizeof(Block));
}

static ALWAYS_INLINE Block block_near(Str text, size_t at)
{
    Block block;
    memcpy(&block, text.data + block_place(text, at), sizeof block);
    return block;
}

/* Bit i is the high bit of byte i. */
static ALWAYS_INLINE uint64_t block_high_bits(Block block)
{
#ifdef __x86_64__
    return (uint64_t)_mm_movemask_epi8((__m128i)block);
#else
    return high_bits_of(((Halves)block)[0]) | high_bits_of(((Halves)block)[1]) << WORD;
#endif
}

static ALWAYS_INLINE bool is_brief_ascii(Str text)
{
    if (text.length < sizeof(Block))
        return !block_high_bits((Block)two_words(text, 0));
    return text.length <= STRIPE && few_words_are_ascii(text.data, text.length);
}

/* Bit i says whether byte i is `byte`. */
static ALWAYS_INLINE uint64_t brief_matches(Str text, char byte)
{
    uint64_t bits = 0;
    if (text.length < sizeof(Block)) {
        bits = block_high_bits((Block)((Block)two_words(text, 0) == (uint8_t)byte));
        return ((bits & 0xFF) | bits >> WORD << word_place(text, WORD)) & first_bits(text.length);
    }
#pragma GCC unroll 4
    for (size_t at = 0; at < STRIPE; at += sizeof(Block))
        bits |= block_high_bits((Block)(block_near(text, at) == (uint8_t)byte)) << block_place(text, at);
    return bits;
}

/* The bytes from `at` on. Those past the end of the text may be anything. */
static ALWAYS_INLINE uint64_t word_from(Str text, size_t at)
{
    size_t place = word_place(text, at);
    return load_word(text.data + place) >> (8 * (at - place) & 63);
}

/* For a text of any length. */
static ALWAYS_INLINE Text text_part(Str text, size_t start, size_t length)
{
    return text_of_words(text.data + start, (uint32_t)length, (uint32_t)word_from(text, start),
                         word_from(text, start + TEXT_PREFIX));
}
