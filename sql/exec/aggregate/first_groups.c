#include "sql/exec/aggregate/first_groups.h"
#include "sql/exec/sort/order.h"

enum { REVIEWED_GROUPS_MAX = 128 * 1024 }; /* a review must fit in a turn */

Cutoff cutoff_make(Operator *op, Columns keys)
{
    Cutoff cutoff = {.wanted = op->plan->aggregate.wanted};
    const Column *key = columns_find(keys, cutoff.wanted.by.column);
    if (!key || !cutoff.wanted.filter || cutoff.wanted.count == 0)
        return cutoff;
    cutoff.filter = operator_runtime_filter(op, cutoff.wanted.filter);
    cutoff.position = (uint32_t)(key - keys.items);
    cutoff.type = key->type;
    if (cutoff.wanted.by.descending)
        runtime_filter_favour_greatest(cutoff.filter);
    return cutoff;
}

bool cutoff_is_reached(const Cutoff *cutoff, const Groups *groups)
{
    return cutoff->wanted.count > 0 && !cutoff->wanted.by.column && groups->count >= cutoff->wanted.count;
}

Status cutoff_review(Cutoff *cutoff, const Groups *groups, Error *err)
{
    uint32_t count = groups->count;
    uint64_t wanted = cutoff->wanted.count;
    cutoff->reviewed = MIN(cutoff->reviewed, count); /* the table may be a new one */
    if (!cutoff->filter || count <= wanted || count <= cutoff->reviewed + cutoff->reviewed / 4 ||
        count > REVIEWED_GROUPS_MAX)
        return OK;
    cutoff->reviewed = count;
    OrderKey key = {groups->keys[cutoff->position].vector, cutoff->wanted.by.descending,
                    cutoff->wanted.by.nulls_first};
    Order *order;
    TRY(order_new(&key, 1, count, groups->budget, &order, err));
    order_confine(order, wanted - 1, wanted);
    while (!order_step(order))
        continue;
    runtime_filter_tighten(cutoff->filter, cutoff->type,
                           vector_value(&key.vector, order_rows(order)[wanted - 1]), key.descending,
                           key.nulls_first);
    order_free(order);
    return OK;
}
