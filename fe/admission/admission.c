#include "fe/admission/active_queries.h"
#include "fe/admission/census.h"
#include "fe/admission/choice.h"
#include "fe/admission/pools.h"
#include "fe/admission/state.h"
#include "fe/catalog/catalog.h"
#include "fe/membership/membership.h"
#include "fe/statements/registry.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "sql/types/utf8.h"
#include <stdlib.h>

/* Often enough that a policy acts on each of a backend's heartbeats. */
#define PATROL_MICROS (200 * MICROS_PER_MILLI)

enum { SHOWN_CHARACTERS = 4096 };

Leaves admission_leaves(const Frontend *frontend, Arena *arena)
{
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    WorkloadGroups groups = snapshot_workload_groups(snapshot, (Str){0}, arena);
    Leaves leaves = {0};
    FOR_EACH (group, groups) {
        Leaf leaf = leaf_of_group(*group);
        leaf.rule.name = str_copy(arena, leaf.rule.name);
        LIST_PUSH(arena, &leaves, leaf);
    }
    snapshot_release(snapshot);
    pools_list_leaves(frontend->pools, arena, &leaves);
    return leaves;
}

static void follow_rules(Waker *follower)
{
    Admission *admission = CONTAINER_OF(follower, Admission, follower);
    Arena arena = {0};
    Leaves leaves = admission_leaves(admission->frontend, &arena);
    WorkloadRules rules = {0};
    FOR_EACH (leaf, leaves)
        LIST_PUSH(&arena, &rules, leaf->rule);
    membership_announce_workloads(admission->frontend->membership, rules);
    queues_follow(admission, leaves, &arena);
    arena_free(&arena);
}

void admission_follow_rules(Admission *admission)
{
    waker_wake(&admission->follower);
}

/* The statement that changed a group may have run on another frontend. */
static void notice_new_rules(Admission *admission)
{
    Arena arena = {0};
    Leaves leaves = admission_leaves(admission->frontend, &arena);
    uint64_t rules = 0;
    FOR_EACH (leaf, leaves)
        rules += hash_u64(hash_u64(leaf->rule.id) + leaf->rule.version);
    arena_free(&arena);
    if (rules != admission->rules_seen)
        follow_rules(&admission->follower);
    admission->rules_seen = rules;
}

static void patrol(Timer *timer)
{
    Admission *admission = CONTAINER_OF(timer, Admission, patrol);
    if (admission->frontend->ensemble)
        notice_new_rules(admission);
    claims_review(admission);
    policies_enforce(admission);
    scheduler_demote_slow(admission->frontend->statements);
    timer_start(admission->frontend->loop, timer, PATROL_MICROS);
}

Admission *admission_start(Frontend *frontend)
{
    uint64_t stride = frontend->ensemble ? QUERY_ID_STRIDE : 1;
    uint64_t first_query = round_up((uint64_t)clock_wall(), stride); /* apart from an earlier run's */
    Admission *admission = heap_new(sizeof *admission);
    *admission = (Admission){.frontend = frontend,
                             .follower = {.loop = frontend->loop, .woken = follow_rules},
                             .patrol.fire = patrol,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .last_query = first_query + ensemble_own_id(frontend->ensemble) % stride,
                             .query_stride = stride};
    claims_start(admission);
    colleagues_serve(frontend->colleagues, MESSAGE_COUNTS, census_serve, admission);
    colleagues_serve(frontend->colleagues, MESSAGE_ACTIVE_QUERIES, serve_active_queries, frontend);
    colleagues_serve(frontend->colleagues, MESSAGE_WORKLOADS, pools_serve_reload, frontend);
    timer_start(frontend->loop, &admission->patrol, PATROL_MICROS);
    return admission;
}

void admission_stop(Admission *admission)
{
    if (!admission)
        return;
    timer_stop(admission->frontend->loop, &admission->patrol);
    colleagues_serve(admission->frontend->colleagues, MESSAGE_WORKLOADS, NULL, NULL);
    claims_stop(admission);
}

void admission_free(Admission *admission)
{
    if (admission)
        queues_free(admission);
    free(admission);
}

QueueStatuses admission_queues(Admission *admission, Arena *arena)
{
    QueueStatuses statuses = {0};
    size_t cursor = 0;
    pthread_mutex_lock(&admission->lock);
    for (const Queue *queue; (queue = id_map_next(&admission->queues, &cursor));)
        LIST_PUSH(arena, &statuses,
                  (QueueStatus){queue->leaf, str_copy(arena, queue->name),
                                str_copy(arena, queue->resource_group), queue->counts});
    pthread_mutex_unlock(&admission->lock);
    return statuses;
}

void queue_counts_add(QueueCounts *total, QueueCounts more)
{
    total->running += more.running;
    total->waiting += more.waiting;
    total->admitted += more.admitted;
    total->refused += more.refused;
    total->timed_out += more.timed_out;
    total->waited_micros += more.waited_micros;
}

QueueCounts queues_total(QueueStatuses queues, uint64_t leaf)
{
    QueueCounts total = {0};
    FOR_EACH (queue, queues)
        if (queue->leaf == leaf)
            queue_counts_add(&total, queue->counts);
    return total;
}

static void list_tickets(const TicketList *tickets, Arena *arena, ActiveQueries *out)
{
    const Ticket *ticket;
    TAILQ_FOREACH (ticket, tickets, link) {
        if (ticket_is_guest(ticket))
            continue;
        const Request *request = ticket->request;
        AccountName user = request_account(request);
        LIST_PUSH(arena, out,
                  (ActiveQuery){
                      .query = ticket->query,
                      .leaf = ticket->queue->leaf,
                      .leaf_name = str_copy(arena, ticket->queue->name),
                      .resource_group = str_copy(arena, ticket->resource_group),
                      .connection = request->connection_id,
                      .user = {str_copy(arena, user.user), str_copy(arena, user.host)},
                      .database = str_copy(arena, request->database),
                      .text = str_copy(arena, utf8_head(request->text, SHOWN_CHARACTERS)),
                      .waiting = ticket->state == TICKET_WAITING,
                      .started = request->context.now,
                      .queued = ticket->queued,
                      .admitted = ticket->admitted,
                  });
    }
}

ActiveQueries admission_active_queries(Admission *admission, Arena *arena)
{
    ActiveQueries queries = {0};
    size_t cursor = 0;
    pthread_mutex_lock(&admission->lock);
    for (const Queue *queue; (queue = id_map_next(&admission->queues, &cursor));) {
        list_tickets(&queue->admitted, arena, &queries);
        list_tickets(&queue->waiting, arena, &queries);
    }
    pthread_mutex_unlock(&admission->lock);
    return queries;
}
