#include "storage/load/text/text_kernels.h"
#include "sql/base/stripes.h"
#include "sql/kernels/mask_bits.h"

static size_t count_byte(Str text, char byte)
{
    size_t count = 0;
    for (size_t at = 0; at < text.length; at += STRIPE)
        count +=
            (size_t)__builtin_popcountll(stripe_matches(text.data + at, byte) & first_bits(text.length - at));
    return count;
}

/* The bytes that follow those of `mask`, from stripe to stripe. */
static ALWAYS_INLINE uint64_t following(uint64_t mask, uint64_t *carry)
{
    uint64_t next = mask << 1 | *carry;
    *carry = mask >> 63;
    return next;
}

static Quoting check_quoting(Str text, Delimiters delimiters)
{
    uint64_t open = 0, field_carry = 1, close_carry = 0, return_carry = 0, stray = 0, doubled = 0;
    size_t records_length = 0;
    for (size_t at = 0; at < text.length; at += STRIPE) {
        const char *stripe = text.data + at;
        uint64_t valid = first_bits(text.length - at);
        uint64_t quotes = stripe_matches(stripe, delimiters.quote), inside = inside_quotes(quotes, &open);
        uint64_t terminators = stripe_matches(stripe, delimiters.terminator) & ~inside & valid;
        uint64_t ends = terminators | (stripe_matches(stripe, delimiters.separator) & ~inside);
        uint64_t after_close = following(quotes & ~inside, &close_carry) & valid;
        uint64_t returns = delimiters.takes_crlf ? stripe_matches(stripe, '\r') & after_close & ~ends : 0;
        stray |= quotes & inside & valid & ~(following(ends, &field_carry) | after_close);
        stray |= after_close & ~(ends | quotes | returns);
        stray |= following(returns, &return_carry) & valid & ~terminators;
        doubled |= after_close & quotes;
        records_length = terminators ? at + bit_width(terminators) : records_length;
    }
    return (Quoting){!stray, doubled != 0, records_length};
}

/* All write several at a time, wanted or not, so that the loop's branch is predictable. */
#ifdef __AVX512VBMI2__
static ALWAYS_INLINE void put_offsets(uint64_t mask, uint32_t base, uint32_t *out)
{
    __m512i positions = _mm512_maskz_compress_epi8(
        mask,
        _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
                         0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100));
    for (int left = __builtin_popcountll(mask); left > 0; left -= 16, out += 16) {
        __m512i widened = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(positions));
        _mm512_storeu_si512(out, _mm512_add_epi32(widened, _mm512_set1_epi32((int)base)));
        positions = _mm512_alignr_epi32(positions, positions, 4);
    }
}
#elif defined(__AVX2__)
static ALWAYS_INLINE void put_offsets(uint64_t mask, uint32_t base, uint32_t *out)
{
    __m256i bases = _mm256_set1_epi32((int)base);
    for (size_t i = 0; i < STRIPE / 8; i++, mask >>= 8) {
        __m256i positions =
            _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)set_bit_positions[(uint8_t)mask]));
        _mm256_storeu_si256((void *)out, _mm256_add_epi32(bases, positions));
        bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
        out += __builtin_popcount((uint8_t)mask);
    }
}
#else
static ALWAYS_INLINE void put_offsets(uint64_t mask, uint32_t base, volatile uint32_t *out)
{
    /* `volatile` keeps gcc from gathering the stores into a vector, which is slower. */
    do {
        for (size_t i = 0; i < 12; i++, mask &= mask - 1)
            *out++ = base + (uint32_t)__builtin_ctzll(mask | UINT64_C(1) << 63);
    } while (mask);
}
#endif

static size_t find_delimiters(Str text, Delimiters delimiters, uint32_t *out)
{
    size_t total = 0;
    uint64_t open = 0;
    for (size_t at = 0; at < text.length; at += STRIPE) {
        const char *stripe = text.data + at;
        uint64_t mask =
            stripe_matches(stripe, delimiters.separator) | stripe_matches(stripe, delimiters.terminator);
        if (delimiters.quote)
            mask &= ~inside_quotes(stripe_matches(stripe, delimiters.quote), &open);
        mask &= first_bits(text.length - at);
        put_offsets(mask, (uint32_t)at + 1, out + total);
        total += (size_t)__builtin_popcountll(mask);
    }
    return total;
}

/* Whether a byte is right depends only on the three before it, so this vectorises. */
static ALWAYS_INLINE bool utf8_holds_from_fourth(const uint8_t *bytes, size_t length)
{
    uint8_t wrong = 0;
    for (size_t i = 3; i < length; i++) {
        uint8_t byte = bytes[i], last = bytes[i - 1];
        uint8_t continues = (last >= 0xC0) | (bytes[i - 2] >= 0xE0) | (bytes[i - 3] >= 0xF0);
        wrong |= continues ^ ((byte & 0xC0) == 0x80);
        wrong |=
            ((byte & 0xFE) == 0xC0) | ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90));
        wrong |= ((last == 0xED) & (byte > 0x9F)) | ((last == 0xF4) & (byte > 0x8F)) | (byte > 0xF4);
    }
    return !wrong;
}

/* The same, but most text is mostly ASCII: this first lists the stretches that are not, and checks those. */
static bool mixed_utf8_holds_from_fourth(const uint8_t *bytes, size_t length)
{
    enum { STRETCH = 32, STRETCHES = 128, CONTEXT = 3 };
    size_t at = 0;
    while (at + CONTEXT + STRETCH <= length) {
        const uint8_t *listed[STRETCHES];
        size_t count = 0;
        for (size_t i = 0; i < STRETCHES && at + CONTEXT + STRETCH <= length; i++, at += STRETCH) {
            uint64_t seen = load_word((const char *)bytes + at + CONTEXT + STRETCH - WORD);
            for (size_t word = 0; word < STRETCH; word += WORD)
                seen |= load_word((const char *)bytes + at + word);
            listed[count] = bytes + at;
            count += (seen & EACH_BYTE(0x80)) != 0;
        }
        for (size_t i = 0; i < count; i++)
            if (!utf8_holds_from_fourth(listed[i], CONTEXT + STRETCH))
                return false;
    }
    return utf8_holds_from_fourth(bytes + at, length - at);
}

static bool is_utf8(Str text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint8_t seen = 0;
    for (size_t i = 0; i < text.length; i++)
        seen |= bytes[i];
    if (seen < 0x80)
        return true;
    uint8_t front[6] = {0}, back[4] = {0};
    size_t edge = MIN(text.length, (size_t)3);
    memcpy(front + 3, bytes, edge);
    memcpy(back + 3 - edge, bytes + text.length - edge, edge);
    return utf8_holds_from_fourth(front, 3 + edge) && mixed_utf8_holds_from_fourth(bytes, text.length) &&
           utf8_holds_from_fourth(back, sizeof back);
}

const TextKernels KERNELS_NAME(text_kernels) = {
    .count_byte = count_byte,
    .is_utf8 = is_utf8,
    .check_quoting = check_quoting,
    .find_delimiters = find_delimiters,
};
