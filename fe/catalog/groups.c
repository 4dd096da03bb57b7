#include "fe/catalog/groups.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/tables.h"
#include "fe/catalog/vaults.h"

/* ---- Names ---- */

bool group_name_is_global(Str name)
{
    return str_starts_with(name, STR("__global__"));
}

const TableGroup *find_named_group(const Snapshot *snapshot, uint64_t database, Str name, Arena *arena)
{
    TableGroups groups = snapshot_groups(snapshot, arena);
    FOR_EACH (group, groups)
        if ((*group)->kind == GROUP_NAMED && str_equal((*group)->name, name) &&
            (group_name_is_global(name) || (*group)->database == database))
            return *group;
    return NULL;
}

Str default_group_name(const Database *database)
{
    const Property *property = properties_find(database->properties, DEFAULT_GROUP_PROPERTY);
    return property ? property->value : (Str){0};
}

uint64_t database_vault(const Snapshot *snapshot, const Database *database)
{
    const Property *named = properties_find(database->properties, VAULT_PROPERTY);
    const StorageVault *vault = named && named->value.length > 0
                                    ? snapshot_vault_named(snapshot, named->value)
                                    : snapshot_default_vault(snapshot);
    return vault ? vault->settings.id : 0;
}

Str group_vault_name(const Snapshot *snapshot, const TableGroup *group)
{
    return group->vault ? snapshot_vault(snapshot, group->vault)->settings.name : STR("");
}

/* ---- Lives ---- */

CatalogTables group_live_tables(const Snapshot *snapshot, uint64_t group, Arena *arena)
{
    CatalogTables members = snapshot_group_tables(snapshot, group, arena), live = {0};
    FOR_EACH (table, members)
        if (!table_is_dropped(*table))
            LIST_PUSH(arena, &live, *table);
    return live;
}

const Database *database_by_id(const Snapshot *snapshot, uint64_t id, Arena *arena)
{
    Databases databases = snapshot_databases(snapshot, arena);
    FOR_EACH (database, databases)
        if ((*database)->id == id)
            return *database;
    return NULL;
}

bool group_is_default(const Snapshot *snapshot, const TableGroup *group, Arena *arena)
{
    Databases databases = snapshot_databases(snapshot, arena);
    FOR_EACH (database, databases)
        if ((!group->database || (*database)->id == group->database) &&
            str_equal(default_group_name(*database), group->name))
            return true;
    return false;
}

bool group_may_be_empty(const Snapshot *snapshot, const TableGroup *group, Arena *arena)
{
    return group->kind == GROUP_NAMED && (group->awaits_table || group_is_default(snapshot, group, arena));
}

void edit_settle_group_name(Edit *edit, uint64_t id)
{
    const Snapshot *state = edit_state(edit);
    Arena *arena = edit_arena(edit);
    const TableGroup *stored = snapshot_group(state, id);
    if (!stored || stored->name.length == 0)
        return;
    bool live = group_live_tables(state, id, arena).count > 0 || group_may_be_empty(state, stored, arena);
    if (live == (stored->kind == GROUP_NAMED))
        return;
    TableGroup group = *stored;
    group.kind =
        live && !find_named_group(state, group.database, group.name, arena) ? GROUP_NAMED : GROUP_PRIVATE;
    if (live && group.kind == GROUP_PRIVATE)
        group.name = (Str){0};
    edit_put(edit, RECORD_GROUP, &group);
}

void edit_drop_group(Edit *edit, const TableGroup *group)
{
    TableGroup nameless = *group;
    nameless.kind = GROUP_PRIVATE;
    nameless.name = (Str){0};
    if (group->table_count > 0)
        edit_put(edit, RECORD_GROUP, &nameless);
    else
        edit_remove(edit, RECORD_GROUP, group);
}

/* ---- Moves ---- */

/* Widening a column gives it a new field, and leaves its hashes as they are. */
static bool is_same_column(const TableColumn *then, const TableColumn *now)
{
    FOR_EACH (former, now->history.formers)
        if (former->field == then->field)
            return true;
    return then->field == now->field;
}

bool tables_hash_alike(const Table *then, const Table *now)
{
    if (then->hash_columns.count != now->hash_columns.count)
        return false;
    for (size_t i = 0; i < then->hash_columns.count; i++)
        if (!is_same_column(&then->columns.items[then->hash_columns.items[i]],
                            &now->columns.items[now->hash_columns.items[i]]))
            return false;
    return true;
}

bool table_fits_layout(const Table *table, const Table *wanted, size_t shard_count)
{
    FOR_EACH (partition, table->partitioning->partitions)
        if (partition->shard_count != shard_count)
            return false;
    return tables_hash_alike(table, wanted);
}

void table_join_group(CatalogTable *table, const TableGroup *group, Arena *arena)
{
    table->schema.group = group->id;
    table->properties = LIST_COPY(arena, table->properties);
    FOR_EACH (property, table->properties) {
        if (str_is(property->key, "dynamic_partition.buckets"))
            property->value = str_format(arena, "%zu", group->shards.count);
        if (str_is(property->key, "dynamic_partition.replication_allocation") && group->kind == GROUP_NAMED &&
            !group->vault)
            property->value = allocation_format(group->allocation, arena);
    }
}

/* Whether the others can be given up: a dead backend may never return. */
static bool has_arrived(const Edit *edit, const TableGroup *target, Partitions partitions)
{
    if (target->vault)
        return true;
    const Liveness *liveness = edit_liveness(edit);
    for (uint32_t shard = 0; shard < target->shards.count; shard++) {
        Ids wanted = target->shards.items[shard].backends;
        if (wanted.count == 0)
            return false;
        FOR_EACH (backend, wanted)
            if (!replicas_is_complete(*backend, partitions, shard) ||
                (liveness && !liveness->is_alive(liveness->context, *backend)))
                return false;
    }
    return true;
}

/* Returns whether it has added any. */
static bool add_backends_of(Edit *edit, TableGroup *bound, const TableGroup *target)
{
    Arena *arena = edit_arena(edit);
    bool added = false;
    bound->shards = LIST_COPY(arena, bound->shards);
    for (uint32_t shard = 0; shard < bound->shards.count; shard++) {
        Ids *backends = &bound->shards.items[shard].backends;
        *backends = LIST_COPY(arena, *backends);
        FOR_EACH (backend, target->shards.items[shard].backends)
            if (!ids_contain(*backends, *backend) &&
                !replicas_is_evicting(edit_state(edit), *backend, bound->id, arena)) {
                LIST_PUSH(arena, backends, *backend);
                added = true;
            }
    }
    return added;
}

static void join(Edit *edit, TableGroup bound, const TableGroup *target)
{
    bound.shards = target->shards;
    replicas_follow(edit, &bound);
    CatalogTables members = snapshot_group_tables(edit_state(edit), bound.id, edit_arena(edit));
    FOR_EACH (member, members)
        edit_regroup_table(edit, *member, bound.id, target->id);
}

/* All shards arrive at once, since until then a write needs the quorum of the old allocation. */
static void advance(Edit *edit, TableGroup bound)
{
    const TableGroup *target = snapshot_group(edit_state(edit), bound.bound_for);
    if (!target) {
        bound.bound_for = 0;
        edit_put(edit, RECORD_GROUP, &bound);
    } else if (has_arrived(edit, target,
                           snapshot_group_partitions(edit_state(edit), bound.id, edit_arena(edit)))) {
        join(edit, bound, target);
    } else if (add_backends_of(edit, &bound, target)) {
        replicas_follow(edit, &bound);
    }
}

static TableGroups bound_groups(const Snapshot *snapshot, Arena *arena)
{
    TableGroups groups = snapshot_groups(snapshot, arena), bound = {0};
    FOR_EACH (group, groups)
        if ((*group)->bound_for)
            LIST_PUSH(arena, &bound, *group);
    return bound;
}

void edit_move_table(Edit *edit, const CatalogTable *table, const TableGroup *target)
{
    const Snapshot *state = edit_state(edit);
    uint64_t id = table->schema.id, left = table->schema.group;
    CatalogTable member = *table;
    table_join_group(&member, target, edit_arena(edit));
    edit_redefine_table(edit, table, member);
    Ids groups = table_groups(&member.schema, edit_arena(edit));
    FOR_EACH (group, groups) {
        if (*group == target->id)
            continue;
        TableGroup bound = *edit_clone_group(edit, snapshot_group(state, *group));
        bound.bound_for = target->id;
        edit_put(edit, RECORD_GROUP, &bound);
        edit_regroup_table(edit, snapshot_table_by_id(state, id), *group, bound.id);
        advance(edit, *snapshot_group(state, bound.id));
    }
    edit_settle_group_name(edit, left);
}

bool group_awaits_partitions(const Snapshot *snapshot, const TableGroup *group, Arena *arena)
{
    TableGroups bound = bound_groups(snapshot, arena);
    FOR_EACH (other, bound)
        if ((*other)->bound_for == group->id)
            return true;
    return false;
}

const TableGroup *partition_destination(const Snapshot *snapshot, const TablePartition *partition)
{
    return snapshot_group(snapshot, snapshot_group(snapshot, partition->group)->bound_for);
}

void edit_assume_arrivals(Edit *edit)
{
    TableGroups bound = bound_groups(edit_state(edit), edit_arena(edit));
    FOR_EACH (group, bound) {
        const TableGroup *target = snapshot_group(edit_state(edit), (*group)->bound_for);
        if (target)
            join(edit, **group, target);
    }
}

static Status change_advance_moves(Edit *edit, void *unused, Error *err)
{
    (void)unused, (void)err;
    edit_describe(edit, "move tables toward their new groups");
    TableGroups bound = bound_groups(edit_state(edit), edit_arena(edit));
    FOR_EACH (group, bound)
        advance(edit, *snapshot_group(edit_state(edit), (*group)->id));
    return OK;
}

void groups_advance_moves(Catalog *catalog, Budget *budget)
{
    const Snapshot *snapshot = catalog_snapshot(catalog);
    Arena arena = arena_make(budget);
    if (bound_groups(snapshot, &arena).count > 0)
        catalog_submit(catalog, change_advance_moves, NULL, NULL, NULL);
    arena_free(&arena);
    snapshot_release(snapshot);
}
