/* sql/exec/aggregate/percentile.h: where a percentile lies among sorted values. */
#pragma once
#include "sql/base/base.h"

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

static inline double percentile_between(PercentilePlace place, double below, double above)
{
    return below == above ? below : below * (1 - place.weight) + above * place.weight;
}
