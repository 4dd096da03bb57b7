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

    Bytes slots; /* the hash table: the high half of a hash, above its group's number plus one */
    unsigned slot_bits;
    uint32_t hashed; /* the groups before this one are in it */
    KeyHasher *hasher;

    DirectMap map;
    bool mapped; /* every group is in the map, so an empty cell means a new group */
} Groups;

/* With no keys, every row is in group 0. `expected_rows` says how large a map may pay for itself. */
Groups groups_make(Columns keys, uint64_t expected_rows, Budget *budget);
void groups_free(Groups *groups); /* a zeroed one is fine */
void groups_clear(Groups *groups);
size_t groups_bytes(const Groups *groups);

/* *out holds each row's group and lives in `scratch`. `hashes` may be absent; if present they are from
 * keys_hash, and the rows are taken to be scattered. Fails with ERR_MEMORY. */
MUST_USE Status groups_find(Groups *groups, const Batch *keys, const uint64_t *hashes, Arena *scratch,
                            const uint32_t **out, Error *err);

/* The keys of the groups from `from` on. */
void groups_read(const Groups *groups, uint32_t from, Vector *keys);
