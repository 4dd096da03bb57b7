/* sql/exec/sort/sorted_rows.h: a RowBuffer that is sorted once it is full. One thread at a time. */
#pragma once
#include "sql/exec/sort/order.h"
#include "sql/plan/plan.h"
#include "sql/vector/row_buffer.h"

typedef struct {
    RowBuffer buffer;
    Columns columns;
    Budget *budget;
    Order *order; /* from sorted_rows_start on, for the caller to run */
} SortedRows;

/* `columns` and `arena` must outlive it. */
SortedRows sorted_rows_make(Columns columns, Budget *budget, Arena *arena);
void sorted_rows_free(SortedRows *rows); /* leaves it ready for use; a zeroed one is fine */

MUST_USE Status sorted_rows_start(SortedRows *rows, SortKeys keys, Arena *scratch, Error *err);

/* The rows from place `from` in the order up to `to`, or as many as fit a batch. */
Batch sorted_rows_read(const SortedRows *rows, size_t from, size_t to, Arena *arena);

/* These results live in `arena`, and no longer than the rows. */
Batch row_buffer_gather(const RowBuffer *buffer, const uint32_t *rows, uint32_t count, Arena *arena);
OrderKey *order_keys(SortKeys keys, Columns columns, const Vector *vectors, Arena *arena);
OrderKey *sorted_rows_keys(const SortedRows *rows, SortKeys keys, Arena *arena);
