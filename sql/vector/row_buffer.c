#include "sql/vector/row_buffer.h"

void row_buffer_init(RowBuffer *buffer, Columns columns, Budget *budget, Arena *arena)
{
    *buffer = (RowBuffer){.columns = arena_lines(arena, columns.count * sizeof(ColumnBuffer)),
                          .column_count = (uint32_t)columns.count};
    for (size_t c = 0; c < columns.count; c++)
        column_buffer_init(&buffer->columns[c], columns.items[c].type, budget);
}

Status row_buffer_append(RowBuffer *buffer, const Batch *batch, Error *err)
{
    assert(batch->column_count == buffer->column_count);
    for (size_t c = 0; c < buffer->column_count; c++)
        TRY(column_buffer_append(&buffer->columns[c], &batch->columns[c], batch->rows, err));
    buffer->rows += batch->rows;
    return OK;
}

Batch row_buffer_batch(const RowBuffer *buffer, size_t index, Arena *arena)
{
    size_t from = index * BATCH_ROWS;
    Vector *columns = arena_alloc(arena, buffer->column_count * sizeof *columns);
    for (size_t c = 0; c < buffer->column_count; c++)
        columns[c] = vector_slice(&buffer->columns[c].vector, from);
    return (Batch){columns, buffer->column_count, (uint32_t)MIN(buffer->rows - from, BATCH_ROWS)};
}

Batch row_buffers_batch(const RowBuffer *buffers, size_t count, size_t index, Arena *arena, size_t *first_row)
{
    size_t before = 0;
    for (const RowBuffer *buffer = buffers; buffer < buffers + count; buffer++) {
        if (index < row_buffer_batches(buffer)) {
            if (first_row)
                *first_row = before + index * BATCH_ROWS;
            return row_buffer_batch(buffer, index, arena);
        }
        index -= row_buffer_batches(buffer);
        before += buffer->rows;
    }
    return (Batch){0};
}

size_t row_buffer_bytes(const RowBuffer *buffer)
{
    size_t bytes = 0;
    for (size_t c = 0; c < buffer->column_count; c++)
        bytes += column_buffer_bytes(&buffer->columns[c]);
    return bytes;
}

void row_buffer_free(RowBuffer *buffer)
{
    for (size_t c = 0; c < buffer->column_count; c++)
        column_buffer_free(&buffer->columns[c]);
    buffer->rows = 0;
}
