/* UNION ALL: the inputs' pipelines all feed whatever comes next. */
#include "sql/exec/builders.h"

/* Only so that the profile counts the rows. */
static Status pass_on(Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow,
                      Error *err)
{
    (void)transform, (void)slot, (void)flow, (void)err;
    *out = *in;
    return OK;
}

Status union_build(Operator *op, Stream *out, Error *err)
{
    static Transform counter = {.apply = pass_on};
    for (size_t i = 0; i < op->plan->inputs.count; i++) {
        Stream input;
        TRY(operator_build_input(op, i, &input, err));
        stream_merge(out, op, &input);
    }
    stream_add_transform(out, op, &counter);
    return OK;
}
