/* fe/catalog/store.h: the catalog's SQLite file. Every call blocks; one thread at a time, unless it says
 * otherwise. */
#pragma once
#include "fe/catalog/history.h"
#include "fe/catalog/replication.h"
#include "fe/catalog/state.h"

typedef struct Store Store;

const char *store_path(const char *directory, Arena *arena);

/* Reads all that is stored into *state, which starts empty and is the caller's to free either way. */
MUST_USE Status store_open(const char *path, Snapshot *state, Store **out, Error *err);
void store_close(Store *store);

/* A further connection to an open store, for the next two calls alone. */
MUST_USE Status store_open_reader(const char *path, Store **out, Error *err);
MUST_USE Status store_read_history(Store *reader, Arena *arena, History *out, Error *err);
MUST_USE Status store_copy(Store *reader, const char *empty_file, Error *err);

/* *record is empty if there is no such row. */
MUST_USE Status store_read(Store *store, RecordKind kind, Str key, Arena *arena, Str *record, Error *err);

/* Adds an edit's rows and its line of the log to the open transaction, or begins one. After this or
 * store_commit has failed, call store_rollback. */
MUST_USE Status store_write(Store *store, const Edit *edit, int64_t time, Error *err);
MUST_USE Status store_commit(Store *store, Counters counters, Error *err);
void store_rollback(Store *store);

/* For a replicated catalog. The position is written in the open transaction, and has the stored version. */
MUST_USE Status store_read_position(Store *store, LogPosition *out, Error *err);
MUST_USE Status store_write_position(Store *store, LogPosition position, Error *err);
MUST_USE Status store_set_cluster_id(Store *store, uint64_t cluster_id, Error *err);

/* From now on a power cut may undo the last commits, but for those before a store_sync. */
MUST_USE Status store_sync_on_demand(Store *store, Error *err);
MUST_USE Status store_sync(Store *store, Error *err);

/* How long the write or sync that is under way has taken, or 0. Any thread; it does not block. */
int64_t store_stalled_micros(const Store *store);

/* With all that `source` holds, in one transaction. */
MUST_USE Status store_overwrite(Store *store, Store *source, Error *err);
