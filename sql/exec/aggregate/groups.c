#include "sql/exec/aggregate/groups.h"
#include "sql/exec/aggregate/aggregate_kernels.h"
#include "sql/exec/aggregate/tag_kernels.h"
#include <stdlib.h>

enum {
    GROUPS_MAX = 1 << 30,
    GROUPS_PER_LINE = 5, /* with more, too many lines overflow */
    EXPECTED_GROUPS_MAX = 250000,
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
    for (size_t k = 0; k < keys.count; k++) {
        column_buffer_init(&groups.keys[k], keys.items[k].type, budget);
        groups.keeps_hashes |= type_is_text(keys.items[k].type);
    }
    return groups;
}

static unsigned line_bits_for(size_t groups)
{
    return bit_width(groups / GROUPS_PER_LINE);
}

void groups_reset(Groups *groups)
{
    for (ColumnBuffer *key = groups->keys; key < groups->keys + groups->key_count; key++) {
        key->rows = 0;
        key->vector.nulls = NULL;
        arena_reset(&key->texts);
    }
    memory_release(groups->budget, &groups->lines);
    direct_map_clear(&groups->map);
    /* The next rows are likely to make as many groups as these did. */
    groups->line_bits = line_bits_for(MIN(groups->hashed, (uint32_t)EXPECTED_GROUPS_MAX) +
                                      MIN(groups->hashed, (uint32_t)BATCH_ROWS));
    groups->count = groups->hashed = 0;
    groups->lookups = 0;
    groups->mapped = false;
}

void groups_clear(Groups *groups)
{
    groups_reset(groups);
    memory_release(groups->budget, &groups->hashes);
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
    size_t bytes = groups->lines.size + groups->hashes.size + groups->map.cells.size;
    for (size_t k = 0; k < groups->key_count; k++)
        bytes += column_buffer_bytes(&groups->keys[k]);
    return bytes;
}

void groups_read(const Groups *groups, uint32_t from, Vector *keys)
{
    for (size_t k = 0; k < groups->key_count; k++)
        keys[k] = vector_slice(&groups->keys[k].vector, from);
}

const uint64_t *groups_hashes(const Groups *groups, uint32_t from, uint32_t count, Arena *scratch)
{
    if (groups->keeps_hashes)
        return (const uint64_t *)groups->hashes.data + from;
    Vector *columns = arena_array(scratch, Vector, groups->key_count);
    groups_read(groups, from, columns);
    return keys_hash(groups->hasher, &(Batch){columns, groups->key_count, count}, scratch);
}

static Status keep_hashes(Groups *groups, const uint64_t *hashes, uint32_t count, Error *err)
{
    size_t used = groups->count * sizeof *hashes, size = count * sizeof *hashes;
    TRY(memory_grow(groups->budget, &groups->hashes, used, used + size, err));
    memcpy((char *)groups->hashes.data + used, hashes, size);
    return OK;
}

/* Makes a group of each fresh row. `hashes` may be absent. */
static Status add_groups(Groups *groups, const Batch *keys, const uint64_t *hashes, Selection fresh,
                         Arena *scratch, Error *err)
{
    if (groups->count > GROUPS_MAX)
        return fail(err, ERR_MEMORY, "cannot hold more than %d groups in one table", GROUPS_MAX);
    if (fresh.count == 0)
        return OK;
    ArenaMark mark = arena_mark(scratch);
    Batch added = fresh.count == keys->rows ? *keys : batch_select(keys, fresh, scratch);
    for (size_t k = 0; k < groups->key_count; k++)
        TRY(column_buffer_append(&groups->keys[k], &added.columns[k], fresh.count, err));
    if (groups->keeps_hashes) {
        hashes = hashes ? vector_select(&(Vector){.values = hashes, .lane = LANE_I64}, fresh, scratch).values
                        : keys_hash(groups->hasher, &added, scratch);
        TRY(keep_hashes(groups, hashes, fresh.count, err));
    }
    arena_rewind(scratch, mark);
    groups->count += fresh.count;
    return OK;
}

/* By hash. A probe never looks at keys: they are compared afterwards, a column at a time. */

static TagTable tag_table(const Groups *groups)
{
    return (TagTable){groups->lines.data, groups->line_bits};
}

static Status reserve_lines(Groups *groups, size_t arriving, Error *err)
{
    unsigned bits = line_bits_for(groups->count + arriving);
    if (groups->lines.data && bits <= groups->line_bits)
        return OK;
    bits = MAX(bits, groups->line_bits);
    Bytes larger;
    TRY(memory_acquire(groups->budget, sizeof(TagLine) << bits, &larger, err));
    memset(larger.data, 0, sizeof(TagLine) << bits);
    if (groups->lines.data)
        tag_kernels()->copy(tag_table(groups), (TagTable){larger.data, bits});
    memory_release(groups->budget, &groups->lines);
    groups->lines = larger;
    groups->line_bits = bits;
    return OK;
}

/* Enters the groups that so far only the map has known. */
static void hash_mapped_groups(Groups *groups, Arena *scratch)
{
    while (groups->hashed < groups->count) {
        ArenaMark mark = arena_mark(scratch);
        uint32_t count = MIN(groups->count - groups->hashed, (uint32_t)BATCH_ROWS);
        tag_kernels()->enter(tag_table(groups), groups_hashes(groups, groups->hashed, count, scratch),
                             groups->hashed, count);
        groups->hashed += count;
        arena_rewind(scratch, mark);
    }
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

/* `attempts` are the hashes, or what hashing them again has made of them. */
static Status probe_and_check(Groups *groups, const Batch *keys, const uint64_t *hashes,
                              const uint64_t *attempts, uint32_t *ids, Selection *wrong, Arena *scratch,
                              Error *err)
{
    uint8_t *is_fresh = arena_alloc(scratch, keys->rows);
    tag_kernels()->probe(tag_table(groups), attempts, groups->count, ids, is_fresh, keys->rows);
    Selection fresh = mask_select(is_fresh, keys->rows, scratch);
    TRY(add_groups(groups, keys, hashes, fresh, scratch, err));
    groups->hashed = groups->count;
    *wrong = fresh.count == keys->rows ? (Selection){0} : find_mismatches(groups, keys, ids, scratch);
    return OK;
}

static Status retry_row(Groups *groups, const Batch *keys, uint16_t row, uint64_t hash, uint32_t *id,
                        Arena *scratch, Error *err)
{
    uint64_t attempt = hash;
    for (Selection wrong = {&row, 1}; wrong.count > 0;) {
        ArenaMark mark = arena_mark(scratch);
        Batch one = batch_select(keys, (Selection){&row, 1}, scratch);
        attempt = hash_again(attempt);
        TRY(probe_and_check(groups, &one, &hash, &attempt, id, &wrong, scratch, err));
        arena_rewind(scratch, mark);
    }
    return OK;
}

static Status find_by_hash(Groups *groups, const Batch *keys, const uint64_t *hashes, uint32_t *ids,
                           Arena *scratch, Error *err)
{
    TRY(reserve_lines(groups, keys->rows, err));
    hash_mapped_groups(groups, scratch);
    groups->mapped = false;
    if (!hashes)
        hashes = keys_hash(groups->hasher, keys, scratch);
    Selection wrong;
    TRY(probe_and_check(groups, keys, hashes, hashes, ids, &wrong, scratch, err));
    for (const uint16_t *row = wrong.rows; wrong.count-- > 0; row++)
        TRY(retry_row(groups, keys, *row, hashes[*row], &ids[*row], scratch, err));
    return OK;
}

/* By map. */

/* Gives the empty cells new groups, and returns the first row of each. */
static Selection fill_cells(Groups *groups, const uint32_t *positions, uint32_t rows, uint32_t *ids,
                            Arena *scratch)
{
    uint32_t *cells = groups->map.cells.data, next = groups->count;
    uint8_t *fresh = arena_alloc(scratch, rows);
    for (uint32_t row = 0; row < rows; row++) {
        uint32_t *cell = &cells[positions[row]], empty = *cell == NO_GROUP;
        ids[row] = *cell = MIN(*cell, next);
        fresh[row] = (uint8_t)empty;
        next += empty;
    }
    return mask_select(fresh, rows, scratch);
}

static Status find_by_map(Groups *groups, const Batch *keys, uint32_t *ids, Arena *scratch, Error *err)
{
    const uint32_t *positions = direct_map_positions(&groups->map, keys, scratch);
    uint32_t *cells = groups->map.cells.data;
    if (aggregate_kernels()->look_up(cells, groups->map.size, positions, ids, keys->rows) != NO_GROUP)
        return OK;
    Selection fresh = fill_cells(groups, positions, keys->rows, ids, scratch);
    if (groups->mapped)
        return add_groups(groups, keys, NULL, fresh, scratch, err);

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
    return add_groups(groups, keys, NULL, number_runs(keys, runs, scratch), scratch, err);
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
    if ((by_map && groups->map.size <= CACHED_CELLS) || !keys_have_runs(keys, scratch))
        return find(groups, keys, hashes, by_map, ids, scratch, err);

    Batch heads = batch_select(keys, number_runs(keys, ids, scratch), scratch);
    uint32_t *by_run = arena_alloc(scratch, heads.rows * sizeof *by_run);
    TRY(find(groups, &heads, NULL, by_map, by_run, scratch, err));
    *out = vector_gather(&(Vector){.values = by_run, .lane = LANE_I32}, ids, keys->rows, scratch).values;
    return OK;
}
