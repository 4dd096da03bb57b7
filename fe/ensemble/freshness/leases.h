/* fe/ensemble/freshness/leases.h: the rules of read leases, with no clock, socket or thread. README.md proves
 * them. Times are microseconds, each on the clock of the side that keeps it. */
#pragma once
#include "sql/base/base.h"

#define LEASE_MICROS INT64_C(500000)
#define LEASE_RENEWAL_MICROS (LEASE_MICROS / 5)

/* A follower sends one that often, and whenever it has published a version. */
typedef struct {
    int64_t asked_at;
    uint64_t version;
} LeaseRequest;

typedef struct {
    int64_t asked_at, micros;
    uint64_t floor; /* it is good once the follower has published this version */
} LeaseGrant;

/* What the leader keeps of one follower. */
typedef struct {
    int64_t expires;
    uint64_t floor; /* the follower reads nothing older under its lease */
    uint64_t owed;  /* the leader's version when it last heard from it */
} GivenLease;

/* The leader's state. `latest` includes the commit that it is about to acknowledge. */
typedef struct {
    int64_t now, sole_until;
    uint64_t latest;
} LeaderView;

/* False if the follower gets no further time. */
bool lease_grant(GivenLease *lease, LeaseRequest request, LeaderView leader, LeaseGrant *out);

/* Whether the follower might yet read without that version. */
static inline bool lease_holds_back(const GivenLease *lease, uint64_t version, int64_t now)
{
    return lease->floor < version && now < lease->expires;
}

/* What a follower keeps. Zeroed, it allows nothing. */
typedef struct {
    int64_t until;   /* it may read before this time */
    LeaseGrant last; /* that it has received */
} HeldLease;

/* After a grant has come, or a version was published. */
void lease_take_up(HeldLease *lease, uint64_t version);
