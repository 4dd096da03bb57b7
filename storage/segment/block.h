/* storage/segment/block.h: reads one block of a verified chunk. Keeps no state; any thread. */
#pragma once
#include "storage/segment/pack_kernels.h"
#include "storage/segment/symbols.h"

/* Some of a block's rows, ascending. */
typedef struct {
    const BlockHeader *block;
    const uint16_t *rows; /* absent for all of them */
    uint32_t count;
} BlockRows;

static inline BlockRows block_all_rows(const BlockHeader *block)
{
    return (BlockRows){.block = block, .count = block->rows};
}

/* Where these parts of its data start, or would. */
const uint8_t *block_run_starts(const BlockHeader *block);
const uint8_t *block_text(const BlockHeader *block);

/* pass[i] says whether the row's offset is between `first` and `last`; BLOCK_OVERRUN more may be written. Not
 * for LAYOUT_WIDE. */
void block_test_offsets(BlockRows rows, uint64_t first, uint64_t last, uint8_t *pass);

/* `lane` holds the block's min and max. BLOCK_OVERRUN bytes past the result may be written. */
void block_read_integers(BlockRows rows, Lane lane, void *out);

/* A byte per row; 8 more may be written. */
void block_read_nulls(BlockRows rows, uint8_t *out);

/* For compressed text: pass[i] is the verdict on the row's first code, or 1 if it has none. */
void block_test_first_codes(const BlockHeader *block, const uint8_t verdicts[static 256], uint8_t *pass);

/* Without `symbols`, long texts point into the block. Fails with ERR_MEMORY. */
MUST_USE Status block_read_texts(BlockRows rows, const SymbolTable *symbols, Arena *arena, Text *out,
                                 Error *err);

/* As block_read_texts for all rows, decoding into `room`: text_bytes and MEMORY_PADDING more. Without
 * symbols, it may be NULL to leave the bytes where they are. */
void block_read_all_texts(const BlockHeader *block, const SymbolTable *symbols, char *room, Text *out);
