/* sql/exec/aggregate/rank_search.h: finds the value of one rank without sorting (quickselect), in pieces as
 * short as the caller likes. One thread at a time. */
#pragma once
#include "sql/base/base.h"

typedef struct {
    double *values;
    size_t rank, low, high; /* the value wanted is among those from `low` up to `high` */
    double beyond;          /* the least of those from `high` on */
    uint64_t seed;

    /* A pass moves the values below `pivot` to the front. */
    bool passing, takes_equals;
    double pivot;
    size_t front, scanned;
} RankSearch;

/* `values` are finite, and will be reordered. `rank` counts from 0. */
RankSearch rank_search_make(double *values, size_t count, size_t rank);

/* Looks at about *effort values, which it counts down. Once true, found[0] has the rank and found[1] the next
 * one, or the same if there is none. */
bool rank_search_continue(RankSearch *search, ptrdiff_t *effort, double found[static 2]);
