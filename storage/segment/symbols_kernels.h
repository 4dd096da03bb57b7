/* storage/segment/symbols_kernels.h: the lengths of compressed strings, several times sooner than their
 * bytes. */
#pragma once
#include "sql/kernels/isa.h"
#include "storage/segment/symbols.h"

typedef struct {
    /* Gives the `out_ends` that symbols_decode would. Returns the whole length, which cannot wrap as they
     * may. */
    size_t (*measure)(const SymbolTable *table, const uint8_t *codes, const uint32_t *ends, size_t count,
                      uint32_t *out_ends);
} SymbolsKernels;

KERNELS_DECLARE(SymbolsKernels, symbols_kernels)
