/* min and max over frames that move. A row that a later one beats can never be the answer again. The others
 * wait in a queue, best first, which each row enters and leaves once. */
#include "sql/exec/window/evaluator.h"
#include "sql/functions/aggregate.h"
#include "sql/vector/compute.h"

typedef struct {
    Evaluator evaluator;
    Budget *budget;
    ColumnBuffer values; /* by place */
    Bytes queue;         /* of places, from `head` up to `tail` */
    uint32_t head, tail, entered;
} FrameExtreme;

static Status prepare(Evaluator *evaluator, const Partitions *set, bool *done, Arena *scratch, Error *err)
{
    FrameExtreme *self = CONTAINER_OF(evaluator, FrameExtreme, evaluator);
    uint32_t rows = partitions_rows(set), count = (uint32_t)MIN(rows - self->values.rows, BATCH_ROWS);
    Vector values = vector_gather(partitions_column(set, evaluator->call->call.args.items[0].id),
                                  set->order + self->values.rows, count, scratch);
    TRY(column_buffer_append(&self->values, &values, count, err));
    *done = self->values.rows == rows;
    return *done ? memory_acquire(self->budget, rows * sizeof(uint32_t), &self->queue, err) : OK;
}

static void slide(FrameExtreme *self, const OrderKey *best_first, Frame frame)
{
    uint32_t *queue = self->queue.data;
    for (; self->entered < frame.to; self->entered++) {
        while (self->tail > self->head &&
               order_compare(best_first, self->entered, best_first, queue[self->tail - 1], 1) <= 0)
            self->tail--;
        queue[self->tail++] = self->entered;
    }
    while (self->head < self->tail && queue[self->head] < frame.from)
        self->head++;
}

static Status evaluate(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    (void)err;
    FrameExtreme *self = CONTAINER_OF(evaluator, FrameExtreme, evaluator);
    OrderKey best_first = {.vector = self->values.vector,
                           .descending = aggregate_kind(evaluator->call->call.function) == AGGREGATE_MAX};
    uint32_t count = at->stretch.count, *best = arena_alloc(at->arena, count * sizeof *best);
    uint8_t *empty = arena_alloc(at->arena, count);
    for (size_t i = 0; i < count; i++) {
        slide(self, &best_first, at->frames[i]);
        empty[i] = self->head == self->tail;
        best[i] = empty[i] ? 0 : ((const uint32_t *)self->queue.data)[self->head];
    }
    *out = vector_gather(&self->values.vector, best, count, at->arena);
    if (mask_count(empty, count) > 0)
        out->nulls = mask_union(out->nulls, empty, count, at->arena);
    return OK;
}

static void clear(Evaluator *evaluator)
{
    FrameExtreme *self = CONTAINER_OF(evaluator, FrameExtreme, evaluator);
    column_buffer_free(&self->values);
    memory_release(self->budget, &self->queue);
    self->head = self->tail = self->entered = 0;
}

Status frame_extreme_evaluator(const WindowCall *call, Operator *op, Evaluator **out, Error *err)
{
    (void)err;
    FrameExtreme *self = arena_new(op->arena, FrameExtreme);
    self->evaluator = (Evaluator){.call = call,
                                  .uses_frames = true,
                                  .slides = true,
                                  .prepare = prepare,
                                  .evaluate = evaluate,
                                  .clear = clear};
    self->budget = &op->budget;
    column_buffer_init(&self->values, call->call.args.items[0].type, &op->budget);
    *out = &self->evaluator;
    return OK;
}
