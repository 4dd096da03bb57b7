/* sql/exec/window/feed.h: an aggregate's input in window order and partial form. One thread at a time. */
#pragma once
#include "sql/exec/aggregate/groups.h"
#include "sql/exec/aggregate/recipe.h"
#include "sql/exec/window/evaluator.h"

typedef struct {
    Recipe recipe;
    Budget *budget;
    Columns distinct_keys; /* under DISTINCT: the partition's number and the arguments */
    Groups seen;
    uint32_t place; /* of the next row */
} Feed;

/* While building. */
MUST_USE Status feed_init(Feed *feed, const WindowCall *call, Operator *op, Error *err);
void feed_clear(Feed *feed);

/* The next rows, and the partition of each. Under DISTINCT a value that its partition has had before
 * becomes NULL, which is right for any frame that starts where the partition does. */
MUST_USE Status feed_next(Feed *feed, const Partitions *set, Arena *arena, Batch *partial,
                          const uint32_t **partitions, Error *err);
