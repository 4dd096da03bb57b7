/* fe/catalog/groups.h: the names and lives of table groups, and how a table goes from one to another without
 * being rewritten. */
#pragma once
#include "fe/catalog/edit.h"

#define DEFAULT_GROUP_PROPERTY "default_table_group"

#define VAULT_PROPERTY "storage_vault_name"

bool group_name_is_global(Str name);

/* The group that `name` means in the database with this id, or NULL. */
const TableGroup *find_named_group(const Snapshot *snapshot, uint64_t database, Str name, Arena *arena);

/* Empty unless the database has chosen one. The group itself may be yet to be founded. */
Str default_group_name(const Database *database);

/* The id of the vault that its new tables go to unless they name one: its own, or the default. Or 0. */
uint64_t database_vault(const Snapshot *snapshot, const Database *database);

Str group_vault_name(const Snapshot *snapshot, const TableGroup *group); /* empty for a local one */

/* Its members, but for those in the recycle bin. */
CatalogTables group_live_tables(const Snapshot *snapshot, uint64_t group, Arena *arena);

const Database *database_by_id(const Snapshot *snapshot, uint64_t id, Arena *arena); /* or NULL */

bool group_is_default(const Snapshot *snapshot, const TableGroup *group, Arena *arena); /* of any database */

/* Whether it stays without a table: it has had none yet, or is its database's default. */
bool group_may_be_empty(const Snapshot *snapshot, const TableGroup *group, Arena *arena);

/* A group gives up its name with its last live table, and takes it back if one is recovered while the name is
 * still free. The group may be gone. */
void edit_settle_group_name(Edit *edit, uint64_t group);

/* For a named group with no live table. Tables in the recycle bin keep their place. */
void edit_drop_group(Edit *edit, const TableGroup *group);

/* Whether the files of `table` are fit for a group of so many shards, hashed as in `wanted`. */
bool table_fits_layout(const Table *table, const Table *wanted, size_t shard_count);
bool tables_hash_alike(const Table *then, const Table *now); /* two revisions of one table */

/* Makes the group that of the table's future partitions, whatever its dynamic rule said. */
void table_join_group(CatalogTable *table, const TableGroup *group, Arena *arena);

/* Makes the table a member of `target`, which is stored and which its files fit. Partitions that are on other
 * backends wait in private groups that are bound for it, and are read and written there meanwhile. */
void edit_move_table(Edit *edit, const CatalogTable *table, const TableGroup *target);

/* Whether any partitions are still on their way into the group. */
bool group_awaits_partitions(const Snapshot *snapshot, const TableGroup *group, Arena *arena);

/* The group that a partition is on its way into, or NULL. */
const TableGroup *partition_destination(const Snapshot *snapshot, const TablePartition *partition);

/* Only for a preview: ends every such move, as if its files had been copied. */
void edit_assume_arrivals(Edit *edit);

/* Starts a change that takes the next steps of such moves, if there are any. Never blocks. */
void groups_advance_moves(Catalog *catalog, Budget *budget);
