/* Keeps the segments that were used most recently open. */
#include "storage/segment/mapping.h"
#include "storage/store/state.h"

enum { OPEN_SEGMENTS_MAX = 16384 }; /* well under MAPPINGS_MAX */

Segment *store_uncache(FileStore *store, Entry *entry)
{
    Segment *segment = entry->segment;
    if (segment) {
        TAILQ_REMOVE(&store->open, entry, recency);
        store->open_count--;
    }
    entry->segment = NULL;
    return segment;
}

typedef struct {
    uint64_t era;
    int64_t stamp;
} Look;

static Look look_at(FileStore *store, uint64_t id)
{
    uint64_t era = watch_era(store->watch, id);
    Entry entry = store_copy_entry(store, id);
    return (Look){era, entry_is_as_opened(&entry, era) ? entry.opened_stamp : store_file_stamp(store, id)};
}

/* Gives the cached segment of the file that looks so, after caching `opened` if there is none. */
static Segment *use_cache(FileStore *store, FileRef file, Look look, Segment *opened)
{
    Segment *segment = NULL, *evicted = NULL;
    int64_t now = clock_wall();
    pthread_mutex_lock(&store->lock);
    Entry *entry = id_map_get(&store->entries, file.id);
    if (entry)
        entry->checksum = file.checksum;
    if (entry && (entry->opened_stamp != look.stamp || now - entry->opened_at > TRUST_MICROS))
        evicted = store_uncache(store, entry);
    if (entry && (entry->segment || opened)) {
        entry->opened_at = entry->segment ? entry->opened_at : now;
        entry->opened_stamp = look.stamp;
        entry->stamp_era = look.era;
        segment = entry->segment ? store_uncache(store, entry) : segment_retain(opened);
        entry->segment = segment_retain(segment);
        TAILQ_INSERT_TAIL(&store->open, entry, recency);
        if (++store->open_count > OPEN_SEGMENTS_MAX)
            evicted = store_uncache(store, TAILQ_FIRST(&store->open));
    }
    pthread_mutex_unlock(&store->lock);
    segment_release(evicted);
    return segment;
}

static Status open_segment(FileStore *store, FileRef file, Segment **out, Error *err)
{
    Look look = look_at(store, file.id);
    *out = use_cache(store, file, look, NULL);
    if (*out)
        return OK;
    Path path;
    store_name_file(store, file.id, &path);
    if (!store_is_sound(store, file, look.stamp))
        return fail(err, ERR_CORRUPT, "%s is corrupt or gone", path.text);
    bool maps = mapping_count() < store->mappings_max;
    Status status = maps ? segment_open(path.text, out, err)
                         : segment_read(path.text, file.bytes, store->memory, out, err);
    if (status != OK)
        return file_store_verify(store, file) ? err->status : (err->status = ERR_CORRUPT);
    if (maps)
        segment_release(use_cache(store, file, look, *out));
    return OK;
}

Status file_store_segment(FileStore *store, FileRef file, Segment **out, Error *err)
{
    *out = nursery_get(store->nursery, file.id);
    return *out ? OK : open_segment(store, file, out, err);
}
