#include "sql/kernels/series_kernels.h"
#include <float.h>
#include <math.h>

/* A number with twice the digits of a double. */
typedef struct {
    double high, low;
} Pair;

static const Pair half_pi = {M_PI_2, 0x1.1a62633145c07p-54};

/* Exact unless b has bits above a's, and a below b's. */
static ALWAYS_INLINE Pair exact_sum(double a, double b)
{
    double sum = a + b;
    return (Pair){sum, (a - sum) + b};
}

static ALWAYS_INLINE Pair exact_product(double a, double b)
{
    double product = a * b;
    return (Pair){product, fma(a, b, -product)};
}

/* `bottom` has its low part below the bits of its high one. */
static ALWAYS_INLINE Pair quotient(Pair top, Pair bottom)
{
    double high = top.high / bottom.high;
    return (Pair){high, (fma(-high, bottom.high, top.high) + top.low - high * bottom.low) / bottom.high};
}

static ALWAYS_INLINE double rounded(Pair pair)
{
    return pair.high + pair.low;
}

/* terms[0] + terms[1] * z + ..., an even count of them. Taking two at a time halves the wait. */
static ALWAYS_INLINE double series(const double *terms, size_t count, double z)
{
    double sum = terms[count - 2] + terms[count - 1] * z;
#pragma GCC unroll 8
    for (size_t i = count - 2; i > 0; i -= 2)
        sum = (terms[i - 2] + terms[i - 1] * z) + sum * (z * z);
    return sum;
}

/* (atanh(x) - x) / x^3, where z is x^2; and with -z for z, the same of atan but for the sign. */
static ALWAYS_INLINE double odd_reciprocals(double z)
{
    static const double terms[] = {1.0 / 3,  1.0 / 5,  1.0 / 7,  1.0 / 9,  1.0 / 11, 1.0 / 13,
                                   1.0 / 15, 1.0 / 17, 1.0 / 19, 1.0 / 21, 1.0 / 23, 1.0 / 25};
    return series(terms, COUNT_OF(terms), z);
}

/* Hands libm the arguments that are too small or too large, as those are rare. */
static void redo_outside(double least, double greatest, double (*function)(double), const double *in,
                         double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (UNLIKELY((fabs(in[i]) < least && in[i] != 0) || fabs(in[i]) > greatest))
            out[i] = function(in[i]);
}

/* ---- Sines ---- */

#define ANGLE_MAX 0x1p40 /* libm has the digits of pi that larger ones need */

/* These two are for angles up to an eighth of a turn. */
static ALWAYS_INLINE double small_sine(Pair x)
{
    static const double terms[] = {
        1.0 / 6,        1.0 / 120,        1.0 / 5040,          1.0 / 362880,
        1.0 / 39916800, 1.0 / 6227020800, 1.0 / 1307674368000, 1.0 / 355687428096000};
    double z = x.high * x.high;
    return x.high + (x.low * (1 - z / 2) - x.high * z * series(terms, COUNT_OF(terms), -z));
}

static ALWAYS_INLINE double small_cosine(Pair x)
{
    static const double terms[] = {
        1.0 / 24,        1.0 / 720,         1.0 / 40320,          1.0 / 3628800,
        1.0 / 479001600, 1.0 / 87178291200, 1.0 / 20922789888000, 1.0 / 6402373705728000};
    double z = x.high * x.high;
    Pair start = exact_sum(1, -z / 2);
    return start.high + (start.low + (z * z * series(terms, COUNT_OF(terms), -z) - x.high * x.low));
}

/* Of an angle that is so many quarter turns further on. */
static ALWAYS_INLINE double sine(double angle, double further)
{
    const double half_pi_rest = -0x1.f1976b7ed8fbcp-110;
    double quarters = nearbyint(angle * M_2_PI);
    Pair excess = exact_product(quarters, half_pi.low);
    Pair left = exact_sum(fma(-quarters, half_pi.high, angle), -excess.high);
    left = exact_sum(left.high, left.low - excess.low - quarters * half_pi_rest);
    double quadrant = quarters + further - 4 * floor((quarters + further) / 4);
    double odd = small_cosine(left), even = small_sine(left);
    double value = fabs(quadrant - 2) == 1 ? odd : even;
    return quadrant >= 2 ? -value : value;
}

static void turned_sines(const double *in, double further, double (*of_large)(double), double *restrict out,
                         size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = sine(in[i], further);
    redo_outside(0, ANGLE_MAX, of_large, in, out, n);
}

static void sines(const double *in, double *restrict out, size_t n)
{
    turned_sines(in, 0, sin, out, n);
}

static void cosines(const double *in, double *restrict out, size_t n)
{
    turned_sines(in, 1, cos, out, n);
}

/* ---- Angles ---- */

/* Of a point in the first quadrant. Turning it back by a known angle leaves a slope of 1/4 at most. */
static ALWAYS_INLINE Pair angle_of(Pair x, Pair y)
{
    static const struct {
        double from, rise, run;
        Pair angle;
    } known[] = {
        {0.25, 1, 2, {0x1.dac670561bb4fp-2, 0x1.a2b7f222f65e2p-56}},
        {0.72, 1, 1, {M_PI_4, 0x1.1a62633145c07p-55}},
        {1.39, 2, 1, {0x1.1b6e192ebbe44p0, 0x1.b1b466a88828ep-54}},
        {4, 1, 0, {M_PI_2, 0x1.1a62633145c07p-54}},
    };
    double rise = 0, run = 1, high = 0, low = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        bool reached = y.high >= known[i].from * x.high;
        rise = reached ? known[i].rise : rise;
        run = reached ? known[i].run : run;
        high = reached ? known[i].angle.high : high;
        low = reached ? known[i].angle.low : low;
    }
    Pair across = exact_sum(MAX(x.high * run, y.high * rise), MIN(x.high * run, y.high * rise));
    across.low += x.low * run + y.low * rise;
    Pair slope = quotient((Pair){y.high * run - x.high * rise, y.low * run - x.low * rise}, across);
    double z = slope.high * slope.high;
    Pair angle = exact_sum(high, slope.high);
    angle.low += low + slope.low * (1 - z) - slope.high * z * odd_reciprocals(-z);
    return angle;
}

/* The square root of 1 - side^2. */
static ALWAYS_INLINE Pair other_side(double side)
{
    Pair square = exact_product(side, side), rest = exact_sum(1, -square.high);
    rest = exact_sum(rest.high, rest.low - square.low);
    double root = sqrt(rest.high);
    return (Pair){root, (fma(-root, root, rest.high) + rest.low) / (2 * root + DBL_MIN)};
}

static void arc_tangents(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = copysign(rounded(angle_of((Pair){1, 0}, (Pair){fabs(in[i]), 0})), in[i]);
}

static void arc_sines(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = copysign(rounded(angle_of(other_side(in[i]), (Pair){fabs(in[i]), 0})), in[i]);
}

static void arc_cosines(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        Pair angle = angle_of((Pair){fabs(in[i]), 0}, other_side(in[i]));
        Pair mirrored = exact_sum(2 * half_pi.high, -angle.high);
        mirrored.low += 2 * half_pi.low - angle.low;
        out[i] = in[i] < 0 ? rounded(mirrored) : rounded(angle);
    }
}

/* ---- Hyperbolic tangents ---- */

/* e^x - 1, for x from 0 to 40. */
static ALWAYS_INLINE Pair growth(double x)
{
    static const double terms[] = {1.0 / 2,       1.0 / 6,        1.0 / 24,        1.0 / 120,
                                   1.0 / 720,     1.0 / 5040,     1.0 / 40320,     1.0 / 362880,
                                   1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    const Pair ln2 = {M_LN2, 0x1.abc9e3b39803fp-56};
    double twos = nearbyint(x * M_LOG2E), left = fma(-twos, ln2.high, x), power;
    uint64_t bits = (uint64_t)((int32_t)twos + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
    memcpy(&power, &bits, sizeof power);
    double rest = left * left * series(terms, COUNT_OF(terms), left) - twos * ln2.low * (1 + left);
    Pair start = exact_sum(power - 1, power * left);
    return exact_sum(start.high, start.low + power * rest);
}

static void hyperbolic_tangents(const double *in, double *restrict out, size_t n)
{
    enum { FLAT_FROM = 20 };
    for (size_t i = 0; i < n; i++) {
        Pair top = growth(2 * MIN(fabs(in[i]), FLAT_FROM));
        Pair bottom = exact_sum(MAX(top.high, 2), MIN(top.high, 2));
        bottom.low += top.low;
        out[i] = copysign(rounded(quotient(top, bottom)), in[i]);
    }
}

/* ---- Logarithms ---- */

/* As frexp, for a normal number, but with a result between the square roots of 1/2 and 2. */
static ALWAYS_INLINE double split_power(double x, double *exponent)
{
    const uint64_t root_of_half = UINT64_C(0x3fe6a09e667f3bcd);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t twos = (int32_t)((bits - root_of_half) >> 32) >> (DBL_MANT_DIG - 1 - 32);
    bits -= (uint64_t)twos << (DBL_MANT_DIG - 1);
    memcpy(&x, &bits, sizeof x);
    *exponent = twos;
    return x;
}

/* ln(1 + f) is 2 atanh(s), arranged so that the error of s touches only small terms. */
static ALWAYS_INLINE double decimal_log(double x)
{
    const Pair of_e = {M_LOG10E, 0x1.95355baaafad3p-57};
    const Pair of_two = {0x1.34413509f6p-2,
                         0x1.9fef311f12b36p-42}; /* any exponent times the first is exact */
    double twos, f = split_power(x, &twos) - 1, s = f / (2 + f), z = s * s, half_square = f * f / 2;
    Pair natural = exact_sum(f, -half_square);
    natural.low += s * (half_square + 2 * z * odd_reciprocals(z));
    Pair part = exact_product(natural.high, of_e.high), sum = exact_sum(twos * of_two.high, part.high);
    return sum.high +
           (natural.low * of_e.high + (sum.low + part.low + natural.high * of_e.low + twos * of_two.low));
}

static void decimal_logs(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        double value = decimal_log(in[i]);
        out[i] = in[i] > 0 ? value : NAN;
    }
    redo_outside(DBL_MIN, DBL_MAX, log10, in, out, n);
}

/* ---- Cube roots ---- */

/* A third of the bits is within a tenth. Two steps of Halley's method and an exact one of Newton's follow. */
static ALWAYS_INLINE double cube_root(double x)
{
    const uint32_t high_word_of_one = 0x3ff00000;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits = (uint64_t)((uint32_t)(bits >> 32) / 3 + high_word_of_one / 3 * 2) << 32;
    double root;
    memcpy(&root, &bits, sizeof root);
    for (int step = 0; step < 2; step++)
        root *= (2 * x + root * root * root) / (x + 2 * root * root * root);
    Pair square = exact_product(root, root);
    return root + (fma(-square.high, root, x) - square.low * root) / (3 * square.high);
}

static void cube_roots(const double *in, double *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = in[i] == 0 ? 0 : copysign(cube_root(fabs(in[i])), in[i]);
    redo_outside(0x1p-900, 0x1p900, cbrt, in, out, n);
}

const SeriesKernels KERNELS_NAME(series_kernels) = {
    .sines = sines,
    .cosines = cosines,
    .arc_tangents = arc_tangents,
    .arc_sines = arc_sines,
    .arc_cosines = arc_cosines,
    .hyperbolic_tangents = hyperbolic_tangents,
    .decimal_logs = decimal_logs,
    .cube_roots = cube_roots,
};
