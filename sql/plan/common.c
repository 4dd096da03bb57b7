/* sql/plan/common.c: aggregations that a query spells twice, as when it names one view twice, are computed
 * once. They are compared after filters are pushed, so each reader has lost nothing by sharing. */
#include "sql/plan/passes.h"

enum { CANDIDATES_MAX = 128 };

/* Pairs the columns of two plans as their definitions are found to agree. */
typedef struct {
    Planner *p;
    ColumnId *partner; /* by id in the first plan */
} Matcher;

static bool ids_match(const Matcher *m, ColumnIds a, ColumnIds b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (m->partner[a.items[i]] != b.items[i])
            return false;
    return a.count == b.count;
}

static bool exprs_match(const Matcher *m, Exprs a, Exprs b);

static bool expr_matches(const Matcher *m, const Expr *a, const Expr *b)
{
    if (a->kind == EXPR_COLUMN)
        return b->kind == EXPR_COLUMN && m->partner[a->column] == b->column;
    Expr bare_a = *a, bare_b = *b;
    bare_a.args = bare_b.args = (Exprs){0};
    return expr_equal(&bare_a, &bare_b) && exprs_match(m, a->args, b->args);
}

static bool exprs_match(const Matcher *m, Exprs a, Exprs b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (!expr_matches(m, a.items[i], b.items[i]))
            return false;
    return a.count == b.count;
}

static bool calls_match(const Matcher *m, const AggregateCall *a, const AggregateCall *b)
{
    if (a->function != b->function || a->args.count != b->args.count || a->order.count || b->order.count)
        return false;
    for (size_t i = 0; i < a->args.count; i++)
        if (m->partner[a->args.items[i].id] != b->args.items[i].id)
            return false;
    return exprs_match(m, a->constants, b->constants);
}

static bool aggregates_match(const Matcher *m, const AggregatePlan *a, const AggregatePlan *b)
{
    for (size_t i = 0; a->calls.count == b->calls.count && i < a->calls.count; i++)
        if (!calls_match(m, &a->calls.items[i], &b->calls.items[i]))
            return false;
    return a->calls.count == b->calls.count && ids_match(m, a->keys, b->keys);
}

static void pair_columns(Matcher *m, const Plan *a, const Plan *b)
{
    for (size_t i = 0; i < a->columns.count; i++)
        m->partner[a->columns.items[i].id] = b->columns.items[i].id;
}

static bool same_partitions(TablePartitions a, TablePartitions b)
{
    size_t same = 0;
    while (same < MIN(a.count, b.count) && a.items[same] == b.items[same])
        same++;
    return same == MAX(a.count, b.count);
}

static bool same_positions(const uint32_t *a, const uint32_t *b, size_t count)
{
    return count == 0 || memcmp(a, b, count * sizeof *a) == 0;
}

static bool nodes_match(Matcher *m, const Plan *a, const Plan *b)
{
    switch (a->kind) {
    case PLAN_SCAN:
        pair_columns(m, a, b);
        return a->scan.table == b->scan.table && same_partitions(a->scan.partitions, b->scan.partitions) &&
               same_positions(a->scan.positions.items, b->scan.positions.items, a->columns.count) &&
               exprs_match(m, a->scan.conditions, b->scan.conditions);
    case PLAN_SHARE:
        return a->share.id == b->share.id &&
               same_positions(a->share.positions.items, b->share.positions.items, a->columns.count);
    case PLAN_FILTER:
        return exprs_match(m, a->filter.conditions, b->filter.conditions);
    case PLAN_PROJECT:
        return exprs_match(m, a->project.exprs, b->project.exprs);
    case PLAN_AGGREGATE:
        return aggregates_match(m, &a->aggregate, &b->aggregate);
    case PLAN_JOIN:
        return a->join.kind == b->join.kind && !a->join.test && !b->join.test &&
               exprs_match(m, a->join.conditions, b->join.conditions);
    default:
        return a->kind == PLAN_UNION;
    }
}

static bool plans_match(Matcher *m, Plan *a, Plan *b)
{
    if (a->kind != b->kind || a->inputs.count != b->inputs.count || a->columns.count != b->columns.count)
        return false;
    for (size_t i = 0; i < a->inputs.count; i++)
        if (!plans_match(m, input_of(a, i), input_of(b, i)))
            return false;
    if (!nodes_match(m, a, b) || node_is_volatile(a))
        return false;
    pair_columns(m, a, b);
    return true;
}

typedef struct {
    Plan *plan;   /* in the tree until a twin is found, and then the share's body */
    Share *share; /* from then on */
} Candidate;

typedef struct {
    Matcher matcher;
    LIST(Candidate) candidates;
} Finder;

static bool share_with_twin(Finder *finder, Plan *plan)
{
    Planner *p = finder->matcher.p;
    FOR_EACH (candidate, finder->candidates) {
        if (!plans_match(&finder->matcher, plan, candidate->plan))
            continue;
        if (!candidate->share) {
            /* The body takes new ids, since its readers go on using the old. */
            candidate->share = add_share(p, clone_plan(p, candidate->plan));
            become_reader(p, candidate->plan, candidate->share);
            candidate->plan = candidate->share->body;
        }
        become_reader(p, plan, candidate->share);
        return true;
    }
    return false;
}

static void find_twins(Finder *finder, Plan *plan)
{
    FOR_EACH (input, plan->inputs)
        find_twins(finder, *input);
    if (plan->kind == PLAN_AGGREGATE && !share_with_twin(finder, plan) &&
        finder->candidates.count < CANDIDATES_MAX)
        LIST_PUSH(finder->matcher.p->arena, &finder->candidates, (Candidate){plan, NULL});
}

void share_common_aggregates(Planner *p)
{
    Finder finder = {.matcher = {p, arena_array(p->arena, ColumnId, p->last_column + 1)}};
    find_twins(&finder, p->root);
}
