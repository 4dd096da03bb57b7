/* storage/agent/files/fetch.h: gets the files that this backend lacks from those that have them. It is the
 * only way in which files move: for a load's replicas, for catching up, for repair, and for a query that
 * cannot wait for those. A file that several want is copied once. All on the loop. */
#pragma once
#include "storage/agent/node.h"

typedef struct Transfer Transfer;

/* Its owner embeds it, zeroed but for the first five fields. */
typedef struct Fetch {
    Node *node;
    FileSets sets;
    Arena *arena; /* receives `failed` */
    void (*done)(struct Fetch *fetch);
    bool copies_placed; /* from their vaults; otherwise files that have a place are passed over */

    Ids failed;  /* it carries on past a file that nobody can supply */
    Error error; /* about the first of those */

    size_t set, file;
    Transfer *awaited;
    struct Fetch *next_waiter;
} Fetch;

/* Returns false if nothing is lacking or can be got. Otherwise `done` is called later, once every file is
 * in the store or in `failed`. */
bool fetch_start(Fetch *fetch);

/* No call follows. The file that is on its way still arrives. A fetch that is over is fine. */
void fetch_cancel(Fetch *fetch);
