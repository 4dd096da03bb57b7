#include "sql/kernels/math_kernels.h"
#include <float.h>
#include <math.h>

static void magnitudes(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = fabs(in[i]);
}

static void square_roots(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = sqrt(in[i]);
}

static void signs(const double *in, int8_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (int8_t)((in[i] > 0) - (in[i] < 0));
}

/* While quotients have a fraction they are at most one too large, and a fused multiplication is exact. */
static void remainders(const double *a, const double *b, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double x = fabs(a[i]), y = fabs(b[i]), times = floor(x / y), rest = fma(-times, y, x);
        out[i] = times < 0x1p52 ? copysign(rest < 0 ? rest + y : rest, a[i]) : NAN;
    }
    for (size_t i = 0; i < n; i++)
        if (UNLIKELY(isnan(out[i])) && b[i] != 0)
            out[i] = fmod(a[i], b[i]);
}

static void nearest_floats(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (float)in[i] + 0.0;
}

static bool settle(double *restrict values, uint8_t *restrict nulls, size_t n)
{
    uint64_t infinite = 0;
    for (size_t i = 0; i < n; i++) {
        double value = values[i] + 0.0;
        nulls[i] |= isnan(value) != 0;
        values[i] = nulls[i] ? 0 : value;
        infinite |= fabs(values[i]) > DBL_MAX;
    }
    return !infinite;
}

const MathKernels KERNELS_NAME(math_kernels) = {
    .magnitudes = magnitudes,
    .square_roots = square_roots,
    .signs = signs,
    .remainders = remainders,
    .nearest_floats = nearest_floats,
    .settle = settle,
};
