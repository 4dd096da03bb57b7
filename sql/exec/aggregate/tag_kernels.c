#include "sql/exec/aggregate/tag_kernels.h"
#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { PREFETCH_AHEAD = 24 };

static inline uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1;
}

static inline size_t home_of(TagTable table, uint32_t tag)
{
    return (uint64_t)tag >> (32 - table.bits);
}

typedef struct {
    uint32_t group;
    bool is_new;
} Claim;

/* Finds the tag in the line, or gives the first empty place to `group`. False if the line is full of
 * others. */
#ifdef __AVX2__
static ALWAYS_INLINE bool claim_in_line(TagLine *line, uint32_t tag, uint32_t group, Claim *out)
{
    static const int32_t one_lane[2 * LINE_TAGS] = {[LINE_TAGS] = -1};
    __m256i *tags = (__m256i *)line->tags, *groups = (__m256i *)line->groups;
    __m256i wanted = _mm256_set1_epi32((int)tag), empty = _mm256_cmpeq_epi32(*tags, _mm256_setzero_si256());
    unsigned hits = (unsigned)_mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(*tags, wanted));
    unsigned places = hits | (unsigned)_mm256_movemask_ps((__m256)empty);
    if (UNLIKELY(places == 0))
        return false;
    /* Whole registers are stored, since the next load of one could not be served from a narrower store. */
    size_t at = _tzcnt_u32(places);
    __m256i filled = _mm256_loadu_si256((const __m256i *)(one_lane + LINE_TAGS - at)) & empty;
    *tags |= filled & wanted;
    *groups |= filled & _mm256_set1_epi32((int)group);
    *out = (Claim){line->groups[at], hits == 0};
    return true;
}
#else
static ALWAYS_INLINE bool claim_in_line(TagLine *line, uint32_t tag, uint32_t group, Claim *out)
{
    size_t at = 0;
    while (line->tags[at] != 0 && line->tags[at] != tag)
        if (++at == LINE_TAGS)
            return false;
    out->is_new = line->tags[at] == 0;
    out->group = line->groups[at] = out->is_new ? group : line->groups[at];
    line->tags[at] = tag;
    return true;
}
#endif

static ALWAYS_INLINE Claim claim(TagTable table, uint32_t tag, uint32_t group)
{
    Claim result;
    size_t at = home_of(table, tag);
    while (!claim_in_line(&table.lines[at], tag, group, &result))
        at = (at + 1) & (((size_t)1 << table.bits) - 1);
    return result;
}

static ALWAYS_INLINE void prefetch_for(TagTable table, const uint64_t *hashes, size_t row, size_t n)
{
    if (row + PREFETCH_AHEAD < n)
        __builtin_prefetch(&table.lines[home_of(table, tag_of(hashes[row + PREFETCH_AHEAD]))]);
}

/* No store's address depends on a load, so that the next row's loads need not wait to learn it. */
static void probe(TagTable table, const uint64_t *hashes, uint32_t first, uint32_t *restrict groups,
                  uint8_t *restrict fresh, size_t n)
{
    for (size_t row = 0; row < n; row++) {
        prefetch_for(table, hashes, row, n);
        Claim claimed = claim(table, tag_of(hashes[row]), first);
        groups[row] = claimed.group;
        fresh[row] = claimed.is_new;
        first += claimed.is_new;
    }
}

static void enter(TagTable table, const uint64_t *hashes, uint32_t first, size_t n)
{
    for (uint32_t row = 0; row < n; row++) {
        prefetch_for(table, hashes, row, n);
        for (uint64_t hash = hashes[row]; !claim(table, tag_of(hash), first + row).is_new;)
            hash = hash_again(hash);
    }
}

static void copy(TagTable from, TagTable to)
{
    for (const TagLine *line = from.lines; line < from.lines + ((size_t)1 << from.bits); line++)
        for (size_t i = 0; i < LINE_TAGS && line->tags[i]; i++)
            claim(to, line->tags[i], line->groups[i]);
}

const TagKernels KERNELS_NAME(tag_kernels) = {.probe = probe, .enter = enter, .copy = copy};
