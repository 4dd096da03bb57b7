/* storage/segment/reader.h: turns a column's blocks into vectors, for one thread. Results live in the
 * arena given, the segment and the reader's pins. Fails with ERR_CORRUPT or ERR_MEMORY. */
#pragma once
#include "sql/plan/table.h"
#include "storage/segment/dictionary_cache.h"
#include "storage/segment/stand_ins.h"

/* The block of compressed text that was last decoded whole, for a column that may be read again. */
typedef struct {
    Arena arena;
    const Text *texts; /* absent if there is none */
    uint32_t block;
} DecodedBlock;

typedef struct {
    SegmentColumn *column;
    DictionaryPins *pins;
    DecodedBlock *decoded; /* optional; with it, texts last only until another block is read whole */
    TextNeed need;         /* may be lowered once it is open, and reader_read may then give stand-ins */
    const Dictionary *dictionary; /* starts NULL; set once the reader has pinned it */
    uint64_t bytes_read;          /* an estimate, for its owner to collect */

    /* Set if the segment is older than the column, or holds it as `stored` and must be converted. */
    const TableColumn *altered;
    Type stored;

    uint64_t segment; /* with no `column`, it reads the addresses of this segment's rows */
} ColumnReader;

/* Points a reader that has its `pins` at a column of the segment's table, as the column is now. `column`
 * and `arena` last as long as the reader is used. */
MUST_USE Status reader_open(ColumnReader *reader, Segment *segment, const TableColumn *column, Arena *arena,
                            Error *err);

void reader_open_addresses(ColumnReader *reader, uint64_t segment); /* only for reader_read */

/* Whether the stored integers, and so the zones, are the values themselves. */
static inline bool reader_stores_values(const ColumnReader *reader)
{
    return reader->column->header->coding == CODING_INTEGER && !reader->altered;
}

/* Some rows of the block with this number, in whichever column. */
typedef struct {
    uint32_t block;
    uint32_t count;
    const uint16_t *rows; /* ascending; absent for all of the block's */
} RowSet;

/* The sets' rows one after another: 1 to BATCH_ROWS in all, from at most GROUP_BLOCKS sets. The
 * vector's values and NULLs are the caller's to overwrite. */
MUST_USE Status reader_read(ColumnReader *reader, const RowSet *sets, size_t set_count, Arena *arena,
                            Vector *out, Error *err);

/* Finds a set's block, and counts its rows as read. */
MUST_USE Status reader_locate(ColumnReader *reader, RowSet set, BlockRows *out, Error *err);

/* The value that an integer between the column's min and max stands for; for CODING_TEXT, the value of
 * the row with that number. */
MUST_USE Status reader_value(ColumnReader *reader, i128 stored, Arena *arena, Value *out, Error *err);

/* These two are for CODING_DICTIONARY: the codes of some rows, with their NULLs, and one block of the
 * entries as flat text. */
MUST_USE Status reader_codes(ColumnReader *reader, RowSet set, Arena *arena, Vector *out, Error *err);
MUST_USE Status reader_entries(ColumnReader *reader, uint32_t block, Arena *arena, Vector *out, Error *err);
