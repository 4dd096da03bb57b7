#include "sql/exec/join/replay.h"
#include "sql/vector/compute.h"

void replay_add(Replay *replay, JoinPartition *partition)
{
    assert(replay->waiting_count < COUNT_OF(replay->waiting));
    replay->waiting[replay->waiting_count++] = *partition;
    *partition = (JoinPartition){0};
}

void replay_free(Replay *replay)
{
    right_side_free(&replay->side);
    join_partition_free(&replay->current);
    spill_free(replay->unmatched);
    while (replay->waiting_count > 0)
        join_partition_free(&replay->waiting[--replay->waiting_count]);
}

static void start_loading(Replay *replay, const Prober *prober)
{
    right_side_init(&replay->side, prober->op, prober->layout, 1, replay->current.depth);
    replay->phase = PHASE_CLEAR;
    replay->unit = 0;
    replay->state = REPLAY_LOADING;
}

/* A left row of such a join is settled by its first match, in whichever piece that is. */
static bool can_join_in_pieces(const JoinLayout *layout)
{
    return layout->plan->kind == JOIN_SEMI || layout->plan->kind == JOIN_ANTI;
}

static Status load(Replay *replay, Arena *scratch, Error *err)
{
    bool flushing;
    TRY(right_side_flush(&replay->side, 0, scratch, &flushing, err));
    if (flushing)
        return OK;
    Batch rows = {0};
    if (can_join_in_pieces(replay->side.layout) && right_side_is_full(&replay->side))
        replay->unmatched = spill_new(replay->side.op);
    else
        TRY(spill_read(replay->current.right, scratch, &rows, err));
    if (rows.rows > 0)
        return right_side_add(&replay->side, 0, &rows, scratch, err);
    replay->state = REPLAY_BUILDING;
    return right_side_settle(&replay->side, err);
}

static Status build(Replay *replay, Arena *scratch, Error *err)
{
    JoinTable *table = &replay->side.table;
    bool flushing;
    TRY(right_side_flush(&replay->side, 0, scratch, &flushing, err));
    if (flushing)
        return OK;
    for (; replay->phase < PHASES; replay->phase++, replay->unit = 0)
        if (replay->unit < join_table_units(table, replay->phase))
            return join_table_build(table, replay->phase, replay->unit++, scratch, err);
    join_table_seal(table);
    replay->state = REPLAY_PROBING;
    if (replay->side.spilled || range_index_bytes(table) > budget_available(&replay->side.op->budget))
        return OK; /* a join is only slower without its index */
    return range_index_build(table, err);
}

static Status defer_unmatched(Replay *replay, const Prober *prober, Arena *scratch, Batch *out, Error *err)
{
    if (prober->layout->emits.left_unmatched)
        *out = (Batch){0};
    Batch rows =
        batch_compact(&replay->left, mask_inverse(prober->matched, replay->left.rows, scratch), scratch);
    return spill_append(replay->unmatched, &rows, err);
}

static Status probe(Replay *replay, Prober *prober, Arena *scratch, Batch *out, Error *err)
{
    if (!prober->started)
        TRY(spill_read(replay->current.left, scratch, &replay->left, err));
    if (replay->left.rows == 0) {
        replay->state = REPLAY_FINISHING;
        return OK;
    }
    Flow flow; /* prober->started says as much */
    TRY(right_side_probe(&replay->side, prober, &replay->left, out, &flow, err));
    return replay->unmatched && !prober->started ? defer_unmatched(replay, prober, scratch, out, err) : OK;
}

static void take_next_piece(Replay *replay, const Prober *prober)
{
    spill_free(replay->current.left);
    replay->current.left = replay->unmatched;
    replay->unmatched = NULL;
    start_loading(replay, prober);
}

/* Rows that a split has left together probably share a key, so pieces will do better than further splits. */
static void queue_parts(Replay *replay)
{
    for (JoinPartition *part = replay->side.partitions; part < replay->side.partitions + JOIN_PARTITIONS;
         part++) {
        if (can_join_in_pieces(replay->side.layout) &&
            spill_rows(part->right) == spill_rows(replay->current.right))
            part->depth = JOIN_DEPTH_MAX;
        replay_add(replay, part);
    }
}

static void finish(Replay *replay, Prober *prober, Arena *scratch, Batch *out)
{
    if (right_side_next_output(&replay->side, prober, scratch, out))
        return;
    if (replay->side.spilled)
        queue_parts(replay);
    right_side_free(&replay->side);
    if (replay->unmatched) {
        take_next_piece(replay, prober);
        return;
    }
    join_partition_free(&replay->current);
    replay->state = REPLAY_IDLE;
}

Status replay_advance(Replay *replay, Prober *prober, Arena *scratch, Batch *out, Error *err)
{
    if (!prober->started)
        arena_reset(scratch);
    switch (replay->state) {
    case REPLAY_IDLE:
        replay->current = replay->waiting[--replay->waiting_count];
        start_loading(replay, prober);
        return OK;
    case REPLAY_LOADING:
        return load(replay, scratch, err);
    case REPLAY_BUILDING:
        return build(replay, scratch, err);
    case REPLAY_PROBING:
        return probe(replay, prober, scratch, out, err);
    default:
        finish(replay, prober, scratch, out);
        return OK;
    }
}
