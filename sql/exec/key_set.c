#include "sql/exec/key_set.h"
#include "sql/kernels/expression_kernels.h"
#include "sql/kernels/set_kernels.h"

enum {
    DENSE_BITS_PER_ROW = 256,
    COARSE_BITS_PER_ROW = 64,
    BLOOM_BITS_PER_ROW = 12,
    CHEAP_BITS = 1 << 21,     /* so few cost nothing to clear, and stay in cache */
    OVERLAP_WORDS_MAX = 1024, /* looking further costs more than it is likely to save */
};

bool key_set_is_dense(u128 span, size_t rows)
{
    return span <= KEY_SPAN_MAX && span <= MAX(rows * DENSE_BITS_PER_ROW, MIN(CHEAP_BITS, rows * BATCH_ROWS));
}

Status key_set_init(KeySet *set, const Vector *range, size_t rows, Budget *budget, Error *err)
{
    u128 distance = (u128)range->max - (u128)range->min;
    *set = (KeySet){.is_bitmap = lane_is_integer(range->lane) && distance < KEY_SPAN_MAX,
                    .min = range->min,
                    .max = range->max};
    if (set->is_bitmap) {
        /* Sparse keys share bits with their neighbours. Unlike hashing, that keeps the gaps visible. */
        size_t bits_wanted = key_set_is_dense(distance + 1, rows)
                                 ? KEY_SPAN_MAX
                                 : MAX(rows * COARSE_BITS_PER_ROW, CHEAP_BITS / 2);
        while ((distance >> set->shift) >= bits_wanted)
            set->shift++;
        set->word_count = (size_t)(distance >> set->shift) / 64 + 1;
    } else {
        set->word_count = next_power_of_two(MAX(rows * BLOOM_BITS_PER_ROW / 64, 64));
        set->shift = 64 - bit_width(set->word_count - 1);
    }
    return memory_acquire(budget, set->word_count * sizeof(uint64_t), &set->memory, err);
}

void key_set_free(KeySet *set, Budget *budget)
{
    memory_release(budget, &set->memory);
}

static void set_bits(KeySet *set, size_t word, uint64_t bits, bool concurrent)
{
    _Atomic uint64_t *target = (_Atomic uint64_t *)set->memory.data + word;
    uint64_t old = atomic_load_explicit(target, memory_order_relaxed);
    if (!concurrent)
        atomic_store_explicit(target, old | bits, memory_order_relaxed);
    else if (bits & ~old)
        atomic_fetch_or_explicit(target, bits, memory_order_relaxed);
}

/* Keys tend to arrive in order, so neighbours' bits are gathered into one write. */
void key_set_add_offsets(KeySet *set, const uint32_t *offsets, uint32_t rows, bool concurrent)
{
    for (size_t row = 0; row < rows;) {
        size_t word = (offsets[row] >> set->shift) / 64;
        uint64_t bits = 0;
        do
            bits |= UINT64_C(1) << (offsets[row] >> set->shift) % 64;
        while (++row < rows && concurrent && (offsets[row] >> set->shift) / 64 == word);
        set_bits(set, word, bits, concurrent);
    }
}

static const uint32_t *offsets_of(const KeySet *set, const Vector *vector, uint32_t rows, Arena *scratch)
{
    uint32_t *offsets = arena_alloc(scratch, rows * sizeof *offsets);
    expression_kernels()->affine[vector->lane](vector->values, 1, (i128)(0 - (u128)set->min), LANE_I32,
                                               offsets, rows);
    return offsets;
}

static const uint64_t *hashes_of(const Vector *vector, uint32_t rows, Arena *scratch)
{
    uint64_t *hashes = arena_alloc(scratch, rows * sizeof *hashes);
    vector_hash(vector, rows, hashes, scratch);
    return hashes;
}

void key_set_add(KeySet *set, const Vector *vector, uint32_t rows, bool concurrent, Arena *scratch)
{
    Batch values = {vector, 1, rows};
    if (vector->nulls)
        values = batch_compact(&values, mask_inverse(vector->nulls, rows, scratch), scratch);
    if (set->is_bitmap) {
        key_set_add_offsets(set, offsets_of(set, values.columns, values.rows, scratch), values.rows,
                            concurrent);
        return;
    }
    const uint64_t *hashes = hashes_of(values.columns, values.rows, scratch);
    for (size_t row = 0; row < values.rows; row++)
        set_bits(set, hashes[row] >> set->shift, bloom_bits(hashes[row]), concurrent);
}

void key_set_test(const KeySet *set, const Vector *vector, uint32_t rows, uint8_t *keep, Arena *scratch)
{
    if (set->is_bitmap)
        set_kernels()->test_bitmap(set->memory.data, set->shift, offsets_of(set, vector, rows, scratch), keep,
                                   rows);
    else
        set_kernels()->test_bloom(set->memory.data, set->shift, hashes_of(vector, rows, scratch), keep, rows);
}

bool key_set_overlaps(const KeySet *set, i128 min, i128 max)
{
    if (!set->is_bitmap)
        return true;
    if (max < set->min || min > set->max)
        return false;
    size_t first = (size_t)(MAX(min, set->min) - set->min) >> set->shift;
    size_t last = (size_t)(MIN(max, set->max) - set->min) >> set->shift;
    if (last / 64 - first / 64 > OVERLAP_WORDS_MAX)
        return true;
    const uint64_t *words = set->memory.data;
    uint64_t wanted = UINT64_MAX << first % 64;
    for (size_t word = first / 64; word < last / 64; word++, wanted = UINT64_MAX)
        if (words[word] & wanted)
            return true;
    return words[last / 64] & wanted & UINT64_MAX >> (63 - last % 64);
}
