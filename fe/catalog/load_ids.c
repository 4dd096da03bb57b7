#include "fe/catalog/load_ids.h"
#include "fe/catalog/edit.h"
#include "sql/base/clock.h"

/* So many may be given beyond a span's recorded end, and so the next run starts past those too. */
enum { UNRECORDED_MAX = 256 };

/* A run starts no lower than the milliseconds since 2026. A catalog that was restored from a backup thus does
 * not repeat the ids, and with them the file names, of the history that it has lost. */
#define EPOCH_MICROS (1767225600 * MICROS_PER_SECOND)

void load_ids_init(LoadIds *ids, Catalog *catalog)
{
    Arena arena = {0};
    const Snapshot *snapshot = catalog_snapshot(catalog);
    LoadSpans spans = snapshot_load_spans(snapshot, &arena);
    uint64_t unused = spans.count ? spans.items[spans.count - 1]->end + UNRECORDED_MAX : 1;
    uint64_t first = MAX(unused, (uint64_t)MAX(clock_wall() - EPOCH_MICROS, 0) / MICROS_PER_MILLI);
    *ids = (LoadIds){.catalog = catalog, .first = first, .next = first};
    snapshot_release(snapshot);
    arena_free(&arena);
}

typedef struct {
    LoadIds *ids;
    uint64_t end;
} Recording;

/* The end is read here, on the one writer thread, so that a span never shrinks. */
static Status change_record_span(Edit *edit, void *argument, Error *err)
{
    (void)err;
    Recording *recording = argument;
    recording->end = recording->ids->next;
    edit_describe(edit, "loads up to %" PRIu64 " have begun", recording->end - 1);
    edit_put(edit, RECORD_LOAD_SPAN, &(LoadSpan){recording->ids->first, recording->end});
    return OK;
}

Status load_ids_record(LoadIds *ids, Error *err)
{
    uint64_t recorded = ids->recorded;
    if (ids->next == MAX(recorded, ids->first))
        return OK;
    Recording recording = {.ids = ids};
    TRY(catalog_change(ids->catalog, change_record_span, &recording, err));
    ids->recorded = recording.end; /* if this undoes a later one's, the span is only recorded again */
    return OK;
}

Status load_ids_take(LoadIds *ids, uint64_t *out, Error *err)
{
    *out = ids->next++;
    bool covered = ids->recorded && *out < ids->recorded + UNRECORDED_MAX;
    return covered ? OK : load_ids_record(ids, err);
}
