#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/columns.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/state.h"
#include "fe/catalog/tables.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include <stdlib.h>

/* A job that makes and drops one table over and over must not fill the disks. */
enum { NAMESAKES_MAX = 5 };

CatalogTables bin_tables(const Snapshot *snapshot, Arena *arena)
{
    return snapshot_tables(snapshot, RECYCLE_BIN, arena);
}

DroppedDatabases bin_databases(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_DROPPED_DATABASE], NULL, arena);
    return RETYPED(DroppedDatabases, records);
}

/* ---- Dropping ---- */

/* Names in the bin sort by age. */
static GrantLevel next_name(Edit *edit)
{
    return (GrantLevel){RECYCLE_BIN, str_format(edit->arena, "%020" PRIu64, edit_new_ids(edit, 1))};
}

static Dropped dropped_now(const Edit *edit, const Table *table, DropKind kind)
{
    return (Dropped){.kind = kind,
                     .time = clock_wall(),
                     .database = snapshot_database(&edit->state, table->database)->id,
                     .name = table->name,
                     .origin = table->id};
}

static Str first_partition_name(const CatalogTable *table)
{
    return table->dropped.kind == DROPPED_PARTITIONS ? table->schema.partitioning->partitions.items[0].name
                                                     : (Str){0};
}

static void limit_namesakes(Edit *edit, const CatalogTable *newest)
{
    CatalogTables tables = bin_tables(&edit->state, edit->arena);
    for (size_t i = tables.count, kept = 0; i-- > 0;) {
        const CatalogTable *table = tables.items[i];
        if (table->dropped.kind == newest->dropped.kind &&
            table->dropped.database == newest->dropped.database &&
            str_equal(table->dropped.name, newest->dropped.name) &&
            str_equal(first_partition_name(table), first_partition_name(newest)) && ++kept > NAMESAKES_MAX)
            edit_drop_table(edit, table);
    }
}

const CatalogTable *edit_set_aside(Edit *edit, const CatalogTable *table)
{
    return edit_rename_table(edit, table, next_name(edit));
}

static void remove_as(Edit *edit, const CatalogTable *table, DropKind kind)
{
    if (kind == DROPPED_NOT || table->pending) {
        edit_drop_table(edit, table);
    } else {
        CatalogTable marked = *table;
        marked.dropped = dropped_now(edit, &table->schema, kind);
        const CatalogTable *binned = edit_set_aside(edit, &marked);
        if (kind == DROPPED_TABLE)
            limit_namesakes(edit, binned);
    }
    edit_settle_group_name(edit, table->schema.group);
}

void edit_remove_table(Edit *edit, const CatalogTable *table, bool force)
{
    remove_as(edit, table, force ? DROPPED_NOT : DROPPED_TABLE);
}

void edit_erase_database(Edit *edit, const Database *database)
{
    CatalogTables tables = bin_tables(&edit->state, edit->arena);
    FOR_EACH (table, tables)
        if ((*table)->dropped.database == database->id)
            edit_drop_table(edit, *table);
    TableGroups groups = snapshot_groups(&edit->state, edit->arena);
    FOR_EACH (group, groups)
        if ((*group)->database == database->id && (*group)->table_count == 0)
            edit_drop_group(edit, *group);
    edit_remove(edit, RECORD_DROPPED_DATABASE, &(DroppedDatabase){.database = *database});
}

static void limit_database_namesakes(Edit *edit, Str name)
{
    DroppedDatabases databases = bin_databases(&edit->state, edit->arena);
    for (size_t i = databases.count, kept = 0; i-- > 0;)
        if (str_equal(databases.items[i]->database.name, name) && ++kept > NAMESAKES_MAX)
            edit_erase_database(edit, &databases.items[i]->database);
}

void edit_remove_database(Edit *edit, const Database *database, bool force)
{
    CatalogTables tables = snapshot_tables(&edit->state, database->name, edit->arena);
    FOR_EACH (table, tables)
        remove_as(edit, *table, force ? DROPPED_NOT : DROPPED_WITH_DATABASE);
    edit_remove(edit, RECORD_DATABASE, database);
    if (force) {
        edit_erase_database(edit, database);
        return;
    }
    edit_put(edit, RECORD_DROPPED_DATABASE, &(DroppedDatabase){*database, clock_wall()});
    limit_database_namesakes(edit, database->name);
}

/* Leaves in *from's list, which is its own, the partitions that `other` does not list. */
static void keep_unlisted(Partitioning *from, const Partitioning *other)
{
    IdMap listed = {0};
    FOR_EACH (partition, other->partitions)
        if (partition->id)
            id_map_put(&listed, partition->id, partition);
    size_t kept = 0;
    FOR_EACH (partition, from->partitions)
        if (!id_map_get(&listed, partition->id))
            from->partitions.items[kept++] = *partition;
    from->partitions.count = kept;
    id_map_free(&listed);
}

static bool have_rows(const Edit *edit, const Partitioning *partitioning)
{
    FOR_EACH (partition, partitioning->partitions)
        if (partition_totals(snapshot_partition(&edit->state, partition->id)).rows > 0)
            return true;
    return false;
}

void edit_remove_partitions(Edit *edit, const CatalogTable *old, CatalogTable table, bool force)
{
    CatalogTable holder = *old;
    Partitioning *leaving = table_copy_partitioning(&holder, edit->arena);
    size_t before = leaving->partitions.count;
    keep_unlisted(leaving, table.schema.partitioning);
    bool truncated = table.schema.partitioning->partitions.count == before;
    if (!force && (truncated ? have_rows(edit, leaving) : leaving->partitions.count > 0)) {
        bool whole = truncated && leaving->partitions.count == before;
        holder.dropped = dropped_now(edit, &old->schema, whole ? DROPPED_ROWS : DROPPED_PARTITIONS);
        GrantLevel name = next_name(edit);
        holder.schema.database = name.database;
        holder.schema.name = name.table;
        limit_namesakes(edit, edit_split_table(edit, holder));
    }
    edit_redefine_table(edit, old, table);
}

/* Drops the holder too, if it is left with nothing. */
static void take_from_holder(Edit *edit, const CatalogTable *holder, const Partitioning *taken)
{
    CatalogTable rest = *holder;
    Partitioning *partitioning = table_copy_partitioning(&rest, edit->arena);
    keep_unlisted(partitioning, taken);
    rest.dropped.kind = DROPPED_PARTITIONS;
    if (partitioning->partitions.count > 0)
        edit_redefine_table(edit, holder, rest);
    else
        edit_drop_table(edit, holder);
}

void edit_erase_partition(Edit *edit, const CatalogTable *holder, uint64_t partition)
{
    take_from_holder(edit, holder, &(Partitioning){.partitions = {&(TablePartition){.id = partition}, 1, 1}});
}

/* ---- Recovering ---- */

void edit_recover_table(Edit *edit, const CatalogTable *binned, GrantLevel name)
{
    CatalogTable table = *binned;
    table.dropped = (Dropped){0};
    const CatalogTable *recovered = edit_rename_table(edit, &table, name);
    if (table.is_view)
        return;
    edit_settle_group_name(edit, table.schema.group);
    Ids groups = table_groups(&table.schema, edit->arena);
    FOR_EACH (id, groups)
        if (snapshot_group(&edit->state, *id)->kind == GROUP_PRIVATE &&
            group_live_tables(&edit->state, *id, edit->arena).count > 1)
            recovered = edit_leave_group(edit, recovered, *id);
}

void edit_recover_database(Edit *edit, const DroppedDatabase *dropped, Str name)
{
    Database database = dropped->database;
    database.name = name;
    edit_remove(edit, RECORD_DROPPED_DATABASE, dropped);
    edit_put(edit, RECORD_DATABASE, &database);
    CatalogTables tables = bin_tables(&edit->state, edit->arena);
    FOR_EACH (binned, tables) {
        CatalogTable table = **binned;
        if (table.dropped.kind != DROPPED_WITH_DATABASE || table.dropped.database != database.id)
            continue;
        view_follow_database(&table.view, dropped->database.name, name);
        edit_recover_table(edit, &table, (GrantLevel){name, table.dropped.name});
    }
}

Status edit_recover_partitions(Edit *edit, const CatalogTable *holder, const CatalogTable *old,
                               CatalogTable table, Error *err)
{
    if (!tables_hash_alike(&holder->schema, &table.schema))
        return fail(err, ERR_INVALID, "The distribution of table '%.*s' has changed since those rows left it",
                    STR_ARG(table.schema.name));
    if (snapshot_group(&edit->state, holder->schema.group)->vault !=
        snapshot_group(&edit->state, table.schema.group)->vault)
        return fail(err, ERR_INVALID,
                    "The storage vault of table '%.*s' has changed since those rows left it",
                    STR_ARG(table.schema.name));
    const ColumnSummary *summaries;
    TRY(edit_summaries(edit, &holder->schema, &summaries, err));
    table.version = MAX(table.version, holder->version) + 1;
    table.version_time = clock_wall();
    edit_redefine_table(edit, old, table);
    FOR_EACH (partition, holder->schema.partitioning->partitions)
        if (!keys_are_unchanged(&holder->schema, &table.schema) &&
            snapshot_partition(&edit->state, partition->id)->table == table.schema.id)
            edit_loosen_key_ranges(edit, partition->id);
    take_from_holder(edit, holder, table.schema.partitioning);

    table = *snapshot_table_by_id(&edit->state, table.schema.id);
    table.schema.columns = LIST_COPY(edit->arena, table.schema.columns);
    if (summaries)
        TRY(edit_add_summaries(edit, &table.schema, &holder->schema, summaries, err));
    edit_put(edit, RECORD_TABLE, &table);
    return OK;
}

/* ---- Expiry ---- */

static bool has_expired(const Snapshot *snapshot, int64_t before, Arena *arena)
{
    CatalogTables tables = bin_tables(snapshot, arena);
    DroppedDatabases databases = bin_databases(snapshot, arena);
    FOR_EACH (database, databases)
        if ((*database)->time < before)
            return true;
    FOR_EACH (table, tables)
        if ((*table)->dropped.kind != DROPPED_WITH_DATABASE && (*table)->dropped.time < before)
            return true;
    return false;
}

static Status change_expire(Edit *edit, void *argument, Error *err)
{
    (void)err;
    int64_t before = *(const int64_t *)argument;
    edit_describe(edit, "empty the recycle bin of what has expired");
    DroppedDatabases databases = bin_databases(&edit->state, edit->arena);
    FOR_EACH (database, databases)
        if ((*database)->time < before)
            edit_erase_database(edit, &(*database)->database);
    CatalogTables tables = bin_tables(&edit->state, edit->arena);
    FOR_EACH (table, tables)
        if ((*table)->dropped.kind != DROPPED_WITH_DATABASE && (*table)->dropped.time < before)
            edit_drop_table(edit, *table);
    return OK;
}

static void free_argument(void *argument, const Error *error)
{
    (void)error; /* the next call tries again */
    free(argument);
}

void bin_expire(Catalog *catalog, unsigned seconds, Budget *budget)
{
    int64_t before = clock_wall() - seconds * MICROS_PER_SECOND;
    const Snapshot *snapshot = catalog_snapshot(catalog);
    Arena arena = arena_make(budget);
    if (has_expired(snapshot, before, &arena)) {
        int64_t *argument = memcpy(heap_new(sizeof before), &before, sizeof before);
        catalog_submit(catalog, change_expire, argument, free_argument, argument);
    }
    arena_free(&arena);
    snapshot_release(snapshot);
}
