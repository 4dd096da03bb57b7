#include "fe/catalog/tables.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/state.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"

Partition partition_copy(const Partition *partition, Arena *arena)
{
    Partition copy = *partition;
    copy.tablets = LIST_COPY(arena, partition->tablets);
    FOR_EACH (tablet, copy.tablets)
        tablet->replicas = LIST_COPY(arena, tablet->replicas);
    return copy;
}

Partitioning *table_copy_partitioning(CatalogTable *table, Arena *arena)
{
    Partitioning *copy = arena_copy(arena, table->schema.partitioning, sizeof *copy);
    copy->partitions = LIST_COPY(arena, copy->partitions);
    table->schema.partitioning = copy;
    return copy;
}

Ids table_groups(const Table *table, Arena *arena)
{
    Ids groups = {0};
    LIST_PUSH(arena, &groups, table->group);
    FOR_EACH (partition, table->partitioning->partitions)
        if (!ids_contain(groups, partition->group))
            LIST_PUSH(arena, &groups, partition->group);
    return groups;
}

/* ---- Files ---- */

static void add_garbage(Edit *edit, DataFiles files, uint64_t backend, bool evicted)
{
    const Partition *partition = snapshot_tablet_partition(&edit->state, files.items[0]->tablet);
    Garbage garbage = {.id = edit_new_ids(edit, 1),
                       .version = snapshot_version(&edit->state),
                       .backend = backend,
                       .table = partition->origin ? partition->origin : partition->table,
                       .tablet = files.items[0]->tablet,
                       .evicted = evicted};
    FOR_EACH (file, files) {
        LIST_PUSH(edit->arena, &garbage.files, (*file)->id);
        if (backend == IN_VAULT)
            LIST_PUSH(edit->arena, &garbage.objects, (*file)->place.object);
    }
    edit_put(edit, RECORD_GARBAGE, &garbage);
}

void edit_discard_copies(Edit *edit, DataFiles files, uint64_t backend, bool evicted)
{
    if (files.count > 0 && snapshot_backend(&edit->state, backend))
        add_garbage(edit, files, backend, evicted);
}

void edit_discard_files(Edit *edit, const Tablet *tablet, DataFiles files)
{
    FOR_EACH (replica, tablet->replicas)
        edit_discard_copies(edit, files, replica->backend, false);
    if (files.count > 0 && files.items[0]->place.object)
        add_garbage(edit, files, IN_VAULT, false);
    FOR_EACH (file, files)
        edit_remove(edit, RECORD_FILE, *file);
}

/* ---- Groups ---- */

static void count_member(Edit *edit, uint64_t id, const Table *member, int change)
{
    TableGroup group = *snapshot_group(&edit->state, id);
    group.table_count += (uint32_t)change;
    group.awaits_table &= table_is_shadow(catalog_table_of(member));
    if (group.table_count > 0 || group_may_be_empty(&edit->state, &group, edit->arena))
        edit_put(edit, RECORD_GROUP, &group);
    else
        edit_remove(edit, RECORD_GROUP, &group);
}

static void change_groups(Edit *edit, const Table *schema, Ids before, Ids after)
{
    FOR_EACH (group, after)
        if (!ids_contain(before, *group)) {
            edit_put(edit, RECORD_MEMBER, &(Member){*group, schema->id});
            count_member(edit, *group, schema, 1);
        }
    FOR_EACH (group, before)
        if (!ids_contain(after, *group)) {
            edit_remove(edit, RECORD_MEMBER, &(Member){*group, schema->id});
            count_member(edit, *group, schema, -1);
        }
}

const TableGroup *edit_clone_group(Edit *edit, const TableGroup *group)
{
    TableGroup own = {.id = edit_new_ids(edit, 1),
                      .kind = GROUP_PRIVATE,
                      .database = group->database,
                      .allocation = group->allocation,
                      .shards = group->shards,
                      .vault = group->vault};
    edit_put(edit, RECORD_GROUP, &own);
    return snapshot_group(&edit->state, own.id);
}

/* ---- Partitions ---- */

static void make_partition(Edit *edit, const Table *schema, TablePartition *defined)
{
    const TableGroup *group = snapshot_group(&edit->state, defined->group ? defined->group : schema->group);
    defined->id = edit_new_ids(edit, 1 + group->shards.count);
    defined->group = group->id;
    defined->shard_count = (uint32_t)group->shards.count;
    Partition partition = {.id = defined->id,
                           .table = schema->id,
                           .group = group->id,
                           .version = 1,
                           .version_time = clock_wall()};
    for (uint32_t shard = 0; shard < defined->shard_count; shard++) {
        Tablet tablet = {.id = partition_tablet(defined, shard)};
        FOR_EACH (backend, group->shards.items[shard].backends)
            LIST_PUSH(edit->arena, &tablet.replicas, (Replica){.backend = *backend});
        LIST_PUSH(edit->arena, &partition.tablets, tablet);
    }
    edit_put(edit, RECORD_PARTITION, &partition);
}

/* For one that is stored, but in another group or another table. */
static void adopt_partition(Edit *edit, CatalogTable *table, const TablePartition *defined)
{
    Partition partition = *snapshot_partition(&edit->state, defined->id);
    if (partition.table != table->schema.id) {
        Tablet totals = partition_totals(&partition);
        table->schema.rows += totals.rows;
        table->bytes += totals.bytes;
    }
    partition.table = table->schema.id;
    partition.origin = table->dropped.origin;
    partition.group = defined->group;
    edit_put(edit, RECORD_PARTITION, &partition);
}

static void drop_partition(Edit *edit, CatalogTable *table, uint64_t id)
{
    const Partition *partition = snapshot_partition(&edit->state, id);
    Tablet totals = partition_totals(partition);
    table->schema.rows -= totals.rows;
    table->bytes -= totals.bytes;
    if (partition->table != table->schema.id)
        return; /* another has adopted it */
    FOR_EACH (tablet, partition->tablets)
        edit_discard_files(edit, tablet, snapshot_files(&edit->state, tablet, edit->arena));
    edit_remove(edit, RECORD_PARTITION, partition);
}

/* Makes the stored partitions, which are those `before`, the ones that the table lists. */
static void change_partitions(Edit *edit, CatalogTable *table, TablePartitions before)
{
    IdMap unlisted = {0};
    FOR_EACH (partition, before)
        id_map_put(&unlisted, (*partition)->id, (void *)*partition);
    Partitioning *partitioning = table_copy_partitioning(table, edit->arena);
    FOR_EACH (partition, partitioning->partitions) {
        const TablePartition *old = id_map_get(&unlisted, partition->id);
        id_map_remove(&unlisted, partition->id);
        if (partition->id == 0)
            make_partition(edit, &table->schema, partition);
        else if (!old || old->group != partition->group ||
                 snapshot_partition(&edit->state, old->id)->origin != table->dropped.origin)
            adopt_partition(edit, table, partition);
    }
    FOR_EACH (partition, before)
        if (id_map_get(&unlisted, (*partition)->id))
            drop_partition(edit, table, (*partition)->id);
    id_map_free(&unlisted);
    edit_put(edit, RECORD_LAYOUT,
             &(Layout){table->schema.id, table->schema.database, table->schema.name, *partitioning});
}

/* ---- Tables ---- */

void edit_forget_statistics(Edit *edit, Table *schema)
{
    edit_remove(edit, RECORD_SUMMARIES, &(Summaries){.table = schema->id});
    schema->columns = LIST_COPY(edit->arena, schema->columns);
    FOR_EACH (column, schema->columns)
        column->statistics = (ColumnStatistics){.min.null = true, .max.null = true};
}

static void store_table(Edit *edit, CatalogTable table, TablePartitions old_partitions, Ids old_groups)
{
    table.schema.shard_count = (uint32_t)snapshot_group(&edit->state, table.schema.group)->shards.count;
    change_partitions(edit, &table, old_partitions);
    change_groups(edit, &table.schema, old_groups, table_groups(&table.schema, edit->arena));
    if (table.schema.rows == 0)
        edit_forget_statistics(edit, &table.schema);
    edit_put(edit, RECORD_TABLE, &table);
}

void edit_add_table(Edit *edit, CatalogTable table, const TableGroup *group)
{
    Partitioning whole = {.partitions = {&(TablePartition){0}, 1, 1}};
    if (!table_is_partitioned(&table.schema))
        table.schema.partitioning = &whole;
    table.schema.id = edit_new_ids(edit, 1);
    table.schema.group = group->id;
    table.schema.rows = table.bytes = table.numbers_reserved = 0;
    table.schema.revision = 0;
    table.created = table.version_time = clock_wall();
    table.version = 1;
    edit_put(edit, RECORD_GROUP, group);
    store_table(edit, table, (TablePartitions){0}, (Ids){0});
}

void edit_redefine_table(Edit *edit, const CatalogTable *old, CatalogTable table)
{
    edit_remove(edit, RECORD_TABLE, old);
    store_table(edit, table, table_partitions(&old->schema, edit->arena),
                table_groups(&old->schema, edit->arena));
}

const CatalogTable *edit_rename_table(Edit *edit, const CatalogTable *table, GrantLevel name)
{
    CatalogTable renamed = *table;
    renamed.schema.database = name.database;
    renamed.schema.name = name.table;
    if (table->is_view) {
        edit_remove(edit, RECORD_TABLE, table);
        edit_put(edit, RECORD_TABLE, &renamed);
    } else {
        edit_redefine_table(edit, table, renamed);
    }
    return snapshot_table(&edit->state, name.database, name.table);
}

const CatalogTable *edit_split_table(Edit *edit, CatalogTable part)
{
    Summaries summaries = {.table = edit_new_ids(edit, 1)};
    Error ignored; /* they are only estimates */
    if (edit_read_summaries(edit, part.schema.id, &summaries.encoded, &ignored) == OK)
        edit_put(edit, RECORD_SUMMARIES, &summaries);
    part.schema.id = summaries.table;
    part.schema.rows = part.bytes = 0;
    store_table(edit, part, (TablePartitions){0}, (Ids){0});
    return snapshot_table_by_id(&edit->state, part.schema.id);
}

const CatalogTable *edit_regroup_table(Edit *edit, const CatalogTable *table, uint64_t from, uint64_t to)
{
    CatalogTable moved = *table;
    if (moved.schema.group == from)
        moved.schema.group = to;
    Partitioning *partitioning = table_copy_partitioning(&moved, edit->arena);
    FOR_EACH (partition, partitioning->partitions)
        if (partition->group == from)
            partition->group = to;
    edit_redefine_table(edit, table, moved);
    return snapshot_table_by_id(&edit->state, table->schema.id);
}

const CatalogTable *edit_leave_group(Edit *edit, const CatalogTable *table, uint64_t group)
{
    return edit_regroup_table(edit, table, group,
                              edit_clone_group(edit, snapshot_group(&edit->state, group))->id);
}

const TableGroup *edit_detach_table(Edit *edit, const CatalogTable *table)
{
    return snapshot_group(&edit->state, edit_leave_group(edit, table, table->schema.group)->schema.group);
}

void edit_drop_table(Edit *edit, const CatalogTable *table)
{
    edit_remove(edit, RECORD_TABLE, table);
    if (table->is_view)
        return;
    CatalogTable dropped = *table;
    FOR_EACH (partition, table->schema.partitioning->partitions)
        drop_partition(edit, &dropped, partition->id);
    edit_forget_statistics(edit, &dropped.schema);
    edit_remove(edit, RECORD_LAYOUT, &(Layout){.table = table->schema.id});
    change_groups(edit, &table->schema, table_groups(&table->schema, edit->arena), (Ids){0});
}

CatalogTable table_truncated(const CatalogTable *table, Arena *arena)
{
    CatalogTable emptied = *table;
    emptied.version = 1;
    emptied.version_time = clock_wall();
    Partitioning *partitioning = table_copy_partitioning(&emptied, arena);
    FOR_EACH (partition, partitioning->partitions)
        partition->id = 0;
    return emptied;
}
