#include "sql/kernels/vector_kernels.h"
#include "sql/kernels/mask_bits.h"

#ifdef __AVX512VBMI2__
static ALWAYS_INLINE __m512i compress(size_t size, uint64_t bits, __m512i values)
{
    return size == 1   ? _mm512_maskz_compress_epi8(bits, values)
           : size == 2 ? _mm512_maskz_compress_epi16((__mmask32)bits, values)
           : size == 4 ? _mm512_maskz_compress_epi32((__mmask16)bits, values)
                       : _mm512_maskz_compress_epi64((__mmask8)bits, values);
}
#elif defined(__AVX2__)
/* Packs those of 8 values of up to 4 bytes whose bits are set; it writes 8. */
static ALWAYS_INLINE void compress_eight(size_t size, uint8_t bits, const void *in, void *out)
{
    __m128i from = _mm_loadu_si64(set_bit_shuffles[bits]);
    if (size == 1) {
        _mm_storeu_si64(out, _mm_shuffle_epi8(_mm_loadu_si64(in), from));
    } else if (size == 2) {
        __m128i words = _mm_loadu_si128((const __m128i *)set_bit_positions[bits]);
        __m128i pairs = _mm_add_epi16(_mm_mullo_epi16(words, _mm_set1_epi16(0x0202)), _mm_set1_epi16(0x0100));
        _mm_storeu_si128(out, _mm_shuffle_epi8(_mm_loadu_si128(in), pairs));
    } else {
        _mm256_storeu_si256(out,
                            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(in), _mm256_cvtepu8_epi32(from)));
    }
}
#endif

enum { FEW_BITS = 4 }; /* of 64 */

#define TEMPLATE "sql/kernels/vector_lane.inc"
#include "sql/kernels/integer_lanes.inc"

static void look_up_bytes(const uint8_t *table, size_t count, const uint8_t *codes, uint8_t *restrict out,
                          size_t n)
{
    size_t at = 0;
#if defined(__AVX512VBMI2__)
    __m512i low = _mm512_loadu_si512(table), high = count > 64 ? _mm512_loadu_si512(table + 64) : low;
    for (; at + 64 <= n; at += 64)
        _mm512_storeu_si512(out + at, _mm512_permutex2var_epi8(low, _mm512_loadu_si512(codes + at), high));
#elif defined(__AVX2__)
    __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
    for (; count <= 16 && at + 32 <= n; at += 32)
        _mm256_storeu_si256((__m256i *)(out + at),
                            _mm256_shuffle_epi8(entries, _mm256_loadu_si256((const __m256i *)(codes + at))));
#else
    (void)count;
#endif
    gather_i8(table, codes + at, LANE_I8, out + at, n - at);
}

static void hash_reals(const double *in, uint64_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double value = in[i] + 0.0; /* turns -0.0 into 0.0 */
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        out[i] = hash_u64(bits);
    }
}

static void combine_hashes(uint64_t *restrict hashes, const uint64_t *next, size_t n)
{
    for (size_t i = 0; i < n; i++)
        hashes[i] = hash_combine(hashes[i], next[i]);
}

static size_t count_mask(const uint8_t *mask, size_t n)
{
    size_t count = 0;
    for (size_t at = 0; at < n; at += 64)
        count += (size_t)__builtin_popcountll(mask_bits(mask + at, n - at));
    return count;
}

/* Each of these lists the rows from `first` whose bits are set, and may write 32 entries too many. */

static ALWAYS_INLINE void select_many(uint64_t bits, size_t first, uint16_t *rows)
{
#ifdef __AVX512VBMI2__
    __m512i numbers = _mm512_set_epi16(31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14,
                                       13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    for (size_t part = 0; part < 64; part += 32) {
        __m512i some = _mm512_add_epi16(numbers, _mm512_set1_epi16((short)(first + part)));
        _mm512_storeu_si512(rows, compress(sizeof *rows, bits >> part, some));
        rows += __builtin_popcount((uint32_t)(bits >> part));
    }
#else
    typedef uint16_t EightRows __attribute__((vector_size(16), aligned(2), may_alias));
    EightRows base = (EightRows){0} + (uint16_t)first;
#pragma GCC unroll 8
    for (size_t part = 0; part < 64; part += 8, base += 8) {
        uint8_t some = (uint8_t)(bits >> part);
        *(EightRows *)rows = *(const EightRows *)set_bit_positions[some] + base;
        rows += __builtin_popcount(some);
    }
#endif
}

/* Writes FEW_BITS rows whatever their number, which a branch could not predict. */
static ALWAYS_INLINE void select_few(uint64_t bits, size_t first, uint16_t *rows)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < FEW_BITS; i++, bits &= bits - 1)
        rows[i] = (uint16_t)(first + (size_t)__builtin_ctzll(bits | UINT64_C(1) << 63));
}

static size_t select_mask(const uint8_t *mask, uint16_t *restrict rows, size_t n)
{
    size_t count = 0;
    for (size_t at = 0; at < n; at += 64) {
        uint64_t bits = mask_bits(mask + at, n - at);
        size_t set = (size_t)__builtin_popcountll(bits);
        /* Judging by the rows so far too keeps this predictable at every density. */
        if (set > FEW_BITS || count * 24 > at)
            select_many(bits, at, rows + count);
        else if (count * 1024 > at || set > 0)
            select_few(bits, at, rows + count);
        count += set;
    }
    return count;
}

static void mask_or(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = a[i] | b[i];
}

static void mask_and(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = a[i] & b[i];
}

/* Counts in bytes, which are added up before they can overflow. */
static size_t mask_and_count(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n)
{
    enum { STEP = 64 };
    size_t count = 0, at = 0;
    while (n - at >= STEP) {
        uint8_t sums[STEP] = {0};
        for (size_t turns = MIN((n - at) / STEP, UINT8_MAX); turns > 0; turns--, at += STEP) {
#pragma GCC ivdep
            for (size_t i = 0; i < STEP; i++)
                sums[i] += out[at + i] = a[at + i] & b[at + i];
        }
        for (size_t i = 0; i < STEP; i++)
            count += sums[i];
    }
    for (; at < n; at++)
        count += out[at] = a[at] & b[at];
    return count;
}

static void mask_and_not(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = a[i] & (b[i] ^ 1);
}

static void mask_not(const uint8_t *a, uint8_t *out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = a[i] ^ 1;
}

const VectorKernels KERNELS_NAME(vector_kernels) = {
    .convert = {PER_INTEGER_LANE(convert)},
    .bounds = {PER_INTEGER_LANE(bounds)},
    .hash = {PER_INTEGER_LANE(hash_all)},
    .hash_reals = hash_reals,
    .fill = {PER_INTEGER_LANE(fill)},
    .gather = {PER_INTEGER_LANE(gather)},
    .scatter = {PER_INTEGER_LANE(scatter)},
    .look_up_bytes = look_up_bytes,
    .blend = {PER_INTEGER_LANE(blend)},
    .compact = {PER_INTEGER_LANE(compact)},
    .combine_hashes = combine_hashes,
    .mask_count = count_mask,
    .mask_select = select_mask,
    .mask_or = mask_or,
    .mask_and = mask_and,
    .mask_and_count = mask_and_count,
    .mask_and_not = mask_and_not,
    .mask_not = mask_not,
};
