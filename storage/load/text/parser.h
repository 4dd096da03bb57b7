/* storage/load/text/parser.h: one block of records to batches. Each slot has its own parser. */
#pragma once
#include "storage/load/text/column.h"
#include "storage/load/text/cutter.h"

/* Set the first four; the rest start as zero. */
typedef struct {
    const Syntax *syntax;
    Columns columns;
    ValueRules rules;
    Arena arena; /* of the current batch, and with the budget for all else */

    TextBlock block;
    size_t parsed; /* how much of the block's text */
    Bytes starts;  /* uint32_t: of the fields, in the block if it is regular, else in `unquoted` */
    Bytes unquoted;
    bool regular, crlf;
    size_t rows_parsed; /* while regular */

    TextCounts counts;
    uint64_t first_rejection_offset;
} Parser;

/* Call once `block` has been replaced. Fails only with ERR_MEMORY: bad rows go to `counts`. */
MUST_USE Status parser_start_block(Parser *parser, Error *err);
void parser_next_batch(Parser *parser, Batch *out);

static inline bool parser_has_more(const Parser *parser)
{
    return parser->parsed < parser->block.text.length;
}

void parser_free(Parser *parser);
