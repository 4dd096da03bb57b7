#include "fe/ensemble/colleagues/colleagues.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include "sql/base/log.h"
#include <stdio.h>
#include <stdlib.h>

#define REDIAL_MICROS_MIN (20 * MICROS_PER_MILLI)
#define REDIAL_MICROS_MAX (500 * MICROS_PER_MILLI)

typedef struct {
    uint64_t cluster;
    uint32_t from, to;
} Greeting;

/* The way to one colleague. */
typedef struct {
    Colleagues *colleagues;
    uint32_t id;
    Arena arena; /* of the host */
    Str host;
    uint16_t port;
    Channel *channel; /* NULL between attempts */
    RpcStream greeting;
    bool greeted, dropped;
    Timer redial;
    int64_t pause;
    Absence absence;
} Link;

/* A channel that a colleague has dialled. */
typedef struct {
    Colleagues *colleagues;
    uint32_t id;
    Channel *channel;
} Guest;

typedef struct {
    ColleagueHandler *handler;
    void *owner;
} Service;

struct Colleagues {
    Loop *loop;
    Ensemble *ensemble;
    TlsContext *tls;
    EnsembleWatcher watcher, *watchers;
    IdMap links;     /* by frontend */
    IdMap guests;    /* by address in memory */
    size_t channels; /* that are yet to close */
    bool stopping;
    Service services[MESSAGE_TYPE_COUNT];
};

static void greeting_message(Codec *codec, void *message)
{
    Greeting *greeting = message;
    codec_u64(codec, &greeting->cluster);
    codec_u32(codec, &greeting->from);
    codec_u32(codec, &greeting->to);
}

void colleagues_watch(Colleagues *colleagues, EnsembleWatcher *watcher)
{
    if (colleagues)
        watchers_add(&colleagues->watchers, watcher);
}

void colleagues_unwatch(Colleagues *colleagues, EnsembleWatcher *watcher)
{
    if (colleagues)
        watchers_remove(&colleagues->watchers, watcher);
}

Channel *colleagues_channel(Colleagues *colleagues, uint32_t frontend)
{
    const Link *link = colleagues ? id_map_get(&colleagues->links, frontend) : NULL;
    return link && link->greeted && !channel_is_closing(link->channel) ? link->channel : NULL;
}

Absence colleagues_absence(Colleagues *colleagues, uint32_t frontend)
{
    const Link *link = colleagues ? id_map_get(&colleagues->links, frontend) : NULL;
    return link ? link->absence : (Absence){0};
}

/* ---- Dialling ---- */

static void hang_up(Link *link, const char *why)
{
    Absence *absence = &link->absence;
    if (link->greeted) {
        absence->lost_at = clock_wall();
        log_warning("frontend %s:%u is gone: %s", link->host.data, link->port, why);
    }
    link->greeted = false;
    snprintf(absence->why, sizeof absence->why, "%.*s", (int)sizeof absence->why - 1, why);
    rpc_close(&link->greeting);
    if (link->channel)
        channel_close(link->channel);
}

static void on_greeted(RpcStream *stream, Message message)
{
    Link *link = CONTAINER_OF(stream, Link, greeting);
    if (message.type != MESSAGE_GREETING) {
        Arena arena = {0};
        Outcome refusal;
        outcome_read(message, &arena, &refusal);
        hang_up(link, refusal.error.message);
        arena_free(&arena);
        return;
    }
    link->greeted = true;
    link->pause = REDIAL_MICROS_MIN;
    log_info("frontend %s:%u is alive", link->host.data, link->port);
    watchers_tell(link->colleagues->watchers);
}

static void on_greeting_broken(RpcStream *stream, const Error *reason)
{
    hang_up(CONTAINER_OF(stream, Link, greeting), reason->message);
}

static void link_free(Link *link)
{
    arena_free(&link->arena);
    free(link);
}

static void on_link_opened(void *owner, Channel *channel, Message message)
{
    (void)owner, (void)channel, (void)message;
}

static void on_link_closed(void *owner, Channel *channel, const Error *reason)
{
    (void)channel;
    Link *link = owner;
    Colleagues *colleagues = link->colleagues;
    colleagues->channels--;
    link->channel = NULL;
    if (link->greeted)
        hang_up(link, reason->message);
    if (link->dropped) {
        link_free(link);
    } else {
        timer_start(colleagues->loop, &link->redial, link->pause);
        link->pause = MIN(2 * link->pause, REDIAL_MICROS_MAX);
    }
    watchers_tell(colleagues->watchers);
}

static void dial(Timer *timer)
{
    static const ChannelEvents channel_events = {on_link_opened, on_link_closed};
    static const StreamEvents events = {.received = on_greeted, .broken = on_greeting_broken};
    Link *link = CONTAINER_OF(timer, Link, redial);
    Colleagues *colleagues = link->colleagues;
    Ensemble *ensemble = colleagues->ensemble;
    colleagues->channels++;
    link->channel = channel_connect(colleagues->loop, colleagues->tls, link->host.data, link->port,
                                    &channel_events, link);
    message_open(&link->greeting, link->channel, &events, MESSAGE_GREETING, greeting_message,
                 &(Greeting){ensemble_cluster_id(ensemble), ensemble_own_id(ensemble), link->id});
}

static void add_link(Colleagues *colleagues, const Colleague *colleague)
{
    Link *link = heap_new(sizeof *link);
    *link = (Link){.colleagues = colleagues,
                   .id = colleague->id,
                   .port = colleague->rpc_port,
                   .redial.fire = dial,
                   .pause = REDIAL_MICROS_MIN,
                   .absence.why = "it has not answered yet"};
    link->host = str_copy(&link->arena, colleague->host);
    id_map_put(&colleagues->links, link->id, link);
    dial(&link->redial);
}

static void drop_link(Link *link, const char *why)
{
    id_map_remove(&link->colleagues->links, link->id);
    timer_stop(link->colleagues->loop, &link->redial);
    hang_up(link, why);
    link->dropped = true;
    if (!link->channel)
        link_free(link);
}

static bool is_listed(const Link *link, Roster roster)
{
    FOR_EACH (colleague, roster)
        if (colleague->id == link->id)
            return str_equal(colleague->host, link->host) && colleague->rpc_port == link->port;
    return false;
}

/* Keeps a link to each of the roster, and channels with nobody else. */
static void match_roster(Colleagues *colleagues, Roster roster, const char *why, Arena *arena)
{
    LIST(Link *) unlisted = {0};
    size_t cursor = 0;
    for (Link *link; (link = id_map_next(&colleagues->links, &cursor));)
        if (!is_listed(link, roster))
            LIST_PUSH(arena, &unlisted, link);
    FOR_EACH (link, unlisted)
        drop_link(*link, why);
    FOR_EACH (colleague, roster)
        if (colleague->id != ensemble_own_id(colleagues->ensemble) &&
            !id_map_get(&colleagues->links, colleague->id))
            add_link(colleagues, colleague);
    cursor = 0;
    for (Guest *guest; (guest = id_map_next(&colleagues->guests, &cursor));)
        if (!id_map_get(&colleagues->links, guest->id))
            channel_close(guest->channel);
}

static void on_ensemble_changed(EnsembleWatcher *watcher)
{
    Colleagues *colleagues = CONTAINER_OF(watcher, Colleagues, watcher);
    Arena arena = {0};
    match_roster(colleagues, ensemble_roster(colleagues->ensemble, &arena), "it has moved or was dropped",
                 &arena);
    arena_free(&arena);
    watchers_tell(colleagues->watchers);
}

/* ---- Serving ---- */

void colleagues_serve(Colleagues *colleagues, MessageType type, ColleagueHandler *handler, void *owner)
{
    if (colleagues)
        colleagues->services[type] = (Service){handler, owner};
}

static Status dispatch(const Guest *guest, Message message, Error *err)
{
    const Service *service =
        message.type < MESSAGE_TYPE_COUNT ? &guest->colleagues->services[message.type] : NULL;
    if (!service || !service->handler)
        return fail(err, ERR_UNAVAILABLE, "the frontend is not ready for that");
    Arena scratch = {0};
    Status status = service->handler(
        service->owner, &(ColleagueCall){guest->id, guest->channel, message.body, &scratch}, err);
    arena_free(&scratch);
    return status;
}

static void on_guest_opened(void *owner, Channel *channel, Message message)
{
    Error err;
    if (dispatch(owner, message, &err) != OK)
        message_refuse(channel, &err);
}

static void on_guest_closed(void *owner, Channel *channel, const Error *reason)
{
    (void)channel, (void)reason;
    Guest *guest = owner;
    guest->colleagues->channels--;
    id_map_remove(&guest->colleagues->guests, (uintptr_t)guest);
    free(guest);
}

static Status find_caller(Colleagues *colleagues, Str body, Link **out, Error *err)
{
    Greeting greeting = {0};
    TRY(message_read(body, greeting_message, NULL, &greeting, err));
    if (!colleagues)
        return fail(err, ERR_INVALID, "the frontend at that address runs without etcd");
    if (colleagues->stopping)
        return fail(err, ERR_SHUTDOWN, "it is stopping");
    if (greeting.cluster != ensemble_cluster_id(colleagues->ensemble))
        return fail(err, ERR_INVALID, "the frontend at that address belongs to another cluster");
    if (greeting.to != ensemble_own_id(colleagues->ensemble))
        return fail(err, ERR_INVALID, "another frontend has taken its address");
    *out = id_map_get(&colleagues->links, greeting.from);
    return *out ? OK : fail(err, ERR_UNAVAILABLE, "it has not heard of this frontend from etcd");
}

bool colleagues_adopt(Colleagues *colleagues, Channel *channel, Str greeting)
{
    static const ChannelEvents events = {on_guest_opened, on_guest_closed};
    Link *link;
    Error err;
    if (find_caller(colleagues, greeting, &link, &err) != OK) {
        message_refuse(channel, &err);
        return false;
    }
    Guest *guest = heap_new(sizeof *guest);
    *guest = (Guest){colleagues, link->id, channel};
    id_map_put(&colleagues->guests, (uintptr_t)guest, guest);
    colleagues->channels++;
    channel_own(channel, &events, guest);
    message_answer(channel, MESSAGE_GREETING, NULL, NULL);
    if (!link->channel)
        timer_start(colleagues->loop, &link->redial, 0); /* it is evidently back */
    return true;
}

Status colleagues_start(Frontend *frontend, Colleagues **out, Error *err)
{
    if (!frontend->ensemble)
        return OK;
    TlsContext *tls;
    TRY(tls_context_with_token(frontend->token, &tls, err));
    Colleagues *colleagues = *out = heap_new(sizeof *colleagues);
    *colleagues = (Colleagues){.loop = frontend->loop,
                               .ensemble = frontend->ensemble,
                               .tls = tls,
                               .watcher.changed = on_ensemble_changed};
    ensemble_watch(colleagues->ensemble, &colleagues->watcher);
    on_ensemble_changed(&colleagues->watcher);
    return OK;
}

static bool has_no_channels(void *context)
{
    return ((Colleagues *)context)->channels == 0;
}

void colleagues_stop(Colleagues *colleagues)
{
    if (!colleagues)
        return;
    colleagues->stopping = true;
    ensemble_unwatch(colleagues->ensemble, &colleagues->watcher);
    Arena arena = {0};
    match_roster(colleagues, (Roster){0}, "this one is stopping", &arena);
    arena_free(&arena);
    loop_run_until(colleagues->loop, has_no_channels, colleagues);
}

void colleagues_free(Colleagues *colleagues)
{
    if (!colleagues)
        return;
    id_map_free(&colleagues->links);
    id_map_free(&colleagues->guests);
    tls_context_free(colleagues->tls);
    free(colleagues);
}
