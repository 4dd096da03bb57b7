/* The lifetimes of snapshots. */
#include "fe/catalog/catalog_state.h"
#include <stdlib.h>

/* A snapshot that readers can hold. */
struct Published {
    Snapshot state;
    Catalog *catalog;
    atomic_uint references, narrowed;
    struct Published *older, *newer;
    const Snapshot *base; /* of a preview, which is not in the list: whoever holds it holds this too */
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

void catalog_publish(Catalog *catalog, const Snapshot *state)
{
    Published *published = heap_new(sizeof *published);
    *published = (Published){.state = state_copy(state), .catalog = catalog, .references = 1};
    pthread_mutex_lock(&catalog->lock);
    Published *previous = published->older = catalog->latest;
    *(previous ? &previous->newer : &catalog->oldest) = published;
    catalog->latest = published;
    pthread_mutex_unlock(&catalog->lock);
    snapshot_release((const Snapshot *)previous);
    if (catalog->log.published)
        catalog->log.published(catalog->log.context);
}
