#include "fe/repair/round.h"
#include "fe/catalog/changes.h"
#include "fe/membership/membership.h"
#include "fe/repair/reconciler.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* Repair leaves this much of a disk to loads: a part of it, up to a size. */
enum { DISK_RESERVE_PARTS = 20 };
#define DISK_RESERVE_MAX (10 * GIB)

/* ---- Reading the catalog ---- */

static uint64_t disk_room(const BackendReport *report)
{
    uint64_t reserve = MIN(report->disk_total / DISK_RESERVE_PARTS, DISK_RESERVE_MAX);
    return report->disk_available - MIN(report->disk_available, reserve);
}

Site site_observe(Frontend *frontend, const Backend *backend)
{
    BackendStatus status = membership_status(frontend->membership, backend->id);
    int64_t silence = clock_wall() - MAX(status.last_heartbeat, reconciler_began(frontend->reconciler));
    int64_t delay = reconciler_settings(frontend->reconciler).delay_seconds * MICROS_PER_SECOND;
    Site site = site_of(backend, status.alive);
    site.lost = !status.alive && (silence >= delay || backend->identity == 0);
    site.room = disk_room(&status.report);
    return site;
}

static Sites read_sites(Frontend *frontend, const Snapshot *snapshot, Arena *arena)
{
    Sites sites = {0};
    Backends backends = snapshot_backends(snapshot, arena);
    FOR_EACH (backend, backends)
        LIST_PUSH(arena, &sites, site_observe(frontend, *backend));
    return sites;
}

static ShardState read_shard(const Shard *shard, Sites sites, Arena *arena)
{
    ShardState state = {.copies.items = arena_array(arena, Copy, shard->backends.count), .empty = true};
    FOR_EACH (backend, shard->backends)
        state.copies.items[state.copies.count++] =
            (Copy){.site = (uint32_t)(sites_find(sites, *backend) - sites.items),
                   .complete = true,
                   .leaving = ids_contain(shard->leaving, *backend)};
    return state;
}

static void add_tablet(ShardState *shard, const Tablet *tablet, Sites sites)
{
    shard->bytes += tablet->bytes;
    shard->empty &= tablet->file_count == 0;
    FOR_EACH (copy, shard->copies) {
        Site *site = &sites.items[copy->site];
        const Replica *replica = tablet_replica(tablet, site->id);
        copy->damaged |= replica && replica->damaged;
        if (!tablet_is_held(tablet, site->id)) {
            copy->complete = false;
            copy->bytes_lacking += tablet->bytes;
            site->room -= MIN(site->room, tablet->bytes);
        }
    }
}

static GroupState read_group(const Snapshot *snapshot, const TableGroup *group, Sites sites, Arena *arena)
{
    Partitions partitions = snapshot_group_partitions(snapshot, group->id, arena);
    GroupState state = {.id = group->id,
                        .allocation = group->allocation,
                        .urgent = group->urgent,
                        .unused = partitions.count == 0};
    CatalogTables tables = snapshot_group_tables(snapshot, group->id, arena);
    FOR_EACH (table, tables)
        state.quorum = MAX(state.quorum, load_quorum(snapshot, *table, group->id));
    FOR_EACH (shard, group->shards)
        LIST_PUSH(arena, &state.shards, read_shard(shard, sites, arena));
    FOR_EACH (partition, partitions)
        for (size_t shard = 0; shard < state.shards.count; shard++)
            add_tablet(&state.shards.items[shard], &(*partition)->tablets.items[shard], sites);
    return state;
}

static int compare_with_group(const void *id, const void *group)
{
    uint64_t first = *(const uint64_t *)id, second = ((const GroupState *)group)->id;
    return first < second ? -1 : first > second;
}

static void read_evictions(const Snapshot *snapshot, uint64_t backend, GroupStates groups, Arena *arena)
{
    GarbageList garbage = snapshot_garbage(snapshot, backend, arena);
    FOR_EACH (item, garbage) {
        const Partition *partition = evicted_partition(snapshot, *item);
        GroupState *group =
            partition && groups.count > 0
                ? bsearch(&partition->group, groups.items, groups.count, sizeof *group, compare_with_group)
                : NULL;
        Ids *evicting =
            group ? &group->shards.items[tablet_shard(partition, (*item)->tablet)].evicting : NULL;
        if (evicting && !ids_contain(*evicting, backend))
            LIST_PUSH(arena, evicting, backend);
    }
}

RepairRound round_plan(Frontend *frontend, const Snapshot *snapshot, Arena *arena)
{
    RepairOptions settings = reconciler_settings(frontend->reconciler);
    ClusterState cluster = {.sites = read_sites(frontend, snapshot, arena),
                            .moves_per_site = settings.moves_per_backend};
    TableGroups groups = snapshot_groups(snapshot, arena);
    FOR_EACH (group, groups)
        if (!(*group)->vault && !(*group)->bound_for) /* which follows the group that it is to join */
            LIST_PUSH(arena, &cluster.groups, read_group(snapshot, *group, cluster.sites, arena));
    FOR_EACH (site, cluster.sites)
        read_evictions(snapshot, site->id, cluster.groups, arena);
    Moves moves = plan_moves(&cluster, arena);
    return (RepairRound){snapshot, cluster, moves, settings.drop_drained};
}

/* ---- Changing it ---- */

/* Takes the moves of `group` from the front of *rest. */
static Moves take_moves(Moves *rest, const GroupState *group)
{
    Moves own = {.items = rest->items};
    for (; rest->count > 0 && rest->items->group == group; rest->items++, rest->count--)
        own.count++;
    return own;
}

bool round_acts(const RepairRound *round)
{
    Moves rest = round->moves;
    FOR_EACH (move, rest)
        if (move->acts)
            return true;
    FOR_EACH (group, round->cluster.groups)
        if (take_moves(&rest, group).count == 0 && group->urgent)
            return true;
    return false;
}

/* A record that has not been stored again is the same one in memory. A backend that was emptied has been. */
static bool has_same_backends(const Snapshot *state, const RepairRound *round)
{
    FOR_EACH (site, round->cluster.sites)
        if (snapshot_backend(state, site->id) != snapshot_backend(round->snapshot, site->id))
            return false;
    return true;
}

static void apply_to_group(Edit *edit, const TableGroup *group, Moves moves)
{
    ShardSteps steps = {0};
    FOR_EACH (move, moves)
        if (move->acts)
            LIST_PUSH(edit_arena(edit), &steps, move->step);
    if (steps.count > 0) {
        replicas_step(edit, group, steps);
    } else if (group->urgent && moves.count == 0) {
        TableGroup repaired = *group;
        repaired.urgent = false;
        edit_put(edit, RECORD_GROUP, &repaired);
    }
}

void round_apply(Edit *edit, const RepairRound *round)
{
    if (!has_same_backends(edit_state(edit), round))
        return;
    Moves rest = round->moves;
    FOR_EACH (planned, round->cluster.groups) {
        Moves moves = take_moves(&rest, planned);
        const TableGroup *group = snapshot_group(edit_state(edit), planned->id);
        if (group == snapshot_group(round->snapshot, planned->id))
            apply_to_group(edit, group, moves);
    }
}

static ShardStep final_step(const RepairRound *round, const Move *move, Arena *arena)
{
    ShardStep step = {.shard = move->shard};
    if (move->wait == WAIT_BACKENDS)
        step.backends = LIST_COPY(arena, move->from);
    for (uint32_t column = 0; column < move->group->width; column++) {
        uint32_t site = shard_seats(move->group, move->shard)[column];
        if (site != VACANT)
            LIST_PUSH(arena, &step.backends, round->cluster.sites.items[site].id);
    }
    return step;
}

void round_apply_outcome(Edit *edit, const RepairRound *round)
{
    Moves rest = round->moves;
    FOR_EACH (group, round->cluster.groups) {
        Moves moves = take_moves(&rest, group);
        ShardSteps steps = {0};
        FOR_EACH (move, moves)
            if (move->wait != WAIT_SOURCE)
                LIST_PUSH(edit_arena(edit), &steps, final_step(round, move, edit_arena(edit)));
        if (steps.count > 0)
            replicas_step(edit, snapshot_group(edit_state(edit), group->id), steps);
    }
}
