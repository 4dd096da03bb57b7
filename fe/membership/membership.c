#include "fe/auth/password.h"
#include "fe/membership/member.h"
#include "proto/http/relay.h"
#include "proto/rpc/mandate.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include <stdio.h>
#include <stdlib.h>

enum { CONNECTIONS_MAX = 4096 };

/* Backends find a frontend within this time of its waking. It has slept if its pulse is late by half that. */
#define WAKING_MICROS (2 * MICROS_PER_SECOND)
#define PULSE_MICROS (WAKING_MICROS / 8)

BackendStatus membership_status(Membership *membership, uint64_t backend)
{
    pthread_mutex_lock(&membership->lock);
    const Published *known = id_map_get(&membership->statuses, backend);
    BackendStatus status = known ? known->status : (BackendStatus){0};
    pthread_mutex_unlock(&membership->lock);
    if (known && !status.alive)
        status.missed_heartbeats =
            (uint32_t)MAX((clock_wall() - status.last_heartbeat) / HEARTBEAT_MICROS, 1);
    return status;
}

bool membership_is_alive(Membership *membership, uint64_t backend)
{
    pthread_mutex_lock(&membership->lock);
    const Published *known = id_map_get(&membership->statuses, backend);
    bool alive = known && known->status.alive;
    pthread_mutex_unlock(&membership->lock);
    return alive;
}

static bool is_asleep(const Membership *membership, int64_t now)
{
    return now - membership->pulsed_at > WAKING_MICROS / 2;
}

static void feel_pulse(Timer *timer)
{
    Membership *membership = CONTAINER_OF(timer, Membership, pulse);
    int64_t now = clock_monotonic();
    if (is_asleep(membership, now)) {
        membership->has_slept = true;
        membership->woke_at = now;
    }
    membership->pulsed_at = now;
    timer_start(membership->loop, timer, PULSE_MICROS);
}

bool membership_is_waking(const Membership *membership)
{
    int64_t now = clock_monotonic();
    return is_asleep(membership, now) || now - membership->woke_at < WAKING_MICROS;
}

bool membership_may_yet_come(Membership *membership, uint64_t backend)
{
    BackendStatus status = membership_status(membership, backend);
    return membership->has_slept ? !status.alive : status.registrations == 0;
}

static bool is_alive(void *membership, uint64_t backend)
{
    return membership_is_alive(membership, backend);
}

Liveness membership_liveness(Membership *membership)
{
    return (Liveness){is_alive, membership};
}

static bool is_impaired(const BackendStatus *status, bool for_writing)
{
    return status->alive && (status->report.cut_off || (for_writing && status->report.cannot_write));
}

Ids membership_impaired(Membership *membership, bool for_writing, Arena *arena)
{
    Ids ids = {0};
    if (membership->impaired == 0)
        return ids;
    pthread_mutex_lock(&membership->lock);
    const IdMap *all = &membership->statuses;
    for (const IdSlot *slot = all->slots; slot < all->slots + all->capacity; slot++)
        if (slot->value && is_impaired(&((const Published *)slot->value)->status, for_writing))
            LIST_PUSH(arena, &ids, slot->id);
    pthread_mutex_unlock(&membership->lock);
    return ids;
}

BackendUsage membership_usage(Membership *membership, uint64_t backend, Arena *arena)
{
    BackendUsage used = {0};
    Error err;
    pthread_mutex_lock(&membership->lock);
    const Published *known = id_map_get(&membership->statuses, backend);
    if (known && known->status.alive &&
        message_read(buffer_str(&known->usage), usage_message, arena, &used, &err) != OK)
        used = (BackendUsage){0};
    pthread_mutex_unlock(&membership->lock);
    return used;
}

void membership_announce_workloads(Membership *membership, WorkloadRules rules)
{
    size_t cursor = 0;
    for (Member *member; (member = id_map_next(&membership->alive, &cursor));)
        message_send(&member->control, MESSAGE_WORKLOADS, workload_rules_message, &rules);
}

void membership_tell_milestone(Membership *membership, uint64_t backend, Milestone milestone)
{
    Member *member = id_map_get(&membership->alive, backend);
    if (member)
        message_send(&member->control, MESSAGE_MILESTONE, milestone_message, &milestone);
}

Channel *membership_channel(Membership *membership, uint64_t backend)
{
    Member *member = id_map_get(&membership->alive, backend);
    if (!member)
        return NULL;
    vault_news_send(&member->vaults, membership->catalog, &member->control);
    return member->channel;
}

static void publish(Membership *membership, uint64_t backend, BackendStatus status)
{
    pthread_mutex_lock(&membership->lock);
    Published *known = id_map_get(&membership->statuses, backend);
    if (!known)
        id_map_put(&membership->statuses, backend, known = heap_new(sizeof *known));
    membership->impaired += (size_t)(is_impaired(&status, true) - is_impaired(&known->status, true));
    known->status = status;
    pthread_mutex_unlock(&membership->lock);
}

/* This travels ahead of any query that relies on it, since both use the same connection. */
static void announce_peers(Membership *membership)
{
    Arena arena = {0};
    PeerAddresses peers = {0};
    size_t cursor = 0;
    for (Member *member; (member = id_map_next(&membership->alive, &cursor));)
        LIST_PUSH(&arena, &peers, (PeerAddress){member->record.id, member->record.host, member->record.port});
    cursor = 0;
    for (Member *member; (member = id_map_next(&membership->alive, &cursor));)
        message_send(&member->control, MESSAGE_PEERS, peers_message, &peers);
    arena_free(&arena);
}

static void dismiss(Member *member, const char *why)
{
    Membership *membership = member->membership;
    if (member->channel)
        channel_close(member->channel);
    member->waiting = false;
    if (!member->admitted)
        return;
    member->admitted = false;
    id_map_remove(&membership->alive, member->record.id);
    BackendStatus status = membership_status(membership, member->record.id);
    status.alive = false;
    snprintf(status.error, sizeof status.error, "%.*s", (int)sizeof status.error - 1, why);
    publish(membership, member->record.id, status);
    log_warning("backend %s:%u is gone: %s", member->record.host.data, member->record.port, why);
    announce_peers(membership);
}

void member_admit(Member *member)
{
    Membership *membership = member->membership;
    uint64_t id = member->record.id;
    Member *former = id_map_get(&membership->alive, id);
    if (former)
        dismiss(former, "it connected again");
    member->admitted = true;
    id_map_put(&membership->alive, id, member);
    message_send(&member->control, MESSAGE_WELCOME, welcome_message,
                 &(Welcome){member->registration.cluster, membership->process, id});
    announce_peers(membership);
    publish(membership, id,
            (BackendStatus){
                .alive = true,
                .started_at = member->registration.started_at,
                .last_heartbeat = clock_wall(),
                .registrations = membership_status(membership, id).registrations + 1,
                .cores = member->registration.cores,
                .report = member->registration.report,
            });
    log_info("backend %s:%u is alive", member->record.host.data, member->record.port);
}

void member_release(Member *member)
{
    if (member->channel || member->registering)
        return;
    id_map_remove(&member->membership->members, (uintptr_t)member);
    arena_free(&member->arena);
    free(member);
}

static void take_usage(Member *member, Str message)
{
    Membership *membership = member->membership;
    pthread_mutex_lock(&membership->lock);
    Published *known = id_map_get(&membership->statuses, member->record.id);
    known->usage.length = 0;
    buffer_append_str(&known->usage, message);
    pthread_mutex_unlock(&membership->lock);
}

static Status take_heartbeat(Member *member, Message message, Error *err)
{
    Membership *membership = member->membership;
    if (!member->admitted || message.type != MESSAGE_HEARTBEAT)
        return fail(err, ERR_PROTOCOL, "it sent an unexpected message");
    const Snapshot *snapshot = catalog_snapshot(membership->catalog);
    bool dropped = !snapshot_backend(snapshot, member->record.id);
    snapshot_release(snapshot);
    if (dropped)
        return fail(err, ERR_INVALID, "it was dropped");

    BackendStatus status = membership_status(membership, member->record.id);
    TRY(message_read(message.body, heartbeat_message, NULL, &status.report, err));
    status.last_heartbeat = clock_wall();
    publish(membership, member->record.id, status);
    return OK;
}

static void on_received(RpcStream *stream, Message message)
{
    Member *member = CONTAINER_OF(stream, Member, control);
    Error err;
    if (member->admitted && message.type == MESSAGE_USAGE)
        take_usage(member, message.body);
    else if (take_heartbeat(member, message, &err) != OK)
        dismiss(member, err.message);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    dismiss(CONTAINER_OF(stream, Member, control), reason->message);
}

static void on_opened(void *owner, Channel *channel, Message message)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    Member *member = owner;
    if (message.type == MESSAGE_HTTP_REQUEST && member->admitted && member->membership->relays)
        relays_accept(member->membership->relays, channel, member->record.id, message.body);
    if (member->registering || rpc_is_open(&member->control))
        return;
    if (message.type == MESSAGE_GREETING &&
        colleagues_adopt(member->membership->colleagues, channel, message.body)) {
        member->channel = NULL;
        member_release(member);
    }
    if (message.type != MESSAGE_REGISTER)
        return;
    rpc_accept(&member->control, channel, &events);
    member_register(member, message.body);
}

static void on_closed(void *owner, Channel *channel, const Error *reason)
{
    (void)channel;
    Member *member = owner;
    member->channel = NULL;
    dismiss(member, reason->message);
    member_release(member);
}

static void on_accepted(void *owner, Connection *connection)
{
    static const ChannelEvents events = {on_opened, on_closed};
    Membership *membership = owner;
    if (membership->members.count >= CONNECTIONS_MAX) {
        connection_abort(connection);
        return;
    }
    Member *member = heap_new(sizeof *member);
    *member = (Member){.membership = membership, .peer = connection_peer(connection)};
    id_map_put(&membership->members, (uintptr_t)member, member);
    member->channel = channel_accept(membership->loop, membership->tls, connection, &events, member);
}

void membership_announce_bulletin(Membership *membership)
{
    Ensemble *ensemble = membership->ensemble;
    Arena arena = {0};
    Bulletin bulletin = {.mandate = {ensemble_log_id(ensemble), ensemble_epoch(ensemble)}};
    Roster roster = ensemble_roster(ensemble, &arena);
    FOR_EACH (frontend, roster)
        LIST_PUSH(&arena, &bulletin.frontends, (PeerAddress){0, frontend->host, frontend->rpc_port});
    Buffer last = membership->bulletin;
    membership->bulletin = message_write(bulletin_message, &bulletin);
    bool changed = !str_equal(buffer_str(&last), buffer_str(&membership->bulletin));
    size_t cursor = 0;
    for (Member *member; changed && (member = id_map_next(&membership->members, &cursor));)
        rpc_send(&member->control, MESSAGE_BULLETIN, buffer_str(&membership->bulletin));
    buffer_free(&last);
    arena_free(&arena);
}

static void follow_ensemble(EnsembleWatcher *watcher)
{
    Membership *membership = CONTAINER_OF(watcher, Membership, watcher);
    membership_announce_bulletin(membership);
    size_t cursor = 0;
    for (Member *member; (member = id_map_next(&membership->members, &cursor));)
        if (member->waiting)
            member_enrol(member);
}

Status membership_start(const MembershipOptions *options, Membership **out, Error *err)
{
    Membership *membership = heap_new(sizeof *membership);
    *membership = (Membership){.loop = options->loop,
                               .catalog = options->catalog,
                               .colleagues = options->colleagues,
                               .ensemble = options->ensemble,
                               .watcher.changed = follow_ensemble,
                               .process = secret_number(),
                               .pulse.fire = feel_pulse};
    pthread_mutex_init(&membership->lock, NULL);
    if (tls_context_with_token(options->token, &membership->tls, err) != OK ||
        listener_open(options->loop, options->host, options->port, on_accepted, membership,
                      &membership->listener, err) != OK) {
        membership_free(membership);
        return err->status;
    }
    membership->pulsed_at = membership->woke_at = clock_monotonic();
    feel_pulse(&membership->pulse);
    membership_announce_bulletin(membership);
    ensemble_watch(membership->ensemble, &membership->watcher);
    *out = membership;
    return OK;
}

void membership_relay_to(Membership *membership, Relays *relays)
{
    membership->relays = relays;
}

static bool has_no_members(void *context)
{
    return ((Membership *)context)->members.count == 0;
}

void membership_stop(Membership *membership)
{
    if (!membership)
        return;
    listener_close(membership->listener);
    ensemble_unwatch(membership->ensemble, &membership->watcher);
    timer_stop(membership->loop, &membership->pulse);
    size_t cursor = 0;
    for (Member *member; (member = id_map_next(&membership->members, &cursor));)
        dismiss(member, "the frontend is stopping");
    loop_run_until(membership->loop, has_no_members, membership);
}

void membership_free(Membership *membership)
{
    if (!membership)
        return;
    size_t cursor = 0;
    for (Published *known; (known = id_map_next(&membership->statuses, &cursor));) {
        buffer_free(&known->usage);
        free(known);
    }
    id_map_free(&membership->statuses);
    id_map_free(&membership->members);
    id_map_free(&membership->alive);
    buffer_free(&membership->bulletin);
    tls_context_free(membership->tls);
    pthread_mutex_destroy(&membership->lock);
    free(membership);
}
