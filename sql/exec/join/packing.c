#include "sql/exec/join/packing.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

Packing packing_new(const JoinLayout *layout, const Vector *ranges, Arena *arena)
{
    Packing packing = {arena_array(arena, PackedKey, layout->key_count), layout->key_count, 1};

    /* The first key is the most significant, so that input sorted by it stays local. */
    for (size_t k = layout->key_count; k-- > 0;) {
        const Vector *range = &ranges[k];
        bool codes_null = range->nulls && layout->plan->keys.items[k].nulls == NULLS_MATCH;
        u128 distance = (u128)range->max - (u128)range->min;
        packing.keys[k] = (PackedKey){range->min, range->max, codes_null, packing.span};
        if (!lane_is_integer(range->lane) || distance >= INT64_MAX ||
            __builtin_mul_overflow(packing.span, (uint64_t)distance + 1 + codes_null, &packing.span))
            return (Packing){0};
    }
    return packing;
}

static void restrict_to_bounds(const PackedKey *key, const Vector *vector, uint8_t *inside, uint32_t rows,
                               Arena *arena)
{
    const VectorKernels *kernels = vector_kernels();
    if (vector->min >= key->min && vector->max <= key->max && !vector->nulls)
        return;
    uint8_t *possible = vector_between(vector, key->min, key->max, false, rows, arena);
    if (vector->nulls)
        (key->codes_null ? kernels->mask_or : kernels->mask_and_not)(possible, vector->nulls, possible, rows);
    kernels->mask_and(inside, possible, inside, rows);
}

static void *scaled_offsets(const PackedKey *key, const Vector *vector, Lane lane, uint32_t rows,
                            Arena *arena)
{
    void *offsets = arena_alloc(arena, rows * lane_size(lane));
    expression_kernels()->affine[vector->lane](vector->values, key->stride,
                                               (i128)(0 - (u128)key->min * key->stride), lane, offsets, rows);
    if (vector->nulls && key->codes_null) {
        uint64_t code = (uint64_t)(key->max - key->min + 1) * key->stride;
        void *codes = arena_alloc(arena, rows * lane_size(lane));
        vector_kernels()->fill[lane](&code, codes, rows);
        vector_kernels()->blend[lane](codes, vector->nulls, offsets, rows);
    }
    return offsets;
}

const void *packing_apply(const Packing *packing, const Batch *batch, const uint32_t *keys, Lane lane,
                          uint8_t *inside, Arena *arena)
{
    const void *numbers = packing->count ? NULL : arena_zeroed(arena, batch->rows * lane_size(lane));
    for (size_t k = 0; k < packing->count; k++) {
        const Vector *vector = &batch->columns[keys[k]];
        if (inside)
            restrict_to_bounds(&packing->keys[k], vector, inside, batch->rows, arena);
        void *part = scaled_offsets(&packing->keys[k], vector, lane, batch->rows, arena);
        if (numbers) {
            void *sum = arena_alloc(arena, batch->rows * lane_size(lane));
            expression_kernels()->arithmetic[lane](ARITHMETIC_ADD, numbers, part, sum, batch->rows);
            part = sum;
        }
        numbers = part;
    }
    return numbers;
}
