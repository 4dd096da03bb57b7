/* sql/kernels/vector_kernels.h: the loops that move, convert and hash lanes, and those on masks.
 * Tables are indexed by integer lane; reals and texts move as the lane of their size (moving_lane). */
#pragma once
#include "sql/kernels/isa.h"
#include "sql/vector/vector.h"

/* compact and mask_select may write this many bytes past their last row. */
enum { KERNEL_OVERRUN = 64 };

typedef struct {
    void (*convert[INTEGER_LANES])(const void *in, Lane to, void *restrict out, size_t n);
    void (*bounds[INTEGER_LANES])(const void *in, size_t n, i128 *min, i128 *max); /* n > 0 */
    void (*hash[INTEGER_LANES])(const void *in, uint64_t *restrict out, size_t n);
    void (*hash_reals)(const double *in, uint64_t *restrict out, size_t n);
    void (*fill[INTEGER_LANES])(const void *value, void *restrict out, size_t n);

    /* out[i] = in[rows[i]], with `rows` unsigned and as wide as `row_lane` (up to LANE_I32). */
    void (*gather[INTEGER_LANES])(const void *in, const void *rows, Lane row_lane, void *restrict out,
                                  size_t n);

    /* out[rows[i]] = in[i] */
    void (*scatter[INTEGER_LANES])(const void *in, const uint32_t *rows, void *restrict out, size_t n);

    /* A gather of bytes, from a table of up to 128. */
    void (*look_up_bytes)(const uint8_t *table, size_t count, const uint8_t *codes, uint8_t *restrict out,
                          size_t n);

    /* out[i] = take[i] ? in[i] : out[i] */
    void (*blend[INTEGER_LANES])(const void *in, const uint8_t *take, void *restrict out, size_t n);

    void (*compact[INTEGER_LANES])(const void *in, const uint8_t *keep, void *restrict out, size_t n);

    void (*combine_hashes)(uint64_t *restrict hashes, const uint64_t *next, size_t n);
    size_t (*mask_count)(const uint8_t *mask, size_t n);
    size_t (*mask_select)(const uint8_t *mask, uint16_t *restrict rows, size_t n);

    /* `out` may be either input. */
    void (*mask_or)(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n);
    void (*mask_and)(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n);
    size_t (*mask_and_count)(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n);
    void (*mask_and_not)(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t n);
    void (*mask_not)(const uint8_t *a, uint8_t *out, size_t n);
} VectorKernels;

KERNELS_DECLARE(VectorKernels, vector_kernels)

static inline Lane moving_lane(Lane lane)
{
    return lane == LANE_F64 ? LANE_I64 : lane == LANE_TEXT ? LANE_I128 : lane;
}
