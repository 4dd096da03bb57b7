/* fe/catalog/snapshot.h: the whole catalog at one moment. It never changes, so any thread reads it
 * without locks. A lookup takes logarithmic time and gives NULL for what is not there. Lists are made
 * in the caller's arena, and point at records that last as long as the snapshot is held. */
#pragma once
#include "fe/catalog/account_records.h"
#include "fe/catalog/load_records.h"

typedef struct Snapshot Snapshot;

const Snapshot *snapshot_retain(const Snapshot *snapshot);
void snapshot_release(const Snapshot *snapshot); /* NULL is fine */

/* The number of the last change in it. */
uint64_t snapshot_version(const Snapshot *snapshot);

/* Random, and fixed when the catalog was made. */
uint64_t snapshot_cluster_id(const Snapshot *snapshot);

/* The list is in order of id. */
const Backend *snapshot_backend(const Snapshot *snapshot, uint64_t id);
const Backend *snapshot_backend_at(const Snapshot *snapshot, Str host, uint16_t port);
Backends snapshot_backends(const Snapshot *snapshot, Arena *arena);
Ids snapshot_tagged_backends(const Snapshot *snapshot, Str tag, Arena *arena);
Tags snapshot_tags(const Snapshot *snapshot, Arena *arena); /* that any backend has */

const Database *snapshot_database(const Snapshot *snapshot, Str name);
Databases snapshot_databases(const Snapshot *snapshot, Arena *arena);

/* Tables and views, pending ones too, in order of name. An empty `database` lists those of all.
 * Only an id, a group or RECYCLE_BIN leads to those that were dropped; and so with SHADOWS. */
const CatalogTable *snapshot_table(const Snapshot *snapshot, Str database, Str name);
const CatalogTable *snapshot_table_by_id(const Snapshot *snapshot, uint64_t id); /* never a view */
CatalogTables snapshot_tables(const Snapshot *snapshot, Str database, Arena *arena);

/* A table of an earlier snapshot as it is in this one; NULL if it was dropped since. */
const CatalogTable *snapshot_same_table(const Snapshot *snapshot, const CatalogTable *earlier);

const TableGroup *snapshot_group(const Snapshot *snapshot, uint64_t id);
TableGroups snapshot_groups(const Snapshot *snapshot, Arena *arena);
CatalogTables snapshot_group_tables(const Snapshot *snapshot, uint64_t group, Arena *arena);

/* All, in order of id; a table's, in the order of its Partitioning; and a group's. */
const Partition *snapshot_partition(const Snapshot *snapshot, uint64_t id);
Partitions snapshot_partitions(const Snapshot *snapshot, Arena *arena);
Partitions snapshot_table_partitions(const Snapshot *snapshot, const Table *table, Arena *arena);
Partitions snapshot_group_partitions(const Snapshot *snapshot, uint64_t group, Arena *arena);

const Tablet *snapshot_tablet(const Snapshot *snapshot, uint64_t id);
const Partition *snapshot_tablet_partition(const Snapshot *snapshot, uint64_t tablet);

/* In order of id. */
DataFiles snapshot_files(const Snapshot *snapshot, const Tablet *tablet, Arena *arena);

/* Users and roles, in order of name. An empty `name` lists all. */
const Account *snapshot_account(const Snapshot *snapshot, AccountName name);
Accounts snapshot_accounts(const Snapshot *snapshot, Str name, Arena *arena);

/* Never NULL: a user who has set none has all unset. */
const UserProperties *snapshot_user_properties(const Snapshot *snapshot, Str user);

/* Oldest first. */
GarbageList snapshot_garbage(const Snapshot *snapshot, uint64_t backend, Arena *arena);

/* Oldest first. */
LoadSpans snapshot_load_spans(const Snapshot *snapshot, Arena *arena);
Lineage snapshot_lineage(const Snapshot *snapshot);
ScrubProgress snapshot_scrub_progress(const Snapshot *snapshot, uint64_t backend);

const PreparedWrite *snapshot_prepared(const Snapshot *snapshot, uint64_t id);
PreparedWrites snapshot_all_prepared(const Snapshot *snapshot, Arena *arena);

/* What SET GLOBAL has set. */
Properties snapshot_variables(const Snapshot *snapshot, Arena *arena);
