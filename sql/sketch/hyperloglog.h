/* sql/sketch/hyperloglog.h: estimates how many distinct hashes were seen, in 2^precision one-byte
 * registers that the caller owns and zeroes. The precision is at least 7, and the standard error is 1.04 /
 * sqrt(2^precision). */
#pragma once
#include "sql/base/codec.h"

static inline void hll_add(uint8_t *registers, unsigned precision, uint64_t hash)
{
    uint64_t rest = hash << precision | (uint64_t)1 << (precision - 1);
    uint8_t *slot = &registers[hash >> (64 - precision)];
    if (UNLIKELY(rest <= UINT64_MAX >> *slot)) /* at least *slot leading zeros */
        *slot = (uint8_t)(__builtin_clzll(rest) + 1);
}

/* The same, but quicker while most hashes still change a register. */
static inline void hll_add_sparse(uint8_t *registers, unsigned precision, uint64_t hash)
{
    uint8_t *slot = &registers[hash >> (64 - precision)];
    uint8_t rank = (uint8_t)(__builtin_clzll(hash << precision | (uint64_t)1 << (precision - 1)) + 1);
    *slot = MAX(*slot, rank);
}

void hll_merge(uint8_t *into, const uint8_t *from, unsigned precision);
double hll_estimate(const uint8_t *registers, unsigned precision);

/* Takes a few bytes per register that is set, and never much over a byte per register. */
void hll_codec(Codec *codec, uint8_t *registers, unsigned precision);
