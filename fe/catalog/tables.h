/* fe/catalog/tables.h: edits that keep a table, its group, its files and their garbage consistent. */
#pragma once
#include "fe/catalog/edit.h"

/* Gives the table its id, and makes its partitions as edit_redefine_table does; one, if it has no
 * partitioning. `group` is stored too if it is new. */
void edit_add_table(Edit *edit, CatalogTable table, const TableGroup *group);

/* Stores `table` in place of `old`, when its name, group or list of partitions differs. A partition whose id
 * is 0 is made, empty; one with no group joins the table's; one of another table is taken from it; one that
 * is no longer listed is dropped. Every group that it names is stored already. */
void edit_redefine_table(Edit *edit, const CatalogTable *old, CatalogTable table);

/* Gives *table a copy of its partitioning, whose list may be altered. */
Partitioning *table_copy_partitioning(CatalogTable *table, Arena *arena);

/* Those of its partitions, and its own. */
Ids table_groups(const Table *table, Arena *arena);

void edit_drop_table(Edit *edit, const CatalogTable *table); /* or a view; for good */

/* The table with all of its partitions yet to be made. */
CatalogTable table_truncated(const CatalogTable *table, Arena *arena);

/* Each of these four returns the table as it is then stored. */

/* Or a view. The name is free. */
const CatalogTable *edit_rename_table(Edit *edit, const CatalogTable *table, GrantLevel name);

/* Stores a renamed copy of a table under a new id. It takes the partitions that it lists from the original,
 * which must next be redefined without them. */
const CatalogTable *edit_split_table(Edit *edit, CatalogTable part);

/* These move what the table has in one of its groups into another on the same backends: a given one, and a
 * new private one. */
const CatalogTable *edit_regroup_table(Edit *edit, const CatalogTable *table, uint64_t from, uint64_t to);
const CatalogTable *edit_leave_group(Edit *edit, const CatalogTable *table, uint64_t group);

/* Stores a private group with the same shards on the same backends, which a table must then join. */
const TableGroup *edit_clone_group(Edit *edit, const TableGroup *group);

/* Takes the table out of its group, into a private one on the same backends. Returns that. */
const TableGroup *edit_detach_table(Edit *edit, const CatalogTable *table);

/* Gives *schema columns with no statistics, and removes the summaries behind them. */
void edit_forget_statistics(Edit *edit, Table *schema);

/* Records that one replica's copies of `files` are to be deleted. */
void edit_discard_copies(Edit *edit, DataFiles files, uint64_t backend, bool evicted);

/* Removes some of a tablet's files, and discards them on all of its replicas, or in its vault. */
void edit_discard_files(Edit *edit, const Tablet *tablet, DataFiles files);

/* A copy whose tablets and replicas may be altered. */
Partition partition_copy(const Partition *partition, Arena *arena);
