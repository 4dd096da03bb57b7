/* storage/scan/sieve.h: finds the rows that pass a scan's checks, for one slot. It narrows from a segment
 * to a row group to a block, and learns as it goes which checks to run first. */
#pragma once
#include "storage/cache/visit.h"
#include "storage/scan/checks.h"
#include "storage/scan/verdicts.h"

typedef struct Sieve Sieve;

/* Rows of one block; they last until the next is sifted. Unless all pass, they are listed in set.rows or
 * else marked in `keep`. */
typedef struct {
    RowSet set;
    uint32_t block_rows; /* 0 if the block's headers were enough to skip it */
    const uint8_t *keep;
} Survivors;

/* `readers` has one for each column in the scan's `read`. The sieve lives in `arena`. */
Sieve *sieve_new(Operator *op, Checks checks, ColumnReader *readers, Arena *arena);
void sieve_free(Sieve *sieve); /* NULL is fine */
void sieve_rest(Sieve *sieve); /* gives back the memory of the last block */

/* Once the readers are on a segment: adds the chunks in which it would search for the checks' texts. */
void sieve_want_searched(const Sieve *sieve, Lease *lease);

/* `verdicts` has one for each check, shared with the other slots. Its searches may add to that lease. If it
 * lacks something, *footer_only is set, and the sieve is good only for judging groups until this is called
 * again. These two set *possible to false if no row there can pass. */
MUST_USE Status sieve_enter_segment(Sieve *sieve, const Segment *segment, Verdicts *verdicts, Lease *searched,
                                    bool *footer_only, bool *possible, Error *err);
MUST_USE Status sieve_enter_group(Sieve *sieve, uint32_t group, bool *possible, Error *err);

/* Takes in what the runtime filters have learnt since the group was entered. */
MUST_USE Status sieve_refresh(Sieve *sieve, Error *err);

typedef struct {
    uint32_t block, from, to; /* its rows; it may have fewer */
} Piece;

/* All or part of a block of the current group. The survivors of a part are listed. */
MUST_USE Status sieve_sift(Sieve *sieve, Piece piece, Survivors *out, Error *err);

/* Makes sure that set.rows is there, unless all rows pass. */
void sieve_list(Sieve *sieve, Survivors *survivors);
