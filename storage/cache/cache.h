/* storage/cache/cache.h: a backend's copies of the parts that it reads of files in vaults. README.md argues
 * the design, and visit.h is how they are read. Any thread may call, but only the calls that say so are safe
 * on the loop: the others block on the disk. */
#pragma once
#include "storage/cache/vaults.h"

typedef struct FileCache FileCache;

/* What these point at outlives the cache. */
typedef struct {
    const char *directory;
    uint64_t limit;      /* in bytes of the disk; 0 for half of what is free */
    int64_t idle_micros; /* what is unused for this long is dropped; 0 for never */
    Budget *budget;
    Vaults *vaults;
    Scheduler *disk;
    _Atomic uint64_t *work; /* by WorkCounter */
} CacheOptions;

/* Takes in the copies that the directory has. */
MUST_USE Status cache_open(const CacheOptions *options, FileCache **out, Error *err);
void cache_close(FileCache *cache); /* once both pools have stopped; NULL is fine */

typedef struct {
    uint64_t bytes, limit;
} CacheUsage;

CacheUsage cache_usage(FileCache *cache); /* safe on the loop */

/* Takes in a file that has just been put at its place, as far as there is room. It is kept in preference to
 * others for `seconds`. */
void cache_add(FileCache *cache, FileRef file, Str contents, uint64_t seconds);

/* A copy that is being read goes when its readers have finished. */
void cache_drop(FileCache *cache, Ids files);
void cache_clear(FileCache *cache);

/* What it holds, with the files that were used most recently first. */
FileRanges cache_list(FileCache *cache, Arena *arena);

/* Drops what has expired, and gives way if the disk is filling up. Call it a few times a second. */
void cache_tidy(FileCache *cache);
