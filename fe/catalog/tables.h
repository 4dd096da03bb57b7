/* fe/catalog/tables.h: edits that keep a table, its group, its files and their garbage consistent. */
#pragma once
#include "fe/catalog/edit.h"

/* Gives the table its id and empty tablets. `group` is stored too if it is new. */
void edit_add_table(Edit *edit, CatalogTable table, const TableGroup *group);

void edit_drop_table(Edit *edit, const CatalogTable *table); /* or a view */
void edit_truncate_table(Edit *edit, const CatalogTable *table);

/* Takes the table out of its group, into a private one on the same backends. Returns that. */
const TableGroup *edit_detach_table(Edit *edit, const CatalogTable *table);

/* Records that one replica's copies of `files` are to be deleted. */
void edit_discard_copies(Edit *edit, DataFiles files, uint64_t backend, bool evicted);

/* Removes some of a tablet's files, and discards them on all of its replicas. */
void edit_discard_files(Edit *edit, const Tablet *tablet, DataFiles files);

/* A copy whose tablets and replicas may be altered. */
CatalogTable table_copy(const CatalogTable *table, Arena *arena);
