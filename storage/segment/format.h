/* storage/segment/format.h: the structures of a segment file, exactly as they lie in it. README.md
 * describes the whole. Any change here needs a new SEGMENT_VERSION. */
#pragma once
#include "sql/vector/vector.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "segment files are little-endian");

#define SEGMENT_MAGIC UINT64_C(0x314745534b4c5542) /* "BULKSEG1" */

enum {
    SEGMENT_VERSION = 1,
    BLOCK_ROWS = 4096,
    GROUP_BLOCKS = 16,
    GROUP_ROWS = BLOCK_ROWS * GROUP_BLOCKS,
    STRIPE_BYTES = 64, /* the unit of bit-packing, and the alignment of every chunk and block */
};
_Static_assert((int)BLOCK_ROWS <= (int)BATCH_ROWS, "a block must fit a batch");

/* How a column's values become the integers that its blocks store. All but the last keep the order. */
typedef enum {
    CODING_INTEGER,
    CODING_SCALED_REAL, /* the value times 10^exponent */
    CODING_REAL_BITS,
    CODING_DICTIONARY, /* a position among the column's sorted entries */
    CODING_TEXT,       /* where the row's bytes end, among those that follow the block's integers */
    CODING_COUNT
} Coding;

/* How a block holds its offsets. A row's integer is min + factor * offset. */
typedef enum {
    LAYOUT_PACKED, /* one for each row */
    LAYOUT_RUNS,   /* one for each run of equal rows, then a bitmap of the rows that start a run */
    LAYOUT_DELTAS, /* they never fall: each row's gain on the last, less `step` */
    LAYOUT_WIDE,   /* the range passes 64 bits: no offsets, but the integers themselves */
} Layout;

/* A block's data is its integers, a bitmap of NULLs if some rows are and some are not, and any text.
 * A NULL row repeats a neighbour's integer; a block of nothing but NULLs stores zeros. */
typedef struct {
    i128 min, max;
    uint64_t factor;
    uint32_t step;
    uint32_t data;       /* its distance from this header */
    uint32_t text_bytes; /* once decoded */
    uint16_t rows, null_count;
    uint16_t packed_count;
    uint8_t layout;
    uint8_t lane; /* the narrowest that holds every offset, unsigned */
    uint8_t bits; /* of each packed number */
    uint8_t unused[3];
} BlockHeader;

/* One column of one row group: its blocks' headers, then their data. */
typedef struct {
    i128 min, max; /* over the rows that are not NULL */
    uint64_t offset, checksum;
    uint32_t size;
    uint32_t rows, null_count;
    uint32_t unused;
} ChunkHeader;

/* A column's chunks are its row groups, then the groups of its dictionary's entries (which are stored
 * as CODING_TEXT rows are), then its symbol table if its text is compressed. */
typedef struct {
    i128 min, max;
    uint64_t entry_bytes;
    uint32_t entry_count;
    uint32_t field;
    uint32_t null_count;
    uint8_t type; /* a TypeId */
    uint8_t coding;
    uint8_t exponent;
    uint8_t compressed;
    uint8_t unused[8];
} ColumnHeader;

/* Ends the file. Before it lie all the ColumnHeaders, and before them all the ChunkHeaders. */
typedef struct {
    uint32_t rows;
    uint32_t column_count, chunk_count;
    uint32_t version;
    uint64_t checksum; /* from the first ChunkHeader up to here */
    uint64_t magic;
} Trailer;

_Static_assert(sizeof(BlockHeader) == 64 && sizeof(ChunkHeader) == 64 && sizeof(ColumnHeader) == 64 &&
                   sizeof(Trailer) == 32,
               "no hidden padding");

static inline uint32_t blocks_for(uint32_t rows)
{
    return rows / BLOCK_ROWS + (rows % BLOCK_ROWS != 0);
}

/* How many of `rows` are in the block with this number. */
static inline uint32_t block_size(uint32_t rows, uint32_t block)
{
    return MIN(rows - block * BLOCK_ROWS, BLOCK_ROWS);
}

static inline uint32_t groups_for(uint32_t rows)
{
    return rows / GROUP_ROWS + (rows % GROUP_ROWS != 0);
}

static inline uint32_t column_chunk_count(const ColumnHeader *column, uint32_t rows)
{
    return groups_for(rows) + groups_for(column->entry_count) + (column->compressed != 0);
}

static inline size_t bitmap_bytes(size_t rows)
{
    return round_up(rows, 64) / 8;
}

static inline size_t packed_bytes(Lane lane, size_t count, unsigned bits)
{
    size_t per_word = round_up(count << lane, STRIPE_BYTES) / STRIPE_BYTES;
    return ((per_word * bits + (8u << lane) - 1) >> (3 + lane)) * STRIPE_BYTES;
}
