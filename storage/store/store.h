/* storage/store/store.h: a backend's segment files, by id. Any thread may call, but only the calls that
 * say so are safe on the loop: the others block on the disk. */
#pragma once
#include "proto/rpc/messages.h"
#include "storage/segment/segment.h"

typedef struct Store Store;

/* Finds the files under `directory`, and removes the half-received ones. */
MUST_USE Status store_open(const char *directory, Store **out, Error *err);
void store_close(Store *store); /* NULL is fine */

typedef struct {
    uint64_t bytes, damaged_files;
} StoreUsage;

/* Safe on the loop. A file of the wrong size, or that was found damaged, is not had. */
bool store_has(Store *store, FileRef file);
bool store_is_damaged(Store *store, uint64_t id);
StoreUsage store_usage(Store *store);
const char *store_path(const Store *store, uint64_t id, Arena *arena);
const char *store_incoming_path(const Store *store, uint64_t id, Arena *arena);

/* Takes in a file that was written and fsynced at store_path. Once this returns it survives a crash. */
MUST_USE Status store_add(Store *store, FileRef file, Error *err);

/* The same for a copy at store_incoming_path, which replaces any damaged one. Fails with ERR_CORRUPT if
 * its checksum is wrong. */
MUST_USE Status store_add_incoming(Store *store, FileRef file, Error *err);

/* Segments that are open stay readable. A file that is not there is fine. */
MUST_USE Status store_delete(Store *store, uint64_t id, Error *err);

/* Reads the whole file, and notes it as damaged if it is not what `file` says. */
bool store_verify(Store *store, FileRef file);

/* The files that it has, in no order. */
IdList store_list(Store *store, Arena *arena);

/* The caller releases it. Those used most recently stay open. */
MUST_USE Status store_segment(Store *store, uint64_t id, Segment **out, Error *err);
