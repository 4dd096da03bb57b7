/* fe/admission/ticket.h: one statement's place in a queue. README.md argues the design. */
#pragma once
#include "fe/admission/admission.h"
#include "fe/session/request.h"
#include "proto/rpc/channel.h"
#include <sys/queue.h>

typedef enum {
    TICKET_OUTSIDE,
    TICKET_WAITING,
    TICKET_RUNNING,
    TICKET_ASIDE, /* it is listed, and holds no place */
} TicketState;

/* It lives in its request's arena, and outlasts request_restart. Zeroed but for the first few fields. */
typedef struct Ticket {
    Request *request; /* NULL in a guest, which stands in the leader's queue for a ticket of a follower */
    Choice choice;
    Str resource_group;
    uint64_t memory; /* as in Applicant; 0 without a pool tree */
    bool bypasses;   /* it needs no place */

    uint64_t query;              /* from ticket_enter on: names it to the backends */
    const struct Query *running; /* the loop's: set while a plan of its own runs */

    /* queues.c's, under its lock. */
    TicketState state;
    struct Queue *queue;
    int64_t queued, admitted; /* clock_wall() */
    int64_t patience;         /* microseconds */
    bool parked;              /* its request waits on the loop to be restarted */
    Timer timer;
    TAILQ_ENTRY(Ticket) link;

    RpcStream claim; /* claims.c's, on the loop: between a follower's ticket and its guest */
    int64_t unanswered_since;
} Ticket;

/* On whichever thread has the request. If it sets *waits, it has continued the request, which is restarted
 * when its turn comes. Fails if the queue is full. A ticket that has a place keeps it, and one that has
 * stepped aside goes to the front. */
MUST_USE Status ticket_enter(Ticket *ticket, bool *waits, Error *err);

/* The same, if there is a place now or only the leader can tell. Otherwise nothing changes. */
bool ticket_try_enter(Ticket *ticket, bool *waits);

/* Whether it is in no queue, as when its leaf has gone while it waited. On the thread that has the
 * request. */
static inline bool ticket_is_outside(const Ticket *ticket)
{
    return !ticket || !ticket->queue;
}

/* These two are on the loop, and take NULL too. The first is for as long as it waits for a lock or at a
 * gate. */
void ticket_step_aside(Ticket *ticket);
void ticket_leave(Ticket *ticket);

/* The ticket of a statement that has not ended, or NULL. Only the loop may look into it. */
Ticket *admission_find(Admission *admission, uint64_t query);
