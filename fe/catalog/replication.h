/* fe/catalog/replication.h: a catalog that is one of several copies, kept alike by a log. The log is then
 * what makes a commit durable, so the copy is synced only on demand. Any thread; a call that can fail
 * blocks. */
#pragma once
#include "fe/catalog/catalog.h"

/* The end of one entry of the log. */
typedef struct {
    uint64_t version; /* of the catalog */
    uint64_t stamp;   /* drawn for the entry, so that two histories never pass for one */
    uint64_t volume;  /* of all entries so far, in bytes */
} LogPosition;

static inline bool log_position_equal(LogPosition a, LogPosition b)
{
    return a.version == b.version && a.stamp == b.stamp;
}

/* The changes that were committed together. */
typedef struct {
    LogPosition from, to;
    Str edits;
} LogEntry;
typedef LIST(LogEntry) LogEntries;

typedef struct {
    /* On the writer thread. A batch runs only if `admit` agrees, and is committed if `append` succeeds. */
    Status (*admit)(void *context, Error *err);
    Status (*append)(void *context, const LogEntry *entry, Error *err);
    void (*fell_behind)(void *context); /* the entry is in the log, but could not be stored here */

    void (*published)(void *context); /* a new version, on whichever thread brought it */
    void *context;
} CatalogLog;

/* Once, before any change. The context lasts until catalog_close. */
MUST_USE Status catalog_replicate(Catalog *catalog, CatalogLog log, Error *err);

/* Of what is stored, which may not be published yet. */
LogPosition catalog_position(Catalog *catalog);

/* How long its disk has kept the present write or sync waiting, or 0. */
int64_t catalog_stalled_micros(const Catalog *catalog);

/* Makes all up to *durable outlast a power cut. */
MUST_USE Status catalog_sync(Catalog *catalog, LogPosition *durable, Error *err);

/* For a catalog that has never changed. */
MUST_USE Status catalog_join_cluster(Catalog *catalog, uint64_t cluster_id, Error *err);

/* Stores and publishes those that it lacks. Fails with ERR_CORRUPT if they do not continue its history. */
MUST_USE Status catalog_replay(Catalog *catalog, LogEntries entries, Error *err);

/* Takes the contents of a copy of the same cluster's catalog, unless that is no newer. */
MUST_USE Status catalog_install(Catalog *catalog, const char *path, Error *err);
