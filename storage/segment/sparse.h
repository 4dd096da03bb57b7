/* storage/segment/sparse.h: a segment of which only the footer is always at hand. Its supplier says where
 * each chunk is, having verified its checksum, and keeps it there while anyone reads it. Nothing that is read
 * from such a segment points into it for longer. Any thread; never blocks. */
#pragma once
#include "storage/segment/format.h"
#include "storage/segment/segment.h"

/* With the trailer itself, and as that claims. */
static inline uint64_t footer_bytes(const Trailer *trailer)
{
    return trailer->chunk_count * sizeof(ChunkHeader) + trailer->column_count * sizeof(ColumnHeader) +
           sizeof *trailer;
}

/* The same, from the end of a file; 0 if that is no trailer. */
uint64_t footer_bytes_of(Str tail);

/* `tail` is the end of a file of `size` bytes. Its footer is copied, and charged to `budget`. */
MUST_USE Status segment_of_footer(const char *name, uint64_t size, Str tail, Budget *budget, void *supplier,
                                  Segment **out, Error *err);

void *segment_supplier(const Segment *segment); /* NULL unless it is sparse */

typedef struct {
    const ChunkHeader *items;
    size_t count;
} ChunkHeaders;

/* These three are not for the result of segment_with_deletions. */
Str segment_footer(const Segment *segment);
ChunkHeaders segment_chunks(const Segment *segment);
void segment_place_chunk(Segment *segment, size_t number, const char *data); /* NULL once it is gone */
