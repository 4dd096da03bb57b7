#include "sql/exec/sort/sorted_rows.h"

SortedRows sorted_rows_make(Columns columns, Budget *budget, Arena *arena)
{
    SortedRows rows = {.columns = columns, .budget = budget};
    row_buffer_init(&rows.buffer, columns, budget, arena);
    return rows;
}

void sorted_rows_free(SortedRows *rows)
{
    order_free(rows->order);
    rows->order = NULL;
    row_buffer_free(&rows->buffer);
}

OrderKey *order_keys(SortKeys keys, Columns columns, const Vector *vectors, Arena *arena)
{
    OrderKey *out = arena_array(arena, OrderKey, keys.count);
    for (size_t k = 0; k < keys.count; k++) {
        SortKey key = keys.items[k];
        out[k] = (OrderKey){vectors[columns_position(columns, key.column)], key.descending, key.nulls_first};
    }
    return out;
}

OrderKey *sorted_rows_keys(const SortedRows *rows, SortKeys keys, Arena *arena)
{
    return order_keys(keys, rows->columns, row_buffer_batch(&rows->buffer, 0, arena).columns, arena);
}

Status sorted_rows_start(SortedRows *rows, SortKeys keys, Arena *scratch, Error *err)
{
    return order_new(sorted_rows_keys(rows, keys, scratch), keys.count, rows->buffer.rows, rows->budget,
                     &rows->order, err);
}

Batch row_buffer_gather(const RowBuffer *buffer, const uint32_t *rows, uint32_t count, Arena *arena)
{
    Vector *vectors = arena_array(arena, Vector, buffer->column_count);
    for (size_t c = 0; c < buffer->column_count; c++)
        vectors[c] = vector_gather(&buffer->columns[c].vector, rows, count, arena);
    return (Batch){vectors, buffer->column_count, count};
}

Batch sorted_rows_read(const SortedRows *rows, size_t from, size_t to, Arena *arena)
{
    return row_buffer_gather(&rows->buffer, order_rows(rows->order) + from,
                             (uint32_t)MIN(to - from, BATCH_ROWS), arena);
}
