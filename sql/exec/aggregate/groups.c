#include "sql/exec/aggregate/groups.h"
#include "sql/exec/aggregate/aggregate_kernels.h"
#include <stdlib.h>

enum {
    GROUPS_MAX = 1 << 30,
    SPARSE_SLOTS_MAX = 1 << 17, /* smaller tables are kept a quarter full, larger ones half */
    EXPECTED_GROUPS_MAX = 250000,
    PREFETCH_AHEAD = 16,
    RUN_SAMPLE_ROWS = 64,
    CACHED_CELLS = 4096,
};

Groups groups_make(Columns keys, uint64_t expected_rows, Budget *budget)
{
    Groups groups = {.budget = budget,
                     .key_count = (uint32_t)keys.count,
                     .keys = heap_new(keys.count * sizeof(ColumnBuffer)),
                     .hasher = key_hasher_new(keys.count, budget),
                     .map = direct_map_make(keys.count, expected_rows, budget)};
    for (size_t k = 0; k < keys.count; k++)
        column_buffer_init(&groups.keys[k], keys.items[k].type, budget);
    return groups;
}

static unsigned slot_bits_for(size_t groups, size_t arriving)
{
    return bit_width(MAX(2 * (groups + arriving), MIN(4 * (groups + arriving), SPARSE_SLOTS_MAX - 1)));
}

void groups_reset(Groups *groups)
{
    for (ColumnBuffer *key = groups->keys; key < groups->keys + groups->key_count; key++) {
        key->rows = 0;
        key->vector.nulls = NULL;
        arena_reset(&key->texts);
    }
    memory_release(groups->budget, &groups->slots);
    direct_map_clear(&groups->map);
    /* The next rows are likely to make as many groups as these did. */
    groups->slot_bits = slot_bits_for(MIN(groups->hashed, (uint32_t)EXPECTED_GROUPS_MAX),
                                      MIN(groups->hashed, (uint32_t)BATCH_ROWS));
    groups->count = groups->hashed = 0;
    groups->lookups = 0;
    groups->mapped = false;
}

void groups_clear(Groups *groups)
{
    groups_reset(groups);
    for (size_t k = 0; k < groups->key_count; k++)
        column_buffer_free(&groups->keys[k]);
}

void groups_free(Groups *groups)
{
    groups_clear(groups);
    free(groups->keys);
    key_hasher_free(groups->hasher);
    direct_map_free(&groups->map);
    *groups = (Groups){0};
}

size_t groups_bytes(const Groups *groups)
{
    size_t bytes = groups->slots.size + groups->map.cells.size;
    for (size_t k = 0; k < groups->key_count; k++)
        bytes += column_buffer_bytes(&groups->keys[k]);
    return bytes;
}

void groups_read(const Groups *groups, uint32_t from, Vector *keys)
{
    for (size_t k = 0; k < groups->key_count; k++)
        keys[k] = vector_slice(&groups->keys[k].vector, from);
}

static Status add_groups(Groups *groups, const Batch *keys, Selection fresh, Arena *scratch, Error *err)
{
    if (groups->count > GROUPS_MAX)
        return fail(err, ERR_MEMORY, "cannot hold more than %d groups in one table", GROUPS_MAX);
    for (size_t k = 0; fresh.count > 0 && k < groups->key_count; k++) {
        ArenaMark mark = arena_mark(scratch);
        Vector key =
            fresh.count == keys->rows ? keys->columns[k] : vector_select(&keys->columns[k], fresh, scratch);
        TRY(column_buffer_append(&groups->keys[k], &key, fresh.count, err));
        arena_rewind(scratch, mark);
    }
    groups->count += fresh.count;
    return OK;
}

/* By hash. No two groups have the same half hash, or tag: a key that finds its tag taken by another is
 * hashed again. So a probe never looks at keys, and they are compared afterwards, a column at a time. */

/* The slot that holds the hash's tag, or else the empty one where it belongs. */
static inline size_t find_slot(const uint64_t *slots, unsigned bits, uint64_t hash)
{
    size_t at = hash >> (64 - bits);
    while (MIN(slots[at], (slots[at] ^ hash) >> 32) != 0) /* one branch for both reasons to stop */
        at = (at + 1) & (((size_t)1 << bits) - 1);
    return at;
}

static inline uint64_t slot_for(uint64_t hash, uint32_t group)
{
    return (hash & ~(uint64_t)UINT32_MAX) | (group + 1);
}

static uint64_t hash_again(uint64_t hash)
{
    return random_next(&hash);
}

static Status reserve_slots(Groups *groups, size_t arriving, Error *err)
{
    unsigned bits = slot_bits_for(groups->count, arriving);
    if (groups->slots.data && bits <= groups->slot_bits)
        return OK;
    bits = MAX(bits, groups->slot_bits);
    Bytes larger;
    TRY(memory_acquire(groups->budget, sizeof(uint64_t) << bits, &larger, err));
    uint64_t *slots = memset(larger.data, 0, sizeof(uint64_t) << bits);
    const uint64_t *old = groups->slots.data;
    for (size_t at = 0; old && at < (size_t)1 << groups->slot_bits; at++)
        if (old[at])
            slots[find_slot(slots, bits, old[at])] = old[at];
    memory_release(groups->budget, &groups->slots);
    groups->slots = larger;
    groups->slot_bits = bits;
    return OK;
}

/* Enters the groups that so far only the map has known. */
static void hash_mapped_groups(Groups *groups, Arena *scratch)
{
    uint64_t *slots = groups->slots.data;
    while (groups->hashed < groups->count) {
        ArenaMark mark = arena_mark(scratch);
        Vector *columns = arena_array(scratch, Vector, groups->key_count);
        groups_read(groups, groups->hashed, columns);
        Batch keys = {columns, groups->key_count, MIN(groups->count - groups->hashed, (uint32_t)BATCH_ROWS)};
        const uint64_t *hashes = keys_hash(groups->hasher, &keys, scratch);
        for (size_t row = 0; row < keys.rows; row++) {
            uint64_t hash = hashes[row];
            while (slots[find_slot(slots, groups->slot_bits, hash)])
                hash = hash_again(hash);
            slots[find_slot(slots, groups->slot_bits, hash)] = slot_for(hash, groups->hashed++);
        }
        arena_rewind(scratch, mark);
    }
}

/* Gives each row the group with its tag, and returns the rows for which it had to make one. */
static Selection probe(Groups *groups, const uint64_t *hashes, uint32_t rows, uint32_t *ids, Arena *scratch)
{
    uint64_t *slots = groups->slots.data;
    uint16_t *fresh = arena_alloc(scratch, rows * sizeof *fresh);
    unsigned bits = groups->slot_bits;
    uint32_t count = 0, first = groups->count;
    for (uint32_t row = 0; row < rows; row++) {
        __builtin_prefetch(&slots[hashes[MIN(row + PREFETCH_AHEAD, rows - 1)] >> (64 - bits)], 1);
        uint64_t *slot = &slots[find_slot(slots, bits, hashes[row])];
        uint64_t empty = *slot == 0, filled = *slot | (slot_for(hashes[row], first + count) & -empty);
        *slot = filled;
        ids[row] = (uint32_t)filled - 1;
        fresh[count] = (uint16_t)row;
        count += (uint32_t)empty;
    }
    return (Selection){fresh, count};
}

static Selection find_mismatches(const Groups *groups, const Batch *keys, const uint32_t *ids, Arena *scratch)
{
    uint8_t *differs = arena_zeroed(scratch, keys->rows);
    for (size_t k = 0; k < groups->key_count; k++) {
        ArenaMark mark = arena_mark(scratch);
        Vector kept = vector_gather(&groups->keys[k].vector, ids, keys->rows, scratch);
        keys_mark_unequal(&keys->columns[k], &kept, keys->rows, differs, scratch);
        arena_rewind(scratch, mark);
    }
    return mask_select(differs, keys->rows, scratch);
}

static Status probe_and_check(Groups *groups, const Batch *keys, const uint64_t *hashes, uint32_t *ids,
                              Selection *wrong, Arena *scratch, Error *err)
{
    Selection fresh = probe(groups, hashes, keys->rows, ids, scratch);
    TRY(add_groups(groups, keys, fresh, scratch, err));
    groups->hashed = groups->count;
    *wrong = fresh.count == keys->rows ? (Selection){0} : find_mismatches(groups, keys, ids, scratch);
    return OK;
}

static Status retry_row(Groups *groups, const Batch *keys, uint16_t row, uint64_t hash, uint32_t *id,
                        Arena *scratch, Error *err)
{
    for (Selection wrong = {&row, 1}; wrong.count > 0;) {
        ArenaMark mark = arena_mark(scratch);
        Batch one = batch_select(keys, (Selection){&row, 1}, scratch);
        hash = hash_again(hash);
        TRY(probe_and_check(groups, &one, &hash, id, &wrong, scratch, err));
        arena_rewind(scratch, mark);
    }
    return OK;
}

static Status find_by_hash(Groups *groups, const Batch *keys, const uint64_t *hashes, uint32_t *ids,
                           Arena *scratch, Error *err)
{
    TRY(reserve_slots(groups, keys->rows, err));
    hash_mapped_groups(groups, scratch);
    groups->mapped = false;
    if (!hashes)
        hashes = keys_hash(groups->hasher, keys, scratch);
    Selection wrong;
    TRY(probe_and_check(groups, keys, hashes, ids, &wrong, scratch, err));
    for (const uint16_t *row = wrong.rows; wrong.count-- > 0; row++)
        TRY(retry_row(groups, keys, *row, hashes[*row], &ids[*row], scratch, err));
    return OK;
}

/* By map. */

/* Gives the empty cells new groups, and returns the first row of each. */
static Selection fill_cells(Groups *groups, const uint32_t *positions, uint32_t rows, uint32_t *ids,
                            Arena *scratch)
{
    uint32_t *cells = groups->map.cells.data, count = 0, first = groups->count;
    uint16_t *fresh = arena_alloc(scratch, rows * sizeof *fresh);
    for (uint32_t row = 0; row < rows; row++) {
        uint32_t *cell = &cells[positions[row]], empty = *cell == NO_GROUP;
        ids[row] = *cell = MIN(*cell, first + count);
        fresh[count] = (uint16_t)row;
        count += empty;
    }
    return (Selection){fresh, count};
}

static Status find_by_map(Groups *groups, const Batch *keys, uint32_t *ids, Arena *scratch, Error *err)
{
    const uint32_t *positions = direct_map_positions(&groups->map, keys, scratch);
    uint32_t *cells = groups->map.cells.data;
    if (aggregate_kernels()->look_up(cells, groups->map.size, positions, ids, keys->rows) != NO_GROUP)
        return OK;
    Selection fresh = fill_cells(groups, positions, keys->rows, ids, scratch);
    if (groups->mapped)
        return add_groups(groups, keys, fresh, scratch, err);

    /* New to the map, but perhaps not to the table. */
    Batch unknown = batch_select(keys, fresh, scratch);
    TRY(find_by_hash(groups, &unknown, NULL, ids, scratch, err));
    for (size_t i = 0; i < fresh.count; i++)
        cells[positions[fresh.rows[i]]] = ids[i];
    aggregate_kernels()->look_up(cells, groups->map.size, positions, ids, keys->rows);
    return OK;
}

static bool prepare_map(Groups *groups, const Batch *keys, Arena *scratch)
{
    groups->map.credit += keys->rows;
    if (direct_map_covers(&groups->map, keys))
        return true;
    if (!direct_map_lay_out(&groups->map, keys, scratch))
        return false;
    groups->mapped = groups->count == 0;
    for (size_t k = 0; k < groups->key_count; k++)
        groups->mapped &= !keys->columns[k].dictionary || keys->columns[k].dictionary->distinct;
    return true;
}

/* By runs. */

static uint8_t *mark_run_starts(const Batch *keys, size_t from, uint32_t rows, Arena *scratch)
{
    uint8_t *starts = arena_zeroed(scratch, rows);
    starts[0] = 1;
    for (size_t k = 0; k < keys->column_count; k++)
        keys_mark_changes(&keys->columns[k], from + 1, rows - 1, starts + 1, scratch);
    return starts;
}

bool keys_have_runs(const Batch *keys, Arena *scratch)
{
    return keys->rows >= 2 * RUN_SAMPLE_ROWS &&
           mask_count(mark_run_starts(keys, keys->rows / 2, RUN_SAMPLE_ROWS, scratch), RUN_SAMPLE_ROWS) <
               RUN_SAMPLE_ROWS / 2;
}

/* Numbers each row's run, and returns the runs' first rows. */
static Selection number_runs(const Batch *keys, uint32_t *runs, Arena *scratch)
{
    const uint8_t *starts = mark_run_starts(keys, 0, keys->rows, scratch);
    for (uint32_t row = 0, rows = keys->rows, count = 0; row < rows; row++) {
        count += starts[row];
        runs[row] = count - 1;
    }
    return mask_select(starts, keys->rows, scratch);
}

Status groups_of_runs(Groups *groups, const Batch *keys, Arena *scratch, const uint32_t **out, Error *err)
{
    assert(groups->count == 0);
    uint32_t *runs = arena_alloc(scratch, keys->rows * sizeof *runs);
    *out = runs;
    return add_groups(groups, keys, number_runs(keys, runs, scratch), scratch, err);
}

static Status find(Groups *groups, const Batch *keys, const uint64_t *hashes, bool by_map, uint32_t *ids,
                   Arena *scratch, Error *err)
{
    groups->lookups += keys->rows;
    return by_map ? find_by_map(groups, keys, ids, scratch, err)
                  : find_by_hash(groups, keys, hashes, ids, scratch, err);
}

Status groups_find(Groups *groups, const Batch *keys, const uint64_t *hashes, Arena *scratch,
                   const uint32_t **out, Error *err)
{
    static const uint32_t group_zero[BATCH_ROWS];
    if (groups->key_count == 0) {
        groups->count = 1;
        *out = group_zero;
        return OK;
    }
    uint32_t *ids = arena_alloc(scratch, keys->rows * sizeof *ids);
    *out = ids;
    bool by_map = !hashes && prepare_map(groups, keys, scratch);
    if (hashes || (by_map && groups->map.size <= CACHED_CELLS) || !keys_have_runs(keys, scratch))
        return find(groups, keys, hashes, by_map, ids, scratch, err);

    Batch heads = batch_select(keys, number_runs(keys, ids, scratch), scratch);
    uint32_t *by_run = arena_alloc(scratch, heads.rows * sizeof *by_run);
    TRY(find(groups, &heads, NULL, by_map, by_run, scratch, err));
    *out = vector_gather(&(Vector){.values = by_run, .lane = LANE_I32}, ids, keys->rows, scratch).values;
    return OK;
}
