/* Brings footers and ranges within reach. What is on the disk is checked on the disk pool, so that it never
 * waits behind a vault. If that fails, a waiter finds it absent and asks the vault. */
#include "sql/base/interrupt.h"
#include "storage/cache/state.h"
#include "storage/segment/writer.h"
#include <stdlib.h>

/* As in the store: the kernel may read a page again from a disk that has decayed. */
#define TRUST_MICROS (600 * MICROS_PER_SECOND)

/* Neighbours share a request, and so do ranges with a gap that costs less than another. */
#define GAP_BYTES_MAX (256 * KIB)
#define STRETCH_BYTES_MAX (16 * MIB)
#define SMALL_FILES_BYTES_MAX (4 * MIB) /* these are held in memory together */

/* A guess at a large file's footer, which is nearly always enough. */
#define TAIL_BYTES_MIN (8 * KIB)
enum { TAIL_SHARE = 512 };

typedef struct Read Read;
typedef Status ReadWork(Read *read, Error *err);

/* It fills a stretch of one file, or opens one, or opens small ones that are neighbours in an object. */
struct Read {
    Task task;
    ReadWork *work;
    Visit *visit;
    Arena arena;
    int64_t queued_at; /* for a vault; otherwise 0 */
    Stretch stretch;   /* what is still to be filled */
    size_t count;
    Visited files[];
};

static uint64_t tail_bytes(FileRef file)
{
    return TAIL_BYTES_MIN + file.bytes / TAIL_SHARE;
}

static Vaults *vaults_of(const Read *read)
{
    return read->visit->cache->options.vaults;
}

/* `offset` is from the start of its first file. */
static Status fetch(Read *read, uint64_t offset, uint64_t size, Str *out, Error *err)
{
    Bytes into;
    TRY(interrupt_check(err));
    TRY(arena_bytes(&read->arena, size, &into, err));
    *out = (Str){into.data, size};
    return vaults_read(vaults_of(read), STR(""), read->files->ref,
                       (VaultRange){.offset = offset, .into = into}, err);
}

static Status open_with_tail(const Read *read, const Visited *visited, Str tail, Error *err)
{
    FileRef ref = visited->ref;
    bool sound = tail.length < ref.bytes || hash_bytes(tail.data, tail.length) == ref.checksum;
    Status status = sound ? file_open_with(visited->file, tail, true, err) : ERR_CORRUPT;
    return status == ERR_CORRUPT ? vaults_blame(vaults_of(read), STR(""), ref, err) : status;
}

static Status open_large_file(Read *read, Error *err)
{
    uint64_t size = read->files->ref.bytes, guess = tail_bytes(read->files->ref);
    Str tail;
    TRY(fetch(read, size - guess, guess, &tail, err));
    uint64_t needed = MIN(footer_bytes_of(tail), size);
    if (needed > guess)
        TRY(fetch(read, size - needed, needed, &tail, err));
    return open_with_tail(read, read->files, tail, err);
}

static uint64_t span_of(FileRef first, FileRef last)
{
    return last.place.offset + last.bytes - first.place.offset;
}

static Status open_small_files(Read *read, Error *err)
{
    FileRef first = read->files->ref;
    Str bytes;
    TRY(fetch(read, 0, span_of(first, read->files[read->count - 1].ref), &bytes, err));
    for (const Visited *visited = read->files; visited < read->files + read->count; visited++) {
        size_t end = span_of(first, visited->ref);
        TRY(open_with_tail(read, visited, str_slice(bytes, end - visited->ref.bytes, end), err));
    }
    return OK;
}

static void find_ranges_on_disk(Read *read, FileLayout *layout)
{
    FileRanges extents = {0};
    copy_list_extents(read->files->file->disk.path, read->files->ref.id, &read->arena, &extents);
    Range *range = layout->ranges.items, *end = range + layout->ranges.count;
    FOR_EACH (extent, extents)
        for (; range < end && range->offset + range->bytes <= extent->offset + extent->bytes; range++)
            range->on_disk = range->offset >= extent->offset;
}

static Status open_from_disk(Read *read, Error *err)
{
    CachedFile *file = read->files->file;
    FileLayout layout;
    Str footer;
    if (copy_open(&file->disk, &read->arena, &footer, err) != OK ||
        file->disk.mapping.size != read->files->ref.bytes || layout_read(file, footer, &layout, err) != OK) {
        copy_delete(&file->disk);
        return fail(err, ERR_CANCELLED, "it is to be read from its vault");
    }
    find_ranges_on_disk(read, &layout);
    file_publish_layout(file, layout, false);
    return OK;
}

static Status fill_from_vault(Read *read, Error *err)
{
    TRY(interrupt_check(err));
    return stretch_fetch(&read->stretch, read->files->ref, &read->arena, err);
}

static Status check_on_disk(Read *read, Error *err)
{
    (void)err;
    FOR_EACH (range, read->stretch) {
        const char *data = range_on_disk(range);
        stretch_finish((Stretch){range, 1},
                       mapping_is_readable(data, range->bytes) && range_is_intact(range, data), false);
    }
    return OK;
}

/* With the lock. A read that was abandoned is no failure: whoever still waits for it starts another. */
static void note_failure(const Read *read, CachedFile *file, const Error *error)
{
    if (read->stretch.count == 0 && file->layout.segment)
        return; /* the fault was a neighbour's */
    file->opening = false;
    FOR_EACH (range, read->stretch)
        range_finish(range, false);
    if (error->status == ERR_CANCELLED || read->visit->ended)
        return;
    file->failure = file->failure ? file->failure : heap_new(sizeof *file->failure);
    *file->failure = *error;
    file->failure->status = error->status == ERR_MEMORY ? ERR_MEMORY : ERR_VAULT;
    file->failed_at = clock_monotonic();
}

static void run_read(Task *task)
{
    Read *read = CONTAINER_OF(task, Read, task);
    FileCache *cache = read->visit->cache;
    Error err;
    interrupt_watch(&read->visit->ended);
    vault_note_queued(read->queued_at);
    Status status = read->work(read, &err);
    interrupt_watch(NULL);
    arena_free(&read->arena);

    pthread_mutex_lock(&cache->lock);
    for (const Visited *visited = read->files; visited < read->files + read->count; visited++) {
        if (status != OK)
            note_failure(read, visited->file, &err);
        file_settle_charge(visited->file);
        file_wake_waiters(visited->file);
        file_leave(visited->file);
    }
    visit_unreference(read->visit);
    pthread_mutex_unlock(&cache->lock);
    free(read);
}

/* ---- Starting them, with the lock ---- */

static Read *read_new(Visit *visit, Visited *const *files, size_t count, int64_t age)
{
    Read *read = heap_new(sizeof *read + count * sizeof(Visited));
    *read = (Read){.task = {.run = run_read, .age = age},
                   .visit = visit,
                   .arena = arena_make(visit->cache->options.budget),
                   .count = count};
    visit->references++;
    for (size_t i = 0; i < count; i++) {
        read->files[i] = (Visited){.file = files[i]->file, .ref = files[i]->ref};
        files[i]->file->users++;
    }
    return read;
}

static void start_on_disk(Read *read, ReadWork *work)
{
    read->work = work;
    scheduler_submit(read->visit->cache->options.disk, &read->task);
}

static void start_on_vault(Read *read, ReadWork *work, uint64_t bytes)
{
    read->work = work;
    read->queued_at = clock_monotonic();
    read->visit->bytes_read += bytes;
    read->task.share = vaults_share(vaults_of(read), read->files->ref.place.vault, false);
    scheduler_submit(vaults_pool(vaults_of(read)), &read->task);
}

static bool needs_opening(const CachedFile *file)
{
    return !file->opening && !file->layout.segment;
}

static bool is_small_and_absent(const Visited *visited)
{
    return visited->ref.bytes <= SMALL_FILE_BYTES && needs_opening(visited->file) &&
           !visited->file->disk.exists;
}

/* How many of the files can share the first one's request. */
static size_t count_neighbours(Visited *const *files, size_t count)
{
    FileRef first = files[0]->ref;
    size_t taken = 1;
    for (; taken < count && is_small_and_absent(files[0]) && is_small_and_absent(files[taken]); taken++) {
        FileRef last = files[taken - 1]->ref, next = files[taken]->ref;
        if (next.place.vault != first.place.vault || next.place.object != first.place.object ||
            next.place.offset - (last.place.offset + last.bytes) > GAP_BYTES_MAX ||
            span_of(first, next) > SMALL_FILES_BYTES_MAX)
            break;
    }
    return taken;
}

void reads_open(Visit *visit, Visited *const *files, size_t count)
{
    for (size_t taken; count > 0; files += taken, count -= taken) {
        taken = count_neighbours(files, count);
        if (!needs_opening(files[0]->file))
            continue;
        for (size_t i = 0; i < taken; i++)
            files[i]->file->opening = true;
        Read *read = read_new(visit, files, taken, visit->age);
        FileRef first = files[0]->ref;
        if (files[0]->file->disk.exists)
            start_on_disk(read, open_from_disk);
        else if (first.bytes <= SMALL_FILE_BYTES)
            start_on_vault(read, open_small_files, span_of(first, files[taken - 1]->ref));
        else
            start_on_vault(read, open_large_file, tail_bytes(first));
    }
}

bool range_is_on_disk(const Range *range)
{
    return range->on_disk && !range->file->disk.tampered;
}

bool range_is_usable(const Range *range, int64_t now)
{
    return range->in_memory.data ||
           (range_is_on_disk(range) && range->checked_at && now - range->checked_at < TRUST_MICROS);
}

bool range_needs_read(const Range *range, int64_t now)
{
    return !range->busy && !range_is_usable(range, now);
}

/* Whether `wanted`, and all between, can come with the stretch. */
static bool can_extend(Stretch stretch, const Range *wanted, int64_t now)
{
    const Range *first = stretch.items;
    if (wanted->file != first->file || wanted->offset + wanted->bytes - first->offset > STRETCH_BYTES_MAX ||
        wanted->offset > first->offset + stretch_bytes(stretch) + GAP_BYTES_MAX)
        return false;
    for (const Range *range = first + stretch.count; range <= wanted; range++)
        if (!range_needs_read(range, now) || range_is_on_disk(range) != range_is_on_disk(first))
            return false;
    return true;
}

static int by_address(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t) * (Range *const *)a, right = (uintptr_t) * (Range *const *)b;
    return (left > right) - (left < right);
}

static void start_fill(Visit *visit, Stretch stretch, int64_t age)
{
    Visited *visited = id_map_get(&visit->by_id, stretch.items->file->ref.id);
    Read *read = read_new(visit, &visited, 1, age);
    read->stretch = stretch;
    FOR_EACH (range, stretch) {
        range_unqueue(range);
        range->busy = true;
    }
    if (range_is_on_disk(stretch.items))
        start_on_disk(read, check_on_disk);
    else
        start_on_vault(read, fill_from_vault, stretch_bytes(stretch));
}

void reads_fill(Visit *visit, Range **ranges, size_t count, int64_t age)
{
    int64_t now = clock_monotonic();
    qsort(ranges, count, sizeof(Range *), by_address);
    for (size_t i = 0; i < count;) {
        Stretch stretch = {ranges[i++], 1};
        if (!range_needs_read(stretch.items, now))
            continue;
        for (; i < count && can_extend(stretch, ranges[i], now); i++)
            stretch.count = (size_t)(ranges[i] - stretch.items) + 1;
        start_fill(visit, stretch, age);
    }
}
