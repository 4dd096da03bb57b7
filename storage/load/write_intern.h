/* storage/load/write_intern.h: numbers distinct texts as they first appear. One thread at a time. */
#pragma once
#include "sql/vector/vector.h"

typedef struct {
    Bytes entries; /* `count` Texts, whose bytes are in `bytes` */
    uint32_t count;
    Arena bytes;
    Bytes buckets;
    uint32_t bucket_count;
    uint8_t early_codes[256]; /* of the first few entries, by a cheap hash and without a way to overflow */
} Interner;

void interner_init(Interner *interner, Budget *budget);
void interner_free(Interner *interner); /* leaves it empty */

/* Takes room for `count` entries in all. */
MUST_USE Status interner_expect(Interner *interner, size_t count, Error *err);

/* Takes a batch of flat text; a NULL row gets code 0 and makes no entry. Fails with ERR_MEMORY. */
MUST_USE Status interner_add(Interner *interner, const Vector *texts, uint32_t rows, int32_t *codes,
                             Error *err);

/* Adds the entries to a sketch of distinct values (hyperloglog.h), without hashing them again. */
void interner_sketch(const Interner *interner, uint8_t *registers, unsigned precision);

/* Forgets the entries. Copies of them stay valid until interner_free. */
void interner_keep_only_bytes(Interner *interner);
