/* fe/admission/state.h: the inside of an Admission, for this folder. */
#pragma once
#include "fe/admission/claims.h"
#include "proto/rpc/pipe.h"
#include "sql/base/id_map.h"

typedef TAILQ_HEAD(TicketList, Ticket) TicketList;

/* Of one leaf, for one resource group. */
typedef struct Queue {
    Admission *admission;
    uint64_t key;
    uint64_t leaf, version;
    Arena arena; /* holds the two names */
    Str name, resource_group;
    QueueRule rule;
    QueueCounts counts;                   /* of this frontend's own tickets */
    uint64_t places_taken, places_wanted; /* by those and guests */
    TicketList waiting;                   /* in the order in which they will be admitted */
    TicketList admitted;                  /* running or aside */
    bool retired;                         /* its leaf is gone, and it ends with its last ticket */
} Queue;

/* How the limits of queues apply to this frontend. */
typedef enum { HAS_WHOLE_LIMITS, ASKS_LEADER, HAS_A_SHARE } Regime;

struct Admission {
    Frontend *frontend;
    Waker follower;
    Timer patrol;
    uint64_t rules_seen; /* a hash of the leaves' versions */
    Claims claims;

    pthread_mutex_t lock;
    IdMap queues;  /* by key */
    IdMap tickets; /* by query */
    uint64_t last_query, query_stride;
    Regime regime;
    size_t frontends;
};

static inline bool ticket_is_guest(const Ticket *ticket)
{
    return !ticket->request;
}

static inline bool queue_is_limited(const Queue *queue)
{
    return queue->rule.max_running < INT32_MAX;
}

static inline bool queue_asks_leader(const Queue *queue)
{
    return queue->admission->regime == ASKS_LEADER && queue_is_limited(queue);
}

/* On the loop, for claims.c. The last is called with the lock held. */
Verdict guest_enter(Admission *admission, Ticket *guest, const Leaf *leaf, Str resource_group,
                    ClaimKind kind);
void ticket_take_verdict(Ticket *ticket, Verdict verdict);
void queues_admit_waiting(Admission *admission);

/* On the loop. `leaves` are all that there are now. */
void queues_follow(Admission *admission, Leaves leaves, Arena *arena);
void queues_free(Admission *admission);

/* On the loop: cancels the queries that a workload policy matches. */
void policies_enforce(Admission *admission);
