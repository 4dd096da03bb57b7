#include "sql/functions/scalar/date_stencil.h"
#include "sql/vector/padded_text.h"

StencilPiece *stencil_add_piece(Stencil *stencil, MomentField field, Arena *arena)
{
    StencilPiece *piece = arena_new(arena, StencilPiece);
    piece->field = field;
    LIST_PUSH(arena, stencil, piece);
    return piece;
}

void stencil_spell(StencilPiece *piece, int value, Str text)
{
    assert(text.length <= SPELLING_BYTES_MAX);
    memcpy(piece->spellings[value].bytes, text.data, text.length);
    piece->spellings[value].length = (uint8_t)text.length;
    piece->ragged |= piece->widest > 0 && piece->widest != text.length;
    piece->widest = MAX(piece->widest, text.length);
}

/* It joins the piece before, and so costs nothing. */
void stencil_add_byte(Stencil *stencil, char byte, Arena *arena)
{
    StencilPiece *piece = stencil->count > 0 ? stencil->items[stencil->count - 1] : NULL;
    if (!piece || piece->widest == SPELLING_BYTES_MAX)
        piece = stencil_add_piece(stencil, FIELD_YEAR, arena);
    for (Spelling *spelling = piece->spellings; spelling < piece->spellings + FIELD_VALUES; spelling++)
        spelling->bytes[spelling->length++] = byte;
    piece->widest++;
}

/* Each row has `stride` bytes. A spelling is copied whole, and the next overwrites what was too much. */
static void fill_rows(Stencil stencil, const int64_t *micros, size_t rows, char *bytes, size_t stride,
                      Text *out)
{
    uint8_t fields[FIELD_COUNT][SPLIT_ROWS_MAX];
    uint16_t lengths[SPLIT_ROWS_MAX] = {0};
    calendar_kernels()->split_moments(micros, fields, rows);
    size_t known = 0; /* bytes that every row has, besides its own length */
    bool ragged = false;
    FOR_EACH (item, stencil) {
        const StencilPiece *piece = *item;
        const uint8_t *values = fields[piece->field];
        ragged |= piece->ragged;
        for (size_t row = 0; !ragged && row < rows; row++)
            memcpy(bytes + row * stride + known, &piece->spellings[values[row]], sizeof(Spelling));
        for (size_t row = 0; ragged && row < rows; row++) {
            Spelling spelling = piece->spellings[values[row]];
            size_t length = lengths[row];
            lengths[row] = (uint16_t)(length + spelling.length);
            memcpy(bytes + row * stride + known + length, &spelling, sizeof spelling);
        }
        known += ragged ? 0 : piece->widest;
    }
    for (size_t row = 0; row < rows; row++)
        out[row] = padded_text(bytes + row * stride, (uint32_t)known + lengths[row]);
}

void stencil_apply(Stencil stencil, const int64_t *micros, size_t rows, Text *out, Arena *arena)
{
    size_t stride = sizeof(Spelling);
    for (size_t i = 0; i + 1 < stencil.count; i++)
        stride += stencil.items[i]->widest;
    char *bytes = arena_alloc(arena, rows * stride);
    for (size_t row = 0; row < rows; row += SPLIT_ROWS_MAX)
        fill_rows(stencil, micros + row, MIN(rows - row, SPLIT_ROWS_MAX), bytes + row * stride, stride,
                  out + row);
}
