/* storage/segment/block_encode.h: chooses a block's layout and appends its data to a chunk. Each call
 * takes 1 to BLOCK_ROWS rows, and returns a header whose `data` counts from the start of the chunk. */
#pragma once
#include "storage/segment/format.h"
#include "storage/segment/symbols.h"

/* Overwrites `values`. `nulls` may be absent. */
BlockHeader block_encode_integers(int64_t *values, const uint8_t *nulls, uint32_t rows, Buffer *chunk);
BlockHeader block_encode_wide(i128 *values, const uint8_t *nulls, uint32_t rows, Buffer *chunk);

/* Stores a block's header, among those that start its chunk. */
static inline void chunk_place_block(Buffer *chunk, uint32_t index, BlockHeader block)
{
    size_t at = index * sizeof block;
    block.data -= (uint32_t)at;
    memcpy(chunk->data + at, &block, sizeof block);
}

/* Texts end to end, as in symbols.h; a NULL row's is empty. */
typedef struct {
    const char *bytes;
    const uint32_t *ends;
    const uint8_t *nulls;
    uint32_t rows;
} JoinedTexts;

/* `symbols` may be absent. With `random_access`, one row can be read without unpacking the others. */
BlockHeader block_encode_texts(JoinedTexts texts, const SymbolEncoder *symbols, bool random_access,
                               Buffer *chunk);
