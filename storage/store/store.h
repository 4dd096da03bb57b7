/* storage/store/store.h: a backend's segment files, by id. Any thread may call, but only the calls that
 * say so are safe on the loop: the others block on the disk. */
#pragma once
#include "proto/rpc/messages.h"
#include "storage/segment/segment.h"
#include "storage/store/inspection.h"

typedef struct FileStore FileStore;

/* The budgets outlive the store. */
typedef struct {
    const char *directory;
    Budget *small_files; /* which are kept in memory at first */
    size_t mappings_max; /* once the process has so many, files are read into `memory` instead */
    Budget *memory;
} StoreOptions;

/* Finds the files under the directory, and removes the half-received ones. */
MUST_USE Status file_store_open(const StoreOptions *options, FileStore **out, Error *err);
void file_store_close(FileStore *store); /* NULL is fine */

typedef struct {
    uint64_t bytes, damaged_files;
    uint64_t damage_found; /* files, since it was opened */
} StoreUsage;

/* Safe on the loop. A file of the wrong size, or that was found damaged, is not had. */
bool file_store_has(FileStore *store, FileRef file);
bool file_store_is_damaged(FileStore *store, uint64_t id);
StoreUsage file_store_usage(FileStore *store);
const char *file_store_path(const FileStore *store, uint64_t id, Arena *arena);
const char *file_store_incoming_path(const FileStore *store, uint64_t id, Arena *arena);

/* Safe on the loop. A small file that is still in memory, for the caller to release; else NULL. */
Segment *file_store_in_memory(FileStore *store, uint64_t id);

/* Takes in a file that was written and fsynced at file_store_path, or a small one that is still
 * `unwritten`. A `transient` one need not survive a crash, nor have been fsynced. */
MUST_USE Status file_store_add(FileStore *store, FileRef file, Str unwritten, bool transient, Error *err);

/* Safe on the loop. Takes in a copy if it is small and intact, and there is room for it in memory. */
bool file_store_add_in_memory(FileStore *store, FileRef file, Str contents);

/* Gives the files of the sets that have a `first_link` their second ids. Both names are of the same bytes on
 * the disk, and either may be deleted. A file that is still in memory, or cannot be linked, is copied. */
MUST_USE Status file_store_link(FileStore *store, FileSets sets, Error *err);

/* Once this returns, every file that the store had before it survives a crash. Until then, nobody may be told
 * that it does. */
MUST_USE Status file_store_sync(FileStore *store, Error *err);

/* Gives the small files that have lasted a file of their own. Call it a few times a second. */
MUST_USE Status file_store_flush_aged(FileStore *store, Error *err);

/* Safe on the loop, as the backend begins to stop: bounds the time that it spends on them. NULL is fine. */
void file_store_wind_down(FileStore *store);

/* Segments that are open stay readable. A file that is not there is fine. */
MUST_USE Status file_store_delete(FileStore *store, uint64_t id, Error *err);

/* Reads the whole file, and notes it as damaged if it is not what `file` says. */
bool file_store_verify(FileStore *store, FileRef file);

/* The same for those of the sets that it has, if another program has touched them. */
void file_store_verify_touched(FileStore *store, FileSets sets);

/* Verifies it past the page cache, unless it has lately been written or verified, and not touched since. */
void file_store_recheck(FileStore *store, FileRef file);

/* Makes file_store_segment and file_store_stayed_sound notice what other programs have done so far. */
void file_store_catch_up(FileStore *store);

/* Whether what was read from the file since this time (clock_wall) can be believed. It is verified only if
 * it has been touched. */
bool file_store_stayed_sound(FileStore *store, FileRef file, int64_t since);

/* For verifying at leisure, past the page cache. NULL if the file is not on the disk as far as it knows. */
Inspection *file_store_inspect(FileStore *store, FileRef file);
void file_store_mark_damaged(FileStore *store, FileRef file, const Error *fault);

/* Verifies a damaged file again if it has changed, as when an operator puts it back. */
void file_store_retry_damaged(FileStore *store, uint64_t id);

/* A MappingRescuer (mapping.h), whose context is the store. */
bool file_store_await_repair(void *store, const char *path);

/* The files that it has, or else those that are damaged; in no order. */
Ids file_store_list(FileStore *store, bool damaged, Arena *arena);

/* The caller releases it. Those used most recently stay open. Fails with ERR_CORRUPT if it is gone
 * or known to be damaged. */
MUST_USE Status file_store_segment(FileStore *store, FileRef file, Segment **out, Error *err);
