/* A percentile over frames that move. The values are ranked once. A Fenwick tree counts the ranks that are
 * in the frame, so a row enters, leaves or is found by rank in logarithmic time. */
#include "sql/exec/aggregate/percentile.h"
#include "sql/exec/window/feed.h"

typedef struct {
    Evaluator evaluator;
    Feed feed;
    ColumnBuffer values; /* by place */
    Order *order;
    Bytes ranks, tree; /* ranks by place; the tree is numbered from 1 */
    uint32_t ranked;
    Frame frame;
    uint32_t members; /* of the frame, not counting NULLs */
} FramePercentile;

static Status start_ranking(FramePercentile *self, Error *err)
{
    size_t rows = self->values.rows;
    TRY(memory_acquire(self->feed.budget, rows * sizeof(uint32_t), &self->ranks, err));
    TRY(memory_acquire(self->feed.budget, (rows + 1) * sizeof(uint32_t), &self->tree, err));
    return order_new(&(OrderKey){.vector = self->values.vector}, 1, rows, self->feed.budget, &self->order,
                     err);
}

static Status prepare(Evaluator *evaluator, const Partitions *set, bool *done, Arena *scratch, Error *err)
{
    FramePercentile *self = CONTAINER_OF(evaluator, FramePercentile, evaluator);
    uint32_t rows = partitions_rows(set);
    *done = false;
    if (self->feed.place < rows) {
        Batch batch;
        const uint32_t *partitions;
        TRY(feed_next(&self->feed, set, scratch, &batch, &partitions, err));
        return column_buffer_append(&self->values, batch.columns, batch.rows, err);
    }
    if (!self->order)
        TRY(start_ranking(self, err));
    if (!order_step(self->order))
        return OK;
    const uint32_t *by_rank = order_rows(self->order);
    for (uint32_t left = MIN(rows - self->ranked, (uint32_t)BATCH_ROWS); left > 0; left--) {
        ((uint32_t *)self->ranks.data)[by_rank[self->ranked]] = self->ranked;
        ((uint32_t *)self->tree.data)[++self->ranked] = 0;
    }
    *done = self->ranked == rows;
    return OK;
}

static void count_row(FramePercentile *self, uint32_t place, int change)
{
    if (vector_is_null(&self->values.vector, place))
        return;
    self->members += (uint32_t)change;
    for (size_t node = ((const uint32_t *)self->ranks.data)[place] + 1; node <= self->ranked;
         node += node & -node)
        ((uint32_t *)self->tree.data)[node] += (uint32_t)change;
}

/* The place of the frame's value that has `skipped` of them before it. */
static uint32_t nth_member(const FramePercentile *self, const uint32_t *by_rank, size_t skipped)
{
    const uint32_t *tree = self->tree.data;
    size_t rank = 0;
    for (size_t step = next_power_of_two(self->ranked); step > 0; step /= 2) {
        if (rank + step <= self->ranked && tree[rank + step] <= skipped) {
            rank += step;
            skipped -= tree[rank];
        }
    }
    return by_rank[rank];
}

static Status evaluate(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    (void)err;
    FramePercentile *self = CONTAINER_OF(evaluator, FramePercentile, evaluator);
    const uint32_t *by_rank = order_rows(self->order);
    double *results = arena_array(at->arena, double, at->stretch.count);
    uint8_t *nulls = arena_alloc(at->arena, at->stretch.count);
    for (size_t i = 0; i < at->stretch.count; i++) {
        while (self->frame.to < at->frames[i].to)
            count_row(self, self->frame.to++, 1);
        while (self->frame.from < at->frames[i].from)
            count_row(self, self->frame.from++, -1);
        nulls[i] = self->members == 0;
        if (nulls[i])
            continue;
        PercentilePlace place =
            percentile_place(self->members, self->feed.recipe.accumulators.items[0].constant.real);
        results[i] = percentile_between(place, &self->values.vector, evaluator->call->call.args.items[0].type,
                                        nth_member(self, by_rank, place.below),
                                        nth_member(self, by_rank, place.above));
    }
    *out = vector_wrap(LANE_F64, results, nulls, at->stretch.count);
    return OK;
}

static void clear(Evaluator *evaluator)
{
    FramePercentile *self = CONTAINER_OF(evaluator, FramePercentile, evaluator);
    feed_clear(&self->feed);
    column_buffer_free(&self->values);
    order_free(self->order);
    memory_release(self->feed.budget, &self->ranks);
    memory_release(self->feed.budget, &self->tree);
    *self = (FramePercentile){.evaluator = self->evaluator, .feed = self->feed, .values = self->values};
}

Status frame_percentile_evaluator(const WindowCall *call, Operator *op, Evaluator **out, Error *err)
{
    FramePercentile *self = arena_new(op->arena, FramePercentile);
    self->evaluator = (Evaluator){.call = call,
                                  .uses_frames = true,
                                  .slides = true,
                                  .prepare = prepare,
                                  .evaluate = evaluate,
                                  .clear = clear};
    column_buffer_init(&self->values, call->call.args.items[0].type, &op->budget);
    *out = &self->evaluator;
    return feed_init(&self->feed, call, op, err);
}
