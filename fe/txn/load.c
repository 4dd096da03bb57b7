#include "fe/txn/load_state.h"
#include <stdlib.h>

FileRef file_ref(const DataFile *file)
{
    return (FileRef){file->id, file->bytes, file->checksum, file->place};
}

FileRef new_file_ref(const NewFile *file)
{
    return (FileRef){file->id, file->bytes, file->checksum, file->place};
}

Ids tablet_holders(const Snapshot *snapshot, const Tablet *tablet, uint64_t fetcher, Arena *arena)
{
    enum { OTHER_GROUP = 1, LAGGING = 2, RANKS = 4 };
    Str tag = snapshot_backend(snapshot, fetcher)->tag;
    Ids holders = {0};
    size_t others = tablet->replicas.count - (tablet_replica(tablet, fetcher) != NULL);
    for (int rank = 0; rank < RANKS && holders.count < others; rank++)
        FOR_EACH (replica, tablet->replicas) {
            bool near = str_equal(snapshot_backend(snapshot, replica->backend)->tag, tag);
            int own_rank = (near ? 0 : OTHER_GROUP) + (replica->version < tablet->version ? LAGGING : 0);
            if (own_rank == rank && replica->backend != fetcher)
                LIST_PUSH(arena, &holders, replica->backend);
        }
    return holders;
}

void load_fail_writer(const Snapshot *snapshot, uint64_t writer, const char *why, Error *err)
{
    const Backend *backend = snapshot_backend(snapshot, writer);
    if (backend)
        error_set(err, ERR_UNAVAILABLE, "lost backend %.*s:%u: %s", STR_ARG(backend->host), backend->port,
                  why);
    else
        error_set(err, ERR_UNAVAILABLE, "the backend that wrote the rows was dropped");
}

Load *load_begin(Loads *loads, LoadOptions options)
{
    const Backend *writer = snapshot_backend(snapshot_keep_records(options.snapshot), options.writer);
    Load *load = heap_new(sizeof *load);
    *load = (Load){
        .loads = loads,
        .options = options,
        .arena = arena_make(&loads->frontend->budget),
        .snapshot = snapshot_keep_records(options.snapshot),
        .table = options.table,
        .commit = {.table = options.table,
                   .replaced = options.replaced,
                   .writer_tag = writer ? writer->tag : STR("")},
        .next_file = (options.id << FILE_NUMBER_BITS) + 1,
    };
    if (options.copying) {
        load->commit.replaced = options.copying->undone;
        load->commit.marked_version = UINT64_MAX; /* nobody else writes to a shadow */
    }
    load->options.compute_group = str_copy(&load->arena, options.compute_group);
    load->options.deferral.columns = LIST_COPY(&load->arena, options.deferral.columns);
    load->options.deferral.time_zone = str_copy(&load->arena, options.deferral.time_zone);
    id_map_put(&loads->open, options.id, load);
    const TableGroup *group = snapshot_group(options.snapshot, options.table->schema.group);
    if (group && group->vault)
        objects_expect(&loads->objects, group->vault);
    return load;
}

/* The vector takes the place of the segment's last one. With no bytes, the segment goes too. */
static Status add_vector(Load *load, ShardFile written, Error *err)
{
    const StoredSegment *segment = segments_find(load->options.removable, written.deletes_from);
    if (!segment)
        return fail(err, ERR_PROTOCOL, "a backend reported a delete vector that was not asked for");
    if (segment->deletions)
        LIST_PUSH(&load->arena, &load->commit.replaced, segment->deletions);
    if (written.file.bytes == 0)
        LIST_PUSH(&load->arena, &load->commit.replaced, segment->file);
    else
        LIST_PUSH(&load->arena, &load->commit.files,
                  (NewFile){.id = written.file.id,
                            .tablet = segment->file->tablet,
                            .rows = written.rows,
                            .bytes = written.file.bytes,
                            .checksum = written.file.checksum,
                            .deletes_from = written.deletes_from});
    load_offer_written_files(load);
    return OK;
}

static Status add_segment(Load *load, ShardFile written, const TablePartition *partition, Error *err)
{
    if (written.shard >= partition->shard_count)
        return fail(err, ERR_PROTOCOL, "a backend reported a file of a shard that does not exist");
    TRY(load_find_partition(load->snapshot, load->table, partition_tablet(partition, written.shard),
                            &(const Partition *){NULL}, err));
    NewFile file = {.id = written.file.id,
                    .tablet = partition_tablet(partition, written.shard),
                    .rows = written.rows,
                    .bytes = written.file.bytes,
                    .checksum = written.file.checksum,
                    .keys = written.keys,
                    .erased = written.erased,
                    .sequence = written.sequence};
    if (load_deferral(load))
        LIST_PUSH(&load->arena, &file.holders, load->options.writer);
    LIST_PUSH(&load->arena, &load->commit.files, file);

    load->next_file = MAX(load->next_file, file.id + 1);
    load->next_sequence = MAX(load->next_sequence, file.sequence + 1);
    if (!load_deferral(load))
        load_offer_written_files(load);
    return OK;
}

Status load_add_file(Load *load, ShardFile written, Error *err)
{
    const Partitioning *known = load->options.table->schema.partitioning;
    if (written.file.id >> FILE_NUMBER_BITS != load->options.id || load->state != LOAD_WRITING)
        return fail(err, ERR_PROTOCOL, "a backend reported a file that is not this load's");
    if (written.deletes_from)
        return add_vector(load, written, err);
    load->rows += written.rows_taken;
    if (written.partition < load->options.reached.count)
        return add_segment(load, written, load->options.reached.items[written.partition], err);
    if (written.partition < known->partitions.count)
        return add_segment(load, written, &known->partitions.items[written.partition], err);
    written.partition -= (uint32_t)known->partitions.count;
    LIST_PUSH(&load->arena, &load->unplaced, written);
    return OK;
}

Status load_adopt_partitions(Load *load, const Partitioning *made, Error *err)
{
    const Snapshot *latest = catalog_snapshot(load->loads->frontend->catalog);
    Status status = load_follow_catalog(load, latest, err);
    snapshot_release(latest);
    TRY(status);
    if (!load_deferral(load))
        load_offer_new_files(load);
    FOR_EACH (file, load->unplaced) {
        if (file->partition >= made->partitions.count)
            return fail(err, ERR_PROTOCOL, "a backend reported a file of a partition that does not exist");
        TRY(add_segment(load, *file, &made->partitions.items[file->partition], err));
    }
    return OK;
}

static void replace_seen_files(Load *load, uint64_t id)
{
    const Partition *partition = snapshot_partition(load->options.snapshot, id);
    for (size_t i = 0; partition && i < partition->tablets.count; i++) {
        DataFiles files = snapshot_files(load->options.snapshot, &partition->tablets.items[i], &load->arena);
        FOR_EACH (file, files)
            LIST_PUSH(&load->arena, &load->commit.replaced, *file);
    }
}

void load_overwrite(Load *load, TablePartitions others, bool spares_appends)
{
    IdMap listed = {0};
    FOR_EACH (partition, others)
        id_map_put(&listed, (*partition)->id, load);
    FOR_EACH (file, load->commit.files)
        id_map_put(&listed, snapshot_tablet_partition(load->snapshot, file->tablet)->id, load);
    for (size_t i = 0; i < listed.capacity; i++)
        if (listed.slots[i].value && spares_appends)
            replace_seen_files(load, listed.slots[i].id);
        else if (listed.slots[i].value)
            LIST_PUSH(&load->arena, &load->commit.cleared, listed.slots[i].id);
    id_map_free(&listed);
}

uint64_t load_id(const Load *load)
{
    return load->options.id;
}

bool load_deletes_by_key(const Load *load)
{
    if (load->options.copying)
        return load->options.copying->lost.count > 0;
    return table_is_unique(&load->options.table->schema) && load->commit.files.count > 0;
}

uint64_t load_rows(const Load *load)
{
    return load->rows;
}

Str load_compute_group(const Load *load)
{
    return load->options.compute_group;
}

uint64_t load_writer(const Load *load)
{
    return load->options.writer;
}

const Deferral *load_deferral(const Load *load)
{
    return load->options.deferral.columns.count > 0 ? &load->options.deferral : NULL;
}

uint64_t load_table(const Load *load)
{
    return load->options.table->schema.id;
}

bool load_is_merge(const Load *load)
{
    return load->options.replaced.count > 0;
}

bool load_is_empty(const Load *load)
{
    return load->commit.files.count + load->commit.replaced.count + load->commit.cleared.count == 0 &&
           !load->options.table->pending && !load_deletes_by_key(load);
}

LoadCommit *load_commit(Load *load)
{
    return &load->commit;
}

void load_add_claims(const Load *load, Claims *claims, Arena *arena)
{
    bool keyed = table_is_unique(&load->options.table->schema);
    if ((load_is_merge(load) && !keyed) || load->commit.cleared.count > 0)
        claims_add(claims, (Claim){load_table(load), key_range_all(), false}, arena);
    for (size_t i = 0; keyed && !load_is_merge(load) && i < load->commit.files.count; i++)
        claims_add(claims, (Claim){load_table(load), load->commit.files.items[i].keys, false}, arena);
}

uint64_t load_table_read_on(const Load *load, uint64_t backend)
{
    const Table *table = &load->options.table->schema;
    bool reads = table_is_unique(table) || load->options.replaced.count + load->options.removable.count > 0;
    return reads && load->options.writer == backend ? table->id : 0;
}

bool load_uses_backend(const Load *load, uint64_t backend)
{
    FOR_EACH (file, load->commit.files)
        if (ids_contain(file->holders, backend))
            return true;
    return load->options.writer == backend;
}

Status load_close(Load *load, Str summaries, Error *err)
{
    const Table *table = &load->options.table->schema;
    load->state = LOAD_STILL;
    if (summaries.length == 0 || load_is_merge(load) || load->options.copying || load_deferral(load))
        return OK;
    load->commit.summaries = arena_array(&load->arena, ColumnSummary, table->columns.count);
    Codec codec = codec_reader(summaries, &load->arena);
    for (size_t i = 0; i < table->columns.count; i++)
        summary_codec(&codec, table->columns.items[i].type, &load->commit.summaries[i]);
    TRY(codec_finish(&codec, "a load's statistics", err));
    numbers_pass_over(&load->loads->numbers, load->options.table, load->commit.summaries);
    return OK;
}

void load_announce(Load *load)
{
    if (load->upload.vault)
        notices_warm(&load->loads->notices, &load->commit);
    if (load_is_merge(load))
        return;
    Ids tablets = {0};
    FOR_EACH (file, load->commit.files)
        LIST_PUSH(&load->arena, &tablets, file->tablet);
    load->loads->committed(load->loads, tablets);
}

void load_end(Load *load, bool kept)
{
    if (!load)
        return;
    load_stop(load);
    load->loads->litter += load->littered || !kept || load_deferral(load);
    if (kept && load->upload.vault)
        notices_delete_originals(&load->loads->notices, load->commit.files, load->sources);
    id_map_remove(&load->loads->open, load->options.id);
    FOR_EACH (id, load->absorbed)
        id_map_remove(&load->loads->open, *id);
    FOR_EACH (object, load->objects)
        objects_let_go(&load->loads->objects, *object);
    supersede_end(load->supersede);
    snapshot_drop_records(load->snapshot);
    snapshot_drop_records(load->options.snapshot);
    arena_free(&load->arena);
    free(load);
}
