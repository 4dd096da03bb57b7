#include "fe/catalog/catalog_state.h"
#include "fe/catalog/codecs.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include <stdlib.h>

/* ---- Edits in the log ---- */

/* A kind goes by its table's name, since its number may change between releases. */
static void kind_codec(Codec *codec, RecordKind *kind)
{
    Str table = str_of(record_types[*kind]->table);
    codec_view(codec, &table);
    for (RecordKind each = 0; codec_is_reading(codec) && each < RECORD_KIND_COUNT; each++)
        if (str_equal(table, str_of(record_types[each]->table))) {
            *kind = each;
            return;
        }
    codec_require(codec, !codec_is_reading(codec));
}

static void edit_codec(Codec *codec, Edit *edit, int64_t *time)
{
    codec_u64(codec, &edit->state.counters.version);
    codec_u64(codec, &edit->state.counters.next_id);
    codec_i64(codec, time);
    codec_view(codec, &edit->description);
    bool has_author = edit->author;
    codec_bool(codec, &has_author);
    if (has_author && codec_is_reading(codec))
        edit->author = arena_new(edit->arena, AccountName);
    if (has_author)
        account_name_codec(codec, (AccountName *)edit->author);
    CODEC_LIST(codec, &edit->rows);
    FOR_EACH (row, edit->rows) {
        kind_codec(codec, &row->kind);
        codec_view(codec, &row->key);
        codec_view(codec, &row->record);
    }
}

void edit_encode(const Edit *edit, int64_t time, Buffer *edits)
{
    Codec codec = codec_writer(edits);
    edit_codec(&codec, (Edit *)edit, &time);
}

/* ---- Committing ---- */

static void set_position(Catalog *catalog, LogPosition position)
{
    pthread_mutex_lock(&catalog->lock);
    catalog->position = position;
    pthread_mutex_unlock(&catalog->lock);
}

LogPosition catalog_position(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    LogPosition position = catalog->position;
    pthread_mutex_unlock(&catalog->lock);
    return position;
}

int64_t catalog_stalled_micros(const Catalog *catalog)
{
    return store_stalled_micros(catalog->store);
}

static Status commit_at(Catalog *catalog, Counters counters, LogPosition position, Error *err)
{
    TRY(store_write_position(catalog->store, position, err));
    TRY(store_commit(catalog->store, counters, err));
    set_position(catalog, position);
    return OK;
}

Status catalog_commit_logged(Catalog *catalog, Counters counters, Str edits, Error *err)
{
    LogPosition from = catalog->position;
    uint64_t stamp =
        hash_combine(hash_u64(from.stamp ^ (uint64_t)clock_wall()), hash_bytes(edits.data, edits.length));
    LogEntry entry = {from, {counters.version, stamp, from.volume + edits.length}, edits};
    TRY(catalog->log.append(catalog->log.context, &entry, err));
    if (commit_at(catalog, counters, entry.to, err) == OK)
        return OK;
    catalog->log.fell_behind(catalog->log.context);
    err->status = ERR_OUTCOME_UNKNOWN;
    return error_context(err,
                         "The outcome is unknown: the change was logged, but this frontend cannot store it");
}

void batch_announce_later(Catalog *catalog, ChangeBatch *batch)
{
    ChangeBatch *queued = heap_new(sizeof *queued);
    *queued = *batch;
    pthread_mutex_lock(&catalog->lock);
    *catalog->unannounced_end = queued;
    catalog->unannounced_end = &queued->next;
    pthread_cond_broadcast(&catalog->announced);
    pthread_mutex_unlock(&catalog->lock);
}

/* A batch stays in the queue until it has been published, so that a replay can wait for that. */
static void *run_announcer(void *argument)
{
    Catalog *catalog = argument;
    pthread_mutex_lock(&catalog->lock);
    while (catalog->unannounced || !catalog->writer_ended) {
        ChangeBatch *batch = catalog->unannounced;
        if (!batch) {
            pthread_cond_wait(&catalog->announced, &catalog->lock);
            continue;
        }
        pthread_mutex_unlock(&catalog->lock);
        batch_announce(catalog, batch);
        pthread_mutex_lock(&catalog->lock);
        catalog->unannounced = batch->next;
        if (!batch->next)
            catalog->unannounced_end = &catalog->unannounced;
        free(batch);
        pthread_cond_broadcast(&catalog->announced);
    }
    pthread_mutex_unlock(&catalog->lock);
    return NULL;
}

void catalog_end_announcer(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    catalog->writer_ended = true;
    pthread_cond_broadcast(&catalog->announced);
    pthread_mutex_unlock(&catalog->lock);
    pthread_join(catalog->announcer, NULL);
}

Status catalog_replicate(Catalog *catalog, CatalogLog log, Error *err)
{
    TRY(store_read_position(catalog->store, &catalog->position, err));
    TRY(store_sync_on_demand(catalog->store, err));
    if (pthread_create(&catalog->announcer, NULL, run_announcer, catalog) != 0)
        return fail(err, ERR_MEMORY, "cannot start the catalog's announcing thread");
    catalog->log = log;
    return OK;
}

Status catalog_sync(Catalog *catalog, LogPosition *durable, Error *err)
{
    pthread_mutex_lock(&catalog->storing);
    *durable = catalog->position;
    Status status = store_sync(catalog->store, err);
    pthread_mutex_unlock(&catalog->storing);
    return status;
}

/* ---- Following ---- */

/* Takes *state from the stored one to one that was made elsewhere, and commits it; or leaves it alone. */
typedef Status Advance(Catalog *catalog, const void *argument, Snapshot *state, Error *err);

static void await_announcements(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    while (catalog->unannounced)
        pthread_cond_wait(&catalog->announced, &catalog->lock);
    pthread_mutex_unlock(&catalog->lock);
}

static Status follow(Catalog *catalog, Advance *advance, const void *argument, Error *err)
{
    pthread_mutex_lock(&catalog->storing);
    Snapshot state = state_copy(&catalog->stored);
    Status status = advance(catalog, argument, &state, err);
    if (status != OK) {
        store_rollback(catalog->store);
    } else if (memcmp(&state.counters, &catalog->stored.counters, sizeof(Counters)) != 0) {
        state_free(&catalog->stored);
        catalog->stored = state_copy(&state);
        await_announcements(catalog);
        catalog_publish(catalog, &state);
    }
    state_free(&state);
    pthread_mutex_unlock(&catalog->storing);
    return status;
}

static Status take_cluster_id(Catalog *catalog, const void *cluster_id, Snapshot *state, Error *err)
{
    state->counters.cluster_id = *(const uint64_t *)cluster_id;
    return store_set_cluster_id(catalog->store, state->counters.cluster_id, err);
}

Status catalog_join_cluster(Catalog *catalog, uint64_t cluster_id, Error *err)
{
    return follow(catalog, take_cluster_id, &cluster_id, err);
}

static Status replay_edit(Catalog *catalog, Codec *codec, Edit *edit, Error *err)
{
    int64_t time = 0;
    edit_codec(codec, edit, &time);
    if (codec->failed)
        return fail(err, ERR_CORRUPT, "the log has a change that this release cannot read");
    FOR_EACH (row, edit->rows)
        TRY(edit_replay(edit, row, err));
    return store_write(catalog->store, edit, time, err);
}

static Status replay_edits(Catalog *catalog, Str edits, Snapshot *state, Error *err)
{
    Arena arena = {0};
    Codec codec = codec_reader(edits, &arena);
    Status status = OK;
    while (status == OK && codec.in.length > 0) {
        Edit edit = {.state = state_copy(state), .arena = &arena};
        status = replay_edit(catalog, &codec, &edit, err);
        state_free(state);
        *state = state_copy(&edit.state);
        edit_free(&edit);
    }
    return status;
}

static Status replay_entries(Catalog *catalog, const void *entries, Snapshot *state, Error *err)
{
    LogPosition position = catalog->position;
    FOR_EACH (entry, *(const LogEntries *)entries) {
        if (entry->to.version <= position.version)
            continue;
        if (!log_position_equal(entry->from, position))
            return fail(err, ERR_CORRUPT, "the log does not continue from version %" PRIu64,
                        position.version);
        TRY(replay_edits(catalog, entry->edits, state, err));
        position = entry->to;
    }
    return position.version == catalog->position.version ? OK
                                                         : commit_at(catalog, state->counters, position, err);
}

Status catalog_replay(Catalog *catalog, LogEntries entries, Error *err)
{
    return follow(catalog, replay_entries, &entries, err);
}

typedef struct {
    Store *store;
    Snapshot state;
} Copy;

static Status take_copy(Catalog *catalog, const void *argument, Snapshot *state, Error *err)
{
    const Copy *copy = argument;
    if (copy->state.counters.cluster_id != state->counters.cluster_id)
        return fail(err, ERR_CORRUPT, "the copy is of another cluster's catalog");
    if (snapshot_version(&copy->state) <= snapshot_version(state))
        return OK;
    LogPosition position;
    TRY(store_read_position(copy->store, &position, err));
    TRY(store_overwrite(catalog->store, copy->store, err));
    set_position(catalog, position);
    state_free(state);
    *state = state_copy(&copy->state);
    return OK;
}

Status catalog_install(Catalog *catalog, const char *path, Error *err)
{
    Copy copy = {0};
    Status status = store_open(path, &copy.state, &copy.store, err);
    if (status == OK) {
        status = follow(catalog, take_copy, &copy, err);
        store_close(copy.store);
    }
    state_free(&copy.state);
    return status;
}
