/* fe/txn/object_stock.h: ids for new objects. An object is in the catalog before it is uploaded, so that the
 * collector learns of it whatever happens next. Some are kept in stock for each vault, so a load seldom waits
 * for that. An id is *held* from its claim until it is let go, and the collector leaves it alone. */
#pragma once
#include "fe/catalog/load_ids.h"
#include "fe/frontend.h"
#include "sql/base/id_map.h"
#include <pthread.h>
#include <sys/queue.h>

typedef struct {
    Frontend *frontend;
    LoadIds *ids;
    pthread_mutex_t lock;
    IdMap held, landed; /* under the lock. The second are those of which only memory knows it */
    IdMap shelves;      /* by vault; the loop's */
} ObjectStock;

void objects_init(ObjectStock *stock, Frontend *frontend, LoadIds *ids);

/* On the loop. Takes the unused ids out of the catalog, unless something is still under way. */
bool objects_stop(ObjectStock *stock);

/* Records and holds `count` consecutive ids. Blocks, so not on the loop. */
MUST_USE Status objects_claim(ObjectStock *stock, uint64_t vault, size_t count, uint64_t *first, Error *err);

/* Any thread. An object is let go once the commit that names it has ended, or never will begin. */
void objects_let_go(ObjectStock *stock, uint64_t object);
bool objects_are_holding(ObjectStock *stock, uint64_t object);

/* Any thread. Says that a held object's upload is over, so that one deletion will do if it is never used; and
 * asks that, once. */
void objects_note_landed(ObjectStock *stock, uint64_t object);
bool objects_take_landed(ObjectStock *stock, uint64_t object);

/* The rest is on the loop. */

/* Its owner embeds it, and sets `restocked`. That is called once, from a later callback. */
typedef struct ObjectWaiter {
    void (*restocked)(struct ObjectWaiter *waiter, const Error *error);
    struct Shelf *shelf; /* while it waits */
    size_t wanted;
    TAILQ_ENTRY(ObjectWaiter) link;
} ObjectWaiter;

/* Gives back the ids of vaults that have been dropped, which would otherwise keep their records. */
void objects_follow_catalog(ObjectStock *stock);

/* Gets some in, if they are running out. */
void objects_expect(ObjectStock *stock, uint64_t vault);

/* Fills `ids` with `count` that are held for the caller; or else returns false, and `waiter` waits. */
bool objects_take(ObjectStock *stock, uint64_t vault, size_t count, uint64_t *ids, ObjectWaiter *waiter);
void objects_stop_waiting(ObjectWaiter *waiter); /* fine if it is not */
