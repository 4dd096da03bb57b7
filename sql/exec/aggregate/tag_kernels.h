/* sql/exec/aggregate/tag_kernels.h: the hash table of groups. It holds no keys, only a tag for each group:
 * the high half of a hash. No two groups have the same tag; a key that finds its tag taken by another is
 * hashed again. A lookup compares a cache line of tags at once, so its one branch is predictable. */
#pragma once
#include "sql/base/hash.h"
#include "sql/kernels/isa.h"

enum { LINE_TAGS = 8 };

/* Fills from the front, then overflows into the next line. Zeros are empty. */
typedef struct {
    _Alignas(CACHE_LINE) uint32_t tags[LINE_TAGS];
    uint32_t groups[LINE_TAGS];
} TagLine;

/* Callers see to it that it never fills. */
typedef struct {
    TagLine *lines;
    unsigned bits; /* of a line's number */
} TagTable;

static inline uint64_t hash_again(uint64_t hash)
{
    return random_next(&hash);
}

typedef struct {
    /* Gives each row the group with its tag. A row that finds none makes one, numbered from `first` up,
     * and is marked in `fresh`. */
    void (*probe)(TagTable table, const uint64_t *hashes, uint32_t first, uint32_t *restrict groups,
                  uint8_t *restrict fresh, size_t n);

    /* Enters groups whose keys are known to be new, numbered from `first` up. */
    void (*enter)(TagTable table, const uint64_t *hashes, uint32_t first, size_t n);

    void (*copy)(TagTable from, TagTable to);
} TagKernels;

KERNELS_DECLARE(TagKernels, tag_kernels)
