#include "fe/catalog/image.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/state.h"
#include "fe/catalog/tables.h"
#include "sql/base/id_map.h"

const GroupImage *image_group(const DatabaseImage *image, uint64_t id)
{
    FOR_EACH (group, image->groups)
        if (group->group.id == id)
            return group;
    return NULL;
}

static void capture_group(DatabaseImage *image, const Snapshot *snapshot, const TableGroup *group,
                          Arena *arena)
{
    if (image_group(image, group->id))
        return;
    GroupImage copy = {*group, group_vault_name(snapshot, group)};
    copy.group.shards.items = arena_array(arena, Shard, group->shards.count);
    LIST_PUSH(arena, &image->groups, copy);
}

FileImages image_partition_files(const Snapshot *snapshot, const Partition *partition, Arena *arena)
{
    FileImages copies = {0};
    FOR_EACH (tablet, partition->tablets) {
        DataFiles files = snapshot_files(snapshot, tablet, arena);
        FOR_EACH (file, files)
            LIST_PUSH(arena, &copies, **file);
    }
    return copies;
}

static void capture_table(DatabaseImage *image, const Snapshot *snapshot, const CatalogTable *table,
                          Arena *arena)
{
    TableImage copy = {.table = *table};
    if (!table->is_view) {
        Ids groups = table_groups(&table->schema, arena);
        FOR_EACH (group, groups)
            capture_group(image, snapshot, snapshot_group(snapshot, *group), arena);
        FOR_EACH (partition, table->schema.partitioning->partitions)
            LIST_PUSH(arena, &copy.files,
                      image_partition_files(snapshot, snapshot_partition(snapshot, partition->id), arena));
    }
    LIST_PUSH(arena, &image->tables, copy);
}

DatabaseImage image_capture(const Snapshot *snapshot, const Database *database, Arena *arena)
{
    DatabaseImage image = {.database = *database};
    CatalogTables tables = snapshot_tables(snapshot, database->name, arena);
    FOR_EACH (table, tables)
        if (!(*table)->pending)
            capture_table(&image, snapshot, *table, arena);
    TableGroups groups = snapshot_groups(snapshot, arena);
    FOR_EACH (group, groups)
        if ((*group)->database == database->id && (*group)->awaits_table)
            capture_group(&image, snapshot, *group, arena);
    return image;
}

void image_renumber(FileImages files, const Partition *partition, uint64_t *last_id, NewFile *out)
{
    IdMap by_former_id = {0};
    for (size_t i = 0; i < files.count; i++) {
        const DataFile *file = &files.items[i];
        out[i] = (NewFile){.id = ++*last_id,
                           .tablet = partition->tablets.items[file->shard].id,
                           .rows = file->rows,
                           .bytes = file->bytes,
                           .checksum = file->checksum,
                           .keys = file->keys};
        id_map_put(&by_former_id, file->id, &out[i]);
    }
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].deletes_from)
            out[i].deletes_from =
                ((const NewFile *)id_map_get(&by_former_id, files.items[i].deletes_from))->id;
    id_map_free(&by_former_id);
}

/* ---- Summaries ---- */

typedef struct {
    DatabaseImage *image;
    Arena *arena;
} Summarising;

static Status read_summaries(Edit *edit, TableImage *copy, Arena *arena, Error *err)
{
    const Table *schema = &copy->table.schema;
    const CatalogTable *now = snapshot_same_table(&edit->state, &copy->table);
    if (!now || now->schema.revision != schema->revision)
        return fail(err, ERR_INVALID, "Table '%.*s' has just been altered or dropped: try again",
                    STR_ARG(schema->name));
    Str stored;
    TRY(edit_read_summaries(edit, schema->id, &stored, err));
    if (stored.length == 0)
        return OK;
    Codec codec = codec_reader(stored, arena);
    copy->summaries = arena_array(arena, ColumnSummary, schema->columns.count);
    for (size_t i = 0; i < schema->columns.count; i++)
        summary_codec(&codec, schema->columns.items[i].type, &copy->summaries[i]);
    return codec_finish(&codec, "a table's statistics", err);
}

/* It changes nothing: only the writer thread can read them. */
static Status change_read_summaries(Edit *edit, void *argument, Error *err)
{
    const Summarising *summarising = argument;
    FOR_EACH (copy, summarising->image->tables)
        if (!copy->table.is_view)
            TRY(read_summaries(edit, copy, summarising->arena, err));
    return OK;
}

Status image_add_summaries(DatabaseImage *image, Catalog *catalog, Arena *arena, Error *err)
{
    return catalog_change(catalog, change_read_summaries, &(Summarising){image, arena}, err);
}

/* ---- Choosing ---- */

static Status keep_partitions(TableImage *copy, Names names, Arena *arena, Error *err)
{
    if (names.count == 0)
        return OK;
    if (copy->table.is_view)
        return fail(err, ERR_WRONG_OBJECT, "View '%.*s' has no partitions", STR_ARG(copy->table.schema.name));
    TablePartitions kept;
    TRY(table_find_partitions(&copy->table.schema, names, arena, &kept, err));
    const TablePartition *first = copy->table.schema.partitioning->partitions.items;
    Partitioning *fewer = table_copy_partitioning(&copy->table, arena);
    for (size_t i = 0; i < kept.count; i++) {
        fewer->partitions.items[i] = *kept.items[i];
        copy->files.items[i] = copy->files.items[kept.items[i] - first];
    }
    fewer->partitions.count = copy->files.count = kept.count;
    return OK;
}

static Status check_choice(const DatabaseImage *image, ImageChoice choice, const TableChoice *named,
                           Error *err)
{
    for (const TableChoice *earlier = choice.tables.items; earlier < named; earlier++)
        if (str_equal(earlier->table, named->table))
            return fail(err, ERR_DUPLICATE_ALIAS, "Table '%.*s' is named twice", STR_ARG(named->table));
    FOR_EACH (copy, image->tables)
        if (str_equal(copy->table.schema.name, named->table))
            return OK;
    return fail(err, ERR_UNKNOWN_TABLE, "Table '%.*s.%.*s' doesn't exist", STR_ARG(image->database.name),
                STR_ARG(named->table));
}

static const TableChoice *find_choice(ImageChoice choice, Str table)
{
    FOR_EACH (named, choice.tables)
        if (str_equal(named->table, table))
            return named;
    return NULL;
}

Status image_choose(DatabaseImage *image, ImageChoice choice, Arena *arena, Error *err)
{
    if (choice.tables.count == 0)
        return OK;
    FOR_EACH (named, choice.tables)
        TRY(check_choice(image, choice, named, err));
    size_t kept = 0;
    FOR_EACH (copy, image->tables) {
        const TableChoice *named = find_choice(choice, copy->table.schema.name);
        if (choice.excludes == (named != NULL))
            continue;
        TRY(keep_partitions(copy, named ? named->partitions : (Names){0}, arena, err));
        image->tables.items[kept++] = *copy;
    }
    image->tables.count = kept;
    FOR_EACH (group, image->groups)
        group->group.awaits_table &= choice.excludes;
    return OK;
}
