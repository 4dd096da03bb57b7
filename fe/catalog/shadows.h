/* fe/catalog/shadows.h: the hidden copy that a table is resharded into. It is an ordinary table in SHADOWS,
 * so its files are replicated and repaired as any others. The table is untouched until one change gives it
 * the shadow's partitions. */
#pragma once
#include "fe/catalog/edit.h"

/* Each gives NULL if there is none. */
const CatalogTable *snapshot_shadow(const Snapshot *snapshot, uint64_t table, Arena *arena);
const CatalogTable *shadow_original(const Snapshot *snapshot, const CatalogTable *shadow);

/* Stores a shadow without partitions. `wanted` is the table with the hash columns that it is to have, and
 * `group` is stored. */
void edit_add_shadow(Edit *edit, const CatalogTable *wanted, const TableGroup *group);

/* Gives the shadow one partition for each of the table's, in their order. copies[i] is the one that it
 * already has for the ith, or 0 and then the one that is made. Its others are dropped. */
MUST_USE Status edit_match_partitions(Edit *edit, const CatalogTable *shadow, const CatalogTable *table,
                                      Ids copies, Error *err);

/* Says why the copy waits, or nothing. */
void edit_note_shadow_wait(Edit *edit, const CatalogTable *shadow, Str reason);

/* The shadow's partitions match the table's, and have its rows. */
void edit_switch_to_shadow(Edit *edit, const CatalogTable *shadow, const CatalogTable *table);

void edit_drop_shadow(Edit *edit, const CatalogTable *shadow);

/* Marks a database that a restore has made, until the restore ends. */
#define UNFINISHED_PROPERTY "is_being_restored"

/* Takes that mark off, if it has it. After a failure it goes itself, unless somebody has put a table in
 * it. */
void edit_settle_database(Edit *edit, const Database *database, bool succeeded);

/* Drops every shadow, and what CREATE TABLE AS and RESTORE have yet to fill. Takes no argument. */
ChangeFunction change_drop_half_made_tables;

/* Only for a preview: switches every table to its shadow, with no rows. */
MUST_USE Status edit_assume_switches(Edit *edit, Error *err);
