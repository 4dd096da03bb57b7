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

/* Any integer is the exact sum of these two. */
static ALWAYS_INLINE double high_half(int64_t integer)
{
    return (real_of(((uint64_t)integer >> 32) ^ 0x80000000) - 0x1p31) * 0x1p32;
}

static ALWAYS_INLINE double low_half(int64_t integer)
{
    return real_of((uint32_t)integer);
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

/* A first guess is even and falls short, so what it leaves is small and rounds as the whole would. */
static ALWAYS_INLINE void divide_words_as(Rounding mode, const int64_t *a, const int64_t *b,
                                          int64_t *restrict out, size_t n)
{
    enum { STEP = 1 << 14 };
    for (size_t i = 0; i < n; i++) {
        uint64_t divisor = (uint64_t)b[i] | (b[i] == 0);
        double steps = (high_half(a[i]) + low_half(a[i])) / real_of(divisor) * ((1 - 0x1p-40) / STEP);
        uint64_t guess = (uint64_t)nearest_integer(trunc(steps)) * STEP;
        double rest = real_of((uint64_t)a[i] - guess * divisor);
        out[i] = (int64_t)guess + nearest_integer(whole(rest / real_of(divisor), mode));
    }
}

static void divide_words(const int64_t *a, const int64_t *b, Rounding mode, int64_t *restrict out, size_t n)
{
    WITH_MODE(divide_words_as, mode, a, b, out, n);
}

/* What both roundings lost is added back. A quotient that is not halfway between two doubles misses that by
 * 1 / 5^19 of their half gap or more, which is far above the error that remains. */
static void unscale_words(const int64_t *in, double unit, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double high = high_half(in[i]), low = low_half(in[i]), sum = high + low, quotient = sum / unit;
        out[i] = quotient + (fma(-quotient, unit, sum) + (low - (sum - high))) / unit;
    }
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

static void nearest_words(const double *in, int64_t *restrict out, uint8_t *restrict doubtful, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double rounded = whole(in[i], ROUND_HALF_AWAY), high = floor(rounded * 0x1p-32);
        doubtful[i] = !(fabs(rounded) < 0x1p63);
        out[i] = (int64_t)((uint64_t)nearest_integer(high) << 32 |
                           (uint64_t)nearest_integer(rounded - high * 0x1p32));
    }
}

static void whole_quotients(const double *a, const double *b, double error, int64_t *restrict out,
                            uint8_t *restrict doubtful, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double x = fabs(a[i]), y = fabs(b[i]), quotient = x / y;
        double margin = fabs(quotient - nearbyint(quotient)) * y;
        double doubt = (2 + quotient) * error + x / SMALL_INTEGER_MAX;
        double fractions = (x - floor(x)) + (y - floor(y));
        doubtful[i] = !((x + y + quotient < SMALL_INTEGER_MAX) & ((margin > doubt) | (fractions == 0)));
        out[i] = nearest_integer(trunc(a[i] / b[i]));
    }
}

const RoundingKernels KERNELS_NAME(rounding_kernels) = {
    .divide_integers = divide_integers,
    .divide_words = divide_words,
    .unscale_words = unscale_words,
    .count_steps = count_steps,
    .divide_reals = divide_reals,
    .round_reals = round_reals,
    .nearest_integers = nearest_integers,
    .nearest_words = nearest_words,
    .whole_quotients = whole_quotients,
};
