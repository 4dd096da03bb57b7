/* sql/plan/distribute.c: the second half of distribution, which cuts the plan at its exchanges. */
#include "sql/plan/exchanges.h"
#include "sql/plan/visit.h"

enum { PINS_TRIED_MAX = 6 };
#define SENT_BYTE_COST 0.2 /* relative to passing a row through a node */

typedef struct {
    Planner *p;
    const OptimisedPlan *plan;
    const BackendNumbers *senders;
    Fragments fragments;
    Plans receives, share_bodies;
    uint32_t last_node, last_exchange;
    ShareIds computed, repeated; /* in some fragment, and in more than one */
    double cost;                 /* of the work that falls to one backend */
} Cutter;

/* A fragment while its nodes are being copied. */
typedef struct {
    Fragment fragment;
    Plans shares;           /* the first reader of each */
    LIST(uint32_t) senders; /* positions of the fragments that send to it */
} Piece;

static uint32_t cut_fragment(Cutter *cutter, const Plan *root, BackendNumbers backends);

static uint32_t position_among(BackendNumbers backends, uint32_t backend)
{
    uint32_t position = 0;
    while (backends.items[position] != backend)
        position++;
    return position;
}

static void cut_at_receive(Cutter *cutter, Piece *piece, Plan *receive)
{
    uint32_t sender = cut_fragment(cutter, input_of(receive, 0), cutter->senders[receive->exchange.id]);
    LIST_PUSH(cutter->p->arena, &piece->senders, sender);
    receive->inputs.items[0] = cutter->fragments.items[sender].root; /* until the filters are planned */
    LIST_PUSH(cutter->p->arena, &cutter->receives, receive);
    receive->exchange.id = ++cutter->last_exchange;
    FOR_EACH (route, receive->exchange.routes)
        *route = position_among(piece->fragment.backends, *route);
}

static Plan *copy_into(Cutter *cutter, Piece *piece, const Plan *plan);

static void copy_share_body(Cutter *cutter, Piece *piece, Plan *reader)
{
    FOR_EACH (other, piece->shares)
        if ((*other)->share.id == reader->share.id) {
            reader->inputs.items[0] = input_of(*other, 0);
            return;
        }
    reader->inputs.items[0] = copy_into(cutter, piece, input_of(reader, 0));
    bool again = column_ids_have(cutter->computed, reader->share.id);
    column_ids_add(cutter->p->arena, again ? &cutter->repeated : &cutter->computed, reader->share.id);
    LIST_PUSH(cutter->p->arena, &cutter->share_bodies, input_of(reader, 0));
    LIST_PUSH(cutter->p->arena, &piece->shares, reader);
}

static Plan *copy_into(Cutter *cutter, Piece *piece, const Plan *plan)
{
    Plan *copy = plan_copy(cutter->p->arena, plan);
    copy->id = ++cutter->last_node;
    double row_cost = plan->kind == PLAN_RECEIVE ? SENT_BYTE_COST * row_width(plan->columns) : 1;
    cutter->cost += plan->rows * row_cost / (double)piece->fragment.backends.count;
    if (plan->kind == PLAN_SCAN) {
        copy->scan.filters.count = 0;
        LIST_PUSH(cutter->p->arena, &piece->fragment.scans,
                  (FragmentScan){copy, scan_index(cutter->plan, plan->id)});
    } else if (plan->kind == PLAN_RECEIVE) {
        cut_at_receive(cutter, piece, copy);
    } else if (plan->kind == PLAN_SHARE) {
        copy_share_body(cutter, piece, copy);
    } else {
        FOR_EACH (input, copy->inputs)
            *input = copy_into(cutter, piece, *input);
    }
    return copy;
}

static uint32_t cut_fragment(Cutter *cutter, const Plan *root, BackendNumbers backends)
{
    Piece piece = {.fragment.backends = backends};
    piece.fragment.root = copy_into(cutter, &piece, root);
    uint32_t position = (uint32_t)cutter->fragments.count;
    LIST_PUSH(cutter->p->arena, &cutter->fragments, piece.fragment);
    FOR_EACH (sender, piece.senders)
        cutter->fragments.items[*sender].receiver = position;
    return position;
}

static bool is_all_at_home(const OptimisedPlan *plan, ScanPlacement placement)
{
    for (size_t i = 0; i < plan->scans.count; i++)
        FOR_EACH (shard, plan->scans.items[i]->scan.shards)
            if (placement.shards[i][*shard] != placement.home)
                return false;
    return true;
}

static Fragments whole_at_home(const OptimisedPlan *plan, BackendNumbers home, Arena *arena)
{
    Fragment whole = {.root = plan->root, .backends = home};
    for (uint32_t i = 0; i < plan->scans.count; i++)
        LIST_PUSH(arena, &whole.scans, (FragmentScan){plan->scans.items[i], i});
    return (Fragments){arena_copy(arena, &whole, sizeof whole), 1, 1};
}

static Cutter cut_plan(Planner *p, const OptimisedPlan *plan, ScanPlacement placement, BackendNumbers home,
                       ShareIds pinned)
{
    ExchangedPlan exchanged = add_exchanges(p, plan, placement, pinned);
    Cutter cutter = {.p = p, .plan = plan, .senders = exchanged.senders};
    cut_fragment(&cutter, exchanged.root, home);
    return cutter;
}

/* Runtime filters cross exchanges, so they are planned while the fragments still hang together. */
static void finish_cutting(Cutter *cutter)
{
    Arena *arena = cutter->p->arena;
    uint32_t last_filter = 0;
    FOR_EACH (body, cutter->share_bodies)
        plan_runtime_filters(*body, &last_filter, arena);
    plan_runtime_filters(cutter->fragments.items[cutter->fragments.count - 1].root, &last_filter, arena);
    FOR_EACH (receive, cutter->receives) {
        input_of(*receive, 0)->exchange = (*receive)->exchange;
        (*receive)->inputs = (Plans){0};
    }
}

Fragments plan_distribute(const OptimisedPlan *plan, ScanPlacement placement, Arena *arena)
{
    BackendNumbers home = {0};
    LIST_PUSH(arena, &home, placement.home);
    if (is_all_at_home(plan, placement))
        return whole_at_home(plan, home, arena);
    Planner planner = {.arena = arena, .last_column = plan->next_column - 1};
    ShareIds pinned = {0};
    Cutter best = cut_plan(&planner, plan, placement, home, pinned);
    ShareIds repeated = best.repeated;
    for (size_t i = 0; i < MIN(repeated.count, PINS_TRIED_MAX); i++) {
        if (!column_ids_have(best.repeated, repeated.items[i]))
            continue;
        LIST_PUSH(arena, &pinned, repeated.items[i]);
        Cutter other = cut_plan(&planner, plan, placement, home, pinned);
        if (other.cost < best.cost)
            best = other;
        else
            pinned.count--;
    }
    finish_cutting(&best);
    return best.fragments;
}
