/* sql/exec/sort/threshold_kernels.h: the loops that test a batch against the last row of a top-N. */
#pragma once
#include "sql/kernels/isa.h"
#include "sql/vector/vector.h"

typedef struct {
    /* signs[i] is the sign of values[i] - bound, which the lane holds. */
    void (*compare[INTEGER_LANES])(const void *values, i128 bound, int8_t *restrict signs, size_t n);

    /* Tied rows with the `winning` sign go before; only those with 0 stay tied. */
    void (*decide)(const int8_t *signs, int8_t winning, uint8_t *restrict before, uint8_t *restrict tied,
                   size_t n);
} ThresholdKernels;

KERNELS_DECLARE(ThresholdKernels, threshold_kernels)
