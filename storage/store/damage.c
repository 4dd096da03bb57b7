/* Finds and records damage to files. README.md lists what is trusted, and for how long. */
#include "sql/base/log.h"
#include "storage/store/state.h"
#include <stdlib.h>
#include <unistd.h>

/* How long a scan waits for a good copy of a file that has failed under it. */
#define RESCUE_MICROS (10 * MICROS_PER_SECOND)
#define RESCUE_POLL_MICROS (10 * MICROS_PER_MILLI)

/* `fault` is NULL if the file was sound at `time`. One that has been deleted meanwhile stays forgotten. */
static void record_verdict(FileStore *store, FileRef file, const Error *fault, int64_t time)
{
    pthread_mutex_lock(&store->lock);
    Entry *entry = id_map_get(&store->entries, file.id);
    bool is_news = entry && fault && !entry->damaged;
    Segment *stale = is_news ? store_uncache(store, entry) : NULL;
    if (entry) {
        store->usage.damaged_files += (uint64_t)((fault != NULL) - entry->damaged);
        store->usage.damage_found += is_news;
        store->usage.bytes += entry->uncounted ? 0 : file.bytes - entry->bytes;
        entry->bytes = file.bytes;
        entry->checksum = file.checksum;
        entry->damaged = fault != NULL;
        entry->verified_at = time;
        entry->damaged_at = fault ? clock_wall() : entry->damaged_at;
    }
    pthread_mutex_unlock(&store->lock);
    segment_release(stale);
    if (is_news)
        log_error("%s: it will be replaced from another replica", fault->message);
}

void file_store_mark_damaged(FileStore *store, FileRef file, const Error *fault)
{
    record_verdict(store, file, fault,
                   0); /* so that it is verified again: it may have been replaced meanwhile */
}

static bool is_in_memory(FileStore *store, uint64_t id)
{
    Segment *segment = nursery_get(store->nursery, id);
    bool found = segment != NULL;
    segment_release(segment);
    return found;
}

Inspection *file_store_inspect(FileStore *store, FileRef file)
{
    Path path;
    if (is_in_memory(store, file.id) || !store_copy_entry(store, file.id).id)
        return NULL;
    return inspection_new(store_name_file(store, file.id, &path), file, true);
}

static bool verify(FileStore *store, FileRef file, bool uncached)
{
    if (is_in_memory(store, file.id))
        return true;
    Path path;
    Error err;
    int64_t began = clock_wall();
    Status status = inspect_file(store_name_file(store, file.id, &path), file, uncached, &err);
    if (status == OK || status == ERR_CORRUPT)
        record_verdict(store, file, status == OK ? NULL : &err, began);
    return status != ERR_CORRUPT;
}

bool file_store_verify(FileStore *store, FileRef file)
{
    return verify(store, file, false);
}

void file_store_recheck(FileStore *store, FileRef file)
{
    Entry entry = store_copy_entry(store, file.id);
    bool is_fresh = entry.verified_at > MAX(store->opened_at, clock_wall() - TRUST_MICROS);
    if (file_store_has(store, file) &&
        (!is_fresh || !entry_is_untouched(&entry, store_file_stamp(store, file.id))))
        verify(store, file, true);
}

/* A file that has been touched is checked whole. Checking its chunks would not do: it may now be another
 * file, with good checksums of its own. */
bool store_is_sound(FileStore *store, FileRef file, int64_t stamp)
{
    Entry entry = store_copy_entry(store, file.id);
    return !entry.damaged && (entry_is_untouched(&entry, stamp) || file_store_verify(store, file));
}

void file_store_verify_touched(FileStore *store, FileSets sets)
{
    FOR_EACH (set, sets)
        FOR_EACH (file, set->files)
            if (file_store_has(store, *file))
                store_is_sound(store, *file, store_file_stamp(store, file->id));
}

bool file_store_stayed_sound(FileStore *store, FileRef file, int64_t since)
{
    Entry entry = store_copy_entry(store, file.id);
    if (entry_is_as_opened(&entry, watch_era(store->watch, file.id)))
        return entry.damaged_at < since;
    return (is_in_memory(store, file.id) || store_is_sound(store, file, store_file_stamp(store, file.id))) &&
           store_copy_entry(store, file.id).damaged_at < since;
}

void file_store_retry_damaged(FileStore *store, uint64_t id)
{
    Entry entry = store_copy_entry(store, id);
    if (entry.damaged && store_file_stamp(store, id) > entry.verified_at)
        verify(store, (FileRef){.id = id, .bytes = entry.bytes, .checksum = entry.checksum}, true);
}

/* Finding it damaged is what makes the frontend's upkeep replace it. The new copy is verified too, for to map
 * a bad one would only fault again. */
bool file_store_await_repair(void *store, const char *path)
{
    Entry entry = store_copy_entry(store, strtoull(strrchr(path, '/') + 1, NULL, 16));
    FileRef file = {.id = entry.id, .bytes = entry.bytes, .checksum = entry.checksum};
    for (int64_t end = clock_monotonic() + RESCUE_MICROS; clock_monotonic() < end; usleep(RESCUE_POLL_MICROS))
        if (file_store_has(store, file) && !is_in_memory(store, file.id) && file_store_verify(store, file))
            return true;
    log_error("%s failed in the middle of a scan, and no other copy has come", path);
    return false;
}
