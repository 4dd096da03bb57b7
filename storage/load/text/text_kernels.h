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
    char quote;   /* if not 0, a field that begins with it also ends with it, and neither is data */
} Cells;

static inline Str cell_at(const Cells *cells, size_t row)
{
    const uint32_t *start = cells->starts + row * cells->stride;
    Str cell = {cells->text + start[0], start[1] - start[0] - cells->gap};
    size_t quoted = cells->quote && cell.data[0] == cells->quote;
    return (Str){cell.data + quoted, cell.length - 2 * quoted};
}

/* A part of a block, by its offsets. */
typedef struct {
    uint32_t start, end;
} Span;

static inline Span span_in(const char *text, Str part)
{
    uint32_t start = (uint32_t)(part.data - text);
    return (Span){start, start + (uint32_t)part.length};
}

/* A syntax of single bytes. */
typedef struct {
    char separator, terminator;
    char quote; /* or 0 */
    bool takes_crlf;
} Delimiters;

typedef struct {
    bool well_formed; /* quotes only enclose whole fields, or are doubled inside them */
    bool any_doubled;
    size_t records_length; /* up to the last terminator outside quotes, if well formed */
} Quoting;

/* The conversions take only the plainest spelling of a value that surely fits. They list every other
 * row in `missed`, for the general code to settle, and return how many there are. */
typedef struct {
    size_t (*count_byte)(Str text, char byte);
    bool (*is_utf8)(Str text); /* false also if it ends in the middle of a character */

    Quoting (*check_quoting)(Str text, Delimiters delimiters);

    /* Writes the offset that follows each separator and terminator outside quotes, and returns how
     * many. `out` has room for text.length + 64. */
    size_t (*find_delimiters)(Str text, Delimiters delimiters, uint32_t *out);

    uint32_t (*to_exact)(Cells cells, unsigned scale, int64_t min, int64_t max, int64_t *out,
                         uint16_t *missed);
    uint32_t (*to_truth)(Cells cells, int64_t *out, uint16_t *missed);
    uint32_t (*to_real)(Cells cells, bool single, double *out, uint16_t *missed);
    uint32_t (*to_date)(Cells cells, int64_t *out, uint16_t *missed);
    uint32_t (*to_datetime)(Cells cells, unsigned scale, int64_t *out, uint16_t *missed);
    uint32_t (*to_text)(Cells cells, size_t bytes_max, Text *out, uint16_t *missed);
} LoadKernels;

KERNELS_DECLARE(LoadKernels, load_kernels)
