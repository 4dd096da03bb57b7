#include "fe/txn/staged.h"
#include "fe/txn/load_state.h"

static bool is_keyed(const Load *load)
{
    return table_is_unique(&load->options.table->schema);
}

static void copy_file(NewFiles *files, NewFile file, Arena *arena)
{
    file.holders = LIST_COPY(arena, file.holders);
    LIST_PUSH(arena, files, file);
}

static void copy_replaced(DataFiles *replaced, const DataFile *file, Arena *arena)
{
    DataFile *copy = arena_copy(arena, file, sizeof *file);
    copy->writer_tag = (Str){0}; /* which lives in another snapshot */
    LIST_PUSH(arena, replaced, copy);
}

static void adopt_id(Load *load, uint64_t id)
{
    LIST_PUSH(&load->arena, &load->absorbed, id);
    id_map_put(&load->loads->open, id, load);
}

/* Drops the files that `later` replaces, with their vectors, and those that are of no more use. A segment
 * that erases keys stays, since those must also go from segments that are yet to be seen. */
static void drop_replaced(Load *load, const Load *later)
{
    IdMap own = {0}, gone = {0};
    FOR_EACH (file, load->commit.files)
        id_map_put(&own, file->id, file);
    FOR_EACH (file, later->commit.replaced) {
        NewFile *staged = id_map_get(&own, (*file)->id);
        if (!staged)
            copy_replaced(&load->commit.replaced, *file, &load->arena);
        else if (staged->erased == 0)
            id_map_put(&gone, staged->id, load);
    }
    size_t kept = 0;
    FOR_EACH (file, load->commit.files)
        if (!id_map_get(&gone, file->id) && !id_map_get(&gone, file->deletes_from) &&
            (!file->obsolete || file->erased > 0))
            load->commit.files.items[kept++] = *file;
    load->littered |= kept < load->commit.files.count;
    load->commit.files.count = kept;
    id_map_free(&own);
    id_map_free(&gone);
}

/* They cannot be merged, and matter again only once a new segment may have their keys. Each tablet keeps one
 * in the commit, by which settling knows of the tablet. */
static void set_erasers_aside(Load *load)
{
    IdMap tablets = {0};
    size_t kept = 0;
    FOR_EACH (file, load->commit.files) {
        bool spent = file->obsolete && file->erased == file->rows;
        if (spent && id_map_get(&tablets, file->tablet))
            LIST_PUSH(&load->arena, &load->erasers, *file);
        else
            load->commit.files.items[kept++] = *file;
        if (spent)
            id_map_put(&tablets, file->tablet, load);
    }
    load->commit.files.count = kept;
    id_map_free(&tablets);
}

/* The segments of the load's tablets that settling has not seen. */
static DataFiles unseen_segments(const Load *load, const Snapshot *basis, Arena *arena)
{
    DataFiles unseen = {0};
    IdMap visited = {0};
    FOR_EACH (file, load->commit.files) {
        const Tablet *tablet = snapshot_tablet(basis, file->tablet);
        if (!tablet || tablet->version <= load->commit.marked_version || id_map_get(&visited, tablet->id))
            continue;
        id_map_put(&visited, tablet->id, file);
        StoredSegments segments = snapshot_segments(basis, tablet, arena);
        FOR_EACH (segment, segments)
            if (segment->file->version > load->commit.marked_version)
                LIST_PUSH(arena, &unseen, segment->file);
    }
    id_map_free(&visited);
    return unseen;
}

static bool may_erase_from(const NewFile *eraser, DataFiles segments)
{
    FOR_EACH (segment, segments)
        if ((*segment)->tablet == eraser->tablet && key_ranges_overlap(&(*segment)->keys, &eraser->keys))
            return true;
    return false;
}

/* Without a basis it is about to commit, against whatever the table then has. */
void load_recall_erasers(Load *load, const Snapshot *basis)
{
    if (load->erasers.count == 0)
        return;
    Arena scratch = arena_make(load->arena.budget);
    DataFiles unseen = basis ? unseen_segments(load, basis, &scratch) : (DataFiles){0};
    bool all_offered = basis && load->files_offered == load->commit.files.count;
    size_t left = 0;
    FOR_EACH (file, load->erasers)
        if (!basis || may_erase_from(file, unseen))
            LIST_PUSH(&load->arena, &load->commit.files, *file);
        else
            load->erasers.items[left++] = *file;
    load->erasers.count = left;
    if (all_offered)
        load->files_offered = load->commit.files.count;
    arena_free(&scratch);
}

static void absorb_summaries(Load *load, const Load *later)
{
    const Table *table = &load->options.table->schema;
    if (!later->commit.summaries || later->options.table->schema.revision != table->revision)
        return;
    if (!load->commit.summaries)
        load->commit.summaries = arena_array(&load->arena, ColumnSummary, table->columns.count);
    for (size_t i = 0; i < table->columns.count; i++)
        summary_merge(&load->commit.summaries[i], &later->commit.summaries[i], table->columns.items[i].type);
}

void load_absorb(Load *load, Load *later)
{
    bool all_offered = load->files_offered == load->commit.files.count;
    if (later->commit.replaced.count > 0 || load->commit.marked_version) {
        drop_replaced(load, later);
        set_erasers_aside(load);
    }
    FOR_EACH (file, later->commit.files) {
        file->sequence += load->next_sequence;
        copy_file(&load->commit.files, *file, &load->arena);
    }
    load->files_offered = all_offered ? load->commit.files.count : 0;
    load->next_sequence += later->next_sequence;
    load->littered |= later->littered;
    FOR_EACH (backend, later->sources)
        load_add_source(load, *backend);
    FOR_EACH (object, later->objects)
        LIST_PUSH(&load->arena, &load->objects, *object);
    later->objects.count = 0;
    absorb_summaries(load, later);

    uint64_t id = later->options.id;
    load_end(later, true);
    adopt_id(load, id);
}

/* Leaves out what settling has added. */
static void copy_written(const Load *load, Written from, Written *to, Arena *arena)
{
    FOR_EACH (file, from.files)
        if (!file->deletes_from || !is_keyed(load))
            copy_file(&to->files, *file, arena);
    FOR_EACH (file, to->files)
        file->obsolete = false;
    for (size_t i = 0; !is_keyed(load) && i < from.replaced.count; i++)
        copy_replaced(&to->replaced, from.replaced.items[i], arena);
}

Written load_written(const Load *load, Arena *arena)
{
    Written written = {0};
    copy_written(load, (Written){load->commit.files, load->commit.replaced}, &written, arena);
    copy_written(load, (Written){.files = load->erasers}, &written, arena);
    return written;
}

void load_restore(Load *load, Written written)
{
    Written own = {0};
    copy_written(load, written, &own, &load->arena);
    load->commit.files = own.files;
    load->commit.replaced = own.replaced;
    load->erasers.count = load->files_offered = 0;
    load->littered = true;
    if (load->supersede)
        supersede_forget(load->supersede);
}

void load_describe(const Load *load, PreparedWrite *record, Arena *arena)
{
    assert(load->commit.replaced.count == 0);
    const Table *table = &load->options.table->schema;
    record->table = *load->options.table;
    record->files = load->commit.files;
    record->writer_tag = load->commit.writer_tag;
    record->compute_group = load->options.compute_group;
    record->deferral = load->options.deferral;
    Buffer summaries = {0};
    Codec codec = codec_writer(&summaries);
    for (size_t i = 0; load->commit.summaries && i < table->columns.count; i++)
        summary_codec(&codec, table->columns.items[i].type, &load->commit.summaries[i]);
    record->summaries = buffer_finish(&summaries, arena);
}

Load *load_revive(Loads *loads, uint64_t id, const Snapshot *snapshot, const PreparedWrite *record)
{
    Load *load = load_begin(loads, (LoadOptions){.id = id,
                                                 .snapshot = snapshot,
                                                 .table = &record->table,
                                                 .compute_group = record->compute_group,
                                                 .deferral = record->deferral});
    load->commit.writer_tag = record->writer_tag;
    FOR_EACH (file, record->files)
        copy_file(&load->commit.files, *file, &load->arena);
    adopt_id(load, record->files.items[0].id >> FILE_NUMBER_BITS);
    if (load_close(load, record->summaries, &(Error){0}) != OK)
        load->commit.summaries = NULL; /* they only guide the planner */
    return load;
}
