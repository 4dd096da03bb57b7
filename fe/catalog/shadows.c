#include "fe/catalog/shadows.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/partitions.h"
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/tables.h"
#include "sql/types/convert.h"

static Str shadow_name(uint64_t table, Arena *arena)
{
    return str_format(arena, "%" PRIu64, table);
}

const CatalogTable *snapshot_shadow(const Snapshot *snapshot, uint64_t table, Arena *arena)
{
    return snapshot_table(snapshot, SHADOWS, shadow_name(table, arena));
}

const CatalogTable *shadow_original(const Snapshot *snapshot, const CatalogTable *shadow)
{
    Value id;
    if (value_parse(type_of(TYPE_BIGINT), shadow->schema.name, &id) != CONVERTED)
        return NULL;
    return snapshot_table_by_id(snapshot, (uint64_t)id.integer);
}

void edit_add_shadow(Edit *edit, const CatalogTable *wanted, const TableGroup *group)
{
    Arena *arena = edit_arena(edit);
    CatalogTable shadow = {.schema = wanted->schema, .min_load_replicas = wanted->min_load_replicas};
    shadow.schema.database = SHADOWS;
    shadow.schema.name = shadow_name(wanted->schema.id, arena);
    table_copy_partitioning(&shadow, arena)->partitions.count = 0;
    edit_add_table(edit, shadow, group);
}

static bool only_vault_changes(const Snapshot *state, const Table *shadow, const Table *table)
{
    const TableGroup *usual = snapshot_group(state, table->group),
                     *target = snapshot_group(state, shadow->group);
    return target->kind != GROUP_NAMED && target->vault != usual->vault &&
           target->shards.count == usual->shards.count;
}

/* Outside a named group, a partition keeps an allocation of its own; and its buckets, if only the vault
 * changes. */
static PartitionWish peculiarities(const Snapshot *state, const Table *shadow, const Table *table,
                                   const TablePartition *partition)
{
    const TableGroup *own = snapshot_group(state, partition->group),
                     *usual = snapshot_group(state, table->group),
                     *target = snapshot_group(state, shadow->group);
    PartitionWish wish = {0};
    if (target->kind == GROUP_NAMED)
        return wish;
    if (!allocation_equal(own->allocation, usual->allocation))
        wish.allocation = own->allocation;
    if (only_vault_changes(state, shadow, table))
        wish.buckets = partition->shard_count;
    return wish;
}

static Status choose_group(Edit *edit, const Table *shadow, const Table *table, TablePartition *partition,
                           Error *err)
{
    const TableGroup *group;
    TRY(edit_partition_group(edit, shadow, peculiarities(edit_state(edit), shadow, table, partition), &group,
                             err));
    partition->id = 0;
    partition->group = group->id;
    partition->shard_count = (uint32_t)group->shards.count;
    return OK;
}

static void take_place_of(TablePartition *partition, const Partition *copy)
{
    partition->id = copy->id;
    partition->group = copy->group;
    partition->shard_count = (uint32_t)copy->tablets.count;
}

Status edit_match_partitions(Edit *edit, const CatalogTable *shadow, const CatalogTable *table, Ids copies,
                             Error *err)
{
    CatalogTable matched = *shadow;
    matched.schema.partitioning = table->schema.partitioning;
    Partitioning *partitioning = table_copy_partitioning(&matched, edit_arena(edit));
    for (size_t i = 0; i < copies.count; i++) {
        TablePartition *partition = &partitioning->partitions.items[i];
        Table so_far = matched.schema;
        so_far.partitioning = &(Partitioning){.partitions = {partitioning->partitions.items, i, 0}};
        if (copies.items[i])
            take_place_of(partition, snapshot_partition(edit_state(edit), copies.items[i]));
        else
            TRY(choose_group(edit, &so_far, &table->schema, partition, err));
    }
    TRY(partitioning_check(partitioning, edit_arena(edit), err));
    edit_redefine_table(edit, shadow, matched);
    const Partitioning *stored = snapshot_same_table(edit_state(edit), shadow)->schema.partitioning;
    for (size_t i = 0; i < copies.count; i++)
        copies.items[i] = stored->partitions.items[i].id;
    return OK;
}

void edit_note_shadow_wait(Edit *edit, const CatalogTable *shadow, Str reason)
{
    CatalogTable noted = *shadow;
    noted.comment = reason;
    edit_put(edit, RECORD_TABLE, &noted);
}

void edit_switch_to_shadow(Edit *edit, const CatalogTable *shadow, const CatalogTable *table)
{
    CatalogTable switched = *table;
    switched.schema.hash_columns = shadow->schema.hash_columns;
    switched.version = MAX(table->version, shadow->version) + 1;
    if (only_vault_changes(edit_state(edit), &shadow->schema, &table->schema))
        switched.schema.group = shadow->schema.group; /* and its dynamic rule keeps its own buckets */
    else
        table_join_group(&switched, snapshot_group(edit_state(edit), shadow->schema.group), edit_arena(edit));
    Partitioning *partitioning = table_copy_partitioning(&switched, edit_arena(edit));
    const TablePartition *copy = shadow->schema.partitioning->partitions.items;
    FOR_EACH (partition, partitioning->partitions)
        take_place_of(partition, snapshot_partition(edit_state(edit), copy++->id));
    edit_redefine_table(edit, table, switched);
    edit_drop_table(edit, shadow);
    edit_settle_group_name(edit, table->schema.group);
}

void edit_drop_shadow(Edit *edit, const CatalogTable *shadow)
{
    edit_drop_table(edit, shadow);
    edit_settle_group_name(edit, shadow->schema.group);
}

Status edit_assume_switches(Edit *edit, Error *err)
{
    const Snapshot *state = edit_state(edit);
    CatalogTables shadows = snapshot_tables(state, SHADOWS, edit_arena(edit));
    FOR_EACH (shadow, shadows) {
        const CatalogTable *table = shadow_original(state, *shadow);
        if (!table)
            continue;
        size_t count = table->schema.partitioning->partitions.count;
        TRY(edit_match_partitions(edit, *shadow, table,
                                  (Ids){arena_array(edit_arena(edit), uint64_t, count), count, count}, err));
        edit_switch_to_shadow(edit, snapshot_same_table(state, *shadow), table);
    }
    return OK;
}

void edit_settle_database(Edit *edit, const Database *database, bool succeeded)
{
    const Property *mark = properties_find(database->properties, UNFINISHED_PROPERTY);
    if (!mark)
        return;
    if (!succeeded && snapshot_tables(edit_state(edit), database->name, edit_arena(edit)).count == 0) {
        edit_remove_database(edit, database, true);
        return;
    }
    Database settled = *database;
    settled.properties = (Properties){0};
    FOR_EACH (property, database->properties)
        if (property != mark)
            LIST_PUSH(edit_arena(edit), &settled.properties, *property);
    edit_put(edit, RECORD_DATABASE, &settled);
}

Status change_drop_half_made_tables(Edit *edit, void *unused, Error *err)
{
    (void)unused, (void)err;
    edit_describe(edit, "drop the tables that the last leader left half made");
    CatalogTables tables = snapshot_tables(edit_state(edit), (Str){0}, edit_arena(edit));
    FOR_EACH (table, tables)
        if ((*table)->pending)
            edit_drop_table(edit, *table);
    CatalogTables shadows = snapshot_tables(edit_state(edit), SHADOWS, edit_arena(edit));
    FOR_EACH (shadow, shadows)
        edit_drop_shadow(edit, *shadow);
    Databases databases = snapshot_databases(edit_state(edit), edit_arena(edit));
    FOR_EACH (database, databases)
        edit_settle_database(edit, *database, false);
    return OK;
}
