/* proto/mysql/rows.h: batches as MySQL row packets. Any thread. */
#pragma once
#include "proto/mysql/messages.h"
#include "sql/plan/expr.h"
#include "sql/vector/vector.h"

typedef enum {
    ROWS_TEXT,
    ROWS_BINARY, /* for prepared statements */
    ROW_FORMAT_COUNT
} RowFormat;

/* Appends the batch's rows to *out as whole packets, with sequence ids left for the frontend to fill
 * in. A row of 16 MB or more takes several. `scratch` is left as found. */
void mysql_write_rows(RowFormat format, Columns columns, const Batch *batch, Arena *scratch, Buffer *out);

/* The same for one row, given as a value for each column. */
void mysql_write_row(RowFormat format, ResultColumns columns, const Value *values, Arena *scratch,
                     Buffer *out);
