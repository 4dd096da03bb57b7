/* A round takes two steps, each recorded before the next: it releases garbage, and condemns objects. It then
 * starts a sweep of each vault that has some to delete. */
#include "fe/upkeep/collector.h"
#include "fe/query/coordinator.h"
#include "fe/upkeep/sweep.h"
#include "proto/rpc/errand.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include <stdlib.h>

#define TICK_MICROS (500 * MICROS_PER_MILLI)

/* It rests this many times as long as a round took, if that is longer. */
enum { REST_FACTOR = 10 };

struct Collector {
    Frontend *frontend;
    Timer timer;
    IdMap sweeps; /* by vault */
    bool stopping;

    /* The round. */
    Errand errand;
    Arena arena;
    InUse in_use;
    GarbageList released;
    Ids dead_files, spares;
    Ids vaults; /* to sweep */
    int64_t round_micros;
};

/* ---- Releasing the files that nobody reads any more ---- */

static Status change_release(Edit *edit, void *argument, Error *err)
{
    Collector *collector = argument;
    FOR_EACH (garbage, collector->released)
        for (size_t i = 0; i < (*garbage)->objects.count; i++) {
            const StoredObject *object = snapshot_object(edit_state(edit), (*garbage)->objects.items[i]);
            if (!object->cloned || object->references == 1)
                LIST_PUSH(&collector->arena, &collector->dead_files, (*garbage)->files.items[i]);
            edit_release_object(edit, object->id);
        }
    return change_forget_garbage(edit, &collector->released, err);
}

static Status release_garbage(Collector *collector, Error *err)
{
    Catalog *catalog = collector->frontend->catalog;
    const Snapshot *snapshot = catalog_snapshot(catalog);
    GarbageList all = snapshot_garbage(snapshot, IN_VAULT, &collector->arena);
    FOR_EACH (garbage, all)
        if (!is_in_use(&collector->in_use, *garbage))
            LIST_PUSH(&collector->arena, &collector->released, *garbage);
    Status status =
        collector->released.count > 0 ? catalog_change(catalog, change_release, collector, err) : OK;
    snapshot_release(snapshot);
    return status;
}

/* ---- Condemning the objects that can gain no reference ---- */

/* What an old copy of the catalog has no use for may be data in the history that it has lost. */
static bool is_spare(const Snapshot *snapshot, const StoredObject *object)
{
    return object->references == 0 && !object->condemned &&
           object->id >> FILE_NUMBER_BITS >= snapshot_lineage(snapshot).kept_before;
}

static Status change_condemn(Edit *edit, void *argument, Error *err)
{
    (void)err;
    const Collector *collector = argument;
    edit_describe(edit, "condemn %zu objects", collector->spares.count);
    FOR_EACH (id, collector->spares) {
        const StoredObject *stored = snapshot_object(edit_state(edit), *id);
        if (!stored || !is_spare(edit_state(edit), stored))
            continue;
        StoredObject object = *stored;
        object.landed |= objects_take_landed(&collector->frontend->loads->objects, *id);
        object.condemned = clock_wall();
        edit_put(edit, RECORD_OBJECT, &object);
    }
    return OK;
}

static Status condemn_spares(Collector *collector, Error *err)
{
    Catalog *catalog = collector->frontend->catalog;
    const Snapshot *snapshot = catalog_snapshot(catalog);
    StoredObjects loose = snapshot_loose_objects(snapshot, &collector->arena);
    FOR_EACH (object, loose)
        if (is_spare(snapshot, *object) &&
            !objects_are_holding(&collector->frontend->loads->objects, (*object)->id))
            LIST_PUSH(&collector->arena, &collector->spares, (*object)->id);
    snapshot_release(snapshot);
    return collector->spares.count > 0 ? catalog_change(catalog, change_condemn, collector, err) : OK;
}

static void find_vaults_to_sweep(Collector *collector)
{
    const Snapshot *snapshot = catalog_snapshot(collector->frontend->catalog);
    StoredObjects loose = snapshot_loose_objects(snapshot, &collector->arena);
    int64_t now = clock_wall();
    FOR_EACH (object, loose)
        if (sweep_is_due(*object, now) && !ids_contain(collector->vaults, (*object)->vault))
            LIST_PUSH(&collector->arena, &collector->vaults, (*object)->vault);
    snapshot_release(snapshot);
}

static void collect(Errand *errand)
{
    Collector *collector = CONTAINER_OF(errand, Collector, errand);
    int64_t began = clock_monotonic();
    Error err;
    if (release_garbage(collector, &err) != OK || condemn_spares(collector, &err) != OK)
        log_warning("cannot record which objects are unused: %s", err.message);
    find_vaults_to_sweep(collector);
    collector->round_micros = clock_monotonic() - began;
}

/* ---- On the loop ---- */

static Sweep *sweep_for(Collector *collector, uint64_t vault)
{
    Sweep *sweep = id_map_get(&collector->sweeps, vault);
    if (!sweep) {
        sweep = heap_new(sizeof *sweep);
        *sweep = (Sweep){.frontend = collector->frontend, .vault = vault};
        id_map_put(&collector->sweeps, vault, sweep);
    }
    return sweep;
}

static void end_round(Errand *errand)
{
    Collector *collector = CONTAINER_OF(errand, Collector, errand);
    if (!collector->stopping) {
        notices_evict(&collector->frontend->loads->notices, collector->dead_files);
        FOR_EACH (vault, collector->vaults)
            sweep_start(sweep_for(collector, *vault));
        timer_start(collector->frontend->loop, &collector->timer,
                    MAX(TICK_MICROS, collector->round_micros * REST_FACTOR));
    }
    arena_free(&collector->arena);
}

static void begin_round(Timer *timer)
{
    Collector *collector = CONTAINER_OF(timer, Collector, timer);
    Frontend *frontend = collector->frontend;
    if (!upkeep_has_vetted_catalog(frontend->coordinator->upkeep)) {
        timer_start(frontend->loop, timer, TICK_MICROS);
        return;
    }
    objects_follow_catalog(&frontend->loads->objects);
    collector->in_use = holds_in_use(&frontend->coordinator->holds, frontend->catalog, &collector->arena);
    collector->released = (GarbageList){0};
    collector->dead_files = collector->spares = collector->vaults = (Ids){0};
    errand_send(&collector->errand, frontend->loop, frontend->statements, collect, end_round);
}

void collector_start(Frontend *frontend)
{
    Collector *collector = frontend->coordinator->collector = heap_new(sizeof *collector);
    *collector =
        (Collector){.frontend = frontend, .timer.fire = begin_round, .arena = arena_make(&frontend->budget)};
    timer_start(collector->frontend->loop, &collector->timer, TICK_MICROS);
}

bool collector_stop(Frontend *frontend)
{
    Collector *collector = frontend->coordinator->collector;
    collector->stopping = true;
    timer_stop(collector->frontend->loop, &collector->timer);
    bool busy = collector->errand.away;
    size_t cursor = 0;
    for (Sweep *sweep; (sweep = id_map_next(&collector->sweeps, &cursor));) {
        sweep->job.cancelled = true;
        busy |= sweep->running;
    }
    if (busy)
        return false;
    cursor = 0;
    for (Sweep *sweep; (sweep = id_map_next(&collector->sweeps, &cursor));)
        free(sweep);
    id_map_free(&collector->sweeps);
    free(collector);
    frontend->coordinator->collector = NULL;
    return true;
}
