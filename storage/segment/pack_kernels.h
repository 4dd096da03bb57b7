/* storage/segment/pack_kernels.h: the loops that pack, unpack and test a block's offsets. Offsets are
 * unsigned, in the lanes LANE_I8 to LANE_I64, and arithmetic on them wraps. Counts are at most
 * BLOCK_ROWS, and every array of offsets has room for BLOCK_OVERRUN bytes more. */
#pragma once
#include "sql/kernels/isa.h"
#include "storage/segment/format.h"

enum { OFFSET_LANES = LANE_I64 + 1, BLOCK_OVERRUN = 64 * sizeof(uint64_t) };

/* Room for one block's offsets in any lane. */
typedef struct {
    _Alignas(STRIPE_BYTES) unsigned char bytes[BLOCK_ROWS * sizeof(uint64_t) + BLOCK_OVERRUN];
} Offsets;

/* Where the bytes of up to 8 rows come from, by lane and by which rows after the first start a run. Filled
 * before main starts. */
typedef uint8_t RunShuffle[16];
extern RunShuffle run_shuffles[OFFSET_LANES][128];

typedef struct {
    /* Writes packed_bytes(lane, count, bits) bytes. */
    void (*pack)(const uint64_t *numbers, size_t count, unsigned bits, void *packed);
    void (*unpack)(const void *packed, size_t count, unsigned bits, uint64_t add, void *out);

    /* out[i] is number positions[i]: of those packed, and of those in an array. */
    void (*fetch)(const void *packed, unsigned bits, const uint16_t *positions, size_t count, void *out);
    void (*pick)(const void *offsets, const uint16_t *positions, size_t count, void *out);

    /* Replaces each number by `start` plus the sum of all up to and including it. */
    void (*accumulate)(void *numbers, size_t count, uint64_t start);
    void (*expand_runs)(const void *runs, const uint64_t *starts, size_t count, void *out);

    /* out[i] = base + factor * offsets[i], in a lane that is at least as wide. */
    void (*widen[OFFSET_LANES])(const void *offsets, size_t count, uint64_t base, uint64_t factor, void *out);

    /* pass[i] = offsets[i] - low <= span */
    void (*test_range)(const void *offsets, size_t count, uint64_t low, uint64_t span, uint8_t *pass);
} LaneKernels;

typedef struct {
    int64_t min, max;
    size_t runs;
    bool rising; /* no value is less than the one before */
} Shape;

typedef struct {
    const LaneKernels *lanes[OFFSET_LANES];
    Shape (*measure)(const int64_t *values, size_t count);

    /* Between a bit and a byte per row. Both round `count` up to 8. */
    void (*spread_bits)(const uint8_t *bitmap, size_t count, uint8_t *mask);
    void (*gather_bits)(const uint8_t *mask, size_t count, uint8_t *bitmap);

    void (*decode_reals)(const ColumnHeader *column, const int64_t *stored, size_t count, double *out);
} PackKernels;

KERNELS_DECLARE(PackKernels, pack_kernels)
