#include "sql/functions/window.h"
#include "sql/functions/aggregate_signature.h"

static Status resolve_fraction(const WindowFunction *function, Exprs args, Arena *arena, Signature *out,
                               Error *err)
{
    (void)function, (void)args, (void)arena, (void)err;
    out->type = type_of(TYPE_DOUBLE);
    return OK;
}

static Status resolve_ntile(const WindowFunction *function, Exprs args, Arena *arena, Signature *out,
                            Error *err)
{
    return signature_add_constant(out, function->name, args.items[0], TYPE_BIGINT, arena, err);
}

/* A value from another row, and perhaps a constant that says which row. */
static Status resolve_value(const WindowFunction *function, Exprs args, Arena *arena, Signature *out,
                            Error *err)
{
    out->args = exprs_of(arena, args.items, 1);
    out->type = args.items[0]->type;
    out->nullable = true;
    return args.count < 2
               ? OK
               : signature_add_constant(out, function->name, args.items[1], TYPE_BIGINT, arena, err);
}

static Status resolve_shift(const WindowFunction *function, Exprs args, Arena *arena, Signature *out,
                            Error *err)
{
    TRY(resolve_value(function, args, arena, out, err));
    if (args.count == 3) {
        out->type = type_common(out->type, args.items[2]->type);
        out->args = EXPRS(arena, expr_cast(arena, args.items[0], out->type),
                          expr_cast(arena, args.items[2], out->type));
    }
    return OK;
}

/* With no `resolve`, a function gives a BIGINT. */
const WindowFunction window_functions[WINDOW_KIND_COUNT] = {
    [WINDOW_ROW_NUMBER] = {"row_number", 0, 0, false, NULL, "row_number()",
                           "The row's place in its partition, from 1."},
    [WINDOW_RANK] = {"rank", 0, 0, false, NULL, "rank()",
                     "The place of the first row that sorts equal to this one."},
    [WINDOW_DENSE_RANK] = {"dense_rank", 0, 0, false, NULL, "dense_rank()", "As rank, without gaps."},
    [WINDOW_PERCENT_RANK] = {"percent_rank", 0, 0, false, resolve_fraction, "percent_rank()",
                             "(rank - 1) / (rows in the partition - 1), or 0 for a lone row."},
    [WINDOW_CUME_DIST] = {"cume_dist", 0, 0, false, resolve_fraction, "cume_dist()",
                          "The fraction of the partition that sorts before or equal to this row."},
    [WINDOW_NTILE] = {"ntile", 1, 1, false, resolve_ntile, "ntile(n)",
                      "Which of n nearly equal parts of the partition the row is in, from 1."},
    [WINDOW_LAG] = {"lag", 1, 3, false, resolve_shift, "lag(x[, n[, default]])",
                    "The value n rows earlier (1 unless given), or else the default, or NULL."},
    [WINDOW_LEAD] = {"lead", 1, 3, false, resolve_shift, "lead(x[, n[, default]])",
                     "The value n rows later (1 unless given), or else the default, or NULL."},
    [WINDOW_FIRST_VALUE] = {"first_value", 1, 2, true, resolve_value, "first_value(x[, ignore_nulls])",
                            "The value in the frame's first row."},
    [WINDOW_LAST_VALUE] = {"last_value", 1, 2, true, resolve_value, "last_value(x[, ignore_nulls])",
                           "The value in the frame's last row."},
    [WINDOW_NTH_VALUE] = {"nth_value", 2, 2, true, resolve_value, "nth_value(x, n)",
                          "The value in the frame's nth row, from 1."},
};

const WindowFunction *window_find(Str name)
{
    for (size_t kind = 0; kind < WINDOW_KIND_COUNT; kind++)
        if (str_is(name, window_functions[kind].name))
            return &window_functions[kind];
    return NULL;
}

Status window_resolve(const WindowFunction *function, Exprs args, Arena *arena, Signature *out, Error *err)
{
    TRY(signature_check_count(function->name, args.count, function->min_args, function->max_args, err));
    *out = (Signature){.type = type_of(TYPE_BIGINT)};
    return function->resolve ? function->resolve(function, args, arena, out, err) : OK;
}

bool window_spans_partition(const WindowCall *call, const WindowPlan *plan)
{
    bool all_peers = call->by_range && plan->order.count == 0;
    return (call->start.kind == BOUND_UNBOUNDED_PRECEDING ||
            (all_peers && call->start.kind == BOUND_CURRENT_ROW)) &&
           (call->end.kind == BOUND_UNBOUNDED_FOLLOWING ||
            (all_peers && call->end.kind == BOUND_CURRENT_ROW));
}
