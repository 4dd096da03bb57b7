/* sql/plan/join_exchanges.c: brings the two sides of a join together, moving as few bytes as it can. */
#include "sql/plan/placed.h"
#include "sql/plan/visit.h"
#include <math.h>

#define ROW_BYTES 4 /* the cost of moving a row, apart from its values */

static bool are_together(const Placed *a, const Placed *b)
{
    return placed_is_single(a) && placed_is_single(b) && a->backends.items[0] == b->backends.items[0];
}

/* Which of the join's keys, in order, one side is distributed by. False if it is not by any. */
static bool find_keys(Arena *arena, const JoinPlan *join, const Placed *side, bool is_left, ColumnIds *others)
{
    *others = (ColumnIds){0};
    FOR_EACH (set, side->keys)
        FOR_EACH (key, join->keys)
            if (key->nulls != NULLS_UNKNOWN && column_set_has(*set, is_left ? key->left : key->right)) {
                LIST_PUSH(arena, others, is_left ? key->right : key->left);
                break;
            }
    return side->keys.count > 0 && others->count == side->keys.count && !side->fixed;
}

static bool are_colocated(const JoinPlan *join, const Placed *left, const Placed *right)
{
    if (left->fixed || right->fixed || !left->keys.count || left->keys.count != right->keys.count ||
        left->routes.count != right->routes.count)
        return false;
    for (size_t i = 0; i < left->routes.count; i++) {
        uint32_t a = left->routes.items[i], b = right->routes.items[i];
        if (a != b && a != NOWHERE && b != NOWHERE)
            return false;
    }
    for (size_t i = 0; i < left->keys.count; i++) {
        bool joined = false;
        FOR_EACH (key, join->keys)
            joined |= key->nulls != NULLS_UNKNOWN && column_set_has(left->keys.items[i], key->left) &&
                      column_set_has(right->keys.items[i], key->right);
        if (!joined)
            return false;
    }
    return true;
}

static BackendNumbers complete_routes(Arena *arena, const Placed *placed)
{
    BackendNumbers routes = LIST_COPY(arena, placed->routes);
    FOR_EACH (route, routes)
        *route = *route == NOWHERE ? placed->backends.items[0] : *route;
    return routes;
}

static const Plan *scan_of(const OptimisedPlan *plan, ColumnId column)
{
    FOR_EACH (scan, plan->scans)
        if (columns_find((*scan)->scan.read, column))
            return *scan;
    return NULL;
}

static double bytes_of(const Distributor *d, const Placed *placed)
{
    double width = ROW_BYTES;
    FOR_EACH (column, placed->plan->columns)
        width += column_width(*column, scan_of(d->plan, column->id));
    return placed->plan->rows * width;
}

typedef enum {
    GATHER_BOTH,
    BROADCAST_RIGHT,
    BROADCAST_LEFT,
    SHUFFLE_RIGHT,
    SHUFFLE_LEFT,
    SHUFFLE_BOTH,
    STRATEGY_COUNT
} Strategy;

/* Whether each row of one side gets its answer on one backend only, so that the other may be on all. */
static bool allows_copies(JoinKind kind, bool of_right)
{
    if (of_right)
        return join_traits[kind].left_columns && !join_traits[kind].keeps_right;
    return join_traits[kind].right_columns && !join_traits[kind].keeps_left;
}

/* By the bytes that move. Gathering gives up all other backends, so it is the last resort. */
static Strategy cheapest_strategy(Distributor *d, const JoinPlan *join, const Placed *left,
                                  const Placed *right)
{
    if (left->pinned || right->pinned)
        return GATHER_BOTH;
    ColumnIds ignored;
    double on_left = bytes_of(d, left), on_right = bytes_of(d, right);
    bool hashable = join->keys.count > 0 && join->keys.items[0].nulls != NULLS_UNKNOWN;
    bool copies_right = placed_is_single(left) || allows_copies(join->kind, true);
    bool copies_left = placed_is_single(right) || allows_copies(join->kind, false);
    double costs[STRATEGY_COUNT] = {
        [GATHER_BOTH] = (on_left + on_right) * 1e6,
        [BROADCAST_RIGHT] = copies_right ? on_right * (double)left->backends.count : INFINITY,
        [BROADCAST_LEFT] = copies_left ? on_left * (double)right->backends.count : INFINITY,
        [SHUFFLE_RIGHT] = find_keys(d->p->arena, join, left, true, &ignored) ? on_right : INFINITY,
        [SHUFFLE_LEFT] = find_keys(d->p->arena, join, right, false, &ignored) ? on_left : INFINITY,
        [SHUFFLE_BOTH] = hashable ? on_left + on_right : INFINITY,
    };
    Strategy best = GATHER_BOTH;
    for (Strategy strategy = 0; strategy < STRATEGY_COUNT; strategy++)
        best = costs[strategy] < costs[best] ? strategy : best;
    return best;
}

static void bring_together(Distributor *d, const JoinPlan *join, Placed *left, Placed *right)
{
    Arena *arena = d->p->arena;
    ColumnIds left_keys = {0}, right_keys = {0};
    switch (cheapest_strategy(d, join, left, right)) {
    case BROADCAST_RIGHT:
        left->fixed |= !allows_copies(join->kind, true);
        *right = placed_broadcast(d, *right, left->backends);
        break;
    case BROADCAST_LEFT:
        right->fixed |= !allows_copies(join->kind, false);
        *left = placed_broadcast(d, *left, right->backends);
        break;
    case SHUFFLE_RIGHT:
        find_keys(arena, join, left, true, &right_keys);
        *right = placed_shuffle(d, *right, right_keys, complete_routes(arena, left));
        break;
    case SHUFFLE_LEFT:
        find_keys(arena, join, right, false, &left_keys);
        *left = placed_shuffle(d, *left, left_keys, complete_routes(arena, right));
        break;
    case SHUFFLE_BOTH: {
        FOR_EACH (key, join->keys) {
            LIST_PUSH(arena, &left_keys, key->left);
            LIST_PUSH(arena, &right_keys, key->right);
        }
        BackendNumbers backends = backends_union(arena, left->backends, right->backends);
        *left = placed_shuffle(d, *left, left_keys, backends);
        *right = placed_shuffle(d, *right, right_keys, backends);
        break;
    }
    default:
        *left = placed_gather(d, *left);
        *right = placed_gather(d, *right);
    }
}

Placed place_join(Distributor *d, Plan *plan, Placed left, Placed right)
{
    Arena *arena = d->p->arena;
    const JoinPlan *join = &plan->join;
    if (!are_together(&left, &right) && !are_colocated(join, &left, &right))
        bring_together(d, join, &left, &right);

    /* The rows are where those of a side are, if that side is never padded. */
    bool by_left = left.keys.count && allows_copies(join->kind, true);
    bool by_right = right.keys.count && allows_copies(join->kind, false);
    Placed placed = by_left ? left : by_right ? right : (Placed){0};
    if (join->kind == JOIN_INNER)
        FOR_EACH (key, join->keys)
            placed.keys = by_left ? key_sets_with_alias(arena, placed.keys, key->left, key->right)
                                  : key_sets_with_alias(arena, placed.keys, key->right, key->left);
    placed.backends = backends_union(arena, left.backends, right.backends);
    placed.fixed = left.fixed || right.fixed;
    placed.pinned = left.pinned || right.pinned;
    placed.plan = plan_copy(arena, plan);
    placed.plan->inputs.items[0] = left.plan;
    placed.plan->inputs.items[1] = right.plan;
    return placed;
}
