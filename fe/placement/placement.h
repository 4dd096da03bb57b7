/* fe/placement/placement.h: which backends a shard's replicas go to. Pure functions; any thread. */
#pragma once
#include "fe/catalog/records.h"

/* A backend, as a place for replicas. */
typedef struct {
    uint64_t id;
    Str tag, host;
    bool alive;
    bool closed; /* takes no new replica for now */
    uint64_t tablets;
} Site;
typedef LIST(Site) Sites;

Site *sites_find(Sites sites, uint64_t id); /* or NULL */

/* Adds a group's tablets to the sites that hold them. */
void placement_count_tablets(Sites sites, const TableGroup *group);

/* Fails unless every tag has enough live sites, saying what is needed and what exists. */
MUST_USE Status placement_check(Sites sites, Allocation allocation, Arena *arena, Error *err);

/* For a table and database that give none: up to 3 replicas in `default`, else in the creator's only
 * group. A creator with no tags has every group. */
MUST_USE Status placement_default(Sites sites, Tags creator_tags, Arena *arena, Allocation *out, Error *err);

enum { DEFAULT_REPLICAS = 3 };

/* Gives each shard a new list of backends: those it had that still exist, plus the replicas it lacks, as
 * far as there are sites for them. Prefers live sites, then hosts that the shard is not on, then sites
 * with little of this group, then those with few tablets. */
void placement_fill(Sites sites, TableGroup *group, Arena *arena);

/* If the live ones among the `complete` backends are enough to meet the allocation, sets *backends to those
 * that do. A dead one may never return, so no copy is given up in its favour. */
void placement_choose_final(Sites sites, Allocation allocation, Ids complete, Arena *arena, Ids *backends);

/* Whether every shard meets the allocation exactly. */
bool placement_is_final(Sites sites, const TableGroup *group);
