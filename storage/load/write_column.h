/* storage/load/write_column.h: one column of the rows that wait to become a segment. Text is interned as
 * it arrives, for as long as enough of it repeats. One thread at a time. Failures are ERR_MEMORY. */
#pragma once
#include "sql/exec/sort/order.h"
#include "sql/sketch/summary.h"
#include "sql/vector/column_buffer.h"
#include "storage/load/write_intern.h"

typedef enum { SETTLE_DECIDE, SETTLE_SORT, SETTLE_RECODE, SETTLE_SUMMARISE, SETTLE_DONE } SettleStage;

typedef struct {
    Type type;
    Budget *budget;
    ColumnBuffer buffer; /* codes while `interning`, else values */
    bool interning;
    Interner interner;
    uint64_t nulls, text_bytes;

    SettleStage stage;
    size_t progress; /* within the stage */
    Order *entry_order;
    Bytes ranks, sorted_entries;
    Dictionary dictionary;
} WriteColumn;

void write_column_init(WriteColumn *column, Type type, Budget *budget);
void write_column_free(WriteColumn *column); /* may be called twice */

MUST_USE Status write_column_append(WriteColumn *column, const Vector *vector, uint32_t rows, Arena *scratch,
                                    Error *err);

/* About how much memory its rows have touched; it may have reserved far more. */
size_t write_column_bytes(const WriteColumn *column);

/* After the last row, one turn of: sorting the dictionary or dropping it, and filling in *summary, which
 * starts empty. */
MUST_USE Status write_column_settle(WriteColumn *column, ColumnSummary *summary, Arena *scratch, bool *done,
                                    Error *err);

/* Once settled: every row, as an encoder takes them. */
Vector write_column_values(const WriteColumn *column);
