/* fe/backup/restore_tables.h: the three changes that a restore makes to the catalog. Each takes a
 * Restoration. They run on the catalog's writer thread. */
#pragma once
#include "fe/backup/backup.h"
#include "fe/catalog/changes.h"

typedef struct {
    Command command;
    DatabaseImage *image; /* its tables have the names that they are to have */
    Str database;
    RestoreOptions options;
    uint64_t source_vault;

    /* Set by change_stage_restore. */
    Ids made_groups; /* for each of the image's; 0 where it has not been needed */
    Ids tables;      /* for each of the image's; 0 for a view */

    LoadCommit *commits; /* for change_commit_restore: one for each of the image's tables */
} Restoration;

/* Makes the tables, empty and pending: nobody else sees them, and a frontend that starts drops them. */
ChangeFunction change_stage_restore;

/* Gives them their files, and makes the views. */
ChangeFunction change_commit_restore;

ChangeFunction change_abandon_restore;
