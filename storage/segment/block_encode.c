#include "storage/segment/block_encode.h"
#include "storage/segment/pack_kernels.h"

/* Divides by multiplying: a multiple of `odd << shift` maps to its quotient, and any other number to
 * something above `limit`. */
typedef struct {
    uint64_t inverse, limit;
    unsigned shift;
} Divisor;

static Divisor divisor_of(uint64_t factor)
{
    unsigned shift = (unsigned)__builtin_ctzll(factor);
    uint64_t odd = factor >> shift, inverse = odd;
    for (int step = 0; step < 5; step++) /* Newton's method doubles the correct bits each time */
        inverse *= 2 - odd * inverse;
    return (Divisor){.inverse = inverse, .limit = UINT64_MAX / factor, .shift = shift};
}

static uint64_t divide_exactly(uint64_t number, Divisor divisor)
{
    uint64_t product = number * divisor.inverse;
    return product >> divisor.shift | product << (-divisor.shift & 63);
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Turns values into offsets, and returns their common factor. */
static uint64_t make_offsets(uint64_t *numbers, size_t count, uint64_t min, uint64_t span)
{
    uint64_t factor = MAX(span, 1);
    Divisor divisor = divisor_of(factor);
    for (size_t i = 0; i < count && factor > 1; i++) {
        if (divide_exactly(numbers[i] - min, divisor) > divisor.limit) {
            factor = greatest_common_divisor(factor, numbers[i] - min);
            divisor = divisor_of(factor);
        }
    }
    for (size_t i = 0; i < count; i++)
        numbers[i] = divide_exactly(numbers[i] - min, divisor);
    return factor;
}

static Lane lane_for_bits(unsigned bits)
{
    return bits <= 8 ? LANE_I8 : bits <= 16 ? LANE_I16 : bits <= 32 ? LANE_I32 : LANE_I64;
}

/* Plain packing reads fastest, so another layout must save a third of it and two bits a row. */
static void choose_layout(BlockHeader *header, const uint64_t *offsets, Shape shape, bool random_access)
{
    size_t rows = header->rows, plain = rows * header->bits;
    size_t best = MIN(plain - plain / 3, plain - MIN(plain, 2 * rows));
    if (rows + shape.runs * header->bits < best) {
        best = rows + shape.runs * header->bits;
        header->layout = LAYOUT_RUNS;
    }
    if (!shape.rising || random_access || best == 0)
        return;
    uint64_t least = UINT32_MAX, most = 0;
    for (size_t i = 1; i < rows; i++) {
        least = MIN(least, offsets[i] - offsets[i - 1]);
        most = MAX(most, offsets[i] - offsets[i - 1]);
    }
    if (rows * bit_width(most - least) < best) {
        header->layout = LAYOUT_DELTAS;
        header->step = (uint32_t)least;
        header->bits = (uint8_t)bit_width(most - least);
    }
}

static void append_bitmap(Buffer *chunk, const uint8_t *mask, size_t rows)
{
    uint8_t padded[BLOCK_ROWS];
    size_t size = bitmap_bytes(rows);
    memcpy(padded, mask, rows);
    memset(padded + rows, 0, size * 8 - rows);
    pack_kernels()->gather_bits(padded, size * 8, (uint8_t *)buffer_reserve(chunk, size));
    chunk->length += size;
}

static void append_offsets(BlockHeader *header, uint64_t *offsets, Buffer *chunk)
{
    uint8_t starts[BLOCK_ROWS];
    size_t count = header->rows;
    if (header->layout == LAYOUT_DELTAS) {
        for (size_t i = count - 1; i > 0; i--)
            offsets[i] -= offsets[i - 1] + header->step;
    } else if (header->layout == LAYOUT_RUNS) {
        uint64_t last = ~offsets[0];
        count = 0;
        for (size_t i = 0; i < header->rows; i++) {
            starts[i] = offsets[i] != last;
            last = offsets[count] = offsets[i];
            count += starts[i];
        }
    }
    header->packed_count = (uint16_t)count;
    size_t size = packed_bytes(header->lane, count, header->bits);
    pack_kernels()->lanes[header->lane]->pack(offsets, count, header->bits, buffer_reserve(chunk, size));
    chunk->length += size;
    if (header->layout == LAYOUT_RUNS)
        append_bitmap(chunk, starts, header->rows);
}

static BlockHeader begin_block(const uint8_t *nulls, uint32_t rows, Buffer *chunk)
{
    size_t padding = round_up(chunk->length, STRIPE_BYTES) - chunk->length;
    memset(buffer_reserve(chunk, padding), 0, padding);
    chunk->length += padding;
    return (BlockHeader){.data = (uint32_t)chunk->length,
                         .rows = (uint16_t)rows,
                         .null_count = (uint16_t)(nulls ? mask_count(nulls, rows) : 0)};
}

static void append_nulls(const BlockHeader *header, const uint8_t *nulls, Buffer *chunk)
{
    if (header->null_count > 0 && header->null_count < header->rows)
        append_bitmap(chunk, nulls, header->rows);
}

static void append_integers(BlockHeader *header, int64_t *values, bool random_access, Buffer *chunk)
{
    Shape shape = pack_kernels()->measure(values, header->rows);
    uint64_t *offsets = (uint64_t *)values, span = (uint64_t)shape.max - (uint64_t)shape.min;
    header->min = shape.min;
    header->max = shape.max;
    header->factor = make_offsets(offsets, header->rows, (uint64_t)shape.min, span);
    header->bits = (uint8_t)bit_width(span / header->factor);
    header->lane = (uint8_t)lane_for_bits(header->bits);
    choose_layout(header, offsets, shape, random_access);
    append_offsets(header, offsets, chunk);
}

/* NULL rows repeat the row before, so that they widen no range and break no run. */
static ALWAYS_INLINE void fill_nulls(void *values, size_t size, const BlockHeader *header,
                                     const uint8_t *nulls)
{
    char *slots = values;
    if (header->null_count == header->rows) {
        memset(values, 0, size * header->rows);
    } else if (header->null_count > 0) {
        size_t source = (size_t)((const uint8_t *)memchr(nulls, 0, header->rows) - nulls);
        for (size_t i = 0; i < header->rows; i++) {
            source = nulls[i] ? source : i;
            memmove(slots + i * size, slots + source * size, size);
        }
    }
}

BlockHeader block_encode_integers(int64_t *values, const uint8_t *nulls, uint32_t rows, Buffer *chunk)
{
    BlockHeader header = begin_block(nulls, rows, chunk);
    fill_nulls(values, sizeof *values, &header, nulls);
    append_integers(&header, values, false, chunk);
    append_nulls(&header, nulls, chunk);
    return header;
}

BlockHeader block_encode_wide(i128 *values, const uint8_t *nulls, uint32_t rows, Buffer *chunk)
{
    BlockHeader header = begin_block(nulls, rows, chunk);
    fill_nulls(values, sizeof *values, &header, nulls);
    i128 min = values[0], max = values[0];
    for (size_t i = 1; i < rows; i++) {
        min = MIN(min, values[i]);
        max = MAX(max, values[i]);
    }
    if ((u128)max - (u128)min > UINT64_MAX) {
        header.layout = LAYOUT_WIDE;
        buffer_append(chunk, values, rows * sizeof *values);
    } else {
        int64_t shifted[BLOCK_ROWS];
        for (size_t i = 0; i < rows; i++)
            shifted[i] = (int64_t)(values[i] - min + INT64_MIN);
        append_integers(&header, shifted, false, chunk);
    }
    header.min = min;
    header.max = max;
    append_nulls(&header, nulls, chunk);
    return header;
}

BlockHeader block_encode_texts(JoinedTexts texts, const SymbolEncoder *symbols, bool random_access,
                               Buffer *chunk)
{
    enum { INTEGERS_MAX = BLOCK_ROWS * sizeof(uint32_t) + BLOCK_ROWS / 4 }; /* bytes, with both bitmaps */
    BlockHeader header = begin_block(texts.nulls, texts.rows, chunk);
    header.text_bytes = texts.ends[texts.rows - 1];

    /* Compresses into the chunk's spare room, past where the integers will go. */
    uint32_t compressed_ends[BLOCK_ROWS];
    char *room =
        buffer_reserve(chunk, INTEGERS_MAX + symbols_room(header.text_bytes, texts.rows)) + INTEGERS_MAX;
    if (symbols) {
        symbols_encode(symbols, texts.bytes, texts.ends, texts.rows, (uint8_t *)room, compressed_ends);
        texts.bytes = room;
        texts.ends = compressed_ends;
    }
    int64_t ends[BLOCK_ROWS];
    for (size_t i = 0; i < texts.rows; i++)
        ends[i] = texts.ends[i];
    append_integers(&header, ends, random_access, chunk);
    append_nulls(&header, texts.nulls, chunk);
    memmove(chunk->data + chunk->length, texts.bytes, (size_t)header.max);
    chunk->length += (size_t)header.max;
    return header;
}
