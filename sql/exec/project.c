/* PROJECT: computes each column from an expression. */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"

typedef struct {
    Transform transform;
    Scratch scratch;
} Project;

static Status apply(Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    (void)flow;
    Project *self = CONTAINER_OF(transform, Project, transform);
    Exprs exprs = self->scratch.op->plan->project.exprs;
    Vector *columns = arena_alloc(scratch_arena(&self->scratch, slot), exprs.count * sizeof *columns);
    *out = (Batch){columns, (uint32_t)exprs.count, in->rows};
    return program_run(scratch_program(&self->scratch, slot, exprs), in, columns, err);
}

Status project_build(Operator *op, Stream *out, Error *err)
{
    Project *self = arena_new(op->arena, Project);
    self->transform.apply = apply;
    scratch_init(&self->scratch, op);
    op->rest = scratch_rest;
    TRY(operator_build_input(op, 0, out, err));
    stream_add_transform(out, op, &self->transform);
    return OK;
}
