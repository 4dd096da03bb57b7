/* LIMIT: passes on a window of the rows, in the order in which they arrive. */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"

typedef struct {
    Transform transform;
    Scratch scratch;
    const uint32_t *positions;
    atomic_uint_fast64_t seen;
} Limit;

static Status apply(Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    (void)err;
    Limit *self = CONTAINER_OF(transform, Limit, transform);
    const Plan *plan = self->scratch.op->plan;
    uint64_t start = plan->limit.offset, end = start + MIN(plan->limit.count, UINT64_MAX - start);
    uint64_t first = atomic_fetch_add(&self->seen, in->rows), last = first + in->rows;
    if (last >= end)
        *flow = FLOW_DONE;
    uint64_t from = MAX(first, start), to = MIN(last, end);
    if (from >= to)
        return OK;

    Vector *columns = arena_alloc(scratch_arena(&self->scratch, slot), plan->columns.count * sizeof *columns);
    for (size_t c = 0; c < plan->columns.count; c++)
        columns[c] = vector_slice(&in->columns[self->positions[c]], from - first);
    *out = (Batch){columns, (uint32_t)plan->columns.count, (uint32_t)(to - from)};
    return OK;
}

Status limit_build(Operator *op, Stream *out, Error *err)
{
    Limit *self = arena_new(op->arena, Limit);
    self->transform.apply = apply;
    self->positions = operator_positions(op, op->plan->columns, operator_input_columns(op, 0));
    scratch_init(&self->scratch, op);
    TRY(operator_build_input(op, 0, out, err));
    stream_add_transform(out, op, &self->transform);
    return OK;
}
