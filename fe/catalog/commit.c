/* Committing a load: its files become the table's next version. */
#include "fe/catalog/changes.h"
#include "fe/catalog/columns.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/segments.h"
#include "fe/catalog/state.h"
#include "fe/catalog/tables.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"

/* The records that one commit changes. Its cost is in proportion to these, however many the table has. */
typedef struct {
    Edit *edit;
    CatalogTable table;
    IdMap by_id;
    LIST(Partition *) partitions;
} Changed;

uint32_t load_quorum(const Snapshot *snapshot, const CatalogTable *table, uint64_t group)
{
    const TableGroup *stored = snapshot_group(snapshot, group);
    if (stored->vault)
        return 0;
    uint32_t total = allocation_total(stored->allocation);
    return table->min_load_replicas ? MIN(table->min_load_replicas, total) : total / 2 + 1;
}

static Status fail_vanished(const CatalogTable *table, const char *what, Error *err)
{
    return fail(err, ERR_UNKNOWN_TABLE, "%s '%.*s.%.*s' was dropped or truncated during the load", what,
                STR_ARG(table->schema.database), STR_ARG(table->schema.name));
}

Status load_find_partition(const Snapshot *snapshot, const CatalogTable *table, uint64_t tablet,
                           const Partition **out, Error *err)
{
    *out = snapshot_tablet_partition(snapshot, tablet);
    if (*out && (*out)->table == table->schema.id)
        return OK;
    return fail_vanished(table, table_is_partitioned(&table->schema) ? "A partition of table" : "Table", err);
}

/* The commit's own copy of a tablet's partition. */
static Status change_partition(Changed *changed, uint64_t tablet, Partition **out, Error *err)
{
    Arena *arena = changed->edit->arena;
    const Partition *stored;
    TRY(load_find_partition(&changed->edit->state, &changed->table, tablet, &stored, err));
    *out = id_map_get(&changed->by_id, stored->id);
    if (*out)
        return OK;
    *out = arena_new(arena, Partition);
    **out = partition_copy(stored, arena);
    (*out)->version = changed->table.version;
    (*out)->version_time = changed->table.version_time;
    id_map_put(&changed->by_id, stored->id, *out);
    LIST_PUSH(arena, &changed->partitions, *out);
    return OK;
}

/* `sign` is 1 for a file that comes, and -1 for one that goes. */
static void count_file(CatalogTable *table, Tablet *tablet, const DataFile *file, int sign)
{
    uint64_t rows = (uint64_t)(sign * file_net_rows(file)), bytes = (uint64_t)sign * file->bytes;
    tablet->version = table->version;
    tablet->file_count += (uint64_t)sign;
    tablet->rows += rows;
    tablet->bytes += bytes;
    table->schema.rows += rows;
    table->bytes += bytes;
}

static Status add_file(Changed *changed, const NewFile *file, Str writer_tag, Error *err)
{
    Edit *edit = changed->edit;
    Partition *partition;
    TRY(change_partition(changed, file->tablet, &partition, err));
    uint32_t shard = (uint32_t)tablet_shard(partition, file->tablet);
    Tablet *tablet = &partition->tablets.items[shard];
    DataFile record = {.id = file->id,
                       .tablet = tablet->id,
                       .shard = shard,
                       .version = partition->version,
                       .rows = file->rows,
                       .bytes = file->bytes,
                       .checksum = file->checksum,
                       .deletes_from = file->deletes_from,
                       .keys = file->keys,
                       .writer_tag = writer_tag,
                       .place = file->place};
    if (edit_has(edit, RECORD_FILE, &record))
        return fail(err, ERR_PROTOCOL, "file %" PRIu64 " is already committed", file->id);

    uint32_t holders = 0, quorum = load_quorum(&edit->state, &changed->table, partition->group);
    FOR_EACH (replica, tablet->replicas) {
        if (ids_contain(file->holders, replica->backend))
            holders++;
        else
            replica->missed = partition->version;
    }
    if (holders < quorum)
        return fail(err, ERR_UNAVAILABLE,
                    "tablet %" PRIu64 " alive replica num %u < load required replica num %u", tablet->id,
                    holders, quorum);
    if (file->place.vault != snapshot_group(&edit->state, partition->group)->vault)
        return fail(err, ERR_PROTOCOL, "file %" PRIu64 " is not in its table's storage vault", file->id);
    TRY(edit_refer_to_object(edit, file->place, file->bytes, err));
    edit_put(edit, RECORD_FILE, &record);
    count_file(&changed->table, tablet, &record, 1);
    return OK;
}

/* `files` are of one tablet. */
static Status remove_files(Changed *changed, DataFiles files, Error *err)
{
    Partition *partition;
    TRY(change_partition(changed, files.items[0]->tablet, &partition, err));
    Tablet *tablet = &partition->tablets.items[files.items[0]->shard];
    FOR_EACH (file, files) {
        if (!edit_has(changed->edit, RECORD_FILE, *file))
            return fail(err, ERR_INVALID, "file %" PRIu64 " has already been merged", (*file)->id);
        count_file(&changed->table, tablet, *file, -1);
    }
    edit_discard_files(changed->edit, tablet, files);
    return OK;
}

static Status remove_replaced(Changed *changed, DataFiles replaced, Error *err)
{
    for (size_t first = 0, end = 0; first < replaced.count; first = end) {
        while (end < replaced.count && replaced.items[end]->tablet == replaced.items[first]->tablet)
            end++;
        TRY(remove_files(changed, (DataFiles){replaced.items + first, end - first, 0}, err));
    }
    return OK;
}

/* One that has been dropped or truncated has nothing to lose. */
static Status clear_partition(Changed *changed, uint64_t id, Error *err)
{
    const Partition *partition = snapshot_partition(&changed->edit->state, id);
    if (partition && partition->table == changed->table.schema.id)
        FOR_EACH (tablet, partition->tablets)
            TRY(remove_replaced(changed, snapshot_files(&changed->edit->state, tablet, changed->edit->arena),
                                err));
    return OK;
}

static void advance_replicas(Tablet *tablet)
{
    FOR_EACH (replica, tablet->replicas)
        if (replica->missed <= replica->version)
            replica->version = tablet->version;
}

Status load_find_table(const Snapshot *snapshot, const CatalogTable *earlier, const CatalogTable **out,
                       Error *err)
{
    *out = snapshot_same_table(snapshot, earlier);
    if (!*out)
        return fail_vanished(earlier, "Table", err);
    if (!keys_are_unchanged(&earlier->schema, &(*out)->schema))
        return fail(err, ERR_INVALID,
                    "The key of table '%.*s.%.*s' was altered during the load; run it again",
                    STR_ARG(earlier->schema.database), STR_ARG(earlier->schema.name));
    return OK;
}

/* This alone keeps keys unique among concurrent writers. */
static Status check_marks(const Snapshot *state, LoadCommit *commit, Error *err)
{
    FOR_EACH (file, commit->files) {
        const Tablet *tablet = snapshot_tablet(state, file->tablet);
        commit->outdated |= tablet && tablet->version > commit->marked_version;
    }
    return commit->outdated ? fail(err, ERR_INVALID, "another write to the table came first") : OK;
}

/* Without unique keys, this alone stops a merge and a write that deletes, or two such writes, from undoing
 * each other: whichever comes second leaves a vector without its segment, or two for one. */
static Status check_vectors(const Changed *changed, const LoadCommit *commit, Error *err)
{
    bool deletes = commit->replaced.count > 0;
    FOR_EACH (file, commit->files)
        deletes |= file->deletes_from != 0;
    if (!deletes || table_is_unique(&changed->table.schema))
        return OK;
    FOR_EACH (partition, changed->partitions)
        FOR_EACH (tablet, (*partition)->tablets)
            if (tablet->version == changed->table.version &&
                !snapshot_pairs_vectors(&changed->edit->state, tablet, changed->edit->arena))
                return fail(err, ERR_INVALID, "another write has changed the same files");
    return OK;
}

static Status apply_files(Changed *changed, const LoadCommit *commit, Error *err)
{
    FOR_EACH (partition, commit->cleared)
        TRY(clear_partition(changed, *partition, err));
    if (commit->cleared.count > 0 && changed->table.schema.rows == 0)
        edit_forget_statistics(changed->edit, &changed->table.schema);
    FOR_EACH (file, commit->files)
        if (!file->obsolete)
            TRY(add_file(changed, file, commit->writer_tag, err));
    TRY(remove_replaced(changed, commit->replaced, err));
    TRY(check_vectors(changed, commit, err));
    FOR_EACH (partition, changed->partitions) {
        FOR_EACH (tablet, (*partition)->tablets)
            advance_replicas(tablet);
        edit_put(changed->edit, RECORD_PARTITION, *partition);
    }
    return OK;
}

Status change_commit_load(Edit *edit, void *argument, Error *err)
{
    LoadCommit *commit = argument;
    const Table *named = &commit->table->schema;
    const CatalogTable *current;
    TRY(load_find_table(&edit->state, commit->table, &current, err));
    if (table_is_unique(named))
        TRY(check_marks(&edit->state, commit, err));
    if (commit->files.count + commit->replaced.count + commit->cleared.count == 0 && !current->pending)
        return OK;

    Changed changed = {.edit = edit, .table = *current};
    CatalogTable *table = &changed.table;
    table->schema.columns = LIST_COPY(edit->arena, current->schema.columns);
    table->pending = 0;
    table->version++;
    table->version_time = clock_wall();
    Status status = apply_files(&changed, commit, err);
    id_map_free(&changed.by_id);
    TRY(status);
    if (commit->summaries)
        TRY(edit_add_summaries(edit, &table->schema, named, commit->summaries, err));
    edit_put(edit, RECORD_TABLE, table);
    edit_describe(edit, "commit version %" PRIu64 " of %.*s.%.*s: %zu files added, %zu replaced",
                  table->version, STR_ARG(named->database), STR_ARG(named->name), commit->files.count,
                  commit->replaced.count);
    return OK;
}
