/* sql/exec/aggregate/groups.h: gives each distinct row of keys a number, from 0 in the order met, and
 * keeps the keys as columns. NULL equals NULL. One thread at a time. */
#pragma once
#include "sql/exec/aggregate/direct_map.h"
#include "sql/exec/aggregate/keys.h"
#include "sql/plan/expr.h"
#include "sql/vector/column_buffer.h"

typedef struct {
    Budget *budget;
    uint32_t key_count;
    ColumnBuffer *keys;
    uint32_t count;
    bool keeps_hashes; /* texts are too dear to hash twice */
    Bytes hashes;
    uint64_t lookups; /* rows found, counting a run as one */

    Bytes lines; /* the hash table: see tag_kernels.h */
    unsigned line_bits;
    uint32_t hashed; /* the groups before this one are in it */
    KeyHasher *hasher;

    DirectMap map;
    bool mapped; /* every group is in the map, so an empty cell means a new group */
} Groups;

/* With no keys, every row is in group 0. `expected_rows` says how large a map may pay for itself. */
Groups groups_make(Columns keys, uint64_t expected_rows, Budget *budget);
void groups_free(Groups *groups); /* a zeroed one is fine */
void groups_clear(Groups *groups);
void groups_reset(Groups *groups); /* as groups_clear, but keeps memory for the next keys */
size_t groups_bytes(const Groups *groups);

/* *out holds each row's group and lives in `scratch`. `hashes` may be absent; if present they are from
 * keys_hash. Fails with ERR_MEMORY. */
MUST_USE Status groups_find(Groups *groups, const Batch *keys, const uint64_t *hashes, Arena *scratch,
                            const uint32_t **out, Error *err);

/* Whether a sample shows that most rows equal the one before. */
bool keys_have_runs(const Batch *keys, Arena *scratch);

/* Makes each run a group with no lookup, so a key may get several. It must be empty before, and cleared
 * before it is used again. */
MUST_USE Status groups_of_runs(Groups *groups, const Batch *keys, Arena *scratch, const uint32_t **out,
                               Error *err);

/* The keys of the groups from `from` on. */
void groups_read(const Groups *groups, uint32_t from, Vector *keys);

/* What keys_hash makes of a batch of those. It lasts as long as they and `scratch` do. */
const uint64_t *groups_hashes(const Groups *groups, uint32_t from, uint32_t count, Arena *scratch);
