#include "storage/agent/governor.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include <stdio.h>
#include <stdlib.h>

enum { BACKGROUND_WEIGHT = USUAL_CPU_WEIGHT / 16 };

/* How long queries have to spill when their group's limit is lowered to less than they hold. */
#define GRACE_MICROS (500 * MICROS_PER_MILLI)

typedef struct GovernedGroup {
    uint64_t id, version;
    char title[96];
    CpuShare *share;
    Budget budget;
    size_t allowance; /* which the budget enforces, unless the group overcommits */
    size_t reserve;
    int64_t grace_ends; /* or 0. Until then the budget's limit is above the allowance */
    ScanMeter scanned;
    int64_t reported_cpu;
    uint64_t reported_bytes;
} Group;

struct Governor {
    Scheduler *workers;
    Budget *memory;
    size_t memory_limit;
    ScanMeter *scanned;
    IdMap groups;
    int64_t reported_at;
    Arbiter arbiter;
    Waker evictor;

    pthread_mutex_t lock; /* workers read `tenants` and allowances, and doom tenants */
    TAILQ_HEAD(, Tenant) tenants;
};

/* ---- Who gives way; on any thread ---- */

static bool is_within(const Budget *budget, const Budget *level)
{
    while (budget && budget != level)
        budget = budget->parent;
    return budget;
}

/* A group that is past its allowance goes first, and one within its reserve last. Among equals it is whoever
 * holds most. */
static double guilt(const Tenant *tenant, const Budget *full, size_t extra)
{
    const Group *group = tenant->group;
    size_t used = group->budget.used + extra;
    int rank = full == &group->budget ? 0 : (used > group->allowance) + (used > group->reserve);
    return (double)(tenant->budget.used + extra) + rank * (double)full->limit;
}

typedef struct {
    Tenant *asker, *worst;
    size_t coming_free;
} Suspects;

static Suspects find_suspects(Governor *governor, const Budget *full, const Budget *asker, size_t bytes)
{
    Suspects found = {0};
    double worst = 0;
    Tenant *tenant;
    TAILQ_FOREACH (tenant, &governor->tenants, link) {
        if (!is_within(&tenant->budget, full))
            continue;
        if (tenant->doomed_by) {
            found.coming_free += tenant->budget.used;
            continue;
        }
        found.asker = is_within(asker, &tenant->budget) ? tenant : found.asker;
        double own = guilt(tenant, full, tenant == found.asker ? bytes : 0);
        found.worst = own > worst ? tenant : found.worst;
        worst = MAX(worst, own);
    }
    return found;
}

static void doom(Governor *governor, Tenant *tenant, const Budget *full)
{
    tenant->doomed_by = full;
    waker_wake(&governor->evictor);
}

static bool make_room(Arbiter *arbiter, const Budget *full, const Budget *asker, size_t bytes)
{
    Governor *governor = CONTAINER_OF(arbiter, Governor, arbiter);
    pthread_mutex_lock(&governor->lock);
    bool fits = false;
    while (bytes <= full->limit) {
        Suspects found = find_suspects(governor, full, asker, bytes);
        fits = found.asker && full->used + bytes <= full->limit + found.coming_free;
        if (fits || !found.asker || !found.worst || found.worst == found.asker)
            break;
        doom(governor, found.worst, full);
    }
    pthread_mutex_unlock(&governor->lock);
    return fits;
}

/* ---- On the loop ---- */

static Tenant *next_doomed(Governor *governor)
{
    Tenant *tenant;
    pthread_mutex_lock(&governor->lock);
    TAILQ_FOREACH (tenant, &governor->tenants, link)
        if (tenant->doomed_by && !tenant->evicted)
            break;
    pthread_mutex_unlock(&governor->lock);
    return tenant;
}

static void evict_doomed(Waker *evictor)
{
    for (Tenant *tenant; (tenant = next_doomed(CONTAINER_OF(evictor, Governor, evictor)));) {
        Error reason;
        error_set(&reason, ERR_MEMORY,
                  "out of memory: %s reached its memory limit of %.1f MB, and this query, with %.1f MB, was "
                  "cancelled to make room",
                  tenant->doomed_by->name, (double)tenant->doomed_by->limit / MIB,
                  (double)tenant->budget.used / MIB);
        tenant->evicted = true;
        tenant->evict(tenant, &reason);
    }
}

Governor *governor_new(Loop *loop, Scheduler *workers, Budget *memory, size_t memory_limit,
                       ScanMeter *scanned)
{
    Governor *governor = heap_new(sizeof *governor);
    *governor = (Governor){.workers = workers,
                           .memory = memory,
                           .memory_limit = memory_limit,
                           .scanned = scanned,
                           .reported_at = clock_monotonic(),
                           .arbiter = {make_room},
                           .evictor = {.loop = loop, .woken = evict_doomed},
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&governor->tenants);
    memory->arbiter = &governor->arbiter;
    governor_apply(governor, &(WorkloadRule){BACKGROUND_WORKLOAD, .cpu.weight = BACKGROUND_WEIGHT});
    return governor;
}

void governor_free(Governor *governor)
{
    if (!governor)
        return;
    size_t cursor = 0;
    for (Group *group; (group = id_map_next(&governor->groups, &cursor));)
        free(group);
    id_map_free(&governor->groups);
    governor->memory->arbiter = NULL;
    free(governor);
}

static Group *add_group(Governor *governor, const WorkloadRule *rule)
{
    Group *group = heap_new(sizeof *group);
    *group = (Group){.id = rule->id,
                     .share = scheduler_share(governor->workers, rule->id),
                     .scanned.parent = governor->scanned};
    snprintf(group->title, sizeof group->title, "workload group '%.*s'", STR_ARG(rule->name));
    budget_init(&group->budget, governor->memory, group->title, SIZE_MAX);
    group->budget.arbiter = &governor->arbiter;
    id_map_put(&governor->groups, rule->id, group);
    return group;
}

/* With the lock held. A group that holds too much is first left so little room that its queries spill. */
static void set_memory_rule(Governor *governor, Group *group, const WorkloadRule *rule)
{
    group->allowance = rule->memory > 0 ? (size_t)(rule->memory * (double)governor->memory_limit) : SIZE_MAX;
    group->reserve = (size_t)(rule->reserved_memory * (double)governor->memory_limit);
    size_t limit = rule->overcommits ? SIZE_MAX : group->allowance, used = group->budget.used;
    size_t tight = MIN(used + used / 4, atomic_load(&group->budget.limit));
    group->grace_ends = used > limit ? clock_monotonic() + GRACE_MICROS : 0;
    group->budget.limit = used > limit ? MAX(tight, limit) : limit;
}

/* A query that is asleep, or waits for its client, would not notice the limit by itself. */
static void end_grace_if_due(Governor *governor, Group *group, int64_t now)
{
    Budget *budget = &group->budget;
    if (!group->grace_ends || (now < group->grace_ends && budget->used > group->allowance))
        return;
    group->grace_ends = 0;
    budget->limit = group->allowance;
    pthread_mutex_lock(&governor->lock);
    for (;;) {
        Suspects found = find_suspects(governor, budget, NULL, 0);
        if (!found.worst || budget->used <= budget->limit + found.coming_free)
            break;
        doom(governor, found.worst, budget);
    }
    pthread_mutex_unlock(&governor->lock);
}

/* What is owed was reckoned at the old rate. */
static void set_rate(ReadLimit *limit, uint64_t bytes_per_second)
{
    if (atomic_exchange(&limit->bytes_per_second, bytes_per_second) != bytes_per_second)
        limit->pacer.ready_at = 0;
}

static Group *apply(Governor *governor, const WorkloadRule *rule)
{
    Group *group = id_map_get(&governor->groups, rule->id);
    if (group && rule->version <= group->version)
        return group;
    group = group ? group : add_group(governor, rule);
    group->version = rule->version;
    scheduler_set_rule(governor->workers, group->share,
                       (CpuRule){rule->cpu.weight ? rule->cpu.weight : USUAL_CPU_WEIGHT, rule->cpu.limit});
    set_rate(&group->scanned.scans, rule->scan_bytes_per_second);
    set_rate(&group->scanned.vaults, rule->vault_bytes_per_second);
    pthread_mutex_lock(&governor->lock);
    set_memory_rule(governor, group, rule);
    pthread_mutex_unlock(&governor->lock);
    return group;
}

CpuShare *governor_apply(Governor *governor, const WorkloadRule *rule)
{
    return apply(governor, rule)->share;
}

void governor_admit(Governor *governor, Tenant *tenant, const WorkloadRule *rule)
{
    Group *group = tenant->group = apply(governor, rule);
    tenant->share = group->share;
    tenant->scanned.parent = &group->scanned;
    tenant->began = clock_monotonic();
    budget_move(&tenant->budget, &group->budget);
    pthread_mutex_lock(&governor->lock);
    TAILQ_INSERT_TAIL(&governor->tenants, tenant, link);
    pthread_mutex_unlock(&governor->lock);
}

void governor_release(Governor *governor, Tenant *tenant)
{
    if (!tenant->group)
        return;
    pthread_mutex_lock(&governor->lock);
    TAILQ_REMOVE(&governor->tenants, tenant, link);
    pthread_mutex_unlock(&governor->lock);
    budget_move(&tenant->budget, governor->memory);
}

Tenant *governor_find(Governor *governor, uint64_t query)
{
    Tenant *tenant, *latest = NULL;
    TAILQ_FOREACH (tenant, &governor->tenants, link)
        if (tenant->query == query)
            latest = tenant;
    return latest;
}

static WorkloadUsage report_group(Governor *governor, Group *group, double micros)
{
    int64_t cpu = scheduler_cpu_micros(governor->workers, group->share);
    uint64_t bytes = group->scanned.bytes;
    WorkloadUsage usage = {
        .workload = group->id,
        .memory = group->budget.used,
        .cpu_micros = (uint64_t)cpu,
        .cpu_share = (double)(cpu - group->reported_cpu) / micros / scheduler_threads(governor->workers),
        .scan_bytes_per_second = (double)(bytes - group->reported_bytes) / micros * MICROS_PER_SECOND,
    };
    group->reported_cpu = cpu;
    group->reported_bytes = bytes;
    return usage;
}

BackendUsage governor_report(Governor *governor, Arena *arena)
{
    BackendUsage used = {0};
    int64_t now = clock_monotonic();
    Tenant *tenant;
    TAILQ_FOREACH (tenant, &governor->tenants, link)
        LIST_PUSH(arena, &used.queries,
                  (QueryUsage){.query = tenant->query,
                               .workload = tenant->group->id,
                               .writes = tenant->writes,
                               .micros = (uint64_t)(now - tenant->began),
                               .cpu_micros = (uint64_t)tenant->cpu_micros,
                               .scan_rows = tenant->scanned.rows,
                               .scan_bytes = tenant->scanned.bytes,
                               .memory = tenant->budget.used,
                               .peak_memory = tenant->budget.peak,
                               .sent_bytes = tenant->sent_bytes,
                               .sent_rows = tenant->sent_rows});
    size_t cursor = 0;
    for (Group *group; (group = id_map_next(&governor->groups, &cursor));) {
        end_grace_if_due(governor, group, now);
        LIST_PUSH(arena, &used.workloads,
                  report_group(governor, group, (double)MAX(now - governor->reported_at, 1)));
    }
    governor->reported_at = now;
    return used;
}
