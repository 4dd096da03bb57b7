#include "fe/catalog/catalog_state.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include "sql/base/waiting.h"
#include <stdlib.h>

struct Change {
    ChangeFunction *apply;
    void *argument;
    ChangeDone *done;
    void *owner;
    Error error;
    struct Change *next;
};

/* Advances *state if the change succeeds and changes anything. A refusal goes to the change alone; this
 * fails only if the store does. */
static Status apply_change(Catalog *catalog, Change *change, Snapshot *state, Buffer *edits, Error *err)
{
    Arena arena = {0};
    Edit edit = {.state = state_copy(state), .store = catalog->store, .arena = &arena};
    edit.liveness = catalog->liveness.is_alive ? &catalog->liveness : NULL;
    edit.state.counters.version++;
    change->error.status = change->apply(&edit, change->argument, &change->error);
    bool changed = edit.rows.count > 0 || edit.state.counters.next_id != state->counters.next_id;
    Status status = OK;
    if (change->error.status == OK && changed) {
        int64_t time = clock_wall();
        status = store_write(catalog->store, &edit, time, err);
        if (catalog->log.append)
            edit_encode(&edit, time, edits);
        state_free(state);
        *state = state_copy(&edit.state);
    }
    edit_free(&edit);
    return status;
}

static Status commit_batch(Catalog *catalog, ChangeBatch *batch, Buffer *edits, Error *err)
{
    Snapshot *state = &batch->state;
    for (Change *change = batch->changes; change; change = change->next)
        TRY(apply_change(catalog, change, state, edits, err));
    if (snapshot_version(state) == snapshot_version(&catalog->stored))
        return OK;
    TRY(catalog->log.append ? catalog_commit_logged(catalog, state->counters, buffer_str(edits), err)
                            : store_commit(catalog->store, state->counters, err));
    state_free(&catalog->stored);
    catalog->stored = state_copy(state);
    batch->committed = true;
    return OK;
}

static void publish_commit(Catalog *catalog, const Snapshot *state)
{
    if (catalog->hold)
        catalog->hold(catalog->hold_context, snapshot_version(state));
    catalog_publish(catalog, state);
    pthread_mutex_lock(&catalog->observing);
    if (catalog->observer.notice)
        catalog->observer.notice(catalog->observer.context);
    pthread_mutex_unlock(&catalog->observing);
}

void batch_announce(Catalog *catalog, ChangeBatch *batch)
{
    if (batch->committed)
        publish_commit(catalog, &batch->state);
    state_free(&batch->state);
    for (Change *change = batch->changes, *next; change; change = next) {
        next = change->next;
        const Error *error = batch->failure.status == OK ? &change->error : &batch->failure;
        if (change->done)
            change->done(change->owner, error->status == OK ? NULL : error);
        free(change);
    }
}

static void store_batch(Catalog *catalog, ChangeBatch *batch)
{
    Buffer edits = {0};
    batch->state = state_copy(&catalog->stored);
    batch->failure.status = commit_batch(catalog, batch, &edits, &batch->failure);
    if (batch->failure.status != OK) {
        log_error("%s", batch->failure.message);
        store_rollback(catalog->store);
    }
    buffer_free(&edits);
}

static void write_batch(Catalog *catalog, Change *changes)
{
    ChangeBatch batch = {.changes = changes};
    pthread_mutex_lock(&catalog->storing);
    if (!catalog->log.admit || catalog->log.admit(catalog->log.context, &batch.failure) == OK)
        store_batch(catalog, &batch);
    (catalog->log.append ? batch_announce_later : batch_announce)(catalog, &batch);
    pthread_mutex_unlock(&catalog->storing);
}

/* All that is waiting, or NULL once the catalog is closing and nothing is. */
static Change *take_batch(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    while (!catalog->waiting && !catalog->closing)
        pthread_cond_wait(&catalog->wake, &catalog->lock);
    Change *batch = catalog->waiting;
    catalog->waiting = NULL;
    catalog->waiting_end = &catalog->waiting;
    pthread_mutex_unlock(&catalog->lock);
    return batch;
}

static void *run_writer(void *catalog)
{
    for (Change *batch; (batch = take_batch(catalog));)
        write_batch(catalog, batch);
    return NULL;
}

void catalog_submit(Catalog *catalog, ChangeFunction *change, void *argument, ChangeDone *done, void *owner)
{
    Change *queued = heap_new(sizeof *queued);
    *queued = (Change){.apply = change, .argument = argument, .done = done, .owner = owner};
    pthread_mutex_lock(&catalog->lock);
    *catalog->waiting_end = queued;
    catalog->waiting_end = &queued->next;
    pthread_cond_signal(&catalog->wake);
    pthread_mutex_unlock(&catalog->lock);
}

typedef struct {
    Latch finished;
    Status status;
    Error *err;
} Waiter;

static void wake_waiter(void *owner, const Error *error)
{
    Waiter *waiter = owner;
    if (error) {
        waiter->status = error->status;
        *waiter->err = *error;
    }
    latch_open(&waiter->finished);
}

Status catalog_change(Catalog *catalog, ChangeFunction *change, void *argument, Error *err)
{
    Waiter waiter = {.err = err};
    latch_init(&waiter.finished);
    catalog_submit(catalog, change, argument, wake_waiter, &waiter);
    latch_await(&waiter.finished);
    return waiter.status;
}

static void catalog_free(Catalog *catalog)
{
    snapshot_release((const Snapshot *)catalog->latest);
    assert(!catalog->oldest);
    state_free(&catalog->stored);
    if (catalog->store)
        store_close(catalog->store);
    pthread_mutex_destroy(&catalog->lock);
    pthread_cond_destroy(&catalog->wake);
    free(catalog);
}

static Status start(Catalog *catalog, const char *directory, Error *err)
{
    Arena scratch = {0};
    Status status = store_open(store_path(directory, &scratch), &catalog->stored, &catalog->store, err);
    catalog_publish(catalog, &catalog->stored);
    arena_free(&scratch);
    TRY(status);
    if (pthread_create(&catalog->writer, NULL, run_writer, catalog) != 0)
        return fail(err, ERR_MEMORY, "cannot start the catalog's writer thread");
    return OK;
}

Status catalog_open(const char *directory, Catalog **out, Error *err)
{
    Catalog *catalog = heap_new(sizeof *catalog);
    *catalog = (Catalog){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .observing = PTHREAD_MUTEX_INITIALIZER,
                         .storing = PTHREAD_MUTEX_INITIALIZER,
                         .wake = PTHREAD_COND_INITIALIZER,
                         .announced = PTHREAD_COND_INITIALIZER,
                         .unannounced_end = &catalog->unannounced,
                         .waiting_end = &catalog->waiting};
    Status status = start(catalog, directory, err);
    if (status != OK) {
        catalog_free(catalog);
        return status;
    }
    *out = catalog;
    return OK;
}

void catalog_set_liveness(Catalog *catalog, Liveness liveness)
{
    catalog->liveness = liveness;
}

void catalog_hold_commits(Catalog *catalog, CommitHold *hold, void *context)
{
    catalog->hold = hold;
    catalog->hold_context = context;
}

void catalog_observe(Catalog *catalog, CommitObserver observer)
{
    pthread_mutex_lock(&catalog->observing);
    catalog->observer = observer;
    pthread_mutex_unlock(&catalog->observing);
}

void catalog_close(Catalog *catalog)
{
    if (!catalog)
        return;
    pthread_mutex_lock(&catalog->lock);
    catalog->closing = true;
    pthread_cond_signal(&catalog->wake);
    pthread_mutex_unlock(&catalog->lock);
    pthread_join(catalog->writer, NULL);
    if (catalog->log.append)
        catalog_end_announcer(catalog);
    catalog_free(catalog);
}
