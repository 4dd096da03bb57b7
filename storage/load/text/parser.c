#include "storage/load/text/rows.h"

static const struct {
    Status (*start_block)(Parser *parser, Error *err);
    Rows (*take_rows)(Parser *parser);
} KINDS[TEXT_KIND_COUNT] = {
    [TEXT_DELIMITED] = {delimited_start_block, delimited_take_rows},
    [TEXT_JSON] = {json_start_block, json_take_rows},
};

Status parser_init(Parser *parser, Arena *lasting, Error *err)
{
    const TextFormat *format = &parser->syntax->format;
    if (format->kind != TEXT_JSON)
        return OK;
    TRY(json_documents_init(&parser->documents, &format->json, lasting, err));
    return json_row_init(&parser->json, format, parser->order->columns, lasting, err);
}

Status parser_start_block(Parser *parser, Error *err)
{
    parser->parsed = 0;
    parser->rules.check_utf8 = !parser->syntax->keeps_utf8 || !text_kernels()->is_utf8(parser->block.text);
    return KINDS[parser->syntax->format.kind].start_block(parser, err);
}

/* ---- Bad rows ---- */

uint64_t parser_line_at(const Parser *parser, const char *place)
{
    Str before = {parser->block.text.data, (size_t)(place - parser->block.text.data)};
    return parser->block.first_line + syntax_count_lines(parser->syntax, before);
}

static uint64_t offset_in_file(const Parser *parser, Str record)
{
    return parser->block.offset + (size_t)(record.data - parser->block.text.data);
}

bool parser_reject(Parser *parser, Str record)
{
    parser->rows_read++;
    parser->rows_rejected++;
    return rejections_want(parser->rejections, offset_in_file(parser, record));
}

void parser_report(Parser *parser, Str record, const Error *reason)
{
    rejections_add(parser->rejections, offset_in_file(parser, record), reason, str_trim(record));
}

/* ---- Fields to values ---- */

/* Every row's cell is the same. */
static Cells cells_of_default(Str field, uint32_t rows, Arena *arena)
{
    uint32_t *starts = arena_array(arena, uint32_t, 2);
    starts[1] = (uint32_t)field.length;
    return (Cells){str_copy(arena, field).data, starts, 0, rows, 0, 0};
}

static Cells cells_of_column(Parser *parser, const Rows *rows, size_t column)
{
    size_t position = parser->order->positions[column];
    if (position == FIELD_ABSENT)
        return cells_of_default(parser->syntax->format.defaults.items[column], rows->cells.rows,
                                &parser->arena);
    Cells cells = rows->cells;
    cells.starts += position * rows->field_step;
    if (position + 1 == parser->order->fields.count)
        cells.gap = rows->last_gap;
    bool is_text =
        type_is_text(parser->order->columns.items[column].type); /* nothing else may hold a quote */
    return rows->doubles_quotes && is_text ? delimited_undouble(&cells, &parser->arena) : cells;
}

static Str record_at(const Parser *parser, const Rows *rows, uint32_t row)
{
    const uint32_t *starts = rows->cells.starts + (size_t)row * rows->cells.stride;
    Span span = rows->records ? rows->records[row] : (Span){starts[0], starts[rows->cells.stride]};
    return str_slice(parser->block.text, span.start, span.end);
}

static void reject_fields(Parser *parser, const Rows *rows, uint32_t row)
{
    Str record = record_at(parser, rows, row);
    if (!parser_reject(parser, record))
        return;
    Rows alone = *rows;
    alone.cells.starts += (size_t)row * rows->cells.stride;
    alone.cells.rows = 1;
    for (size_t i = 0; i < parser->order->columns.count; i++) {
        const Column *column = &parser->order->columns.items[i];
        Cells cells = cells_of_column(parser, &alone, i);
        ValueFault fault = cell_fault(column, &cells, 0, &parser->rules);
        if (fault == FAULT_NONE)
            continue;
        Error reason;
        problem_value(parser->syntax, parser_line_at(parser, record.data), column, cell_at(&cells, 0), fault,
                      &reason);
        parser_report(parser, record, &reason);
        return;
    }
}

/* A batch that gains columns and loses its bad rows. */
typedef struct {
    Rows rows;
    uint8_t *keep;   /* for each of those */
    Vector *vectors; /* the batch's, with room for all */
    Batch batch;
} Growing;

/* `wanted` is for each of the batch's rows. */
static void keep_rows(Growing *growing, const uint8_t *wanted, Arena *arena)
{
    Batch kept = batch_select(&growing->batch, mask_select(wanted, growing->batch.rows, arena), arena);
    memmove(growing->vectors, kept.columns, kept.column_count * sizeof(Vector));
    growing->batch.rows = kept.rows;
}

static void convert_fields(Parser *parser, Growing *growing)
{
    Columns columns = parser->order->columns;
    uint32_t count = growing->rows.cells.rows;
    for (size_t i = 0; i < columns.count; i++)
        growing->vectors[i] = column_from_cells(&columns.items[i], cells_of_column(parser, &growing->rows, i),
                                                &parser->rules, growing->keep, &parser->arena);
    growing->batch = (Batch){growing->vectors, (uint32_t)columns.count, count};
    if (mask_count(growing->keep, count) == count)
        return;
    for (uint32_t row = 0; row < count; row++)
        if (!growing->keep[row])
            reject_fields(parser, &growing->rows, row);
    keep_rows(growing, growing->keep, &parser->arena);
}

/* ---- Computed columns ---- */

static Status try_row(Parser *parser, const Computed *computed, const Batch *batch, uint16_t row, Error *err)
{
    ArenaMark mark = arena_mark(&parser->arena);
    Batch alone = batch_select(batch, (Selection){&row, 1}, &parser->arena);
    Status status = computed_evaluate(computed, &alone, &(Vector){0}, err);
    arena_rewind(&parser->arena, mark);
    return status;
}

static void reject_computed(Parser *parser, Str record, const Error *cause)
{
    if (!parser_reject(parser, record))
        return;
    Error reason;
    error_set(&reason, cause->status, "%s at line %" PRIu64, cause->message,
              parser_line_at(parser, record.data));
    parser_report(parser, record, &reason);
}

/* An expression fails for a whole batch, so each row is tried alone to find those that are to blame. */
static Status reject_failing_rows(Parser *parser, const Computed *computed, Growing *growing, Error *err)
{
    Selection origins = mask_select(growing->keep, growing->rows.cells.rows, &parser->arena);
    uint8_t *passed = mask_filled(true, origins.count, &parser->arena);
    for (uint32_t row = 0; row < origins.count; row++) {
        Status status = try_row(parser, computed, &growing->batch, (uint16_t)row, err);
        if (status == OK)
            continue;
        if (!computed_blames_row(status))
            return status;
        passed[row] = growing->keep[origins.rows[row]] = false;
        reject_computed(parser, record_at(parser, &growing->rows, origins.rows[row]), err);
    }
    keep_rows(growing, passed, &parser->arena);
    return OK;
}

static Status add_computed(Parser *parser, const Computed *computed, Growing *growing, Error *err)
{
    Batch *batch = &growing->batch;
    Vector *added = &growing->vectors[batch->column_count];
    Error cause;
    Status status = computed_evaluate(computed, batch, added, &cause);
    if (computed_blames_row(status)) {
        status = reject_failing_rows(parser, computed, growing, &cause);
        if (status == OK && batch->rows > 0)
            status = computed_evaluate(computed, batch, added, &cause);
    }
    batch->column_count++;
    if (status != OK)
        *err = cause;
    return status;
}

Status parser_next_batch(Parser *parser, Batch *out, Error *err)
{
    Arena *arena = &parser->arena;
    arena_reset(arena);
    Growing growing = {.rows = KINDS[parser->syntax->format.kind].take_rows(parser)};
    if (growing.rows.cells.rows == 0)
        return OK;
    growing.keep = mask_filled(true, growing.rows.cells.rows, arena);
    growing.vectors = arena_array(arena, Vector, parser->order->columns.count + parser->computed.count);
    convert_fields(parser, &growing);
    for (size_t i = 0; i < parser->computed.count && growing.batch.rows > 0; i++)
        TRY(add_computed(parser, &parser->computed.items[i], &growing, err));
    *out = growing.batch;
    parser->rows_read += out->rows;
    return OK;
}

void parser_free(Parser *parser)
{
    Budget *budget = parser->arena.budget;
    memory_release(budget, &parser->block.memory);
    memory_release(budget, &parser->starts);
    memory_release(budget, &parser->unquoted);
    computed_free(parser->computed);
    arena_free(&parser->arena);
}
