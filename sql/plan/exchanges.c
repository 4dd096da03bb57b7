#include "sql/plan/placed.h"
#include "sql/plan/visit.h"

#define GATHERED_GROUPS_MAX 20000 /* fewer are quicker combined in one place than shuffled first */

static Placed place(Distributor *d, Plan *plan);

uint32_t scan_index(const OptimisedPlan *plan, uint32_t id)
{
    uint32_t low = 0, high = (uint32_t)plan->scans.count - 1; /* they are in the order of their ids */
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (plan->scans.items[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A copy of `plan` over the placed input, in the same place. */
static Placed over(Distributor *d, const Plan *plan, Placed input)
{
    Plan *copy = plan_copy(d->p->arena, plan);
    copy->inputs.items[0] = input.plan;
    input.plan = copy;
    return input;
}

/* Where each hash's rows are. False if partitions of different groups have them in different places. */
static bool find_routes(Arena *arena, const ScanPlan *scan, const uint32_t *backend_of,
                        BackendNumbers *routes)
{
    uint32_t count = scan->spans.items[0].shard_count;
    FOR_EACH (span, scan->spans)
        if (span->shard_count != count)
            return false;
    while (routes->count < count)
        LIST_PUSH(arena, routes, NOWHERE);
    FOR_EACH (shard, scan->shards) {
        uint32_t *route = &routes->items[*shard % count];
        if (*route != NOWHERE && *route != backend_of[*shard])
            return false;
        *route = backend_of[*shard];
    }
    return true;
}

static Placed place_scan(Distributor *d, Plan *plan)
{
    Arena *arena = d->p->arena;
    const ScanPlan *scan = &plan->scan;
    const uint32_t *backend_of = d->placement.shards[scan_index(d->plan, plan->id)];
    Placed placed = {.plan = plan};
    FOR_EACH (shard, scan->shards)
        backends_add(arena, &placed.backends, backend_of[*shard]);
    if (!find_routes(arena, scan, backend_of, &placed.routes))
        return placed;
    ColumnIds keys = {0};
    FOR_EACH (position, scan->table->hash_columns)
        for (size_t i = 0; i < scan->positions.count; i++)
            if (scan->positions.items[i] == *position) {
                LIST_PUSH(arena, &keys, scan->read.items[i].id);
                break;
            }
    if (keys.count == scan->table->hash_columns.count)
        placed.keys = key_sets_of(arena, keys);
    return placed;
}

static Placed place_project(Distributor *d, Plan *plan)
{
    Placed placed = over(d, plan, place(d, input_of(plan, 0)));
    for (size_t i = 0; i < plan->columns.count; i++) {
        const Expr *expr = plan->project.exprs.items[i];
        if (expr->kind == EXPR_COLUMN)
            placed.keys =
                key_sets_with_alias(d->p->arena, placed.keys, expr->column, plan->columns.items[i].id);
    }
    return placed;
}

static Placed place_body(Distributor *d, Plan *body, uint32_t id)
{
    FOR_EACH (share, d->shares)
        if (share->body == body)
            return share->placed;
    Placed placed = place(d, body);
    if (column_ids_have(d->pinned, id) || !is_repeatable(body)) {
        placed = placed_gather(d, placed);
        placed.pinned = placed.fixed = true;
    }
    LIST_PUSH(d->p->arena, &d->shares, (PlacedShare){body, placed});
    return placed;
}

static Placed place_share(Distributor *d, Plan *plan)
{
    Plan *body = input_of(plan, 0);
    Placed placed = over(d, plan, place_body(d, body, plan->share.id));
    for (size_t i = 0; i < plan->columns.count; i++)
        placed.keys = key_sets_with_alias(d->p->arena, placed.keys,
                                          body->columns.items[plan->share.positions.items[i]].id,
                                          plan->columns.items[i].id);
    return placed;
}

static Placed place_aggregate(Distributor *d, Plan *plan)
{
    Planner *p = d->p;
    const AggregatePlan *whole = &plan->aggregate;
    Placed input = place(d, input_of(plan, 0));
    if (whole->partial || placed_is_grouped_by(&input, whole->keys)) {
        input.fixed |= whole->keys.count == 0;
        return over(d, plan, input);
    }
    AggregatePlan lower, upper;
    bool reduces = plan->rows * 2 <= input.plan->rows || plan->rows <= GATHERED_GROUPS_MAX;
    if (!reduces || !split_aggregate(p, whole, &lower, &upper))
        return over(d, plan, placed_group_by(d, input, whole->keys));
    double rows = MIN(input.plan->rows, plan->rows * (double)input.backends.count);
    input.plan = make_aggregate(p, input.plan, lower);
    input.plan->rows = rows;
    input =
        plan->rows <= GATHERED_GROUPS_MAX ? placed_gather(d, input) : placed_group_by(d, input, whole->keys);
    Placed placed = over(d, plan, input);
    placed.plan->aggregate = upper;
    return placed;
}

/* Only the last fragment keeps an order, so sorts end at home. */
static Placed place_sort(Distributor *d, Plan *plan)
{
    Placed input = place(d, input_of(plan, 0));
    bool moves = !placed_is_single(&input) || input.backends.items[0] != d->placement.home;
    if (moves && plan->sort.limit != NO_LIMIT) {
        Columns columns = input.plan->columns;
        input = over(d, plan, input);
        input.plan->columns = columns;
        input.plan->rows *= (double)input.backends.count;
    }
    return over(d, plan, placed_gather(d, input));
}

static Placed place_limit(Distributor *d, Plan *plan)
{
    Placed input = place(d, input_of(plan, 0));
    if (placed_is_single(&input))
        return over(d, plan, input);
    if (plan->limit.count < NO_LIMIT - plan->limit.offset)
        input.plan = make_limit(d->p, input.plan, plan->limit.count + plan->limit.offset);
    return over(d, plan, placed_gather(d, input));
}

static Placed place_union(Distributor *d, Plan *plan)
{
    Arena *arena = d->p->arena;
    Placed *inputs = arena_array(arena, Placed, plan->inputs.count);
    Placed placed = {.plan = plan_copy(arena, plan)};
    for (size_t i = 0; i < plan->inputs.count; i++) {
        inputs[i] = place(d, input_of(plan, i));
        placed.backends = backends_union(arena, placed.backends, inputs[i].backends);
        placed.fixed |= inputs[i].fixed;
        placed.pinned |= inputs[i].pinned;
    }
    bool gathers =
        !placed_is_single(&placed) && (placed.pinned || (placed.fixed && plan->columns.count == 0));
    for (size_t i = 0; i < plan->inputs.count; i++) {
        if (gathers)
            inputs[i] = placed_gather(d, inputs[i]);
        else if (inputs[i].fixed && !placed_is_single(&placed))
            inputs[i] = placed_shuffle(d, inputs[i], (ColumnIds){&inputs[i].plan->columns.items[0].id, 1, 0},
                                       inputs[i].backends);
        placed.plan->inputs.items[i] = inputs[i].plan;
    }
    placed.backends = gathers ? inputs[0].backends : placed.backends;
    placed.fixed &= placed_is_single(&placed);
    placed.fixed |= gathers;
    return placed;
}

static Placed place(Distributor *d, Plan *plan)
{
    switch (plan->kind) {
    case PLAN_SCAN:
        return place_scan(d, plan);
    case PLAN_PROJECT:
        return place_project(d, plan);
    case PLAN_AGGREGATE:
        return place_aggregate(d, plan);
    case PLAN_JOIN: {
        Placed left = place(d, input_of(plan, 0));
        return place_join(d, plan, left, place(d, input_of(plan, 1)));
    }
    case PLAN_SORT:
        return place_sort(d, plan);
    case PLAN_LIMIT:
        return place_limit(d, plan);
    case PLAN_WINDOW:
        return over(d, plan, placed_group_by(d, place(d, input_of(plan, 0)), plan->window.partition));
    case PLAN_UNION:
        return place_union(d, plan);
    case PLAN_SHARE:
        return place_share(d, plan);
    case PLAN_RESULT:
    case PLAN_WRITE:
        return over(d, plan, placed_gather(d, place(d, input_of(plan, 0))));
    default:
        return plan->inputs.count ? over(d, plan, place(d, input_of(plan, 0))) : placed_at_home(d, plan);
    }
}

ExchangedPlan add_exchanges(Planner *p, const OptimisedPlan *plan, ScanPlacement placement, ShareIds pinned)
{
    Distributor *d = arena_new(p->arena, Distributor);
    *d = (Distributor){.p = p, .plan = plan, .placement = placement, .pinned = pinned};
    Plan *root = place(d, plan->root).plan;
    return (ExchangedPlan){root, d->senders.items};
}
