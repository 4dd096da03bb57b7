#include "fe/reshard/reshard_plan.h"
#include "fe/catalog/shadows.h"
#include "fe/merge/merge_plan.h"
#include <stdlib.h>

/* What one step reads at most. Less would make small files; more would be more to do again. */
#define STEP_BYTES_PER_SHARD (16 * MIB)
#define STEP_BYTES_MAX GIB
enum { STEP_SEGMENTS_MAX = 4096 };

/* A segment of the table, as it was when the shadow last followed it. */
typedef struct {
    FileRef file, deletions;
    uint64_t tablet;
    KeyRange keys;
    uint64_t step; /* the version of the shadow's files that have its rows */
} CopiedSegment;

typedef struct {
    Arena arena;
    LIST(CopiedSegment) segments;
    uint64_t version; /* of the partition, if these are all of its segments; or 0 */
} Progress;

typedef struct CopiedPartition {
    uint64_t copy;   /* the shadow's partition; 0 if it needs a new one */
    uint64_t writer; /* of the last step, which has the files that the next one searches */
    Progress done, planned;
    bool deletes, ends_visit; /* the planned step */
} CopiedPartition;

static void forget(Progress *progress)
{
    arena_free(&progress->arena);
    *progress = (Progress){0};
}

static void free_partitions(IdMap *partitions)
{
    size_t cursor = 0;
    for (CopiedPartition *partition; (partition = id_map_next(partitions, &cursor));) {
        forget(&partition->done);
        forget(&partition->planned);
        free(partition);
    }
    id_map_free(partitions);
}

void copied_free(Copied *copied)
{
    free_partitions(&copied->partitions);
    arena_free(&copied->arena);
}

/* ---- Partitions ---- */

static CopiedPartition *partition_at(const Copied *copied, size_t position)
{
    return id_map_get(&copied->partitions, copied->order.items[position]);
}

static bool is_matched(const Copied *copied, const CatalogTable *table)
{
    const Partitioning *partitioning = table->schema.partitioning;
    if (partitioning->partitions.count != copied->order.count)
        return false;
    for (size_t i = 0; i < copied->order.count; i++)
        if (partitioning->partitions.items[i].id != copied->order.items[i] || !partition_at(copied, i)->copy)
            return false;
    return true;
}

bool copied_begin_round(Copied *copied, const CatalogTable *table)
{
    copied->next = 0;
    copied->stepping = NULL;
    copied->last_round = copied->round;
    copied->round.read = copied->round.undone = 0;
    copied->horizon = table->version;
    return !is_matched(copied, table);
}

Status copied_match(Copied *copied, Edit *edit, const CatalogTable *table, Error *err)
{
    IdMap former = copied->partitions;
    copied->partitions = (IdMap){0};
    arena_free(&copied->arena);
    copied->arena = arena_make(copied->budget);
    copied->order = (Ids){0};
    Ids copies = {0};
    FOR_EACH (defined, table->schema.partitioning->partitions) {
        CopiedPartition *partition = id_map_get(&former, defined->id);
        id_map_remove(&former, defined->id);
        partition = partition ? partition : heap_new(sizeof *partition);
        id_map_put(&copied->partitions, defined->id, partition);
        LIST_PUSH(&copied->arena, &copied->order, defined->id);
        LIST_PUSH(edit_arena(edit), &copies, partition->copy);
    }
    free_partitions(&former);
    TRY(edit_match_partitions(edit, snapshot_shadow(edit_state(edit), copied->table, edit_arena(edit)), table,
                              copies, err));
    for (size_t i = 0; i < copies.count; i++)
        partition_at(copied, i)->copy = copies.items[i];
    return OK;
}

bool copied_is_outrun(const Copied *copied)
{
    return copied->rows_deleted && copied->round.undone > copied->last_round.read / 2;
}

bool copied_is_current(const Copied *copied, const Snapshot *snapshot, const CatalogTable *table)
{
    if (!is_matched(copied, table))
        return false;
    for (size_t i = 0; i < copied->order.count; i++)
        if (snapshot_partition(snapshot, copied->order.items[i])->version !=
            partition_at(copied, i)->done.version)
            return false;
    return true;
}

/* ---- A step ---- */

typedef struct {
    Copied *copied;
    CopiedPartition *partition;
    const Snapshot *snapshot;
    const CatalogTable *shadow;
    Arena *arena;
    StoredSegments segments; /* all that the partition has now, in order of id */
    IdMap kept;              /* those whose rows stay in the shadow */
    Copying *out;
} Stepping;

static FileRef deletions_of(const StoredSegment *segment)
{
    return segment && segment->deletions ? file_ref(segment->deletions) : (FileRef){0};
}

static bool has_lost_rows(const Stepping *stepping, const CopiedSegment *then)
{
    const StoredSegment *now = segments_find(stepping->segments, then->file.id);
    return !now || deletions_of(now).id != then->deletions.id;
}

static void note_copied(Stepping *stepping, const StoredSegment *segment, uint64_t step)
{
    Progress *planned = &stepping->partition->planned;
    const DataFile *file = segment->file;
    id_map_put(&stepping->kept, file->id, stepping);
    LIST_PUSH(&planned->arena, &planned->segments,
              (CopiedSegment){file_ref(file), deletions_of(segment), file->tablet, file->keys, step});
}

/* The rows that have gone are found in the shadow by their keys. */
static void follow_losses_by_key(Stepping *stepping)
{
    FOR_EACH (then, stepping->partition->done.segments) {
        const StoredSegment *now = segments_find(stepping->segments, then->file.id);
        if (has_lost_rows(stepping, then))
            LIST_PUSH(stepping->arena, &stepping->out->lost,
                      (LostRows){{then->file, .only = deletions_of(now), .except = then->deletions},
                                 then->keys,
                                 then->tablet});
        if (now)
            note_copied(stepping, now, then->step);
    }
}

/* Without keys they cannot be found, so the steps that copied them are undone. */
static void follow_losses_by_step(Stepping *stepping)
{
    IdMap undone = {0};
    FOR_EACH (then, stepping->partition->done.segments)
        if (has_lost_rows(stepping, then)) {
            id_map_put(&undone, then->step, stepping);
            stepping->copied->rows_deleted |= segments_find(stepping->segments, then->file.id) != NULL;
        }
    FOR_EACH (then, stepping->partition->done.segments)
        if (!id_map_get(&undone, then->step))
            note_copied(stepping, segments_find(stepping->segments, then->file.id), then->step);
        else
            stepping->copied->round.undone += then->file.bytes;
    FOR_EACH (tablet, snapshot_partition(stepping->snapshot, stepping->partition->copy)->tablets) {
        DataFiles files = snapshot_files(stepping->snapshot, tablet, stepping->arena);
        FOR_EACH (file, files)
            if (id_map_get(&undone, (*file)->version))
                LIST_PUSH(stepping->arena, &stepping->out->undone, *file);
    }
    id_map_free(&undone);
}

/* Only a visit's first step undoes any, or it might never end. */
static void put_off_losses(Stepping *stepping)
{
    Progress *planned = &stepping->partition->planned;
    FOR_EACH (then, stepping->partition->done.segments) {
        id_map_put(&stepping->kept, then->file.id, stepping);
        LIST_PUSH(&planned->arena, &planned->segments, *then);
        if (has_lost_rows(stepping, then))
            planned->version = 0;
    }
}

/* Oldest first, since those change least. The visit ends once all that the round began with is copied. */
static void choose_segments(Stepping *stepping)
{
    CopiedPartition *partition = stepping->partition;
    uint64_t bytes = 0,
             room = MIN(stepping->shadow->schema.shard_count * STEP_BYTES_PER_SHARD, STEP_BYTES_MAX);
    partition->ends_visit = true;
    FOR_EACH (segment, stepping->segments) {
        if (id_map_get(&stepping->kept, segment->file->id))
            continue;
        if (bytes >= room || stepping->out->segments.count == STEP_SEGMENTS_MAX) {
            partition->planned.version = 0;
            partition->ends_visit &= segment->file->version > stepping->copied->horizon;
            continue;
        }
        bytes += segment->file->bytes;
        stepping->copied->round.read += segment->file->bytes;
        LIST_PUSH(stepping->arena, &stepping->out->segments, segment->file);
        note_copied(stepping, segment, stepping->shadow->version + 1);
    }
}

/* The shadow as a table of one partition, so that rows stay in the one that they are in. */
static const Table *only_partition(const Stepping *stepping)
{
    const Partition *copy = snapshot_partition(stepping->snapshot, stepping->partition->copy);
    CatalogTable *target = arena_copy(stepping->arena, stepping->shadow, sizeof *target);
    Partitioning *whole = arena_new(stepping->arena, Partitioning);
    LIST_PUSH(stepping->arena, &whole->partitions,
              (TablePartition){copy->id, .group = copy->group, .shard_count = (uint32_t)copy->tablets.count});
    target->schema.partitioning = whole;
    target->schema.group = copy->group;
    target->schema.shard_count = (uint32_t)copy->tablets.count;
    return &target->schema;
}

static OptimisedPlan plan_copy_of(const Stepping *stepping, const Partition *source)
{
    Plan *scan = plan_new(stepping->arena, PLAN_SCAN, NULL, NULL);
    bool *read = arena_array(stepping->arena, bool, source->tablets.count);
    read[0] = stepping->out->segments.count == 0;
    FOR_EACH (file, stepping->out->segments)
        read[(*file)->shard] = true;
    for (uint32_t shard = 0; shard < source->tablets.count; shard++)
        if (read[shard])
            LIST_PUSH(stepping->arena, &scan->scan.shards, shard);
    const Table *table = &snapshot_table_by_id(stepping->snapshot, source->table)->schema;
    OptimisedPlan plan = plan_rewrite(table, source->id, scan, stepping->arena);
    plan.root->write.table = only_partition(stepping);
    return plan;
}

static void plan_partition(Copied *copied, const Partition *source, JobSpec *work, Arena *arena)
{
    CopiedPartition *partition = partition_at(copied, copied->next);
    bool begins_visit = partition != copied->stepping;
    copied->stepping = partition;
    Stepping stepping = {.copied = copied,
                         .partition = partition,
                         .snapshot = work->snapshot,
                         .shadow = snapshot_shadow(work->snapshot, copied->table, arena),
                         .arena = arena,
                         .out = arena_new(arena, Copying)};
    *stepping.out = (Copying){.partition = partition->copy, .writer = partition->writer};
    partition->planned = (Progress){arena_make(copied->budget), .version = source->version};
    FOR_EACH (tablet, source->tablets) {
        StoredSegments segments = snapshot_segments(work->snapshot, tablet, arena);
        FOR_EACH (segment, segments)
            LIST_PUSH(arena, &stepping.segments, *segment);
    }
    segments_sort(stepping.segments);
    if (table_is_unique(&stepping.shadow->schema))
        follow_losses_by_key(&stepping);
    else if (begins_visit)
        follow_losses_by_step(&stepping);
    else
        put_off_losses(&stepping);
    choose_segments(&stepping);
    id_map_free(&stepping.kept);
    partition->deletes = stepping.out->lost.count > 0;
    if (stepping.out->segments.count + stepping.out->lost.count + stepping.out->undone.count == 0) {
        copied_end_step(copied, partition->writer, true);
        return;
    }
    work->copying = stepping.out;
    work->plan = plan_copy_of(&stepping, source);
}

void copied_plan_step(Copied *copied, JobSpec *work, Arena *arena)
{
    while (!work->plan.root && copied->next < copied->order.count) {
        const Partition *source = snapshot_partition(work->snapshot, copied->order.items[copied->next]);
        const CopiedPartition *partition = partition_at(copied, copied->next);
        if (source && source->table == copied->table && partition->copy &&
            source->version != partition->done.version)
            plan_partition(copied, source, work, arena);
        else
            copied->next++;
    }
}

void copied_end_step(Copied *copied, uint64_t writer, bool committed)
{
    CopiedPartition *partition = copied->stepping;
    if (committed) {
        forget(&partition->done);
        partition->done = partition->planned;
        partition->planned = (Progress){0};
        partition->writer = writer;
        copied->next += partition->ends_visit;
        return;
    }
    forget(&partition->planned);
    if (partition->deletes) { /* the files that told which rows may have gone with a backend */
        forget(&partition->done);
        partition->copy = 0;
    }
}
