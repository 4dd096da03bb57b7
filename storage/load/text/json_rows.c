/* The fields of a block of JSON. A row is a span for each column, which is Cells with no gap. */
#include "storage/load/text/rows.h"

/* A batch of very wide rows is cut short, since each has all of its spans however few keys it has. */
#define SPAN_BYTES_MAX (2 * MIB)

static size_t batch_rows_max(const Parser *parser)
{
    size_t affordable = SPAN_BYTES_MAX / (parser->order->columns.count * sizeof(Span));
    return MIN(MIN(affordable, parser->block.text.length), (size_t)BATCH_ROWS);
}

Status json_start_block(Parser *parser, Error *err)
{
    TextBlock *block = &parser->block;
    Budget *budget = parser->arena.budget;
    size_t length = block->text.length, spans = batch_rows_max(parser) * parser->order->columns.count;
    TRY(memory_grow(budget, &parser->starts, 0, spans * sizeof(Span), err));
    TRY(memory_grow(budget, &block->memory, length, json_row_room(&parser->json, length), err));
    block->text.data = block->memory.data;
    json_row_start_block(&parser->json, block->memory.data, length);
    json_documents_start(&parser->documents, block->text, block->in_array);
    return OK;
}

static void reject_json(Parser *parser, JsonRecord record)
{
    const JsonFormat *format = &parser->syntax->format.json;
    bool is_fatal = record.state == JSON_MALFORMED && !format->by_line;
    if (!parser_reject(parser, record.text) && !is_fatal)
        return;
    Error reason;
    problem_json(format, parser_line_at(parser, record.fault ? record.fault : record.text.data), record,
                 &reason);
    parser_report(parser, record.text, &reason);
    if (is_fatal)
        parser->unreadable = reason;
}

Rows json_take_rows(Parser *parser)
{
    Str text = parser->block.text;
    size_t width = parser->order->columns.count, rows_max = batch_rows_max(parser);
    Span *records = arena_alloc(&parser->arena, rows_max * sizeof *records);
    uint32_t rows = 0;
    parser->json.row = parser->starts.data;
    while (rows < rows_max && parser_has_more(parser)) {
        JsonRecord record = json_documents_next(&parser->documents, json_row_read, &parser->json);
        if (record.state == JSON_ROW) {
            records[rows++] = span_in(text.data, record.text);
            parser->json.row += width;
        } else if (record.state == JSON_NO_MORE) {
            parser->parsed = text.length;
        } else {
            reject_json(parser, record);
        }
    }
    return (Rows){{text.data, parser->starts.data, 2 * (uint32_t)width, rows, 0, 0}, 2, 0, records, false};
}
