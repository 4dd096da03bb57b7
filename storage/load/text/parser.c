#include "storage/load/text/parser.h"

/* A block that outgrew this holds a very long record, and is not worth four bytes of index a byte. */
#define INDEXED_BYTES_MAX (4 * BLOCK_BYTES)

/* Up to a batch of records, as fields. */
typedef struct {
    Cells cells; /* the first column */
    uint32_t last_gap;
    const uint32_t *offsets; /* of row r in the block, at offsets[r * offset_stride] */
    size_t offset_stride;
} Rows;

/* A simple block is regular if each line has one field per column, and all lines end alike. Then its
 * fields can be used where they lie. */
static bool index_regular_block(Parser *parser)
{
    Delimiters delimiters = parser->block.delimiters;
    Str text = parser->block.text;
    size_t width = parser->columns.count;
    uint32_t *starts = parser->starts.data;
    starts[0] = 0;
    size_t fields = load_kernels()->find_delimiters(text, delimiters, starts + 1);
    size_t rows = parser->block.lines, crlfs = 0;
    if (fields != rows * width)
        return false;
    for (size_t row = 0; row < rows; row++, starts += width) {
        Str line = str_slice(text, starts[0], starts[width]);
        bool crlf = delimiters.takes_crlf && line.length > 1 && line.data[line.length - 2] == '\r';
        if (line.data[line.length - 1] != delimiters.terminator || line.length == 1 + (size_t)crlf)
            return false;
        crlfs += crlf;
    }
    parser->crlf = crlfs > 0;
    return crlfs == 0 || (crlfs == rows && delimiters.separator != '\r');
}

Status parser_start_block(Parser *parser, Error *err)
{
    Budget *budget = parser->arena.budget;
    Str text = parser->block.text;
    parser->parsed = parser->rows_parsed = 0;
    parser->rules.check_utf8 = !parser->syntax->keeps_utf8 || !load_kernels()->is_utf8(text);

    bool indexed = parser->block.simple && text.length <= INDEXED_BYTES_MAX;
    size_t width = parser->columns.count;
    size_t entries = indexed ? text.length : MIN(text.length, BATCH_ROWS * width);
    TRY(memory_grow(budget, &parser->starts, 0, (entries + width + MEMORY_PADDING + 1) * sizeof(uint32_t),
                    err));
    parser->regular = indexed && index_regular_block(parser);
    return parser->regular ? OK
                           : memory_grow(budget, &parser->unquoted, 0, text.length + MEMORY_PADDING, err);
}

/* Whether a bad row at this place in the block is the earliest yet, and if so its line. */
static bool claim_first_rejection(Parser *parser, size_t offset, uint64_t *line)
{
    const TextBlock *block = &parser->block;
    if (parser->counts.first_rejection.status != OK &&
        parser->first_rejection_offset <= block->offset + offset)
        return false;
    parser->first_rejection_offset = block->offset + offset;
    *line = block->first_line + syntax_count_lines(parser->syntax, str_slice(block->text, 0, offset));
    return true;
}

static Rows take_regular_rows(Parser *parser)
{
    size_t width = parser->columns.count,
           rows = MIN(parser->block.lines - parser->rows_parsed, (size_t)BATCH_ROWS);
    const uint32_t *starts = (const uint32_t *)parser->starts.data + parser->rows_parsed * width;
    parser->rows_parsed += rows;
    parser->parsed = starts[rows * width];
    Cells cells = {parser->block.text.data, starts, (uint32_t)width,
                   (uint32_t)rows,          1,      parser->block.delimiters.quote};
    return (Rows){cells, 1 + parser->crlf, starts, width};
}

static void reject_record(Parser *parser, Str text, Record record)
{
    if (record.state == RECORD_BLANK || (record.fields == 1 && str_trim(text).length == 0))
        return;
    parser->counts.rows_read++;
    parser->counts.rows_rejected++;
    uint64_t line;
    if (claim_first_rejection(parser, parser->parsed, &line))
        problem_record(parser->syntax, line, text, record, parser->columns, &parser->counts.first_rejection);
}

static Rows take_general_rows(Parser *parser)
{
    Str text = parser->block.text;
    size_t width = parser->columns.count;
    FieldSink sink = {parser->unquoted.data, parser->starts.data, width};
    uint32_t *offsets = arena_alloc(&parser->arena, BATCH_ROWS * sizeof *offsets), rows = 0;
    sink.starts[0] = 0;
    while (rows < BATCH_ROWS && parser_has_more(parser)) {
        Str rest = str_slice(text, parser->parsed, text.length);
        Record record = syntax_read_record(parser->syntax, rest, &sink);
        if (record.state == RECORD_WHOLE && record.fields == width) {
            offsets[rows++] = (uint32_t)parser->parsed;
            sink.starts += width;
        } else {
            reject_record(parser, str_slice(rest, 0, record.length), record);
        }
        parser->parsed += record.length;
    }
    return (Rows){{sink.text, parser->starts.data, (uint32_t)width, rows, 1, 0}, 1, offsets, 1};
}

static Vector convert_column(Parser *parser, const Rows *rows, size_t index, uint8_t *keep)
{
    const Column *column = &parser->columns.items[index];
    Cells cells = rows->cells;
    cells.starts += index;
    if (index + 1 == parser->columns.count)
        cells.gap = rows->last_gap;
    FirstFault first;
    Vector vector = column_from_cells(column, cells, &parser->rules, keep, &first, &parser->arena);
    uint64_t line;
    if (first.fault != FAULT_NONE &&
        claim_first_rejection(parser, rows->offsets[first.row * rows->offset_stride], &line))
        problem_value(line, column, cell_at(&cells, first.row), first.fault, &parser->counts.first_rejection);
    return vector;
}

void parser_next_batch(Parser *parser, Batch *out)
{
    Arena *arena = &parser->arena;
    arena_reset(arena);
    Rows rows = parser->regular ? take_regular_rows(parser) : take_general_rows(parser);
    uint32_t count = rows.cells.rows;
    if (count == 0)
        return;
    uint8_t *keep = memset(arena_alloc(arena, count), 1, count);
    Vector *columns = arena_array(arena, Vector, parser->columns.count);
    for (size_t i = 0; i < parser->columns.count; i++)
        columns[i] = convert_column(parser, &rows, i, keep);

    *out = (Batch){columns, (uint32_t)parser->columns.count, count};
    if (mask_count(keep, count) < count)
        *out = batch_select(out, mask_select(keep, count, arena), arena);
    parser->counts.rows_read += count;
    parser->counts.rows_rejected += count - out->rows;
}

void parser_free(Parser *parser)
{
    Budget *budget = parser->arena.budget;
    memory_release(budget, &parser->block.memory);
    memory_release(budget, &parser->starts);
    memory_release(budget, &parser->unquoted);
    arena_free(&parser->arena);
}
