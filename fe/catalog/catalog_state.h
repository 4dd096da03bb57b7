/* fe/catalog/catalog_state.h: what catalog.c, published.c and replication.c share. */
#pragma once
#include "fe/catalog/store.h"
#include <pthread.h>

typedef struct Published Published;
typedef struct Change Change;

/* Changes that have run together, and whose callers are yet to hear. */
typedef struct ChangeBatch {
    Change *changes;
    Snapshot state; /* that they left */
    bool committed; /* so that `state` is new */
    Error failure;  /* of them all */
    struct ChangeBatch *next;
} ChangeBatch;

struct Catalog {
    Liveness liveness;
    CatalogLog log; /* zeroed unless it is replicated */
    CommitHold *hold;
    void *hold_context;
    pthread_t writer, announcer;

    pthread_mutex_t storing; /* for these two */
    Store *store;
    Snapshot stored;

    pthread_mutex_t observing;
    CommitObserver observer;

    pthread_mutex_t lock; /* never held for long */
    pthread_cond_t wake, announced;
    Change *waiting, **waiting_end;
    ChangeBatch *unannounced, **unannounced_end;
    bool closing, writer_ended;
    LogPosition position;
    Published *oldest, *latest; /* all that are held, in order; the catalog holds `latest` */
};

/* published.c. One thread at a time. */
void catalog_publish(Catalog *catalog, const Snapshot *state);

/* catalog.c. Publishes the batch, tells its callers and frees those. */
void batch_announce(Catalog *catalog, ChangeBatch *batch);

/* replication.c, all for a replicated catalog alone. The first adds an edit to those of an entry. */
void edit_encode(const Edit *edit, int64_t time, Buffer *edits);

/* Under `storing`: appends the edits, and commits the store's transaction. */
MUST_USE Status catalog_commit_logged(Catalog *catalog, Counters counters, Str edits, Error *err);
void batch_announce_later(Catalog *catalog, ChangeBatch *batch);

void catalog_end_announcer(Catalog *catalog); /* once the writer has ended */
