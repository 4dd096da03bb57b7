#include "storage/segment/symbols.h"

enum { WINDOW_CODES = 2048, AT_ONCE = 8 };

/* Returns the position of the next code. */
static ALWAYS_INLINE size_t decode_code(const SymbolTable *table, const uint8_t *codes, size_t at, char *out,
                                        size_t *length)
{
    if (UNLIKELY(codes[at] == SYMBOL_ESCAPE)) {
        out[(*length)++] = (char)codes[at + 1];
        return at + 2;
    }
    uint8_t code = codes[at];
    memcpy(out + *length, &table->symbols[code], SYMBOL_BYTES);
    *length += table->lengths[code];
    return at + 1;
}

size_t symbols_decode_one(const SymbolTable *table, const uint8_t *codes, size_t size, char *out)
{
    size_t length = 0;
    for (size_t at = 0; at < size;)
        at = decode_code(table, codes, at, out, &length);
    return length;
}

static bool has_escape(const uint8_t *codes)
{
    uint64_t word;
    memcpy(&word, codes, AT_ONCE);
    return (~word - UINT64_C(0x0101010101010101)) & word & UINT64_C(0x8080808080808080);
}

/* Stores are the bottleneck, so the four starts share one, and no load has to wait behind one. */
static ALWAYS_INLINE size_t decode_four(const SymbolTable *table, const uint8_t *codes, char *out,
                                        size_t length, uint16_t *starts)
{
    uint64_t packed = 0, symbols[4];
    size_t places[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        symbols[i] = table->symbols[codes[i]];
        places[i] = length;
        packed |= (uint64_t)length << 16 * i;
        length += table->lengths[codes[i]];
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        memcpy(out + places[i], &symbols[i], SYMBOL_BYTES);
    memcpy(starts, &packed, sizeof packed);
    return length;
}

/* Decodes at least `size` codes, noting where each one's output starts. Returns how many it took. */
static size_t decode_window(const SymbolTable *table, const uint8_t *codes, size_t size, char *out,
                            uint16_t *starts)
{
    size_t at = 0, length = 0;
    while (at < size) {
        if (UNLIKELY(at + AT_ONCE > size || has_escape(codes + at))) {
            starts[at] = (uint16_t)length;
            at = decode_code(table, codes, at, out, &length);
        } else {
            length = decode_four(table, codes + at, out, length, starts + at);
            length = decode_four(table, codes + at + 4, out, length, starts + at + 4);
            at += AT_ONCE;
        }
    }
    starts[at] = (uint16_t)length;
    return at;
}

/* Runs straight through the strings' boundaries, which would otherwise cost a mispredicted branch each. */
void symbols_decode(const SymbolTable *table, const uint8_t *codes, const uint32_t *ends, size_t count,
                    char *out, uint32_t *out_ends)
{
    uint16_t starts[WINDOW_CODES + 2];
    for (size_t row = 0, from = 0, length = 0; row < count;) {
        size_t size = MIN(ends[count - 1] - from, WINDOW_CODES);
        size_t taken = decode_window(table, codes + from, size, out + length, starts);
        for (; row < count && ends[row] <= from + taken; row++)
            out_ends[row] = (uint32_t)(length + starts[ends[row] - from]);
        length += starts[taken];
        from += taken;
    }
}
