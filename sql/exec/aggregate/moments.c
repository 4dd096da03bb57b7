/* Count, means and sums of squared distances from the means, merged by the rule of Chan, Golub and
 * LeVeque. Unlike plain sums of squares, these lose nothing when the mean is large. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/aggregate/aggregate_kernels.h"
#include <math.h>

static const double zeros[BATCH_ROWS + MEMORY_PADDING / sizeof(double)];

/* A row is a set of one: its means are its values. */
static void lift_moments(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                         Arena *arena)
{
    size_t arg_count = accumulator->args.count;
    const uint8_t *nulls = NULL;
    for (size_t arg = 0; arg < arg_count; arg++)
        nulls = mask_union(nulls, args[arg].nulls, rows, arena);
    if (arg_count == accumulator->width) {
        memcpy(partial, args, arg_count * sizeof *args);
    } else {
        Vector zero = {.values = zeros, .lane = LANE_F64, .constant = true};
        for (size_t moment = 0; moment < accumulator->width; moment++)
            partial[moment] = moment == MOMENT_MEAN_X ? args[0] : moment == MOMENT_MEAN_Y ? args[1] : zero;
        partial[MOMENT_COUNT] = vector_constant(type_of(TYPE_DOUBLE), (Value){.real = 1}, rows, arena);
    }
    partial[MOMENT_COUNT] = vector_zeroing(&partial[MOMENT_COUNT], nulls, rows, arena);
}

/* Means are found as distances from the first value, so that equal values have exactly no spread. */
static void summarise(const double *const in[static MOMENTS], size_t width, size_t rows,
                      double out[static MOMENTS])
{
    const AggregateKernels *kernels = aggregate_kernels();
    const double *counts = in[MOMENT_COUNT];
    out[MOMENT_COUNT] = kernels->total_real(counts, rows);
    for (size_t mean = MOMENT_MEAN_X; mean < MIN(width, MOMENT_PRODUCTS);
         mean += MOMENT_MEAN_Y - MOMENT_MEAN_X) {
        const double *means = in[mean];
        out[mean] =
            means[0] + kernels->weighted_total(counts, means, means[0], NULL, 0, rows) / out[MOMENT_COUNT];
        out[mean + 1] = kernels->total_real(in[mean + 1], rows) +
                        kernels->weighted_total(counts, means, out[mean], means, out[mean], rows);
    }
    if (width == MOMENTS)
        out[MOMENT_PRODUCTS] = kernels->total_real(in[MOMENT_PRODUCTS], rows) +
                               kernels->weighted_total(counts, in[MOMENT_MEAN_X], out[MOMENT_MEAN_X],
                                                       in[MOMENT_MEAN_Y], out[MOMENT_MEAN_Y], rows);
}

static void merge_rows(States *states, const double *const in[static MOMENTS], Assignment to)
{
    size_t width = states->accumulator->width;
    for (size_t row = 0; row < to.rows; row++) {
        prefetch_cell(states, to, row, width * sizeof(double));
        double *cell = (double *)states->cells.data + to.groups[row] * width, added = in[MOMENT_COUNT][row];
        double share = added / (cell[MOMENT_COUNT] + added), weight = cell[MOMENT_COUNT] * share;
        double dx = in[MOMENT_MEAN_X][row] - cell[MOMENT_MEAN_X];
        cell[MOMENT_COUNT] += added;
        cell[MOMENT_MEAN_X] += dx * share;
        cell[MOMENT_SQUARES_X] += in[MOMENT_SQUARES_X][row] + weight * dx * dx;
        if (width < MOMENTS)
            continue;
        double dy = in[MOMENT_MEAN_Y][row] - cell[MOMENT_MEAN_Y];
        cell[MOMENT_MEAN_Y] += dy * share;
        cell[MOMENT_SQUARES_Y] += in[MOMENT_SQUARES_Y][row] + weight * dy * dy;
        cell[MOMENT_PRODUCTS] += in[MOMENT_PRODUCTS][row] + weight * dx * dy;
    }
}

static Status absorb_moments(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    enum { SUMMARISED_ROWS_MIN = 64 };
    size_t width = states->accumulator->width;
    TRY(states_reserve(states, to.group_count, width * sizeof(double), err));
    uint8_t *present = arena_alloc(arena, to.rows);
    expression_kernels()->equal[LANE_F64](partial[MOMENT_COUNT].values, zeros, true, present, to.rows);
    partial = only_marked(partial, width, present, &to, arena);
    const double *in[MOMENTS];
    for (size_t moment = 0; moment < MOMENTS; moment++)
        in[moment] = partial[MIN(moment, width - 1)].values;

    double summary[MOMENTS] = {0};
    if (to.group_count == 1 && to.rows >= SUMMARISED_ROWS_MIN) {
        summarise(in, width, to.rows, summary);
        for (size_t moment = 0; moment < MOMENTS; moment++)
            in[moment] = &summary[moment];
        to.rows = 1;
    }
    merge_rows(states, in, to);
    return OK;
}

static Status read_moments(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    size_t width = states->accumulator->width;
    TRY(states_reserve(states, range.from + range.count, width * sizeof(double), err));
    for (size_t moment = 0; moment < width; moment++) {
        double *values = arena_alloc(arena, range.count * sizeof *values);
        for (size_t i = 0; i < range.count; i++) {
            values[i] = ((const double *)states->cells.data)[(range.from + i) * width + moment];
            if (!isfinite(values[i]))
                return fail(err, ERR_OVERFLOW, "DOUBLE value is out of range in a variance or covariance");
        }
        partial[moment] = (Vector){.values = values, .lane = LANE_F64};
    }
    return OK;
}

const AccumulatorKind accumulate_moments = {
    .lift = lift_moments, .absorb = absorb_moments, .read = read_moments};
