/* Gives each backend's keeper its turns, and tells the backends how far the catalog has come. */
#include "fe/catalog/edit.h"
#include "fe/catalog/labels.h"
#include "fe/membership/membership.h"
#include "fe/query/coordinator.h"
#include "fe/upkeep/upkeep_state.h"
#include "sql/base/clock.h"
#include <stdlib.h>

#define TICK_MICROS (250 * MICROS_PER_MILLI)
#define MILESTONE_MICROS (50 * MICROS_PER_MILLI)
#define VETTING_MICROS (3 * MICROS_PER_SECOND)
#define EXPIRY_MICROS (10 * MICROS_PER_SECOND)

/* Of one database. Each is held in memory, and takes about half a kilobyte. */
enum { LABELS_MAX = 100000 };

static Milestone latest_milestone(const Upkeep *upkeep)
{
    const Snapshot *snapshot = catalog_snapshot(upkeep->frontend->catalog);
    Milestone milestone = {snapshot_lineage(snapshot).run, snapshot_version(snapshot)};
    snapshot_release(snapshot);
    return milestone;
}

static void tell_milestone(Timer *timer)
{
    Upkeep *upkeep = CONTAINER_OF(timer, Upkeep, milestone_pause);
    Membership *membership = upkeep->frontend->membership;
    Milestone milestone = latest_milestone(upkeep);
    if (milestone.version == upkeep->milestone_told)
        return;
    upkeep->milestone_told = milestone.version;
    size_t cursor = 0;
    for (const Keeper *keeper; (keeper = id_map_next(&upkeep->keepers, &cursor));)
        if (keeper->heard_since == membership_status(membership, keeper->backend).registrations)
            membership_tell_milestone(membership, keeper->backend, milestone);
    timer_start(upkeep->frontend->loop, timer, MILESTONE_MICROS);
}

void upkeep_note_commit(Upkeep *upkeep)
{
    if (upkeep && !upkeep->stopping && !timer_is_running(&upkeep->milestone_pause))
        tell_milestone(&upkeep->milestone_pause);
}

bool upkeep_has_vetted_catalog(const Upkeep *upkeep)
{
    bool heard_all = upkeep->keepers.count > 0;
    size_t cursor = 0;
    for (const Keeper *keeper; (keeper = id_map_next(&upkeep->keepers, &cursor));)
        heard_all &= keeper->heard_since > 0;
    return heard_all || clock_monotonic() >= upkeep->vetted_by;
}

static Keeper *keeper_for(Upkeep *upkeep, uint64_t backend)
{
    Keeper *keeper = id_map_get(&upkeep->keepers, backend);
    if (!keeper) {
        keeper = heap_new(sizeof *keeper);
        *keeper =
            (Keeper){.upkeep = upkeep, .backend = backend, .arena = arena_make(&upkeep->frontend->budget)};
        id_map_put(&upkeep->keepers, backend, keeper);
    }
    return keeper;
}

static Status change_expire_labels(Edit *edit, void *argument, Error *err)
{
    (void)argument, (void)err;
    edit_describe(edit, "forget old labels");
    edit_expire_labels(edit, LABELS_MAX);
    return OK;
}

static void on_tick(Timer *timer)
{
    Upkeep *upkeep = CONTAINER_OF(timer, Upkeep, timer);
    const Snapshot *snapshot = catalog_snapshot(upkeep->frontend->catalog);
    uint64_t kept_before = snapshot_lineage(snapshot).kept_before;
    upkeep->loads->litter += kept_before < upkeep->kept_before;
    upkeep->kept_before = kept_before;
    Arena arena = {0};
    Backends backends = snapshot_backends(snapshot, &arena);
    FOR_EACH (backend, backends)
        keeper_consider(keeper_for(upkeep, (*backend)->id), snapshot_version(snapshot));
    arena_free(&arena);
    snapshot_release(snapshot);
    upkeep_note_commit(upkeep);
    if (clock_monotonic() >= upkeep->expire_at) {
        upkeep->expire_at = clock_monotonic() + EXPIRY_MICROS;
        catalog_submit(upkeep->frontend->catalog, change_expire_labels, NULL, NULL, NULL);
    }
    timer_start(upkeep->frontend->loop, timer, TICK_MICROS);
}

void upkeep_start(Frontend *frontend)
{
    Upkeep *upkeep = frontend->coordinator->upkeep = heap_new(sizeof *upkeep);
    *upkeep = (Upkeep){.frontend = frontend,
                       .loads = frontend->loads,
                       .holds = &frontend->coordinator->holds,
                       .vetted_by = clock_monotonic() + VETTING_MICROS,
                       .timer.fire = on_tick,
                       .milestone_pause.fire = tell_milestone};
    timer_start(frontend->loop, &upkeep->timer, TICK_MICROS);
}

bool upkeep_stop(Frontend *frontend)
{
    Upkeep *upkeep = frontend->coordinator->upkeep;
    upkeep->stopping = true;
    timer_stop(frontend->loop, &upkeep->timer);
    timer_stop(frontend->loop, &upkeep->milestone_pause);
    size_t cursor = 0;
    for (Keeper *keeper; (keeper = id_map_next(&upkeep->keepers, &cursor));)
        keeper_interrupt(keeper);
    if (upkeep->busy > 0)
        return false;
    cursor = 0;
    for (Keeper *keeper; (keeper = id_map_next(&upkeep->keepers, &cursor));)
        free(keeper);
    id_map_free(&upkeep->keepers);
    free(upkeep);
    frontend->coordinator->upkeep = NULL;
    return true;
}
