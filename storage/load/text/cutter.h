/* storage/load/text/cutter.h: cuts a file into blocks of whole records, which can be parsed apart.
 * This is the only part of a load that runs in file order. One thread at a time. */
#pragma once
#include "storage/load/text/header.h"
#include "storage/load/text/unpack.h"

#define BLOCK_BYTES (256 * KIB) /* it is parsed a column at a time, so it should stay in the L2 cache */
#define RECORD_BYTES_MAX TEXT_BYTES_MAX

typedef struct {
    Bytes memory;
    Str text; /* whole records */
    uint64_t first_line, lines;
    uint64_t offset;     /* orders the blocks' bytes as the file does */
    bool simple;         /* `delimiters` find its fields */
    bool doubles_quotes; /* within some of its quoted fields */
    Delimiters delimiters;
    bool in_array; /* it begins between the items of an outer JSON array */
} TextBlock;

/* Set the first three; the rest start as zero. */
typedef struct {
    const Syntax *syntax;
    FieldOrder *order;
    Unpacker file; /* its budget is the cutter's too */

    Bytes pending; /* the start of the next block */
    size_t pending_length;
    size_t searched; /* how much of it is known to hold no whole record */
    uint64_t lines, offset, records_skipped;
    uint8_t header_lines_read;
    bool started, in_array;
} Cutter;

/* Replaces *block, whose memory it reuses. If block->text is then empty, *flow says what to do. An
 * error is about text that follows all the blocks handed out. */
MUST_USE Status cutter_next(Cutter *cutter, TextBlock *block, Flow *flow, Error *err);

void cutter_free(Cutter *cutter);
