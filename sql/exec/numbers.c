/* numbers(): 0, 1, 2, ... */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"

enum { ROWS_PER_SLOT = 32 * BATCH_ROWS };

typedef struct {
    Source source;
    Scratch scratch;
    atomic_uint_fast64_t next_number;
} Numbers;

static unsigned slots_wanted(Source *source)
{
    const Operator *op = CONTAINER_OF(source, Numbers, source)->scratch.op;
    return (unsigned)MIN(op->plan->numbers.count / ROWS_PER_SLOT + 1, op->slots);
}

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    (void)err;
    Numbers *self = CONTAINER_OF(source, Numbers, source);
    const Plan *plan = self->scratch.op->plan;
    uint64_t first = atomic_fetch_add(&self->next_number, BATCH_ROWS);
    if (first >= plan->numbers.count) {
        *flow = FLOW_DONE;
        return OK;
    }
    Arena *arena = scratch_arena(&self->scratch, slot);
    uint32_t rows = (uint32_t)MIN(plan->numbers.count - first, BATCH_ROWS);
    int64_t *values = arena_alloc(arena, BATCH_ROWS * sizeof *values);
    for (size_t row = 0; row < BATCH_ROWS && plan->columns.count > 0; row++)
        values[row] = (int64_t)(first + row);
    Vector *column = arena_new(arena, Vector);
    *column = (Vector){.lane = LANE_I64, .values = values, .min = first, .max = first + rows - 1};
    *out = (Batch){column, (uint32_t)plan->columns.count, rows};
    return OK;
}

Status numbers_build(Operator *op, Stream *out, Error *err)
{
    (void)err;
    Numbers *self = arena_new(op->arena, Numbers);
    self->source = (Source){.next = next, .slots_wanted = slots_wanted};
    scratch_init(&self->scratch, op);
    stream_add_source(out, op, &self->source);
    return OK;
}
