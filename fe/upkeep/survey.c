#include "fe/upkeep/survey.h"
#include "fe/catalog/replicas.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* A survey's snapshot keeps garbage from being deleted, so one does not start much more copying than this,
 * nor more verifying. */
#define FETCH_BYTES_MAX (4 * GIB)
enum { FETCH_SECONDS_MAX = 3 };

/* After a write to a unique table, how long a writer keeps the files that it fetched to search for keys. */
#define BORROW_MICROS (10 * MICROS_PER_SECOND)

typedef struct {
    const SurveyInput *input;
    Arena *arena;
    IdMap strays; /* held, and not yet accounted for */
    IdMap damaged;
    IdMap borrowed; /* tables, by id */
    GarbageList discarded;
    Ids litter; /* the strays of loads that have ended */
    uint64_t handover_bytes;
    Survey out;
} Surveyor;

static bool is_safe_elsewhere(const Surveyor *surveyor, const Tablet *tablet, const DataFile *file)
{
    FOR_EACH (replica, tablet->replicas)
        if (replica->version < file->version || !ids_contain(surveyor->input->sound, replica->backend))
            return false;
    return tablet->replicas.count > 0;
}

static bool is_borrowed(const SurveyInput *input, const CatalogTable *table)
{
    return ids_contain(input->tables_read, table->schema.id) ||
           (table_is_unique(&table->schema) && llabs(clock_wall() - table->version_time) < BORROW_MICROS);
}

static void note_borrowed(Surveyor *surveyor, Str database)
{
    CatalogTables tables = snapshot_tables(surveyor->input->snapshot, database, surveyor->arena);
    FOR_EACH (table, tables)
        if (is_borrowed(surveyor->input, *table))
            id_map_put(&surveyor->borrowed, (*table)->schema.id, (void *)*table);
}

/* A load's writer keeps a copy even where it is no replica. That goes once the replicas have theirs. */
static void survey_foreign_tablet(Surveyor *surveyor, uint64_t table, const Tablet *tablet)
{
    bool wanted = id_map_get(&surveyor->borrowed, table) != NULL;
    DataFiles files = snapshot_files(surveyor->input->snapshot, tablet, surveyor->arena);
    FOR_EACH (file, files)
        if (id_map_get(&surveyor->strays, (*file)->id) &&
            (wanted || !is_safe_elsewhere(surveyor, tablet, *file))) {
            id_map_remove(&surveyor->strays, (*file)->id);
            surveyor->out.postponed = true;
        }
}

static bool holds_sound_copy(const Surveyor *surveyor, uint64_t file)
{
    return id_map_get(&surveyor->strays, file) && !id_map_get(&surveyor->damaged, file);
}

static void survey_replica(Surveyor *surveyor, const Tablet *tablet, const Replica *replica)
{
    const SurveyInput *input = surveyor->input;
    FileSet set = {.bytes_per_second = input->bytes_per_second};
    uint64_t bytes = 0;
    DataFiles files = snapshot_files(input->snapshot, tablet, surveyor->arena);
    FOR_EACH (file, files) {
        bool lacks =
            (*file)->version > replica->version || (input->audit && !holds_sound_copy(surveyor, (*file)->id));
        if (lacks || replica->damaged)
            LIST_PUSH(surveyor->arena, &set.files, file_ref(*file));
        bytes += lacks ? (*file)->bytes : 0;
        id_map_remove(&surveyor->strays, (*file)->id);
    }
    if (set.files.count == 0 && replica->version >= tablet->version && !replica->damaged)
        return;
    if (surveyor->out.fetch_bytes > FETCH_BYTES_MAX ||
        (!input->after_failure && surveyor->out.fetch_bytes > input->bytes_per_second * FETCH_SECONDS_MAX)) {
        surveyor->out.fetches_more = true;
        return;
    }
    surveyor->out.fetch_bytes += bytes;
    surveyor->out.doubts |= replica->damaged;
    set.holders = tablet_holders(input->snapshot, tablet, input->backend, surveyor->arena);
    LIST_PUSH(surveyor->arena, &surveyor->out.fetch, set);
    LIST_PUSH(surveyor->arena, &surveyor->out.replicas, (CaughtUp){tablet, input->backend});
}

/* What is in a vault needs no copy here: a writer keeps its own only while its load is open. */
static void survey_partition(Surveyor *surveyor, const Partition *partition)
{
    if (snapshot_group(surveyor->input->snapshot, partition->group)->vault)
        return;
    FOR_EACH (tablet, partition->tablets) {
        const Replica *replica = tablet_replica(tablet, surveyor->input->backend);
        if (replica && (surveyor->input->audit || replica->version < tablet->version))
            survey_replica(surveyor, tablet, replica);
        else if (!replica && surveyor->strays.count > 0)
            survey_foreign_tablet(surveyor, partition->table, tablet);
    }
}

/* The newest replica comes first, and has the least to verify. 0 if none will do. */
static uint64_t find_heir(const SurveyInput *input, const Tablet *tablet)
{
    FOR_EACH (replica, tablet->replicas)
        if (tablet_is_held(tablet, replica->backend) && !replica->damaged &&
            input->liveness.is_alive(input->liveness.context, replica->backend))
            return replica->backend;
    return 0;
}

static Handover *handover_to(Surveyor *surveyor, uint64_t heir)
{
    Survey *out = &surveyor->out;
    FOR_EACH (handover, out->handovers)
        if (handover->heir == heir)
            return handover;
    LIST_PUSH(surveyor->arena, &out->handovers, (Handover){.heir = heir});
    return &out->handovers.items[out->handovers.count - 1];
}

static void hand_over(Surveyor *surveyor, const Garbage *garbage, const Tablet *tablet)
{
    Arena *arena = surveyor->arena;
    uint64_t heir = find_heir(surveyor->input, tablet);
    if (!heir || surveyor->handover_bytes > FETCH_BYTES_MAX) {
        surveyor->out.deletes_more = true;
        return;
    }
    FileSet set = {0};
    LIST_PUSH(arena, &set.holders, garbage->backend);
    DataFiles files = snapshot_files(surveyor->input->snapshot, tablet, arena);
    FOR_EACH (file, files)
        LIST_PUSH(arena, &set.files, file_ref(*file));
    surveyor->handover_bytes += tablet->bytes;
    Handover *handover = handover_to(surveyor, heir);
    LIST_PUSH(arena, &handover->sets, set);
    LIST_PUSH(arena, &handover->garbage, garbage);
}

static void survey_garbage(Surveyor *surveyor)
{
    GarbageList records =
        snapshot_garbage(surveyor->input->snapshot, surveyor->input->backend, surveyor->arena);
    FOR_EACH (record, records) {
        FOR_EACH (id, (*record)->files)
            id_map_remove(&surveyor->strays, *id);
        const Tablet *moved =
            (*record)->evicted ? snapshot_tablet(surveyor->input->snapshot, (*record)->tablet) : NULL;
        if (is_in_use(&surveyor->input->in_use, *record))
            surveyor->out.deletes_more = true;
        else if (moved && moved->file_count > 0)
            hand_over(surveyor, *record, moved);
        else
            LIST_PUSH(surveyor->arena, &surveyor->discarded, *record);
    }
}

static bool has_begun(LoadSpans spans, uint64_t load)
{
    FOR_EACH (span, spans)
        if (load >= (*span)->first && load < (*span)->end)
            return true;
    return false;
}

static void survey_strays(Surveyor *surveyor)
{
    LoadSpans spans = snapshot_load_spans(surveyor->input->snapshot, surveyor->arena);
    IdMap open = {0};
    FOR_EACH (load, surveyor->input->open_loads)
        id_map_put(&open, *load, load);
    size_t cursor = 0;
    for (const uint64_t *id; (id = id_map_next(&surveyor->strays, &cursor));) {
        uint64_t load = *id >> FILE_NUMBER_BITS;
        if (!has_begun(spans, load)) {
            surveyor->out.unknown++;
            surveyor->out.last_unknown_load = MAX(surveyor->out.last_unknown_load, load);
        } else if (!id_map_get(&open, load)) {
            LIST_PUSH(surveyor->arena, &surveyor->litter, *id);
        }
    }
    id_map_free(&open);
}

/* It may then have borrowed files that have since left the catalog, to tell which rows a table has lost. */
static bool writes_shadow(const SurveyInput *input)
{
    FOR_EACH (id, input->tables_read) {
        const CatalogTable *table = snapshot_table_by_id(input->snapshot, *id);
        if (table && table_is_shadow(table))
            return true;
    }
    return false;
}

/* What an old copy of the catalog has no use for may be data in the history that it has lost. */
static void doom(Survey *survey, Ids files, Arena *arena)
{
    FOR_EACH (id, files)
        if (*id >> FILE_NUMBER_BITS >= survey->kept_before)
            LIST_PUSH(arena, &survey->doomed, *id);
}

void survey_discard(Survey *survey, const Garbage *garbage, Arena *arena)
{
    LIST_PUSH(arena, &survey->garbage, garbage);
    doom(survey, garbage->files, arena);
}

static void choose_doomed(Surveyor *surveyor)
{
    Survey *out = &surveyor->out;
    out->kept_before = snapshot_lineage(surveyor->input->snapshot).kept_before;
    if (out->last_unknown_load >= out->kept_before && out->unknown > 0)
        out->kept_before = UINT64_MAX; /* until that is recorded */
    doom(out, surveyor->litter, surveyor->arena);
    FOR_EACH (record, surveyor->discarded)
        survey_discard(out, *record, surveyor->arena);
}

Survey survey_backend(const SurveyInput *input, Arena *arena)
{
    Surveyor surveyor = {.input = input, .arena = arena};
    FOR_EACH (id, input->held)
        id_map_put(&surveyor.strays, *id, id);
    FOR_EACH (id, input->damaged) {
        id_map_put(&surveyor.strays, *id, id);
        id_map_put(&surveyor.damaged, *id, id);
    }
    note_borrowed(&surveyor, (Str){0});
    note_borrowed(&surveyor, SHADOWS);
    Partitions partitions = snapshot_partitions(input->snapshot, arena);
    FOR_EACH (partition, partitions)
        survey_partition(&surveyor, *partition);
    survey_garbage(&surveyor);
    if (writes_shadow(input))
        surveyor.out.postponed = true;
    else
        survey_strays(&surveyor);
    choose_doomed(&surveyor);
    id_map_free(&surveyor.damaged);
    id_map_free(&surveyor.strays);
    id_map_free(&surveyor.borrowed);
    return surveyor.out;
}
