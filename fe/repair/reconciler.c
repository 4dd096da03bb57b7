#include "fe/repair/reconciler.h"
#include "fe/membership/membership.h"
#include "fe/repair/round.h"
#include "fe/txn/load.h"
#include "proto/rpc/errand.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "sql/base/log.h"
#include <pthread.h>
#include <stdlib.h>

#define TICK_MICROS (100 * MICROS_PER_MILLI)
#define FIRST_TICK_MICROS MICROS_PER_SECOND /* by when the backends that are alive have registered */
#define RECHECK_MICROS MICROS_PER_SECOND    /* while something waits, as for room on a disk */

/* It rests this many times as long as planning took, so a large catalog is planned less often. */
enum { REST_FACTOR_MOVING = 10, REST_FACTOR_SETTLED = 200 };

struct Reconciler {
    Frontend *frontend;
    Timer timer;
    pthread_mutex_t lock;
    RepairOptions settings;
    _Atomic int64_t began;

    /* As of the last round. */
    uint64_t version, sites_digest;
    int64_t rested_at, recheck_at;

    /* The errand's while it is away. */
    Errand errand;
    Arena arena;
    Ids idle; /* the draining backends that no statement needs */
    RepairRound round;
    int64_t plan_micros;
    bool failed;
};

RepairOptions reconciler_settings(Reconciler *reconciler)
{
    pthread_mutex_lock(&reconciler->lock);
    RepairOptions settings = reconciler->settings;
    pthread_mutex_unlock(&reconciler->lock);
    return settings;
}

int64_t reconciler_began(const Reconciler *reconciler)
{
    return reconciler->began;
}

void reconciler_follow_options(Reconciler *reconciler)
{
    pthread_mutex_lock(&reconciler->lock);
    reconciler->settings = reconciler->frontend->options.repair;
    pthread_mutex_unlock(&reconciler->lock);
    reconciler->sites_digest = 0;
}

/* ---- A round, off the loop ---- */

/* Its garbage goes only once the queries that read there have ended. */
static bool is_drained(Reconciler *reconciler, const Snapshot *state, uint64_t id, Arena *arena)
{
    const Backend *backend = snapshot_backend(state, id);
    return backend && backend->decommissioned && !replicas_are_on(state, id, arena) &&
           (snapshot_garbage(state, id, arena).count == 0 ||
            !membership_is_alive(reconciler->frontend->membership, id));
}

static Status change_reconcile(Edit *edit, void *argument, Error *err)
{
    (void)err;
    Reconciler *reconciler = argument;
    edit_describe(edit, "move replicas");
    round_apply(edit, &reconciler->round);
    FOR_EACH (id, reconciler->idle)
        if (is_drained(reconciler, edit_state(edit), *id, edit_arena(edit))) {
            edit_describe(edit, "drop decommissioned backend %" PRIu64, *id);
            edit_drop_backend(edit, snapshot_backend(edit_state(edit), *id));
        }
    return OK;
}

static void run_round(Errand *errand)
{
    Reconciler *reconciler = CONTAINER_OF(errand, Reconciler, errand);
    Frontend *frontend = reconciler->frontend;
    int64_t began = clock_thread_cpu();
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    reconciler->round = round_plan(frontend, snapshot, &reconciler->arena);
    bool acts = round_acts(&reconciler->round);
    FOR_EACH (id, reconciler->idle)
        acts |= is_drained(reconciler, snapshot, *id, &reconciler->arena);
    reconciler->plan_micros = clock_thread_cpu() - began;

    Error err;
    bool failed = acts && catalog_change(frontend->catalog, change_reconcile, reconciler, &err) != OK;
    if (failed && !reconciler->failed)
        log_warning("cannot move replicas: %s", err.message);
    reconciler->failed = failed;
    snapshot_release(snapshot);
}

/* ---- On the loop ---- */

static void end_round(Errand *errand)
{
    Reconciler *reconciler = CONTAINER_OF(errand, Reconciler, errand);
    bool settled = reconciler->round.moves.count == 0 && !reconciler->failed;
    int64_t now = clock_monotonic(), long_rest = reconciler->plan_micros * REST_FACTOR_SETTLED;
    reconciler->rested_at = now + (settled ? long_rest : reconciler->plan_micros * REST_FACTOR_MOVING);
    reconciler->recheck_at = settled ? INT64_MAX : now + MAX(RECHECK_MICROS, long_rest);
    arena_free(&reconciler->arena);
}

static bool is_needed(Frontend *frontend, uint64_t backend)
{
    BackendStatus status = membership_status(frontend->membership, backend);
    size_t cursor = 0;
    for (const Load *load; status.alive && (load = id_map_next(&frontend->loads->open, &cursor));)
        if (load_uses_backend(load, backend))
            return true;
    return status.alive && status.report.running_queries > 0;
}

/* Lists the idle backends, and returns a digest of what about them all calls for a round at once. */
static uint64_t look_at_backends(Reconciler *reconciler, const Snapshot *snapshot)
{
    Frontend *frontend = reconciler->frontend;
    Backends backends = snapshot_backends(snapshot, &reconciler->arena);
    uint64_t digest = 1;
    reconciler->idle = (Ids){0};
    FOR_EACH (backend, backends) {
        Site site = site_observe(frontend, *backend);
        bool idle = site.draining && frontend->options.repair.drop_drained && !is_needed(frontend, site.id);
        if (idle)
            LIST_PUSH(&reconciler->arena, &reconciler->idle, site.id);
        const uint64_t facts[] = {digest, site.id, site.alive, site.lost, site.room > 0, idle};
        digest = hash_bytes(facts, sizeof facts);
    }
    return digest;
}

static void consider_round(Reconciler *reconciler)
{
    Frontend *frontend = reconciler->frontend;
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    uint64_t version = snapshot_version(snapshot), digest = look_at_backends(reconciler, snapshot);
    snapshot_release(snapshot);
    int64_t now = clock_monotonic();
    if (digest == reconciler->sites_digest && now < reconciler->recheck_at &&
        (version == reconciler->version || now < reconciler->rested_at)) {
        arena_reset(&reconciler->arena);
        return;
    }
    reconciler->version = version;
    reconciler->sites_digest = digest;
    errand_send(&reconciler->errand, frontend->loop, frontend->statements, run_round, end_round);
}

static void on_tick(Timer *timer)
{
    Reconciler *reconciler = CONTAINER_OF(timer, Reconciler, timer);
    if (!reconciler->errand.away)
        consider_round(reconciler);
    timer_start(reconciler->frontend->loop, timer, TICK_MICROS);
}

Reconciler *reconciler_new(Frontend *frontend)
{
    Reconciler *reconciler = heap_new(sizeof *reconciler);
    *reconciler = (Reconciler){.frontend = frontend,
                               .timer.fire = on_tick,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .settings = frontend->options.repair,
                               .began = frontend->started,
                               .arena = arena_make(&frontend->budget)};
    return reconciler;
}

void reconciler_start(Frontend *frontend)
{
    frontend->reconciler->began = clock_wall();
    frontend->reconciler->sites_digest = 0;
    timer_start(frontend->loop, &frontend->reconciler->timer, FIRST_TICK_MICROS);
}

bool reconciler_stop(Frontend *frontend)
{
    timer_stop(frontend->loop, &frontend->reconciler->timer);
    return !frontend->reconciler->errand.away;
}

void reconciler_free(Reconciler *reconciler)
{
    if (!reconciler)
        return;
    arena_free(&reconciler->arena);
    pthread_mutex_destroy(&reconciler->lock);
    free(reconciler);
}
