/* fe/txn/load.h: the files that a transaction adds to one table. As the writing backend finishes them, their
 * replicas are told to fetch them, or it is told to put them in the table's vault. On the loop, unless it
 * says otherwise. */
#pragma once
#include "fe/catalog/changes.h"
#include "fe/catalog/load_ids.h"
#include "fe/catalog/segments.h"
#include "fe/frontend.h"
#include "fe/txn/locks.h"
#include "fe/txn/notices.h"
#include "fe/txn/numbers.h"
#include "fe/txn/object_stock.h"
#include "fe/txn/turns.h"
#include "proto/rpc/marking.h"
#include "sql/base/id_map.h"

/* What a frontend's loads and transactions share. It is Frontend's `loads`. */
typedef struct Loads {
    Frontend *frontend;
    void (*committed)(struct Loads *loads, Ids tablets); /* by a write that is no merge */
    LoadIds ids;
    IdMap open;      /* by id: their files are in no catalog record yet, and are not strays */
    uint64_t litter; /* counts the loads that may have left files where no record names them */
    Turns turns;
    Locks locks;
    Numbers numbers;
    ObjectStock objects;
    Notices notices;
    IdMap prepared; /* prepared.c, by transaction */
} Loads;

/* A duty (duties.h). It stops after every transaction has ended. */
MUST_USE Status loads_open(Frontend *frontend, Error *err);
bool loads_close(Frontend *frontend);

typedef struct Load Load;

/* It may come from within any load's call, and so must make none itself. */
typedef void LoadDone(void *owner, const Error *error);

/* Rows that a segment has lost since it was copied. */
typedef struct {
    KeySource rows;
    KeyRange keys;
    uint64_t tablet;
} LostRows;

/* One step of resharding: a write to one partition of a shadow, from one of its table. */
typedef struct {
    uint64_t partition; /* the shadow's */
    uint64_t writer;    /* the backend to prefer, or 0 */
    DataFiles segments; /* the only ones to read. None of their keys is in the shadow, once `lost` are gone */
    LIST(LostRows) lost; /* of a unique table */
    DataFiles undone;    /* of another: the shadow's files that go */
} Copying;

typedef struct {
    uint64_t id; /* from load_ids_take */
    const Snapshot *snapshot;
    const CatalogTable *table;
    uint64_t writer;          /* the backend */
    Str compute_group;        /* as in JobSpec; this is copied */
    DataFiles replaced;       /* for a merge */
    StoredSegments removable; /* in order of id: those whose rows it may delete by address */
    TablePartitions reached;  /* if any, the only ones that the writer knows and numbers */
    uint64_t workload;        /* as in MarkOrder */
    const Copying *copying;   /* or NULL */
    Deferral deferral;        /* this is copied */
    int64_t asked_at;         /* clock_wall, when its statement began; or 0 */
} LoadOptions;

/* Any thread. Fails if some tablet has too few live replicas for a commit to succeed. Where partitions are in
 * different groups, that depends on the rows, and is left to the commit. */
MUST_USE Status load_check_quorum(Frontend *frontend, const Snapshot *snapshot, const CatalogTable *table,
                                  Error *err);

/* What the options point at outlives its statement. */
Load *load_begin(Loads *loads, LoadOptions options);
MUST_USE Status load_add_file(Load *load, ShardFile file, Error *err);

/* After the last file, if the writer made up partitions: places their files, now that the catalog has
 * them. */
MUST_USE Status load_adopt_partitions(Load *load, const Partitioning *made, Error *err);

/* After that, for INSERT OVERWRITE: empties the partitions that it has written to, and these. One that has
 * read them, under a lock that does not stop appends, `spares_appends` that it has not seen. */
void load_overwrite(Load *load, TablePartitions others, bool spares_appends);

/* After the last file; `summaries` is as in Outcome. */
MUST_USE Status load_close(Load *load, Str summaries, Error *err);

uint64_t load_id(const Load *load);
uint64_t load_rows(const Load *load);
uint64_t load_writer(const Load *load);
Str load_compute_group(const Load *load);
uint64_t load_table(const Load *load);
bool load_is_merge(const Load *load);
bool load_is_empty(const Load *load); /* so that committing it would change nothing */

/* The table whose files the load may yet read on this backend, or 0. */
uint64_t load_table_read_on(const Load *load, uint64_t backend);

/* Whether it writes on that backend, or counts on it for a file. */
bool load_uses_backend(const Load *load, uint64_t backend);

/* NULL unless it is the first step of a deferred write. Its files are then never committed, and are copied
 * only to prepare it. */
const Deferral *load_deferral(const Load *load);

/* Adds the locks that committing it takes. */
void load_add_claims(const Load *load, Claims *claims, Arena *arena);

/* Waits until each file is on a quorum, or in the vault. */
void load_copy(Load *load, LoadDone *done, void *owner);

/* The same, and makes load_commit right for `basis`, which the caller holds meanwhile. If that is NULL, it
 * waits for its turn and takes the latest snapshot. A writer that has gone is replaced by another of `user`'s
 * backends. */
void load_settle(Load *load, const Snapshot *basis, AccountName user, LoadDone *done, void *owner);
LoadCommit *load_commit(Load *load);

/* Whether replicas have moved since it settled, so that settling again would copy files. */
bool load_has_moved(const Load *load);

/* Stops copying or settling without calling `done`, and gives up its turn. */
void load_stop(Load *load);

/* Once it has committed: tells those who merge its files, or cache them. */
void load_announce(Load *load);

/* Frees it. Unless `kept`, its files will be deleted. NULL is fine. */
void load_end(Load *load, bool kept);

/* The error for a writer that has stopped answering. */
void load_fail_writer(const Snapshot *snapshot, uint64_t writer, const char *why, Error *err);

/* Any thread. */
FileRef file_ref(const DataFile *file);
FileRef new_file_ref(const NewFile *file);

/* Where one replica should look for a file: the others that are up to date first, and among those its own
 * group's, so that trouble in another group does not hold it up. Any thread. */
Ids tablet_holders(const Snapshot *snapshot, const Tablet *tablet, uint64_t fetcher, Arena *arena);
