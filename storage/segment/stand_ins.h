/* storage/segment/stand_ins.h: texts of zeros, in place of compressed ones whose bytes nothing looks at. Any
 * thread. */
#pragma once
#include "storage/segment/block.h"

/* What must be true of a text, from the most to the least. */
typedef enum { NEEDS_BYTES, NEEDS_LENGTH, NEEDS_EMPTINESS } TextNeed;

/* As block_read_texts, for all rows of a compressed block, and a need that is not NEEDS_BYTES. */
MUST_USE Status block_read_stand_ins(const BlockHeader *block, const SymbolTable *symbols, TextNeed need,
                                     Arena *arena, Text *out, Error *err);
