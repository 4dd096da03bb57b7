/* fe/ensemble/freshness/barrier.h: where readers wait while their frontend has no lease. They share one
 * question for the latest version, and pass once the catalog has it. For freshness.c; on the loop. */
#pragma once
#include "fe/ensemble/freshness/freshness.h"

/* One way to learn the latest version. */
typedef struct {
    bool away;
    int64_t since;   /* it went, or came back */
    uint64_t covers; /* the number of the last reader that came before it went */
    Error error;     /* of the last that came back */
} Probe;

typedef struct {
    Frontend *frontend;
    TAILQ_HEAD(ReaderList, Reader) readers; /* in order of arrival */
    int64_t stuck_since;                    /* 0 unless nobody has passed since a reader came */
    atomic_bool has_opened;
    Probe etcd, poll;
    Timer tick;
    GateCounts counts;
} Barrier;

void barrier_init(Barrier *barrier, Frontend *frontend);
void barrier_stop(Barrier *barrier); /* once no more readers can come */
void barrier_add(Barrier *barrier, Reader *reader);
void barrier_remove(Barrier *barrier, Reader *reader);
void barrier_review(Barrier *barrier); /* when there may be a new version or lease */
