#include "fe/merge/merge_plan.h"

/* At once on one MergeSite. Past the first number, only light ones start. */
enum { HEAVY_MERGES_MAX = 2, MERGES_MAX = 8 };

uint64_t merge_claim_key(const DataFile *file)
{
    return file->id ^ hash_u64(file->tablet);
}

typedef struct {
    const MergeClaims *claims;
    MergeMood mood;
    JobSpec *work;
    Routing routing;
    Tags groups; /* that have any backend */
    uint64_t bytes;
    MergeOutlook outlook;
} Planning;

/* Extra replicas are for queries, so this is the likeliest to be the group that loads. */
static Str group_with_fewest_replicas(const Snapshot *snapshot, const Tablet *tablet)
{
    Str group = {0};
    size_t fewest = SIZE_MAX;
    FOR_EACH (replica, tablet->replicas) {
        Str tag = snapshot_backend(snapshot, replica->backend)->tag;
        size_t count = 0;
        FOR_EACH (other, tablet->replicas)
            count += str_equal(snapshot_backend(snapshot, other->backend)->tag, tag);
        group = count < fewest ? tag : group;
        fewest = MIN(fewest, count);
    }
    return group;
}

/* A file whose group is gone, or was never recorded, is adopted by the last to write to its tablet, if any is
 * left. A shared tablet has no replicas to go by, and falls to the default group or else the oldest. */
static Str adopting_group(const Planning *planning, const Tablet *tablet, StoredSegments segments)
{
    const DataFile *newest = NULL;
    FOR_EACH (segment, segments) {
        const DataFile *file = segment->deletions ? segment->deletions : segment->file;
        if ((!newest || file->version > newest->version) && tags_contain(planning->groups, file->writer_tag))
            newest = file;
    }
    if (newest)
        return newest->writer_tag;
    if (tablet->replicas.count > 0)
        return group_with_fewest_replicas(planning->work->snapshot, tablet);
    bool has_default = planning->groups.count == 0 || tags_contain(planning->groups, DEFAULT_TAG);
    return has_default ? DEFAULT_TAG : planning->groups.items[0];
}

/* Whoever caused the work does it: the group that wrote the rows, or the one that deleted so many. */
static Str owning_group(const Planning *planning, const StoredSegment *segment, Str adopter)
{
    Str tag = (merge_is_hollow(segment, planning->mood) ? segment->deletions : segment->file)->writer_tag;
    return tags_contain(planning->groups, tag) ? tag : adopter;
}

static size_t count_merges(const MergeClaims *claims, MergeSite site)
{
    size_t count = 0;
    FOR_EACH (other, claims->sites)
        count += other->backend == site.backend && other->vault == site.vault;
    return count;
}

/* Those of one group's segments that can join this merge. */
static StoredSegments choose_for_group(Planning *planning, const Tablet *tablet, Str group,
                                       StoredSegments own)
{
    planning->outlook.backlog = MAX(planning->outlook.backlog, merge_backlog(own));
    StoredSegments chosen = merge_choose(own, planning->mood);
    if (chosen.count == 0)
        return chosen;
    planning->outlook.postponed = true;
    const Backend *backend = route_merge(&planning->routing, group, tablet), *others = planning->work->merger;
    if (!backend || (others && others != backend) || planning->bytes >= MERGE_BYTES_MAX)
        return (StoredSegments){0};
    size_t running =
        count_merges(planning->claims, (MergeSite){backend->id, chosen.items[0].file->place.vault});
    if (running >= HEAVY_MERGES_MAX)
        chosen = running < MERGES_MAX ? merge_choose(own, MERGE_LIGHT) : (StoredSegments){0};
    if (chosen.count > 0)
        planning->work->merger = backend;
    return chosen;
}

static StoredSegments choose_in_tablet(Planning *planning, const Tablet *tablet, Arena *scratch)
{
    StoredSegments segments = snapshot_segments(planning->work->snapshot, tablet, scratch), chosen = {0};
    Str adopter = adopting_group(planning, tablet, segments);
    FOR_EACH (group, planning->groups) {
        StoredSegments own = {0};
        FOR_EACH (segment, segments)
            if (!id_map_get(&planning->claims->files, merge_claim_key(segment->file)) &&
                segment->file->version > planning->claims->version &&
                str_equal(owning_group(planning, segment, adopter), *group))
                LIST_PUSH(scratch, &own, *segment);
        chosen = choose_for_group(planning, tablet, *group, own);
        if (chosen.count > 0)
            break;
    }
    return chosen;
}

/* Sets the workload's files, and the shards of `scan`. */
static void choose_files(Planning *planning, const Partition *partition, ScanPlan *scan, Arena *arena)
{
    for (uint32_t shard = 0; shard < partition->tablets.count; shard++) {
        const Tablet *tablet = &partition->tablets.items[shard];
        if (tablet->file_count < 2)
            continue;
        StoredSegments chosen = choose_in_tablet(planning, tablet, arena);
        if (chosen.count > 0)
            LIST_PUSH(arena, &scan->shards, shard);
        FOR_EACH (segment, chosen) {
            LIST_PUSH(arena, &planning->work->replaced, segment->file);
            if (segment->deletions)
                LIST_PUSH(arena, &planning->work->replaced, segment->deletions);
            planning->bytes += segment->file->bytes;
        }
    }
}

OptimisedPlan plan_rewrite(const Table *table, uint64_t partition, Plan *scan, Arena *arena)
{
    scan->id = 1;
    scan->scan.table = table;
    FOR_EACH (defined, table->partitioning->partitions)
        if (defined->id == partition) {
            LIST_PUSH(arena, &scan->scan.partitions, defined);
            LIST_PUSH(arena, &scan->scan.spans, (ScanSpan){0, defined->shard_count, scan->scan.partitions});
        }
    for (uint32_t i = 0; i < table->columns.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        LIST_PUSH(arena, &scan->columns, (Column){i + 1, column->type, column->nullable, column->name});
        LIST_PUSH(arena, &scan->scan.positions, i);
    }
    scan->scan.read = scan->columns;

    OptimisedPlan plan = {.root = plan_new(arena, PLAN_WRITE, scan, NULL)};
    plan.root->id = 2;
    plan.root->columns = scan->columns;
    plan.root->write.table = table;
    plan.next_column = (ColumnId)table->columns.count + 1;
    LIST_PUSH(arena, &plan.scans, scan);
    return plan;
}

static bool forbids_merging(const CatalogTable *table)
{
    const Property *property = properties_find(table->properties, "disable_auto_compaction");
    return table->pending || table_is_shadow(table) || (property && str_is(property->value, "true"));
}

MergeOutlook merge_plan(uint64_t id, MergeMood mood, const MergeClaims *claims, JobSpec *work, Arena *arena)
{
    const Partition *partition = snapshot_partition(work->snapshot, id);
    const CatalogTable *table = partition ? snapshot_table_by_id(work->snapshot, partition->table) : NULL;
    if (!table || table_is_dropped(table))
        return (MergeOutlook){0};
    if (forbids_merging(table))
        return (MergeOutlook){.postponed = true};
    Planning planning = {.claims = claims,
                         .mood = mood,
                         .work = work,
                         .routing = job_spec_routing(work, (Ids){0}, arena),
                         .groups = snapshot_tags(work->snapshot, arena)};
    Plan *scan = plan_new(arena, PLAN_SCAN, NULL, NULL);
    choose_files(&planning, partition, &scan->scan, arena);
    if (work->merger) {
        work->plan = plan_rewrite(&table->schema, id, scan, arena);
        FOR_EACH (shard, scan->scan.shards)
            LIST_PUSH(arena, &work->plan.root->write.shards, *shard);
        work->settings.workload.id = BACKGROUND_WORKLOAD;
        work->settings.context.time_zone = STR("+00:00");
    }
    return planning.outlook;
}
