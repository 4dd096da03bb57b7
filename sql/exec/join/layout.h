/* sql/exec/join/layout.h: what a join does and where its columns are, worked out once from the plan.
 * Read-only while the join runs. */
#pragma once
#include "sql/exec/operator.h"

typedef struct {
    bool pairs;        /* a row for each match */
    bool left_matched; /* each left row with a match, once */
    bool left_unmatched;
    bool right_matched;
    bool right_unmatched;
} JoinOutput;

typedef enum { SIDE_LEFT, SIDE_RIGHT, SIDE_MARK } Side;

typedef struct {
    Side side;
    uint32_t position; /* in the left input, or among `kept` */
    Type type;
} Origin;
typedef LIST(Origin) Origins;

typedef struct {
    const JoinPlan *plan;
    JoinOutput emits;
    size_t key_count;
    uint32_t *left_keys;      /* positions in the left input */
    uint32_t *right_keys;     /* positions among `kept`: 0, 1, ... */
    Columns kept;             /* the right side's keys, then the other columns that are read */
    uint32_t *kept_positions; /* in the right input */
    bool *is_read;            /* for each of `kept`: by the output or the conditions */
    Origins output;
    Columns tested; /* what the conditions and the mark's test read */
    Origins tested_origins;
} JoinLayout;

JoinLayout join_layout(Operator *op);

static inline bool join_tracks_right(const JoinLayout *layout)
{
    return layout->emits.right_matched || layout->emits.right_unmatched;
}

/* One match settles a left row. */
static inline bool join_wants_existence(const JoinLayout *layout)
{
    return !layout->emits.pairs && !join_tracks_right(layout);
}

static inline bool join_has_residual(const JoinLayout *layout)
{
    return layout->plan->conditions.count > 0 || layout->plan->test;
}

/* Where a NULL key rules the row out; absent if nowhere. */
const uint8_t *join_null_keys(const JoinLayout *layout, const Batch *batch, const uint32_t *keys,
                              Arena *arena);
