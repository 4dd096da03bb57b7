/* Calls a function of the registry, in the shape that function.h promises it. */
#include "sql/eval/node.h"
#include "sql/functions/function.h"
#include "sql/vector/compute.h"

Status evaluate_call(Node *node, Frame *frame, Vector *out, Error *err)
{
    const Function *function = node->expr->function;
    bool encoded = function->flags & FN_ENCODED;
    uint32_t rows = frame->rows;
    Arena *scratch = frame->scratch;

    Vector *args = arena_alloc(scratch, node->arg_count * sizeof *args);
    const uint8_t *any_null = NULL;
    for (size_t i = 0; i < node->arg_count; i++) {
        TRY(evaluate(node->args[i], frame, &args[i], err));
        if (encoded)
            continue;
        args[i] = vector_plain(&args[i], node->args[i]->expr->type, rows, scratch);
        if (!(function->flags & FN_SEES_NULLS))
            any_null = mask_union(any_null, args[i].nulls, rows, scratch);
    }

    Call call = {.expr = node->expr,
                 .args = args,
                 .rows = rows,
                 .scratch = scratch,
                 .arena = &frame->program->arena,
                 .state = node->state,
                 .context = frame->program->context};
    Lane lane = lane_plain(node->expr->type);
    if (!encoded) {
        call.values = arena_zeroed(scratch, rows * lane_size(lane));
        call.nulls = any_null ? arena_copy(scratch, any_null, rows) : arena_zeroed(scratch, rows);
    }
    Status status = function->eval(&call, err);
    node->state = call.state;
    TRY(status);
    *out = encoded ? call.result
                   : vector_narrow(lane, call.values, memchr(call.nulls, 1, rows) ? call.nulls : NULL, rows,
                                   scratch);
    return OK;
}
