/* An aggregate whose frame is the whole partition: a GROUP BY, whose results are then handed out. */
#include "sql/exec/window/feed.h"

typedef struct {
    Evaluator evaluator;
    Feed feed;
    Tally tally;
    ColumnBuffer results; /* by partition */
} PartitionAggregate;

static Status prepare(Evaluator *evaluator, const Partitions *set, bool *done, Arena *scratch, Error *err)
{
    PartitionAggregate *self = CONTAINER_OF(evaluator, PartitionAggregate, evaluator);
    *done = false;
    if (self->feed.place == 0)
        self->tally = tally_make(&self->feed.recipe, self->feed.budget);
    if (self->feed.place < partitions_rows(set)) {
        Batch partial;
        const uint32_t *partitions;
        TRY(feed_next(&self->feed, set, scratch, &partial, &partitions, err));
        return tally_absorb(&self->tally, partial.columns,
                            (Assignment){partitions, partial.rows, partitions[partial.rows - 1] + 1}, scratch,
                            err);
    }
    bool sealed;
    TRY(tally_seal(&self->tally, &sealed, err));
    if (!sealed)
        return OK;
    uint32_t from = (uint32_t)self->results.rows,
             count = MIN(set->partitions.count - from, (uint32_t)BATCH_ROWS);
    Vector results;
    TRY(tally_results(&self->tally, &self->feed.recipe, (GroupRange){from, count}, &results, scratch, err));
    *done = from + count == set->partitions.count;
    return column_buffer_append(&self->results, &results, count, err);
}

static Status evaluate(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    (void)err;
    PartitionAggregate *self = CONTAINER_OF(evaluator, PartitionAggregate, evaluator);
    uint32_t *partitions = arena_alloc(at->arena, at->stretch.count * sizeof *partitions);
    for (size_t i = 0; i < at->stretch.count; i++)
        partitions[i] = at->stretch.places[i].partition;
    *out = vector_gather(&self->results.vector, partitions, at->stretch.count, at->arena);
    return OK;
}

static void clear(Evaluator *evaluator)
{
    PartitionAggregate *self = CONTAINER_OF(evaluator, PartitionAggregate, evaluator);
    feed_clear(&self->feed);
    tally_free(&self->tally);
    column_buffer_free(&self->results);
}

Status partition_aggregate_evaluator(const WindowCall *call, Operator *op, Evaluator **out, Error *err)
{
    PartitionAggregate *self = arena_new(op->arena, PartitionAggregate);
    self->evaluator = (Evaluator){.call = call, .prepare = prepare, .evaluate = evaluate, .clear = clear};
    column_buffer_init(&self->results, call->call.result.type, &op->budget);
    *out = &self->evaluator;
    return feed_init(&self->feed, call, op, err);
}
