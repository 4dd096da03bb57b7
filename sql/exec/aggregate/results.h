/* sql/exec/aggregate/results.h: the last step of each aggregate, from partial columns to its result. */
#pragma once
#include "sql/exec/aggregate/recipe.h"

typedef struct {
    const AggregateCall *call;
    const Vector *values;  /* the call's accumulator's columns */
    const int64_t *counts; /* of the values in each group, if the call needs them */
    const uint8_t *empty;  /* the groups that had none; absent if there is no such group */
    uint32_t rows;
    Arena *arena;
} Finishing;

typedef Status Finisher(const Finishing *from, Vector *out, Error *err);

Finisher finish_count, finish_value, finish_sum, finish_average, finish_statistic, finish_estimate;
