/* The fields of a block of delimited text. */
#include "storage/load/text/rows.h"

/* A block that outgrew this holds a very long record, and is not worth four bytes of index a byte. */
#define INDEXED_BYTES_MAX (4 * BLOCK_BYTES)

/* A simple block is regular if each line has one field per column, and all lines end alike. Then its
 * fields can be used where they lie. */
static bool index_regular_block(Parser *parser)
{
    Delimiters delimiters = parser->block.delimiters;
    Str text = parser->block.text;
    size_t width = parser->order->fields.count;
    uint32_t *starts = parser->starts.data;
    starts[0] = 0;
    size_t fields = text_kernels()->find_delimiters(text, delimiters, starts + 1);
    size_t rows = parser->block.lines, crlfs = 0;
    size_t blank_length = syntax_skips_empty_rows(parser->syntax) ? width : 1;
    if (fields != rows * width)
        return false;
    for (size_t row = 0; row < rows; row++, starts += width) {
        Str line = str_slice(text, starts[0], starts[width]);
        bool crlf = delimiters.takes_crlf && line.length > 1 && line.data[line.length - 2] == '\r';
        if (line.data[line.length - 1] != delimiters.terminator || line.length == blank_length + crlf)
            return false;
        crlfs += crlf;
    }
    parser->crlf = crlfs > 0;
    return crlfs == 0 || (crlfs == rows && delimiters.separator != '\r');
}

Status delimited_start_block(Parser *parser, Error *err)
{
    Budget *budget = parser->arena.budget;
    Str text = parser->block.text;
    parser->rows_parsed = 0;
    bool indexed = parser->block.simple && text.length <= INDEXED_BYTES_MAX;
    size_t width = parser->order->fields.count;
    size_t entries = indexed ? text.length : MIN(text.length, BATCH_ROWS * width);
    TRY(memory_grow(budget, &parser->starts, 0, (entries + width + MEMORY_PADDING + 1) * sizeof(uint32_t),
                    err));
    parser->regular = indexed && index_regular_block(parser);
    return parser->regular ? OK
                           : memory_grow(budget, &parser->unquoted, 0, text.length + MEMORY_PADDING, err);
}

static Rows take_regular_rows(Parser *parser)
{
    size_t width = parser->order->fields.count,
           rows = MIN(parser->block.lines - parser->rows_parsed, (size_t)BATCH_ROWS);
    const uint32_t *starts = (const uint32_t *)parser->starts.data + parser->rows_parsed * width;
    parser->rows_parsed += rows;
    parser->parsed = starts[rows * width];
    Cells cells = {parser->block.text.data, starts, (uint32_t)width,
                   (uint32_t)rows,          1,      parser->block.delimiters.quote};
    return (Rows){cells, 1, 1 + parser->crlf, NULL, parser->block.doubles_quotes};
}

static char *put_undoubled(char *out, Str text, char quote)
{
    for (const char *first; (first = memchr(text.data, quote, text.length));) {
        size_t length = (size_t)(first + 1 - text.data);
        out = mempcpy(out, text.data, length);
        text = str_slice(text, length + 1, text.length);
    }
    return mempcpy(out, text.data, text.length);
}

Cells delimited_undouble(const Cells *cells, Arena *arena)
{
    size_t size = 0;
    for (size_t row = 0; row < cells->rows; row++)
        size += cell_at(cells, row).length + 1;
    char *text = arena_alloc(arena, size), *out = text;
    uint32_t *starts = arena_alloc(arena, (cells->rows + 1) * sizeof *starts);
    starts[0] = 0;
    for (size_t row = 0; row < cells->rows; row++) {
        Str cell = cell_at(cells, row);
        out = put_undoubled(out, cell, cells->quote);
        *out++ = cell.data[cell.length] == cells->quote ? LITERAL_MARK : '\0';
        starts[row + 1] = (uint32_t)(out - text);
    }
    return (Cells){text, starts, 1, cells->rows, 1, 0};
}

static void reject_record(Parser *parser, Str text, Record record)
{
    if (record_is_blank(parser->syntax, record, text) || !parser_reject(parser, text))
        return;
    Error reason;
    problem_record(parser->syntax, parser_line_at(parser, text.data), text, record, parser->order->fields,
                   &reason);
    parser_report(parser, text, &reason);
}

static Rows take_general_rows(Parser *parser)
{
    Str text = parser->block.text;
    size_t width = parser->order->fields.count;
    FieldSink sink = {parser->unquoted.data, parser->starts.data, width};
    Span *records = arena_alloc(&parser->arena, BATCH_ROWS * sizeof *records);
    uint32_t rows = 0;
    sink.starts[0] = 0;
    while (rows < BATCH_ROWS && parser_has_more(parser)) {
        Str rest = str_slice(text, parser->parsed, text.length);
        Record record = syntax_read_record(parser->syntax, rest, &sink);
        Str line = str_slice(rest, 0, record.length);
        bool is_empty = width > 1 && record_is_blank(parser->syntax, record, line);
        if (record.state == RECORD_WHOLE && record.fields == width && !is_empty) {
            records[rows++] = (Span){(uint32_t)parser->parsed, (uint32_t)(parser->parsed + record.length)};
            sink.starts += width;
        } else {
            reject_record(parser, line, record);
        }
        parser->parsed += record.length;
    }
    return (Rows){{sink.text, parser->starts.data, (uint32_t)width, rows, 1, 0}, 1, 1, records, false};
}

Rows delimited_take_rows(Parser *parser)
{
    return parser->regular ? take_regular_rows(parser) : take_general_rows(parser);
}
