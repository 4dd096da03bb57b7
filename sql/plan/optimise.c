#include "sql/plan/optimise.h"
#include "sql/base/interrupt.h"
#include "sql/plan/passes.h"

static void trim_root(Planner *p)
{
    trim_columns(p, p->root);
}

/* Each is a pass to run on every tree, or else a function that sees to them all. */
static const struct {
    Pass *pass;
    void (*whole)(Planner *p);
} steps[] = {
    /* What is computed. */
    {.whole = detach_shares},
    {.pass = normalise},
    {.whole = prune_columns},
    {.pass = decorrelate},
    {.whole = inline_shares},
    {.pass = lift_projections},
    {.pass = limit_picked_rows},
    {.whole = push_filters},
    {.pass = list_rows},
    {.pass = rewrite_aggregates},
    {.whole = inline_shares}, /* some have been left with one reader */
    {.whole = prune_columns},
    {.pass = lift_projections},
    {.whole = prune_columns},
    /* How. */
    {.whole = share_common_aggregates},
    {.pass = order_joins},
    {.pass = join_window_totals},
    {.pass = preaggregate},
    {.pass = hash_row_memberships},
    {.pass = hash_alternatives},
    {.pass = fetch_late},
    {.pass = implement_joins},
    {.pass = push_limits},
    {.whole = prune_columns},
    {.pass = prune_shards},
    {.whole = trim_root},
    {.whole = attach_shares},
};

static Status run_steps(Planner *p, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(steps) && !p->overgrown; i++) {
        if (steps[i].pass)
            run_pass(p, steps[i].pass);
        else
            steps[i].whole(p);
        if (p->failure.status != OK)
            return fail(err, p->failure.status, "%s", p->failure.message);
        TRY(interrupt_check(err));
        TRY(budget_check(p->arena->budget, err));
    }
    return OK;
}

/* Gives each node its id, and each share's body its runtime filters, once. */
static void finish(Planner *p, Plan *plan, uint32_t *last_node, uint32_t *last_filter, Plans *scans)
{
    if (plan->id)
        return;
    plan->id = ++*last_node;
    if (plan->kind == PLAN_SCAN)
        LIST_PUSH(p->arena, scans, plan);
    if (plan->kind == PLAN_SHARE && !input_of(plan, 0)->id)
        plan_runtime_filters(input_of(plan, 0), last_filter, p->arena);
    FOR_EACH (input, plan->inputs)
        finish(p, *input, last_node, last_filter, scans);
}

Status plan_optimise(Plan *bound, ColumnId next_column, const EvalContext *context, uint64_t memory_limit,
                     Arena *arena, OptimisedPlan *out, Error *err)
{
    Planner planner = {.arena = arena,
                       .context = context,
                       .memory_limit = memory_limit,
                       .root = bound,
                       .last_column = next_column - 1};
    Planner *p = &planner;
    TRY(run_steps(p, err));
    /* A share may be computed again in each fragment that reads it, so it counts once for each reader. */
    if (p->overgrown || count_nodes(p->root, PLAN_NODES_MAX) >= PLAN_NODES_MAX)
        return fail(
            err, ERR_TOO_DEEP,
            "The query is too complex to plan: it expands to more than %d operators, to an expression of "
            "millions of terms, or to more than 64 DISTINCT arguments in one aggregation",
            PLAN_NODES_MAX);
    *out = (OptimisedPlan){.root = p->root, .next_column = p->last_column + 1};
    uint32_t last_node = 0, last_filter = 0;
    plan_runtime_filters(p->root, &last_filter, arena);
    finish(p, p->root, &last_node, &last_filter, &out->scans);
    return budget_check(arena->budget, err);
}
