/* tests/unit/series_kernels_test.c: the series against libm's long doubles, and each instruction set against
 * the others. */
#include "sql/base/hash.h"
#include "sql/kernels/series_kernels.h"
#include "tests/unit/test.h"
#include <float.h>
#include <math.h>

enum { ROWS = 20001 };

typedef enum { SINE, COSINE, ARC_SINE, ARC_COSINE, ARC_TANGENT, HYPERBOLIC_TANGENT, DECIMAL_LOG } Which;

static RealKernel *kernel_of(Which which)
{
    const SeriesKernels *all = series_kernels();
    return (RealKernel *[]){all->sines,       all->cosines,      all->arc_sines,
                            all->arc_cosines, all->arc_tangents, all->hyperbolic_tangents,
                            all->decimal_logs}[which];
}

/* Ordinary, large, of any size, next to a multiple of a quarter turn, and next to 1. */
static double draw(size_t row, uint64_t *seed)
{
    double unit = (double)(int64_t)random_next(seed) * 0x1p-63;
    uint64_t other = random_next(seed);
    return (double[]){2 * unit, ldexp(unit, (int)(other % 44)), ldexp(unit, (int)(other % 2080) - 1056),
                      (double)(other >> (24 + row % 39)) * M_PI_2,
                      1 + ldexp(unit, -(int)(other % 60))}[row % 5];
}

static void check(Which which, long double (*exact)(long double))
{
    static double in[ROWS], out[ROWS];
    uint64_t seed = which;
    for (size_t row = 0; row < ROWS; row++)
        in[row] = draw(row, &seed);
    isa_active = isa_supported();
    kernel_of(which)(in, out, ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        assert_int_equal(isfinite(exact(in[row])) == 0, isnan(out[row]) != 0);
        if (isnan(out[row]))
            continue;
        long double error = fabsl(out[row] - exact(in[row]));
        assert_true(error <= (nextafter(fabs(out[row]), INFINITY) - fabs(out[row])));
        double alone;
        isa_active = (Isa)(row % (isa_supported() + 1));
        kernel_of(which)(&in[row], &alone, 1);
        assert_true(alone == out[row]);
    }
}

static void results_are_close_and_do_not_depend_on_the_row(void **state)
{
    (void)state;
    check(SINE, sinl);
    check(COSINE, cosl);
    check(ARC_SINE, asinl);
    check(ARC_COSINE, acosl);
    check(ARC_TANGENT, atanl);
    check(HYPERBOLIC_TANGENT, tanhl);
    check(DECIMAL_LOG, log10l);
}

static void powers_of_ten_have_whole_logarithms(void **state)
{
    (void)state;
    for (int exponent = DBL_MIN_10_EXP; exponent <= DBL_MAX_10_EXP; exponent++) {
        double power = (double)powl(10, exponent), logarithm;
        series_kernels()->decimal_logs(&power, &logarithm, 1);
        assert_true(logarithm == exponent);
    }
}

static void cubes_have_exact_roots(void **state)
{
    (void)state;
    for (int whole = -ROWS; whole <= ROWS; whole++) {
        double side = ldexp(whole, whole % 280), cube = side * side * side, root;
        series_kernels()->cube_roots(&cube, &root, 1);
        assert_true(root == side);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_close_and_do_not_depend_on_the_row),
        cmocka_unit_test(powers_of_ten_have_whole_logarithms),
        cmocka_unit_test(cubes_have_exact_roots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
