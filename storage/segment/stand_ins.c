#include "storage/segment/stand_ins.h"
#include "storage/segment/symbols_kernels.h"

Status block_read_stand_ins(const BlockHeader *block, const SymbolTable *symbols, TextNeed need, Arena *arena,
                            Text *out, Error *err)
{
    uint32_t stored_ends[BLOCK_ROWS + BLOCK_OVERRUN], ends[BLOCK_ROWS], rows = block->rows, longest = 0;
    block_read_integers(block_all_rows(block), LANE_I32, stored_ends);
    if (need == NEEDS_EMPTINESS) {
        for (uint32_t i = 0, start = 0; i < rows; start = stored_ends[i++])
            out[i] = (Text){.head = stored_ends[i] > start};
        return OK;
    }
    symbols_kernels()->measure(symbols, block_text(block), stored_ends, rows, ends);
    for (uint32_t i = 0, start = 0; i < rows; start = ends[i++])
        longest = MAX(longest, ends[i] - start);
    Bytes zeros;
    TRY(arena_bytes(arena, longest + 1, &zeros, err));
    memset(zeros.data, 0, longest);
    for (uint32_t i = 0, start = 0; i < rows; start = ends[i++]) {
        uint64_t length = ends[i] - start, is_long = -(uint64_t)(length > TEXT_INLINE);
        out[i] = (Text){.head = length, .tail = (uintptr_t)zeros.data & is_long};
    }
    return OK;
}
