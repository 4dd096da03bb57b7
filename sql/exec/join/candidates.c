#include "sql/exec/join/candidates.h"
#include "sql/kernels/set_kernels.h"

enum { PREFETCH_ROWS = 24, ROWS_VISITED_MAX = 64 * BATCH_ROWS, RUN_STEP = 8, LONG_RUN = BATCH_ROWS / 8 };

static void find_dense(Candidates *found, const Batch *batch, uint8_t *possible, Arena *arena)
{
    const JoinTable *table = found->table;
    Vector offsets = {.lane = LANE_I32};
    offsets.values =
        packing_apply(&table->packing, batch, table->layout->left_keys, LANE_I32, possible, arena);
    if (table->distinct < table->packing.span)
        set_kernels()->test_bitmap(table->present.memory.data, 0, offsets.values, possible, batch->rows);
    if (table->keys_only)
        return;

    Selection present = mask_select(possible, batch->rows, arena);
    found->left = (uint16_t *)present.rows;
    found->count = present.count;
    found->next = arena_alloc(arena, present.count * sizeof *found->next);
    offsets = vector_compact(&offsets, possible, batch->rows, present.count, arena);
    join_table_rank(table, offsets.values, present.count, found->next);
    if (table->unique)
        return;
    found->end = arena_alloc(arena, present.count * sizeof *found->end);
    for (size_t i = 0; i < present.count; i++) {
        const Bucket *bucket = &table->buckets[found->next[i]];
        found->next[i] = bucket[0].start;
        found->end[i] = bucket[1].start;
    }
    range_index_narrow(&table->range_index, batch, present, found->next, found->end);
}

/* No branch depends on a bucket, so many cache misses are in flight at once. */
static void find_hashed(Candidates *found, const Batch *batch, uint8_t *possible, Arena *arena)
{
    const JoinTable *table = found->table;
    const uint64_t *hashes = join_table_hash(table, batch, table->layout->left_keys, possible, arena);
    uint16_t *left = arena_alloc(arena, batch->rows * sizeof *left);
    uint32_t *next = arena_alloc(arena, batch->rows * sizeof *next),
             *end = arena_alloc(arena, batch->rows * sizeof *end);
    const Bucket *buckets = table->buckets;
    unsigned shift = table->shift;
    uint32_t count = 0, rows = batch->rows;
    for (uint32_t row = 0; row < rows; row++) {
        __builtin_prefetch(&buckets[hashes[MIN(row + PREFETCH_ROWS, rows - 1)] >> shift]);
        const Bucket *bucket = &buckets[hashes[row] >> shift];
        left[count] = (uint16_t)row;
        next[count] = bucket[0].start;
        end[count] = bucket[1].start;
        count += possible[row] & ((bucket_tag(hashes[row]) & ~bucket->tags) == 0);
    }
    *found = (Candidates){
        .table = table, .hashes = hashes, .left = left, .next = next, .end = end, .count = count};
    range_index_narrow(&table->range_index, batch, (Selection){left, count}, next, end);
}

Candidates candidates_find(const JoinTable *table, const Batch *batch, Arena *arena)
{
    Candidates found = {.table = table};
    if (table->rows == 0)
        return found;
    uint8_t *possible = mask_inverse(join_null_keys(table->layout, batch, table->layout->left_keys, arena),
                                     batch->rows, arena);
    (table->dense ? find_dense : find_hashed)(&found, batch, possible, arena);
    found.possible = possible;
    found.quota = join_wants_existence(table->layout) ? 2 : UINT32_MAX;
    return found;
}

/* Drops the left rows that are through, and lets the others try more right rows each. Rounds keep a
 * key with a million duplicates from costing a million pairs when the first would do. */
static void next_round(Candidates *candidates, const uint8_t *settled)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        bool open = (candidates->next[i] < candidates->end[i]) & !settled[candidates->left[i]];
        candidates->left[kept] = candidates->left[i];
        candidates->next[kept] = candidates->next[i];
        candidates->end[kept] = candidates->end[i];
        kept += open;
    }
    candidates->count = kept;
    candidates->cursor = 0;
    candidates->quota = MIN(candidates->quota, BATCH_ROWS) * 2;
}

/* A key's right rows are all marked together, so after the first time there is nothing to do. */
static bool is_marked_already(const JoinTable *table, uint32_t row, uint64_t hash)
{
    return (table->dense || table->hashes[row] == hash) &&
           atomic_load_explicit(&table->matched[row], memory_order_relaxed);
}

/* In whole steps, which compile to vector stores, so it may overrun. */
static ALWAYS_INLINE void list_run(uint16_t row, uint32_t from, uint32_t to, uint16_t *left, uint32_t *right)
{
    for (; from < to; from += RUN_STEP, left += RUN_STEP, right += RUN_STEP)
        for (uint32_t i = 0; i < RUN_STEP; i++) {
            left[i] = row;
            right[i] = from + i;
        }
}

static ALWAYS_INLINE uint32_t enumerate(Candidates *candidates, bool hashed, uint16_t *left, uint32_t *right)
{
    const JoinTable *table = candidates->table;
    const JoinLayout *layout = table->layout;
    bool only_marks = join_tracks_right(layout) && !layout->emits.pairs && !join_has_residual(layout) &&
                      table->packing.span;
    uint32_t count = 0, visited = 0, i = candidates->cursor;
    for (; i < candidates->count && visited < ROWS_VISITED_MAX; i++) {
        uint16_t row = candidates->left[i];
        uint64_t hash = hashed ? candidates->hashes[row] : 0;
        uint32_t from = candidates->next[i], wanted = MIN(candidates->end[i] - from, candidates->quota);
        if (hashed)
            __builtin_prefetch(
                &table->hashes[candidates->next[MIN(i + PREFETCH_ROWS, candidates->count - 1)]]);
        if (only_marks && wanted > 0 && is_marked_already(table, from + wanted - 1, hash))
            continue;
        if (!hashed && count > 0 && MAX(wanted, count) >= LONG_RUN && left[0] == left[count - 1])
            break; /* a long run is best in a batch of its own */
        uint32_t to = from + MIN(wanted, BATCH_ROWS - count);
        if (!hashed) {
            list_run(row, from, to, left + count, right + count);
            count += to - from;
        }
        for (uint32_t at = from; hashed && at < to; at++) {
            left[count] = row;
            right[count] = at;
            count += table->hashes[at] == hash;
        }
        candidates->next[i] = to;
        visited += to - from;
        if (to - from < wanted)
            break;
    }
    candidates->cursor = i;
    return count;
}

Pairs candidates_next(Candidates *candidates, const uint8_t *settled, Arena *arena)
{
    const JoinTable *table = candidates->table;
    if (table->unique) {
        Pairs all = {.left = candidates->left,
                     .right = candidates->next,
                     .count = candidates->count,
                     .left_mask = candidates->possible};
        candidates->count = 0;
        return all;
    }
    if (candidates->cursor == candidates->count)
        next_round(candidates, settled);
    uint16_t *left = arena_alloc(arena, (BATCH_ROWS + RUN_STEP) * sizeof *left);
    uint32_t *right = arena_alloc(arena, (BATCH_ROWS + RUN_STEP) * sizeof *right);
    uint32_t count =
        table->dense ? enumerate(candidates, false, left, right) : enumerate(candidates, true, left, right);
    for (size_t i = 0; table->range_index.order && i < count; i++)
        right[i] = table->range_index.order[right[i]];
    if (candidates->cursor == candidates->count && !join_wants_existence(table->layout))
        candidates->count = 0;
    bool is_run = table->dense && !table->range_index.order && count > 0 && left[0] == left[count - 1];
    return (Pairs){.left = left, .right = right, .count = count, .is_run = is_run};
}
