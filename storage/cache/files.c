/* The life of a cached file: in use, at rest, and retired. All with the cache's lock held. */
#include "sql/base/hash.h"
#include "storage/cache/state.h"
#include <stdlib.h>

#define KEEP_SECONDS_MAX (UINT64_C(100) * 366 * 86400)

/* A StandIn (mapping.h), for a copy that fails under its readers: the whole file, in memory. */
static int fetch_stand_in(Mapping *mapping)
{
    CachedFile *file = CONTAINER_OF(mapping, CachedFile, disk.mapping);
    size_t size = file->ref.bytes;
    int fd = memfd_create("cached", MFD_CLOEXEC);
    void *data =
        ftruncate(fd, (off_t)size) == 0 ? mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    bool fetched = data != MAP_FAILED &&
                   vaults_read(file->cache->options.vaults, STR(""), file->ref,
                               (VaultRange){.into = {data, size}}, &(Error){0}) == OK &&
                   hash_bytes(data, size) == file->ref.checksum;
    munmap(data, size);
    file->disk.tampered = true;
    if (!fetched)
        close(fd);
    return fetched ? fd : -1;
}

CachedFile *file_new(FileCache *cache, FileRef ref, uint64_t serial)
{
    CachedFile *earlier = id_map_get(&cache->files, ref.id), *file = heap_new(sizeof *file);
    if (earlier)
        file_retire(earlier);
    *file = (CachedFile){.cache = cache, .ref = ref, .whole.file = file};
    copy_init(&file->disk, cache->options.directory, ref, serial);
    file->disk.mapping.stand_in = fetch_stand_in;
    id_map_put(&cache->files, ref.id, file);
    cache->last_serial = MAX(cache->last_serial, serial);
    return file;
}

static void end_rest(CachedFile *file)
{
    range_unqueue(&file->whole);
    if (file->layout.segment) {
        TAILQ_REMOVE(&file->cache->idle, file, link);
        file->cache->idle_count--;
    }
}

/* An id may come again with other bytes, if the catalog was restored from an old copy. */
CachedFile *file_enter(FileCache *cache, FileRef ref, uint64_t keep_seconds)
{
    CachedFile *file = id_map_get(&cache->files, ref.id);
    if (!file || file->ref.checksum != ref.checksum || file->ref.bytes != ref.bytes || file->disk.tampered)
        file = file_new(cache, ref, cache->last_serial + 1);
    if (file->users++ == 0)
        end_rest(file);
    file->ref.place = ref.place;
    if (keep_seconds)
        file->kept_until = clock_wall() + (int64_t)MIN(keep_seconds, KEEP_SECONDS_MAX) * MICROS_PER_SECOND;
    return file;
}

static void bury(CachedFile *file)
{
    FOR_EACH (range, file->layout.ranges)
        range_unqueue(range);
    TAILQ_INSERT_TAIL(&file->cache->dead, file, link);
}

void file_rest(CachedFile *file, int64_t used_at)
{
    range_queue(&file->whole, used_at);
    if (file->layout.segment) {
        TAILQ_INSERT_TAIL(&file->cache->idle, file, link);
        file->cache->idle_count++;
    }
}

void file_leave(CachedFile *file)
{
    if (file->disk.tampered || (file->users == 1 && !file->layout.segment && !file->disk.exists))
        file_retire(file);
    if (--file->users > 0)
        return;
    if (file->retired)
        bury(file);
    else
        file_rest(file, clock_wall());
}

void file_retire(CachedFile *file)
{
    if (file->retired)
        return;
    file->retired = true;
    id_map_remove(&file->cache->files, file->ref.id);
    if (file->users == 0) {
        end_rest(file);
        bury(file);
    }
}

void file_wake_waiters(CachedFile *file)
{
    for (Waiter *waiter; (waiter = LIST_FIRST(&file->waiters));) {
        LIST_REMOVE(waiter, link);
        waker_wake(waiter->waker);
        waiter->waker = NULL;
    }
}

void file_settle_charge(CachedFile *file)
{
    uint64_t allocated = file->disk.allocated;
    file->cache->used += allocated - file->charged;
    file->charged = allocated;
}
