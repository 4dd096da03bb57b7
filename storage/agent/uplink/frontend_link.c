/* A backend's connection to one address: it asks which frontend is there, registers, and takes its orders. */
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include "storage/agent/uplink/uplink_state.h"
#include <stdlib.h>

/* A frontend that is away is looked for often, since queries wait for it; one that said no is not. */
#define RECONNECT_MICROS (100 * MICROS_PER_MILLI)
#define REFUSED_MICROS MICROS_PER_SECOND

static const Error FENCED = {ERR_NOT_LEADER, "A backend takes writes from another frontend, which leads now"};

static void give_up(FrontendLink *link, const Error *reason)
{
    link->trouble = *reason;
    channel_close(link->channel);
}

/* Whether another link has reached the same frontend under another name. */
static bool is_redundant(const FrontendLink *link)
{
    for (const FrontendLink *other = link->uplink->links; other; other = other->next)
        if (other != link && other->state >= LINK_INTRODUCED && other->process == link->process)
            return true;
    return false;
}

/* ---- What the frontend says ---- */

typedef Status NewsHandler(FrontendLink *link, Str body, Arena *arena, Error *err);

static Status take_welcome(FrontendLink *link, Str body, Arena *arena, Error *err)
{
    Welcome welcome = {0};
    TRY(message_read(body, welcome_message, arena, &welcome, err));
    link->process = welcome.process;
    if (link->state == LINK_REGISTERING) {
        link->state = LINK_ADMITTED;
        link->logged = (Error){0};
        link->uplink->node->id = welcome.backend;
        uplink_fence(link->uplink);
        log_info("registered with the frontend at %s:%u as backend %" PRIu64, link->host, link->port,
                 welcome.backend);
    } else if (is_redundant(link)) {
        channel_close(link->channel);
    } else {
        link->state = LINK_INTRODUCED;
        uplink_join(link->uplink, welcome.cluster);
    }
    return OK;
}

static Status take_bulletin(FrontendLink *link, Str body, Arena *arena, Error *err)
{
    Bulletin bulletin = {0};
    TRY(message_read(body, bulletin_message, arena, &bulletin, err));
    link->mandate = bulletin.mandate;
    uplink_fence(link->uplink);
    uplink_follow_roster(link->uplink, bulletin.frontends);
    return OK;
}

static Status take_peers(FrontendLink *link, Str body, Arena *arena, Error *err)
{
    (void)arena;
    PeerAddresses peers = {0};
    link->peers = peers;
    arena_reset(&link->arena);
    TRY(message_read(body, peers_message, &link->arena, &peers, err));
    link->peers = peers;
    uplink_unite_peers(link->uplink);
    return OK;
}

static Status take_workloads(FrontendLink *link, Str body, Arena *arena, Error *err)
{
    WorkloadRules rules = {0};
    TRY(message_read(body, workload_rules_message, arena, &rules, err));
    FOR_EACH (rule, rules)
        governor_apply(link->uplink->node->governor, rule);
    return OK;
}

static Status take_vaults(FrontendLink *link, Str body, Arena *arena, Error *err)
{
    return vaults_take_message(link->uplink->node->vaults, link->uplink->identity.cluster, body, arena, err);
}

static Status take_milestone(FrontendLink *link, Str body, Arena *arena, Error *err)
{
    Milestone milestone = {0};
    TRY(message_read(body, milestone_message, arena, &milestone, err));
    if (link->may_write)
        milestone_keep(&link->uplink->node->milestone, milestone);
    return OK;
}

static Status take_message(FrontendLink *link, Message message, Arena *arena, Error *err)
{
    static NewsHandler *const HANDLERS[MESSAGE_TYPE_COUNT] = {
        [MESSAGE_WELCOME] = take_welcome,     [MESSAGE_BULLETIN] = take_bulletin,
        [MESSAGE_PEERS] = take_peers,         [MESSAGE_WORKLOADS] = take_workloads,
        [MESSAGE_MILESTONE] = take_milestone, [MESSAGE_VAULTS] = take_vaults,
    };
    if (message.type < MESSAGE_TYPE_COUNT && HANDLERS[message.type])
        return HANDLERS[message.type](link, message.body, arena, err);
    Outcome refusal;
    outcome_read(message, arena, &refusal);
    return fail(err, ERR_INVALID, "it refuses this backend: %s", refusal.error.message);
}

static void on_received(RpcStream *stream, Message message)
{
    FrontendLink *link = CONTAINER_OF(stream, FrontendLink, control);
    Arena arena = {0};
    Error err;
    if (take_message(link, message, &arena, &err) != OK)
        give_up(link, &err);
    arena_free(&arena);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    give_up(CONTAINER_OF(stream, FrontendLink, control), reason);
}

static void on_opened(void *owner, Channel *channel, Message message)
{
    FrontendLink *link = owner;
    if (!link->may_write && fence_stops(message.type))
        message_refuse(channel, &FENCED);
    else
        node_dispatch(link->uplink->node, channel, message);
}

/* ---- Connecting ---- */

static void open_control(FrontendLink *link, const Registration *registration)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    message_open(&link->control, link->channel, &events, MESSAGE_REGISTER, registration_message,
                 registration);
}

void frontend_link_register(FrontendLink *link)
{
    Uplink *uplink = link->uplink;
    const AgentOptions *options = &uplink->node->options;
    link->state = LINK_REGISTERING;
    open_control(link, &(Registration){
                           .cluster = uplink->identity.cluster,
                           .identity = uplink->identity.backend,
                           .host = str_of(options->host),
                           .port = options->port,
                           .http_port = options->http_port,
                           .tag = str_of(options->tag ? options->tag : ""),
                           .cores = options->threads,
                           .started_at = uplink->started_at,
                           .report = uplink_report(uplink),
                       });
}

static void log_loss(FrontendLink *link, const Error *reason)
{
    if (strcmp(reason->message, link->logged.message) != 0)
        log_warning("no connection to the frontend at %s:%u: %s%s", link->host, link->port, reason->message,
                    reason->status == ERR_HANDSHAKE ? " (is the token the cluster's?)" : "");
    link->logged = *reason;
}

static void on_closed(void *owner, Channel *channel, const Error *reason)
{
    (void)channel;
    FrontendLink *link = owner;
    bool had_peers = link->peers.count > 0;
    link->state = LINK_DOWN;
    link->channel = NULL;
    link->mandate = (Mandate){0};
    link->may_write = false;
    link->peers = (PeerAddresses){0};
    if (link->uplink->stopped)
        return;
    if (had_peers)
        uplink_unite_peers(link->uplink);
    if (link->trouble.status != OK && reason->status != ERR_HANDSHAKE)
        reason = &link->trouble;
    if (!is_redundant(link))
        log_loss(link, reason);
    timer_start(link->uplink->node->loop, &link->retry,
                reason->status == ERR_UNAVAILABLE ? RECONNECT_MICROS : REFUSED_MICROS);
}

static void dial(Timer *timer)
{
    static const ChannelEvents events = {on_opened, on_closed};
    FrontendLink *link = CONTAINER_OF(timer, FrontendLink, retry);
    Node *node = link->uplink->node;
    if (is_redundant(link)) {
        timer_start(node->loop, timer, RECONNECT_MICROS);
        return;
    }
    link->state = LINK_ASKING;
    link->trouble.status = OK;
    link->channel = channel_connect(node->loop, node->tls, link->host, link->port, &events, link);
    open_control(link, &(Registration){0});
}

FrontendLink *frontend_link_new(Uplink *uplink, PeerAddress address)
{
    FrontendLink *link = heap_new(sizeof *link + address.host.length + 1);
    *link = (FrontendLink){.uplink = uplink, .port = address.port, .retry.fire = dial};
    *(char *)mempcpy(link->host, address.host.data, address.host.length) = '\0';
    timer_start(uplink->node->loop, &link->retry, 0);
    return link;
}

void frontend_link_close(FrontendLink *link)
{
    timer_stop(link->uplink->node->loop, &link->retry);
    if (link->channel)
        channel_close(link->channel);
}

void frontend_link_free(FrontendLink *link)
{
    arena_free(&link->arena);
    free(link);
}
