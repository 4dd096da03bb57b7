#include "fe/query/admit.h"
#include "fe/admission/choice.h"
#include "fe/admission/pools.h"
#include "fe/catalog/access.h"
#include "fe/ensemble/ensemble.h"
#include "fe/membership/membership.h"
#include "sql/base/clock.h"
#include "sql/plan/footprint.h"

/* A query that needs less fits in what spilling leaves free, and waits for no memory. */
#define SMALL_QUERY_BYTES (4 * MIB)

static Backends usable_backends(const Request *request, const JobSpec *work)
{
    Routing routing = job_spec_caller(work, request->arena);
    return route_backends(&routing, WORK_QUERY);
}

/* A key lookup and a small write have no optimised plan, and need next to nothing. */
static uint64_t estimate_memory(const Request *request, const JobSpec *work)
{
    if (!work->plan.root || !pools_are_enabled(request->frontend->pools))
        return 0;
    return plan_memory_estimate(&work->plan, MAX(usable_backends(request, work).count, 1));
}

/* Where there is only one, an administrator is in it like everybody else, and counts toward its limits. */
static Str queue_resource_group(const JobSpec *work, Arena *arena)
{
    Routing routing = job_spec_caller(work, arena);
    Str own = route_resource_group(&routing);
    Backends all = own.length > 0 ? (Backends){0} : snapshot_backends(work->snapshot, arena);
    FOR_EACH (backend, all)
        if (!str_equal((*backend)->tag, all.items[0]->tag))
            return own;
    return all.count > 0 ? str_copy(arena, all.items[0]->tag) : own;
}

static Status issue_ticket(Request *request, const JobSpec *work, Error *err)
{
    Ticket *ticket = arena_new(request->arena, Ticket);
    ticket->request = request;
    ticket->memory = estimate_memory(request, work);
    TRY(choose_leaf(request, work->snapshot, ticket->memory, &ticket->choice, err));
    ticket->resource_group = queue_resource_group(work, request->arena);
    ticket->bypasses = request->settings->bypasses_queue && access_is_admin(work->snapshot, work->user);
    request->ticket = ticket;
    return OK;
}

/* Of two limits, either of which may be 0 for none. */
static uint64_t tighter(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

uint64_t admit_foresee_memory(const Request *request, const JobSpec *work)
{
    uint64_t limit = request->settings->exec_mem_limit;
    Choice choice;
    if (choose_leaf(request, work->snapshot, 0, &choice, &(Error){0}) != OK)
        return limit; /* admit_choose will say why, if it needs a leaf */
    const WorkloadRule *rule = &choice.leaf.rule;
    double share = rule->memory > 0 && !rule->overcommits ? rule->memory : 1;
    Backends backends = usable_backends(request, work);
    FOR_EACH (backend, backends) {
        BackendReport report = membership_status(request->frontend->membership, (*backend)->id).report;
        limit = tighter(limit, (uint64_t)(share * (double)report.memory_limit));
    }
    return tighter(limit, choice.leaf.query_memory);
}

Status admit_choose(Request *request, JobSpec *work, Error *err)
{
    if (ticket_is_outside(request->ticket))
        TRY(issue_ticket(request, work, err));
    const Leaf *leaf = &request->ticket->choice.leaf;
    work->settings.memory_limit = tighter(request->settings->exec_mem_limit, leaf->query_memory);
    work->settings.workload = leaf->rule;
    return OK;
}

void admit_explain_trivial(Request *request, const JobSpec *work)
{
    if (!ticket_is_outside(request->ticket) || issue_ticket(request, work, &(Error){0}) != OK)
        return;
    Str *reason = &request->ticket->choice.reason;
    *reason =
        str_format(request->arena, "%.*s; but this query is trivial, and is never queued", STR_ARG(*reason));
}

Status admit_work(Request *request, JobSpec *work, bool *waits, Error *err)
{
    TRY(ticket_enter(request->ticket, waits, err));
    work->settings.query = request->ticket->query;
    return OK;
}

/* A backend's memory as of its last heartbeat, in bytes. */
typedef struct {
    uint64_t free;        /* in all */
    uint64_t share, held; /* of the request's leaf */
} Room;

static bool may_be_running(const Frontend *frontend, uint64_t query)
{
    bool is_elsewhere = frontend->ensemble && frontend_of_query(query) != ensemble_own_id(frontend->ensemble);
    return is_elsewhere || admission_find(frontend->admission, query);
}

/* Queries that have ended since are not counted, or each would wait for the one before. */
static Room room_on(const Request *request, uint64_t backend)
{
    Frontend *frontend = request->frontend;
    const WorkloadRule *rule = &request->ticket->choice.leaf.rule;
    BackendReport report = membership_status(frontend->membership, backend).report;
    Room room = {.free = report.memory_limit - MIN(report.memory_used, report.memory_limit),
                 .share = (uint64_t)(rule->memory * (double)report.memory_limit)};
    Arena arena = {0};
    BackendUsage used = membership_usage(frontend->membership, backend, &arena);
    FOR_EACH (usage, used.queries)
        if (usage->workload == rule->id && may_be_running(frontend, usage->query))
            room.held += usage->memory;
    arena_free(&arena);
    return room;
}

static uint64_t memory_wanted(const Ticket *ticket)
{
    return MIN(ticket->memory, ticket->choice.leaf.query_memory);
}

static bool has_room(const Request *request, uint64_t backend)
{
    uint64_t wanted = memory_wanted(request->ticket);
    Room room = room_on(request, backend);
    return wanted <= room.free && room.held + wanted <= room.share;
}

Ids admit_crowded_backends(const Request *request, const JobSpec *work)
{
    Ids crowded = {0};
    if (!request->ticket || !request->ticket->choice.leaf.queue.takes_other_backends)
        return crowded;
    Backends backends = usable_backends(request, work);
    FOR_EACH (backend, backends)
        if (!has_room(request, (*backend)->id))
            LIST_PUSH(request->arena, &crowded, (*backend)->id);
    return crowded;
}

/* An estimate may be well out and a query can spill, so half of the leaf's share is enough for any. */
bool admit_awaits_memory(const Request *request, Backends backends)
{
    const QueueRule *rule = &request->ticket->choice.leaf.queue;
    uint64_t wanted = memory_wanted(request->ticket);
    if (wanted < SMALL_QUERY_BYTES || rule->takes_other_backends ||
        clock_wall() - request->context.now >= rule->max_wait_micros)
        return false;
    FOR_EACH (backend, backends) {
        Room room = room_on(request, (*backend)->id);
        if (room.held + MIN(wanted, room.share / 2) > room.share)
            return true;
    }
    return false;
}
