#include "sql/exec/aggregate/keys.h"
#include "sql/exec/aggregate/aggregate_kernels.h"
#include "sql/kernels/vector_kernels.h"
#include <stdlib.h>

/* A dictionary gets a cache once it has been seen in one row for this many entries. */
enum { ENTRIES_PER_ROW = 32, PREFETCH_AHEAD = 12 };

typedef struct {
    uint64_t dictionary, rows;
    Bytes hashes; /* by entry; 0 until known */
} EntryHashes;

struct KeyHasher {
    Budget *budget;
    size_t key_count;
    EntryHashes caches[];
};

KeyHasher *key_hasher_new(size_t key_count, Budget *budget)
{
    KeyHasher *hasher = heap_new(sizeof *hasher + key_count * sizeof(EntryHashes));
    hasher->budget = budget;
    hasher->key_count = key_count;
    return hasher;
}

void key_hasher_free(KeyHasher *hasher)
{
    for (size_t k = 0; hasher && k < hasher->key_count; k++)
        memory_release(hasher->budget, &hasher->caches[k].hashes);
    free(hasher);
}

static uint64_t *entry_hashes(EntryHashes *cache, const Dictionary *dictionary, uint32_t rows, Budget *budget)
{
    if (cache->dictionary != dictionary->id) {
        memory_release(budget, &cache->hashes);
        *cache = (EntryHashes){.dictionary = dictionary->id};
    }
    cache->rows += rows;
    size_t size = dictionary->count * sizeof(uint64_t);
    if (!cache->hashes.data && cache->rows * ENTRIES_PER_ROW >= dictionary->count &&
        size < budget_available(budget) / 16) {
        cache->hashes = memory_overdraw(budget, size);
        memset(cache->hashes.data, 0, size);
    }
    return cache->hashes.data;
}

static void hash_by_entry(const Vector *vector, uint64_t *by_entry, uint32_t rows, uint64_t *hashes,
                          Arena *scratch)
{
    vector_kernels()->gather[LANE_I64](by_entry, vector->values, vector->lane, hashes, rows);
    uint16_t *unknown = arena_alloc(scratch, rows * sizeof *unknown);
    uint32_t count = 0;
    for (uint32_t row = 0; row < rows; row++) {
        unknown[count] = (uint16_t)row;
        count += hashes[row] == 0;
    }
    Vector codes = vector_select(vector, (Selection){unknown, count}, scratch);
    uint64_t *found = arena_alloc(scratch, count * sizeof *found);
    texts_hash(vector_flatten(&codes, count, scratch).values, count, found);
    for (size_t i = 0; i < count; i++)
        hashes[unknown[i]] = by_entry[(size_t)lane_get(codes.lane, codes.values, i)] = found[i];
}

static void hash_key(KeyHasher *hasher, size_t key, const Vector *vector, uint32_t rows, uint64_t *hashes,
                     Arena *scratch)
{
    uint64_t *by_entry = vector->dictionary && !vector->dictionary->hashes
                             ? entry_hashes(&hasher->caches[key], vector->dictionary, rows, hasher->budget)
                             : NULL;
    if (!by_entry) {
        vector_hash(vector, rows, hashes, scratch);
        return;
    }
    ArenaMark mark = arena_mark(scratch);
    hash_by_entry(vector, by_entry, rows, hashes, scratch);
    arena_rewind(scratch, mark);
    for (size_t row = 0; vector->nulls && row < rows; row++)
        hashes[row] = vector->nulls[row] ? HASH_OF_NULL : hashes[row];
}

uint64_t *keys_hash(KeyHasher *hasher, const Batch *keys, Arena *scratch)
{
    size_t size = keys->rows * sizeof(uint64_t);
    if (keys->column_count == 0)
        return arena_zeroed(scratch, size);
    uint64_t *hashes = arena_alloc(scratch, size);
    hash_key(hasher, 0, &keys->columns[0], keys->rows, hashes, scratch);
    for (size_t k = 1; k < keys->column_count; k++) {
        ArenaMark mark = arena_mark(scratch);
        uint64_t *next = arena_alloc(scratch, size);
        hash_key(hasher, k, &keys->columns[k], keys->rows, next, scratch);
        vector_kernels()->combine_hashes(hashes, next, keys->rows);
        arena_rewind(scratch, mark);
    }
    return hashes;
}

/* The views settle most rows. The bytes of the rest are fetched well before they are compared. */
static void mark_unequal_texts(const Text *left, const Text *right, uint32_t rows, uint8_t *differs,
                               Arena *scratch)
{
    uint16_t *open = arena_alloc(scratch, rows * sizeof *open);
    size_t count = 0;
    for (uint32_t row = 0; row < rows; row++) {
        bool same_head = left[row].head == right[row].head, same_tail = left[row].tail == right[row].tail;
        bool undecided = same_head & !same_tail & (left[row].length > TEXT_INLINE);
        differs[row] |= !(same_head & same_tail) & !undecided;
        open[count] = (uint16_t)row;
        count += undecided;
    }
    for (size_t i = 0; i < count; i++) {
        size_t later = open[MIN(i + PREFETCH_AHEAD, count - 1)], row = open[i];
        __builtin_prefetch(left[later].pointer);
        __builtin_prefetch(left[later].pointer + left[later].length);
        __builtin_prefetch(right[later].pointer);
        __builtin_prefetch(right[later].pointer + left[later].length);
        differs[row] |= memcmp(left[row].pointer, right[row].pointer, left[row].length) != 0;
    }
}

static void mark_unequal_slots(const Vector *left, const Vector *right, uint32_t rows, uint8_t *differs,
                               Arena *scratch)
{
    bool by_code = left->dictionary && left->dictionary == right->dictionary && left->dictionary->distinct;
    if (vector_is_text(left) && !by_code) {
        mark_unequal_texts(vector_flatten(left, rows, scratch).values,
                           vector_flatten(right, rows, scratch).values, rows, differs, scratch);
        return;
    }
    Lane lane = MAX(left->lane, right->lane);
    const void *a = vector_in_lane(left, lane, rows, scratch).values,
               *b = vector_in_lane(right, lane, rows, scratch).values;
    if (lane == LANE_F64)
        for (size_t row = 0; row < rows; row++)
            differs[row] |= ((const double *)a)[row] != ((const double *)b)[row];
    else if (lane == LANE_I128)
        for (size_t row = 0; row < rows; row++)
            differs[row] |= ((const i128 *)a)[row] != ((const i128 *)b)[row];
    else
        aggregate_kernels()->mark_unequal[lane](a, b, differs, rows);
}

void keys_mark_unequal(const Vector *left, const Vector *right, uint32_t rows, uint8_t *differs,
                       Arena *scratch)
{
    ArenaMark mark = arena_mark(scratch);
    const uint8_t *either_null = mask_union(left->nulls, right->nulls, rows, scratch);
    uint8_t *by_slot = either_null ? arena_zeroed(scratch, rows) : differs;
    mark_unequal_slots(left, right, rows, by_slot, scratch);
    if (either_null) {
        vector_kernels()->mask_and_not(by_slot, either_null, by_slot, rows);
        vector_kernels()->mask_or(differs, by_slot, differs, rows);
        if (left->nulls && right->nulls)
            aggregate_kernels()->mark_unequal[LANE_I8](left->nulls, right->nulls, differs, rows);
        else
            vector_kernels()->mask_or(differs, either_null, differs, rows);
    }
    arena_rewind(scratch, mark);
}

void keys_mark_changes(const Vector *vector, size_t from, uint32_t rows, uint8_t *differs, Arena *scratch)
{
    Vector earlier = vector_slice(vector, from - 1), later = vector_slice(vector, from);
    keys_mark_unequal(&earlier, &later, rows, differs, scratch);
}
