/* VALUES: constant rows, in order. */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"

typedef struct {
    Source source;
    Scratch scratch;
    uint64_t next_row;
} ValuesSource;

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    (void)err;
    ValuesSource *self = CONTAINER_OF(source, ValuesSource, source);
    const Plan *plan = self->scratch.op->plan;
    Arena *arena = scratch_arena(&self->scratch, slot);
    size_t width = plan->columns.count;
    uint32_t rows = (uint32_t)MIN(plan->values.rows - self->next_row, BATCH_ROWS);
    Vector *columns = arena_array(arena, Vector, width);
    for (size_t c = 0; c < width && rows > 0; c++) {
        const Value *first = &plan->values.cells.items[self->next_row * width + c];
        columns[c] = vector_of_values(plan->columns.items[c].type, first, width, rows, arena);
        columns[c].stable = true;
    }
    *out = (Batch){columns, (uint32_t)width, rows};
    self->next_row += rows;
    if (self->next_row == plan->values.rows)
        *flow = FLOW_DONE;
    return OK;
}

Status values_build(Operator *op, Stream *out, Error *err)
{
    (void)err;
    ValuesSource *self = arena_new(op->arena, ValuesSource);
    self->source = (Source){.next = next, .slots_wanted = source_in_one_slot};
    scratch_init(&self->scratch, op);
    stream_add_source(out, op, &self->source);
    return OK;
}
