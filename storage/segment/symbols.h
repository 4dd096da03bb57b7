/* storage/segment/symbols.h: text compression after FSST (Boncz, Neumann and Leis, VLDB 2020). Each byte
 * of output names one of up to 255 symbols of up to 8 bytes, or escapes a literal. Strings are
 * compressed one by one, so any can be decoded alone. Any thread may share a table or an encoder.
 *
 * Strings lie end to end, with ends[i] the offset past string i. Any input is followed by
 * SYMBOLS_OVERREAD readable bytes. */
#pragma once
#include "sql/base/buffer.h"

enum { SYMBOL_BYTES = 8, SYMBOL_ESCAPE = 255, SYMBOLS_OVERREAD = 64, SYMBOLS_GAP = 4 };

/* As stored in a segment. */
typedef struct {
    uint64_t symbols[256];
    uint8_t lengths[256];
} SymbolTable;

typedef struct SymbolEncoder SymbolEncoder;

/* Learns from a sample of some tens of kilobytes. NULL if compression would save too little. */
const SymbolEncoder *symbols_train(const char *sample, const uint32_t *ends, size_t count, Arena *arena);
const SymbolTable *symbols_table(const SymbolEncoder *encoder);

static inline size_t symbols_room(size_t bytes, size_t count)
{
    return 3 * (bytes + SYMBOLS_GAP * count) + SYMBOLS_OVERREAD;
}

/* `out` has the symbols_room of the input, which is under 2 GiB. */
void symbols_encode(const SymbolEncoder *encoder, const char *text, const uint32_t *ends, size_t count,
                    uint8_t *out, uint32_t *out_ends);

/* These may write SYMBOL_BYTES past their result. The first returns the decoded length. */
size_t symbols_decode_one(const SymbolTable *table, const uint8_t *codes, size_t size, char *out);
void symbols_decode(const SymbolTable *table, const uint8_t *codes, const uint32_t *ends, size_t count,
                    char *out, uint32_t *out_ends);
