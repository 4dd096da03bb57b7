/* storage/cache/disk_copy.h: the sparse file that holds what is cached of one segment file, with each byte at
 * its own offset. Nothing is ever synced. Any thread; blocks on the disk. */
#pragma once
#include "proto/rpc/messages.h"
#include "storage/segment/mapping.h"
#include <pthread.h>

enum { DISK_PAGE_BYTES = 4096 };

typedef struct {
    char *path;
    uint64_t size;
    atomic_bool exists;
    atomic_bool tampered;       /* another program has changed it, so it is neither believed nor written */
    _Atomic uint64_t allocated; /* on the disk */
    Mapping mapping;            /* from copy_open or the first write, until copy_close */

    pthread_mutex_t changing;
    int64_t stamp; /* its ctime, after the last change of ours */
} DiskCopy;

void copy_init(DiskCopy *copy, const char *directory, FileRef file, uint64_t serial); /* never blocks */
void copy_destroy(DiskCopy *copy);

/* The reverse of its naming. False for a name that is no copy's. */
bool copy_parse_name(const char *name, FileRef *file, uint64_t *serial);

/* For one that exists. *footer lives in `arena`, and has yet to be verified. */
MUST_USE Status copy_open(DiskCopy *copy, Arena *arena, Str *footer, Error *err);
void copy_close(DiskCopy *copy);
void copy_delete(DiskCopy *copy);

/* Creates it with its `footer` if need be. Its mtime becomes `time`. */
MUST_USE Status copy_write(DiskCopy *copy, Str footer, uint64_t offset, Str bytes, int64_t time, Error *err);
bool copy_punch(DiskCopy *copy, uint64_t offset, uint64_t bytes);
void copy_set_time(const DiskCopy *copy, int64_t time);

/* Looks, and sets `tampered`. */
bool copy_is_untouched(DiskCopy *copy);

/* Adds the parts of the file at `path` that are not holes. */
void copy_list_extents(const char *path, uint64_t id, Arena *arena, FileRanges *out);
