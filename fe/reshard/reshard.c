/* Rounds of copying follow one another until one is short. Then the writes that were under way are waited
 * for, new ones are detained, and a last round and the switch follow. */
#include "fe/reshard/reshard.h"
#include "fe/catalog/history.h"
#include "fe/catalog/shadows.h"
#include "fe/merge/merge.h"
#include "fe/query/job.h"
#include "fe/reshard/reshard_plan.h"
#include "fe/statements/registry.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"

#define SHORT_ROUND_MICROS (100 * MICROS_PER_MILLI)
#define DRAIN_POLL_MICROS MICROS_PER_MILLI
#define WAIT_POLL_MICROS (20 * MICROS_PER_MILLI)
#define RETRY_MICROS (500 * MICROS_PER_MILLI)

/* How long writes are detained while others end. It doubles each time that this is not enough. */
#define PATIENCE_MICROS (250 * MICROS_PER_MILLI)
#define PATIENCE_MICROS_MAX (8 * MICROS_PER_SECOND)

enum { FAILURES_MAX = 16 };

/* Keeps the table's files from deletion, as they were when a round began. */
typedef struct {
    const Snapshot *snapshot;
    Hold hold;
    Plan scan, *listed;
} Pin;

typedef struct Reshard {
    Request *request;
    Coordinator *coordinator;
    ReshardSource source;
    Copied copied;
    Gate gate;
    Pin pins[2]; /* of this round and the last, in turn */
    unsigned rounds, failures;
    int64_t round_began, round_micros;
    int64_t patience, deadline;
    uint64_t awaited;  /* the last load that was open when the wait began */
    bool has_waited;   /* since writes were last detained */
    uint64_t reported; /* the load that the shadow says it waits for */
    uint64_t switched_at, rows;

    Job job;
    bool job_runs, round_is_new;
    Errand errand;
    Timer timer;
    Error error, cancellation;
} Reshard;

static Frontend *frontend_of(const Reshard *reshard)
{
    return reshard->coordinator->frontend;
}

static void off_loop(Reshard *reshard, ErrandStep *work, ErrandStep *back)
{
    errand_send(&reshard->errand, frontend_of(reshard)->loop, frontend_of(reshard)->statements, work, back);
}

static void after(Reshard *reshard, int64_t micros, void (*fire)(Timer *timer))
{
    reshard->timer.fire = fire;
    timer_start(frontend_of(reshard)->loop, &reshard->timer, micros);
}

static Status find_table(const Reshard *reshard, const Snapshot *snapshot, const CatalogTable **out,
                         Error *err)
{
    *out = snapshot_table_by_id(snapshot, reshard->source.table);
    if (!*out || table_is_dropped(*out))
        return fail(err, ERR_UNKNOWN_TABLE, "The table was dropped while it was being resharded");
    if ((*out)->schema.revision != reshard->source.revision ||
        !allocation_equal(snapshot_group(snapshot, (*out)->schema.group)->allocation,
                          reshard->source.allocation))
        return fail(err, ERR_INVALID, "Table '%.*s' was altered while it was being resharded; run this again",
                    STR_ARG((*out)->schema.name));
    return OK;
}

static const CatalogTable *shadow_in(const Reshard *reshard, Edit *edit)
{
    return snapshot_shadow(edit_state(edit), reshard->source.table, edit_arena(edit));
}

static void unpin(Reshard *reshard, Pin *pin)
{
    hold_end(&reshard->coordinator->holds, &pin->hold);
    snapshot_release(pin->snapshot);
    pin->snapshot = NULL;
}

/* ---- The end ---- */

static Status change_drop_shadow(Edit *edit, void *argument, Error *err)
{
    (void)err;
    edit_describe(edit, "give up resharding table %" PRIu64, ((Reshard *)argument)->source.table);
    edit_drop_shadow(edit, shadow_in(argument, edit));
    return OK;
}

static void clean_up(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    Error err;
    if (!reshard->switched_at &&
        catalog_change(frontend_of(reshard)->catalog, change_drop_shadow, reshard, &err) != OK)
        log_error("%s", err.message); /* the next promotion drops it */
    copied_free(&reshard->copied);
}

static void answer(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    merge_consider_table(reshard->coordinator->merges, reshard->source.table);
    request_ok(reshard->request, reshard->rows, (Str){0});
    request_finish(reshard->request, &reshard->error);
}

static void finish(Reshard *reshard)
{
    gate_remove(&reshard->gate);
    unpin(reshard, &reshard->pins[0]);
    unpin(reshard, &reshard->pins[1]);
    off_loop(reshard, clean_up, answer);
}

/* If so, it is finishing. */
static bool has_failed(Reshard *reshard)
{
    if (reshard->cancellation.status != OK && reshard->error.status != ERR_OUTCOME_UNKNOWN)
        reshard->error = reshard->cancellation;
    if (reshard->error.status == OK)
        return false;
    finish(reshard);
    return true;
}

/* ---- The switch ---- */

static void begin_round(Reshard *reshard);

static Status change_switch(Edit *edit, void *argument, Error *err)
{
    Reshard *reshard = argument;
    const CatalogTable *table, *shadow = shadow_in(reshard, edit);
    TRY(find_table(reshard, edit_state(edit), &table, err));
    if (!copied_is_current(&reshard->copied, edit_state(edit), table))
        return OK;
    if (shadow->schema.rows != table->schema.rows)
        return fail(err, ERR_CORRUPT, "The resharded copy has %" PRIu64 " rows, and the table %" PRIu64,
                    shadow->schema.rows, table->schema.rows);
    edit_describe(edit, "%.*s", STR_ARG(reshard->request->text));
    edit_switch_to_shadow(edit, shadow, table);
    reshard->switched_at = snapshot_version(edit_state(edit));
    reshard->rows = table->schema.rows;
    return OK;
}

static void switch_over(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    reshard->error.status =
        catalog_change_by(frontend_of(reshard)->catalog, request_account(reshard->request), change_switch,
                          reshard, &reshard->error);
    if (reshard->error.status != OK)
        reshard->switched_at = reshard->rows = 0;
}

static void switched(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    Gates *gates = reshard->gate.gates;
    gates->switched_at = MAX(gates->switched_at, reshard->switched_at);
    if (reshard->switched_at)
        finish(reshard);
    else
        begin_round(reshard); /* a merge or a statement on partitions came between */
}

/* ---- Waiting for writers, whose files are for the old layout ---- */

/* The greatest id, up to `most`, of the table's open loads; or 0. A merge may as well fail. */
static uint64_t last_open_load(const Reshard *reshard, uint64_t most)
{
    uint64_t last = 0;
    size_t cursor = 0;
    for (const Load *load; (load = id_map_next(&reshard->coordinator->loads.open, &cursor));)
        if (load_table(load) == reshard->source.table && !load_is_merge(load) && load_id(load) <= most)
            last = MAX(last, load_id(load));
    return last;
}

static void poll_drain(Timer *timer)
{
    Reshard *reshard = CONTAINER_OF(timer, Reshard, timer);
    if (has_failed(reshard))
        return;
    if (!gate_has_writers(&reshard->gate) && !last_open_load(reshard, UINT64_MAX)) {
        gate_set(&reshard->gate, GATE_SHUT);
        begin_round(reshard);
    } else if (clock_monotonic() < reshard->deadline) {
        after(reshard, DRAIN_POLL_MICROS, poll_drain);
    } else {
        gate_set(&reshard->gate, GATE_OPEN);
        reshard->patience = MIN(2 * reshard->patience, PATIENCE_MICROS_MAX);
        reshard->has_waited = false;
        begin_round(reshard);
    }
}

static Status change_report(Edit *edit, void *argument, Error *err)
{
    (void)err;
    const Reshard *reshard = argument;
    edit_describe(edit, "note what resharding table %" PRIu64 " waits for", reshard->source.table);
    edit_note_shadow_wait(
        edit, shadow_in(reshard, edit),
        reshard->reported
            ? str_format(edit_arena(edit), "transaction %" PRIu64 " has yet to end", reshard->reported)
            : (Str){0});
    return OK;
}

static void report(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    reshard->error.status =
        catalog_change(frontend_of(reshard)->catalog, change_report, reshard, &reshard->error);
}

static void poll_wait(Timer *timer);

static void reported(Errand *errand)
{
    after(CONTAINER_OF(errand, Reshard, errand), 0, poll_wait);
}

/* Nobody is detained meanwhile, so a transaction that stays open holds up only the resharding. */
static void poll_wait(Timer *timer)
{
    Reshard *reshard = CONTAINER_OF(timer, Reshard, timer);
    if (has_failed(reshard))
        return;
    uint64_t load = last_open_load(reshard, reshard->awaited);
    int64_t waited = clock_monotonic() - reshard->deadline;
    if (waited > PATIENCE_MICROS && load != reshard->reported) {
        reshard->reported = load;
        if (load) /* it may be long */
            gate_set(&reshard->gate, GATE_OPEN);
        off_loop(reshard, report, reported);
    } else if (!load) {
        reshard->has_waited = true;
        reshard->round_micros = INT64_MAX;
        begin_round(reshard);
    } else {
        after(reshard, WAIT_POLL_MICROS, poll_wait);
    }
}

/* ---- Rounds ---- */

static void end_round(Reshard *reshard)
{
    int64_t now = clock_monotonic(), last = reshard->round_micros;
    reshard->round_micros = now - reshard->round_began;
    unpin(reshard, &reshard->pins[reshard->rounds++ % 2 == 0]);
    bool shrinks = reshard->round_micros > SHORT_ROUND_MICROS && reshard->round_micros < last / 4 * 3;
    if (reshard->gate.state == GATE_SHUT) {
        off_loop(reshard, switch_over, switched);
    } else if (shrinks) {
        begin_round(reshard);
    } else if (!reshard->has_waited) {
        reshard->awaited = last_open_load(reshard, UINT64_MAX);
        reshard->deadline = now;
        after(reshard, 0, poll_wait);
    } else if (reshard->copied.rows_deleted && reshard->gate.state == GATE_OPEN) {
        /* So that appends need not wait for a step to be redone. */
        gate_set(&reshard->gate, GATE_APPENDS_ONLY);
        begin_round(reshard);
    } else {
        gate_set(&reshard->gate, GATE_CLOSING);
        reshard->deadline = now + reshard->patience;
        after(reshard, 0, poll_drain);
    }
}

static Status change_match(Edit *edit, void *argument, Error *err)
{
    Reshard *reshard = argument;
    const CatalogTable *table;
    TRY(find_table(reshard, edit_state(edit), &table, err));
    edit_describe(edit, "match the partitions of the copy of table %" PRIu64, table->schema.id);
    return copied_match(&reshard->copied, edit, table, err);
}

static Status prepare_step(Reshard *reshard, Error *err)
{
    Catalog *catalog = frontend_of(reshard)->catalog;
    JobSpec *work = &reshard->job.work;
    const CatalogTable *table;
    work->snapshot = catalog_snapshot(catalog);
    TRY(find_table(reshard, work->snapshot, &table, err));
    if (reshard->round_is_new && copied_begin_round(&reshard->copied, table)) {
        TRY(catalog_change(catalog, change_match, reshard, err));
        snapshot_release(work->snapshot);
        work->snapshot = catalog_snapshot(catalog);
        TRY(find_table(reshard, work->snapshot, &table, err));
    }
    reshard->round_is_new = false;
    copied_plan_step(&reshard->copied, work, &reshard->job.arena);
    return work->plan.root ? job_prepare(&reshard->job, err) : OK;
}

static void plan_step(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    reshard->error.status = prepare_step(reshard, &reshard->error);
}

static void free_job(Job *job)
{
    snapshot_release(job->work.snapshot);
    job_free(job);
}

static void begin_step(Timer *timer);

/* A step that fails has changed nothing, and may do better once a lost backend has been routed around. */
static void step_ended(Job *job, const Error *error)
{
    Reshard *reshard = CONTAINER_OF(job, Reshard, job);
    bool committed = error->status == OK;
    reshard->job_runs = false;
    copied_end_step(&reshard->copied, committed ? job->dispatch.backends.items[job->dispatch.home]->id : 0,
                    committed);
    if (!committed && (error->status != ERR_UNAVAILABLE || ++reshard->failures > FAILURES_MAX)) {
        reshard->error = *error;
    } else if (!committed) {
        log_info("a step of resharding table %" PRIu64 " will be tried again: %s", reshard->source.table,
                 error->message);
        gate_set(&reshard->gate, GATE_OPEN);
        reshard->round_is_new = true;
    }
    free_job(job);
    if (!has_failed(reshard))
        after(reshard, committed ? 0 : RETRY_MICROS, begin_step);
}

static void step_planned(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    Job *job = &reshard->job;
    reshard->job_runs =
        job->work.plan.root && reshard->error.status == OK && reshard->cancellation.status == OK;
    if (copied_is_outrun(&reshard->copied))
        gate_set(&reshard->gate, MAX(reshard->gate.state, GATE_APPENDS_ONLY));
    if (reshard->job_runs) {
        reshard->gate.merge_floor = catalog_table_of(job->work.plan.scans.items[0]->scan.table)->version;
        job_start(job);
        return;
    }
    free_job(job);
    if (!has_failed(reshard))
        end_round(reshard);
}

static void begin_step(Timer *timer)
{
    static const JobEvents events = {.finished = step_ended};
    Reshard *reshard = CONTAINER_OF(timer, Reshard, timer);
    const Request *request = reshard->request;
    bool holds_up_writers = reshard->gate.state != GATE_OPEN;
    reshard->job = (Job){.work = {.coordinator = reshard->coordinator,
                                  .user = request_account(request),
                                  .compute_group = request->settings->compute_group,
                                  .settings = {.context = request->context,
                                               .memory_limit = request->settings->exec_mem_limit,
                                               .workload.id = holds_up_writers ? 0 : BACKGROUND_WORKLOAD}},
                         .events = &events,
                         .arena = arena_make(&frontend_of(reshard)->budget)};
    off_loop(reshard, plan_step, step_planned);
}

static void begin_round(Reshard *reshard)
{
    if (has_failed(reshard))
        return;
    Pin *pin = &reshard->pins[reshard->rounds % 2];
    pin->snapshot = catalog_snapshot(frontend_of(reshard)->catalog);
    const CatalogTable *table;
    if (find_table(reshard, pin->snapshot, &table, &reshard->error) != OK) {
        finish(reshard);
        return;
    }
    pin->scan.scan.table = &table->schema;
    pin->listed = &pin->scan;
    hold_begin(&reshard->coordinator->holds, &pin->hold, pin->snapshot, (Plans){&pin->listed, 1, 1});
    reshard->gate.merge_floor = table->version;
    reshard->round_began = clock_monotonic();
    reshard->round_is_new = true;
    begin_step(&reshard->timer);
}

/* ---- The request ---- */

ReshardSource reshard_source(const Snapshot *snapshot, const Table *table, Arena *arena)
{
    ReshardSource source = {table->id, .revision = table->revision};
    FOR_EACH (share, snapshot_group(snapshot, table->group)->allocation)
        LIST_PUSH(arena, &source.allocation, (TagCount){str_copy(arena, share->tag), share->count});
    return source;
}

/* An earlier resharding of the table may have switched, and not yet removed its gate. */
static void take_gate(Timer *timer)
{
    Reshard *reshard = CONTAINER_OF(timer, Reshard, timer);
    if (gate_add(&reshard->coordinator->gates, &reshard->gate, reshard->source.table))
        begin_round(reshard);
    else
        after(reshard, DRAIN_POLL_MICROS, take_gate);
}

static void on_start(void *owner)
{
    after(owner, 0, take_gate);
}

/* Anything but a job notices by itself, soon. */
static void on_cancel(void *owner, const Error *reason)
{
    Reshard *reshard = owner;
    reshard->cancellation = *reason;
    if (reshard->job_runs)
        job_cancel(&reshard->job, reason);
}

void reshard_start(Request *request, ReshardSource source)
{
    static const RequestEvents events = {.start = on_start, .cancel = on_cancel};
    Reshard *reshard = arena_new(request->arena, Reshard);
    *reshard = (Reshard){.request = request,
                         .coordinator = request->frontend->coordinator,
                         .source = source,
                         .copied = {&request->frontend->budget, source.table},
                         .round_micros = INT64_MAX,
                         .patience = PATIENCE_MICROS};
    request_set_timeout(request, request->settings->insert_timeout);
    request_continue(request, &events, reshard);
}
