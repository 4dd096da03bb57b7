/* sql/kernels/set_kernels.h: bitmaps and Bloom filters. A test clears keep[i] for a row that is not in the
 * set, and looks only at rows whose keep[i] is 1. */
#pragma once
#include "sql/kernels/isa.h"

/* The bits of its word that a hash sets in a Bloom filter. The word comes from the hash's high bits. */
static inline uint64_t bloom_bits(uint64_t hash)
{
    return UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63) | UINT64_C(1) << (hash >> 12 & 63) |
           UINT64_C(1) << (hash >> 18 & 63);
}

typedef struct {
    /* Tests bit offsets[i] >> shift. */
    void (*test_bitmap)(const uint64_t *words, unsigned shift, const uint32_t *offsets,
                        uint8_t *restrict keep, size_t n);
    void (*test_bloom)(const uint64_t *words, unsigned shift, const uint64_t *hashes, uint8_t *restrict keep,
                       size_t n);

    /* out[i] = how many bits are set before offsets[i], given that count for the start of each word. */
    void (*rank)(const uint64_t *words, const uint32_t *word_ranks, const uint32_t *offsets,
                 uint32_t *restrict out, size_t n);
} SetKernels;

KERNELS_DECLARE(SetKernels, set_kernels)
