#include "fe/warm/warm_ups.h"
#include "fe/membership/membership.h"
#include "fe/query/coordinator.h"
#include "fe/router/router.h"
#include "proto/rpc/call.h"
#include "sql/base/clock.h"
#include <stdlib.h>
#include <sys/queue.h>

#define RETRY_MICROS (500 * MICROS_PER_MILLI)
#define CALL_BYTES (64 * MIB) /* past which a call takes no further tablet */

enum {
    JOBS_KEPT = 256, /* the oldest that has ended makes room for a new one */
    CALLS_PER_BACKEND = 2,
    ATTEMPTS_MAX = 4,
    TABLETS_PER_TURN = 256, /* of the loop; and so many are searched for those that can share a call */
};

typedef struct WarmUps WarmUps;

typedef struct {
    uint64_t tablet;
    unsigned failures;
} Visit;

typedef struct WarmJob {
    WarmUps *warm_ups;
    TAILQ_ENTRY(WarmJob) link;
    Timer timer;
    WarmReport report;
    Arena texts; /* of the report */

    /* Until it ends. */
    Arena arena;
    Str source;
    LIST(Visit) visits; /* one that fails joins the end again */
    size_t next;
    int64_t paused_until;
    IdMap hot;      /* FileRanges, by file */
    IdMap calls;    /* by address */
    size_t surveys; /* of those calls */
} WarmJob;

/* For some of its job's visits; or, with none, to survey one of the source's caches. */
typedef struct {
    WarmJob *job;
    size_t first, count;
    RpcCall rpc;
} Call;

struct WarmUps {
    Frontend *frontend;
    TAILQ_HEAD(, WarmJob) jobs;
    size_t count;
};

static bool has_ended(const WarmJob *job)
{
    return job->report.state >= WARM_FINISHED;
}

static void wake(WarmJob *job)
{
    timer_start(job->warm_ups->frontend->loop, &job->timer, MAX(job->paused_until - clock_monotonic(), 0));
}

static void wake_first_of(WarmUps *warm_ups, Str group)
{
    WarmJob *job;
    TAILQ_FOREACH (job, &warm_ups->jobs, link)
        if (!has_ended(job) && str_equal(job->report.group, group)) {
            wake(job);
            return;
        }
}

static void close_call(Call *call)
{
    call->job->surveys -= call->count == 0;
    id_map_remove(&call->job->calls, (uintptr_t)call);
    call_cancel(&call->rpc);
    free(call);
}

static void halt(WarmJob *job)
{
    size_t cursor = 0;
    for (Call *call; (call = id_map_any(&job->calls, &cursor));)
        close_call(call);
    timer_stop(job->warm_ups->frontend->loop, &job->timer);
    id_map_free(&job->calls);
    id_map_free(&job->hot);
    arena_free(&job->arena);
}

static void end(WarmJob *job, WarmState state, const char *message)
{
    job->report.state = state;
    job->report.ended = clock_wall();
    job->report.message = str_copy(&job->texts, str_of(message));
    halt(job);
    wake_first_of(job->warm_ups, job->report.group);
}

static void forget(WarmJob *job)
{
    if (!has_ended(job))
        halt(job);
    TAILQ_REMOVE(&job->warm_ups->jobs, job, link);
    job->warm_ups->count--;
    arena_free(&job->texts);
    free(job);
}

/* ---- Answers ---- */

/* By the next attempt, a lost owner has been replaced, and so have files that were merged away. */
static void try_again(WarmJob *job, size_t first, size_t count, const char *why)
{
    bool hopeless = count == 0;
    for (size_t i = first; i < first + count; i++) {
        Visit visit = job->visits.items[i];
        hopeless |= ++visit.failures == ATTEMPTS_MAX;
        LIST_PUSH(&job->arena, &job->visits, visit);
    }
    if (hopeless) {
        end(job, WARM_CANCELLED, why);
        return;
    }
    job->paused_until = clock_monotonic() + RETRY_MICROS;
    wake(job);
}

static void note_hot(WarmJob *job, FileRanges ranges)
{
    FOR_EACH (range, ranges) {
        FileRanges *known = id_map_get(&job->hot, range->file);
        if (!known)
            id_map_put(&job->hot, range->file, known = arena_new(&job->arena, FileRanges));
        LIST_PUSH(&job->arena, known, *range);
    }
}

static void on_ended(RpcCall *rpc, const Outcome *outcome)
{
    Call *call = CONTAINER_OF(rpc, Call, rpc);
    WarmJob *job = call->job;
    size_t first = call->first, count = call->count;
    close_call(call);
    if (outcome->error.status != OK) {
        try_again(job, first, count, outcome->error.message);
        return;
    }
    note_hot(job, outcome->ranges);
    job->report.tablets_done += count;
    wake(job);
}

/* ---- Orders ---- */

static void open_call(WarmJob *job, Channel *channel, size_t first, size_t count, const FileSets *files)
{
    Call *call = heap_new(sizeof *call);
    *call = (Call){.job = job, .first = first, .count = count, .rpc.ended = on_ended};
    id_map_put(&job->calls, (uintptr_t)call, call);
    job->surveys += !files;
    if (files)
        call_start(&call->rpc, channel, MESSAGE_WARM, file_sets_message, files);
    else
        call_start(&call->rpc, channel, MESSAGE_CACHED, NULL, NULL);
}

static void survey_source(WarmJob *job, const Snapshot *snapshot, Arena *arena)
{
    Ids backends = snapshot_tagged_backends(snapshot, job->source, arena);
    FOR_EACH (backend, backends) {
        Channel *channel = membership_channel(job->warm_ups->frontend->membership, *backend);
        if (channel)
            open_call(job, channel, 0, 0, NULL);
    }
}

/* Returns the size of those that are wanted. */
static uint64_t add_files(const WarmJob *job, const Snapshot *snapshot, uint64_t tablet, FileSet *set,
                          Arena *arena)
{
    uint64_t bytes = 0;
    DataFiles files = snapshot_files(snapshot, snapshot_tablet(snapshot, tablet), arena);
    FOR_EACH (file, files) {
        const FileRanges *hot =
            job->source.length > 0 ? id_map_get(&job->hot, (*file)->id) : &(FileRanges){0};
        if (!hot)
            continue;
        LIST_PUSH(arena, &set->files, file_ref(*file));
        FOR_EACH (range, *hot)
            LIST_PUSH(arena, &set->ranges, *range);
        bytes += (*file)->bytes;
    }
    return bytes;
}

/* Moves to the front, and takes, the next visit and those after it that have its table group, table and
 * owner. Their small files lie side by side in objects, so one request can bring many. */
static FileSet take_visits(WarmJob *job, const Snapshot *snapshot, const Partition *lead, Backends owners,
                           Arena *arena)
{
    FileSet set = {.cache_seconds = table_cache_ttl(snapshot_table_by_id(snapshot, lead->table))};
    Visit *visits = job->visits.items;
    const Backend *owner = owners.items[tablet_shard(lead, visits[job->next].tablet)];
    uint64_t bytes = 0;
    size_t end = MIN(job->visits.count, job->next + TABLETS_PER_TURN);
    for (size_t i = job->next; i < end && bytes < CALL_BYTES; i++) {
        Visit visit = visits[i];
        const Partition *partition = snapshot_tablet_partition(snapshot, visit.tablet);
        if (!partition || partition->table != lead->table || partition->group != lead->group ||
            owners.items[tablet_shard(partition, visit.tablet)] != owner)
            continue;
        bytes += add_files(job, snapshot, visit.tablet, &set, arena);
        visits[i] = visits[job->next];
        visits[job->next++] = visit;
    }
    return set;
}

static void send_call(WarmJob *job, const Snapshot *snapshot, Arena *arena)
{
    static const char UNSERVED[] = "No backend of the compute group is alive and enabled";
    Membership *membership = job->warm_ups->frontend->membership;
    size_t first = job->next;
    uint64_t tablet = job->visits.items[first].tablet;
    const Partition *partition = snapshot_tablet_partition(snapshot, tablet);
    if (!partition) {
        job->next++;
        job->report.tablets_done++;
        return;
    }
    Routing routing = {snapshot, .group = job->report.group, .liveness = membership_liveness(membership),
                       .arena = arena};
    Backends owners = route_owners(&routing, snapshot_group(snapshot, partition->group), WORK_QUERY);
    if (owners.count == 0) {
        job->next = job->visits.count;
        try_again(job, first, job->next - first, UNSERVED);
        return;
    }
    FileSet set = take_visits(job, snapshot, partition, owners, arena);
    Channel *channel = membership_channel(membership, owners.items[tablet_shard(partition, tablet)]->id);
    if (set.files.count == 0)
        job->report.tablets_done += job->next - first;
    else if (channel)
        open_call(job, channel, first, job->next - first, &(FileSets){&set, 1, 1});
    else
        try_again(job, first, job->next - first, UNSERVED);
}

static void send_visits(WarmJob *job, const Snapshot *snapshot, Arena *arena)
{
    size_t most =
        CALLS_PER_BACKEND * MAX(snapshot_tagged_backends(snapshot, job->report.group, arena).count, 1);
    size_t turn_end = job->next + TABLETS_PER_TURN;
    while (!has_ended(job) && job->next < job->visits.count && job->calls.count < most) {
        if (job->next >= turn_end || clock_monotonic() < job->paused_until) {
            wake(job);
            return;
        }
        send_call(job, snapshot, arena);
    }
    if (!has_ended(job) && job->calls.count == 0)
        end(job, WARM_FINISHED, "");
}

static void advance(Timer *timer)
{
    WarmJob *job = CONTAINER_OF(timer, WarmJob, timer);
    const Snapshot *snapshot = catalog_snapshot(job->warm_ups->frontend->catalog);
    Arena arena = arena_make(job->arena.budget);
    if (job->report.state == WARM_PENDING && job->source.length > 0)
        survey_source(job, snapshot, &arena);
    job->report.state = WARM_RUNNING;
    if (job->surveys == 0)
        send_visits(job, snapshot, &arena);
    arena_free(&arena);
    snapshot_release(snapshot);
}

/* ---- The list ---- */

static Status make_room(WarmUps *warm_ups, Error *err)
{
    if (warm_ups->count < JOBS_KEPT)
        return OK;
    WarmJob *job;
    TAILQ_FOREACH (job, &warm_ups->jobs, link)
        if (has_ended(job)) {
            forget(job);
            return OK;
        }
    return fail(err, ERR_INVALID, "%d warm up jobs have yet to end; wait for some, or cancel them",
                JOBS_KEPT);
}

Status warm_ups_add(Frontend *frontend, const WarmOrder *order, Error *err)
{
    WarmUps *warm_ups = frontend->coordinator->warm_ups;
    TRY(make_room(warm_ups, err));
    Budget *budget = &frontend->budget;
    WarmJob *job = heap_new(sizeof *job);
    *job = (WarmJob){.warm_ups = warm_ups,
                     .timer.fire = advance,
                     .texts = arena_make(budget),
                     .arena = arena_make(budget)};
    job->report = (WarmReport){.id = order->id,
                               .group = str_copy(&job->texts, order->group),
                               .has_source = order->source.length > 0,
                               .created = clock_wall(),
                               .tablets = order->tablets.count};
    job->source = str_copy(&job->arena, order->source);
    FOR_EACH (tablet, order->tablets)
        LIST_PUSH(&job->arena, &job->visits, (Visit){.tablet = *tablet});
    TAILQ_INSERT_TAIL(&warm_ups->jobs, job, link);
    warm_ups->count++;
    wake_first_of(warm_ups, order->group);
    return OK;
}

Status warm_ups_cancel(Frontend *frontend, uint64_t id, Error *err)
{
    WarmJob *job = TAILQ_FIRST(&frontend->coordinator->warm_ups->jobs);
    while (job && job->report.id != id)
        job = TAILQ_NEXT(job, link);
    if (!job || has_ended(job))
        return fail(err, ERR_INVALID, "Warm up job %" PRIu64 " %s", id,
                    job ? "has already ended" : "does not exist");
    end(job, WARM_CANCELLED, "user cancel");
    return OK;
}

WarmReports warm_ups_report(const Frontend *frontend, Arena *arena)
{
    WarmReports reports = {0};
    const WarmJob *job;
    TAILQ_FOREACH (job, &frontend->coordinator->warm_ups->jobs, link) {
        WarmReport report = job->report;
        report.group = str_copy(arena, report.group);
        report.message = str_copy(arena, report.message);
        LIST_PUSH(arena, &reports, report);
    }
    return reports;
}

void warm_ups_start(Frontend *frontend)
{
    WarmUps *warm_ups = frontend->coordinator->warm_ups = heap_new(sizeof *warm_ups);
    warm_ups->frontend = frontend;
    TAILQ_INIT(&warm_ups->jobs);
}

bool warm_ups_stop(Frontend *frontend)
{
    WarmUps *warm_ups = frontend->coordinator->warm_ups;
    for (WarmJob *job = warm_ups ? TAILQ_FIRST(&warm_ups->jobs) : NULL, *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        forget(job);
    }
    free(warm_ups);
    frontend->coordinator->warm_ups = NULL;
    return true;
}
