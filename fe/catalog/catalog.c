#include "fe/catalog/store.h"
#include "sql/base/log.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

/* A snapshot that readers can hold. */
typedef struct Published {
    Snapshot state;
    Catalog *catalog;
    atomic_uint references, narrowed;
    struct Published *older, *newer;
    const Snapshot *base; /* of a preview, which is not in the list: whoever holds it holds this too */
} Published;

typedef struct Change {
    ChangeFunction *apply;
    void *argument;
    ChangeDone *done;
    void *owner;
    Error error;
    struct Change *next;
} Change;

struct Catalog {
    Store *store;
    pthread_t writer;
    Liveness liveness;
    CommitHold *hold;
    void *hold_context;

    pthread_mutex_t observing;
    CommitObserver observer;

    pthread_mutex_t lock; /* never held for long */
    pthread_cond_t wake;
    Change *waiting, **waiting_end;
    bool closing;
    Published *oldest, *latest; /* all that are held, in order; the catalog holds `latest` */
};

const Snapshot *snapshot_retain(const Snapshot *snapshot)
{
    Published *published = (Published *)snapshot;
    atomic_fetch_add(&published->references, 1);
    if (published->base)
        snapshot_retain(published->base);
    return snapshot;
}

static void unlist(Published *published)
{
    Catalog *catalog = published->catalog;
    pthread_mutex_lock(&catalog->lock);
    *(published->older ? &published->older->newer : &catalog->oldest) = published->newer;
    *(published->newer ? &published->newer->older : &catalog->latest) = published->older;
    pthread_mutex_unlock(&catalog->lock);
}

void snapshot_release(const Snapshot *snapshot)
{
    Published *published = (Published *)snapshot;
    if (!published)
        return;
    const Snapshot *base = published->base;
    snapshot_release(base);
    if (atomic_fetch_sub(&published->references, 1) > 1)
        return;
    if (!base)
        unlist(published);
    state_free(&published->state);
    free(published);
}

const Snapshot *catalog_snapshot(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    const Snapshot *snapshot = snapshot_retain(&catalog->latest->state);
    pthread_mutex_unlock(&catalog->lock);
    return snapshot;
}

uint64_t catalog_version(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    uint64_t version = snapshot_version(&catalog->latest->state);
    pthread_mutex_unlock(&catalog->lock);
    return version;
}

uint64_t catalog_oldest_version(Catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    const Published *oldest = catalog->oldest;
    while (oldest->references == oldest->narrowed) /* never so for the latest */
        oldest = oldest->newer;
    uint64_t version = snapshot_version(&oldest->state);
    pthread_mutex_unlock(&catalog->lock);
    return version;
}

void snapshot_narrow(const Snapshot *snapshot, bool narrowed)
{
    const Snapshot *base = ((const Published *)snapshot)->base;
    ((Published *)(base ? base : snapshot))->narrowed += narrowed ? 1 : -1;
}

const Snapshot *snapshot_keep_records(const Snapshot *snapshot)
{
    snapshot_narrow(snapshot_retain(snapshot), true);
    return snapshot;
}

void snapshot_drop_records(const Snapshot *snapshot)
{
    if (snapshot)
        snapshot_narrow(snapshot, false);
    snapshot_release(snapshot);
}

Status snapshot_preview(const Snapshot *base, ChangeFunction *change, void *argument, const Snapshot **out,
                        Error *err)
{
    Arena arena = {0};
    Edit edit = {.state = state_copy(base), .arena = &arena};
    Status status = change(&edit, argument, err);
    if (status == OK) {
        Published *preview = heap_new(sizeof *preview);
        *preview =
            (Published){.state = state_copy(&edit.state), .references = 1, .base = snapshot_retain(base)};
        *out = &preview->state;
    }
    edit_free(&edit);
    return status;
}

bool snapshot_is_preview(const Snapshot *snapshot)
{
    return ((const Published *)snapshot)->base;
}

static void publish(Catalog *catalog, const Snapshot *state)
{
    Published *published = heap_new(sizeof *published);
    *published = (Published){.state = state_copy(state), .catalog = catalog, .references = 1};
    pthread_mutex_lock(&catalog->lock);
    Published *previous = published->older = catalog->latest;
    *(previous ? &previous->newer : &catalog->oldest) = published;
    catalog->latest = published;
    pthread_mutex_unlock(&catalog->lock);
    snapshot_release((const Snapshot *)previous);
}

/* Advances *state if the change succeeds and changes anything. A refusal goes to the change alone; this
 * fails only if the store does. */
static Status apply_change(Catalog *catalog, Change *change, Snapshot *state, Error *err)
{
    Arena arena = {0};
    Edit edit = {.state = state_copy(state), .store = catalog->store, .arena = &arena};
    edit.liveness = catalog->liveness.is_alive ? &catalog->liveness : NULL;
    edit.state.counters.version++;
    change->error.status = change->apply(&edit, change->argument, &change->error);
    bool changed = edit.rows.count > 0 || edit.state.counters.next_id != state->counters.next_id;
    Status status = OK;
    if (change->error.status == OK && changed) {
        status = store_write(catalog->store, &edit, err);
        state_free(state);
        *state = state_copy(&edit.state);
    }
    edit_free(&edit);
    return status;
}

static Status commit_batch(Catalog *catalog, Change *batch, Snapshot *state, Error *err)
{
    uint64_t version = snapshot_version(state);
    for (Change *change = batch; change; change = change->next)
        TRY(apply_change(catalog, change, state, err));
    if (snapshot_version(state) == version)
        return OK;
    TRY(store_commit(catalog->store, state->counters, err));
    if (catalog->hold)
        catalog->hold(catalog->hold_context, snapshot_version(state));
    publish(catalog, state);
    pthread_mutex_lock(&catalog->observing);
    if (catalog->observer.notice)
        catalog->observer.notice(catalog->observer.context);
    pthread_mutex_unlock(&catalog->observing);
    return OK;
}

static void write_batch(Catalog *catalog, Change *batch)
{
    Snapshot state = state_copy(&catalog->latest->state);
    Error err;
    bool stored = commit_batch(catalog, batch, &state, &err) == OK;
    state_free(&state);
    if (!stored) {
        log_error("%s", err.message);
        store_rollback(catalog->store);
    }
    while (batch) {
        Change *change = batch;
        batch = change->next;
        const Error *own = change->error.status == OK ? NULL : &change->error;
        if (change->done)
            change->done(change->owner, stored ? own : &err);
        free(change);
    }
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
    sem_t finished;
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
    sem_post(&waiter->finished);
}

Status catalog_change(Catalog *catalog, ChangeFunction *change, void *argument, Error *err)
{
    Waiter waiter = {.err = err};
    sem_init(&waiter.finished, 0, 0);
    catalog_submit(catalog, change, argument, wake_waiter, &waiter);
    while (sem_wait(&waiter.finished) != 0)
        continue; /* a signal */
    sem_destroy(&waiter.finished);
    return waiter.status;
}

static void catalog_free(Catalog *catalog)
{
    snapshot_release((const Snapshot *)catalog->latest);
    assert(!catalog->oldest);
    if (catalog->store)
        store_close(catalog->store);
    pthread_mutex_destroy(&catalog->lock);
    pthread_cond_destroy(&catalog->wake);
    free(catalog);
}

static Status start(Catalog *catalog, const char *directory, Error *err)
{
    Arena scratch = {0};
    Snapshot state = {0};
    Status status = store_open(store_path(directory, &scratch), &state, &catalog->store, err);
    publish(catalog, &state);
    state_free(&state);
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
                         .wake = PTHREAD_COND_INITIALIZER,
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
    catalog_free(catalog);
}
