#include "fe/router/router.h"
#include "fe/catalog/tables.h"
#include "fe/router/reach.h"
#include "fe/router/shard_map.h"

/* Under this many rows, the exchanges between backends would cost more than sharing the work saves. */
enum { SMALL_QUERY_ROWS = 250000 };

/* Starts at a different one for each statement, so that ties do not always go the same way. */
static Backends in_turn(const Routing *routing, Backends backends)
{
    Backends rotated = LIST_COPY(routing->arena, backends);
    for (size_t i = 0; i < backends.count; i++)
        rotated.items[i] = backends.items[(routing->turn + i) % backends.count];
    return rotated;
}

static Status no_backend(const Routing *routing, const char *summary, Error *err)
{
    TRY(route_check_choice(routing, err));
    return fail(err, ERR_INVALID, "%s: %s, and no backend there is alive and enabled", summary,
                reach_describe(routing).data);
}

/* ---- Shared tables ---- */

Backends route_owners(const Routing *routing, const TableGroup *group, Work work)
{
    Arena *arena = routing->arena;
    Backends usable = reach_one_group(routing, work), owners = {0};
    if (usable.count == 0)
        return owners;
    Ids members = snapshot_tagged_backends(routing->snapshot, usable.items[0]->tag, arena), present = {0};
    FOR_EACH (backend, usable)
        LIST_PUSH(arena, &present, (*backend)->id);
    Ids map = shard_map(group->id, group->shards.count, members, present, arena);
    FOR_EACH (id, map) {
        const Backend **owner = usable.items;
        while ((*owner)->id != *id)
            owner++;
        LIST_PUSH(arena, &owners, *owner);
    }
    return owners;
}

/* Liveness may change at any moment, and all scans of one group must agree. */
static const Backend **earlier_choice(const ScanRoute *scans, const ScanRoute *scan)
{
    for (const ScanRoute *earlier = scans; earlier < scan; earlier++)
        if (earlier->partitions.items[0]->group == scan->partitions.items[0]->group)
            return earlier->backends;
    return NULL;
}

/* However small the query, since only a shard's owner has it in its cache. `scan` is one of `scans`. */
static Status route_shared_scan(const Routing *routing, const TableGroup *group, const ScanRoute *scans,
                                ScanRoute *scan, Error *err)
{
    const Backend **chosen = earlier_choice(scans, scan);
    scan->backends = chosen ? chosen : route_owners(routing, group, WORK_QUERY).items;
    if (scan->backends)
        return OK;
    Str summary = str_format(routing->arena, "No backend available to read table %.*s.%.*s",
                             STR_ARG(scan->table->database), STR_ARG(scan->table->name));
    return no_backend(routing, summary.data, err);
}

/* ---- Local tables ---- */

static Status no_replicas(const Routing *routing, const Table *table, const Tablet *tablet, Error *err)
{
    TRY(route_check_choice(routing, err));
    Buffer places = {0};
    FOR_EACH (replica, tablet->replicas) {
        const Backend *backend = snapshot_backend(routing->snapshot, replica->backend);
        buffer_printf(&places, "; a replica is on backend %.*s:%u with tag %s, %s", STR_ARG(backend->host),
                      backend->port, tag_format(backend->tag, routing->arena).data,
                      reach_obstacle(routing, backend));
    }
    Str where =
        places.length ? buffer_finish(&places, routing->arena) : STR("; all of its replicas are lost");
    return fail(err, ERR_INVALID,
                "tablet %" PRIu64 " has no queryable replicas. err: reading table %.*s.%.*s, %s%.*s",
                tablet->id, STR_ARG(table->database), STR_ARG(table->name), reach_describe(routing).data,
                STR_ARG(where));
}

/* What a query reads of one shard of one table group. */
typedef struct {
    const Table *table; /* of the first tablet */
    LIST(const Tablet *) tablets;
    uint64_t rows;
} ShardRead;

typedef struct {
    uint64_t id;
    uint32_t shard_count;
    ShardRead *shards;
    const Backend **chosen;
} GroupRead;
typedef LIST(GroupRead) GroupReads;

static GroupRead *group_read(GroupReads *groups, const TablePartition *partition, Arena *arena)
{
    FOR_EACH (group, *groups)
        if (group->id == partition->group)
            return group;
    uint32_t count = partition->shard_count;
    LIST_PUSH(arena, groups,
              (GroupRead){partition->group, count, arena_array(arena, ShardRead, count),
                          arena_array(arena, const Backend *, count)});
    return &groups->items[groups->count - 1];
}

/* Returns how many rows the scan may read. */
static uint64_t add_scan(const Routing *routing, GroupReads *groups, ScanRoute *scan)
{
    GroupRead *group = group_read(groups, scan->partitions.items[0], routing->arena);
    scan->backends = group->chosen;
    uint64_t total = 0;
    FOR_EACH (defined, scan->partitions) {
        const Partition *partition = snapshot_partition(routing->snapshot, (*defined)->id);
        for (size_t i = 0; i < scan->shard_count; i++) {
            ShardRead *read = &group->shards[scan->shards[i]];
            const Tablet *tablet = &partition->tablets.items[scan->shards[i]];
            read->table = read->table ? read->table : scan->table;
            LIST_PUSH(routing->arena, &read->tablets, tablet);
            read->rows += tablet->rows;
            total += tablet->rows;
        }
    }
    return total;
}

typedef enum { HOLDS_NO_REPLICA, HOLDS_LAGGING_REPLICA, HOLDS_ALL } Holding;

static Holding holding(const GroupRead *group, uint32_t shard, const Backend *backend)
{
    Holding result = HOLDS_ALL;
    FOR_EACH (read, group->shards[shard].tablets) {
        const Tablet *tablet = *read;
        const Replica *replica = tablet_replica(tablet, backend->id);
        if (!replica)
            return HOLDS_NO_REPLICA;
        if (replica->version < tablet->version)
            result = HOLDS_LAGGING_REPLICA;
    }
    return result;
}

static bool holds_everything(GroupReads groups, const Backend *backend)
{
    FOR_EACH (group, groups)
        for (uint32_t shard = 0; shard < group->shard_count; shard++)
            if (holding(group, shard, backend) != HOLDS_ALL)
                return false;
    return true;
}

/* Each shard that has no backend yet goes to the candidate that holds it best and, among those, has the least
 * to read so far. Returns one that none holds, or NULL. */
static const ShardRead *spread(const Routing *routing, GroupRead *group, Backends candidates)
{
    const ShardRead *stranded = NULL;
    uint64_t *assigned = arena_array(routing->arena, uint64_t, candidates.count);
    for (uint32_t shard = 0; shard < group->shard_count; shard++) {
        const ShardRead *read = &group->shards[shard];
        if (read->tablets.count == 0 || group->chosen[shard])
            continue;
        size_t best = 0;
        Holding most = HOLDS_NO_REPLICA;
        for (size_t i = 0; i < candidates.count; i++) {
            Holding held = holding(group, shard, candidates.items[i]);
            if (held > most || (held == most && assigned[i] < assigned[best])) {
                best = i;
                most = held;
            }
        }
        if (most == HOLDS_NO_REPLICA) {
            stranded = stranded ? stranded : read;
            continue;
        }
        group->chosen[shard] = candidates.items[best];
        assigned[best] += read->rows;
    }
    return stranded;
}

static Status choose_replicas(const Routing *routing, GroupReads groups, uint64_t rows, Error *err)
{
    Backends candidates = in_turn(routing, route_backends(routing, WORK_QUERY));
    for (size_t i = 0; rows < SMALL_QUERY_ROWS && i < candidates.count; i++)
        if (holds_everything(groups, candidates.items[i]))
            candidates = (Backends){&candidates.items[i], 1, 1};
    FOR_EACH (group, groups) {
        const ShardRead *stranded = spread(routing, group, candidates);
        if (stranded)
            stranded = spread(routing, group, in_turn(routing, reach_spares(routing, WORK_QUERY)));
        if (stranded)
            return no_replicas(routing, stranded->table, stranded->tablets.items[0], err);
    }
    return OK;
}

/* ---- Queries ---- */

Status route_scans(const Routing *routing, ScanRoute *scans, size_t count, Error *err)
{
    GroupReads local = {0};
    uint64_t rows = 0;
    for (ScanRoute *scan = scans; scan < scans + count; scan++) {
        const TableGroup *group = snapshot_group(routing->snapshot, scan->partitions.items[0]->group);
        if (group->vault)
            TRY(route_shared_scan(routing, group, scans, scan, err));
        else
            rows += add_scan(routing, &local, scan);
    }
    return local.count > 0 ? choose_replicas(routing, local, rows, err) : OK;
}

Status route_whole_table(const Routing *routing, const Table *table, Error *err)
{
    LIST(uint32_t) shards = {0};
    Ids groups = {0};
    FOR_EACH (item, table->partitioning->partitions) {
        const TablePartition *partition = item;
        if (ids_contain(groups, partition->group))
            continue;
        LIST_PUSH(routing->arena, &groups, partition->group);
        while (shards.count < partition->shard_count)
            LIST_PUSH(routing->arena, &shards, (uint32_t)shards.count);
        ScanRoute scan = {table, {&partition, 1, 1}, shards.items, partition->shard_count, NULL};
        TRY(route_scans(routing, &scan, 1, err));
    }
    return OK;
}

/* ---- Other work ---- */

static size_t count_replicas(const Routing *routing, Ids groups, const Backend *backend)
{
    size_t count = 0;
    FOR_EACH (group, groups) {
        const TableGroup *found = snapshot_group(routing->snapshot, *group);
        FOR_EACH (shard, found->shards)
            count += ids_contain(shard->backends, backend->id);
    }
    return count;
}

Status route_load(const Routing *routing, const Table *table, const Backend **out, Error *err)
{
    Backends candidates = in_turn(routing, reach_staying(routing, WORK_LOAD));
    if (candidates.count == 0)
        return no_backend(routing, "No backend load available", err);
    FOR_EACH (backend, candidates)
        if ((*backend)->id == routing->entry) {
            *out = *backend;
            return OK;
        }
    *out = candidates.items[0];
    const TableGroup *own = snapshot_group(routing->snapshot, table->group);
    Backends owners = own->vault ? route_owners(routing, own, WORK_LOAD) : (Backends){0};
    if (owners.count > 0) {
        /* A unique table's writer reads the keys of every shard, and so had better have them cached. */
        *out = owners.items[(table_is_unique(table) ? table->id : routing->turn) % owners.count];
        return OK;
    }
    Ids groups = table_groups(table, routing->arena);
    FOR_EACH (backend, candidates)
        if (count_replicas(routing, groups, *backend) > count_replicas(routing, groups, *out))
            *out = *backend;
    return OK;
}

const Backend *route_merge(const Routing *routing, Str group, const Tablet *tablet)
{
    Routing within = *routing;
    within.group = group;
    const Partition *partition = snapshot_tablet_partition(routing->snapshot, tablet->id);
    const TableGroup *stored = snapshot_group(routing->snapshot, partition->group);
    if (stored->vault) {
        Backends owners = route_owners(&within, stored, WORK_LOAD);
        return owners.count > 0 ? owners.items[tablet_shard(partition, tablet->id)] : NULL;
    }
    Backends candidates = in_turn(routing, reach_staying(&within, WORK_LOAD));
    FOR_EACH (backend, candidates)
        if (tablet_replica(tablet, (*backend)->id))
            return *backend;
    return candidates.count > 0 ? candidates.items[0] : NULL;
}

Status route_any(const Routing *routing, const Backend **out, Error *err)
{
    Backends candidates = in_turn(routing, reach_staying(routing, WORK_QUERY));
    if (candidates.count == 0)
        return no_backend(routing, "No backend available", err);
    *out = candidates.items[0];
    return OK;
}
