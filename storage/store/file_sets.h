/* storage/store/file_sets.h: the files that an order names, taken together. Blocks on the disk. */
#pragma once
#include "storage/cache/visit.h"
#include "storage/store/store.h"

typedef LIST(Segment *) Segments;

/* Where an order finds its files: those that have a place through its visit, and the rest in the store. */
typedef struct {
    FileStore *store;
    Visit *visit; /* NULL if none has */
} FileSource;

/* The caller releases it. */
MUST_USE Status source_segment(FileSource source, FileRef file, Segment **out, Error *err);

/* Adds the sets' segments to *out, each with its delete vector. The caller releases them, even if this
 * fails. */
MUST_USE Status source_segments(FileSource source, FileSets sets, Arena *arena, Segments *out, Error *err);

/* As file_store_verify, for every local file. */
bool file_store_verify_sets(FileStore *store, FileSets sets);

/* As file_store_stayed_sound, for every file. Fails with ERR_CORRUPT, or as visit_check_stayed_sound. */
MUST_USE Status source_check_stayed_sound(FileSource source, FileSets sets, int64_t since, Error *err);
