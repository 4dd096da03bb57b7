#include "fe/admission/state.h"
#include "fe/ensemble/freshness/freshness.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* A new leader keeps to its share for this long, while the others tell it what they hold. */
#define RELEARN_MICROS (300 * MICROS_PER_MILLI)

/* A leader that has left a claim unanswered for the first of these is done without for the second. */
#define SILENCE_MICROS (300 * MICROS_PER_MILLI)
#define DISTRUST_MICROS (2 * MICROS_PER_SECOND)

typedef struct {
    ClaimKind kind;
    Leaf leaf; /* its id, version, name and queue */
    Str resource_group;
} Claim;

static void claim_message(Codec *codec, void *message)
{
    Claim *claim = message;
    CODEC_ENUM(codec, claim->kind, CLAIM_KIND_COUNT);
    codec_u64(codec, &claim->leaf.rule.id);
    codec_u64(codec, &claim->leaf.rule.version);
    codec_view(codec, &claim->leaf.rule.name);
    codec_u64(codec, &claim->leaf.queue.max_running);
    codec_u64(codec, &claim->leaf.queue.max_waiting);
    codec_i64(codec, &claim->leaf.queue.max_wait_micros);
    codec_view(codec, &claim->resource_group);
}

static void verdict_message(Codec *codec, void *message)
{
    CODEC_ENUM(codec, *(Verdict *)message, VERDICT_COUNT);
}

/* ---- The leader's side ---- */

void guest_send_verdict(Ticket *guest, Verdict verdict)
{
    message_send(&guest->claim, MESSAGE_QUEUES, verdict_message, &verdict);
}

static void dismiss_guest(RpcStream *stream, const Error *reason)
{
    (void)reason;
    Ticket *guest = CONTAINER_OF(stream, Ticket, claim);
    ticket_leave(guest);
    free(guest);
}

static Status take_guest(void *owner, const ColleagueCall *call, Error *err)
{
    static const StreamEvents events = {.broken = dismiss_guest};
    Claim claim = {0};
    TRY(message_read(call->body, claim_message, NULL, &claim, err));
    Ticket *guest = heap_new(sizeof *guest);
    *guest = (Ticket){0};
    rpc_accept(&guest->claim, call->channel, &events);
    guest_send_verdict(guest, guest_enter(owner, guest, &claim.leaf, claim.resource_group, claim.kind));
    return OK;
}

/* ---- A follower's side ---- */

static void on_verdict(RpcStream *stream, Message message)
{
    Ticket *ticket = CONTAINER_OF(stream, Ticket, claim);
    Verdict verdict = VERDICT_WAIT;
    Error ignored;
    if (message.type != MESSAGE_QUEUES ||
        message_read(message.body, verdict_message, NULL, &verdict, &ignored) != OK)
        return; /* as good as silence */
    ticket->unanswered_since = 0;
    ticket_take_verdict(ticket, verdict);
}

static ClaimKind kind_of_claim(const Ticket *ticket)
{
    if (ticket->state == TICKET_RUNNING)
        return CLAIM_RUNNING;
    return !ticket->patience ? CLAIM_RETURNING : ticket->queued ? CLAIM_WAITING : CLAIM_NEW;
}

static void withdraw(Ticket *ticket)
{
    rpc_close(&ticket->claim);
    ticket->unanswered_since = 0;
}

void claim_update(Ticket *ticket)
{
    /* If it breaks, the next review lodges it again, or does without. */
    static const StreamEvents events = {.received = on_verdict};
    const Queue *queue = ticket->queue;
    if (!queue || !queue_asks_leader(queue) || !(ticket->state == TICKET_RUNNING || ticket->parked)) {
        withdraw(ticket);
        return;
    }
    const Admission *admission = queue->admission;
    Channel *channel = colleagues_channel(admission->frontend->colleagues, admission->claims.leader);
    if (!channel || rpc_is_open(&ticket->claim))
        return;
    Leaf leaf = {.rule = {.id = queue->leaf, .version = queue->version, .name = queue->name},
                 .queue = queue->rule};
    message_open(&ticket->claim, channel, &events, MESSAGE_QUEUES, claim_message,
                 &(Claim){kind_of_claim(ticket), leaf, queue->resource_group});
    if (!ticket->unanswered_since)
        ticket->unanswered_since = clock_monotonic();
}

/* With the lock held. Those that run come before those that wait, which keep their order. */
static void for_own_tickets(Admission *admission, void (*visit)(Ticket *ticket))
{
    size_t cursor = 0;
    for (Queue *queue; (queue = id_map_next(&admission->queues, &cursor));) {
        Ticket *ticket;
        TAILQ_FOREACH (ticket, &queue->admitted, link)
            if (!ticket_is_guest(ticket))
                visit(ticket);
        TAILQ_FOREACH (ticket, &queue->waiting, link)
            if (!ticket_is_guest(ticket))
                visit(ticket);
    }
}

static void note_silence(Ticket *ticket)
{
    int64_t now = clock_monotonic();
    if (ticket->unanswered_since && now - ticket->unanswered_since > SILENCE_MICROS)
        ticket->queue->admission->claims.distrusted_until = now + DISTRUST_MICROS;
}

static uint32_t usable_leader(Admission *admission)
{
    Frontend *frontend = admission->frontend;
    uint32_t leader = ensemble_leader(frontend->ensemble);
    if (leader == ensemble_own_id(frontend->ensemble))
        return leader;
    if (freshness_holds(frontend->freshness)) /* so it has spoken lately */
        admission->claims.distrusted_until = 0;
    else
        for_own_tickets(admission, note_silence);
    bool trusted = clock_monotonic() >= admission->claims.distrusted_until;
    return trusted && colleagues_channel(frontend->colleagues, leader) ? leader : 0;
}

static Regime regime_under(const Admission *admission)
{
    const Claims *claims = &admission->claims;
    if (claims->leader && claims->leader != ensemble_own_id(admission->frontend->ensemble))
        return ASKS_LEADER;
    return claims->leader && clock_monotonic() - claims->since >= RELEARN_MICROS ? HAS_WHOLE_LIMITS
                                                                                 : HAS_A_SHARE;
}

void claims_review(Admission *admission)
{
    Ensemble *ensemble = admission->frontend->ensemble;
    if (!ensemble)
        return;
    Claims *claims = &admission->claims;
    Arena arena = {0};
    size_t frontends = ensemble_roster(ensemble, &arena).count;
    arena_free(&arena);

    pthread_mutex_lock(&admission->lock);
    uint32_t leader = usable_leader(admission);
    if (leader != claims->leader) {
        for_own_tickets(admission, withdraw);
        claims->leader = leader;
        claims->since = clock_monotonic();
    }
    admission->frontends = MAX(frontends, 1);
    admission->regime = regime_under(admission);
    queues_admit_waiting(admission);
    for_own_tickets(admission, claim_update);
    pthread_mutex_unlock(&admission->lock);
}

/* Most changes are commits, which must not cost a review. */
static void on_changed(EnsembleWatcher *watcher)
{
    Admission *admission = CONTAINER_OF(watcher, Admission, claims.watcher);
    Frontend *frontend = admission->frontend;
    uint32_t leader = ensemble_leader(frontend->ensemble);
    bool is_lost = admission->regime == ASKS_LEADER && !colleagues_channel(frontend->colleagues, leader);
    if (leader != admission->claims.leader || is_lost)
        claims_review(admission);
}

void claims_start(Admission *admission)
{
    Colleagues *colleagues = admission->frontend->colleagues;
    admission->claims.watcher.changed = on_changed;
    colleagues_watch(colleagues, &admission->claims.watcher);
    colleagues_serve(colleagues, MESSAGE_QUEUES, take_guest, admission);
    claims_review(admission);
}

void claims_stop(Admission *admission)
{
    colleagues_unwatch(admission->frontend->colleagues, &admission->claims.watcher);
}
