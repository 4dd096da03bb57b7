/* sql/exec/scratch.h: for operators whose only state per slot is the batch that they last gave out. */
#pragma once
#include "sql/eval/program.h"
#include "sql/exec/operator.h"

typedef struct {
    _Alignas(CACHE_LINE) Arena arena;
    Program *program;
    size_t cursor; /* for the operator's own use */
} SlotScratch;

typedef struct {
    Operator *op;
    SlotScratch *slots;
} Scratch;

/* Takes over op->close. */
void scratch_init(Scratch *scratch, Operator *op);
void scratch_free(Scratch *scratch);
void scratch_rest(void *scratch, unsigned slot); /* for op->rest, if op->state is still the Scratch */

/* The slot's arena, emptied. */
Arena *scratch_arena(Scratch *scratch, unsigned slot);

/* The slot's program for `exprs` over the operator's first input, compiled on first use. */
Program *scratch_program(Scratch *scratch, unsigned slot, Exprs exprs);
