/* sql/plan/window_totals.c: sum(x) OVER (PARTITION BY k) needs no sort. Where the partitions are large, it
 * is a GROUP BY that is joined back to its input, which any number of threads and backends can share. */
#include "sql/functions/aggregate.h"
#include "sql/functions/window.h"
#include "sql/plan/estimate.h"

enum { INPUT_ROWS_MIN = 64 * 1024, PARTITION_ROWS_MIN = 64 };

static bool has_only_totals(const WindowPlan *window)
{
    FOR_EACH (call, window->calls)
        if (call->function || call->call.distinct || call->call.function->flags & AGG_ORDERED ||
            !window_spans_partition(call, window))
            return false;
    return true;
}

static bool has_large_partitions(Planner *p, const Plan *plan)
{
    double rows = input_of(plan, 0)->rows;
    ColumnIds keys = plan->window.partition;
    return rows >= INPUT_ROWS_MIN &&
           (keys.count == 0 || most_groups(p, keys, rows) * PARTITION_ROWS_MIN <= rows);
}

/* A second reading of the same rows. A scan that keeps most of its table is quicker repeated than stored. */
static Plan *read_again(Planner *p, Plan *plan)
{
    Plan *copy = estimate_tree(p, clone_plan(p, plan));
    if (plan->kind == PLAN_SCAN && is_repeatable(plan) && 2 * plan->rows >= (double)plan->scan.table->rows)
        return copy;
    const Share *share = add_share(p, copy);
    become_reader(p, plan, share);
    plan->rows = copy->rows;
    return estimate_node(p, read_share(p, share));
}

/* The column of `twin` at the place that `id` has in `plan`. */
static Column twin_column(const Plan *plan, const Plan *twin, ColumnId id)
{
    return twin->columns.items[columns_position(plan->columns, id)];
}

static AggregateCall call_on_twin(Planner *p, AggregateCall call, const Plan *plan, const Plan *twin)
{
    call.args = LIST_COPY(p->arena, call.args);
    FOR_EACH (arg, call.args)
        *arg = twin_column(plan, twin, arg->id);
    call.result.nullable |= aggregate_empty_value(call.function).null; /* the input may be empty */
    return call;
}

Plan *join_window_totals(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, join_window_totals);
    if (plan->kind != PLAN_WINDOW || !has_only_totals(&plan->window) || !has_large_partitions(p, plan) ||
        !may_reread(p, plan, 2))
        return plan;
    Plan *rows = input_of(plan, 0);
    Plan *twin = read_again(p, rows);
    AggregatePlan totals = {0};
    Exprs conditions = {0};
    FOR_EACH (id, plan->window.partition) {
        Column key = twin_column(rows, twin, *id);
        column_ids_add(p->arena, &totals.keys, key.id);
        LIST_PUSH(p->arena, &conditions,
                  expr_compare(p->arena, key.nullable ? COMPARE_SAME : COMPARE_EQ,
                               expr_column(p->arena, column_of(rows, *id)), expr_column(p->arena, key)));
    }
    FOR_EACH (call, plan->window.calls)
        LIST_PUSH(p->arena, &totals.calls, call_on_twin(p, call->call, rows, twin));
    Plan *join =
        make_join(p, JOIN_INNER, rows, estimate_node(p, make_aggregate(p, twin, totals)), conditions);
    join->rows = plan->rows;
    return join;
}
