/* The pool tree and the queues, as administrators see them. */
#include "fe/admission/census.h"
#include "fe/admission/pools.h"
#include "fe/session/inquiry.h"
#include "fe/statements/workloads/activity.h"
#include "sql/base/clock.h"

static void list_queue_of(Listing *listing, const Leaf *leaf, QueueStatuses queues)
{
    QueueCounts counts = queues_total(queues, leaf->rule.id);
    listing_number(listing, leaf->rule.id);
    listing_number(listing, leaf->query_memory);
    listing_number(listing, leaf->queue.max_running);
    listing_number(listing, leaf->queue.max_waiting);
    listing_number(listing, (uint64_t)(leaf->queue.max_wait_micros / MICROS_PER_MILLI));
    listing_bool(listing, !leaf->queue.takes_other_backends);
    listing_number(listing, counts.running);
    listing_number(listing, counts.waiting);
}

void list_resource_pools(Listing *listing, const Command *command)
{
    if (!access_is_admin(command->snapshot, command->who))
        return;
    Frontend *frontend = command->request->frontend;
    PoolsView view = pools_view(frontend->pools, command->arena);
    QueueStatuses queues = cluster_queues(frontend, command->arena);
    FOR_EACH (pool, view.pools) {
        listing_text(listing, pool->name);
        listing_text(listing, pool->path);
        listing_printf(listing, "%.12g", pool->memory);
        listing_printf(listing, "%.12g", pool->share);
        listing_text(listing, pool->selector_text);
        listing_constants(listing, pool->depth == 0 ? view.policy : "\\N");
        if (pool->descendants == 0)
            list_queue_of(listing, &pool->leaf, queues);
        else
            listing_constants(listing, "\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N");
        listing_printf(listing, "%.*s:%u", STR_ARG(pool->place.file), pool->place.line);
    }
}

Status show_resource_pools(Command *command, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    Str refusal = pools_view(command->request->frontend->pools, command->arena).refusal;
    if (refusal.length > 0)
        request_warn(command->request, ERR_INVALID, "The last reload failed: %s", refusal.data);
    Listing listing = listing_make(command->arena, RESOURCE_POOL_TITLES);
    list_resource_pools(&listing, command);
    return listing_send(&listing, filter, command->request, err);
}

Status reload_resource_pools(Command *command, Error *err)
{
    TRY(parser_finish(command->parser));
    TRY(pools_reload(command->request->frontend->pools, err));
    inquire(request_inquirer(command->request), MESSAGE_WORKLOADS, NULL, NULL);
    return OK;
}

void list_workload_queues(Listing *listing, const Command *command)
{
    if (!access_is_admin(command->snapshot, command->who))
        return;
    QueueStatuses queues = cluster_queues(command->request->frontend, command->arena);
    FOR_EACH (queue, queues) {
        listing_number(listing, queue->leaf);
        listing_text(listing, queue->name);
        listing_text(listing, queue->resource_group);
        listing_number(listing, queue->counts.running);
        listing_number(listing, queue->counts.waiting);
        listing_number(listing, queue->counts.admitted);
        listing_number(listing, queue->counts.refused);
        listing_number(listing, queue->counts.timed_out);
        listing_number(listing, queue->counts.waited_micros / MICROS_PER_MILLI);
    }
}
