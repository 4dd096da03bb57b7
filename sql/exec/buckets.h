/* sql/exec/buckets.h: rows divided by hash, so that each part can be worked on alone and within the
 * cache. They are held in memory, or on disk when memory is short.
 *
 * First every slot adds rows. Then, in later stages, every slot settles, and any number read. */
#pragma once
#include "sql/exec/bucket_store.h"
#include "sql/exec/operator.h"

typedef struct Buckets Buckets;

/* While building. */
Buckets *buckets_new(Operator *op, uint32_t column_count);
void buckets_free(Buckets *buckets); /* NULL is fine */

/* Rows with equal hashes go to one bucket. A column may be numbers in one batch and texts in another.
 * Fails with ERR_MEMORY. */
MUST_USE Status buckets_add(Buckets *buckets, unsigned slot, const Batch *batch, const uint64_t *hashes,
                            Arena *scratch, Error *err);

/* Does a share of spilling the slot's rows if memory is short. No rows may be added while *busy. */
MUST_USE Status buckets_relieve(Buckets *buckets, unsigned slot, bool *busy, Error *err);

/* The same after the last row: if any had to be spilled, the rest follow and leave room for the reader. */
MUST_USE Status buckets_settle(Buckets *buckets, unsigned slot, bool *busy, Error *err);

bool buckets_have_spilled(const Buckets *buckets);
uint64_t buckets_rows(const Buckets *buckets); /* once all are added */

typedef struct {
    unsigned first; /* of those that it claimed */
    unsigned slot;  /* whose rows it is reading */
    BucketCursor cursor;
} BucketReader;

/* Takes a bucket, or several small ones, that no other reader has. False when none is left. */
bool buckets_claim(Buckets *buckets, BucketReader *reader);

/* *out lives in `arena`, and no longer than the next call. It has no rows at the end of the claim, after
 * which the reader must claim again. The end of the last claim gives back the memory. */
MUST_USE Status buckets_read(Buckets *buckets, BucketReader *reader, Arena *arena, Batch *out, Error *err);
