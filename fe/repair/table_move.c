#include "fe/repair/table_move.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/shadows.h"

static uint64_t rows_yet_to_arrive(const Partition *partition, const TableGroup *target)
{
    uint64_t rows = 0;
    for (uint32_t shard = 0; shard < partition->tablets.count; shard++) {
        const Tablet *tablet = &partition->tablets.items[shard];
        bool arrived = true;
        FOR_EACH (backend, target->shards.items[shard].backends)
            arrived &= tablet_is_held(tablet, *backend);
        rows += arrived ? 0 : tablet->rows;
    }
    return rows;
}

static Str obstacle(const Snapshot *snapshot, const TableGroup *target, Liveness liveness, Arena *arena)
{
    FOR_EACH (shard, target->shards) {
        if (shard->backends.count == 0)
            return STR("a shard of its new group has no backend");
        FOR_EACH (id, shard->backends) {
            const Backend *backend = snapshot_backend(snapshot, *id);
            if (!liveness.is_alive(liveness.context, *id))
                return str_format(arena, "backend %.*s:%u is down", STR_ARG(backend->host), backend->port);
        }
    }
    return STR("");
}

TableMove table_move(const Snapshot *snapshot, const Table *table, Liveness liveness, Arena *arena)
{
    const CatalogTable *shadow = snapshot_shadow(snapshot, table->id, arena);
    if (shadow) {
        const TableGroup *target = snapshot_group(snapshot, shadow->schema.group);
        return (TableMove){.target = target,
                           .reshards = true,
                           .changes_vault = target->vault != snapshot_group(snapshot, table->group)->vault,
                           .rows_done = MIN(shadow->schema.rows, table->rows),
                           .reason = shadow->comment};
    }
    TableMove move = {.rows_done = table->rows};
    FOR_EACH (partition, table->partitioning->partitions) {
        const TableGroup *target = partition_destination(snapshot, partition);
        if (!target)
            continue;
        move.target = target;
        move.rows_done -= rows_yet_to_arrive(snapshot_partition(snapshot, partition->id), target);
    }
    if (move.target)
        move.reason = obstacle(snapshot, move.target, liveness, arena);
    return move;
}
