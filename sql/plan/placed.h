/* sql/plan/placed.h: where a subplan's rows are, and the exchanges that move them. Private to exchanges.c and
 * join_exchanges.c. */
#pragma once
#include "sql/plan/exchanges.h"

#define NOWHERE UINT32_MAX

typedef LIST(ColumnSet) KeySets;

/* A subplan, and where its rows are. */
typedef struct {
    Plan *plan;
    BackendNumbers backends;

    /* If there are keys, a row is on routes[hash_bucket(hash of its keys)]; a bucket with no rows may be
     * NOWHERE. Each key is a set of columns that are equal. */
    KeySets keys;
    BackendNumbers routes;

    bool fixed;  /* it would give its rows again on any further backend */
    bool pinned; /* it reads a share that must be computed only once, and so stays in the last fragment */
} Placed;

typedef struct {
    const Plan *body;
    Placed placed;
} PlacedShare;

typedef struct {
    Planner *p;
    const OptimisedPlan *plan;
    ScanPlacement placement;
    ShareIds pinned;
    LIST(BackendNumbers) senders;
    LIST(PlacedShare) shares;
} Distributor;

/* Lists of backends are ascending. They and key sets may be shared, so these change none in place. */
void backends_add(Arena *arena, BackendNumbers *backends, uint32_t backend);
BackendNumbers backends_union(Arena *arena, BackendNumbers a, BackendNumbers b);
KeySets key_sets_of(Arena *arena, ColumnIds keys);

/* Notes that wherever `from` is a key, `to` is too. */
KeySets key_sets_with_alias(Arena *arena, KeySets sets, ColumnId from, ColumnId to);

static inline bool placed_is_single(const Placed *placed)
{
    return placed->backends.count == 1;
}

/* Whether rows that agree in these columns are on one backend. */
bool placed_is_grouped_by(const Placed *placed, ColumnIds columns);

Placed placed_at_home(Distributor *d, Plan *plan);

/* These two move nothing if the rows are so already. */
Placed placed_gather(Distributor *d, Placed input);
Placed placed_group_by(Distributor *d, Placed input, ColumnIds columns);

Placed placed_broadcast(Distributor *d, Placed input, BackendNumbers backends);
Placed placed_shuffle(Distributor *d, Placed input, ColumnIds keys, BackendNumbers routes);

/* join_exchanges.c */
Placed place_join(Distributor *d, Plan *plan, Placed left, Placed right);
