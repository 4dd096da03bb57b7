#include "storage/segment/block.h"
#include "sql/vector/padded_text.h"

/* Fetching one packed number costs about as much as unpacking this many bytes of them. */
enum { FETCH_COST_BYTES = 64 };

static const uint8_t *data_of(const BlockHeader *block)
{
    return (const uint8_t *)block + block->data;
}

const uint8_t *block_run_starts(const BlockHeader *block)
{
    return data_of(block) + packed_bytes(block->lane, block->packed_count, block->bits);
}

static const uint8_t *nulls_of(const BlockHeader *block)
{
    if (block->layout == LAYOUT_WIDE)
        return data_of(block) + block->rows * sizeof(i128);
    return block_run_starts(block) + (block->layout == LAYOUT_RUNS ? bitmap_bytes(block->rows) : 0);
}

static bool has_null_bitmap(const BlockHeader *block)
{
    return block->null_count > 0 && block->null_count < block->rows;
}

const uint8_t *block_text(const BlockHeader *block)
{
    return nulls_of(block) + (has_null_bitmap(block) ? bitmap_bytes(block->rows) : 0);
}

static const LaneKernels *kernels_of(const BlockHeader *block)
{
    return pack_kernels()->lanes[block->lane];
}

static size_t row_at(BlockRows rows, size_t i)
{
    return rows.rows ? rows.rows[i] : i;
}

/* Every row's offset, plus `add`. */
static void unpack_block(const BlockHeader *block, uint64_t add, void *out)
{
    const LaneKernels *kernels = kernels_of(block);
    if (block->layout == LAYOUT_PACKED) {
        kernels->unpack(data_of(block), block->rows, block->bits, add, out);
    } else if (block->layout == LAYOUT_DELTAS) {
        kernels->unpack(data_of(block), block->rows, block->bits, block->step, out);
        kernels->accumulate(out, block->rows, add - block->step);
    } else {
        Offsets runs;
        kernels->unpack(data_of(block), block->packed_count, block->bits, add, &runs);
        kernels->expand_runs(&runs, (const uint64_t *)block_run_starts(block), block->rows, out);
    }
}

static void find_runs(BlockRows rows, uint16_t *runs)
{
    const uint64_t *starts = (const uint64_t *)block_run_starts(rows.block);
    uint16_t before[BLOCK_ROWS / 64] = {0};
    for (size_t word = 0; word < rows.rows[rows.count - 1] / 64u; word++)
        before[word + 1] = (uint16_t)(before[word] + __builtin_popcountll(starts[word]));
    for (size_t i = 0; i < rows.count; i++) {
        size_t word = rows.rows[i] / 64, bit = rows.rows[i] % 64;
        runs[i] = (uint16_t)(before[word] + __builtin_popcountll(starts[word] << (63 - bit)) - 1);
    }
}

static bool are_few(BlockRows rows)
{
    return rows.count * FETCH_COST_BYTES <= (uint32_t)rows.block->rows << rows.block->lane;
}

static void read_offsets(BlockRows rows, Offsets *out)
{
    const BlockHeader *block = rows.block;
    const LaneKernels *kernels = kernels_of(block);

    if (!rows.rows) {
        unpack_block(block, 0, out);
    } else if (!are_few(rows) || block->layout == LAYOUT_DELTAS) {
        Offsets all;
        unpack_block(block, 0, &all);
        kernels->pick(&all, rows.rows, rows.count, out);
    } else if (block->layout == LAYOUT_RUNS) {
        uint16_t runs[BLOCK_ROWS];
        find_runs(rows, runs);
        kernels->fetch(data_of(block), block->bits, runs, rows.count, out);
    } else {
        kernels->fetch(data_of(block), block->bits, rows.rows, rows.count, out);
    }
}

void block_test_offsets(BlockRows rows, uint64_t first, uint64_t last, uint8_t *pass)
{
    const BlockHeader *block = rows.block;
    const LaneKernels *kernels = kernels_of(block);
    Offsets offsets;
    if (rows.rows || block->layout != LAYOUT_RUNS) {
        read_offsets(rows, &offsets);
        kernels->test_range(&offsets, rows.count, first, last - first, pass);
        return;
    }
    uint8_t runs_pass[BLOCK_ROWS + BLOCK_OVERRUN];
    kernels->unpack(data_of(block), block->packed_count, block->bits, 0, &offsets);
    kernels->test_range(&offsets, block->packed_count, first, last - first, runs_pass);
    pack_kernels()->lanes[LANE_I8]->expand_runs(runs_pass, (const uint64_t *)block_run_starts(block),
                                                rows.count, pass);
}

static void read_widest(BlockRows rows, i128 *out)
{
    const BlockHeader *block = rows.block;
    if (block->layout == LAYOUT_WIDE) {
        for (size_t i = 0; i < rows.count; i++)
            out[i] = ((const i128 *)data_of(block))[row_at(rows, i)];
        return;
    }
    Offsets offsets;
    uint64_t gains[BLOCK_ROWS];
    read_offsets(rows, &offsets);
    kernels_of(block)->widen[LANE_I64](&offsets, rows.count, 0, block->factor, gains);
    for (size_t i = 0; i < rows.count; i++)
        out[i] = block->min + gains[i];
}

void block_read_integers(BlockRows rows, Lane lane, void *out)
{
    const BlockHeader *block = rows.block;
    if (lane == LANE_I128) {
        read_widest(rows, out);
    } else if (block->min == block->max) {
        pack_kernels()->lanes[lane]->unpack(NULL, rows.count, 0, (uint64_t)block->min, out);
    } else if (!rows.rows && lane == block->lane && block->factor == 1) {
        unpack_block(block, (uint64_t)block->min, out);
    } else {
        Offsets offsets;
        read_offsets(rows, &offsets);
        kernels_of(block)->widen[lane](&offsets, rows.count, (uint64_t)block->min, block->factor, out);
    }
}

void block_read_nulls(BlockRows rows, uint8_t *out)
{
    const uint8_t *bitmap = nulls_of(rows.block);
    if (!has_null_bitmap(rows.block))
        memset(out, rows.block->null_count > 0, rows.count);
    else if (!rows.rows)
        pack_kernels()->spread_bits(bitmap, rows.count, out);
    else
        for (size_t i = 0; i < rows.count; i++)
            out[i] = bitmap[rows.rows[i] / 8] >> rows.rows[i] % 8 & 1;
}

void block_read_all_texts(const BlockHeader *block, const SymbolTable *symbols, char *room, Text *out)
{
    uint32_t stored_ends[BLOCK_ROWS + BLOCK_OVERRUN], decoded_ends[BLOCK_ROWS];
    const uint32_t *ends = stored_ends;
    const char *bytes = (const char *)block_text(block);
    block_read_integers(block_all_rows(block), LANE_I32, stored_ends);
    if (symbols) {
        symbols_decode(symbols, block_text(block), stored_ends, block->rows, room, decoded_ends);
        ends = decoded_ends;
        bytes = room;
    } else if (room) {
        bytes = memcpy(room, bytes, block->text_bytes);
    }
    for (uint32_t i = 0, start = 0, rows = block->rows; i < rows; start = ends[i++])
        out[i] = padded_text(bytes + start, ends[i] - start);
}

void block_test_first_codes(const BlockHeader *block, const uint8_t verdicts[static 256], uint8_t *pass)
{
    uint32_t ends[BLOCK_ROWS + BLOCK_OVERRUN];
    const uint8_t *codes = block_text(block);
    block_read_integers(block_all_rows(block), LANE_I32, ends);
    for (uint32_t i = 0, start = 0, rows = block->rows; i < rows; start = ends[i++])
        pass[i] = verdicts[codes[start]] | (start == ends[i]);
}

/* Where the stored bytes of some rows start and end. */
static void find_texts(BlockRows rows, uint32_t *starts, uint32_t *ends)
{
    if (rows.block->layout == LAYOUT_DELTAS) {
        uint32_t all[1 + BLOCK_ROWS + BLOCK_OVERRUN];
        all[0] = 0;
        block_read_integers(block_all_rows(rows.block), LANE_I32, all + 1);
        for (size_t i = 0; i < rows.count; i++) {
            starts[i] = all[rows.rows[i]];
            ends[i] = all[rows.rows[i] + 1];
        }
        return;
    }
    uint16_t previous[BLOCK_ROWS];
    for (size_t i = 0; i < rows.count; i++)
        previous[i] = (uint16_t)(rows.rows[i] - (rows.rows[i] > 0));
    block_read_integers((BlockRows){rows.block, previous, rows.count}, LANE_I32, starts);
    block_read_integers(rows, LANE_I32, ends);
    if (rows.rows[0] == 0)
        starts[0] = 0;
}

Status block_read_texts(BlockRows rows, const SymbolTable *symbols, Arena *arena, Text *out, Error *err)
{
    Bytes room = {0};
    if (!rows.rows) {
        if (symbols)
            TRY(arena_bytes(arena, rows.block->text_bytes + MEMORY_PADDING, &room, err));
        block_read_all_texts(rows.block, symbols, room.data, out);
        return OK;
    }

    uint32_t starts[BLOCK_ROWS + BLOCK_OVERRUN], ends[BLOCK_ROWS + BLOCK_OVERRUN];
    const uint8_t *bytes = block_text(rows.block);
    size_t stored = 0;
    find_texts(rows, starts, ends);
    for (size_t i = 0; i < rows.count; i++) {
        __builtin_prefetch(bytes + starts[i]);
        stored += ends[i] - starts[i];
    }
    if (!symbols) {
        for (size_t i = 0; i < rows.count; i++)
            out[i] = padded_text((const char *)bytes + starts[i], ends[i] - starts[i]);
        return OK;
    }
    TRY(arena_bytes(arena, MIN(stored * SYMBOL_BYTES, rows.block->text_bytes) + sizeof(Text), &room, err));
    char *next = room.data;
    for (size_t i = 0; i < rows.count; i++) {
        ends[i] = (uint32_t)symbols_decode_one(symbols, bytes + starts[i], ends[i] - starts[i], next);
        next += ends[i];
    }
    next = room.data; /* a second pass, so that no load waits on the small stores just made */
    for (size_t i = 0; i < rows.count; next += ends[i++])
        out[i] = padded_text(next, ends[i]);
    return OK;
}
