#include "sql/plan/placed.h"

void backends_add(Arena *arena, BackendNumbers *backends, uint32_t backend)
{
    size_t at = 0;
    while (at < backends->count && backends->items[at] < backend)
        at++;
    if (at < backends->count && backends->items[at] == backend)
        return;
    *backends = LIST_COPY(arena, *backends);
    LIST_PUSH(arena, backends, backend);
    memmove(backends->items + at + 1, backends->items + at, (backends->count - 1 - at) * sizeof backend);
    backends->items[at] = backend;
}

BackendNumbers backends_union(Arena *arena, BackendNumbers a, BackendNumbers b)
{
    FOR_EACH (backend, b)
        backends_add(arena, &a, *backend);
    return a;
}

Placed placed_at_home(Distributor *d, Plan *plan)
{
    return (Placed){.plan = plan, .backends = {&d->placement.home, 1, 0}, .fixed = true};
}

static Plan *exchange(Distributor *d, Placed input, ExchangePlan how)
{
    assert(!input.pinned);
    how.id = (uint32_t)d->senders.count;
    LIST_PUSH(d->p->arena, &d->senders, input.backends);
    Plan *send = plan_new(d->p->arena, PLAN_SEND, input.plan, NULL);
    Plan *receive = plan_new(d->p->arena, PLAN_RECEIVE, send, NULL);
    send->exchange = receive->exchange = how;
    send->columns = receive->columns = input.plan->columns;
    send->rows = receive->rows = input.plan->rows;
    return receive;
}

Placed placed_gather(Distributor *d, Placed input)
{
    if (placed_is_single(&input) && input.backends.items[0] == d->placement.home)
        return input;
    return placed_at_home(d, exchange(d, input, (ExchangePlan){.kind = EXCHANGE_GATHER}));
}

Placed placed_broadcast(Distributor *d, Placed input, BackendNumbers backends)
{
    return (Placed){.plan = exchange(d, input, (ExchangePlan){.kind = EXCHANGE_BROADCAST}),
                    .backends = backends};
}

KeySets key_sets_of(Arena *arena, ColumnIds keys)
{
    KeySets sets = {0};
    FOR_EACH (key, keys) {
        LIST_PUSH(arena, &sets, (ColumnSet){0});
        column_set_add(arena, &sets.items[sets.count - 1], *key);
    }
    return sets;
}

Placed placed_shuffle(Distributor *d, Placed input, ColumnIds keys, BackendNumbers routes)
{
    Arena *arena = d->p->arena;
    Placed placed = {.backends = backends_union(arena, (BackendNumbers){0}, routes),
                     .keys = key_sets_of(arena, keys),
                     .routes = routes};
    ExchangePlan how = {.kind = EXCHANGE_SHUFFLE, .keys = keys, .routes = {routes.items, routes.count, 0}};
    placed.plan = exchange(d, input, how);
    return placed;
}

bool placed_is_grouped_by(const Placed *placed, ColumnIds columns)
{
    FOR_EACH (key, placed->keys) {
        bool found = false;
        FOR_EACH (column, columns)
            found |= column_set_has(*key, *column);
        if (!found)
            return placed_is_single(placed);
    }
    return placed->keys.count > 0 || placed_is_single(placed);
}

Placed placed_group_by(Distributor *d, Placed input, ColumnIds columns)
{
    if (placed_is_grouped_by(&input, columns))
        return input;
    return columns.count ? placed_shuffle(d, input, columns, input.backends) : placed_gather(d, input);
}

KeySets key_sets_with_alias(Arena *arena, KeySets sets, ColumnId from, ColumnId to)
{
    for (size_t i = 0; i < sets.count; i++) {
        ColumnSet key = sets.items[i];
        if (!column_set_has(key, from) || column_set_has(key, to))
            continue;
        key.words = arena_copy(arena, key.words, key.count * sizeof *key.words);
        column_set_add(arena, &key, to);
        sets = LIST_COPY(arena, sets);
        sets.items[i] = key;
    }
    return sets;
}
