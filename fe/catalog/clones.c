#include "fe/catalog/clones.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/state.h"
#include "fe/catalog/tables.h"

/* It stays beside its source in a group that any table of its database could join, and so colocates. */
static const CatalogTable *leave_closed_groups(Edit *edit, const CatalogTable *table, uint64_t database)
{
    Ids groups = table_groups(&table->schema, edit->arena);
    uint64_t own = table->schema.group;
    FOR_EACH (id, groups) {
        TableGroup group = *snapshot_group(&edit->state, *id);
        if (group.kind != GROUP_PRIVATE && (group.database == database || group.database == 0))
            continue;
        group.database = database;
        TableGroup copy = *edit_clone_group(edit, &group);
        copy.bound_for = group.bound_for == own ? table->schema.group : 0;
        edit_put(edit, RECORD_GROUP, &copy);
        table = edit_regroup_table(edit, table, *id, copy.id);
    }
    return table;
}

Status edit_add_clone(Edit *edit, const CatalogTable *source, const Database *database, Str name,
                      const CatalogTable **out, Error *err)
{
    const Snapshot *state = &edit->state;
    CatalogTable blank = table_truncated(source, edit->arena);
    blank.schema.database = database->name;
    blank.schema.name = name;
    blank.alteration = blank.altered = 0;
    edit_add_table(edit, blank, snapshot_group(state, source->schema.group));
    CatalogTable clone =
        *leave_closed_groups(edit, snapshot_table(state, database->name, name), database->id);
    clone.schema.columns = source->schema.columns; /* for their statistics */
    clone.schema.revision = source->schema.revision;
    clone.numbers_reserved = source->numbers_reserved;
    edit_put(edit, RECORD_TABLE, &clone);
    *out = snapshot_table_by_id(state, clone.schema.id);

    Summaries summaries = {.table = clone.schema.id};
    TRY(edit_read_summaries(edit, source->schema.id, &summaries.encoded, err));
    edit_put(edit, RECORD_SUMMARIES, &summaries);
    return OK;
}

static void share_partition(Edit *edit, const Partition *source, const Partition *empty)
{
    Partition partition = partition_copy(source, edit->arena);
    partition.id = empty->id;
    partition.table = empty->table;
    partition.group = empty->group;
    for (size_t shard = 0; shard < partition.tablets.count; shard++) {
        partition.tablets.items[shard].id = empty->tablets.items[shard].id;
        DataFiles files = snapshot_files(&edit->state, &source->tablets.items[shard], edit->arena);
        FOR_EACH (file, files) {
            DataFile shared = **file;
            shared.tablet = empty->tablets.items[shard].id;
            edit_put(edit, RECORD_FILE, &shared);
            edit_share_object(edit, shared.place);
        }
    }
    edit_put(edit, RECORD_PARTITION, &partition);
}

void edit_share_files(Edit *edit, const CatalogTable *source, const CatalogTable *clone)
{
    const Snapshot *state = &edit->state;
    const TablePartition *empty = clone->schema.partitioning->partitions.items;
    FOR_EACH (partition, source->schema.partitioning->partitions)
        share_partition(edit, snapshot_partition(state, partition->id),
                        snapshot_partition(state, empty++->id));
    CatalogTable filled = *clone;
    filled.schema.rows = source->schema.rows;
    filled.bytes = source->bytes;
    filled.version = source->version; /* which those of its files and tablets count up to */
    edit_put(edit, RECORD_TABLE, &filled);
}
