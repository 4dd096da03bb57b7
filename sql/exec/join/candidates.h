/* sql/exec/join/candidates.h: for one left batch, the right rows whose keys may agree, handed out a
 * batch of pairs at a time. One thread. */
#pragma once
#include "sql/exec/join/table.h"

typedef struct {
    const uint16_t *left;
    const uint32_t *right;
    uint32_t count;
    const uint8_t *left_mask; /* if set: `left` lists exactly these rows, once each */
    bool is_run;              /* they pair one left row with consecutive right rows */
} Pairs;

typedef struct {
    const JoinTable *table;
    const uint8_t *possible; /* the left rows that have any candidate; exact for a dense table */
    const uint64_t *hashes;

    /* Left row left[i] has yet to meet the right rows from next[i] up to end[i]. */
    uint16_t *left;
    uint32_t *next, *end;
    uint32_t count, cursor;
    uint32_t quota; /* of pairs per left row in this round */
} Candidates;

/* The candidates live in `arena`. */
Candidates candidates_find(const JoinTable *table, const Batch *batch, Arena *arena);

/* Where one match settles a left row, `settled` says which need no more pairs. */
Pairs candidates_next(Candidates *candidates, const uint8_t *settled, Arena *arena);

static inline bool candidates_remain(const Candidates *candidates)
{
    return candidates->count > 0;
}
