#include "sql/plan/optimise.h"
#include "sql/plan/passes.h"

static void rewrite_logically(Planner *p)
{
    prune_columns(p);
    run_pass(p, decorrelate);
    inline_shares(p);
    run_pass(p, lift_projections);
    push_filters(p);
    run_pass(p, rewrite_aggregates);
    inline_shares(p); /* some have been left with one reader */
    prune_columns(p);
    run_pass(p, lift_projections);
    prune_columns(p);
}

static void choose_physically(Planner *p)
{
    share_common_aggregates(p);
    run_pass(p, order_joins);
    run_pass(p, preaggregate);
    run_pass(p, implement_joins);
    run_pass(p, push_limits);
    prune_columns(p);
    run_pass(p, prune_shards);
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

Status plan_optimise(Plan *bound, ColumnId next_column, const EvalContext *context, Arena *arena,
                     OptimisedPlan *out, Error *err)
{
    Planner planner = {.arena = arena, .context = context, .root = bound, .last_column = next_column - 1};
    Planner *p = &planner;
    detach_shares(p);
    run_pass(p, normalise);
    if (!p->overgrown)
        rewrite_logically(p);
    if (!p->overgrown) {
        choose_physically(p);
        trim_columns(p, p->root);
        attach_shares(p);
    }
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
