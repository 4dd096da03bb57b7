/* storage/segment/deletions.h: a delete vector says which rows of one segment no longer count. It is itself a
 * segment, as long as that one, whose only column is 1 for a row that lives. So it is checksummed, copied and
 * cached like any other, and a block with no deleted row is only a header. Any thread; a NULL vector deletes
 * nothing. Reading fails with ERR_CORRUPT. */
#pragma once
#include "storage/segment/column.h"

enum { DELETIONS_FIELD = 0 }; /* which no table's column has */

MUST_USE Status deletions_column(Segment *deletions, SegmentColumn **out, Error *err); /* not of NULL */
SegmentColumn *deletions_of(const Segment *segment); /* that of its vector, or NULL */

/* *live starts as the block's size, and becomes the number of its rows that live. Unless that is all or none,
 * `keep` marks them; BLOCK_OVERRUN more bytes may be written. */
MUST_USE Status deletions_in_block(Segment *deletions, uint32_t block, uint8_t *keep, uint32_t *live,
                                   Error *err);

MUST_USE Status deletions_has(Segment *deletions, uint32_t row, bool *deleted, Error *err);
