#include "sql/exec/aggregate/aggregate_kernels.h"
#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { STRETCH_STEP = 64, REAL_TOTALS = 16 };

static inline void separate_few(int64_t all, int64_t low, int64_t high, int64_t both, int64_t *sums)
{
    sums[0] += (all - low) - (high - both);
    sums[1] += low - both;
    sums[2] += high - both;
    sums[3] += both;
}

#define T int8_t
#define NAME(name) name##_i8
#include "sql/exec/aggregate/aggregate_lane.inc"

#define T int16_t
#define NAME(name) name##_i16
#include "sql/exec/aggregate/aggregate_lane.inc"

#define T int32_t
#define NAME(name) name##_i32
#include "sql/exec/aggregate/aggregate_lane.inc"

#define T int64_t
#define NAME(name) name##_i64
#include "sql/exec/aggregate/aggregate_lane.inc"

/* The order of addition is written out, so that every instruction set gives the same sum. */
static double total_real(const double *values, size_t n)
{
    double totals[REAL_TOTALS] = {0}, sum = 0;
    size_t i = 0;
    for (; i + REAL_TOTALS <= n; i += REAL_TOTALS)
        for (size_t j = 0; j < REAL_TOTALS; j++)
            totals[j] += values[i + j];
    for (size_t j = 0; j < REAL_TOTALS; j++)
        sum += totals[j];
    for (; i < n; i++)
        sum += values[i];
    return sum;
}

static double weighted_total(const double *weights, const double *x, double x0, const double *y, double y0,
                             size_t n)
{
    enum { STRETCH = 512 };
    double terms[STRETCH], total = 0;
    for (size_t at = 0; at < n; at += STRETCH) {
        size_t count = MIN(n - at, STRETCH);
        for (size_t i = 0; i < count; i++)
            terms[i] = weights[at + i] * (x[at + i] - x0) * (y ? y[at + i] - y0 : 1);
        total += total_real(terms, count);
    }
    return total;
}

static uint32_t look_up(const uint32_t *map, size_t size, const uint32_t *positions, uint32_t *restrict out,
                        size_t n)
{
    size_t i = 0;
#ifdef __AVX2__
    if (size <= 8) { /* the whole map fits a register */
        __m256i whole = _mm256_loadu_si256((const __m256i *)map);
        for (; i + 8 <= n; i += 8)
            _mm256_storeu_si256(
                (__m256i *)(out + i),
                _mm256_permutevar8x32_epi32(whole, _mm256_loadu_si256((const __m256i *)(positions + i))));
    }
#endif
    (void)size;
    for (; i < n; i++)
        out[i] = map[positions[i]];
    uint32_t all = 0;
    for (i = 0; i < n; i++)
        all |= out[i];
    return all;
}

#define EACH_LANE(name)                               \
    {                                                 \
        name##_i8, name##_i16, name##_i32, name##_i64 \
    }

const AggregateKernels KERNELS_NAME(aggregate_kernels) = {
    .add_position = EACH_LANE(add_position),
    .mark_unequal = EACH_LANE(mark_unequal),
    .total = EACH_LANE(total),
    .add_to_groups = EACH_LANE(add_to_groups),
    .sum_few = EACH_LANE(sum_few),
    .total_real = total_real,
    .weighted_total = weighted_total,
    .look_up = look_up,
};
