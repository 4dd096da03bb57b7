/* sql/kernels/mask_bits.h: byte masks as words of bits, for *kernels.c files. */
#pragma once
#include "sql/base/base.h"
#ifdef __x86_64__
#include <immintrin.h>
#endif

/* For each byte, where its set bits are, lowest first; in two widths. Filled before main starts. */
extern uint16_t set_bit_positions[256][8];
extern uint8_t set_bit_shuffles[256][8];

/* Bit i is mask[i], for the first MIN(n, 64) bytes. Reads 64. */
static ALWAYS_INLINE uint64_t mask_bits(const uint8_t *mask, size_t n)
{
    uint64_t bits = 0;
#if defined(__AVX512BW__)
    bits = _mm512_test_epi8_mask(_mm512_loadu_si512(mask), _mm512_set1_epi8(1));
#elif defined(__AVX2__)
    for (unsigned at = 0; at < 64; at += 32)
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(
                    _mm256_slli_epi16(_mm256_loadu_si256((const __m256i *)(mask + at)), 7))
                << at;
#else
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t bytes;
        memcpy(&bytes, mask + at, sizeof bytes);
        bits |= (bytes & UINT64_C(0x0101010101010101)) * UINT64_C(0x0102040810204080) >> 56 << at;
    }
#endif
    return n < 64 ? bits & ((UINT64_C(1) << n) - 1) : bits;
}
