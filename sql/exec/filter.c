/* FILTER: keeps the rows for which every condition is true. */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"

typedef struct {
    Transform transform;
    Scratch scratch;
    const uint32_t *positions;
} Filter;

static Status apply(Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    (void)flow;
    Filter *self = CONTAINER_OF(transform, Filter, transform);
    const Plan *plan = self->scratch.op->plan;
    const uint8_t *keep;
    TRY(program_test(scratch_program(&self->scratch, slot, plan->filter.conditions), in, &keep, err));
    Arena *arena = scratch_arena(&self->scratch, slot);
    Batch wanted = batch_pick(in, self->positions, plan->columns.count, arena);
    *out = batch_compact(&wanted, keep, arena);
    return OK;
}

Status filter_build(Operator *op, Stream *out, Error *err)
{
    Filter *self = arena_new(op->arena, Filter);
    self->transform.apply = apply;
    self->positions = operator_positions(op, op->plan->columns, operator_input_columns(op, 0));
    scratch_init(&self->scratch, op);
    op->rest = scratch_rest;
    TRY(operator_build_input(op, 0, out, err));
    stream_add_transform(out, op, &self->transform);
    return OK;
}
