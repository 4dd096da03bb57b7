#include "sql/exec/join/right_side.h"

void right_side_init(RightSide *side, Operator *op, const JoinLayout *layout, unsigned slots, unsigned depth)
{
    *side = (RightSide){
        .op = op, .layout = layout, .slots = slots, .depth = depth, .arena = arena_make(&op->budget)};
    side->keyed = arena_lines(&side->arena, 2 * sizeof(RowBuffer) * slots);
    side->unkeyed = side->keyed + slots;
    side->flushed = arena_array(&side->arena, size_t, slots);
    for (unsigned i = 0; i < (layout->emits.right_unmatched ? 2 * slots : slots); i++)
        row_buffer_init(&side->keyed[i], layout->kept, &op->budget, &side->arena);
    pthread_mutex_init(&side->lock, NULL);
}

void right_side_free(RightSide *side)
{
    if (!side->op)
        return;
    join_table_free(&side->table);
    for (unsigned i = 0; i < 2 * side->slots; i++)
        row_buffer_free(&side->keyed[i]);
    for (size_t p = 0; p < JOIN_PARTITIONS; p++)
        join_partition_free(&side->partitions[p]);
    pthread_mutex_destroy(&side->lock);
    arena_free(&side->arena);
    *side = (RightSide){0};
}

void join_partition_free(JoinPartition *partition)
{
    spill_free(partition->left);
    spill_free(partition->right);
    *partition = (JoinPartition){0};
}

static bool can_split(const RightSide *side)
{
    return side->layout->key_count > 0 && side->depth < JOIN_DEPTH_MAX;
}

static void start_spilling(RightSide *side)
{
    pthread_mutex_lock(&side->lock);
    for (size_t p = 0; p < JOIN_PARTITIONS && !side->spilled; p++)
        side->partitions[p] = (JoinPartition){spill_new(side->op), spill_new(side->op), side->depth + 1};
    side->spilled = true;
    pthread_mutex_unlock(&side->lock);
}

static Status split(RightSide *side, Side which, const Batch *rows, Arena *scratch, Error *err)
{
    const JoinLayout *layout = side->layout;
    uint64_t *hashes = arena_alloc(scratch, rows->rows * sizeof *hashes);
    batch_hash(rows, which == SIDE_LEFT ? layout->left_keys : layout->right_keys, layout->key_count, hashes,
               scratch);
    for (size_t row = 0; row < rows->rows;
         row++) /* afresh, since shards and earlier splits used these bits */
        hashes[row] = hash_u64(hashes[row] + side->depth);
    Selection selections[JOIN_PARTITIONS];
    selections_by_hash(hashes, rows->rows, JOIN_PARTITIONS, selections, scratch);
    for (size_t p = 0; p < JOIN_PARTITIONS; p++) {
        Batch part = batch_select(rows, selections[p], scratch);
        TRY(spill_append(which == SIDE_LEFT ? side->partitions[p].left : side->partitions[p].right, &part,
                         err));
    }
    return OK;
}

Status right_side_add(RightSide *side, unsigned slot, const Batch *rows, Arena *scratch, Error *err)
{
    if (side->spilled)
        return split(side, SIDE_RIGHT, rows, scratch, err);
    const uint8_t *nulls = join_null_keys(side->layout, rows, side->layout->right_keys, scratch);
    if (!nulls)
        return row_buffer_append(&side->keyed[slot], rows, err);
    if (side->layout->emits.right_unmatched) {
        Batch unkeyed = batch_compact(rows, nulls, scratch);
        TRY(row_buffer_append(&side->unkeyed[slot], &unkeyed, err));
    }
    Batch keyed = batch_compact(rows, mask_inverse(nulls, rows->rows, scratch), scratch);
    return row_buffer_append(&side->keyed[slot], &keyed, err);
}

Status right_side_flush(RightSide *side, unsigned slot, Arena *scratch, bool *more, Error *err)
{
    if (!side->spilled && !side->table.layout && can_split(side) && operator_should_spill(side->op))
        start_spilling(side);
    RowBuffer *buffer = side->keyed[slot].rows > 0 ? &side->keyed[slot] : &side->unkeyed[slot];
    *more = side->spilled && buffer->rows > 0;
    if (!*more)
        return OK;
    Batch rows = row_buffer_batch(buffer, side->flushed[slot]++, scratch);
    TRY(split(side, SIDE_RIGHT, &rows, scratch, err));
    if (side->flushed[slot] == row_buffer_batches(buffer)) {
        row_buffer_free(buffer);
        side->flushed[slot] = 0;
    }
    return OK;
}

Status right_side_settle(RightSide *side, Error *err)
{
    if (can_split(side) && !operator_can_afford(side->op, join_table_bytes(side->keyed, side->slots)))
        start_spilling(side);
    if (side->spilled)
        return OK;
    return join_table_init(&side->table, side->layout, side->keyed, side->slots, side->depth == 0,
                           &side->op->budget, err);
}

bool right_side_is_full(const RightSide *side)
{
    return !can_split(side) && side->keyed[0].rows > 0 &&
           !operator_can_afford(side->op, 2 * join_table_bytes(side->keyed, side->slots));
}

Status right_side_probe(RightSide *side, Prober *prober, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    if (!side->spilled)
        return prober_apply(prober, &side->table, in, out, flow, err);
    arena_reset(&prober->for_output);
    return split(side, SIDE_LEFT, in, &prober->for_output, err);
}

bool right_side_next_output(RightSide *side, Prober *prober, Arena *scratch, Batch *out)
{
    if (side->spilled || !join_tracks_right(side->layout))
        return false;
    size_t index = side->next_output++, in_table = (side->table.rows + BATCH_ROWS - 1) / BATCH_ROWS;
    if (index < in_table) {
        *out = prober_right_rows(prober, &side->table, index);
        return true;
    }
    Batch unkeyed = row_buffers_batch(side->unkeyed, side->slots, index - in_table, scratch, NULL);
    if (unkeyed.rows > 0)
        *out = prober_pad_right(prober, &unkeyed);
    return unkeyed.rows > 0;
}
