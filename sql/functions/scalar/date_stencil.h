/* sql/functions/scalar/date_stencil.h: a format that is ready for many moments. It is a run of pieces, each
 * of which depends on one field, and so is spelt beforehand for every value of that field. One thread at a
 * time. */
#pragma once
#include "sql/base/list.h"
#include "sql/kernels/calendar_kernels.h"
#include "sql/vector/text.h"

enum { SPELLING_BYTES_MAX = 15 };

typedef struct {
    char bytes[SPELLING_BYTES_MAX];
    uint8_t length;
} Spelling;

typedef struct {
    MomentField field;
    Spelling spellings[FIELD_VALUES];
    size_t widest;
    bool ragged; /* its spellings differ in length */
} StencilPiece;

typedef LIST(StencilPiece *) Stencil;

/* The piece starts with nothing spelt. */
StencilPiece *stencil_add_piece(Stencil *stencil, MomentField field, Arena *arena);
void stencil_spell(StencilPiece *piece, int value, Str text);
void stencil_add_byte(Stencil *stencil, char byte, Arena *arena);

/* The texts' bytes live in `arena`. */
void stencil_apply(Stencil stencil, const int64_t *micros, size_t rows, Text *out, Arena *arena);
