/* storage/scan/seek.h: finds the few rows of a segment that have given values, with none of a scan's set-up.
 * Blocks on disk: workers only. */
#pragma once
#include "storage/cache/visit.h"
#include "storage/segment/reader.h"

typedef struct {
    const TableColumn *column;
    Value value; /* not NULL */
} SeekKey;

typedef LIST(RowSet) RowSets;

typedef struct {
    LIST(SeekKey) keys; /* the first is on the column that leads the sort key */
    DictionaryPins *pins;
    Lease *lease; /* on what it reads of a segment in a vault */
    Arena *arena;
    unsigned blocks_left; /* that it may still search, in any segment */
    uint64_t rows_examined;
} Seek;

/* Takes what has been added to the lease. Fails with ERR_UNAVAILABLE if that is not in the cache. */
MUST_USE Status seek_hold(Seek *seek, Error *err);

/* *out has a set for each block with such rows, in the arena. Fails with ERR_RESULT_TOO_LARGE once it runs
 * out of blocks, and as below. */
MUST_USE Status seek_rows(Seek *seek, Segment *segment, RowSets *out, Error *err);
