/* storage/load/text/cell_kernels.h: the loops that turn a load's fields into values. All of them may read
 * MEMORY_PADDING bytes past their text. Any thread. */
#pragma once
#include "sql/kernels/isa.h"
#include "sql/vector/text.h"

/* Fields that lie end to end with one byte between them, seen a column at a time: row r's begins at
 * starts[r * stride], and the next field of the text one entry further on. */
typedef struct {
    const char *text;
    const uint32_t *starts;
    uint32_t stride, rows;
    uint32_t gap; /* the bytes after each field: 1, or 2 before a CRLF */
    char quote;   /* if not 0, a field that begins with it also ends with it, and neither is data */
} Cells;

static inline Str cell_at(const Cells *cells, size_t row)
{
    const uint32_t *start = cells->starts + row * cells->stride;
    Str cell = {cells->text + start[0], start[1] - start[0] - cells->gap};
    size_t quoted = cells->quote && cell.data[0] == cells->quote;
    return (Str){cell.data + quoted, cell.length - 2 * quoted};
}

/* The conversions take only the plainest spelling of a value that surely fits. They list every other
 * row in `missed`, for the general code to settle, and return how many there are. */
typedef struct {
    uint32_t (*to_exact)(Cells cells, unsigned scale, int64_t min, int64_t max, int64_t *out,
                         uint16_t *missed);
    uint32_t (*to_truth)(Cells cells, int64_t *out, uint16_t *missed);
    uint32_t (*to_real)(Cells cells, bool single, double *out, uint16_t *missed);
    uint32_t (*to_date)(Cells cells, int64_t *out, uint16_t *missed);
    uint32_t (*to_datetime)(Cells cells, unsigned scale, int64_t *out, uint16_t *missed);
    uint32_t (*to_text)(Cells cells, size_t bytes_max, Text *out, uint16_t *missed);

    /* The cells that are neither empty nor \N, by way of two `starts` for each. For every row, it notes
     * whether that was left out, and the `nearest` cell of the result: its own, if it has one. */
    Cells (*without_nulls)(Cells cells, uint32_t *starts, uint8_t *nulls, uint16_t *nearest);
} CellKernels;

KERNELS_DECLARE(CellKernels, cell_kernels)
