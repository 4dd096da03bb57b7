/* fe/membership/membership.h: the frontend's side of the cluster port. Backends connect to it,
 * register in the catalog and send heartbeats. Only liveness is kept here, and only in memory. */
#pragma once
#include "fe/catalog/records.h"
#include "proto/rpc/messages.h"

typedef struct Catalog Catalog;
typedef struct Colleagues Colleagues;
typedef struct Ensemble Ensemble;
typedef struct Relays Relays;
typedef struct Membership Membership;

typedef struct {
    Loop *loop;
    Catalog *catalog;
    const char *host;
    uint16_t port;
    Str token;
    Ensemble *ensemble;
    Colleagues *colleagues; /* takes the channels that other frontends open */
} MembershipOptions;

/* At start-up. Fails with ERR_IO if the port is taken. */
MUST_USE Status membership_start(const MembershipOptions *options, Membership **out, Error *err);

/* On the loop: who answers the HTTP requests that backends pass on. With NULL, nobody. */
void membership_relay_to(Membership *membership, Relays *relays);

/* On the loop, once no query is running: closes the port and all connections. */
void membership_stop(Membership *membership);
void membership_free(Membership *membership); /* after loop_free; NULL is fine */

/* All zero for a backend that has not connected since the frontend started. */
typedef struct {
    bool alive;
    int64_t started_at, last_heartbeat; /* clock_wall() */
    uint32_t missed_heartbeats;
    uint32_t registrations;
    uint32_t cores;
    char error[160]; /* why it is not alive */
    BackendReport report;
} BackendStatus;

/* Any thread. `backend` is its id in the catalog. */
BackendStatus membership_status(Membership *membership, uint64_t backend);
bool membership_is_alive(Membership *membership, uint64_t backend);
Liveness membership_liveness(Membership *membership); /* the same, for those who know nothing of it */
BackendUsage membership_usage(Membership *membership, uint64_t backend,
                              Arena *arena); /* as of its heartbeat */

/* Any thread. Backends take a moment to find a frontend that has just started, or was frozen. The second
 * asks, in that moment, whether one of them has yet to. */
bool membership_is_waking(const Membership *membership);
bool membership_may_yet_come(Membership *membership, uint64_t backend);

/* Any thread. Those that are alive, but would probably fail the work. */
Ids membership_impaired(Membership *membership, bool for_writing, Arena *arena);

/* On the loop: tells the backends of this frontend's epoch and the roster, if those have changed. */
void membership_announce_bulletin(Membership *membership);

/* On the loop. Each query's order carries its own rule: this is for those that are already running. */
void membership_announce_workloads(Membership *membership, WorkloadRules rules);

void membership_tell_milestone(Membership *membership, uint64_t backend, Milestone milestone); /* likewise */

/* On the loop. NULL unless it is alive; streams opened on it break when it no longer is. */
Channel *membership_channel(Membership *membership, uint64_t backend);
