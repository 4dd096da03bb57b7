/* REPEAT: each batch once per grouping set, with the keys outside the set made NULL. */
#include "sql/exec/builders.h"
#include "sql/exec/scratch.h"

typedef struct {
    enum { PASSED, COPY, SET_NUMBER } kind;
    uint32_t position; /* in the input */
    unsigned bit;      /* of a COPY, in each set */
} Origin;

typedef struct {
    Transform transform;
    Scratch scratch;
    Origin *origins;
} Repeat;

static Status apply(Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    (void)err;
    Repeat *self = CONTAINER_OF(transform, Repeat, transform);
    const Plan *plan = self->scratch.op->plan;
    Arena *arena = scratch_arena(&self->scratch, slot);
    size_t *set = &self->scratch.slots[slot].cursor;
    Vector *columns = arena_alloc(arena, plan->columns.count * sizeof *columns);
    for (size_t c = 0; c < plan->columns.count; c++) {
        Origin origin = self->origins[c];
        Type type = plan->columns.items[c].type;
        if (origin.kind == SET_NUMBER)
            columns[c] = vector_constant(type, (Value){.integer = (i128)*set}, in->rows, arena);
        else if (origin.kind == COPY && !(plan->repeat.sets.items[*set] >> origin.bit & 1))
            columns[c] = vector_constant(type, (Value){.null = true}, in->rows, arena);
        else
            columns[c] = in->columns[origin.position];
    }
    *out = (Batch){columns, (uint32_t)plan->columns.count, in->rows};
    *set = (*set + 1) % plan->repeat.sets.count;
    *flow = *set ? FLOW_AGAIN : FLOW_MORE;
    return OK;
}

static Origin find_origin(const RepeatPlan *repeat, Columns input, ColumnId id)
{
    if (id == repeat->set_number.id)
        return (Origin){.kind = SET_NUMBER};
    const Column *copy = columns_find(repeat->copies, id);
    if (!copy)
        return (Origin){.kind = PASSED, .position = columns_position(input, id)};
    unsigned bit = (unsigned)(copy - repeat->copies.items);
    return (Origin){
        .kind = COPY, .position = columns_position(input, repeat->sources.items[bit]), .bit = bit};
}

Status repeat_build(Operator *op, Stream *out, Error *err)
{
    const Plan *plan = op->plan;
    Repeat *self = arena_new(op->arena, Repeat);
    self->transform.apply = apply;
    self->origins = arena_array(op->arena, Origin, plan->columns.count);
    for (size_t c = 0; c < plan->columns.count; c++)
        self->origins[c] =
            find_origin(&plan->repeat, operator_input_columns(op, 0), plan->columns.items[c].id);
    scratch_init(&self->scratch, op);
    TRY(operator_build_input(op, 0, out, err));
    stream_add_transform(out, op, &self->transform);
    return OK;
}
