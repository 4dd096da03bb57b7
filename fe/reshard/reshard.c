/* Rounds of copying follow one another until one is short. Then switching.c takes a turn. */
#include "fe/merge/merge.h"
#include "fe/reshard/reshard_state.h"
#include "fe/statements/registry.h"
#include "sql/base/log.h"

#define SHORT_ROUND_MICROS (100 * MICROS_PER_MILLI)
#define RETRY_MICROS (500 * MICROS_PER_MILLI)

enum { FAILURES_MAX = 16 };

Status reshard_find_table(const Reshard *reshard, const Snapshot *snapshot, const CatalogTable **out,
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

void reshard_finish(Reshard *reshard)
{
    gate_remove(&reshard->gate);
    unpin(reshard, &reshard->pins[0]);
    unpin(reshard, &reshard->pins[1]);
    off_loop(reshard, clean_up, answer);
}

bool reshard_has_failed(Reshard *reshard)
{
    if (reshard->cancellation.status != OK && reshard->error.status != ERR_OUTCOME_UNKNOWN)
        reshard->error = reshard->cancellation;
    if (reshard->error.status == OK)
        return false;
    reshard_finish(reshard);
    return true;
}

/* ---- Rounds ---- */

static void end_round(Reshard *reshard)
{
    int64_t last = reshard->round_micros;
    reshard->round_micros = clock_monotonic() - reshard->round_began;
    unpin(reshard, &reshard->pins[reshard->rounds++ % 2 == 0]);
    bool shrinks = reshard->round_micros > SHORT_ROUND_MICROS && reshard->round_micros < last / 4 * 3;
    if (shrinks && reshard->gate.state != GATE_SHUT)
        reshard_begin_round(reshard);
    else
        reshard_approach_switch(reshard);
}

static Status change_match(Edit *edit, void *argument, Error *err)
{
    Reshard *reshard = argument;
    const CatalogTable *table;
    TRY(reshard_find_table(reshard, edit_state(edit), &table, err));
    edit_describe(edit, "match the partitions of the copy of table %" PRIu64, table->schema.id);
    return copied_match(&reshard->copied, edit, table, err);
}

static Status prepare_step(Reshard *reshard, Error *err)
{
    Catalog *catalog = frontend_of(reshard)->catalog;
    JobSpec *work = &reshard->job.work;
    const CatalogTable *table;
    work->snapshot = catalog_snapshot(catalog);
    TRY(reshard_find_table(reshard, work->snapshot, &table, err));
    if (reshard->round_is_new && copied_begin_round(&reshard->copied, table)) {
        TRY(catalog_change(catalog, change_match, reshard, err));
        snapshot_release(work->snapshot);
        work->snapshot = catalog_snapshot(catalog);
        TRY(reshard_find_table(reshard, work->snapshot, &table, err));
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
    if (!reshard_has_failed(reshard))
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
    if (!reshard_has_failed(reshard))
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

void reshard_begin_round(Reshard *reshard)
{
    if (reshard_has_failed(reshard))
        return;
    Pin *pin = &reshard->pins[reshard->rounds % 2];
    pin->snapshot = catalog_snapshot(frontend_of(reshard)->catalog);
    const CatalogTable *table;
    if (reshard_find_table(reshard, pin->snapshot, &table, &reshard->error) != OK) {
        reshard_finish(reshard);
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
        reshard_begin_round(reshard);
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
