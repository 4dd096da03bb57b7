/* sql/plan/shares.c: subplans with several readers. While the passes run, each is a tree of its own. */
#include "sql/functions/aggregate.h"
#include "sql/plan/passes.h"

enum { INLINED_NODES_MAX = 256, REREAD_NODES_MAX = PLAN_NODES_MAX / 8 };

Share *add_share(Planner *p, Plan *body)
{
    Share *share = arena_new(p->arena, Share);
    share->body = body;
    LIST_PUSH(p->arena, &p->shares, share);
    share->id = (uint32_t)p->shares.count;
    return share;
}

typedef struct {
    uint32_t bound_id, id;
    Columns columns;
} Detached;
typedef LIST(Detached) DetachedShares;

static void detach(Planner *p, Plan *plan, DetachedShares *seen);

static Detached detach_body(Planner *p, const Plan *reader, DetachedShares *seen)
{
    FOR_EACH (known, *seen)
        if (known->bound_id == reader->share.id)
            return *known;
    Plan *body = input_of(reader, 0);
    detach(p, body, seen);
    LIST_PUSH(p->arena, seen, (Detached){reader->share.id, add_share(p, body)->id, body->columns});
    return seen->items[seen->count - 1];
}

static void detach(Planner *p, Plan *plan, DetachedShares *seen)
{
    if (plan->kind != PLAN_SHARE) {
        FOR_EACH (input, plan->inputs)
            detach(p, *input, seen);
        return;
    }
    Detached detached = detach_body(p, plan, seen);
    plan->inputs = (Plans){0};
    plan->share.id = detached.id;
    plan->share.positions = LIST_COPY(p->arena, plan->share.positions);
    FOR_EACH (position, plan->share.positions)
        *position = detached.columns.items[*position].id;
}

void detach_shares(Planner *p)
{
    DetachedShares seen = {0};
    detach(p, p->root, &seen);
}

Plan *read_share(Planner *p, const Share *share)
{
    Plan *reader = plan_new(p->arena, PLAN_SHARE, NULL, NULL);
    reader->share.id = share->id;
    FOR_EACH (column, share->body->columns) {
        LIST_PUSH(p->arena, &reader->columns, renewed_column(p, *column));
        LIST_PUSH(p->arena, &reader->share.positions, column->id);
    }
    return reader;
}

void become_reader(Planner *p, Plan *plan, const Share *share)
{
    Columns columns = plan->columns;
    *plan = *read_share(p, share);
    plan->columns = columns;
}

/* As count_nodes will count once the shares are attached. */
static size_t count_expanded(const Planner *p, const Plan *plan, size_t most)
{
    size_t count = 1;
    if (plan->kind == PLAN_SHARE && count < most)
        count += count_expanded(p, share_of(p, plan)->body, most - count);
    FOR_EACH (input, plan->inputs)
        if (count < most)
            count += count_expanded(p, *input, most - count);
    return count;
}

/* A share counts once for each reader, so a chain of such rewrites would soon outgrow PLAN_NODES_MAX. */
bool may_reread(const Planner *p, const Plan *plan, size_t readers)
{
    return count_expanded(p, plan, REREAD_NODES_MAX) * readers < REREAD_NODES_MAX;
}

static void find_readers(Planner *p, Plan *plan, Shares *live)
{
    if (plan->kind != PLAN_SHARE) {
        FOR_EACH (input, plan->inputs)
            find_readers(p, *input, live);
        return;
    }
    Share *share = share_of(p, plan);
    LIST_PUSH(p->arena, &share->readers, plan);
    if (share->readers.count == 1) {
        find_readers(p, share->body, live);
        LIST_PUSH(p->arena, live, share);
    }
}

Shares live_shares(Planner *p)
{
    Shares live = {0};
    FOR_EACH (share, p->shares)
        (*share)->readers.count = 0;
    if (p->shares.count)
        find_readers(p, p->root, &live);
    return live;
}

void run_pass(Planner *p, Pass *pass)
{
    Shares live = live_shares(p);
    FOR_EACH (share, live)
        (*share)->body = pass(p, (*share)->body);
    p->root = pass(p, p->root);
}

/* Others depend on the order in which rows arrive, if only in their last digits. */
static bool is_repeatable_call(const AggregateCall *call)
{
    AggregateKind kind = aggregate_kind(call->function);
    bool sums = kind == AGGREGATE_SUM || kind == AGGREGATE_SUM0 || kind == AGGREGATE_AVG;
    return kind == AGGREGATE_COUNT || kind == AGGREGATE_COUNT_IF || kind == AGGREGATE_MIN ||
           kind == AGGREGATE_MAX || (sums && !type_is_real(call->args.items[0].type));
}

bool is_repeatable(Plan *plan)
{
    if (plan->kind == PLAN_LIMIT || plan->kind == PLAN_WINDOW || plan->kind == PLAN_TEXT ||
        node_is_volatile(plan))
        return false;
    if (plan->kind == PLAN_AGGREGATE)
        FOR_EACH (call, plan->aggregate.calls)
            if (!is_repeatable_call(call))
                return false;
    FOR_EACH (input, plan->inputs)
        if (!is_repeatable(*input))
            return false;
    return true;
}

bool is_cheap_to_reread(const Planner *p, Plan *plan)
{
    if (node_is_volatile(plan))
        return false;
    if (plan->kind == PLAN_PROJECT)
        return is_cheap_to_reread(p, input_of(plan, 0));
    return plan->kind == PLAN_SCAN || (plan->kind == PLAN_SHARE && share_of(p, plan)->stored);
}

static bool aggregates_rows(const Plan *plan)
{
    FOR_EACH (input, plan->inputs)
        if (aggregates_rows(*input))
            return true;
    return plan->kind == PLAN_AGGREGATE;
}

/* Scans and joins gain more from each reader's own filters and join order than from running once, and
 * their rows would be many to keep. */
static bool is_better_inlined(const Share *share)
{
    if (share->readers.count == 1)
        return true;
    return !share->stored &&
           count_nodes(share->body, INLINED_NODES_MAX) * share->readers.count < INLINED_NODES_MAX &&
           !aggregates_rows(share->body) && is_repeatable(share->body);
}

static void inline_reader(Planner *p, Plan *reader, const Plan *body, Plan *copy)
{
    Exprs exprs = {0};
    FOR_EACH (id, reader->share.positions) {
        Column column = copy->columns.items[columns_position(body->columns, *id)];
        LIST_PUSH(p->arena, &exprs, expr_column(p->arena, column));
    }
    *reader = *make_project(p, copy, reader->columns, exprs);
}

void inline_shares(Planner *p)
{
    Shares live = live_shares(p);
    FOR_EACH (share, live) {
        Plan *body = (*share)->body;
        Plans readers = (*share)->readers;
        if (!is_better_inlined(*share))
            continue;
        for (size_t i = 0; i < readers.count; i++)
            inline_reader(p, readers.items[i], body, i == 0 ? body : clone_plan(p, body));
    }
}

void attach_shares(Planner *p)
{
    Shares live = live_shares(p);
    FOR_EACH (share, live) {
        Plan *body = (*share)->body;
        ColumnSet read = {0};
        FOR_EACH (reader, (*share)->readers)
            FOR_EACH (id, (*reader)->share.positions)
                column_set_add(p->arena, &read, *id);
        body = arrange_columns(p, body, columns_within(p->arena, body->columns, read));
        trim_columns(p, body);
        FOR_EACH (reader, (*share)->readers) {
            FOR_EACH (id, (*reader)->share.positions)
                *id = columns_position(body->columns, *id);
            LIST_PUSH(p->arena, &(*reader)->inputs, body);
        }
    }
}
