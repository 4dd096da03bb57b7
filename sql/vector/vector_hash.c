#include "sql/kernels/vector_kernels.h"

enum { PREFETCH_AHEAD = 12 };

void texts_hash(const Text *texts, size_t count, uint64_t *hashes)
{
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count) {
            const Text *later = &texts[i + PREFETCH_AHEAD];
            __builtin_prefetch(text_data(later));
            __builtin_prefetch(text_data(later) + later->length);
        }
        hashes[i] = text_hash(&texts[i]);
    }
}

static void hash_texts(const Vector *vector, uint32_t rows, uint64_t *hashes, Arena *scratch)
{
    const Dictionary *dictionary = vector->dictionary;
    const uint64_t *by_entry = dictionary ? dictionary->hashes : NULL;
    if (dictionary && !by_entry && dictionary->count < rows) {
        uint64_t *computed = arena_alloc(scratch, dictionary->count * sizeof *computed);
        texts_hash(dictionary->entries, dictionary->count, computed);
        by_entry = computed;
    }
    if (by_entry)
        vector_kernels()->gather[LANE_I64](by_entry, vector->values, vector->lane, hashes, rows);
    else
        texts_hash(vector_flatten(vector, rows, scratch).values, rows, hashes);
}

void vector_hash(const Vector *vector, uint32_t rows, uint64_t *hashes, Arena *scratch)
{
    ArenaMark mark = arena_mark(scratch);
    if (vector_is_text(vector))
        hash_texts(vector, rows, hashes, scratch);
    else if (vector->lane == LANE_F64)
        vector_kernels()->hash_reals(vector->values, hashes, rows);
    else
        vector_kernels()->hash[vector->lane](vector->values, hashes, rows);
    arena_rewind(scratch, mark);

    if (vector->nulls)
        for (size_t row = 0; row < rows; row++)
            hashes[row] = vector->nulls[row] ? HASH_OF_NULL : hashes[row];
}

void batch_hash(const Batch *batch, const uint32_t *columns, size_t count, uint64_t *hashes, Arena *scratch)
{
    if (count == 0) {
        memset(hashes, 0, batch->rows * sizeof *hashes);
        return;
    }
    vector_hash(&batch->columns[columns[0]], batch->rows, hashes, scratch);
    for (size_t c = 1; c < count; c++) {
        ArenaMark mark = arena_mark(scratch);
        uint64_t *next = arena_alloc(scratch, batch->rows * sizeof *next);
        vector_hash(&batch->columns[columns[c]], batch->rows, next, scratch);
        vector_kernels()->combine_hashes(hashes, next, batch->rows);
        arena_rewind(scratch, mark);
    }
}

void selections_by_hash(const uint64_t *hashes, uint32_t rows, uint32_t count, Selection *out, Arena *arena)
{
    uint32_t *next = arena_array(arena, uint32_t, count);
    for (size_t row = 0; row < rows; row++)
        next[hash_bucket(hashes[row], count)]++;

    uint16_t *ordered = arena_alloc(arena, rows * sizeof *ordered);
    for (uint32_t bucket = 0, start = 0; bucket < count; start += out[bucket++].count) {
        out[bucket] = (Selection){ordered + start, next[bucket]};
        next[bucket] = start;
    }
    for (size_t row = 0; row < rows; row++)
        ordered[next[hash_bucket(hashes[row], count)]++] = (uint16_t)row;
}
