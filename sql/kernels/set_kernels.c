#include "sql/kernels/set_kernels.h"
#ifdef __AVX512BW__
#include <immintrin.h>
#endif

static void test_bitmap(const uint64_t *words, unsigned shift, const uint32_t *offsets,
                        uint8_t *restrict keep, size_t n)
{
    size_t i = 0;
#ifdef __AVX512BW__
    for (; i + 16 <= n; i += 16) {
        __mmask16 wanted = _mm_test_epi8_mask(_mm_loadu_si128((const __m128i *)(keep + i)), _mm_set1_epi8(1));
        __m512i bits = _mm512_srlv_epi32(_mm512_loadu_si512(offsets + i), _mm512_set1_epi32((int)shift));
        __m512i found =
            _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), wanted, _mm512_srli_epi32(bits, 5), words, 4);
        __mmask16 present = _mm512_test_epi32_mask(_mm512_rorv_epi32(found, bits), _mm512_set1_epi32(1));
        _mm_storeu_si128((__m128i *)(keep + i), _mm_maskz_set1_epi8(present, 1));
    }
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
