/* sql/kernels/math_kernels.h: functions of doubles whose results are exact, and so the same for every
 * instruction set. */
#pragma once
#include "sql/kernels/isa.h"

typedef struct {
    void (*magnitudes)(const double *in, double *restrict out, size_t n);
    void (*square_roots)(const double *in, double *restrict out, size_t n);
    void (*signs)(const double *in, int8_t *restrict out, size_t n);

    /* As fmod, so NaN where b[i] is 0. */
    void (*remainders)(const double *a, const double *b, double *restrict out, size_t n);

    /* Each value, or the nearest that a FLOAT holds; infinite if there is none. */
    void (*nearest_floats)(const double *in, double *restrict out, size_t n);

    /* Makes results fit for a vector: NaN sets nulls[i], and NULL rows and -0.0 become 0. False if one is
     * infinite. */
    bool (*settle)(double *restrict values, uint8_t *restrict nulls, size_t n);
} MathKernels;

KERNELS_DECLARE(MathKernels, math_kernels)
