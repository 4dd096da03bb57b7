/* fe/ensemble/freshness/lessor.h: the leader's side of read leases. It grants them, and holds each commit
 * back until no follower can read without it. For freshness.c; on the loop. */
#pragma once
#include "fe/ensemble/colleagues/colleagues.h"

typedef struct Lessor Lessor;

/* A MESSAGE_LEASE stream carries LeaseRequests one way and LeaseGrants the other. The leader's MESSAGE_END
 * recalls the lease, and the follower's says that it has given it up. */
MessageCodec lease_request_message, lease_grant_message;

Lessor *lessor_start(Frontend *frontend);
void lessor_stop(Lessor *lessor); /* serves the loop until every lease is given up or has run out */
void lessor_free(Lessor *lessor); /* once the catalog is closed */
