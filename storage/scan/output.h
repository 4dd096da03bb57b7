/* storage/scan/output.h: makes batches of the rows that survive a scan's checks, for one slot. A block
 * with many survivors is a batch by itself; the few of several blocks are gathered into one. */
#pragma once
#include "storage/scan/sieve.h"

typedef struct {
    ColumnReader *readers;
    const uint32_t *positions; /* of each output column, among the readers */
    uint32_t column_count;
    Arena arena; /* holds the last batch */

    RowSet gathered[GROUP_BLOCKS]; /* all of one row group */
    size_t gathered_count;
    uint32_t gathered_rows;
    uint16_t *lists; /* room for BATCH_ROWS, in the caller's keeping */
} Output;

bool output_should_gather(const Output *output, const Survivors *survivors);

/* The survivors are listed. Returns whether it is time to flush. */
bool output_gather(Output *output, RowSet survivors);

/* Each overwrites the last batch. */
MUST_USE Status output_flush(Output *output, Batch *out, Error *err);
MUST_USE Status output_block(Output *output, const Survivors *survivors, Batch *out, Error *err);
