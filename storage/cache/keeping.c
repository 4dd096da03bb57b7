/* Keeps bytes that have been verified: on the disk if it will have them, and else in memory. */
#include "sql/base/log.h"
#include "storage/cache/state.h"

/* Decoders may read past a chunk as far as the least footer would reach. */
enum { OVERRUN_BYTES = 256 };

static bool write_to_disk(CachedFile *file, uint64_t offset, Str bytes)
{
    FileCache *cache = file->cache;
    Str footer = segment_footer(file->layout.segment);
    uint64_t room = bytes.length + (file->disk.exists ? 0 : footer.length) + (size_t)4 * DISK_PAGE_BYTES;
    if (file->disk.tampered || !room_reserve(cache, room))
        return false;
    Error err;
    Status status = copy_write(&file->disk, footer, offset, bytes, MAX(clock_wall(), file->kept_until), &err);
    pthread_mutex_lock(&cache->lock);
    cache->reserved -= room;
    file_settle_charge(file);
    bool is_news = status == ERR_IO && !cache->write_failed_at;
    cache->write_failed_at = status == ERR_IO ? clock_monotonic() : 0;
    pthread_mutex_unlock(&cache->lock);
    if (is_news)
        log_warning("the cache takes in nothing for now: %s", err.message);
    return status == OK;
}

const char *range_on_disk(const Range *range)
{
    return (const char *)range->file->disk.mapping.data + range->offset;
}

void range_finish(Range *range, bool on_disk)
{
    range->busy = false;
    range->on_disk = on_disk;
    range->checked_at = clock_monotonic();
    if (on_disk)
        range_place(range, range_on_disk(range));
    if (on_disk && range->pins == 0)
        range_queue(range, clock_wall());
}

void stretch_finish(Stretch stretch, bool on_disk, bool from_vault)
{
    CachedFile *file = stretch.items->file;
    pthread_mutex_lock(&file->cache->lock);
    FOR_EACH (range, stretch) {
        range_finish(range, on_disk);
        range->fresh = from_vault && range->pins == 0;
    }
    file_wake_waiters(file);
    pthread_mutex_unlock(&file->cache->lock);
}

static Status keep_in_memory(Range *range, const char *data, Error *err)
{
    FileCache *cache = range->file->cache;
    Bytes copy;
    TRY(memory_acquire(cache->options.budget, range->bytes + OVERRUN_BYTES, &copy, err));
    memcpy(copy.data, data, range->bytes);
    pthread_mutex_lock(&cache->lock);
    if (range->pins > 0) {
        range_place(range, copy.data);
        range->in_memory = copy;
        copy = (Bytes){0};
    }
    pthread_mutex_unlock(&cache->lock);
    memory_release(cache->options.budget, &copy);
    return OK;
}

Status stretch_keep(Stretch stretch, Str bytes, Error *err)
{
    uint64_t offset = stretch.items->offset;
    bool on_disk = write_to_disk(stretch.items->file, offset, bytes);
    FOR_EACH (range, stretch)
        if (!on_disk)
            TRY(keep_in_memory(range, bytes.data + (range->offset - offset), err));
    stretch_finish(stretch, on_disk, true);
    return OK;
}

/* ---- Opening ---- */

void file_publish_layout(CachedFile *file, FileLayout layout, bool all_coming)
{
    pthread_mutex_lock(&file->cache->lock);
    file->layout = layout;
    file->opening = false;
    FOR_EACH (range, layout.ranges) {
        range->busy = all_coming;
        if (range->on_disk)
            range_queue(range, clock_wall());
    }
    pthread_mutex_unlock(&file->cache->lock);
}

Status file_open_with(CachedFile *file, Str tail, bool from_vault, Error *err)
{
    FileLayout layout;
    TRY(layout_read(file, tail, &layout, err));
    bool whole = tail.length == file->ref.bytes;
    file_publish_layout(file, layout, whole);
    if (!whole)
        write_to_disk(file, 0, STR(""));
    for (Stretch rest = {layout.ranges.items, layout.ranges.count}; whole && rest.count > 0;) {
        Stretch stretch = stretch_take(&rest, WINDOW_BYTES);
        Str bytes = {tail.data + stretch.items->offset, stretch_bytes(stretch)};
        stretch_finish(stretch, write_to_disk(file, stretch.items->offset, bytes), from_vault);
    }
    return OK;
}

void cache_add(FileCache *cache, FileRef ref, Str contents, uint64_t seconds)
{
    pthread_mutex_lock(&cache->lock);
    CachedFile *file = file_enter(cache, ref, seconds);
    bool is_new = !file->opening && !file->layout.segment && !file->disk.exists;
    file->opening |= is_new;
    pthread_mutex_unlock(&cache->lock);
    bool failed = is_new && file_open_with(file, contents, false, &(Error){0}) != OK;
    pthread_mutex_lock(&cache->lock);
    file->opening &= !failed;
    file_wake_waiters(file);
    file_leave(file);
    pthread_mutex_unlock(&cache->lock);
}
