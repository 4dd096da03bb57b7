/* fe/admission/pools.h: the pool tree that is in force, and its reloading. Any thread, unless noted. Results
 * are copied into the caller's arena. Without --pools, Frontend's `pools` is NULL, which all of these take
 * but pools_choose. */
#pragma once
#include "fe/admission/pool_tree.h"
#include "fe/ensemble/colleagues/colleagues.h"

typedef struct Pools Pools;

/* At start-up: reads --pools, and does so again at each SIGHUP. */
MUST_USE Status pools_start(Frontend *frontend, Pools **out, Error *err);
void pools_stop(Pools *pools); /* on the loop: it starts no more reloads */
void pools_free(Pools *pools); /* after loop_free */

/* Blocks on disk. It logs the outcome, and if it fails, the tree stays as it was. */
Status pools_reload(Pools *pools, Error *err);

/* The same, for another frontend's WORKLOADS, which is empty. Its owner is the Frontend. */
ColleagueHandler pools_serve_reload;

bool pools_are_enabled(Pools *pools);
MUST_USE Status pools_choose(Pools *pools, const Applicant *applicant, Arena *arena, Choice *out, Error *err);
void pools_list_leaves(Pools *pools, Arena *arena, Leaves *append_to);

typedef struct {
    PoolList pools; /* without their selectors, but for the text; none unless the tree is enabled */
    const char *policy;
    Str refusal; /* of the last reload; empty if that worked */
} PoolsView;

PoolsView pools_view(Pools *pools, Arena *arena);
