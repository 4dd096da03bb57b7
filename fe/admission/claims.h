/* fe/admission/claims.h: how frontends share the limits of queues. A follower opens a MESSAGE_QUEUES stream
 * to the leader for each ticket of a limited queue, and the place lasts as long as the stream. README.md
 * argues the design. For this folder; on the loop. */
#pragma once
#include "fe/admission/ticket.h"
#include "fe/ensemble/colleagues/colleagues.h"

typedef enum {
    CLAIM_NEW,
    CLAIM_WAITING,   /* it has been waiting, so it is not refused */
    CLAIM_RETURNING, /* from aside, so it goes first */
    CLAIM_RUNNING,
    CLAIM_KIND_COUNT
} ClaimKind;

/* The leader's answer, and later a second to one that waits. */
typedef enum {
    VERDICT_RUN,
    VERDICT_WAIT,
    VERDICT_UNSURE, /* it waits, but only since a new leader keeps to its share */
    VERDICT_FULL,
    VERDICT_COUNT
} Verdict;

typedef struct {
    uint32_t leader; /* with whom claims are lodged; this frontend too. 0 if with nobody */
    int64_t since;
    int64_t distrusted_until;
    EnsembleWatcher watcher;
} Claims;

/* These do nothing on a lone frontend. */
void claims_start(Admission *admission);
void claims_stop(Admission *admission);
void claims_review(Admission *admission); /* several times a second */

/* With the lock held: lodges or withdraws the claim of a ticket of this frontend's, as its state calls
 * for. */
void claim_update(Ticket *ticket);

void guest_send_verdict(Ticket *guest, Verdict verdict);
