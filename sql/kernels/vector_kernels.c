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
#endif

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

static size_t select_mask(const uint8_t *mask, uint16_t *restrict rows, size_t n)
{
    size_t count = 0;
#ifdef __AVX512VBMI2__
    __m512i numbers = _mm512_set_epi16(31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14,
                                       13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
#endif
    for (size_t at = 0; at < n; at += 64) {
        uint64_t bits = mask_bits(mask + at, n - at);
#ifdef __AVX512VBMI2__
        for (unsigned half = 0; half < 2; half++, bits >>= 32) {
            _mm512_storeu_si512(rows + count, compress(sizeof *rows, bits, numbers));
            count += (size_t)__builtin_popcount((uint32_t)bits);
            numbers = _mm512_add_epi16(numbers, _mm512_set1_epi16(32));
        }
#else
        for (; bits; bits &= bits - 1)
            rows[count++] = (uint16_t)(at + (size_t)__builtin_ctzll(bits));
#endif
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
    .mask_and_not = mask_and_not,
    .mask_not = mask_not,
};
