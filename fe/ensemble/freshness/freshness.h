/* fe/ensemble/freshness/freshness.h: the gate before every read of the catalog on a client's behalf. A
 * snapshot that is taken after passing it has every commit that any frontend had acknowledged when the client
 * asked. README.md proves that. A lone frontend has NULL, and always passes. On the loop, unless it says
 * otherwise. */
#pragma once
#include "fe/frontend.h"
#include <sys/queue.h>

typedef struct Freshness Freshness;

/* Once the frontend has its colleagues, and before it may lead. */
Freshness *freshness_start(Frontend *frontend);

/* Gives up this frontend's lease and recalls those that it gave, so that another may lead at once. */
void freshness_stop(Freshness *freshness);
void freshness_free(Freshness *freshness); /* once the catalog is closed */

/* Whether a reader passes without waiting. Any thread. */
bool freshness_holds(const Freshness *freshness);

/* Whether the catalog has been known to be current at any time since the start. Any thread. */
bool freshness_has_held(const Freshness *freshness);

/* Its owner embeds it, zeroed but for `done`. */
typedef struct Reader {
    void (*done)(struct Reader *reader, const Error *doubt); /* `doubt` is NULL if it has passed */
    bool waiting;

    uint64_t number, version; /* barrier.c's */
    int64_t deadline;
    TAILQ_ENTRY(Reader) link;
} Reader;

/* For when it does not hold. `done` is called within a few seconds, and never from within this call. */
void freshness_await(Freshness *freshness, Reader *reader);
void freshness_abandon(Freshness *freshness, Reader *reader); /* one that is not waiting is fine */

typedef struct {
    uint64_t waited, refused; /* readers, since the frontend started */
} GateCounts;

GateCounts freshness_counts(const Freshness *freshness);
