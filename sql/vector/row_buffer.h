/* sql/vector/row_buffer.h: many batches, kept as one ColumnBuffer per column. One thread appends;
 * once that is over, any number may read. A zeroed RowBuffer may be freed. */
#pragma once
#include "sql/plan/expr.h"
#include "sql/vector/column_buffer.h"

typedef struct {
    _Alignas(CACHE_LINE) ColumnBuffer *columns;
    uint32_t column_count;
    size_t rows;
} RowBuffer;

/* `arena` holds the list of columns, and outlives the buffer. */
void row_buffer_init(RowBuffer *buffer, Columns columns, Budget *budget, Arena *arena);

/* Fails with ERR_MEMORY, after which the buffer may only be freed. */
MUST_USE Status row_buffer_append(RowBuffer *buffer, const Batch *batch, Error *err);

static inline size_t row_buffer_batches(const RowBuffer *buffer)
{
    return (buffer->rows + BATCH_ROWS - 1) / BATCH_ROWS;
}

/* A view of the rows from index * BATCH_ROWS on. */
Batch row_buffer_batch(const RowBuffer *buffer, size_t index, Arena *arena);

/* The same over several buffers, one after another; no rows past the end. If `first_row` is given, it
 * receives how many rows come before the batch. */
Batch row_buffers_batch(const RowBuffer *buffers, size_t count, size_t index, Arena *arena,
                        size_t *first_row);

size_t row_buffer_bytes(const RowBuffer *buffer);

/* Leaves it empty and ready for use. */
void row_buffer_free(RowBuffer *buffer);
