/* fe/catalog/catalog.h: the frontend's durable state. Readers take a snapshot; changes go through one
 * writer thread, which commits all that are waiting in one SQLite transaction. Any thread may call,
 * but a call that is said to block waits for the disk: never on the event loop. */
#pragma once
#include "fe/catalog/snapshot.h"

typedef struct Catalog Catalog;
typedef struct Edit Edit; /* edit.h */

/* Opens `directory`/catalog.db, or makes it. Blocks. */
MUST_USE Status catalog_open(const char *directory, Catalog **out, Error *err);

/* For changes that move replicas. Call it once, before any of those. */
void catalog_set_liveness(Catalog *catalog, Liveness liveness);

/* `notice` is called on a thread of the catalog's after each commit, before anyone is told of it. */
typedef struct {
    void (*notice)(void *context); /* or NULL */
    void *context;
} CommitObserver;
void catalog_observe(Catalog *catalog, CommitObserver observer);

/* `hold` is called when a change of this frontend's is durable, and may block while later ones are logged.
 * Nobody here sees that version, or is told of it, until it returns. Call this once, before any change. */
typedef void CommitHold(void *context, uint64_t version);
void catalog_hold_commits(Catalog *catalog, CommitHold *hold, void *context);

/* Commits what is waiting first. Every snapshot must have been released. */
void catalog_close(Catalog *catalog);

/* The latest; the caller releases it. It has every change that has been acknowledged. */
const Snapshot *catalog_snapshot(Catalog *catalog);
uint64_t catalog_version(Catalog *catalog); /* of that */

/* The version of the oldest snapshot that anyone still holds, but for those who have narrowed their hold. */
uint64_t catalog_oldest_version(Catalog *catalog);

/* Says that one holder now guards by itself the files that it reads, or no longer does. A caller of
 * catalog_oldest_version must be on the same thread, to see both sides agree. */
void snapshot_narrow(const Snapshot *snapshot, bool narrowed);

/* A reference that is narrowed to no files at all, on that same thread. NULL may be dropped. */
const Snapshot *snapshot_keep_records(const Snapshot *snapshot);
void snapshot_drop_records(const Snapshot *snapshot);

/* Runs on the writer thread, on the latest state, and must not block. If it fails, nothing changes. */
typedef Status ChangeFunction(Edit *edit, void *argument, Error *err);

/* What the change would make of `base`, for the caller alone, who releases it. It runs on this thread, and
 * cannot read what is only on disk. The result has the version of `base`, and keeps its files from
 * deletion. */
MUST_USE Status snapshot_preview(const Snapshot *base, ChangeFunction *change, void *argument,
                                 const Snapshot **out, Error *err);
bool snapshot_is_preview(const Snapshot *snapshot);

/* Blocks until the change is durable and visible. */
MUST_USE Status catalog_change(Catalog *catalog, ChangeFunction *change, void *argument, Error *err);

/* Called on a thread of the catalog's, so it only hands the result on. `error` is NULL on success. */
typedef void ChangeDone(void *owner, const Error *error);

/* As catalog_change, without blocking. `argument` must last until `done`, which may be NULL. */
void catalog_submit(Catalog *catalog, ChangeFunction *change, void *argument, ChangeDone *done, void *owner);
