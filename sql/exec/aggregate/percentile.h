/* sql/exec/aggregate/percentile.h: where a percentile lies among sorted values. */
#pragma once
#include "sql/vector/vector.h"

typedef struct {
    size_t below, above; /* the ranks on either side of it, from 0 */
    double weight;       /* of the one above */
} PercentilePlace;

static inline PercentilePlace percentile_place(size_t count, double fraction)
{
    double rank = fraction * (double)(count - 1);
    size_t below = (size_t)rank;
    return (PercentilePlace){below, MIN(below + 1, count - 1), rank - (double)below};
}

static inline double number_at(const Vector *numbers, size_t row)
{
    return numbers->lane == LANE_F64 ? ((const double *)numbers->values)[row]
                                     : (double)lane_get(numbers->lane, numbers->values, row);
}

/* From the rows of `numbers` that have the place's two ranks. */
static inline double percentile_between(PercentilePlace place, const Vector *numbers, Type type, size_t below,
                                        size_t above)
{
    double low = number_at(numbers, below), high = number_at(numbers, above);
    return (low == high ? low : low * (1 - place.weight) + high * place.weight) /
           (double)power_of_ten(type.scale);
}
