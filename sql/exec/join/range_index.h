/* sql/exec/join/range_index.h: each bucket's right rows in the order of a column that an
 * inequality reads, so that each left row meets only a stretch of them. The conditions are still tested
 * on every pair in it. Read-only once built. */
#pragma once
#include "sql/exec/join/layout.h"

/* An inequality between a left column and a right one. */
typedef struct {
    uint32_t left, right; /* as in Origin */
    bool right_is_greater;
    /* Ascending in a bucket: the greatest right value so far, or else the least from here on. */
    double *envelope;
} Inequality;

typedef struct {
    LIST(Inequality) inequalities;
    uint32_t *order; /* rows of the table; absent if there is no index */
} RangeIndex;

typedef struct JoinTable JoinTable;

size_t range_index_bytes(const JoinTable *table); /* the most that building it could take */

/* For a table that is filled. Leaves it without an index if none would help. Fails with ERR_MEMORY. */
MUST_USE Status range_index_build(JoinTable *table, Error *err);

/* Shrinks the stretch of `order` from next[i] up to end[i] to what left row rows[i] might match. */
void range_index_narrow(const RangeIndex *index, const Batch *left, Selection rows, uint32_t *next,
                        uint32_t *end);
