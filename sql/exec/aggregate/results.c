#include "sql/exec/aggregate/results.h"
#include "sql/types/wide.h"
#include <math.h>

Status finish_count(const Finishing *from, Vector *out, Error *err)
{
    (void)err;
    *out = vector_narrow(LANE_I64, from->counts, NULL, from->rows, from->arena);
    return OK;
}

Status finish_value(const Finishing *from, Vector *out, Error *err)
{
    (void)err;
    *out = *from->values;
    if (!from->empty)
        return OK;
    *out = vector_zeroing(out, from->empty, from->rows, from->arena); /* an identity may not fit the type */
    *out = vector_wrap(out->lane, out->values, from->empty, from->rows);
    return OK;
}

Status finish_sum(const Finishing *from, Vector *out, Error *err)
{
    Type type = from->call->result.type;
    *out = *from->values;
    out->nulls = from->empty;
    return lane_is_integer(out->lane) && (out->min < type_min(type) || out->max > type_max(type))
               ? aggregate_overflow(from->call, err)
               : OK;
}

static Status average_decimals(const Finishing *from, Vector *out, Error *err)
{
    Type type = from->call->result.type;
    i128 factor = power_of_ten(type.scale - from->call->args.items[0].type.scale);
    i128 *means = arena_alloc(from->arena, from->rows * sizeof *means);
    for (size_t row = 0; row < from->rows; row++)
        if (!multiply_divide(lane_get(from->values->lane, from->values->values, row), factor,
                             MAX(from->counts[row], 1), &means[row]))
            return aggregate_overflow(from->call, err);
    Finishing divided = *from;
    Vector values = vector_narrow(LANE_I128, means, NULL, from->rows, from->arena);
    divided.values = &values;
    return finish_sum(&divided, out, err);
}

Status finish_average(const Finishing *from, Vector *out, Error *err)
{
    if (from->call->result.type.id == TYPE_DECIMAL)
        return average_decimals(from, out, err);
    Lane lane = MAX(from->values->lane, LANE_I64);
    const void *sums = vector_in_lane(from->values, lane, from->rows, from->arena).values;
    double *means = arena_alloc(from->arena, from->rows * sizeof *means);
    for (size_t row = 0; row < from->rows; row++) {
        double sum = lane == LANE_F64   ? ((const double *)sums)[row]
                     : lane == LANE_I64 ? (double)((const int64_t *)sums)[row]
                                        : (double)((const i128 *)sums)[row];
        means[row] = sum / (double)MAX(from->counts[row], 1);
    }
    *out = vector_wrap(LANE_F64, means, from->empty, from->rows);
    return OK;
}

/* Not finite where the statistic is undefined. */
static double statistic(AggregateKind kind, const double moments[static MOMENTS])
{
    bool of_sample =
        kind == AGGREGATE_VAR_SAMP || kind == AGGREGATE_STDDEV_SAMP || kind == AGGREGATE_COVAR_SAMP;
    double divisor = moments[MOMENT_COUNT] - of_sample;
    if (kind == AGGREGATE_CORR)
        divisor = sqrt(moments[MOMENT_SQUARES_X]) * sqrt(moments[MOMENT_SQUARES_Y]);
    if (divisor <= 0)
        return NAN;
    switch (kind) {
    case AGGREGATE_VAR_POP:
    case AGGREGATE_VAR_SAMP:
        return moments[MOMENT_SQUARES_X] / divisor;
    case AGGREGATE_STDDEV_POP:
    case AGGREGATE_STDDEV_SAMP:
        return sqrt(moments[MOMENT_SQUARES_X] / divisor);
    case AGGREGATE_CORR:
        return fmax(-1, fmin(1, moments[MOMENT_PRODUCTS] / divisor));
    default:
        return moments[MOMENT_PRODUCTS] / divisor;
    }
}

Status finish_statistic(const Finishing *from, Vector *out, Error *err)
{
    (void)err;
    double *results = arena_alloc(from->arena, from->rows * sizeof *results);
    uint8_t *nulls = arena_alloc(from->arena, from->rows);
    for (size_t row = 0; row < from->rows; row++) {
        double moments[MOMENTS] = {0};
        for (size_t moment = 0; moment < aggregate_moment_count(from->call); moment++)
            moments[moment] = ((const double *)from->values[moment].values)[row];
        double result = statistic(aggregate_kind(from->call->function), moments);
        nulls[row] = !isfinite(result);
        results[row] = nulls[row] ? 0 : result;
    }
    *out = vector_wrap(LANE_F64, results, nulls, from->rows);
    return OK;
}

Status finish_estimate(const Finishing *from, Vector *out, Error *err)
{
    (void)err;
    int64_t *counts = arena_alloc(from->arena, from->rows * sizeof *counts);
    for (size_t row = 0; row < from->rows; row++)
        counts[row] = sketch_estimate(text_str(vector_text(from->values, row)));
    *out = vector_narrow(LANE_I64, counts, NULL, from->rows, from->arena);
    return OK;
}
