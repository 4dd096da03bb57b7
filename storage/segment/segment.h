/* storage/segment/segment.h: an open segment file: sorted rows of one shard, encoded by column
 * (README.md has the format). The file never changes, so any number of queries may read one Segment
 * at once. It is a mapping and a little memory; it holds no file descriptor. Any thread. */
#pragma once
#include "sql/base/budget.h"
#include "sql/base/str.h"

typedef struct Segment Segment;

/* Blocks on disk: workers only. The caller holds the one reference. Fails with ERR_IO or ERR_CORRUPT.
 * Only the footer is verified here; each column's data is verified when a scan first uses it, so keep
 * a segment open between queries. The file may be unlinked while it is open. */
MUST_USE Status segment_open(const char *path, Segment **out, Error *err);

/* The same, but its `size` bytes are read into memory and charged to `budget`, which outlives it. */
MUST_USE Status segment_read(const char *path, size_t size, Budget *budget, Segment **out, Error *err);

/* Opens a copy of a file's `contents`, charged to `budget`, which outlives it. Never blocks. */
MUST_USE Status segment_of_bytes(const char *name, Str contents, Budget *budget, Segment **out, Error *err);
Str segment_bytes(const Segment *segment); /* the whole file */

Segment *segment_retain(Segment *segment);
void segment_release(Segment *segment); /* NULL is fine */

/* The same rows, as a query sees them that reads this delete vector (deletions.h). It retains both. */
Segment *segment_with_deletions(Segment *segment, Segment *deletions);
Segment *segment_deletions(const Segment *segment); /* or NULL */

/* Deleted rows count here. */
uint64_t segment_rows(const Segment *segment);

/* Lets open segments keep decoded dictionaries between queries, charged to `budget`, which must
 * outlive them all. Call it once, before any scan. Without it they are not bounded. */
void segment_cache_set_budget(Budget *budget);
