/* fe/catalog/load_ids.h: gives each load an id, and records which have been given (LoadSpan). Any thread. */
#pragma once
#include "fe/catalog/catalog.h"

#define RESTORE_NOTICE                                                                                \
    "catalog.db has been restored, copied or moved, so no older file is deleted until ADMIN CONFIRM " \
    "RESTORED CATALOG"

/* Kept beside the catalog, to tell the next run whether that is the one which this run left or an older
 * copy. */
typedef struct {
    uint64_t made;    /* when this file was: a copy of it vouches for nothing */
    uint64_t first;   /* of the run's span */
    uint64_t version; /* the catalog had reached */
} Witness;

typedef struct {
    Catalog *catalog;
    const char *directory;
    uint64_t log; /* as in Lineage */
    int witness_file;
    Witness witness;
    uint64_t first, version; /* as in its LoadSpan */
    _Atomic uint64_t next, recorded;
} LoadIds;

/* These block. If the last run crashed, its span is extended over the ids that it may not have recorded.
 * Closing follows even if opening fails. `directory` outlives it. With a `log`, which is that of several
 * frontends, a run is one term of leadership; it keeps no witness, and closing does not block. */
MUST_USE Status load_ids_open(LoadIds *ids, Catalog *catalog, const char *directory, uint64_t log,
                              Error *err);
void load_ids_close(LoadIds *ids);

/* On the catalog's writer thread, after each commit and before anyone is told of it. */
void load_ids_witness(LoadIds *ids);

/* A backend has a file of this load, which the catalog has never heard of. Keeps every file up to it, and
 * gives no such id again. Blocks. */
MUST_USE Status load_ids_meet_unknown(LoadIds *ids, uint64_t load, Error *err);

/* A backend was told that the catalog had this version in this run. If that is not in the catalog's past,
 * every older file is kept likewise. Blocks. */
MUST_USE Status load_ids_meet_milestone(LoadIds *ids, uint64_t run, uint64_t version, Error *err);

/* Gives up the history that a restored catalog has lost, so that its files are deleted. Takes no argument. */
ChangeFunction change_confirm_restore;

/* An id below 2^40 that is never given again. Blocks, but seldom. */
MUST_USE Status load_ids_take(LoadIds *ids, uint64_t *out, Error *err);

/* Blocks until the catalog has every id given so far. */
MUST_USE Status load_ids_record(LoadIds *ids, Error *err);
