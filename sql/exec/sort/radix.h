/* sql/exec/sort/radix.h: sorting plain 64-bit entries, and the steps of one pass by radix. Any thread. */
#pragma once
#include "sql/base/base.h"

/* For as many as fit the cache. `spare` has room for them too. */
void radix_sort(uint64_t *entries, uint64_t *spare, size_t count);

/* A digit is the bits from `shift` up, and has `digits` values: a power of two. */

/* Where the highest `bits` of those that differ begin. */
static inline unsigned digit_shift(uint64_t differing, unsigned bits)
{
    return MAX(bit_width(differing), bits) - bits;
}

static inline void count_digits(const uint64_t *entries, size_t count, unsigned shift, size_t digits,
                                uint32_t *counts)
{
    for (size_t i = 0; i < count; i++)
        counts[entries[i] >> shift & (digits - 1)]++;
}

/* Returns the greatest count. */
static inline uint32_t counts_to_offsets(uint32_t *counts, size_t digits, uint32_t offset)
{
    uint32_t greatest = 0;
    for (size_t digit = 0; digit < digits; digit++) {
        uint32_t count = counts[digit];
        counts[digit] = offset;
        offset += count;
        greatest = MAX(greatest, count);
    }
    return greatest;
}

/* Leaves each offset at the end of its digit's entries. */
static inline void scatter(const uint64_t *entries, size_t count, unsigned shift, size_t digits,
                           uint32_t *offsets, uint64_t *out)
{
    for (size_t i = 0; i < count; i++)
        out[offsets[entries[i] >> shift & (digits - 1)]++] = entries[i];
}
