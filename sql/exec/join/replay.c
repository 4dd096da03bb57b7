#include "sql/exec/join/replay.h"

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
    while (replay->waiting_count > 0)
        join_partition_free(&replay->waiting[--replay->waiting_count]);
}

static void take_next(Replay *replay, const Prober *prober)
{
    replay->current = replay->waiting[--replay->waiting_count];
    right_side_init(&replay->side, prober->op, prober->layout, 1, replay->current.depth);
    replay->phase = PHASE_CLEAR;
    replay->unit = 0;
    replay->state = REPLAY_LOADING;
}

static Status load(Replay *replay, Arena *scratch, Error *err)
{
    bool flushing;
    TRY(right_side_flush(&replay->side, 0, scratch, &flushing, err));
    if (flushing)
        return OK;
    Batch rows;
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
    return OK;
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
    return right_side_probe(&replay->side, prober, &replay->left, out, &flow, err);
}

static void finish(Replay *replay, Prober *prober, Arena *scratch, Batch *out)
{
    if (right_side_next_output(&replay->side, prober, scratch, out))
        return;
    for (size_t p = 0; p < JOIN_PARTITIONS && replay->side.spilled; p++)
        replay_add(replay, &replay->side.partitions[p]);
    right_side_free(&replay->side);
    join_partition_free(&replay->current);
    replay->state = REPLAY_IDLE;
}

Status replay_advance(Replay *replay, Prober *prober, Arena *scratch, Batch *out, Error *err)
{
    if (!prober->started)
        arena_reset(scratch);
    switch (replay->state) {
    case REPLAY_IDLE:
        take_next(replay, prober);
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
