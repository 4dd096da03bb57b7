#include "sql/kernels/expression_kernels.h"
#include <float.h>
#include <math.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#define WRAPPING(x) ((x) + 0U) /* or narrow lanes would be promoted to a signed int */

#define TEMPLATE "sql/kernels/expression_lane.inc"
#include "sql/kernels/integer_lanes.inc"

#undef WRAPPING
#define WRAPPING(x) (x)
#define T double
#define U double
#define NAME(x) x##_f64
#include "sql/kernels/number_lane.inc"

static void multiply_wide(const int32_t *a, const int32_t *b, int64_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (int64_t)a[i] * b[i];
}

static bool all_finite(const double *in, size_t n)
{
    uint64_t faults = 0;
    for (size_t i = 0; i < n; i++)
        faults |= !(fabs(in[i]) <= DBL_MAX);
    return !faults;
}

/* The substring search tests the needle's first and last byte at many positions at once, and compares
 * in full only where both are there. Bit i of a step's result stands for position at + i. */
#if defined(__AVX512BW__)
enum { SEARCH_STEP = 64, SEARCH_POSITIONS_MIN = 1 };

static ALWAYS_INLINE uint64_t search_step(const char *data, size_t *at, size_t positions, Str needle)
{
    __mmask64 valid = _bzhi_u64(UINT64_MAX, (unsigned)MIN(positions - *at, SEARCH_STEP));
    __m512i firsts = _mm512_maskz_loadu_epi8(valid, data + *at);
    __m512i lasts = _mm512_maskz_loadu_epi8(valid, data + *at + needle.length - 1);
    valid = _mm512_mask_cmpeq_epi8_mask(valid, firsts, _mm512_set1_epi8(needle.data[0]));
    return _mm512_mask_cmpeq_epi8_mask(valid, lasts, _mm512_set1_epi8(needle.data[needle.length - 1]));
}
#elif defined(__x86_64__)
enum { SEARCH_STEP = 16, SEARCH_POSITIONS_MIN = SEARCH_STEP };

static ALWAYS_INLINE uint64_t search_step(const char *data, size_t *at, size_t positions, Str needle)
{
    *at = MIN(*at, positions - SEARCH_STEP); /* the last step overlaps the one before */
    __m128i firsts = _mm_loadu_si128((const __m128i *)(data + *at));
    __m128i lasts = _mm_loadu_si128((const __m128i *)(data + *at + needle.length - 1));
    return (uint64_t)_mm_movemask_epi8(
        _mm_and_si128(_mm_cmpeq_epi8(firsts, _mm_set1_epi8(needle.data[0])),
                      _mm_cmpeq_epi8(lasts, _mm_set1_epi8(needle.data[needle.length - 1]))));
}
#else
enum { SEARCH_STEP = 1, SEARCH_POSITIONS_MIN = 1 };

static ALWAYS_INLINE uint64_t search_step(const char *data, const size_t *at, size_t positions, Str needle)
{
    (void)positions;
    return data[*at] == needle.data[0] && data[*at + needle.length - 1] == needle.data[needle.length - 1];
}
#endif

/* A loop, since most candidates differ at once and a call would cost more. */
static ALWAYS_INLINE bool starts_with(const char *data, Str needle)
{
    size_t same = 0;
    while (same < needle.length && data[same] == needle.data[same])
        same++;
    return same == needle.length;
}

static ALWAYS_INLINE const char *search(Str haystack, Str needle)
{
    if (haystack.length < needle.length)
        return NULL;
    size_t positions = haystack.length - needle.length + 1;
    if (positions < SEARCH_POSITIONS_MIN) {
        for (size_t at = 0; at < positions; at++)
            if (starts_with(haystack.data + at, needle))
                return haystack.data + at;
        return NULL;
    }
    for (size_t at = 0; at < positions; at += SEARCH_STEP) {
        for (uint64_t found = search_step(haystack.data, &at, positions, needle); found; found &= found - 1) {
            const char *candidate = haystack.data + at + __builtin_ctzll(found);
            if (starts_with(candidate, needle))
                return candidate;
        }
    }
    return NULL;
}

static inline const char *find(Str haystack, Str needle)
{
    enum { LONG_NEEDLE = 64 }; /* from here on, the C library's linear worst case matters more */
    if (needle.length >= LONG_NEEDLE)
        return memmem(haystack.data, haystack.length, needle.data, needle.length);
    return search(haystack, needle);
}

static void contains(const Text *texts, Str needle, uint8_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = find(text_str(&texts[i]), needle) != NULL;
}

const ExpressionKernels KERNELS_NAME(expression_kernels) = {
    .between = {PER_INTEGER_LANE(between)},
    .equal = {PER_INTEGER_LANE(equal), equal_f64},
    .less = {PER_INTEGER_LANE(less), less_f64},
    .affine = {PER_INTEGER_LANE(affine)},
    .arithmetic = {PER_INTEGER_LANE(arithmetic), arithmetic_f64},
    .multiply_wide = multiply_wide,
    .to_real = {PER_INTEGER_LANE(to_real)},
    .all_finite = all_finite,
    .find = find,
    .contains = contains,
};
