/* sql/exec/runtime_filter.h: what a join's build side or a top-N has learnt about the values that can
 * still matter, for scans to use. It only ever tightens, and a scan may ignore it. Any thread. */
#pragma once
#include "sql/exec/operator.h"

/* Inclusive; a NULL Value is no bound. */
typedef struct {
    Value min, max;
    bool keeps_nulls;
    bool empty; /* no value but perhaps NULL can matter */
} FilterBounds;

/* False while nothing is known. Text lasts as long as the execution. */
bool runtime_filter_bounds(RuntimeFilter *filter, FilterBounds *out);

/* Whether runtime_filter_test can reject values that lie inside the bounds. */
bool runtime_filter_has_set(const RuntimeFilter *filter);

/* False only if no integer in [min, max] can matter; sees gaps in the set, so a scan can skip blocks. */
bool runtime_filter_overlaps(RuntimeFilter *filter, i128 min, i128 max);

/* keep[row] becomes 0 where the row cannot matter, else 1. */
void runtime_filter_test(RuntimeFilter *filter, const Vector *vector, uint32_t rows, uint8_t *keep,
                         Arena *scratch);

/* For a top-N: values beyond `bound` (greater, or if `descending` less) no longer matter. NULL is none. */
void runtime_filter_tighten(RuntimeFilter *filter, Type type, Value bound, bool descending, bool keeps_nulls);

/* For a descending top-N, before the scans are built: its bound tightens soonest on great values. */
void runtime_filter_favour_greatest(RuntimeFilter *filter);
bool runtime_filter_favours_greatest(const RuntimeFilter *filter);

/* For a join, while no scan runs. `set` may be absent; it must last until the filter is withdrawn. */
typedef struct KeySet KeySet;
void runtime_filter_publish(RuntimeFilter *filter, Type type, FilterBounds bounds, const KeySet *set);
const KeySet *runtime_filter_set(const RuntimeFilter *filter);
void runtime_filter_withdraw_set(RuntimeFilter *filter);
