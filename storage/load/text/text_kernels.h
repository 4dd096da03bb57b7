/* storage/load/text/text_kernels.h: the loops that touch every byte of a load. All of them
 * may read MEMORY_PADDING bytes past their text. */
#pragma once
#include "sql/base/str.h"
#include "sql/kernels/isa.h"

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

typedef struct {
    size_t (*count_byte)(Str text, char byte);
    bool (*is_utf8)(Str text); /* false also if it ends in the middle of a character */

    Quoting (*check_quoting)(Str text, Delimiters delimiters);

    /* Writes the offset that follows each separator and terminator outside quotes, and returns how
     * many. `out` has room for text.length + 64. */
    size_t (*find_delimiters)(Str text, Delimiters delimiters, uint32_t *out);
} TextKernels;

KERNELS_DECLARE(TextKernels, text_kernels)
