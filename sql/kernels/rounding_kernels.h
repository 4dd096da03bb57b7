/* sql/kernels/rounding_kernels.h: the loops that divide and round. Processors divide doubles many at a
 * time and integers one by one, so integers take part as doubles, which is exact while they are small. */
#pragma once
#include "sql/kernels/isa.h"

typedef enum { ROUND_HALF_AWAY, ROUND_HALF_EVEN, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP } Rounding;

#define SMALL_INTEGER_MAX ((int64_t)1 << 50) /* in magnitude */

typedef struct {
    /* out[i] = a[i] / b[i], all of them small. A divisor of 0 counts as 1. */
    void (*divide_integers)(const int64_t *a, const int64_t *b, Rounding mode, int64_t *restrict out,
                            size_t n);

    /* The same for any dividends but the least, and divisors that fit 32 bits. */
    void (*divide_words)(const int64_t *a, const int64_t *b, Rounding mode, int64_t *restrict out, size_t n);

    /* out[i] is the double nearest to in[i] / unit, a power of ten that fits 64 bits. */
    void (*unscale_words)(const int64_t *in, double unit, double *restrict out, size_t n);

    /* out[i] = first + ((in[i] - origin) >> shift) / divisor, where that dividend is small and not
     * negative. */
    void (*count_steps)(const int64_t *in, int64_t origin, unsigned shift, int64_t divisor, int64_t first,
                        int64_t *restrict out, size_t n);

    /* Sets nulls[i] where b[i] is 0. NULL rows get 0. */
    void (*divide_reals)(const double *a, const double *b, uint8_t *restrict nulls, double *restrict out,
                         size_t n);

    /* To multiples of 1 / unit, or if `coarse` of the unit itself. */
    void (*round_reals)(const double *in, double unit, bool coarse, Rounding mode, double *restrict out,
                        size_t n);

    /* out[i] is the integer nearest to in[i] * unit. doubtful[i] says that a relative `error`, of 1 /
     * SMALL_INTEGER_MAX or more, might make it another; out[i] then means nothing. */
    void (*nearest_integers)(const double *in, double unit, double error, int64_t *restrict out,
                             uint8_t *restrict doubtful, size_t n);

    /* As that, with a unit of 1, no error, and halves away from zero. Only what does not fit is doubtful. */
    void (*nearest_words)(const double *in, int64_t *restrict out, uint8_t *restrict doubtful, size_t n);

    /* out[i] is a[i] / b[i] without its fraction. doubtful[i] says that they are huge, or that moving them by
     * `error` might make it another. Integers are not moved. */
    void (*whole_quotients)(const double *a, const double *b, double error, int64_t *restrict out,
                            uint8_t *restrict doubtful, size_t n);
} RoundingKernels;

KERNELS_DECLARE(RoundingKernels, rounding_kernels)
