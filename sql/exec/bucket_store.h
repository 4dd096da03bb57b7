/* sql/exec/bucket_store.h: one slot's rows in memory, divided by hash, for buckets.c. One thread adds and
 * closes, and then any number may read. */
#pragma once
#include "sql/vector/vector.h"

enum { BUCKET_COUNT = 256 };

typedef struct BucketBlock BucketBlock;
typedef struct BucketChains BucketChains;
typedef struct BucketLayout BucketLayout;

/* Zeroed but for its arena, which has all that it points at. */
typedef struct {
    Arena arena;
    BucketChains *chains; /* NULL while it is empty */
    BucketLayout *layout;
} BucketStore;

/* Fails with ERR_MEMORY. */
MUST_USE Status bucket_store_add(BucketStore *store, const Batch *batch, const uint64_t *hashes,
                                 Arena *scratch, Error *err);
void bucket_store_close(BucketStore *store); /* before reading */
void bucket_store_empty(BucketStore *store);

typedef struct {
    unsigned bucket, end;     /* those that it has yet to start */
    const BucketBlock *block; /* the next in the one that it is in, or NULL */
} BucketCursor;

/* The batch lives in `arena`, but its texts in the store. It has no rows at the end. */
Batch bucket_store_read(const BucketStore *store, BucketCursor *cursor, Arena *arena);
