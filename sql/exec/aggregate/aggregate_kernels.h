/* sql/exec/aggregate/aggregate_kernels.h: the loops of aggregation that gain from wide registers. Tables
 * are indexed by integer lane, up to LANE_I64. Callers see to it that no sum overflows. */
#pragma once
#include "sql/kernels/isa.h"
#include "sql/vector/vector.h"

enum { NARROW_LANES = LANE_I64 + 1, FEW_GROUPS = 4 };

typedef struct {
    /* positions[i] += (values[i] - base) * stride, unless the row is NULL. */
    void (*add_position[NARROW_LANES])(const void *values, const uint8_t *nulls, uint32_t base,
                                       uint32_t stride, uint32_t *restrict positions, size_t n);

    /* Sets differs[i] where a[i] != b[i], and leaves the others alone. */
    void (*mark_unequal[NARROW_LANES])(const void *a, const void *b, uint8_t *restrict differs, size_t n);

    int64_t (*total[NARROW_LANES])(const void *values, size_t n);
    void (*add_to_groups[NARROW_LANES])(const void *values, const uint32_t *groups, int64_t *restrict sums,
                                        size_t n);

    /* For groups under FEW_GROUPS: sums in registers, with no store to wait for. No value passes
     * `magnitude`. */
    void (*sum_few[NARROW_LANES])(const void *values, uint64_t magnitude, const uint32_t *groups,
                                  int64_t sums[static FEW_GROUPS], size_t n);

    double (*total_real)(const double *values, size_t n);

    /* The total of weights[i] * (x[i] - x0), times (y[i] - y0) if there is a `y`. */
    double (*weighted_total)(const double *weights, const double *x, double x0, const double *y, double y0,
                             size_t n);

    /* out[i] = map[positions[i]]. Returns the OR of them all. */
    uint32_t (*look_up)(const uint32_t *map, size_t size, const uint32_t *positions, uint32_t *restrict out,
                        size_t n);
} AggregateKernels;

KERNELS_DECLARE(AggregateKernels, aggregate_kernels)
