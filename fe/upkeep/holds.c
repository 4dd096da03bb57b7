#include "fe/upkeep/holds.h"
#include "fe/upkeep/readers.h"

void hold_begin(Holds *holds, Hold *hold, const Snapshot *snapshot, Plans scans)
{
    if (hold->snapshot)
        return;
    *hold = (Hold){snapshot, scans};
    id_map_put(&holds->all, (uintptr_t)hold, hold);
    snapshot_narrow(snapshot, true);
}

void hold_end(Holds *holds, Hold *hold)
{
    if (!hold->snapshot)
        return;
    snapshot_narrow(hold->snapshot, false);
    id_map_remove(&holds->all, (uintptr_t)hold);
    hold->snapshot = NULL;
}

InUse holds_in_use_here(const Holds *holds, Catalog *catalog, Arena *arena)
{
    InUse in_use = {.oldest_version = catalog_oldest_version(catalog)};
    size_t cursor = 0;
    for (const Hold *hold; (hold = id_map_next(&holds->all, &cursor));)
        FOR_EACH (scan, hold->scans) {
            TableInUse table = {(*scan)->scan.table->id, snapshot_version(hold->snapshot)};
            if (table.version < in_use.oldest_version)
                LIST_PUSH(arena, &in_use.tables, table);
        }
    return in_use;
}

InUse holds_in_use(const Holds *holds, Catalog *catalog, Arena *arena)
{
    InUse in_use = holds_in_use_here(holds, catalog, arena);
    if (holds->readers)
        readers_add_in_use(holds->readers, &in_use, arena);
    return in_use;
}

bool is_in_use(const InUse *in_use, const Garbage *garbage)
{
    FOR_EACH (table, in_use->tables)
        if (table->version < garbage->version && table->id == garbage->table)
            return true;
    return in_use->oldest_version < garbage->version;
}
