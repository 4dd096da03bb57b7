/* Brings footers and ranges within reach. What is on the disk is checked on the disk pool, so that it never
 * waits behind a vault. A task that cannot do its part leaves things so that a waiter starts the right one.
 */
#include "sql/base/interrupt.h"
#include "sql/base/log.h"
#include "storage/cache/state.h"
#include "storage/segment/writer.h"
#include <stdlib.h>

/* As in the store: the kernel may read a page again from a disk that has decayed. */
#define TRUST_MICROS (600 * MICROS_PER_SECOND)

/* Neighbours share a request up to this size, and so do ranges with a gap that costs less than another. */
#define READ_BYTES_MAX (4 * MIB)
#define GAP_BYTES_MAX (64 * KIB)

/* A guess at a footer's size, which is nearly always enough. */
#define TAIL_BYTES_MIN (8 * KIB)
enum { TAIL_SHARE = 512 };

/* Decoders may read past a chunk as far as the least footer would reach. */
enum { OVERRUN_BYTES = 256 };

/* Neighbours, in one file. */
typedef struct {
    Range *items;
    size_t count;
} Stretch;

static uint64_t stretch_bytes(Stretch stretch)
{
    const Range *last = &stretch.items[stretch.count - 1];
    return last->offset + last->bytes - stretch.items[0].offset;
}

/* ---- Keeping what has come. Without the lock, and for ranges that the caller has made busy. ---- */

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

static const char *place_on_disk(const Range *range)
{
    return (const char *)range->file->disk.mapping.data + range->offset;
}

/* With the lock. */
static void finish_range(Range *range, bool on_disk)
{
    range->busy = false;
    range->on_disk = on_disk;
    range->checked_at = clock_monotonic();
    if (on_disk)
        range_place(range, place_on_disk(range));
    if (on_disk && range->pins == 0)
        range_queue(range, clock_wall());
}

static void finish_stretch(Stretch stretch, bool on_disk, bool from_vault)
{
    CachedFile *file = stretch.items->file;
    pthread_mutex_lock(&file->cache->lock);
    FOR_EACH (range, stretch) {
        finish_range(range, on_disk);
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

/* ---- Opening ---- */

static void publish_layout(CachedFile *file, FileLayout layout, bool all_coming)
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

/* `tail` is either the whole file, which has been verified, or only has its footer. */
static Status open_with(CachedFile *file, Str tail, bool from_vault, Error *err)
{
    FileLayout layout;
    TRY(layout_read(file, tail, &layout, err));
    bool whole = tail.length == file->ref.bytes;
    publish_layout(file, layout, whole);
    if (!whole)
        write_to_disk(file, 0, STR(""));
    for (Range *next = layout.ranges.items, *end = next + layout.ranges.count; whole && next < end;) {
        Stretch stretch = {next++, 1};
        for (; next < end && stretch_bytes(stretch) < READ_BYTES_MAX; next++)
            stretch.count++;
        Str bytes = {tail.data + stretch.items->offset, stretch_bytes(stretch)};
        finish_stretch(stretch, write_to_disk(file, stretch.items->offset, bytes), from_vault);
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
    bool failed = is_new && open_with(file, contents, false, &(Error){0}) != OK;
    pthread_mutex_lock(&cache->lock);
    file->opening &= !failed;
    file_wake_waiters(file);
    file_leave(file);
    pthread_mutex_unlock(&cache->lock);
}

/* ---- Tasks ---- */

typedef struct Read {
    Task task;
    Status (*work)(struct Read *read, Error *err);
    Visit *visit;
    CachedFile *file;
    FileRef ref;
    Stretch stretch; /* none, to open the file */
    Arena arena;
} Read;

static uint64_t tail_bytes(FileRef file)
{
    return file.bytes <= SMALL_FILE_BYTES ? file.bytes : TAIL_BYTES_MIN + file.bytes / TAIL_SHARE;
}

static Status fetch(Read *read, uint64_t offset, uint64_t size, Str *out, Error *err)
{
    Vaults *vaults = read->file->cache->options.vaults;
    Bytes into;
    TRY(interrupt_check(err));
    TRY(arena_bytes(&read->arena, size, &into, err));
    *out = (Str){into.data, size};
    return size == read->ref.bytes ? vaults_read_files(vaults, STR(""), &read->ref, 1, into.data, err)
                                   : vaults_read(vaults, STR(""), read->ref, offset, into, err);
}

static Status blame_vault(const Read *read, Error *err)
{
    return vaults_blame(read->file->cache->options.vaults, STR(""), read->ref, err);
}

static Status open_from_vault(Read *read, Error *err)
{
    uint64_t size = read->ref.bytes, guess = tail_bytes(read->ref);
    Str tail;
    TRY(fetch(read, size - guess, guess, &tail, err));
    uint64_t needed = MIN(footer_bytes_of(tail), size);
    if (needed > guess)
        TRY(fetch(read, size - needed, needed, &tail, err));
    Status status = open_with(read->file, tail, true, err);
    return status == ERR_CORRUPT ? blame_vault(read, err) : status;
}

static void find_ranges_on_disk(Read *read, FileLayout *layout)
{
    FileRanges extents = {0};
    copy_list_extents(read->file->disk.path, read->ref.id, &read->arena, &extents);
    Range *range = layout->ranges.items, *end = range + layout->ranges.count;
    FOR_EACH (extent, extents)
        for (; range < end && range->offset + range->bytes <= extent->offset + extent->bytes; range++)
            range->on_disk = range->offset >= extent->offset;
}

static Status open_from_disk(Read *read, Error *err)
{
    CachedFile *file = read->file;
    FileLayout layout;
    Str footer;
    if (copy_open(&file->disk, &read->arena, &footer, err) != OK ||
        file->disk.mapping.size != read->ref.bytes || layout_read(file, footer, &layout, err) != OK) {
        copy_delete(&file->disk);
        return fail(err, ERR_CANCELLED, "it is to be read from its vault");
    }
    find_ranges_on_disk(read, &layout);
    publish_layout(file, layout, false);
    return OK;
}

static Status fill_from_vault(Read *read, Error *err)
{
    uint64_t offset = read->stretch.items->offset;
    Str bytes;
    TRY(fetch(read, offset, stretch_bytes(read->stretch), &bytes, err));
    FOR_EACH (range, read->stretch)
        if (!range_is_intact(range, bytes.data + (range->offset - offset)))
            return blame_vault(read, err);
    bool on_disk = write_to_disk(read->file, offset, bytes);
    FOR_EACH (range, read->stretch)
        if (!on_disk)
            TRY(keep_in_memory(range, bytes.data + (range->offset - offset), err));
    finish_stretch(read->stretch, on_disk, true);
    return OK;
}

static Status check_on_disk(Read *read, Error *err)
{
    (void)err;
    FOR_EACH (range, read->stretch) {
        const char *data = place_on_disk(range);
        finish_stretch((Stretch){range, 1},
                       mapping_is_readable(data, range->bytes) && range_is_intact(range, data), false);
    }
    return OK;
}

/* With the lock. A read that was abandoned is no failure: whoever still waits for it starts another. */
static void note_failure(const Read *read, const Error *error)
{
    CachedFile *file = read->file;
    file->opening &= read->stretch.count > 0;
    FOR_EACH (range, read->stretch)
        finish_range(range, false);
    if (error->status == ERR_CANCELLED || read->visit->ended)
        return;
    file->failure = file->failure ? file->failure : heap_new(sizeof *file->failure);
    *file->failure = *error;
    file->failure->status = error->status == ERR_MEMORY ? ERR_MEMORY : ERR_INVALID;
    file->failed_at = clock_monotonic();
}

static void run_read(Task *task)
{
    Read *read = CONTAINER_OF(task, Read, task);
    FileCache *cache = read->file->cache;
    Error err;
    interrupt_watch(&read->visit->ended);
    Status status = read->work(read, &err);
    interrupt_watch(NULL);
    arena_free(&read->arena);

    pthread_mutex_lock(&cache->lock);
    if (status != OK)
        note_failure(read, &err);
    file_settle_charge(read->file);
    file_wake_waiters(read->file);
    file_leave(read->file);
    visit_unreference(read->visit);
    pthread_mutex_unlock(&cache->lock);
    free(read);
}

/* ---- Starting them, with the lock ---- */

static void start_read(Visit *visit, CachedFile *file, Stretch stretch, bool from_disk, int64_t age)
{
    const CacheOptions *options = &file->cache->options;
    Read *read = heap_new(sizeof *read);
    *read = (Read){.task = {.run = run_read, .age = age},
                   .visit = visit,
                   .file = file,
                   .ref = file->ref,
                   .stretch = stretch,
                   .arena = arena_make(options->budget)};
    visit->references++;
    file->users++;
    if (from_disk) {
        read->work = stretch.count ? check_on_disk : open_from_disk;
        scheduler_submit(options->disk, &read->task);
        return;
    }
    visit->bytes_read += stretch.count ? stretch_bytes(stretch) : tail_bytes(file->ref);
    read->work = stretch.count ? fill_from_vault : open_from_vault;
    read->task.share = vaults_share(options->vaults, file->ref.place.vault, false);
    scheduler_submit(vaults_pool(options->vaults), &read->task);
}

void reads_open(Visit *visit, CachedFile *file)
{
    if (file->opening || file->layout.segment)
        return;
    file->opening = true;
    start_read(visit, file, (Stretch){0}, file->disk.exists, visit->age);
}

static bool is_on_disk(const Range *range)
{
    return range->on_disk && !range->file->disk.tampered;
}

bool range_is_usable(const Range *range, int64_t now)
{
    return range->in_memory.data ||
           (is_on_disk(range) && range->checked_at && now - range->checked_at < TRUST_MICROS);
}

static bool needs_read(const Range *range, int64_t now)
{
    return !range->busy && !range_is_usable(range, now);
}

/* Whether `wanted`, and all between, can come with the stretch. */
static bool can_extend(Stretch stretch, const Range *wanted, int64_t now)
{
    const Range *first = stretch.items;
    if (wanted->file != first->file || wanted->offset + wanted->bytes - first->offset > READ_BYTES_MAX ||
        wanted->offset > first->offset + stretch_bytes(stretch) + GAP_BYTES_MAX)
        return false;
    for (const Range *range = first + stretch.count; range <= wanted; range++)
        if (!needs_read(range, now) || is_on_disk(range) != is_on_disk(first))
            return false;
    return true;
}

static int by_address(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t) * (Range *const *)a, right = (uintptr_t) * (Range *const *)b;
    return (left > right) - (left < right);
}

void reads_fill(Visit *visit, Range **ranges, size_t count, int64_t age)
{
    int64_t now = clock_monotonic();
    qsort(ranges, count, sizeof(Range *), by_address);
    for (size_t i = 0; i < count;) {
        Stretch stretch = {ranges[i++], 1};
        if (!needs_read(stretch.items, now))
            continue;
        for (; i < count && can_extend(stretch, ranges[i], now); i++)
            stretch.count = (size_t)(ranges[i] - stretch.items) + 1;
        FOR_EACH (range, stretch) {
            range_unqueue(range);
            range->busy = true;
        }
        start_read(visit, stretch.items->file, stretch, is_on_disk(stretch.items), age);
    }
}
