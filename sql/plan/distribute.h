/* sql/plan/distribute.h: cuts an optimised plan into fragments joined by exchanges. Backends are small
 * numbers of the caller's choosing, and no fragment runs on one that the caller did not name.
 * Any thread; everything lives in `arena`. */
#pragma once
#include "sql/plan/optimise.h"

typedef LIST(uint32_t) BackendNumbers;

typedef struct {
    /* shards[i][s] is the backend that reads shard s for OptimisedPlan.scans[i]; only the entries in that
     * scan's scan.shards are looked at. Joins are colocated where equal shard numbers have equal backends,
     * so choose once for each table group. */
    const uint32_t *const *shards;

    /* Runs the last fragment and any TEXT. Best one that reads a shard; required if none does. */
    uint32_t home;
} ScanPlacement;

typedef struct {
    const Plan *plan;
    uint32_t index; /* in OptimisedPlan.scans, and so in ScanPlacement.shards */
} FragmentScan;

/* The same plan runs on each of `backends`, and a scan there reads the shards placed there, perhaps
 * none. A RECEIVE ends when all backends of its sending fragment have. */
typedef struct {
    Plan *root;              /* a SEND, but for the last fragment */
    BackendNumbers backends; /* ascending */
    uint32_t receiver;       /* position of the fragment with the RECEIVE for root->exchange.id */
    LIST(FragmentScan) scans;
} Fragment;

/* Senders come before their receivers. The last holds the RESULT or WRITE, and has one backend. */
typedef LIST(Fragment) Fragments;

/* Leaves `plan` as it is, so it can be distributed again when a backend is lost. */
Fragments plan_distribute(const OptimisedPlan *plan, ScanPlacement placement, Arena *arena);
