/* SHARE: the first node with an id collects its input's rows, and every node with that id reads them. */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"
#include "sql/exec/spill.h"
#include "sql/vector/row_buffer.h"

typedef struct {
    Sink sink;
    Operator *op;
    RowBuffer *kept; /* one per slot */
    Spill *overflow; /* what came once memory was short */
} SharedRows;

typedef struct {
    Source source;
    Scratch scratch;
    SharedRows *rows;
    bool owns_rows;
    atomic_size_t next_batch;
} Reader;

static Status collect(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    SharedRows *rows = CONTAINER_OF(sink, SharedRows, sink);
    if (operator_can_afford(rows->op, 2 * rows->op->budget.used))
        return row_buffer_append(&rows->kept[slot], in, err);
    return spill_append(rows->overflow, in, err);
}

static unsigned start_reading(Source *source)
{
    SharedRows *rows = CONTAINER_OF(source, Reader, source)->rows;
    spill_rewind(rows->overflow);
    size_t count = spill_rows(rows->overflow);
    for (unsigned slot = 0; slot < rows->op->slots; slot++)
        count += rows->kept[slot].rows;
    return (unsigned)MIN(count / BATCH_ROWS + 1, rows->op->slots);
}

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    Reader *self = CONTAINER_OF(source, Reader, source);
    const Plan *plan = self->scratch.op->plan;
    Arena *arena = scratch_arena(&self->scratch, slot);
    Batch all = row_buffers_batch(self->rows->kept, self->rows->op->slots, self->next_batch++, arena, NULL);
    if (all.rows == 0)
        TRY(spill_read(self->rows->overflow, arena, &all, err));
    if (all.rows == 0)
        *flow = FLOW_DONE;
    else
        *out = batch_pick(&all, plan->share.positions.items, plan->columns.count, arena);
    return OK;
}

static void close_reader(void *state)
{
    Reader *self = state;
    scratch_free(&self->scratch);
    if (!self->owns_rows)
        return;
    for (unsigned slot = 0; slot < self->rows->op->slots; slot++)
        row_buffer_free(&self->rows->kept[slot]);
    spill_free(self->rows->overflow);
}

static SharedRows *new_rows(Operator *op)
{
    SharedRows *rows = arena_new(op->arena, SharedRows);
    *rows = (SharedRows){
        .sink.consume = collect, .op = op, .kept = operator_slots(op, RowBuffer), .overflow = spill_new(op)};
    for (unsigned slot = 0; slot < op->slots; slot++)
        row_buffer_init(&rows->kept[slot], operator_input_columns(op, 0), &op->budget, op->arena);
    return rows;
}

Status share_build(Operator *op, Stream *out, Error *err)
{
    Reader *self = arena_new(op->arena, Reader);
    self->source = (Source){.next = next, .slots_wanted = start_reading};
    scratch_init(&self->scratch, op);
    op->close = close_reader;
    op->state = self;

    void **shared = operator_shared(op, SHARED_ROWS, op->plan->share.id);
    self->owns_rows = !*shared;
    self->rows = *shared = self->owns_rows ? new_rows(op) : *shared;
    if (self->owns_rows) {
        Stream input;
        TRY(operator_build_input(op, 0, &input, err));
        stream_end(&input, op, &self->rows->sink);
    }
    stream_add_source(out, op, &self->source);
    return OK;
}
