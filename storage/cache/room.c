/* Keeps the cache within its bounds: what goes first, and its going. */
#include "storage/cache/state.h"
#include <stdlib.h>
#include <sys/statvfs.h>

/* Of the disk, left for local tables and for spilling. */
#define DISK_RESERVE_BYTES GIB

/* An open file is a mapping, of which Linux allows a process 65530, and a footer in memory. */
enum { IDLE_FILES_MAX = 16384, FOOTERS_SHARE = 32 };

void range_unqueue(Range *range)
{
    if (range->queue)
        TAILQ_REMOVE(range->queue, range, link);
    range->queue = NULL;
}

static void move_to(RangeQueue *queue, Range *range)
{
    range_unqueue(range);
    range->queue = queue;
    TAILQ_INSERT_TAIL(queue, range, link);
}

void range_queue(Range *range, int64_t used_at)
{
    range->used_at = used_at;
    move_to(&range->file->cache->recency, range);
}

/* Those that have expired were passed over long ago, so they go to the front. */
static void release_expired(FileCache *cache, int64_t now)
{
    cache->first_expiry = INT64_MAX;
    for (Range *range = TAILQ_LAST(&cache->kept, RangeQueue), *before; range; range = before) {
        before = TAILQ_PREV(range, RangeQueue, link);
        if (range->file->kept_until > now) {
            cache->first_expiry = MIN(cache->first_expiry, range->file->kept_until);
            continue;
        }
        range_unqueue(range);
        range->queue = &cache->recency;
        TAILQ_INSERT_HEAD(&cache->recency, range, link);
    }
    cache->first_expiry = MAX(cache->first_expiry, now + MICROS_PER_SECOND); /* this looks at them all */
}

/* The least recently used of those that are not kept in preference, or NULL. */
static Range *oldest_ordinary(FileCache *cache)
{
    int64_t now = clock_wall();
    if (now >= cache->first_expiry)
        release_expired(cache, now);
    Range *range;
    while ((range = TAILQ_FIRST(&cache->recency)) && range->file->kept_until > now) {
        cache->first_expiry = MIN(cache->first_expiry, range->file->kept_until);
        move_to(&cache->kept, range);
    }
    return range;
}

/* ---- These hold `evicting` and `lock`, and let go of the second meanwhile. ---- */

static void delete_dead(FileCache *cache)
{
    for (CachedFile *file; (file = TAILQ_FIRST(&cache->dead));) {
        TAILQ_REMOVE(&cache->dead, file, link);
        pthread_mutex_unlock(&cache->lock);
        layout_free(&file->layout);
        copy_delete(&file->disk);
        copy_destroy(&file->disk);
        pthread_mutex_lock(&cache->lock);
        cache->used -= file->charged;
        free(file->failure);
        free(file);
    }
}

/* A file system that cannot punch holes loses whole files. */
static void punch_out(FileCache *cache, Range *range)
{
    CachedFile *file = range->file;
    range_unqueue(range);
    range_place(range, NULL);
    range->on_disk = false;
    range->busy = true;
    pthread_mutex_unlock(&cache->lock);
    bool punched = copy_punch(&file->disk, range->offset, range->bytes);
    pthread_mutex_lock(&cache->lock);
    range->busy = false;
    file_settle_charge(file);
    file_wake_waiters(file);
    if (!punched)
        file_retire(file);
}

static void evict(FileCache *cache, Range *range)
{
    if (range == &range->file->whole)
        file_retire(range->file);
    else
        punch_out(cache, range);
    delete_dead(cache);
}

static bool make_room(FileCache *cache, uint64_t bytes)
{
    delete_dead(cache);
    while (cache->used + cache->reserved + bytes > cache->limit) {
        Range *victim = oldest_ordinary(cache);
        victim = victim ? victim : TAILQ_FIRST(&cache->kept);
        if (!victim)
            return false;
        evict(cache, victim);
    }
    return true;
}

static void evict_unused(FileCache *cache, int64_t since)
{
    for (Range *range; (range = oldest_ordinary(cache)) && range->used_at < since;)
        evict(cache, range);
}

/* Its copy stays, and is from now on evicted as a whole. */
static void close_file(FileCache *cache, CachedFile *file)
{
    TAILQ_REMOVE(&cache->idle, file, link);
    cache->idle_count--;
    FOR_EACH (range, file->layout.ranges)
        range_unqueue(range);
    FileLayout layout = file->layout;
    file->layout = (FileLayout){0};
    file->opening = true; /* so that nobody does, before it is unmapped */
    pthread_mutex_unlock(&cache->lock);
    layout_free(&layout);
    copy_close(&file->disk);
    pthread_mutex_lock(&cache->lock);
    file->opening = false;
    file_wake_waiters(file);
    if (!file->disk.exists && file->users == 0)
        file_retire(file);
}

static void close_spare_files(FileCache *cache)
{
    size_t allowance = budget_limit(&cache->footers) / FOOTERS_SHARE;
    while (cache->idle_count > (cache->footers.used > allowance ? 0 : IDLE_FILES_MAX))
        close_file(cache, TAILQ_FIRST(&cache->idle));
}

/* ---- Without the locks ---- */

static void lock_both(FileCache *cache)
{
    pthread_mutex_lock(&cache->evicting);
    pthread_mutex_lock(&cache->lock);
}

static void unlock_both(FileCache *cache)
{
    pthread_mutex_unlock(&cache->lock);
    pthread_mutex_unlock(&cache->evicting);
}

bool room_reserve(FileCache *cache, uint64_t bytes)
{
    lock_both(cache);
    bool fits = bytes <= cache->limit && make_room(cache, bytes);
    cache->reserved += fits ? bytes : 0;
    unlock_both(cache);
    return fits;
}

void room_sweep(FileCache *cache)
{
    lock_both(cache);
    delete_dead(cache);
    unlock_both(cache);
}

void cache_tidy(FileCache *cache)
{
    CacheOptions *options = &cache->options;
    struct statvfs disk;
    bool measured = statvfs(options->directory, &disk) == 0;
    lock_both(cache);
    if (measured) {
        uint64_t most = cache->used + (uint64_t)disk.f_bavail * disk.f_frsize;
        options->limit = options->limit ? options->limit : most / 2;
        cache->limit = MIN(options->limit, most - MIN(most / 2, DISK_RESERVE_BYTES));
    }
    make_room(cache, 0);
    if (options->idle_micros)
        evict_unused(cache, clock_wall() - options->idle_micros);
    close_spare_files(cache);
    unlock_both(cache);
}
