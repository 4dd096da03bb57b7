#include "sql/functions/scalar/date_stencil.h"

StencilPiece *stencil_add_piece(Stencil *stencil, MomentField field, Arena *arena)
{
    StencilPiece *piece = arena_new(arena, StencilPiece);
    piece->field = field;
    LIST_PUSH(arena, stencil, piece);
    return piece;
}

void stencil_spell(StencilPiece *piece, int value, Str text)
{
    Spelling *spelling = &piece->spellings[value];
    assert(spelling->length + text.length <= SPELLING_BYTES_MAX);
    memcpy(spelling->bytes + spelling->length, text.data, text.length);
    spelling->length = (uint8_t)(spelling->length + text.length);
    piece->widest = MAX(piece->widest, spelling->length);
}

/* It joins the piece before, and so costs nothing. */
void stencil_add_byte(Stencil *stencil, char byte, Arena *arena)
{
    StencilPiece *piece = stencil->count > 0 ? stencil->items[stencil->count - 1] : NULL;
    if (!piece || piece->widest == SPELLING_BYTES_MAX)
        piece = stencil_add_piece(stencil, FIELD_YEAR, arena);
    for (int value = 0; value < FIELD_VALUES; value++)
        stencil_spell(piece, value, (Str){&byte, 1});
}

/* Each spelling is copied whole, and the next overwrites what was too much. */
static char *fill_rows(Stencil stencil, const int64_t *micros, size_t rows, Text *restrict out,
                       char *restrict at)
{
    uint8_t fields[FIELD_COUNT][SPLIT_ROWS_MAX];
    calendar_kernels()->split_moments(micros, fields, rows);
    const char *next = at;
    for (size_t row = 0; row < rows; row++) {
        const char *start = at;
        FOR_EACH (piece, stencil) {
            const Spelling *spelling = &(*piece)->spellings[fields[(*piece)->field][row]];
            size_t length = spelling->length;
            memcpy(at, spelling, sizeof *spelling);
            at += length;
        }
        out[row].length = (uint32_t)(at - start);
    }
    for (size_t row = 0; row < rows; next += out[row++].length)
        out[row] = text_of(next, out[row].length);
    return at;
}

void stencil_apply(Stencil stencil, const int64_t *micros, size_t rows, Text *out, Arena *arena)
{
    size_t widest = 0;
    FOR_EACH (piece, stencil)
        widest += (*piece)->widest;
    char *at = arena_alloc(arena, rows * widest + sizeof(Spelling));
    for (size_t row = 0; row < rows; row += SPLIT_ROWS_MAX)
        at = fill_rows(stencil, micros + row, MIN(rows - row, SPLIT_ROWS_MAX), out + row, at);
}
