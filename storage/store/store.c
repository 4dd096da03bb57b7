/* Which files there are: finding, adding and deleting them. */
#include "sql/base/file.h"
#include "sql/base/log.h"
#include "storage/segment/writer.h"
#include "storage/store/file_time.h"
#include "storage/store/state.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FINISHED ".segment"
#define INCOMING ".incoming"

static const char *name_file(const FileStore *store, uint64_t id, const char *suffix, Path *path)
{
    snprintf(path->text, sizeof path->text, "%s/%016" PRIx64 "%s", store->directory, id, suffix);
    return path->text;
}

const char *store_name_file(const FileStore *store, uint64_t id, Path *path)
{
    return name_file(store, id, FINISHED, path);
}

const char *file_store_path(const FileStore *store, uint64_t id, Arena *arena)
{
    Path path;
    return str_copy(arena, str_of(store_name_file(store, id, &path))).data;
}

const char *file_store_incoming_path(const FileStore *store, uint64_t id, Arena *arena)
{
    Path path;
    return str_copy(arena, str_of(name_file(store, id, INCOMING, &path))).data;
}

/* Puts `entry`, which may be NULL, in the place of whatever had this id. */
static void replace_entry(FileStore *store, uint64_t id, Entry *entry)
{
    pthread_mutex_lock(&store->lock);
    Entry *old = id_map_get(&store->entries, id);
    Segment *stale = old ? store_uncache(store, old) : NULL;
    if (old && entry) {
        entry->damaged_at = old->damaged_at;
        entry->checksum = old->checksum;
    }
    if (old) {
        store_leave_twins(store, old);
        store->usage.bytes -= old->uncounted ? 0 : old->bytes;
        store->usage.damaged_files -= old->damaged;
        id_map_remove(&store->entries, id);
    }
    if (entry) {
        store->usage.bytes += entry->bytes;
        id_map_put(&store->entries, id, entry);
    }
    pthread_mutex_unlock(&store->lock);
    segment_release(stale);
    free(old);
}

static void note_file(FileStore *store, uint64_t id, uint64_t bytes, int64_t verified_at)
{
    Entry *entry = heap_new(sizeof *entry);
    *entry = (Entry){.id = id, .bytes = bytes, .verified_at = verified_at};
    replace_entry(store, id, entry);
}

void file_store_catch_up(FileStore *store)
{
    watch_catch_up(store->watch);
}

int64_t store_file_stamp(const FileStore *store, uint64_t id)
{
    Path path;
    struct stat info;
    return stat(store_name_file(store, id, &path), &info) == 0 ? file_time_micros(info.st_ctim) : INT64_MAX;
}

/* `linked` has the first entry that was found for each inode with several names. */
static void find_twins(FileStore *store, uint64_t id, ino_t inode, IdMap *linked)
{
    const Entry *known = id_map_get(linked, inode);
    if (known)
        store_join_twins(store, known->id, id);
    else
        id_map_put(linked, inode, id_map_get(&store->entries, id));
}

static Status find_files(FileStore *store, Error *err)
{
    struct stat folder;
    if (stat(store->directory, &folder) != 0)
        return fail_errno(err, "cannot list %s", store->directory);
    DIR *listing = opendir(store->directory);
    if (!listing)
        return fail_errno(err, "cannot list %s", store->directory);
    IdMap linked = {0};
    for (struct dirent *item; (item = readdir(listing));) {
        char *suffix;
        uint64_t id = strtoull(item->d_name, &suffix, 16);
        struct stat info;
        if (strcmp(suffix, INCOMING) == 0 || strcmp(suffix, FINISHED PARTIAL_SUFFIX) == 0)
            unlinkat(dirfd(listing), item->d_name, 0);
        bool is_respelt = id_map_get(&store->entries, id); /* its entry must stay, for `linked` may have it */
        if (strcmp(suffix, FINISHED) != 0 || is_respelt ||
            fstatat(dirfd(listing), item->d_name, &info, 0) != 0)
            continue;
        note_file(store, id, (uint64_t)info.st_size, file_time_micros(folder.st_mtim));
        if (info.st_nlink > 1)
            find_twins(store, id, info.st_ino, &linked);
    }
    id_map_free(&linked);
    closedir(listing);

    /* A crash may have come between a file's arrival and the sync of its name. */
    return directory_sync(store->directory, err);
}

static Status write_file(void *owner, uint64_t id, Str contents, Error *err)
{
    Path path;
    return file_replace(store_name_file(owner, id, &path), contents, err);
}

static Status open_nursery(FileStore *store, const char *directory, Budget *budget, Error *err)
{
    const char *log = str_format(&store->arena, "%s/log", directory).data;
    TRY(nursery_open(log, budget, write_file, store, &store->nursery, err));
    TRY(find_files(store, err));
    Arena arena = {0};
    NurseryFiles files = nursery_list(store->nursery, &arena);
    FOR_EACH (file, files)
        note_file(store, file->id, file->bytes, clock_wall());
    arena_free(&arena);
    return OK;
}

Status file_store_open(const StoreOptions *options, FileStore **out, Error *err)
{
    const char *directory = options->directory;
    FileStore *store = heap_new(sizeof *store);
    pthread_mutex_init(&store->lock, NULL);
    TAILQ_INIT(&store->open);
    store->opened_at = clock_wall();
    store->mappings_max = options->mappings_max;
    store->memory = options->memory;
    store->directory = str_format(&store->arena, "%s/data", directory).data;
    store->watch = watch_new(store->directory);
    if (directory_make(store->directory, err) != OK || directory_sync(directory, err) != OK ||
        open_nursery(store, directory, options->small_files, err) != OK) {
        file_store_close(store);
        return err->status;
    }
    *out = store;
    return OK;
}

void file_store_close(FileStore *store)
{
    if (!store)
        return;
    Error err;
    if (store->nursery && nursery_empty(store->nursery, &err) != OK)
        log_warning("small files stay in the log: %s", err.message);
    nursery_close(store->nursery);
    size_t cursor = 0;
    for (Entry *entry; (entry = id_map_next(&store->entries, &cursor));) {
        segment_release(entry->segment);
        free(entry);
    }
    id_map_free(&store->entries);
    watch_free(store->watch);
    pthread_mutex_destroy(&store->lock);
    arena_free(&store->arena);
    free(store);
}

Entry store_copy_entry(FileStore *store, uint64_t id)
{
    pthread_mutex_lock(&store->lock);
    const Entry *entry = id_map_get(&store->entries, id);
    Entry copy = entry ? *entry : (Entry){0};
    pthread_mutex_unlock(&store->lock);
    return copy;
}

bool file_store_has(FileStore *store, FileRef file)
{
    Entry entry = store_copy_entry(store, file.id);
    return entry.id && !entry.damaged && entry.bytes == file.bytes;
}

bool file_store_is_damaged(FileStore *store, uint64_t id)
{
    return store_copy_entry(store, id).damaged;
}

StoreUsage file_store_usage(FileStore *store)
{
    pthread_mutex_lock(&store->lock);
    StoreUsage usage = store->usage;
    pthread_mutex_unlock(&store->lock);
    return usage;
}

Ids file_store_list(FileStore *store, bool damaged, Arena *arena)
{
    Ids ids = {0};
    size_t cursor = 0;
    pthread_mutex_lock(&store->lock);
    for (const Entry *entry; (entry = id_map_next(&store->entries, &cursor));)
        if (entry->damaged == damaged)
            LIST_PUSH(arena, &ids, entry->id);
    pthread_mutex_unlock(&store->lock);
    return ids;
}

Segment *file_store_in_memory(FileStore *store, uint64_t id)
{
    return nursery_get(store->nursery, id);
}

Status file_store_add(FileStore *store, FileRef file, Str unwritten, bool transient, Error *err)
{
    if (!unwritten.data && !transient)
        TRY(directory_sync(store->directory, err));
    if (unwritten.data && !nursery_put(store->nursery, file.id, unwritten))
        TRY(write_file(store, file.id, unwritten, err));
    note_file(store, file.id, file.bytes, clock_wall());
    return OK;
}

bool file_store_add_in_memory(FileStore *store, FileRef file, Str contents)
{
    if (file.bytes > SMALL_FILE_BYTES || contents.length != file.bytes ||
        hash_bytes(contents.data, contents.length) != file.checksum ||
        !nursery_put(store->nursery, file.id, contents))
        return false;
    note_file(store, file.id, file.bytes, clock_wall());
    return true;
}

Status file_store_sync(FileStore *store, Error *err)
{
    return nursery_sync(store->nursery, err);
}

void file_store_wind_down(FileStore *store)
{
    if (store)
        nursery_wind_down(store->nursery);
}

Status file_store_flush_aged(FileStore *store, Error *err)
{
    return nursery_flush_aged(store->nursery, err);
}

Status file_store_delete(FileStore *store, uint64_t id, Error *err)
{
    nursery_remove(store->nursery, id);
    TRY(store_unlink(store, id, err));
    replace_entry(store, id, NULL);
    return OK;
}
