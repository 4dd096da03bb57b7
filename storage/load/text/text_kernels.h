/* storage/load/text/text_kernels.h: the loops that touch every byte or every field of a load. All of
 * them may read MEMORY_PADDING bytes past their text. */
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
} Cells;

static inline Str cell_at(const Cells *cells, size_t row)
{
    const uint32_t *start = cells->starts + row * cells->stride;
    return (Str){cells->text + start[0], start[1] - start[0] - cells->gap};
}

/* The conversions take only the plainest spelling of a value that surely fits. They list every other
 * row in `missed`, for the general code to settle, and return how many there are. */
typedef struct {
    size_t (*count_byte)(Str text, char byte);
    bool (*is_utf8)(Str text); /* false also if it ends in the middle of a character */

    /* Writes the offset that follows each `first` or `second`, and returns how many. `out` has room
     * for text.length + 64. */
    size_t (*find_delimiters)(Str text, char first, char second, uint32_t *out);

    uint32_t (*to_exact)(Cells cells, unsigned scale, int64_t min, int64_t max, int64_t *out,
                         uint16_t *missed);
    uint32_t (*to_real)(Cells cells, bool single, double *out, uint16_t *missed);
    uint32_t (*to_date)(Cells cells, int64_t *out, uint16_t *missed);
    uint32_t (*to_datetime)(Cells cells, unsigned scale, int64_t *out, uint16_t *missed);
    uint32_t (*to_text)(Cells cells, size_t bytes_max, Text *out, uint16_t *missed);
} LoadKernels;

KERNELS_DECLARE(LoadKernels, load_kernels)
