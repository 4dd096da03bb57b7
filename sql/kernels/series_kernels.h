/* sql/kernels/series_kernels.h: the functions that libm is slowest at, mostly as Taylor series, without
 * branches. They err by under a unit in the last place. Only exactly rounded operations are used, so every
 * row and every instruction set gets the same result. Arguments are finite; outside its domain a function is
 * NaN. */
#pragma once
#include "sql/kernels/isa.h"

typedef void RealKernel(const double *in, double *restrict out, size_t n);

typedef struct {
    RealKernel *sines, *cosines, *arc_sines, *arc_cosines, *arc_tangents, *hyperbolic_tangents;
    RealKernel *decimal_logs; /* exact for powers of ten */
    RealKernel *cube_roots;   /* exact for cubes; only as good as libm beyond 2^900 and 2^-900 */
} SeriesKernels;

KERNELS_DECLARE(SeriesKernels, series_kernels)
