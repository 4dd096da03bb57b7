/* sql/kernels/expression_kernels.h: comparison and arithmetic loops. Comparisons write a mask, which
 * `flip` (0 or 1) inverts. Integer arithmetic wraps: callers prove from bounds that the result fits its
 * lane, and then it does not matter whether the operands did. */
#pragma once
#include "sql/kernels/isa.h"
#include "sql/vector/vector.h"

typedef enum { ARITHMETIC_ADD, ARITHMETIC_SUBTRACT, ARITHMETIC_MULTIPLY } Arithmetic;

typedef void CompareKernel(const void *a, const void *b, uint8_t flip, uint8_t *restrict out, size_t n);

typedef struct {
    /* low <= in[i] <= high, with both limits inside the lane's range and in order. */
    void (*between[INTEGER_LANES])(const void *in, i128 low, i128 high, uint8_t flip, uint8_t *restrict out,
                                   size_t n);
    CompareKernel *equal[LANE_F64 + 1], *less[LANE_F64 + 1];

    /* out[i] = in[i] * factor + offset, in the lane `to`. */
    void (*affine[INTEGER_LANES])(const void *in, i128 factor, i128 offset, Lane to, void *restrict out,
                                  size_t n);
    void (*arithmetic[LANE_F64 + 1])(Arithmetic op, const void *a, const void *b, void *restrict out,
                                     size_t n);
    void (*multiply_wide)(const int32_t *a, const int32_t *b, int64_t *restrict out, size_t n);
    void (*to_real[INTEGER_LANES])(const void *in, double divisor, double *restrict out, size_t n);
    bool (*all_finite)(const double *in, size_t n);

    /* The first `needle` (not empty) in `haystack`, or NULL. Reads nothing outside the two. */
    const char *(*find)(Str haystack, Str needle);

    /* out[i] = whether texts[i] contains `needle` (not empty). Reads MEMORY_PADDING bytes past `texts`. */
    void (*contains)(const Text *texts, Str needle, uint8_t *restrict out, size_t n);
} ExpressionKernels;

KERNELS_DECLARE(ExpressionKernels, expression_kernels)
