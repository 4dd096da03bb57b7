/* storage/load/text/column.h: one column's fields to a vector. Any thread. */
#pragma once
#include "sql/types/time_zone.h"
#include "sql/vector/vector.h"
#include "storage/load/text/cell_kernels.h"
#include "storage/load/text/problem.h"

typedef struct {
    TimeZone zone;
    bool strict;
    bool check_utf8; /* the text is not known to be valid */
} ValueRules;

/* The result lives in `arena` and points into the cells' text. keep[row] becomes 0 for each row that
 * must be rejected. */
Vector column_from_cells(const Column *column, Cells cells, const ValueRules *rules, uint8_t *keep,
                         Arena *arena);

/* Why this cell rejects its row, if it does. */
ValueFault cell_fault(const Column *column, const Cells *cells, uint32_t row, const ValueRules *rules);
