#include "fe/catalog/tables.h"
#include "fe/catalog/state.h"
#include "sql/base/clock.h"

CatalogTable table_copy(const CatalogTable *table, Arena *arena)
{
    CatalogTable copy = *table;
    copy.schema.columns = LIST_COPY(arena, table->schema.columns);
    copy.partition.tablets = LIST_COPY(arena, table->partition.tablets);
    FOR_EACH (tablet, copy.partition.tablets)
        tablet->replicas = LIST_COPY(arena, tablet->replicas);
    return copy;
}

static void put_empty(Edit *edit, CatalogTable *table, const TableGroup *group)
{
    table->partition = (Partition){.id = edit_new_ids(edit, 1), .version = 1, .version_time = clock_wall()};
    FOR_EACH (shard, group->shards) {
        Tablet tablet = {.id = edit_new_ids(edit, 1)};
        FOR_EACH (backend, shard->backends)
            LIST_PUSH(edit->arena, &tablet.replicas, (Replica){.backend = *backend});
        LIST_PUSH(edit->arena, &table->partition.tablets, tablet);
    }
    table->schema.rows = 0;
    table->schema.columns = LIST_COPY(edit->arena, table->schema.columns);
    FOR_EACH (column, table->schema.columns)
        column->statistics = (ColumnStatistics){.min.null = true, .max.null = true};
    edit_put(edit, RECORD_TABLE, table);
}

static Member member_of(const Table *schema)
{
    return (Member){schema->group, schema->id, schema->database, schema->name};
}

static void join_group(Edit *edit, Table *schema, TableGroup group)
{
    schema->group = group.id;
    schema->shard_count = (uint32_t)group.shards.count;
    Member member = member_of(schema);
    edit_put(edit, RECORD_MEMBER, &member);
    group.table_count++;
    edit_put(edit, RECORD_GROUP, &group);
}

static void leave_group(Edit *edit, const Table *schema)
{
    Member member = member_of(schema);
    edit_remove(edit, RECORD_MEMBER, &member);
    TableGroup group = *snapshot_group(&edit->state, schema->group);
    if (--group.table_count > 0)
        edit_put(edit, RECORD_GROUP, &group);
    else
        edit_remove(edit, RECORD_GROUP, &group);
}

void edit_add_table(Edit *edit, CatalogTable table, const TableGroup *group)
{
    table.schema.id = edit_new_ids(edit, 1);
    table.created = clock_wall();
    join_group(edit, &table.schema, *group);
    put_empty(edit, &table, group);
}

const TableGroup *edit_detach_table(Edit *edit, const CatalogTable *table)
{
    const TableGroup *shared = snapshot_group(&edit->state, table->schema.group);
    TableGroup own = {.id = edit_new_ids(edit, 1),
                      .kind = GROUP_PRIVATE,
                      .database = shared->database,
                      .allocation = shared->allocation,
                      .shards = shared->shards};
    CatalogTable moved = *table;
    leave_group(edit, &table->schema);
    join_group(edit, &moved.schema, own);
    edit_put(edit, RECORD_TABLE, &moved);
    return snapshot_group(&edit->state, own.id);
}

void edit_discard_copies(Edit *edit, DataFiles files, uint64_t backend, bool evicted)
{
    if (files.count == 0 || !snapshot_backend(&edit->state, backend))
        return;
    Garbage garbage = {.id = edit_new_ids(edit, 1),
                       .version = snapshot_version(&edit->state),
                       .backend = backend,
                       .tablet = files.items[0]->tablet,
                       .evicted = evicted};
    FOR_EACH (file, files)
        LIST_PUSH(edit->arena, &garbage.files, (*file)->id);
    edit_put(edit, RECORD_GARBAGE, &garbage);
}

void edit_discard_files(Edit *edit, const Tablet *tablet, DataFiles files)
{
    FOR_EACH (replica, tablet->replicas)
        edit_discard_copies(edit, files, replica->backend, false);
    FOR_EACH (file, files)
        edit_remove(edit, RECORD_FILE, *file);
}

static void discard_rows(Edit *edit, const CatalogTable *table)
{
    FOR_EACH (tablet, table->partition.tablets)
        edit_discard_files(edit, tablet, snapshot_files(&edit->state, tablet, edit->arena));
    edit_remove(edit, RECORD_SUMMARIES, &(Summaries){.table = table->schema.id});
}

void edit_drop_table(Edit *edit, const CatalogTable *table)
{
    if (!table->is_view) {
        discard_rows(edit, table);
        leave_group(edit, &table->schema);
    }
    edit_remove(edit, RECORD_TABLE, table);
}

void edit_truncate_table(Edit *edit, const CatalogTable *table)
{
    discard_rows(edit, table);
    CatalogTable emptied = *table;
    put_empty(edit, &emptied, snapshot_group(&edit->state, table->schema.group));
}
