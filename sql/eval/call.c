/* Calls a function of the registry, in the shape that function.h promises it. */
#include "sql/eval/node.h"
#include "sql/functions/function.h"
#include "sql/vector/compute.h"

static void make_plain(Call *call, Vector *args, Lane lane)
{
    const Expr *expr = call->expr;
    uint32_t rows = call->rows;
    const uint8_t *any_null = NULL;
    for (size_t i = 0; i < expr->args.count; i++) {
        args[i] = vector_plain(&args[i], expr->args.items[i]->type, rows, call->scratch);
        if (!(expr->function->flags & FN_SEES_NULLS))
            any_null = mask_union(any_null, args[i].nulls, rows, call->scratch);
    }
    call->values = arena_zeroed(call->scratch, rows * lane_size(lane));
    call->nulls = any_null ? arena_copy(call->scratch, any_null, rows) : arena_zeroed(call->scratch, rows);
}

static Status run(Call *call, Vector *args, Error *err)
{
    const Function *function = call->expr->function;
    if (function->shortcut && function->shortcut(call))
        return OK;
    if (function->flags & FN_ENCODED)
        return function->eval(call, err);
    Lane lane = lane_plain(call->expr->type);
    make_plain(call, args, lane);
    TRY(function->eval(call, err));
    const uint8_t *nulls = memchr(call->nulls, 1, call->rows) ? call->nulls : NULL;
    call->result = vector_narrow(lane, call->values, nulls, call->rows, call->scratch);
    return OK;
}

Status evaluate_call(Node *node, Frame *frame, Vector *out, Error *err)
{
    Vector *args = arena_alloc(frame->scratch, node->arg_count * sizeof *args);
    for (size_t i = 0; i < node->arg_count; i++)
        TRY(evaluate(node->args[i], frame, &args[i], err));
    Call call = {.expr = node->expr,
                 .args = args,
                 .rows = frame->rows,
                 .scratch = frame->scratch,
                 .arena = &frame->program->arena,
                 .state = node->state,
                 .context = frame->program->context};
    Status status = run(&call, args, err);
    node->state = call.state;
    *out = call.result;
    return status;
}
