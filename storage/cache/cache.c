/* The cache as a whole: finding its copies at start-up, listing them and dropping them. */
#include "sql/base/file.h"
#include "storage/cache/state.h"
#include "storage/store/file_time.h"
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    FileRef file;
    uint64_t serial, allocated;
    int64_t time; /* when it was last used, or until when it is kept */
    const char *path;
} Copy;
typedef LIST(Copy) Copies;

static int by_time(const void *a, const void *b)
{
    int64_t left = ((const Copy *)a)->time, right = ((const Copy *)b)->time;
    return (left > right) - (left < right);
}

static void sort_oldest_first(Copies copies)
{
    if (copies.count > 0)
        qsort(copies.items, copies.count, sizeof *copies.items, by_time);
}

static Status find_copies(const char *directory, Arena *arena, Copies *out, Error *err)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return fail_errno(err, "cannot list %s", directory);
    for (struct dirent *item; (item = readdir(listing));) {
        Copy copy = {0};
        struct stat info;
        if (!copy_parse_name(item->d_name, &copy.file, &copy.serial) ||
            fstatat(dirfd(listing), item->d_name, &info, 0) != 0)
            continue;
        copy.file.bytes = (uint64_t)info.st_size;
        copy.allocated = (uint64_t)info.st_blocks * S_BLKSIZE;
        copy.time = file_time_micros(info.st_mtim);
        LIST_PUSH(arena, out, copy);
    }
    closedir(listing);
    sort_oldest_first(*out);
    return OK;
}

static void take_in(FileCache *cache, const Copy *copy)
{
    CachedFile *file = file_new(cache, copy->file, copy->serial);
    file->disk.exists = true;
    file->disk.allocated = copy->allocated;
    file->kept_until = copy->time;
    file_settle_charge(file);
    file_rest(file, copy->time);
}

Status cache_open(const CacheOptions *options, FileCache **out, Error *err)
{
    Arena arena = {0};
    Copies copies = {0};
    TRY(directory_make(options->directory, err));
    TRY(find_copies(options->directory, &arena, &copies, err));
    FileCache *cache = *out = heap_new(sizeof *cache);
    *cache = (FileCache){.options = *options,
                         .watch = watch_new(options->directory),
                         .evicting = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .recency = TAILQ_HEAD_INITIALIZER(cache->recency),
                         .kept = TAILQ_HEAD_INITIALIZER(cache->kept),
                         .first_expiry = INT64_MAX,
                         .idle = TAILQ_HEAD_INITIALIZER(cache->idle),
                         .dead = TAILQ_HEAD_INITIALIZER(cache->dead)};
    budget_init(&cache->footers, options->budget, "the file cache", SIZE_MAX);
    FOR_EACH (copy, copies)
        take_in(cache, copy);
    arena_free(&arena);
    cache_tidy(cache);
    return OK;
}

void cache_close(FileCache *cache)
{
    if (!cache)
        return;
    room_sweep(cache);
    size_t cursor = 0;
    for (CachedFile *file; (file = id_map_next(&cache->files, &cursor));) {
        if (file->ref.place.vault && file->disk.exists)
            copy_set_time(&file->disk, MAX(file->whole.used_at, file->kept_until));
        layout_free(&file->layout);
        copy_destroy(&file->disk);
        free(file->failure);
        free(file);
    }
    id_map_free(&cache->files);
    watch_free(cache->watch);
    free(cache);
}

CacheUsage cache_usage(FileCache *cache)
{
    pthread_mutex_lock(&cache->lock);
    CacheUsage usage = {cache->used, cache->limit};
    pthread_mutex_unlock(&cache->lock);
    return usage;
}

void cache_drop(FileCache *cache, Ids files)
{
    pthread_mutex_lock(&cache->lock);
    FOR_EACH (id, files) {
        CachedFile *file = id_map_get(&cache->files, *id);
        if (file)
            file_retire(file);
    }
    pthread_mutex_unlock(&cache->lock);
    room_sweep(cache);
}

void cache_clear(FileCache *cache)
{
    size_t cursor = 0;
    pthread_mutex_lock(&cache->lock);
    for (CachedFile *file; (file = id_map_any(&cache->files, &cursor));)
        file_retire(file);
    pthread_mutex_unlock(&cache->lock);
    room_sweep(cache);
}

/* The disk is asked, since it knows of closed files too. */
FileRanges cache_list(FileCache *cache, Arena *arena)
{
    Copies copies = {0};
    size_t cursor = 0;
    pthread_mutex_lock(&cache->lock);
    for (const CachedFile *file; (file = id_map_next(&cache->files, &cursor));)
        LIST_PUSH(arena, &copies,
                  (Copy){.file = file->ref,
                         .time = file->users ? INT64_MAX : file->whole.used_at,
                         .path = str_copy(arena, str_of(file->disk.path)).data});
    pthread_mutex_unlock(&cache->lock);
    sort_oldest_first(copies);
    FileRanges ranges = {0};
    for (size_t i = copies.count; i-- > 0;)
        copy_list_extents(copies.items[i].path, copies.items[i].file.id, arena, &ranges);
    return ranges;
}
