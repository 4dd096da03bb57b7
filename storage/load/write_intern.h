/* storage/load/write_intern.h: numbers distinct texts as they first appear. One thread at a time. */
#pragma once
#include "sql/vector/vector.h"

/* Set `bytes`; the rest start as zero. */
typedef struct {
    Arena *bytes;  /* holds those of long entries */
    Bytes entries; /* `count` Texts */
    uint32_t count;
    Bytes buckets;
    uint32_t bucket_count;
    uint8_t early_codes[256]; /* of the first few short entries, by a cheap hash */
} Interner;

void interner_free(Interner *interner); /* leaves it empty */

/* Takes room for `count` entries in all. */
MUST_USE Status interner_expect(Interner *interner, size_t count, Error *err);

/* Takes a batch of flat text; a NULL row gets code 0 and makes no entry. Fails with ERR_MEMORY. */
MUST_USE Status interner_add(Interner *interner, const Vector *texts, uint32_t rows, int32_t *codes,
                             Error *err);

/* Adds the entries to a sketch of distinct values (hyperloglog.h), without hashing them again. */
void interner_sketch(const Interner *interner, uint8_t *registers, unsigned precision);

/* Frees what only adding and sketching need. */
void interner_close(Interner *interner);
