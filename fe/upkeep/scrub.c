/* A pass takes a backend's tablets in order of id, a stint at a time: choose, ask, record. It holds no
 * snapshot while the backend reads, so it delays no deletion; a file that has gone meanwhile is skipped. */
#include "fe/upkeep/scrub.h"
#include "fe/catalog/edit.h"
#include "fe/membership/membership.h"
#include "fe/query/coordinator.h"
#include "proto/rpc/call.h"
#include "proto/rpc/errand.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include <stdlib.h>

#define TICK_MICROS MICROS_PER_SECOND

/* A stint ends with the tablet that takes it past either of these. */
enum { STINT_SECONDS = 10, STINT_FILES = 4096 };

struct Scrubs {
    Frontend *frontend;
    Timer timer;
    IdMap stints; /* by backend */
    bool stopping;
};

typedef struct {
    Scrubs *scrubs;
    Arena arena;
    ScrubProgress progress; /* as it will be once the stint is done */
    ScrubOrder order;
    uint64_t bytes;
    RpcCall call;
    Errand errand;
} Stint;

int64_t scrub_time(const Snapshot *snapshot, uint64_t backend, uint64_t tablet)
{
    ScrubProgress progress = snapshot_scrub_progress(snapshot, backend);
    if (tablet <= progress.current.reached)
        return progress.current.began;
    return tablet <= progress.finished.reached ? progress.finished.began : 0;
}

/* ---- Off the loop ---- */

static bool is_full(const Stint *stint)
{
    return stint->order.files.count >= STINT_FILES ||
           stint->bytes / STINT_SECONDS >= stint->order.bytes_per_second;
}

static void add_tablet(Stint *stint, const Snapshot *snapshot, const Tablet *tablet)
{
    stint->progress.current.reached = tablet->id;
    if (!tablet_replica(tablet, stint->progress.backend))
        return;
    stint->bytes += tablet->bytes;
    DataFiles files = snapshot_files(snapshot, tablet, &stint->arena);
    FOR_EACH (file, files)
        LIST_PUSH(&stint->arena, &stint->order.files, file_ref(*file));
}

static void choose_files(Errand *errand)
{
    Stint *stint = CONTAINER_OF(errand, Stint, errand);
    ScrubProgress *progress = &stint->progress;
    const Snapshot *snapshot = catalog_snapshot(stint->scrubs->frontend->catalog);
    Partitions partitions = snapshot_partitions(snapshot, &stint->arena);
    FOR_EACH (partition, partitions)
        FOR_EACH (tablet, (*partition)->tablets)
            if (tablet->id > progress->current.reached && !is_full(stint))
                add_tablet(stint, snapshot, tablet);
    snapshot_release(snapshot);
    if (!is_full(stint))
        *progress = (ScrubProgress){.backend = progress->backend, .finished = progress->current};
}

static Status change_record_progress(Edit *edit, void *argument, Error *err)
{
    (void)err;
    const ScrubProgress *progress = argument;
    edit_describe(edit, "scrub backend %" PRIu64, progress->backend);
    edit_put(edit, RECORD_SCRUB_PROGRESS, progress);
    return OK;
}

static void record(Errand *errand)
{
    Stint *stint = CONTAINER_OF(errand, Stint, errand);
    Error err;
    if (catalog_change(stint->scrubs->frontend->catalog, change_record_progress, &stint->progress, &err) !=
        OK)
        log_warning("cannot record the scrub of backend %" PRIu64 ": %s", stint->progress.backend,
                    err.message);
}

/* ---- On the loop ---- */

static void end_stint(Errand *errand)
{
    Stint *stint = CONTAINER_OF(errand, Stint, errand);
    id_map_remove(&stint->scrubs->stints, stint->progress.backend);
    arena_free(&stint->arena);
    free(stint);
}

static void on_scrubbed(RpcCall *call, const Outcome *outcome)
{
    Stint *stint = CONTAINER_OF(call, Stint, call);
    Frontend *frontend = stint->scrubs->frontend;
    if (!call->answered) {
        end_stint(&stint->errand);
        return;
    }
    if (outcome->error.status != OK)
        log_warning("scrubbing backend %" PRIu64 ": %s", stint->progress.backend, outcome->error.message);
    errand_send(&stint->errand, frontend->loop, frontend->statements, record, end_stint);
}

static void ask(Errand *errand)
{
    Stint *stint = CONTAINER_OF(errand, Stint, errand);
    Channel *channel = membership_channel(stint->scrubs->frontend->membership, stint->progress.backend);
    if (channel && !stint->scrubs->stopping)
        call_start(&stint->call, channel, MESSAGE_SCRUB, scrub_message, &stint->order);
    else
        end_stint(errand);
}

static void consider(Scrubs *scrubs, ScrubProgress progress)
{
    Frontend *frontend = scrubs->frontend;
    const FrontendOptions *options = &frontend->options;
    int64_t now = clock_wall();
    bool due = progress.current.began ||
               llabs(now - progress.finished.began) >= options->scrub_seconds * MICROS_PER_SECOND;
    if (!due || id_map_get(&scrubs->stints, progress.backend) ||
        !membership_is_alive(frontend->membership, progress.backend))
        return;
    if (!progress.current.began)
        progress.current.began = now;
    Stint *stint = heap_new(sizeof *stint);
    *stint = (Stint){.scrubs = scrubs,
                     .arena = arena_make(&frontend->budget),
                     .progress = progress,
                     .order.bytes_per_second = options->scrub_megabytes * MIB,
                     .call.ended = on_scrubbed};
    id_map_put(&scrubs->stints, progress.backend, stint);
    errand_send(&stint->errand, frontend->loop, frontend->statements, choose_files, ask);
}

static void on_tick(Timer *timer)
{
    Scrubs *scrubs = CONTAINER_OF(timer, Scrubs, timer);
    const Snapshot *snapshot = catalog_snapshot(scrubs->frontend->catalog);
    Arena arena = {0};
    Backends backends = snapshot_backends(snapshot, &arena);
    FOR_EACH (backend, backends)
        consider(scrubs, snapshot_scrub_progress(snapshot, (*backend)->id));
    arena_free(&arena);
    snapshot_release(snapshot);
    timer_start(scrubs->frontend->loop, timer, TICK_MICROS);
}

void scrubs_start(Frontend *frontend)
{
    Scrubs *scrubs = frontend->coordinator->scrubs = heap_new(sizeof *scrubs);
    *scrubs = (Scrubs){.frontend = frontend, .timer.fire = on_tick};
    timer_start(frontend->loop, &scrubs->timer, TICK_MICROS);
}

static bool has_none_away(const Scrubs *scrubs)
{
    size_t cursor = 0;
    for (const Stint *stint; (stint = id_map_next(&scrubs->stints, &cursor));)
        if (stint->errand.away)
            return false;
    return true;
}

bool scrubs_stop(Frontend *frontend)
{
    Scrubs *scrubs = frontend->coordinator->scrubs;
    scrubs->stopping = true;
    timer_stop(scrubs->frontend->loop, &scrubs->timer);
    if (!has_none_away(scrubs))
        return false;
    size_t cursor = 0;
    for (Stint *stint; (stint = id_map_any(&scrubs->stints, &cursor));) {
        call_cancel(&stint->call);
        end_stint(&stint->errand);
    }
    id_map_free(&scrubs->stints);
    free(scrubs);
    frontend->coordinator->scrubs = NULL;
    return true;
}
