#include "fe/catalog/state.h"

Snapshot state_copy(const Snapshot *state)
{
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++)
        map_retain(state->maps[kind]);
    return *state;
}

void state_free(Snapshot *state)
{
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++)
        map_release(state->maps[kind]);
    *state = (Snapshot){0};
}

static void replace_map(Map **slot, Map *map)
{
    map_release(*slot);
    *slot = map;
}

static void attach_layout(const Snapshot *state, MapEntry *entry)
{
    Table *schema = &((CatalogTable *)entry->record)->schema;
    const Layout *layout = map_find(state->maps[RECORD_LAYOUT], &(MapKey){.number = schema->id});
    if (!layout)
        return;
    entry->uses = map_entry_retain(layout);
    schema->partitioning = &layout->partitioning;
}

void state_put(Snapshot *state, RecordKind kind, MapEntry *entry)
{
    if (kind == RECORD_TABLE)
        attach_layout(state, entry);
    replace_map(&state->maps[kind], map_put(state->maps[kind], entry));
}

void state_remove(Snapshot *state, RecordKind kind, const MapKey *key)
{
    replace_map(&state->maps[kind], map_remove(state->maps[kind], key));
}

uint64_t snapshot_version(const Snapshot *snapshot)
{
    return snapshot->counters.version;
}

uint64_t snapshot_cluster_id(const Snapshot *snapshot)
{
    return snapshot->counters.cluster_id;
}

const Backend *snapshot_backend(const Snapshot *snapshot, uint64_t id)
{
    return map_find(snapshot->maps[RECORD_BACKEND], &(MapKey){.number = id});
}

const Backend *snapshot_backend_at(const Snapshot *snapshot, Str host, uint16_t port)
{
    Arena scratch = {0};
    const Backend *found = NULL;
    Backends backends = snapshot_backends(snapshot, &scratch);
    FOR_EACH (backend, backends)
        if ((*backend)->port == port && str_equal_fold((*backend)->host, host))
            found = *backend;
    arena_free(&scratch);
    return found;
}

Backends snapshot_backends(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_BACKEND], NULL, arena);
    return RETYPED(Backends, records);
}

Ids snapshot_tagged_backends(const Snapshot *snapshot, Str tag, Arena *arena)
{
    Ids tagged = {0};
    Backends backends = snapshot_backends(snapshot, arena);
    FOR_EACH (backend, backends)
        if (str_equal((*backend)->tag, tag))
            LIST_PUSH(arena, &tagged, (*backend)->id);
    return tagged;
}

Tags snapshot_tags(const Snapshot *snapshot, Arena *arena)
{
    Tags tags = {0};
    Backends backends = snapshot_backends(snapshot, arena);
    FOR_EACH (backend, backends)
        if (!tags_contain(tags, (*backend)->tag))
            LIST_PUSH(arena, &tags, (*backend)->tag);
    return tags;
}

const Database *snapshot_database(const Snapshot *snapshot, Str name)
{
    return map_find(snapshot->maps[RECORD_DATABASE], &(MapKey){.name = name});
}

Databases snapshot_databases(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_DATABASE], NULL, arena);
    return RETYPED(Databases, records);
}

const CatalogTable *snapshot_table(const Snapshot *snapshot, Str database, Str name)
{
    return map_find(snapshot->maps[RECORD_TABLE], &(MapKey){.name = database, .subname = name});
}

const CatalogTable *snapshot_table_by_id(const Snapshot *snapshot, uint64_t id)
{
    const Layout *layout = map_find(snapshot->maps[RECORD_LAYOUT], &(MapKey){.number = id});
    return layout ? snapshot_table(snapshot, layout->database, layout->name) : NULL;
}

CatalogTables snapshot_tables(const Snapshot *snapshot, Str database, Arena *arena)
{
    MapRecords records =
        map_list(snapshot->maps[RECORD_TABLE], database.length ? &(MapKey){.name = database} : NULL, arena);
    CatalogTables tables = RETYPED(CatalogTables, records);
    size_t kept = 0;
    FOR_EACH (table, tables)
        if (database.length > 0 || !(table_is_dropped(*table) || table_is_shadow(*table)))
            tables.items[kept++] = *table;
    tables.count = kept;
    return tables;
}

const TableGroup *snapshot_group(const Snapshot *snapshot, uint64_t id)
{
    return map_find(snapshot->maps[RECORD_GROUP], &(MapKey){.number = id});
}

TableGroups snapshot_groups(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_GROUP], NULL, arena);
    return RETYPED(TableGroups, records);
}

CatalogTables snapshot_group_tables(const Snapshot *snapshot, uint64_t group, Arena *arena)
{
    MapRecords members = map_list(snapshot->maps[RECORD_MEMBER], &(MapKey){.number = group}, arena);
    CatalogTables tables = {0};
    FOR_EACH (record, members) {
        const Member *member = *record;
        LIST_PUSH(arena, &tables, snapshot_table_by_id(snapshot, member->table));
    }
    return tables;
}

const Partition *snapshot_partition(const Snapshot *snapshot, uint64_t id)
{
    return map_find(snapshot->maps[RECORD_PARTITION], &(MapKey){.number = id});
}

Partitions snapshot_partitions(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_PARTITION], NULL, arena);
    return RETYPED(Partitions, records);
}

Partitions snapshot_table_partitions(const Snapshot *snapshot, const Table *table, Arena *arena)
{
    Partitions partitions = {0};
    if (table->partitioning)
        FOR_EACH (partition, table->partitioning->partitions)
            LIST_PUSH(arena, &partitions, snapshot_partition(snapshot, partition->id));
    return partitions;
}

Partitions snapshot_group_partitions(const Snapshot *snapshot, uint64_t group, Arena *arena)
{
    Partitions partitions = {0};
    CatalogTables tables = snapshot_group_tables(snapshot, group, arena);
    FOR_EACH (table, tables)
        FOR_EACH (partition, (*table)->schema.partitioning->partitions)
            if (partition->group == group)
                LIST_PUSH(arena, &partitions, snapshot_partition(snapshot, partition->id));
    return partitions;
}

const Partition *snapshot_tablet_partition(const Snapshot *snapshot, uint64_t tablet)
{
    const Partition *partition = map_floor(snapshot->maps[RECORD_PARTITION], &(MapKey){.number = tablet});
    return partition && tablet_shard(partition, tablet) < partition->tablets.count ? partition : NULL;
}

const Tablet *snapshot_tablet(const Snapshot *snapshot, uint64_t id)
{
    const Partition *partition = snapshot_tablet_partition(snapshot, id);
    return partition ? &partition->tablets.items[tablet_shard(partition, id)] : NULL;
}

DataFiles snapshot_files(const Snapshot *snapshot, const Tablet *tablet, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_FILE], &(MapKey){.number = tablet->id}, arena);
    return RETYPED(DataFiles, records);
}

const Account *snapshot_account(const Snapshot *snapshot, AccountName name)
{
    return map_find(snapshot->maps[RECORD_ACCOUNT], &(MapKey){.name = name.user, .subname = name.host});
}

Accounts snapshot_accounts(const Snapshot *snapshot, Str name, Arena *arena)
{
    MapRecords records =
        map_list(snapshot->maps[RECORD_ACCOUNT], name.length ? &(MapKey){.name = name} : NULL, arena);
    return RETYPED(Accounts, records);
}

const UserProperties *snapshot_user_properties(const Snapshot *snapshot, Str user)
{
    static const UserProperties unset;
    const UserProperties *properties =
        map_find(snapshot->maps[RECORD_USER_PROPERTIES], &(MapKey){.name = user});
    return properties ? properties : &unset;
}

GarbageList snapshot_garbage(const Snapshot *snapshot, uint64_t backend, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_GARBAGE], &(MapKey){.number = backend}, arena);
    return RETYPED(GarbageList, records);
}

const CatalogTable *snapshot_same_table(const Snapshot *snapshot, const CatalogTable *earlier)
{
    const CatalogTable *table = snapshot_table_by_id(snapshot, earlier->schema.id);
    return table && !table_is_dropped(table) ? table : NULL;
}

LoadSpans snapshot_load_spans(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_LOAD_SPAN], NULL, arena);
    return RETYPED(LoadSpans, records);
}

Lineage snapshot_lineage(const Snapshot *snapshot)
{
    const Lineage *lineage = map_find(snapshot->maps[RECORD_LINEAGE], &(MapKey){0});
    return lineage ? *lineage : (Lineage){0};
}

ScrubProgress snapshot_scrub_progress(const Snapshot *snapshot, uint64_t backend)
{
    const ScrubProgress *progress =
        map_find(snapshot->maps[RECORD_SCRUB_PROGRESS], &(MapKey){.number = backend});
    return progress ? *progress : (ScrubProgress){.backend = backend};
}

const PreparedWrite *snapshot_prepared(const Snapshot *snapshot, uint64_t id)
{
    return map_find(snapshot->maps[RECORD_PREPARED], &(MapKey){.number = id});
}

PreparedWrites snapshot_all_prepared(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_PREPARED], NULL, arena);
    return RETYPED(PreparedWrites, records);
}

Properties snapshot_variables(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_VARIABLE], NULL, arena);
    Properties variables = {0};
    FOR_EACH (record, records)
        LIST_PUSH(arena, &variables, *(const Property *)*record);
    return variables;
}
