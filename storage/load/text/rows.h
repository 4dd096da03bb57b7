/* storage/load/text/rows.h: how a parser finds the fields of each kind of text. One thread at a time for each
 * parser. */
#pragma once
#include "storage/load/text/parser.h"

/* Up to a batch of records, as fields. */
typedef struct {
    Cells cells;         /* the first field */
    uint32_t field_step; /* from its starts to those of the next */
    uint32_t last_gap;
    const Span *records; /* of each row in the block; NULL if rows lie end to end, as their cells say */
    bool doubles_quotes; /* so text must pass through delimited_undouble */
} Rows;

MUST_USE Status delimited_start_block(Parser *parser, Error *err);
Rows delimited_take_rows(Parser *parser);
Cells delimited_undouble(const Cells *cells, Arena *arena); /* a copy, without the enclosing quotes too */

MUST_USE Status json_start_block(Parser *parser, Error *err);
Rows json_take_rows(Parser *parser);

uint64_t parser_line_at(const Parser *parser, const char *place); /* in the block */

/* Counts a record that yields no row, and says whether its reason is wanted. If so, report it. */
bool parser_reject(Parser *parser, Str record);
void parser_report(Parser *parser, Str record, const Error *reason);
