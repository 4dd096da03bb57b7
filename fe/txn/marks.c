#include "fe/txn/marks.h"
#include "fe/catalog/objects.h"
#include <stdlib.h>

/* What this write does to one segment. */
typedef struct Mark {
    uint64_t segment;
    uint64_t tablet;
    uint64_t base;   /* the delete vector that it had then, or 0 */
    Marked found;    /* no rows, a new vector, or all rows */
    size_t position; /* of a new vector, in the commit */
    ObjectPlace place;
} Mark;

typedef struct {
    NewFile file;
    size_t position; /* in the commit */
} OwnSegment;

typedef struct MarkedShard {
    uint64_t tablet;
    LIST(OwnSegment) own;  /* oldest rows first */
    StoredSegments merged; /* what a merge read */
    StoredSegments stored; /* in the round's snapshot */
} MarkedShard;

typedef struct {
    KeySource files;
    const KeyRange *keys;
} Source;
typedef LIST(Source) Sources;

static FileRef optional_ref(const DataFile *file)
{
    return file ? file_ref(file) : (FileRef){0};
}

static FileRef found_ref(const Mark *mark)
{
    return mark && mark->found.bytes
               ? (FileRef){mark->found.output, mark->found.bytes, mark->found.checksum, mark->place}
               : (FileRef){0};
}

static bool deletes_all(const Mark *mark)
{
    return mark && mark->found.bytes == 0;
}

static bool is_merge(const Marks *marks)
{
    return marks->options->replaced.count > 0;
}

static int by_shard_and_age(const void *a, const void *b)
{
    const NewFile *left = &((const OwnSegment *)a)->file, *right = &((const OwnSegment *)b)->file;
    if (left->tablet != right->tablet)
        return left->tablet < right->tablet ? -1 : 1;
    return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

static void add_shard(Marks *marks, uint64_t id)
{
    MarkedShard shard = {.tablet = id};
    if (is_merge(marks))
        shard.merged =
            segments_among(snapshot_segments(marks->options->snapshot,
                                             snapshot_tablet(marks->options->snapshot, id), &marks->layout),
                           marks->options->replaced, &marks->layout);
    LIST_PUSH(&marks->layout, &marks->shards, shard);
    LIST_PUSH(&marks->layout, &marks->tablets, id);
}

static bool is_new(const Marks *marks, const NewFile *own)
{
    return own->sequence >= marks->new_from;
}

/* Lists the commit's segments in `own`, and returns how many there are. */
static size_t find_files(Marks *marks, OwnSegment *own)
{
    size_t count = 0;
    for (size_t i = 0; i < marks->commit->files.count; i++) {
        const NewFile *file = &marks->commit->files.items[i];
        Mark *mark = id_map_get(&marks->known, file->deletes_from);
        if (mark && mark->found.output == file->id)
            mark->position = i;
        if (file->deletes_from)
            continue;
        own[count++] = (OwnSegment){*file, i};
        marks->sequence_end = MAX(marks->sequence_end, file->sequence + 1);
        if (file->erased == file->rows && is_new(marks, file))
            id_map_put(&marks->known, file->id, arena_new(marks->arena, Mark)); /* which deletes all */
    }
    return count;
}

/* Lost rows may have been copied to any shard, whether or not this step has written to it. */
static void add_unwritten_shards(Marks *marks)
{
    Ids written = marks->tablets;
    FOR_EACH (tablet,
              snapshot_partition(marks->options->snapshot, marks->options->copying->partition)->tablets)
        if (!ids_contain(written, tablet->id))
            add_shard(marks, tablet->id);
}

void marks_begin(Marks *marks)
{
    marks->layout.budget = marks->round.budget = marks->arena->budget;
    arena_reset(&marks->layout);
    marks->tablets = (Ids){0};
    memset(&marks->shards, 0, sizeof marks->shards);
    OwnSegment *own = arena_array(&marks->layout, OwnSegment, marks->commit->files.count);
    size_t count = find_files(marks, own);
    qsort(own, count, sizeof *own, by_shard_and_age);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || own[i].file.tablet != own[i - 1].file.tablet)
            add_shard(marks, own[i].file.tablet);
        LIST_PUSH(&marks->layout, &marks->shards.items[marks->shards.count - 1].own, own[i]);
    }
    if (marks->options->copying)
        add_unwritten_shards(marks);
}

void marks_forget(Marks *marks)
{
    id_map_free(&marks->known);
    marks->new_from = marks->commit->marked_version = 0;
}

void marks_free(Marks *marks)
{
    id_map_free(&marks->known);
    arena_free(&marks->layout);
    arena_free(&marks->round);
}

/* ---- Ordering ---- */

typedef struct {
    Marks *marks;
    MarkOrder *order;
    const MarkedShard *shard;
    const OwnSegment *first_new;
    FileSet files;
} Ordering;

static void want_file(Ordering *ordering, FileRef file)
{
    if (file.id)
        LIST_PUSH(&ordering->marks->round, &ordering->files.files, file);
}

static void want_keys(Ordering *ordering, KeySource files)
{
    want_file(ordering, files.segment);
    want_file(ordering, files.only);
    want_file(ordering, files.except);
}

/* Leaves out a target that no source can touch, unless an earlier finding has to be carried over. */
static void add_target(Ordering *ordering, MarkTarget target, const KeyRange *keys, Sources sources)
{
    Marks *marks = ordering->marks;
    const Mark *known = id_map_get(&marks->known, target.segment.id);
    if (deletes_all(known))
        return;
    FOR_EACH (source, sources)
        if (key_ranges_overlap(source->keys, keys))
            LIST_PUSH(&marks->round, &target.sources, source->files);
    if (target.sources.count == 0 && (known ? known->base == target.deletions.id : !target.earlier.id))
        return;
    target.earlier = known ? found_ref(known) : target.earlier;
    target.output = marks->next_file++;
    want_file(ordering, target.segment);
    want_file(ordering, target.deletions);
    want_file(ordering, target.earlier);
    LIST_PUSH(&marks->round, &ordering->order->targets, target);
    LIST_PUSH(&marks->round, &marks->asked,
              (Mark){.segment = target.segment.id,
                     .tablet = ordering->shard->tablet,
                     .base = target.deletions.id,
                     .found.output = target.output});
}

static Source own_source(const NewFile *own, bool older)
{
    return (Source){{.segment = new_file_ref(own), .older = older}, &own->keys};
}

/* A load's segment loses to its later ones, and by sequence value to any other. What it erases is dead at
 * once. */
static void order_own(Ordering *ordering, const OwnSegment *own)
{
    Marks *marks = ordering->marks;
    uint64_t searched = is_new(marks, &own->file) ? 0 : marks->commit->marked_version;
    bool sequenced = ordering->order->sequenced;
    Sources rivals = {0};
    const OwnSegment *end = ordering->shard->own.items + ordering->shard->own.count;
    const OwnSegment *first = is_new(marks, &own->file) ? ordering->shard->own.items : ordering->first_new;
    for (const OwnSegment *other = first; other < end; other++)
        if ((other > own || (other < own && sequenced)) &&
            key_ranges_overlap(&other->file.keys, &own->file.keys))
            LIST_PUSH(&marks->round, &rivals, own_source(&other->file, other < own));
    for (size_t i = 0; sequenced && i < ordering->shard->stored.count; i++) {
        const StoredSegment *stored = &ordering->shard->stored.items[i];
        KeySource files = {file_ref(stored->file), .except = optional_ref(stored->deletions), .older = true};
        if (stored->file->version <= searched || !key_ranges_overlap(&stored->file->keys, &own->file.keys))
            continue;
        LIST_PUSH(&marks->round, &rivals, (Source){files, &stored->file->keys});
        if (deletes_all(id_map_get(&marks->known, stored->file->id))) /* any other is also a target */
            want_keys(ordering, files);
    }
    MarkTarget target = {.segment = new_file_ref(&own->file)};
    target.earlier = own->file.erased > 0 ? target.segment : (FileRef){0};
    add_target(ordering, target, &own->file.keys, rivals);
}

static MarkTarget stored_target(const StoredSegment *stored)
{
    return (MarkTarget){.segment = file_ref(stored->file),
                        .deletions = optional_ref(stored->deletions),
                        .deleted = segment_deleted_rows(*stored)};
}

/* A load's keys replace those in the table. */
static void order_load(Ordering *ordering)
{
    Marks *marks = ordering->marks;
    uint64_t searched = marks->commit->marked_version;
    size_t old = 0;
    FOR_EACH (own, ordering->shard->own)
        old += !is_new(marks, &own->file);
    ordering->first_new = ordering->shard->own.items + old;
    Sources sources = {0};
    FOR_EACH (own, ordering->shard->own) {
        order_own(ordering, own);
        LIST_PUSH(&marks->round, &sources, own_source(&own->file, false));
        want_file(ordering, new_file_ref(&own->file));
    }
    FOR_EACH (stored, ordering->shard->stored)
        add_target(ordering, stored_target(stored), &stored->file->keys,
                   stored->file->version > searched ? sources
                                                    : (Sources){sources.items + old, sources.count - old, 0});
}

/* A shadow loses the rows that its table has lost. */
static void order_copy(Ordering *ordering)
{
    Sources sources = {0};
    FOR_EACH (lost, ordering->marks->options->copying->lost)
        LIST_PUSH(&ordering->marks->round, &sources, (Source){lost->rows, &lost->keys});
    FOR_EACH (stored, ordering->shard->stored)
        add_target(ordering, stored_target(stored), &stored->file->keys, sources);
}

/* Those are in other tablets than the targets. */
static void want_lost_rows(Marks *marks, MarkOrder *order)
{
    const LoadOptions *options = marks->options;
    FOR_EACH (lost, options->copying->lost) {
        Ordering ordering = {.marks = marks};
        want_keys(&ordering, lost->rows);
        ordering.files.holders =
            tablet_holders(options->snapshot, snapshot_tablet(options->snapshot, lost->tablet),
                           options->writer, &marks->round);
        LIST_PUSH(&marks->round, &order->files, ordering.files);
    }
}

/* A merge's segments lose the rows that its inputs have lost since it read them. */
static void order_merge(Ordering *ordering)
{
    Sources sources = {0};
    FOR_EACH (then, ordering->shard->merged) {
        const StoredSegment *now = segments_find(ordering->shard->stored, then->file->id);
        if (now && segment_deleted_rows(*now) == segment_deleted_rows(*then))
            continue;
        KeySource files = {file_ref(then->file), .only = optional_ref(now ? now->deletions : NULL),
                           .except = optional_ref(then->deletions)};
        LIST_PUSH(&ordering->marks->round, &sources, (Source){files, &then->file->keys});
        want_keys(ordering, files);
    }
    FOR_EACH (own, ordering->shard->own)
        add_target(ordering, (MarkTarget){.segment = new_file_ref(&own->file)}, &own->file.keys, sources);
}

Status marks_order(Marks *marks, const Snapshot *snapshot, const CatalogTable *table, MarkOrder *out,
                   Error *err)
{
    arena_reset(&marks->round);
    memset(&marks->asked, 0, sizeof marks->asked);
    marks->version = table->version;
    bool copies = marks->options->copying;
    const TableColumn *sequence = is_merge(marks) || copies ? NULL : table_sequence_column(&table->schema);
    *out =
        (MarkOrder){.key = {table->schema.columns.items, table->schema.key_count, 0}, .sequenced = sequence};
    out->workload = marks->options->workload;
    out->transient = table_is_shared(snapshot, &table->schema);
    if (sequence)
        LIST_PUSH(&marks->round, &out->key, *sequence);
    FOR_EACH (shard, marks->shards) {
        const Partition *partition;
        TRY(load_find_partition(snapshot, table, shard->tablet, &partition, err));
        const Tablet *tablet = &partition->tablets.items[tablet_shard(partition, shard->tablet)];
        shard->stored = ids_contain(marks->commit->cleared, partition->id)
                            ? (StoredSegments){0}
                            : snapshot_segments(snapshot, tablet, &marks->round);
        Ordering ordering = {.marks = marks, .order = out, .shard = shard};
        size_t before = out->targets.count;
        (copies ? order_copy : is_merge(marks) ? order_merge : order_load)(&ordering);
        if (out->targets.count == before)
            continue;
        ordering.files.holders = tablet_holders(snapshot, tablet, marks->options->writer, &marks->round);
        LIST_PUSH(&marks->round, &out->files, ordering.files);
    }
    if (copies)
        want_lost_rows(marks, out);
    if ((marks->next_file - 1) >> FILE_NUMBER_BITS != marks->options->id)
        return fail(err, ERR_INVALID, "one load may write at most %u files", 1U << FILE_NUMBER_BITS);
    return OK;
}

/* ---- Answers ---- */

Status marks_take(Marks *marks, Marked marked, Error *err)
{
    uint64_t index = marked.output - (marks->next_file - marks->asked.count);
    if (index >= marks->asked.count)
        return fail(err, ERR_PROTOCOL, "a backend reported a delete vector that was not asked for");
    marks->asked.items[index].found = marked;
    return OK;
}

void marks_note_place(Marks *marks, const NewFile *file)
{
    Mark *mark = id_map_get(&marks->known, file->deletes_from);
    if (mark && mark->found.output == file->id)
        mark->place = file->place;
}

static void remember(Marks *marks, Mark mark)
{
    id_map_remove(&marks->known, mark.segment);
    if (mark.found.deleted == 0)
        return;
    mark.position = marks->commit->files.count;
    id_map_put(&marks->known, mark.segment, arena_copy(marks->arena, &mark, sizeof mark));
    if (!deletes_all(&mark))
        LIST_PUSH(marks->arena, &marks->commit->files,
                  (NewFile){.id = mark.found.output,
                            .tablet = mark.tablet,
                            .rows = mark.found.deleted,
                            .bytes = mark.found.bytes,
                            .checksum = mark.found.checksum,
                            .deletes_from = mark.segment});
}

static void replace(Marks *marks, const DataFile *file)
{
    if (file)
        LIST_PUSH(&marks->round, &marks->commit->replaced, file);
}

/* Lets the segment's new vector into the commit, if it has one. */
static const Mark *use_mark(Marks *marks, uint64_t segment)
{
    const Mark *mark = id_map_get(&marks->known, segment);
    if (mark && !deletes_all(mark))
        marks->commit->files.items[mark->position].obsolete = false;
    return mark;
}

static void settle_shard(Marks *marks, const MarkedShard *shard)
{
    FOR_EACH (own, shard->own)
        marks->commit->files.items[own->position].obsolete = deletes_all(use_mark(marks, own->file.id));
    FOR_EACH (stored, shard->stored) {
        const Mark *mark = use_mark(marks, stored->file->id);
        replace(marks, mark ? stored->deletions : NULL);
        replace(marks, deletes_all(mark) ? stored->file : NULL);
    }
    FOR_EACH (then, shard->merged) {
        const StoredSegment *now = segments_find(shard->stored, then->file->id);
        replace(marks, now ? now->deletions : NULL);
        replace(marks, now ? now->file : NULL);
    }
}

void marks_settle(Marks *marks)
{
    FOR_EACH (mark, marks->asked)
        remember(marks, *mark);
    FOR_EACH (file, marks->commit->files)
        file->obsolete = true;
    marks->commit->replaced = (DataFiles){0};
    marks->commit->marked_version = marks->version;
    marks->new_from = marks->sequence_end;
    FOR_EACH (shard, marks->shards)
        settle_shard(marks, shard);
}
