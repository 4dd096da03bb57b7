/* sql/base/stripes.h: text as words, and as stripes of 64 bytes with a bit for each. */
#pragma once
#include "sql/base/base.h"
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { STRIPE = 64, WORD = 8, DOUBLE_WORD = 2 * WORD };
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static ALWAYS_INLINE uint64_t load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* As load_word, with zeros in place of what follows the first `size` bytes, which is not read. */
static ALWAYS_INLINE uint64_t load_up_to_word(const char *bytes, size_t size)
{
    if (size >= WORD)
        return load_word(bytes);
    if (size >= WORD / 2) {
        uint32_t first, last;
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + size - sizeof last, sizeof last);
        return first | (uint64_t)last << 8 * (size - sizeof last);
    }
    const uint8_t *few = (const uint8_t *)bytes;
    return size == 0 ? 0
                     : few[0] | (uint64_t)few[size / 2] << 8 * (size / 2) |
                           (uint64_t)few[size - 1] << 8 * (size - 1);
}

static ALWAYS_INLINE void store_word(char *bytes, uint64_t word)
{
    memcpy(bytes, &word, sizeof word);
}

/* The high bit of each byte of the word that is `byte`. */
static ALWAYS_INLINE uint64_t word_matches(uint64_t word, char byte)
{
    word ^= EACH_BYTE((uint8_t)byte);
    return ~(((word & EACH_BYTE(0x7F)) + EACH_BYTE(0x7F)) | word) & EACH_BYTE(0x80);
}

/* Bit i is the high bit of byte i. */
static ALWAYS_INLINE uint64_t high_bits_of(uint64_t word)
{
    return (word & EACH_BYTE(0x80)) * UINT64_C(0x0002040810204081) >> 56;
}

/* Bit i says whether byte i of the stripe is `byte`. */
static ALWAYS_INLINE uint64_t stripe_matches(const char *stripe, char byte)
{
    uint64_t mask = 0;
#if defined(__AVX512BW__)
    mask = _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(stripe), _mm512_set1_epi8(byte));
#elif defined(__AVX2__)
    for (size_t at = 0; at < STRIPE; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const void *)(stripe + at));
        mask |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)))
                << at;
    }
#elif defined(__x86_64__)
#pragma GCC unroll 4
    for (size_t at = 0; at < STRIPE; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)(stripe + at));
        mask |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte))) << at;
    }
#else
    for (size_t at = 0; at < STRIPE; at += WORD)
        mask |= high_bits_of(word_matches(load_word(stripe + at), byte)) << at;
#endif
    return mask;
}

/* Of two words to a stripe. Its reads overlap, so it has no loop whose end could be mispredicted. */
static ALWAYS_INLINE bool few_words_are_ascii(const char *bytes, size_t size)
{
    uint64_t __attribute__((vector_size(DOUBLE_WORD))) seen = {0}, pair;
#pragma GCC unroll 4
    for (size_t at = 0; at < STRIPE; at += DOUBLE_WORD) {
        memcpy(&pair, bytes + MIN(at, size - DOUBLE_WORD), DOUBLE_WORD);
        seen |= pair;
    }
    return !((seen[0] | seen[1]) & EACH_BYTE(0x80));
}

static ALWAYS_INLINE uint64_t first_bits(size_t count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* The bytes from each opening quote up to its closing one. *open is all ones if a stripe ends so. */
static ALWAYS_INLINE uint64_t inside_quotes(uint64_t quotes, uint64_t *open)
{
    for (unsigned shift = 1; shift < STRIPE; shift *= 2)
        quotes ^= quotes << shift;
    quotes ^= *open;
    *open = -(quotes >> 63);
    return quotes;
}

/* Of a word from which '0' has been taken out of each byte: not zero if any byte was no digit. */
static ALWAYS_INLINE uint64_t non_digits(uint64_t word)
{
    return ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
}

/* One to eight digits, a byte each, with zeros in front. */
static ALWAYS_INLINE uint64_t digit_word(const char *digits, size_t count)
{
    return (load_word(digits) ^ EACH_BYTE('0')) << (8 * (WORD - count) & 63);
}

/* The number that such a word of digits spells. */
static ALWAYS_INLINE uint64_t digit_word_value(uint64_t word)
{
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    return (word & UINT32_MAX) * 10000 + (word >> 32);
}
