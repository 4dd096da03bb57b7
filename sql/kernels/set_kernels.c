#include "sql/kernels/set_kernels.h"
#ifdef __AVX2__
#include <immintrin.h>

enum { LANES = 8, VECTORS = 4, STEP = LANES * VECTORS };

/* Loads and blends, which beat the gather instruction on most processors. */
static ALWAYS_INLINE __m256i fetch_words(const int32_t *words, const uint32_t *at)
{
    __m256i pairs[LANES / 2];
    pairs[0] = _mm256_blend_epi32(_mm256_set1_epi32(words[at[0]]), _mm256_set1_epi32(words[at[1]]), 0x02);
    pairs[1] = _mm256_blend_epi32(_mm256_set1_epi32(words[at[2]]), _mm256_set1_epi32(words[at[3]]), 0x08);
    pairs[2] = _mm256_blend_epi32(_mm256_set1_epi32(words[at[4]]), _mm256_set1_epi32(words[at[5]]), 0x20);
    pairs[3] = _mm256_blend_epi32(_mm256_set1_epi32(words[at[6]]), _mm256_set1_epi32(words[at[7]]), 0x80);
    return _mm256_blend_epi32(_mm256_blend_epi32(pairs[0], pairs[1], 0x0c),
                              _mm256_blend_epi32(pairs[2], pairs[3], 0xc0), 0xf0);
}

/* Where neighbouring rows have neighbouring keys, their words lie in one vector, and one load serves all. */
static ALWAYS_INLINE void test_step(const int32_t *words, __m128i shift, const uint32_t *offsets,
                                    uint8_t *keep)
{
    __m256i bits[VECTORS], found[VECTORS], strays = _mm256_setzero_si256();
    __m256i at[VECTORS], distances[VECTORS];
    for (size_t v = 0; v < VECTORS; v++) {
        __m256i wanted = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(keep + v * LANES)));
        __m256i offset = _mm256_loadu_si256((const __m256i *)(offsets + v * LANES));
        bits[v] = _mm256_sign_epi32(_mm256_srl_epi32(offset, shift), wanted);
        at[v] = _mm256_srli_epi32(bits[v], 5);
        distances[v] = _mm256_sub_epi32(at[v], _mm256_broadcastd_epi32(_mm256_castsi256_si128(at[v])));
        strays = _mm256_or_si256(strays, distances[v]);
    }
    if (_mm256_testz_si256(strays, _mm256_set1_epi32(-LANES))) {
        for (size_t v = 0; v < VECTORS; v++) {
            const int32_t *window = words + _mm256_cvtsi256_si32(at[v]);
            found[v] = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)window), distances[v]);
        }
    } else {
        uint32_t listed[STEP];
        memcpy(listed, at, sizeof listed);
        __asm__("" : "+m"(listed)); /* reloading is quicker than extracting lanes */
        for (size_t v = 0; v < VECTORS; v++)
            found[v] = fetch_words(words, listed + v * LANES);
    }
    for (size_t v = 0; v < VECTORS; v++)
        found[v] = _mm256_sllv_epi32(found[v], _mm256_andnot_si256(bits[v], _mm256_set1_epi32(31)));
    __m256i signs =
        _mm256_packs_epi16(_mm256_packs_epi32(found[0], found[1]), _mm256_packs_epi32(found[2], found[3]));
    signs = _mm256_permutevar8x32_epi32(signs, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    __m256i present = _mm256_cmpgt_epi8(_mm256_setzero_si256(), signs);
    _mm256_storeu_si256((__m256i *)keep,
                        _mm256_and_si256(present, _mm256_loadu_si256((const __m256i *)keep)));
}
#endif

static void test_bitmap(const uint64_t *words, unsigned shift, const uint32_t *offsets,
                        uint8_t *restrict keep, size_t n)
{
    size_t i = 0;
#ifdef __AVX2__
    for (; i + STEP <= n; i += STEP)
        test_step((const int32_t *)words, _mm_cvtsi32_si128((int)shift), offsets + i, keep + i);
#endif
    for (; i < n; i++) {
        uint32_t bit = offsets[i] >> shift & (0U - keep[i]);
        keep[i] &= (uint8_t)(words[bit / 64] >> bit % 64);
    }
}

static void test_bloom(const uint64_t *words, unsigned shift, const uint64_t *hashes, uint8_t *restrict keep,
                       size_t n)
{
    for (size_t i = 0; i < n; i++)
        keep[i] &= (bloom_bits(hashes[i]) & ~words[hashes[i] >> shift]) == 0;
}

static void rank(const uint64_t *words, const uint32_t *word_ranks, const uint32_t *offsets,
                 uint32_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        uint32_t word = offsets[i] / 64;
        out[i] =
            word_ranks[word] + (uint32_t)__builtin_popcountll(words[word] & ~(UINT64_MAX << offsets[i] % 64));
    }
}

const SetKernels KERNELS_NAME(set_kernels) = {
    .test_bitmap = test_bitmap, .test_bloom = test_bloom, .rank = rank};
