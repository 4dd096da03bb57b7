#include "storage/cache/state.h"
#include <stdlib.h>

/* Reads that nobody waits for yet come after those that somebody does. */
#define AHEAD_AGE_MICROS (100 * MICROS_PER_MILLI)

/* More than this share of the cache might be evicted before it is wanted. */
enum { AHEAD_SHARE = 8 };
#define WRITE_TROUBLE_MICROS (5 * MICROS_PER_SECOND)

/* ---- Waiting, with the lock ---- */

static void stop_waiting(Waiter *waiter)
{
    if (waiter->waker)
        LIST_REMOVE(waiter, link);
    waiter->waker = NULL;
}

static void wait_for(CachedFile *file, Waiter *waiter, Waker *waker)
{
    waiter->waker = waker;
    LIST_INSERT_HEAD(&file->waiters, waiter, link);
}

/* A visit does not ask again for a file that has failed during it: the vault has done its retrying. */
static Status check_no_failure(const Visit *visit, const CachedFile *file, Error *err)
{
    if (file->failed_at < visit->began)
        return OK;
    *err = *file->failure;
    return err->status;
}

/* ---- Visits ---- */

static Visit *visit_new(FileCache *cache, int64_t age)
{
    Visit *visit = heap_new(sizeof *visit);
    *visit = (Visit){.cache = cache, .began = clock_monotonic(), .age = age, .references = 1};
    return visit;
}

static void add_file(Visit *visit, FileRef ref, uint64_t keep_seconds)
{
    if (id_map_get(&visit->by_id, ref.id))
        return;
    Visited *visited = arena_new(&visit->arena, Visited);
    visited->ref = ref;
    pthread_mutex_lock(&visit->cache->lock);
    visited->file = file_enter(visit->cache, ref, keep_seconds);
    pthread_mutex_unlock(&visit->cache->lock);
    LIST_PUSH(&visit->arena, &visit->files, visited);
    id_map_put(&visit->by_id, ref.id, visited);
}

Visit *visit_begin(FileCache *cache, FileSets sets, int64_t age)
{
    Visit *visit = NULL;
    FOR_EACH (set, sets)
        FOR_EACH (file, set->files) {
            if (!file->place.vault)
                continue;
            visit = visit ? visit : visit_new(cache, age);
            add_file(visit, *file, set->cache_seconds);
        }
    return visit;
}

void visit_unreference(Visit *visit)
{
    if (--visit->references > 0)
        return;
    id_map_free(&visit->by_id);
    arena_free(&visit->arena);
    free(visit);
}

void visit_finish(Visit *visit)
{
    if (!visit)
        return;
    FileCache *cache = visit->cache;
    visit->ended = true;
    pthread_mutex_lock(&cache->lock);
    stop_waiting(&visit->waiter);
    FOR_EACH (visited, visit->files)
        file_leave((*visited)->file);
    visit_unreference(visit);
    pthread_mutex_unlock(&cache->lock);
}

static int by_place(const void *a, const void *b)
{
    ObjectPlace left = (*(Visited *const *)a)->ref.place, right = (*(Visited *const *)b)->ref.place;
    if (left.object != right.object)
        return left.object < right.object ? -1 : 1;
    return (left.offset > right.offset) - (left.offset < right.offset);
}

static void pass_open_files(Visit *visit)
{
    while (visit->open < visit->files.count && visit->files.items[visit->open]->file->layout.segment)
        visit->open++;
}

/* With the lock. In order of place, so that small files find their neighbours. */
static Status open_files(Visit *visit, Waker *waker, Error *err)
{
    enum { OPENING_MAX = 512 };
    if (!visit->sorted)
        qsort(visit->files.items + visit->open, visit->files.count - visit->open, sizeof(Visited *),
              by_place);
    visit->sorted = true;
    pass_open_files(visit);
    Visited **closed = visit->files.items + visit->open;
    TRY(check_no_failure(visit, closed[0]->file, err));
    wait_for(closed[0]->file, &visit->waiter, waker);
    if (visit->asked < visit->open + OPENING_MAX / 2)
        visit->asked = MIN(visit->files.count, visit->open + OPENING_MAX);
    reads_open(visit, closed, visit->asked - visit->open);
    return OK;
}

Status visit_await(Visit *visit, Waker *waker, bool *ready, Error *err)
{
    Status status = OK;
    pthread_mutex_lock(&visit->cache->lock);
    stop_waiting(&visit->waiter);
    pass_open_files(visit);
    *ready = visit->open == visit->files.count;
    if (!*ready && waker)
        status = open_files(visit, waker, err);
    pthread_mutex_unlock(&visit->cache->lock);
    return status;
}

void visit_catch_up(Visit *visit)
{
    watch_catch_up(visit->cache->watch);
}

static bool is_untouched(CachedFile *file)
{
    uint64_t era = watch_era(file->cache->watch, file->ref.id);
    if (era != file->looked_era && copy_is_untouched(&file->disk))
        file->looked_era = era;
    return !file->disk.tampered;
}

Status visit_segment(Visit *visit, FileRef file, Segment **out, Error *err)
{
    Visited *visited = visit ? id_map_get(&visit->by_id, file.id) : NULL;
    if (!visited)
        return fail(err, ERR_PROTOCOL, "file %016" PRIx64 " is not among those of its order", file.id);
    visited->believed |= is_untouched(visited->file);
    *out = segment_retain(visited->file->layout.segment);
    return OK;
}

Status visit_check_stayed_sound(Visit *visit, FileRef file, Error *err)
{
    Visited *visited = id_map_get(&visit->by_id, file.id);
    return visited->believed && !is_untouched(visited->file)
               ? fail(err, ERR_UNAVAILABLE, "%s was changed while it was being read",
                      visited->file->disk.path)
               : OK;
}

uint64_t visit_take_bytes_read(Visit *visit)
{
    return visit->bytes_read ? atomic_exchange(&visit->bytes_read, 0) : 0;
}

uint64_t visit_room_ahead(Visit *visit)
{
    FileCache *cache = visit->cache;
    pthread_mutex_lock(&cache->lock);
    bool failing =
        cache->write_failed_at && clock_monotonic() - cache->write_failed_at < WRITE_TROUBLE_MICROS;
    uint64_t room = failing ? 0 : cache->limit / AHEAD_SHARE;
    pthread_mutex_unlock(&cache->lock);
    return room;
}

/* ---- Leases ---- */

static void add_range(Lease *lease, Range *range)
{
    if (lease->ranges.count > 0 && lease->ranges.items[lease->ranges.count - 1] == range)
        return;
    LIST_PUSH(lease->arena, &lease->ranges, range);
    lease->bytes += range->bytes;
}

static FileLayout *layout_of(const Segment *segment)
{
    CachedFile *file = segment ? segment_supplier(segment) : NULL;
    return file ? &file->layout : NULL;
}

static void add_chunks(Lease *lease, const SegmentColumn *column, uint32_t first, uint32_t end)
{
    FileLayout *layout = layout_of(column->segment);
    if (!layout || column->blanks)
        return;
    const uint32_t *numbers =
        layout->range_of_chunk + (column->chunks - segment_chunks(layout->segment).items);
    for (uint32_t chunk = first; chunk < end; chunk++)
        add_range(lease, &layout->ranges.items[numbers[chunk]]);
}

void lease_add_group(Lease *lease, const SegmentColumn *column, uint32_t group)
{
    if (column)
        add_chunks(lease, column, group, group + 1);
}

void lease_add_dictionary(Lease *lease, const SegmentColumn *column)
{
    if (!column)
        return;
    uint32_t rows = (uint32_t)segment_rows(column->segment);
    add_chunks(lease, column, groups_for(rows), column_chunk_count(column->header, rows));
}

void lease_add_column(Lease *lease, const SegmentColumn *column)
{
    if (column)
        add_chunks(lease, column, 0,
                   column_chunk_count(column->header, (uint32_t)segment_rows(column->segment)));
}

void lease_add_file(Lease *lease, uint64_t id)
{
    lease_add_part(lease, (FileRange){id, 0, UINT64_MAX}, UINT64_MAX, &(size_t){0});
}

bool lease_add_part(Lease *lease, FileRange part, uint64_t bytes, size_t *next)
{
    const Visited *visited = lease->visit ? id_map_get(&lease->visit->by_id, part.file) : NULL;
    for (; visited && *next < visited->file->layout.ranges.count; ++*next) {
        Range *range = &visited->file->layout.ranges.items[*next];
        if (lease->bytes >= bytes)
            return true;
        if (range->offset >= part.offset && range->offset - part.offset + range->bytes <= part.bytes)
            add_range(lease, range);
    }
    return false;
}

/* With the lock. */
static bool pin_and_look(Lease *lease)
{
    _Atomic uint64_t *work = lease->visit->cache->options.work;
    for (; lease->pinned < lease->ranges.count; lease->pinned++) {
        Range *range = lease->ranges.items[lease->pinned];
        work[range->on_disk && !range->fresh ? WORK_CACHE_HITS : WORK_CACHE_MISSES]++;
        range_unqueue(range);
        range->pins++;
        range->fresh = false;
    }
    int64_t now = clock_monotonic();
    while (lease->usable < lease->ranges.count && range_is_usable(lease->ranges.items[lease->usable], now))
        lease->usable++;
    return lease->usable == lease->ranges.count;
}

/* With the lock. */
static Status fill_ranges(Lease *lease, Waker *waker, Error *err)
{
    Range **lacking = lease->ranges.items + lease->usable;
    if (!range_is_on_disk(*lacking))
        TRY(check_no_failure(lease->visit, (*lacking)->file, err));
    wait_for((*lacking)->file, &lease->waiter, waker);
    reads_fill(lease->visit, lacking, lease->ranges.count - lease->usable, lease->visit->age);
    return OK;
}

Status lease_await(Lease *lease, Waker *waker, bool *ready, Error *err)
{
    *ready = lease->usable == lease->ranges.count;
    if (*ready)
        return OK;
    Visit *visit = lease->visit;
    Status status = OK;
    pthread_mutex_lock(&visit->cache->lock);
    stop_waiting(&lease->waiter);
    *ready = pin_and_look(lease);
    if (!*ready && waker)
        status = fill_ranges(lease, waker, err);
    pthread_mutex_unlock(&visit->cache->lock);
    return status;
}

bool lease_try(Lease *lease)
{
    bool ready;
    return lease_await(lease, NULL, &ready, NULL) == OK && ready;
}

void lease_keep_lacking(Lease *lease)
{
    size_t kept = 0;
    int64_t now = clock_monotonic();
    pthread_mutex_lock(&lease->visit->cache->lock);
    FOR_EACH (range, lease->ranges)
        if (range_needs_read(*range, now))
            lease->ranges.items[kept++] = *range;
        else
            lease->bytes -= (*range)->bytes;
    pthread_mutex_unlock(&lease->visit->cache->lock);
    lease->ranges.count = kept;
}

void lease_read_ahead(Lease *lease)
{
    Visit *visit = lease->visit;
    if (lease->ranges.count > 0) {
        pthread_mutex_lock(&visit->cache->lock);
        reads_fill(visit, lease->ranges.items, lease->ranges.count, visit->age + AHEAD_AGE_MICROS);
        pthread_mutex_unlock(&visit->cache->lock);
    }
    lease_release(lease);
}

static void unpin(Range *range, int64_t now)
{
    if (--range->pins > 0)
        return;
    if (range->in_memory.data) {
        range_place(range, NULL);
        memory_release(range->file->cache->options.budget, &range->in_memory);
    }
    if (range->on_disk && !range->busy)
        range_queue(range, now);
}

void lease_release(Lease *lease)
{
    if (lease->pinned > 0) {
        FileCache *cache = lease->visit->cache;
        int64_t now = clock_wall();
        pthread_mutex_lock(&cache->lock);
        stop_waiting(&lease->waiter);
        for (size_t i = 0; i < lease->pinned; i++)
            unpin(lease->ranges.items[i], now);
        pthread_mutex_unlock(&cache->lock);
    }
    lease->ranges.count = lease->bytes = lease->pinned = lease->usable = 0;
}
