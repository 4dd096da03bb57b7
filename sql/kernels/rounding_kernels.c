#include "sql/kernels/rounding_kernels.h"
#include <math.h>

/* Added to this, a small integer lies in the low bits of a double. Before AVX-512 there is no other way to
 * convert several at once. */
#define BIAS 0x1.8p52
#define BIAS_BITS UINT64_C(0x4338000000000000)

static ALWAYS_INLINE double real_of(uint64_t integer)
{
    double real;
    integer += BIAS_BITS;
    memcpy(&real, &integer, sizeof real);
    return real - BIAS;
}

static ALWAYS_INLINE int64_t nearest_integer(double real)
{
    uint64_t integer;
    real += BIAS;
    memcpy(&integer, &real, sizeof integer);
    return (int64_t)(integer - BIAS_BITS);
}

static ALWAYS_INLINE double whole(double value, Rounding mode)
{
    switch (mode) {
    case ROUND_HALF_AWAY: /* a full half would also carry the double just below 0.5 */
        return trunc(value + copysign(0x1.fffffffffffffp-2, value));
    case ROUND_HALF_EVEN:
        return nearbyint(value);
    case ROUND_TO_ZERO:
        return trunc(value);
    case ROUND_DOWN:
        return floor(value);
    default:
        return ceil(value);
    }
}

/* Gives each mode a loop of its own. */
#define WITH_MODE(loop, mode, ...)                                    \
    ((mode) == ROUND_HALF_AWAY   ? loop(ROUND_HALF_AWAY, __VA_ARGS__) \
     : (mode) == ROUND_HALF_EVEN ? loop(ROUND_HALF_EVEN, __VA_ARGS__) \
     : (mode) == ROUND_TO_ZERO   ? loop(ROUND_TO_ZERO, __VA_ARGS__)   \
     : (mode) == ROUND_DOWN      ? loop(ROUND_DOWN, __VA_ARGS__)      \
                                 : loop(ROUND_UP, __VA_ARGS__))

/* A quotient that is not a whole or a half misses one by 1 / 2b or more, which rounding cannot make up. */
static ALWAYS_INLINE void divide_as(Rounding mode, const int64_t *a, const int64_t *b, int64_t *restrict out,
                                    size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] =
            nearest_integer(whole(real_of((uint64_t)a[i]) / real_of((uint64_t)b[i] | (b[i] == 0)), mode));
}

static void divide_integers(const int64_t *a, const int64_t *b, Rounding mode, int64_t *restrict out,
                            size_t n)
{
    WITH_MODE(divide_as, mode, a, b, out, n);
}

/* The added half keeps every quotient further from a whole number than the reciprocal's error. */
static void count_steps(const int64_t *in, int64_t origin, unsigned shift, int64_t divisor, int64_t first,
                        int64_t *restrict out, size_t n)
{
    double reciprocal = 1 / (double)divisor;
    for (size_t i = 0; i < n; i++) {
        double dividend = real_of(((uint64_t)in[i] - (uint64_t)origin) >> shift) + 0.5;
        out[i] = first + nearest_integer(floor(dividend * reciprocal));
    }
}

static void divide_reals(const double *a, const double *b, uint8_t *restrict nulls, double *restrict out,
                         size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double quotient = a[i] / b[i];
        nulls[i] |= b[i] == 0;
        out[i] = nulls[i] ? 0 : quotient;
    }
}

/* From 2^52 on a double has no fraction. Adding 0.0 turns -0.0 into 0.0. */
static ALWAYS_INLINE void round_as(Rounding mode, const double *in, double unit, bool coarse,
                                   double *restrict out, size_t n)
{
    if (unit == 1)
        for (size_t i = 0; i < n; i++)
            out[i] = whole(in[i], mode) + 0.0;
    else if (coarse)
        for (size_t i = 0; i < n; i++)
            out[i] = whole(in[i] / unit, mode) * unit + 0.0;
    else
        for (size_t i = 0; i < n; i++) {
            double scaled = in[i] * unit, rounded = whole(scaled, mode) / unit;
            out[i] = (fabs(scaled) < 0x1p52 ? rounded : in[i]) + 0.0;
        }
}

static void round_reals(const double *in, double unit, bool coarse, Rounding mode, double *restrict out,
                        size_t n)
{
    WITH_MODE(round_as, mode, in, unit, coarse, out, n);
}

static void nearest_integers(const double *in, double unit, double error, int64_t *restrict out,
                             uint8_t *restrict doubtful, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double scaled = in[i] * unit;
        doubtful[i] = !(fabs(scaled - nearbyint(scaled)) + fabs(scaled) * error < 0.5);
        out[i] = nearest_integer(scaled);
    }
}

const RoundingKernels KERNELS_NAME(rounding_kernels) = {
    .divide_integers = divide_integers,
    .count_steps = count_steps,
    .divide_reals = divide_reals,
    .round_reals = round_reals,
    .nearest_integers = nearest_integers,
};
