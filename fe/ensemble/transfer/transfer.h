/* fe/ensemble/transfer/transfer.h: a copy of the catalog, streamed from one frontend to another that the log
 * cannot bring up to date. All on the loop, which never touches the disk. A lone frontend has NULL. */
#pragma once
#include "fe/frontend.h"

typedef struct Transfers Transfers;

/* Once the frontend has its colleagues and its statement threads. It serves copies from now on. */
Transfers *transfers_start(Frontend *frontend);

/* Ends and frees them all. A fetch's `done` is not called. */
void transfers_stop(Transfers *transfers);

/* `error` is NULL if `path` is now a whole, synced SQLite file. Otherwise there is no such file. */
typedef void FetchDone(void *owner, const Error *error);

/* Asks each colleague in turn, the leader last, for a catalog of `version` or later. One fetch at a time.
 * `path` lasts until `done`, which is never called from within this call. */
void catalog_fetch(Transfers *transfers, uint64_t version, const char *path, FetchDone *done, void *owner);
