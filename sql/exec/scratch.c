#include "sql/exec/scratch.h"

void scratch_free(Scratch *scratch)
{
    for (unsigned slot = 0; slot < scratch->op->slots; slot++) {
        arena_free(&scratch->slots[slot].arena);
        program_free(scratch->slots[slot].program);
        scratch->slots[slot].program = NULL;
    }
}

static void close_scratch(void *state)
{
    scratch_free(state);
}

void scratch_rest(void *scratch, unsigned slot)
{
    SlotScratch *own = &((Scratch *)scratch)->slots[slot];
    arena_free(&own->arena);
    program_rest(own->program);
}

void scratch_init(Scratch *scratch, Operator *op)
{
    *scratch = (Scratch){.op = op, .slots = operator_slots(op, SlotScratch)};
    for (unsigned slot = 0; slot < op->slots; slot++)
        scratch->slots[slot].arena = arena_make(&op->budget);
    op->close = close_scratch;
    op->state = scratch;
}

Arena *scratch_arena(Scratch *scratch, unsigned slot)
{
    arena_reset(&scratch->slots[slot].arena);
    return &scratch->slots[slot].arena;
}

Program *scratch_program(Scratch *scratch, unsigned slot, Exprs exprs)
{
    Operator *op = scratch->op;
    Program **program = &scratch->slots[slot].program;
    if (!*program)
        *program = program_new(exprs, operator_input_columns(op, 0), op->context, &op->budget);
    return *program;
}
