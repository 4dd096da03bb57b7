/* storage/agent/governor.h: holds each workload group to its rule on this backend, and knows what every query
 * uses. When memory runs out it chooses who gives way. On the loop, but for what a Tenant lends to
 * workers. */
#pragma once
#include "proto/rpc/pipe.h"
#include "proto/rpc/workload.h"
#include "storage/scan/scan.h"
#include <sys/queue.h>

typedef struct Governor Governor;

/* One query. Its owner embeds it, zeroed but for `budget`, which is in use before and after. */
typedef struct Tenant {
    Budget budget;
    CpuShare *share;
    _Atomic int64_t cpu_micros;
    ScanMeter scanned;
    uint64_t query, sent_bytes, sent_rows;
    bool writes;

    /* Called once, if it must end to free memory for others. It may leave from within. */
    void (*evict)(struct Tenant *tenant, const Error *reason);

    struct GovernedGroup *group;
    int64_t began;
    const Budget *doomed_by; /* the limit that it gives way to */
    bool evicted;
    TAILQ_ENTRY(Tenant) link;
} Tenant;

/* `memory` is the backend's budget, out of a limit of `memory_limit`. Scans also count in `scanned`. */
Governor *governor_new(Loop *loop, Scheduler *workers, Budget *memory, size_t memory_limit,
                       ScanMeter *scanned);
void governor_free(Governor *governor); /* after loop_free; NULL is fine */

/* Acts at once, on running queries too. Returns the group's share of the workers. */
CpuShare *governor_apply(Governor *governor, const WorkloadRule *rule);

/* Moves the tenant's budget, with all that it holds, from the backend's to the group's and back. */
void governor_admit(Governor *governor, Tenant *tenant, const WorkloadRule *rule);
void governor_release(Governor *governor, Tenant *tenant); /* fine if it was never admitted */

/* The latest tenant of this query, as an earlier attempt may still be winding down; or NULL. */
Tenant *governor_find(Governor *governor, uint64_t query);

/* With each heartbeat, which is also when a lowered memory limit comes into force. */
BackendUsage governor_report(Governor *governor, Arena *arena);
