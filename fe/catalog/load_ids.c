#include "fe/catalog/load_ids.h"
#include "fe/catalog/edit.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define WITNESS_NAME "catalog.witness"

/* So many may be given beyond a span's recorded end, and so the next run starts past those too. */
enum { UNRECORDED_MAX = 256 };

/* A run starts no lower than the milliseconds since 2026. A catalog that was restored from a backup thus does
 * not repeat the ids, and with them the file names, of the history that it has lost. */
#define EPOCH_MICROS (1767225600 * MICROS_PER_SECOND)

static uint64_t birth_of(int fd)
{
    struct statx found = {0};
    statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &found);
    return found.stx_ino ^ ((uint64_t)found.stx_btime.tv_sec << 32 | found.stx_btime.tv_nsec);
}

/* Whether the catalog is known to have every commit of its last run. A frontend leads only once it has all of
 * its log; any other catalog needs its witness. */
static bool is_vouched_for(const Snapshot *state, const LoadIds *ids)
{
    Lineage lineage = snapshot_lineage(state);
    const Witness *witness = &ids->witness;
    if (lineage.log)
        return lineage.log == ids->log;
    return witness->first && witness->first <= lineage.run &&
           witness->version < snapshot_version(state); /* which counts this change */
}

/* If it is, it can say that the other loads of that run failed. If not, it may be an old copy, whose garbage
 * is another history's data. */
static Status change_start_run(Edit *edit, void *argument, Error *err)
{
    (void)err;
    LoadIds *ids = argument;
    Lineage lineage = snapshot_lineage(edit_state(edit));
    bool vouched = is_vouched_for(edit_state(edit), ids);
    LoadSpans spans = snapshot_load_spans(edit_state(edit), edit_arena(edit));
    LoadSpan last = spans.count ? *spans.items[spans.count - 1] : (LoadSpan){0};
    last.end += UNRECORDED_MAX;
    if (vouched && last.first && last.first == (lineage.log ? lineage.run : ids->witness.first))
        edit_put(edit, RECORD_LOAD_SPAN, &last);

    uint64_t by_clock = (uint64_t)MAX(clock_wall() - EPOCH_MICROS, 0) / MICROS_PER_MILLI;
    ids->first = MAX(MAX(last.end, by_clock), lineage.kept_before);
    ids->version = snapshot_version(edit_state(edit));
    if (lineage.run && !vouched)
        lineage.kept_before = ids->first;
    if (lineage.kept_before)
        log_warning(RESTORE_NOTICE);
    edit_describe(edit, "start a run at load %" PRIu64, ids->first);
    edit_put(edit, RECORD_LINEAGE, &(Lineage){ids->first, lineage.kept_before, ids->log});
    edit_put(edit, RECORD_LOAD_SPAN, &(LoadSpan){ids->first, ids->first, ids->version});
    return OK;
}

static bool write_witness(const LoadIds *ids)
{
    Witness witness = ids->witness;
    return pwrite(ids->witness_file, &witness, sizeof witness, 0) == sizeof witness;
}

/* Each start and stop makes a new file, so that a backup is known for one even if it is copied over the
 * old. */
static Status renew_witness(LoadIds *ids, Error *err)
{
    char path[PATH_MAX], partial[PATH_MAX];
    snprintf(path, sizeof path, "%s/" WITNESS_NAME, ids->directory);
    snprintf(partial, sizeof partial, "%s/" WITNESS_NAME PARTIAL_SUFFIX, ids->directory);
    close(ids->witness_file);
    ids->witness_file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (ids->witness_file < 0)
        return fail_errno(err, "cannot create %s", partial);
    ids->witness.made = birth_of(ids->witness_file);
    if (!write_witness(ids) || fsync(ids->witness_file) != 0 || rename(partial, path) != 0)
        return fail_errno(err, "cannot write %s", path);
    return directory_sync(ids->directory, err);
}

Status load_ids_open(LoadIds *ids, Catalog *catalog, const char *directory, uint64_t log, Error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" WITNESS_NAME, directory);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    *ids = (LoadIds){.catalog = catalog, .directory = directory, .log = log, .witness_file = fd};
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    if (read(fd, &ids->witness, sizeof ids->witness) != sizeof ids->witness ||
        ids->witness.made != birth_of(fd))
        ids->witness = (Witness){0};
    TRY(catalog_change(catalog, change_start_run, ids, err));
    ids->next = ids->first;
    ids->witness = (Witness){.first = ids->first};
    return log ? OK : renew_witness(ids, err);
}

void load_ids_close(LoadIds *ids)
{
    Error err;
    if (ids->next && !ids->log && (load_ids_record(ids, &err) != OK || renew_witness(ids, &err) != OK))
        log_error("%s", err.message);
    if (ids->witness_file >= 0)
        close(ids->witness_file);
}

/* It is not synced: to be misled, one would have to restore a copy made just before a power cut. */
void load_ids_witness(LoadIds *ids)
{
    const Snapshot *snapshot = catalog_snapshot(ids->catalog);
    uint64_t earlier = ids->witness.version;
    ids->witness.version = snapshot_version(snapshot);
    snapshot_release(snapshot);
    if (ids->witness.version != earlier && !write_witness(ids) && ftruncate(ids->witness_file, 0) != 0)
        log_error("cannot write " WITNESS_NAME);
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
    edit_put(edit, RECORD_LOAD_SPAN,
             &(LoadSpan){recording->ids->first, recording->end, recording->ids->version});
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

static Status change_keep_files(Edit *edit, void *argument, Error *err)
{
    (void)err;
    Lineage lineage = snapshot_lineage(edit_state(edit));
    uint64_t before = MAX(*(const uint64_t *)argument, lineage.run);
    if (before <= lineage.kept_before)
        return OK;
    lineage.kept_before = before;
    edit_describe(edit, "keep the files of loads up to %" PRIu64, before - 1);
    edit_put(edit, RECORD_LINEAGE, &lineage);
    return OK;
}

Status load_ids_meet_unknown(LoadIds *ids, uint64_t load, Error *err)
{
    uint64_t past = load + 1;
    TRY(catalog_change(ids->catalog, change_keep_files, &past, err));
    for (uint64_t next = ids->next; next < past && !atomic_compare_exchange_weak(&ids->next, &next, past);)
        continue;
    return OK;
}

static bool has_lost(const Snapshot *snapshot, uint64_t run, uint64_t version, Arena *arena)
{
    LoadSpans spans = snapshot_load_spans(snapshot, arena);
    for (size_t i = 0; i < spans.count; i++) {
        if (spans.items[i]->first == 0 && run < spans.items[i]->end)
            return false; /* its loss has been confirmed */
        if (spans.items[i]->first == run)
            return i + 1 < spans.count ? version >= spans.items[i + 1]->version
                                       : version > snapshot_version(snapshot);
    }
    return true;
}

Status load_ids_meet_milestone(LoadIds *ids, uint64_t run, uint64_t version, Error *err)
{
    Arena arena = {0};
    const Snapshot *snapshot = catalog_snapshot(ids->catalog);
    bool lost = run && has_lost(snapshot, run, version, &arena);
    snapshot_release(snapshot);
    arena_free(&arena);
    if (!lost)
        return OK;
    log_warning("a backend has seen commits that the catalog lacks: " RESTORE_NOTICE);
    return load_ids_meet_unknown(ids, run, err);
}

Status change_confirm_restore(Edit *edit, void *argument, Error *err)
{
    (void)argument;
    Lineage lineage = snapshot_lineage(edit_state(edit));
    if (!lineage.kept_before)
        return fail(err, ERR_INVALID, "The catalog has not been restored, so there is nothing to confirm");
    edit_describe(edit, "confirm the restored catalog");
    edit_put(edit, RECORD_LOAD_SPAN, &(LoadSpan){0, lineage.kept_before, 0});
    edit_put(edit, RECORD_LINEAGE, &(Lineage){.run = lineage.run, .log = lineage.log});
    return OK;
}

Status load_ids_take(LoadIds *ids, uint64_t *out, Error *err)
{
    *out = ids->next++;
    bool covered = ids->recorded && *out < ids->recorded + UNRECORDED_MAX;
    return covered ? OK : load_ids_record(ids, err);
}
