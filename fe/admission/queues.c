/* Any thread may enter a queue, but places are given up only on the loop, which therefore does all waking. */
#include "fe/admission/state.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include <stdlib.h>

/* How much longer than its rule allows a ticket waits while there may be no leader to give it a place. */
#define OUTAGE_MICROS (10 * MICROS_PER_SECOND)

static Admission *admission_of(const Ticket *ticket)
{
    return ticket->queue ? ticket->queue->admission : ticket->request->frontend->admission;
}

/* ---- With the lock held ---- */

static void take_rule(Queue *queue, const Leaf *leaf)
{
    if (leaf->rule.version < queue->version)
        return;
    queue->version = leaf->rule.version;
    queue->rule = leaf->queue;
}

static Queue *queue_for(Admission *admission, const Leaf *leaf, Str resource_group)
{
    uint64_t key = hash_u64(leaf->rule.id) ^ hash_bytes(resource_group.data, resource_group.length);
    Queue *queue = id_map_get(&admission->queues, key);
    if (!queue) {
        queue = heap_new(sizeof *queue);
        *queue = (Queue){.admission = admission, .key = key, .leaf = leaf->rule.id};
        queue->name = str_copy(&queue->arena, leaf->rule.name);
        queue->resource_group = str_copy(&queue->arena, resource_group);
        TAILQ_INIT(&queue->waiting);
        TAILQ_INIT(&queue->admitted);
        id_map_put(&admission->queues, key, queue);
    }
    take_rule(queue, leaf);
    return queue;
}

static void queue_free(Queue *queue)
{
    arena_free(&queue->arena);
    free(queue);
}

static void end_if_retired(Admission *admission, Queue *queue)
{
    if (!queue->retired || !TAILQ_EMPTY(&queue->admitted) || !TAILQ_EMPTY(&queue->waiting))
        return;
    id_map_remove(&admission->queues, queue->key);
    queue_free(queue);
}

/* Keeps the queue's lists and counts in step with the ticket's state. */
static void move(Ticket *ticket, TicketState state)
{
    Queue *queue = ticket->queue;
    TicketState old = ticket->state;
    ticket->state = state;
    uint64_t more_running = (uint64_t)((state == TICKET_RUNNING) - (old == TICKET_RUNNING));
    uint64_t more_waiting = (uint64_t)((state == TICKET_WAITING) - (old == TICKET_WAITING));
    queue->places_taken += more_running;
    queue->places_wanted += more_waiting;
    if (!ticket_is_guest(ticket)) {
        queue->counts.running += more_running;
        queue->counts.waiting += more_waiting;
    }
    if (old != TICKET_OUTSIDE)
        TAILQ_REMOVE(old == TICKET_WAITING ? &queue->waiting : &queue->admitted, ticket, link);
    if (state == TICKET_WAITING && old == TICKET_ASIDE)
        TAILQ_INSERT_HEAD(&queue->waiting, ticket, link);
    else if (state != TICKET_OUTSIDE)
        TAILQ_INSERT_TAIL(state == TICKET_WAITING ? &queue->waiting : &queue->admitted, ticket, link);
}

static void join(Ticket *ticket, Queue *queue, TicketState state)
{
    Admission *admission = admission_of(ticket);
    ticket->queue = queue;
    ticket->query = admission->last_query += admission->query_stride;
    id_map_put(&admission->tickets, ticket->query, ticket);
    queue->counts.admitted += state != TICKET_WAITING;
    move(ticket, state);
}

static void put_out(Ticket *ticket)
{
    id_map_remove(&admission_of(ticket)->tickets, ticket->query);
    move(ticket, TICKET_OUTSIDE);
    ticket->queue = NULL;
}

/* How many tickets this frontend may let run without asking. */
static uint64_t places_here(const Queue *queue)
{
    const Admission *admission = queue->admission;
    uint64_t limit = queue->rule.max_running;
    if (admission->regime == HAS_WHOLE_LIMITS || !queue_is_limited(queue))
        return limit;
    return admission->regime == ASKS_LEADER ? 0 : MIN(limit, MAX(limit / admission->frontends, 1));
}

static bool has_free_place(const Queue *queue)
{
    return queue->places_taken < places_here(queue) && queue->places_wanted == 0;
}

/* With only a share, those that the whole limit would have let run may wait as well. */
static bool is_full(const Queue *queue)
{
    if (queue->admission->regime == HAS_WHOLE_LIMITS)
        return queue->places_wanted >= queue->rule.max_waiting;
    return !queue_asks_leader(queue) &&
           queue->places_taken + queue->places_wanted >= queue->rule.max_running + queue->rule.max_waiting;
}

/* A connection whose open cursor holds a place would otherwise wait for itself. */
static bool has_place_for(const Queue *queue, const Ticket *ticket)
{
    if (has_free_place(queue))
        return true;
    if (!request_has_other_cursor(ticket->request))
        return false;
    const Ticket *other;
    TAILQ_FOREACH (other, &queue->admitted, link)
        if (other->state == TICKET_RUNNING && !ticket_is_guest(other) &&
            other->request->session == ticket->request->session)
            return true;
    return false;
}

static bool enter_if_free(Ticket *ticket, Queue *queue)
{
    bool enters = ticket->bypasses || has_place_for(queue, ticket);
    if (enters)
        join(ticket, queue, ticket->bypasses ? TICKET_ASIDE : TICKET_RUNNING);
    return enters;
}

static Status time_out(Queue *queue, int64_t micros, Error *err)
{
    queue->counts.timed_out++;
    return fail(err, ERR_INVALID,
                "query queue timeout: it waited %" PRId64 " ms for workload group '%.*s', which runs %" PRIu64
                " at once",
                micros / MICROS_PER_MILLI, STR_ARG(queue->name), queue->rule.max_running);
}

static Status refuse(Queue *queue, Error *err)
{
    queue->counts.refused++;
    return fail(err, ERR_INVALID,
                "query waiting queue is full: workload group '%.*s' runs %" PRIu64
                " at once, and lets %" PRIu64 " wait",
                STR_ARG(queue->name), queue->rule.max_running, queue->rule.max_waiting);
}

static void join_waiting(Ticket *ticket, Queue *queue)
{
    ticket->queued = queue_asks_leader(queue) ? 0 : clock_wall();
    ticket->patience =
        queue->rule.max_wait_micros + (queue->admission->regime == HAS_WHOLE_LIMITS ? 0 : OUTAGE_MICROS);
    join(ticket, queue, TICKET_WAITING);
}

static Status enter(Ticket *ticket, Error *err)
{
    Admission *admission = admission_of(ticket);
    Queue *queue = queue_for(admission, &ticket->choice.leaf, ticket->resource_group);
    if (enter_if_free(ticket, queue))
        return OK;
    if (is_full(queue))
        return refuse(queue, err);
    if (queue->rule.max_wait_micros == 0 && admission->regime == HAS_WHOLE_LIMITS)
        return time_out(queue, 0, err);
    join_waiting(ticket, queue);
    return OK;
}

/* It has been admitted once, so it is neither refused nor timed out. */
static void come_back(Ticket *ticket)
{
    ticket->patience = 0;
    move(ticket, has_place_for(ticket->queue, ticket) ? TICKET_RUNNING : TICKET_WAITING);
}

static void unpark(Ticket *ticket)
{
    timer_stop(ticket->request->frontend->loop, &ticket->timer);
    ticket->parked = false;
}

/* One that is not parked yet sees for itself what has become of it. */
static void wake(Ticket *ticket)
{
    if (!ticket->parked)
        return;
    unpark(ticket);
    request_retry(ticket->request);
}

static void admit(Ticket *ticket)
{
    QueueCounts *counts = &ticket->queue->counts;
    counts->admitted += ticket->patience != 0;
    if (ticket->patience && ticket->queued) {
        ticket->admitted = clock_wall();
        counts->waited_micros += (uint64_t)MAX(ticket->admitted - ticket->queued, 0);
    }
    move(ticket, TICKET_RUNNING);
    if (ticket_is_guest(ticket))
        guest_send_verdict(ticket, VERDICT_RUN);
    wake(ticket);
}

static void admit_waiting(Queue *queue)
{
    while (queue->places_wanted > 0 && queue->places_taken < places_here(queue))
        admit(TAILQ_FIRST(&queue->waiting));
}

void queues_admit_waiting(Admission *admission)
{
    size_t cursor = 0;
    for (Queue *queue; (queue = id_map_next(&admission->queues, &cursor));)
        admit_waiting(queue);
}

/* Those that wait choose again. Guests leave when their own frontends get to this. */
static void turn_away_waiting(Queue *queue)
{
    for (Ticket *ticket = TAILQ_FIRST(&queue->waiting), *next; ticket; ticket = next) {
        next = TAILQ_NEXT(ticket, link);
        if (ticket_is_guest(ticket))
            continue;
        put_out(ticket);
        claim_update(ticket);
        wake(ticket);
    }
}

/* ---- Waiting, on the loop ---- */

static void give_up(void *owner, const Error *reason)
{
    Ticket *ticket = owner;
    Error error = *reason;
    if (reason->status == ERR_TIMEOUT) {
        pthread_mutex_lock(&admission_of(ticket)->lock);
        ticket->queue->counts.timed_out++;
        pthread_mutex_unlock(&admission_of(ticket)->lock);
        error_context(&error, "query queue timeout");
    }
    unpark(ticket);
    ticket_leave(ticket);
    request_finish(ticket->request, &error);
}

static void lose_patience(Timer *timer)
{
    Ticket *ticket = CONTAINER_OF(timer, Ticket, timer);
    Error error;
    pthread_mutex_lock(&admission_of(ticket)->lock);
    (void)time_out(ticket->queue, ticket->patience, &error);
    pthread_mutex_unlock(&admission_of(ticket)->lock);
    give_up(ticket, &error);
}

/* Only this thread takes a ticket out of the waiting state, so it needs no lock to look at that. */
static void park(void *owner)
{
    Ticket *ticket = owner;
    ticket->parked = true;
    ticket->timer.fire = lose_patience;
    if (ticket->state != TICKET_WAITING)
        wake(ticket);
    else if (ticket->patience)
        timer_start(ticket->request->frontend->loop, &ticket->timer, ticket->patience);
    pthread_mutex_lock(&admission_of(ticket)->lock);
    claim_update(ticket);
    pthread_mutex_unlock(&admission_of(ticket)->lock);
}

static const RequestEvents WAITING_EVENTS = {.start = park, .cancel = give_up};

/* ---- Taking the lock ---- */

Status ticket_enter(Ticket *ticket, bool *waits, Error *err)
{
    Admission *admission = admission_of(ticket);
    Status status = OK;
    pthread_mutex_lock(&admission->lock);
    if (ticket->state == TICKET_OUTSIDE)
        status = enter(ticket, err);
    else if (ticket->state == TICKET_ASIDE && !ticket->bypasses)
        come_back(ticket);
    *waits = ticket->state == TICKET_WAITING;
    pthread_mutex_unlock(&admission->lock);
    if (*waits)
        request_continue(ticket->request, &WAITING_EVENTS, ticket);
    return status;
}

bool ticket_try_enter(Ticket *ticket, bool *waits)
{
    Admission *admission = admission_of(ticket);
    pthread_mutex_lock(&admission->lock);
    if (ticket->state == TICKET_OUTSIDE) {
        Queue *queue = queue_for(admission, &ticket->choice.leaf, ticket->resource_group);
        if (!enter_if_free(ticket, queue) && queue_asks_leader(queue))
            join_waiting(ticket, queue);
    }
    *waits = ticket->state == TICKET_WAITING;
    bool entered = ticket->state != TICKET_OUTSIDE;
    pthread_mutex_unlock(&admission->lock);
    if (*waits)
        request_continue(ticket->request, &WAITING_EVENTS, ticket);
    return entered;
}

static Verdict judge_claim(const Queue *queue, ClaimKind kind)
{
    if (kind == CLAIM_RUNNING || has_free_place(queue))
        return VERDICT_RUN;
    if (kind == CLAIM_NEW && is_full(queue))
        return VERDICT_FULL;
    return queue->admission->regime == HAS_WHOLE_LIMITS ? VERDICT_WAIT : VERDICT_UNSURE;
}

Verdict guest_enter(Admission *admission, Ticket *guest, const Leaf *leaf, Str resource_group, ClaimKind kind)
{
    pthread_mutex_lock(&admission->lock);
    Queue *queue = queue_for(admission, leaf, resource_group);
    Verdict verdict = judge_claim(queue, kind);
    guest->queue = verdict == VERDICT_FULL ? NULL : queue;
    if (kind == CLAIM_RETURNING)
        move(guest, TICKET_ASIDE); /* from where it goes to the front */
    if (guest->queue)
        move(guest, verdict == VERDICT_RUN ? TICKET_RUNNING : TICKET_WAITING);
    pthread_mutex_unlock(&admission->lock);
    return verdict;
}

static Status take_verdict(Ticket *ticket, Verdict verdict, Error *err)
{
    Queue *queue = ticket->queue;
    if (verdict == VERDICT_FULL)
        return refuse(queue, err);
    if (verdict == VERDICT_RUN) {
        admit(ticket);
        return OK;
    }
    if (!ticket->patience || ticket->queued) /* it was known to wait */
        return OK;
    ticket->queued = clock_wall();
    if (verdict == VERDICT_UNSURE)
        return OK;
    if (queue->rule.max_wait_micros == 0)
        return time_out(queue, 0, err);
    ticket->patience = queue->rule.max_wait_micros;
    timer_start(ticket->request->frontend->loop, &ticket->timer, ticket->patience);
    return OK;
}

void ticket_take_verdict(Ticket *ticket, Verdict verdict)
{
    Admission *admission = admission_of(ticket);
    Error err;
    pthread_mutex_lock(&admission->lock);
    Status status = ticket->parked ? take_verdict(ticket, verdict, &err) : OK;
    pthread_mutex_unlock(&admission->lock);
    if (status != OK)
        give_up(ticket, &err);
}

static void vacate(Ticket *ticket, bool leaves)
{
    if (ticket_is_outside(ticket))
        return;
    Admission *admission = admission_of(ticket);
    Queue *queue = ticket->queue;
    pthread_mutex_lock(&admission->lock);
    if (leaves)
        put_out(ticket);
    else
        move(ticket, TICKET_ASIDE);
    claim_update(ticket);
    admit_waiting(queue);
    end_if_retired(admission, queue);
    pthread_mutex_unlock(&admission->lock);
}

void ticket_step_aside(Ticket *ticket)
{
    vacate(ticket, false);
}

void ticket_leave(Ticket *ticket)
{
    vacate(ticket, true);
}

Ticket *admission_find(Admission *admission, uint64_t query)
{
    pthread_mutex_lock(&admission->lock);
    Ticket *ticket = id_map_get(&admission->tickets, query);
    pthread_mutex_unlock(&admission->lock);
    return ticket;
}

void queues_follow(Admission *admission, Leaves leaves, Arena *arena)
{
    LIST(Queue *) queues = {0};
    size_t cursor = 0;
    pthread_mutex_lock(&admission->lock);
    for (Queue *queue; (queue = id_map_next(&admission->queues, &cursor));)
        LIST_PUSH(arena, &queues, queue);
    FOR_EACH (item, queues) {
        Queue *queue = *item;
        queue->retired = true;
        FOR_EACH (leaf, leaves)
            if (leaf->rule.id == queue->leaf) {
                queue->retired = false;
                take_rule(queue, leaf);
            }
        if (queue->retired)
            turn_away_waiting(queue);
        admit_waiting(queue);
        end_if_retired(admission, queue);
    }
    pthread_mutex_unlock(&admission->lock);
}

void queues_free(Admission *admission)
{
    size_t cursor = 0;
    for (Queue *queue; (queue = id_map_next(&admission->queues, &cursor));)
        queue_free(queue);
    id_map_free(&admission->queues);
    id_map_free(&admission->tickets);
}
