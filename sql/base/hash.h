/* sql/base/hash.h: hashes and checksums. Rows are placed in shards by these, so their results are
 * part of the stored format and never change. All bits of a result are usable. */
#pragma once
#include "sql/base/base.h"

#define HASH_OF_NULL UINT64_C(0x6a09e667f3bcc909)

static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ (value >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    value = (value ^ (value >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ (value >> 32);
}

/* Agrees with hash_u64 on every value that fits 64 bits. */
static inline uint64_t hash_i128(i128 value)
{
    uint64_t low = (uint64_t)value, high = (uint64_t)(value >> 64) - (uint64_t)((int64_t)low >> 63);
    return hash_u64(low ^ hash_u64(high));
}

static inline uint64_t hash_combine(uint64_t first, uint64_t second)
{
    return (first * UINT64_C(0x9e3779b97f4a7c15)) ^ (first >> 29) ^ second;
}

/* XXH3; also the checksum of files and pages. */
uint64_t hash_bytes(const void *data, size_t size);

/* Maps a hash evenly onto [0, count) by its low half, leaving the high half for hash tables. */
static inline uint32_t hash_bucket(uint64_t hash, uint32_t count)
{
    return (uint32_t)((hash & UINT32_MAX) * count >> 32);
}

/* SplitMix-style generator for sampling and seeded tests. Not for secrets. */
static inline uint64_t random_next(uint64_t *state)
{
    return hash_u64(*state += UINT64_C(0x9e3779b97f4a7c15));
}
