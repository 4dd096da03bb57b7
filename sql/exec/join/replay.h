/* sql/exec/join/replay.h: joins spilled partitions, one after another, in one slot. A partition that
 * is still too large is split again. If its keys are too few for that, and the join only tests for
 * matches, its right rows are taken a piece at a time. */
#pragma once
#include "sql/exec/join/right_side.h"

typedef enum { REPLAY_IDLE, REPLAY_LOADING, REPLAY_BUILDING, REPLAY_PROBING, REPLAY_FINISHING } ReplayState;

/* Zeroed at first. */
typedef struct {
    ReplayState state;
    JoinPartition current;
    JoinPartition waiting[JOIN_DEPTH_MAX * JOIN_PARTITIONS];
    size_t waiting_count;
    Spill *unmatched; /* the left rows for the next piece; absent if this one is the last */
    RightSide side;
    Phase phase;
    size_t unit;
    Batch left; /* being probed; lives in the caller's scratch arena */
} Replay;

/* Takes the partition over. */
void replay_add(Replay *replay, JoinPartition *partition);

static inline bool replay_is_done(const Replay *replay)
{
    return replay->state == REPLAY_IDLE && replay->waiting_count == 0;
}

/* A short piece of work, which may give rows. `scratch` is the same each time, and this call's alone. */
MUST_USE Status replay_advance(Replay *replay, Prober *prober, Arena *scratch, Batch *out, Error *err);

void replay_free(Replay *replay);
