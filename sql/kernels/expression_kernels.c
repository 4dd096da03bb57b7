#include "sql/kernels/expression_kernels.h"
#include "sql/base/stripes.h"
#include "sql/kernels/mask_bits.h"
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
enum { SEARCH_STEP = 64, SEARCH_POSITIONS_MIN = 16 };

/* Near the end its quarters overlap, so that most texts take one step, and no loop's end is mispredicted. */
static ALWAYS_INLINE uint64_t search_step(const char *data, size_t *at, size_t positions, Str needle)
{
    size_t last = positions - SEARCH_POSITIONS_MIN;
    uint64_t found = 0;
    *at = MIN(*at, last);
#pragma GCC unroll 4
    for (size_t quarter = 0; quarter < SEARCH_STEP; quarter += SEARCH_POSITIONS_MIN) {
        size_t offset = MIN(quarter, last - *at);
        __m128i firsts = _mm_loadu_si128((const __m128i *)(data + *at + offset));
        __m128i lasts = _mm_loadu_si128((const __m128i *)(data + *at + offset + needle.length - 1));
        found |= (uint64_t)_mm_movemask_epi8(
                     _mm_and_si128(_mm_cmpeq_epi8(firsts, _mm_set1_epi8(needle.data[0])),
                                   _mm_cmpeq_epi8(lasts, _mm_set1_epi8(needle.data[needle.length - 1]))))
                 << offset;
    }
    return found;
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
        for (size_t at = 0; at < positions; at += WORD) {
            const char *data = haystack.data + at;
            uint64_t found = word_matches(load_up_to_word(data, haystack.length - at), needle.data[0]);
            for (found &= first_bits(8 * (positions - at)); found; found &= found - 1)
                if (starts_with(data + __builtin_ctzll(found) / 8, needle))
                    return data + __builtin_ctzll(found) / 8;
        }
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

/* How many texts lie end to end from the first, which is long. Short ones are in their views, but scans
 * leave room for them too, so gaps of just their size are allowed. *bytes spans the long ones. */
static size_t measure_stretch(const Text *texts, size_t n, Str *bytes)
{
    size_t count = 0, size = 0, next = 0;
    for (uintptr_t start = (uintptr_t)texts->pointer; count < n && next - size <= MEMORY_PADDING; count++) {
        size_t is_long = -(size_t)(texts[count].length > TEXT_INLINE);
        if (((uintptr_t)texts[count].tail ^ (start + next)) & is_long)
            break;
        next += texts[count].length;
        size += (next - size) & is_long;
    }
    *bytes = (Str){texts->pointer, size};
    return count;
}

/* As find, for a needle that is probably a long way off. */
static const char *find_far(Str haystack, Str needle)
{
    enum { STEP = 64, NEEDLE_MAX = 64 };
    size_t at = 0, last = needle.length - 1, middle = needle.length / 2;
    for (; last < NEEDLE_MAX && at + STEP + last <= haystack.length; at += STEP) {
        const char *data = haystack.data + at;
        uint8_t likely[STEP];
        __builtin_prefetch(data + KIB);
        for (size_t i = 0; i < STEP; i++)
            likely[i] = (data[i] == needle.data[0]) & (data[i + middle] == needle.data[middle]) &
                        (data[i + last] == needle.data[last]);
        for (uint64_t found = mask_bits(likely, STEP); found; found &= found - 1)
            if (starts_with(data + __builtin_ctzll(found), needle))
                return data + __builtin_ctzll(found);
    }
    return find(str_slice(haystack, at, haystack.length), needle);
}

/* Marks the long texts of a stretch that hold the needle. */
static void search_stretch(const Text *texts, Str bytes, Str needle, uint8_t *out)
{
    const char *found;
    for (size_t row = 0, end = 0;
         end < bytes.length && (found = find_far(str_slice(bytes, end, bytes.length), needle));) {
        size_t at = (size_t)(found - bytes.data);
        while (end <= at)
            end += texts[row++].length;
        out[row - 1] = at + needle.length <= end;
    }
}

/* Tests every position of the view at once, for the needle's first and last byte. */
static ALWAYS_INLINE bool short_contains(const Text *text, Str needle)
{
    if (text->length < needle.length)
        return false;
    uint64_t firsts = stripe_matches(text->bytes, needle.data[0]);
    uint64_t found =
        firsts & stripe_matches(text->bytes, needle.data[needle.length - 1]) >> (needle.length - 1);
    for (found &= first_bits(text->length - needle.length + 1); found; found &= found - 1)
        if (starts_with(text->bytes + __builtin_ctzll(found), needle))
            return true;
    return false;
}

/* One search through many texts keeps vectors full and branches predictable. */
static void contains(const Text *texts, Str needle, uint8_t *restrict out, size_t n)
{
    memset(out, 0, n);
    for (size_t first = 0, count; first < n; first += count) {
        count = 1;
        if (texts[first].length > TEXT_INLINE) {
            Str bytes;
            count = measure_stretch(texts + first, n - first, &bytes);
            search_stretch(texts + first, bytes, needle, out + first);
        }
        for (size_t i = first; i < first + count; i++)
            if (texts[i].length <= TEXT_INLINE)
                out[i] = short_contains(&texts[i], needle);
    }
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
