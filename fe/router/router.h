/* fe/router/router.h: the one place that decides where a user's work runs. It reads a snapshot and
 * never blocks; any thread. */
#pragma once
#include "fe/catalog/snapshot.h"

/* One attempt at one statement. */
typedef struct {
    const Snapshot *snapshot;
    AccountName user;
    Str group; /* the session's choice of compute group, if any; or where work that has no user runs */
    Liveness liveness;
    Ids avoid;      /* backends that failed an earlier attempt */
    uint64_t entry; /* the backend that a load's file was sent to, or 0 */
    uint64_t turn;  /* counts statements, so that they take turns among a group's backends */
    Arena *arena;   /* receives the results */
} Routing;

typedef enum { WORK_QUERY, WORK_LOAD } Work;

/* Fails if a compute group is chosen, here or by default_compute_group, that the user may not use. Then no
 * backend takes their work. */
MUST_USE Status route_check_choice(const Routing *routing, Error *err);

/* The chosen compute group, or else the user's resource groups; none for one who may use them all. */
Tags route_tags(const Routing *routing);

/* The same, with commas: what the frontend keeps a queue and a share of its threads for. */
Str route_resource_group(const Routing *routing);

/* Equal for two callers only if their work may run on the same backends, come what may. */
Str route_reach_key(const Routing *routing);

/* The one of them that now reads shared tables; empty if none can, and none is chosen. */
Str route_compute_group(const Routing *routing);

/* The backends of those groups that can take such work now, in order of id. If there are none and no group is
 * chosen, those of the user's granted groups; or of every group, with allow_resource_tag_downgrade. */
Backends route_backends(const Routing *routing, Work work);

/* For a shared table group: the backend of each shard, all in one compute group. None if none can work. */
Backends route_owners(const Routing *routing, const TableGroup *group, Work work);

typedef struct {
    const Table *table;         /* from the snapshot */
    TablePartitions partitions; /* at least one, and all of one group */
    const uint32_t *shards;     /* those to read */
    size_t shard_count;
    const Backend **backends; /* the result, by shard number, for those that are read */
} ScanRoute;

/* Picks a replica, or the owner, for each shard of each of a query's scans, alike for the partitions of one
 * group. Fails with `no queryable replicas` if a shard has none among route_backends. */
MUST_USE Status route_scans(const Routing *routing, ScanRoute *scans, size_t count, Error *err);

/* Fails as a query that reads all of the table would. */
MUST_USE Status route_whole_table(const Routing *routing, const Table *table, Error *err);

/* The backend that encodes a load into `table`: one that holds the most of its replicas, or owns a shard. */
MUST_USE Status route_load(const Routing *routing, const Table *table, const Backend **out, Error *err);

/* The backend that merges the files that `group` wrote to a tablet: one of its own, and a replica or the
 * owner if it has one. NULL if none can now. */
const Backend *route_merge(const Routing *routing, Str group, const Tablet *tablet);

/* A backend for a query that computes much and scans nothing. */
MUST_USE Status route_any(const Routing *routing, const Backend **out, Error *err);
