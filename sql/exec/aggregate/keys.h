/* sql/exec/aggregate/keys.h: hashing and comparing rows of keys, in which NULL equals NULL. */
#pragma once
#include "sql/vector/vector.h"

/* Remembers the hashes of entries between batches, for dictionaries that bring none. One thread at a time. */
typedef struct KeyHasher KeyHasher;

KeyHasher *key_hasher_new(size_t key_count, Budget *budget);
void key_hasher_free(KeyHasher *hasher); /* NULL is fine */

/* As batch_hash, over every column. The result lives in `scratch`. */
uint64_t *keys_hash(KeyHasher *hasher, const Batch *keys, Arena *scratch);

/* Sets differs[row] where the two vectors' values differ, and leaves the other rows alone. */
void keys_mark_unequal(const Vector *left, const Vector *right, uint32_t rows, uint8_t *differs,
                       Arena *scratch);

/* The same, between each row from `from` on and the one before it, which must exist. */
void keys_mark_changes(const Vector *vector, size_t from, uint32_t rows, uint8_t *differs, Arena *scratch);
