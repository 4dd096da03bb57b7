#include "sql/base/clock.h"
#include "sql/base/log.h"
#include "storage/agent/peers.h"
#include "storage/agent/uplink/uplink_state.h"
#include <stdlib.h>

/* Loads go elsewhere for this long after a failed write, and while the disk has less than this. */
#define WRITE_TROUBLE_MICROS (10 * MICROS_PER_SECOND)
#define DISK_RESERVE_BYTES (64 * MIB)

/* ---- Heartbeats ---- */

static bool cannot_write(const Node *node)
{
    return (node->disk_total && node->disk_available < DISK_RESERVE_BYTES) ||
           (node->write_failed_at && clock_monotonic() - node->write_failed_at < WRITE_TROUBLE_MICROS);
}

BackendReport uplink_report(Uplink *uplink)
{
    Node *node = uplink->node;
    StoreUsage usage = file_store_usage(node->store);
    CacheUsage cached = cache_usage(node->cache);
    BackendReport report = {
        .sequence = ++uplink->heartbeats,
        .data_bytes = usage.bytes,
        .disk_available = node->disk_available,
        .disk_total = node->disk_total,
        .memory_used = node->budget.used,
        .memory_limit = node->options.memory_limit,
        .running_queries = node->runs,
        .damaged_files = usage.damaged_files,
        .damage_found = usage.damage_found,
        .scrubbed_bytes = node->scrubbed_bytes,
        .cache_bytes = cached.bytes,
        .cache_limit = cached.limit,
        .cut_off = peers_are_mostly_lost(node->peers),
        .cannot_write = cannot_write(node),
    };
    for (size_t i = 0; i < WORK_COUNTER_COUNT; i++)
        report.work[i] = node->work[i];
    report.work[WORK_ROWS_SCANNED] = node->scanned.rows;
    report.work[WORK_BYTES_SCANNED] = node->scanned.bytes;
    return report;
}

static void send_heartbeats(Timer *timer)
{
    Uplink *uplink = CONTAINER_OF(timer, Uplink, heartbeat);
    timer_start(uplink->node->loop, timer, HEARTBEAT_MICROS);
    if (!uplink_channel(uplink))
        return;
    uplink_fence(uplink);
    peers_probe(uplink->node->peers);
    Arena arena = {0};
    BackendReport report = uplink_report(uplink);
    BackendUsage used = governor_report(uplink->node->governor, &arena);
    for (FrontendLink *link = uplink->links; link; link = link->next)
        if (link->state == LINK_ADMITTED) {
            message_send(&link->control, MESSAGE_HEARTBEAT, heartbeat_message, &report);
            message_send(&link->control, MESSAGE_USAGE, usage_message, &used);
        }
    arena_free(&arena);
}

/* ---- Joining a cluster ---- */

static void save_identity(Errand *errand)
{
    Uplink *uplink = CONTAINER_OF(errand, Uplink, join);
    Error err;
    if (identity_save(uplink->node->options.directory, uplink->identity, &err) != OK)
        log_error("%s", err.message);
}

static void register_with_all(Errand *errand)
{
    Uplink *uplink = CONTAINER_OF(errand, Uplink, join);
    for (FrontendLink *link = uplink->links; link; link = link->next)
        if (link->state == LINK_INTRODUCED)
            frontend_link_register(link);
}

/* A new directory registers only once the cluster's id is on its disk. So it never holds a file without
 * knowing whose it is. */
void uplink_join(Uplink *uplink, uint64_t cluster)
{
    if (uplink->identity.cluster == 0) {
        uplink->identity.cluster = cluster;
        errand_send(&uplink->join, uplink->node->loop, uplink->node->disk, save_identity, register_with_all);
    } else if (!uplink->join.away) {
        register_with_all(&uplink->join);
    }
}

/* ---- What the frontends say, taken together ---- */

static bool is_at(const FrontendLink *link, const PeerAddress *address)
{
    return link->port == address->port && str_is(address->host, link->host);
}

static FrontendLink *link_to(Uplink *uplink, const PeerAddress *address)
{
    FrontendLink **place = &uplink->links;
    while (*place && !is_at(*place, address))
        place = &(*place)->next;
    if (!*place)
        *place = frontend_link_new(uplink, *address);
    return *place;
}

static bool is_wanted(const FrontendLink *link, PeerAddresses frontends)
{
    FOR_EACH (address, frontends)
        if (is_at(link, address))
            return true;
    return link->given || link->state != LINK_DOWN;
}

void uplink_follow_roster(Uplink *uplink, PeerAddresses frontends)
{
    FOR_EACH (address, frontends)
        link_to(uplink, address);
    for (FrontendLink **place = &uplink->links, *link; (link = *place);) {
        if (is_wanted(link, frontends)) {
            place = &link->next;
            continue;
        }
        *place = link->next;
        frontend_link_close(link);
        frontend_link_free(link);
    }
}

/* With no frontend left, the last peers stay, so that files on their way still arrive. */
void uplink_unite_peers(Uplink *uplink)
{
    Arena arena = {0};
    IdMap seen = {0};
    PeerAddresses all = {0};
    for (FrontendLink *link = uplink->links; link; link = link->next)
        FOR_EACH (peer, link->peers)
            if (!id_map_get(&seen, peer->backend)) {
                id_map_put(&seen, peer->backend, peer);
                LIST_PUSH(&arena, &all, *peer);
            }
    if (all.count > 0)
        peers_update(uplink->node->peers, all);
    id_map_free(&seen);
    arena_free(&arena);
}

void uplink_fence(Uplink *uplink)
{
    int64_t now = clock_monotonic();
    for (const FrontendLink *link = uplink->links; link; link = link->next)
        fence_note(&uplink->fence, link->mandate, now);
    for (FrontendLink *link = uplink->links; link; link = link->next) {
        bool could = link->may_write;
        link->may_write = link->state == LINK_ADMITTED && fence_admits(&uplink->fence, link->mandate, now);
        if (could && !link->may_write && link->channel) {
            log_info("the frontend at %s:%u no longer leads", link->host, link->port);
            channel_break_streams(link->channel, fence_stops, "its frontend no longer leads");
        }
    }
}

Channel *uplink_channel(const Uplink *uplink)
{
    const FrontendLink *best = NULL;
    for (const FrontendLink *link = uplink ? uplink->links : NULL; link; link = link->next)
        if (link->state == LINK_ADMITTED && (!best || link->may_write))
            best = link;
    return best ? best->control.channel : NULL;
}

/* ---- Its life ---- */

Status uplink_start(Node *node, Error *err)
{
    Uplink *uplink = node->uplink = heap_new(sizeof *uplink);
    *uplink = (Uplink){.node = node, .started_at = clock_wall(), .heartbeat.fire = send_heartbeats};
    for (Str rest = str_of(node->options.frontends), part; str_split(&rest, ',', &part);) {
        PeerAddress frontend = {0};
        TRY(address_parse(str_trim(part), &frontend.host, &frontend.port, err));
        link_to(uplink, &frontend)->given = true;
    }
    if (!uplink->links)
        return fail(err, ERR_INVALID, "a backend needs the address of a frontend");
    timer_start(node->loop, &uplink->heartbeat, HEARTBEAT_MICROS);
    return identity_load(node->options.directory, &uplink->identity, err);
}

void uplink_stop(Uplink *uplink)
{
    if (!uplink)
        return;
    uplink->stopped = true;
    timer_stop(uplink->node->loop, &uplink->heartbeat);
    for (FrontendLink *link = uplink->links; link; link = link->next)
        frontend_link_close(link);
}

bool uplink_is_quiet(const Uplink *uplink)
{
    for (const FrontendLink *link = uplink ? uplink->links : NULL; link; link = link->next)
        if (link->state != LINK_DOWN)
            return false;
    return !uplink || !uplink->join.away;
}

void uplink_free(Uplink *uplink)
{
    for (FrontendLink *link = uplink ? uplink->links : NULL, *next; link; link = next) {
        next = link->next;
        frontend_link_free(link);
    }
    free(uplink);
}
