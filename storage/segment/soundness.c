#include "storage/segment/soundness.h"
#include "storage/segment/reals.h"
#include "storage/segment/symbols_kernels.h"

/* ---- Columns ---- */

static bool coding_suits_type(const ColumnHeader *column)
{
    Type type = {.id = column->type};
    switch (column->coding) {
    case CODING_INTEGER:
        return !type_is_text(type) && !type_is_real(type);
    case CODING_SCALED_REAL:
    case CODING_REAL_BITS:
        return type_is_real(type) && column->exponent <= REAL_EXPONENT_MAX;
    case CODING_DICTIONARY:
    case CODING_TEXT:
        return type_is_text(type);
    default:
        return false;
    }
}

/* Whether the column's coding gives a meaning to every integer from `min` to `max`. */
static bool coding_covers(const ColumnHeader *column, i128 min, i128 max)
{
    if (column->coding == CODING_DICTIONARY)
        return min >= 0 && max < column->entry_count;
    return column->coding == CODING_INTEGER || (min >= INT64_MIN && max <= INT64_MAX);
}

static bool groups_are_sound(const ChunkHeader *chunks, uint32_t rows)
{
    for (uint32_t i = 0; i < groups_for(rows); i++)
        if (chunks[i].rows != MIN(rows - i * GROUP_ROWS, GROUP_ROWS) ||
            chunks[i].size < blocks_for(chunks[i].rows) * sizeof(BlockHeader))
            return false;
    return true;
}

static bool dictionary_is_sound(const ColumnHeader *column, const ChunkHeader *entries)
{
    uint64_t stored_bytes = 0;
    for (uint32_t i = 0; i < groups_for(column->entry_count); i++)
        stored_bytes += entries[i].size;
    return (column->coding == CODING_DICTIONARY) == (column->entry_count > 0) &&
           column->entry_bytes <= stored_bytes * SYMBOL_BYTES &&
           groups_are_sound(entries, column->entry_count);
}

bool column_is_sound(const ColumnHeader *column, const ChunkHeader *chunks, uint32_t rows)
{
    if (column->compressed && chunks[column_chunk_count(column, rows) - 1].size != sizeof(SymbolTable))
        return false;
    return coding_suits_type(column) && coding_covers(column, column->min, column->max) &&
           groups_are_sound(chunks, rows) && dictionary_is_sound(column, chunks + groups_for(rows));
}

/* ---- Blocks ---- */

static bool packing_is_sound(const BlockHeader *block)
{
    Lane value_lane = lane_for_range(block->min, block->max);
    if (block->layout == LAYOUT_WIDE)
        return value_lane == LANE_I128;
    if (block->layout > LAYOUT_WIDE || block->lane > MIN(value_lane, LANE_I64) ||
        block->bits > 8u << block->lane || block->factor == 0)
        return false;
    return block->layout == LAYOUT_RUNS || block->bits == 0 ? block->packed_count <= block->rows
                                                            : block->packed_count == block->rows;
}

static bool runs_are_sound(const BlockHeader *block)
{
    const uint64_t *starts = (const uint64_t *)block_run_starts(block);
    int runs = 0;
    for (size_t word = 0; word < bitmap_bytes(block->rows) / sizeof *starts; word++)
        runs += __builtin_popcountll(starts[word]);
    return starts[0] & 1 && runs == block->packed_count;
}

static bool wide_values_are_in_bounds(const BlockHeader *block)
{
    const i128 *values = (const i128 *)((const char *)block + block->data);
    for (size_t row = 0; row < block->rows; row++)
        if (values[row] < block->min || values[row] > block->max)
            return false;
    return true;
}

static bool offsets_are_in_bounds(const BlockHeader *block)
{
    u128 span = (u128)block->max - (u128)block->min;
    uint64_t last = (uint64_t)span / block->factor;
    if (span > UINT64_MAX || bit_width(last) > 8u << block->lane)
        return false;
    uint8_t within[BLOCK_ROWS + BLOCK_OVERRUN];
    block_test_offsets(block_all_rows(block), 0, last, within);
    return !memchr(within, 0, block->rows);
}

/* All but its text, which is the last `text_size` of its bytes. */
static bool block_is_sound(const ChunkHeader *chunk, const BlockHeader *blocks, uint32_t index,
                           size_t text_size)
{
    const BlockHeader *block = &blocks[index];
    if (block->rows != block_size(chunk->rows, index) || block->null_count > block->rows ||
        block->min > block->max || block->data % STRIPE_BYTES != 0 || !packing_is_sound(block) ||
        (size_t)(block_text(block) - (const uint8_t *)blocks) + text_size > chunk->size)
        return false;
    if (block->layout == LAYOUT_WIDE)
        return wide_values_are_in_bounds(block);
    return (block->layout != LAYOUT_RUNS || runs_are_sound(block)) && offsets_are_in_bounds(block);
}

bool integer_chunk_is_sound(const ColumnHeader *column, const ChunkHeader *chunk, const BlockHeader *blocks)
{
    for (uint32_t i = 0; i < blocks_for(chunk->rows); i++) {
        const BlockHeader *block = &blocks[i];
        if (!block_is_sound(chunk, blocks, i, 0) || !coding_covers(column, block->min, block->max) ||
            (block->null_count < block->rows && (block->min < column->min || block->max > column->max)))
            return false;
    }
    return true;
}

/* ---- Text ---- */

bool symbols_are_sound(const SymbolTable *symbols)
{
    for (size_t code = 0; code < COUNT_OF(symbols->lengths); code++)
        if (symbols->lengths[code] > SYMBOL_BYTES)
            return false;
    return true;
}

/* No text may end between an escape and its byte. */
static bool decodes_to_its_size(const BlockHeader *block, const uint32_t *ends, const SymbolTable *symbols)
{
    const uint8_t *codes = block_text(block), *end = codes + block->max;
    uint32_t last_end;
    size_t size = symbols_kernels()->measure(symbols, codes, &ends[block->rows - 1], 1, &last_end);
    for (const uint8_t *escape = codes; (escape = memchr(escape, SYMBOL_ESCAPE, (size_t)(end - escape)));
         escape += 2) {
        while (codes + *ends <= escape)
            ends++;
        if (escape + 1 == codes + *ends)
            return false;
    }
    return size == block->text_bytes;
}

static bool texts_are_sound(const BlockHeader *block, const SymbolTable *symbols)
{
    uint32_t ends[BLOCK_ROWS + BLOCK_OVERRUN];
    block_read_integers(block_all_rows(block), LANE_I32, ends);
    for (size_t row = 1; row < block->rows; row++)
        if (ends[row] < ends[row - 1])
            return false;
    return ends[block->rows - 1] == block->max &&
           (symbols ? decodes_to_its_size(block, ends, symbols) : block->text_bytes == block->max);
}

bool text_chunk_is_sound(const ChunkHeader *chunk, const BlockHeader *blocks, const SymbolTable *symbols)
{
    for (uint32_t i = 0; i < blocks_for(chunk->rows); i++) {
        const BlockHeader *block = &blocks[i];
        if (block->min < 0 || block->max > INT32_MAX ||
            !block_is_sound(chunk, blocks, i, (uint32_t)block->max) || !texts_are_sound(block, symbols))
            return false;
    }
    return true;
}
