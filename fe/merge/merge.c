/* A partition is watched from a write until it has settled. One errand at a time looks at all that are
 * due. */
#include "fe/merge/merge.h"
#include "fe/ensemble/leadership.h"
#include "fe/merge/merge_plan.h"
#include "fe/query/job.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "sql/base/log.h"
#include <stdlib.h>
#include <sys/queue.h>

#define QUIET_MICROS (5 * MICROS_PER_SECOND) /* without a write, before a partition is settled */
#define BURST_MICROS (5 * MICROS_PER_SECOND) /* of writing, in which only tiny files are merged */
#define POSTPONED_MICROS (500 * MICROS_PER_MILLI)
#define FAILED_MICROS (10 * MICROS_PER_SECOND)
#define CENSUS_MICROS (250 * MICROS_PER_MILLI)

/* Between two looks: at least this, and so many times as long as the last one took. */
#define REST_MICROS (20 * MICROS_PER_MILLI)
enum { REST_FACTOR = 20, PARTITIONS_AT_ONCE = 256, MERGES_PER_PARTITION = 2 };

/* A write waits so long for each file of a tablet's backlog past the first few. */
enum { BACKLOG_ALLOWED = 128, DELAY_MICROS_PER_FILE = 250 };
#define DELAY_MICROS_MAX MICROS_PER_SECOND

typedef struct {
    Merges *merges;
    uint64_t table, partition;
    int64_t busy_since, written_at, due_at, not_before;
    unsigned merging;
    size_t backlog;
    Transaction *guard; /* holds the table's lock for the next merge, or while `awaits_guard` asks for it */
    bool awaits_guard;
} Watch;

typedef struct Merge {
    Job job;
    Merges *merges;
    Watch *watch;
    TAILQ_ENTRY(Merge) link;
} Merge;

/* The errand's, but for what `watch` points at. */
typedef struct {
    Watch *watch;
    uint64_t partition;
    MergeMood mood;
    uint64_t floor;     /* as in Gate */
    Transaction *guard; /* taken from the watch */
    MergeOutlook outlook;
    Merge *merge; /* or NULL */
} Look;

struct Merges {
    Coordinator *coordinator;
    IdMap watches; /* by partition */
    TAILQ_HEAD(, Merge) running;
    Timer timer;
    int64_t rested_at;
    size_t guards_awaited;
    bool stopping;

    Timer census;
    uint64_t groups_digest; /* of the tags that backends have */

    Errand errand;
    int64_t sent_at;
    Arena arena;
    LIST(Look) looks;
    MergeClaims claims;
};

static Frontend *frontend_of(const Merges *merges)
{
    return merges->coordinator->frontend;
}

static void look_by(Merges *merges, int64_t moment)
{
    moment = MAX(moment, merges->rested_at);
    if (!merges->stopping && !merges->errand.away &&
        (!timer_is_running(&merges->timer) || moment < merges->timer.due))
        timer_start(frontend_of(merges)->loop, &merges->timer, moment - clock_monotonic());
}

static void make_due(Merges *merges, Watch *watch, int64_t moment)
{
    watch->due_at = MIN(watch->due_at, MAX(moment, watch->not_before));
    look_by(merges, watch->due_at);
}

static void note_write(Merges *merges, const Partition *partition, int64_t now)
{
    Watch *watch = id_map_get(&merges->watches, partition->id);
    if (!watch) {
        watch = heap_new(sizeof *watch);
        *watch = (Watch){.merges = merges, .partition = partition->id, .due_at = INT64_MAX};
        id_map_put(&merges->watches, partition->id, watch);
    }
    watch->table = partition->table;
    if (now >= watch->written_at + QUIET_MICROS)
        watch->busy_since = now;
    watch->written_at = now;
    make_due(merges, watch, now);
}

static void merge_free(Merge *merge)
{
    snapshot_release(merge->job.work.snapshot);
    job_free(&merge->job);
    free(merge);
}

static void guard_answered(void *owner, const Error *error)
{
    Watch *watch = owner;
    if (error->status == OK) {
        watch->not_before = 0;
    } else {
        transaction_end(watch->guard, error);
        watch->guard = NULL;
    }
    watch->awaits_guard = false;
    watch->merging--;
    watch->merges->guards_awaited--;
    make_due(watch->merges, watch, clock_monotonic());
}

/* A merge of a table without keys is refused if its files lose a row meanwhile. Steady updates would starve
 * it, so the next attempt has them wait. */
static void guard_next_merge(Watch *watch, const Table *table)
{
    Merges *merges = watch->merges;
    if (table_is_unique(table) || watch->guard || merges->stopping ||
        transaction_begin(&merges->coordinator->loads, (TransactionOptions){.single = true}, &watch->guard,
                          &(Error){0}) != OK)
        return;
    watch->guard->id_used = true; /* it has none to give its load */
    watch->awaits_guard = true;
    watch->merging++;
    merges->guards_awaited++;
    Claims claims = {0};
    LIST_PUSH(&watch->guard->arena, &claims, (Claim){table->id, key_range_all(), .exclusive = false});
    transaction_look(watch->guard, claims, guard_answered, watch);
}

static void on_finished(Job *job, const Error *error)
{
    Merge *merge = CONTAINER_OF(job, Merge, job);
    Watch *watch = merge->watch;
    if (error->status != OK) {
        const Table *table = &job_spec_target(&job->work)->schema;
        log_info("files of %.*s.%.*s were not merged: %s", STR_ARG(table->database), STR_ARG(table->name),
                 error->message);
        watch->not_before = clock_monotonic() +
                            (watch->not_before || job->work.transaction ? FAILED_MICROS : POSTPONED_MICROS);
        if (!job->work.transaction)
            guard_next_merge(watch, table);
    } else {
        watch->not_before = 0;
    }
    transaction_end(job->work.transaction, error);
    watch->merging--;
    TAILQ_REMOVE(&merge->merges->running, merge, link);
    make_due(merge->merges, watch, clock_monotonic());
    merge_free(merge);
}

/* ---- Looking ---- */

static void claim(Merges *merges, const JobSpec *work)
{
    LIST_PUSH(&merges->arena, &merges->claims.sites,
              (MergeSite){work->merger->id, work->replaced.items[0]->place.vault});
    FOR_EACH (file, work->replaced)
        id_map_put(&merges->claims.files, merge_claim_key(*file), merges);
}

static void take_look(Merges *merges, Look *look)
{
    static const JobEvents events = {.finished = on_finished};
    Frontend *frontend = frontend_of(merges);
    Merge *merge = heap_new(sizeof *merge);
    Job *job = &merge->job;
    *merge = (Merge){.job = {.events = &events, .arena = arena_make(&frontend->budget)},
                     .merges = merges,
                     .watch = look->watch};
    job->work =
        (JobSpec){.coordinator = merges->coordinator, .snapshot = catalog_snapshot(frontend->catalog)};
    merges->claims.version = look->floor;
    look->outlook = merge_plan(look->partition, look->mood, &merges->claims, &job->work, &job->arena);
    job->work.transaction = look->guard;
    if (look->guard)
        job->work.settings.workload = (WorkloadRule){0}; /* writers are waiting */
    if (job->work.plan.root && job_prepare(job, &(Error){0}) == OK) {
        claim(merges, &job->work);
        look->merge = merge;
    } else {
        merge_free(merge);
    }
}

static void take_looks(Errand *errand)
{
    Merges *merges = CONTAINER_OF(errand, Merges, errand);
    FOR_EACH (look, merges->looks)
        take_look(merges, look);
}

static void act_on(Merges *merges, const Look *look, int64_t now)
{
    Watch *watch = look->watch;
    watch->backlog = look->outlook.backlog;
    if (!look->merge || merges->stopping)
        transaction_end(look->guard, &NO_ERROR);
    if (look->merge && merges->stopping) {
        merge_free(look->merge);
    } else if (look->merge) {
        watch->merging++;
        TAILQ_INSERT_TAIL(&merges->running, look->merge, link);
        job_start(&look->merge->job);
    } else if (look->outlook.postponed) {
        make_due(merges, watch, now + POSTPONED_MICROS);
    } else if (watch->merging == 0 && look->mood != MERGE_SETTLING) {
        make_due(merges, watch, watch->written_at + QUIET_MICROS);
    } else if (watch->merging == 0 && watch->due_at == INT64_MAX) {
        id_map_remove(&merges->watches, watch->partition);
        free(watch);
    }
}

static void looks_taken(Errand *errand)
{
    Merges *merges = CONTAINER_OF(errand, Merges, errand);
    int64_t now = clock_monotonic();
    merges->rested_at = now + MIN(MAX(REST_MICROS, (now - merges->sent_at) * REST_FACTOR), POSTPONED_MICROS);
    FOR_EACH (look, merges->looks)
        act_on(merges, look, now);
    id_map_free(&merges->claims.files);
    arena_free(&merges->arena);
    merges->claims = (MergeClaims){0};
    memset(&merges->looks, 0, sizeof merges->looks);
    look_by(merges, now);
}

static MergeMood mood_of(const Watch *watch, int64_t now)
{
    if (watch->merging > 0)
        return MERGE_LIGHT;
    if (now >= watch->written_at + QUIET_MICROS)
        return MERGE_SETTLING;
    bool may_be_burst = now < watch->busy_since + BURST_MICROS && watch->backlog < BACKLOG_ALLOWED;
    return may_be_burst ? MERGE_LIGHT : MERGE_BUSY;
}

static int by_due_time(const void *a, const void *b)
{
    int64_t left = ((const Look *)a)->watch->due_at, right = ((const Look *)b)->watch->due_at;
    return (left > right) - (left < right);
}

static void on_timer(Timer *timer)
{
    Merges *merges = CONTAINER_OF(timer, Merges, timer);
    int64_t now = clock_monotonic(), next = INT64_MAX;
    size_t cursor = 0;
    for (Watch *watch; (watch = id_map_next(&merges->watches, &cursor));) {
        if (watch->merging >= MERGES_PER_PARTITION)
            continue;
        next = MIN(next, watch->due_at);
        if (watch->due_at <= now)
            LIST_PUSH(&merges->arena, &merges->looks,
                      (Look){.watch = watch, .partition = watch->partition, .mood = mood_of(watch, now)});
    }
    if (merges->looks.count == 0) {
        if (next != INT64_MAX)
            look_by(merges, next);
        return;
    }
    qsort(merges->looks.items, merges->looks.count, sizeof(Look), by_due_time);
    merges->looks.count = MIN(merges->looks.count, PARTITIONS_AT_ONCE);
    FOR_EACH (look, merges->looks) {
        Watch *watch = look->watch;
        watch->due_at = INT64_MAX;
        look->floor = gates_merge_floor(&merges->coordinator->gates, watch->table);
        if (!watch->awaits_guard) {
            look->guard = watch->guard;
            watch->guard = NULL;
        }
    }
    for (const Merge *merge = TAILQ_FIRST(&merges->running); merge; merge = TAILQ_NEXT(merge, link))
        claim(merges, &merge->job.work);
    merges->sent_at = now;
    Frontend *frontend = frontend_of(merges);
    errand_send(&merges->errand, frontend->loop, frontend->statements, take_looks, looks_taken);
}

/* ---- For others ---- */

void merge_consider(Merges *merges, Ids tablets)
{
    if (!merges)
        return;
    const Snapshot *snapshot = catalog_snapshot(frontend_of(merges)->catalog);
    int64_t now = clock_monotonic();
    FOR_EACH (tablet, tablets) {
        const Partition *partition = snapshot_tablet_partition(snapshot, *tablet);
        if (partition)
            note_write(merges, partition, now);
    }
    snapshot_release(snapshot);
}

void merge_consider_table(Merges *merges, uint64_t id)
{
    if (!merges)
        return;
    const Snapshot *snapshot = catalog_snapshot(frontend_of(merges)->catalog);
    const CatalogTable *table = snapshot_table_by_id(snapshot, id);
    if (table)
        FOR_EACH (partition, table->schema.partitioning->partitions)
            note_write(merges, snapshot_partition(snapshot, partition->id), clock_monotonic());
    snapshot_release(snapshot);
}

/* Only a merge that is under way is worth waiting for: a group that is down must not hold up the others. */
int64_t merges_delay(const Merges *merges, uint64_t table)
{
    if (!merges)
        return 0;
    size_t backlog = BACKLOG_ALLOWED;
    for (const Merge *merge = TAILQ_FIRST(&merges->running); merge; merge = TAILQ_NEXT(merge, link))
        if (job_spec_target(&merge->job.work)->schema.id == table)
            backlog = MAX(backlog, merge->watch->backlog);
    return MIN((int64_t)(backlog - BACKLOG_ALLOWED) * DELAY_MICROS_PER_FILE, DELAY_MICROS_MAX);
}

static bool has_crowded_tablet(const Partition *partition)
{
    FOR_EACH (tablet, partition->tablets)
        if (tablet->file_count > 1)
            return true;
    return false;
}

void merge_consider_all(Merges *merges)
{
    if (!merges)
        return;
    Arena arena = arena_make(&frontend_of(merges)->budget);
    const Snapshot *snapshot = catalog_snapshot(frontend_of(merges)->catalog);
    Partitions partitions = snapshot_partitions(snapshot, &arena);
    FOR_EACH (partition, partitions)
        if (has_crowded_tablet(*partition))
            note_write(merges, *partition, clock_monotonic());
    snapshot_release(snapshot);
    arena_free(&arena);
}

/* Files change hands when a group comes or goes, and may then be merged with others. */
static void take_census(Timer *timer)
{
    Merges *merges = CONTAINER_OF(timer, Merges, census);
    Arena arena = {0};
    const Snapshot *snapshot = catalog_snapshot(frontend_of(merges)->catalog);
    Tags groups = snapshot_tags(snapshot, &arena);
    uint64_t digest = 0;
    FOR_EACH (group, groups)
        digest ^= hash_bytes(group->data, group->length);
    snapshot_release(snapshot);
    arena_free(&arena);
    if (digest != merges->groups_digest)
        merge_consider_all(merges);
    merges->groups_digest = digest;
    timer_start(frontend_of(merges)->loop, timer, CENSUS_MICROS);
}

void merges_start(Frontend *frontend)
{
    Merges *merges = frontend->coordinator->merges = heap_new(sizeof *merges);
    *merges = (Merges){.coordinator = frontend->coordinator,
                       .timer.fire = on_timer,
                       .census.fire = take_census,
                       .arena = arena_make(&frontend->budget)};
    TAILQ_INIT(&merges->running);
    take_census(&merges->census);
}

static void cancel_all(Merges *merges)
{
    merges->stopping = true;
    timer_stop(frontend_of(merges)->loop, &merges->timer);
    timer_stop(frontend_of(merges)->loop, &merges->census);
    for (Merge *merge = TAILQ_FIRST(&merges->running), *next; merge; merge = next) {
        next = TAILQ_NEXT(merge, link);
        job_cancel(&merge->job, &LEAD_LOST);
    }
    size_t cursor = 0;
    for (Watch *watch; (watch = id_map_next(&merges->watches, &cursor));)
        if (watch->awaits_guard)
            transaction_cancel(watch->guard, &LEAD_LOST);
}

bool merges_stop(Frontend *frontend)
{
    Merges *merges = frontend->coordinator->merges;
    if (!merges->stopping)
        cancel_all(merges);
    if (merges->errand.away || !TAILQ_EMPTY(&merges->running) || merges->guards_awaited > 0)
        return false;
    size_t cursor = 0;
    for (Watch *watch; (watch = id_map_next(&merges->watches, &cursor));) {
        transaction_end(watch->guard, &LEAD_LOST);
        free(watch);
    }
    id_map_free(&merges->watches);
    arena_free(&merges->arena);
    free(merges);
    frontend->coordinator->merges = NULL;
    return true;
}
