/* storage/segment/column.h: one column of an open segment, as stored. It lasts as long as its segment.
 * Any thread. Calls that reach a chunk verify it the first time, and fail with ERR_CORRUPT. */
#pragma once
#include "storage/segment/block.h"
#include "storage/segment/segment.h"

typedef struct CachedDictionary CachedDictionary;

typedef struct {
    const char *_Atomic data; /* in a sparse segment, NULL while it is not at hand */
    atomic_bool verified;
} ChunkState;

typedef struct {
    const Segment *segment;
    const ColumnHeader *header;
    const ChunkHeader *chunks; /* the first ones are the row groups */
    ChunkState *states;        /* for each chunk */
    const BlockHeader *blanks; /* only from segment_blank_column: a whole block, and the last */

    /* These belong to dictionary_cache.c, under its lock. */
    CachedDictionary *cached;
    uint64_t uncached_reads;
    bool being_decoded;
} SegmentColumn;

/* Fails with ERR_CORRUPT unless the segment has this field, with this type. */
MUST_USE Status segment_find_column(Segment *segment, uint32_t field, Type type, SegmentColumn **out,
                                    Error *err);

/* NULL if the segment lacks the field. */
SegmentColumn *segment_column(Segment *segment, uint32_t field);

/* Stands in for a column that the segment lacks: every row stores 0, or is NULL. It lives in `arena`. */
SegmentColumn *segment_blank_column(const Segment *segment, bool null, Arena *arena);

/* Blocks are numbered through the whole segment: those of its rows, and those of a dictionary's entries. */
MUST_USE Status column_block(const SegmentColumn *column, uint32_t block, const BlockHeader **out,
                             Error *err);
MUST_USE Status column_entry_block(const SegmentColumn *column, uint32_t block, const BlockHeader **out,
                                   Error *err);

/* *out is NULL if the column's text is not compressed. */
MUST_USE Status column_symbols(const SegmentColumn *column, const SymbolTable **out, Error *err);
