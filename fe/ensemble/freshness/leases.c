#include "fe/ensemble/freshness/leases.h"

/* A follower gives up this part of each lease, in case its clock is slower than the leader's. */
enum { DRIFT_DIVISOR = 32 };

bool lease_grant(GivenLease *lease, LeaseRequest request, LeaderView leader, LeaseGrant *out)
{
    /* Under steady commits one that has no lease is seldom quite up to date, so keeping pace is enough. */
    bool deserves = request.version >= (leader.now < lease->expires ? leader.latest : lease->owed);
    int64_t expires = MIN(leader.now + LEASE_MICROS, leader.sole_until);
    lease->floor = MAX(lease->floor, request.version);
    lease->owed = leader.latest;
    if (!deserves || expires <= leader.now)
        return false;
    lease->floor = MAX(lease->floor, leader.latest);
    lease->expires = MAX(lease->expires, expires);
    *out = (LeaseGrant){request.asked_at, expires - leader.now, lease->floor};
    return true;
}

void lease_take_up(HeldLease *lease, uint64_t version)
{
    const LeaseGrant *grant = &lease->last;
    if (version >= grant->floor)
        lease->until = MAX(lease->until, grant->asked_at + grant->micros - grant->micros / DRIFT_DIVISOR);
}
