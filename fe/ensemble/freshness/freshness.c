/* The gate, and the follower's side of read leases. */
#include "fe/catalog/catalog.h"
#include "fe/ensemble/colleagues/standing.h"
#include "fe/ensemble/freshness/barrier.h"
#include "fe/ensemble/freshness/leases.h"
#include "fe/ensemble/freshness/lessor.h"
#include "sql/base/clock.h"
#include <stdlib.h>

struct Freshness {
    Frontend *frontend;
    Lessor *lessor;
    Barrier barrier;
    EnsembleWatcher watcher;

    uint32_t leader; /* at the other end of the stream */
    RpcStream stream;
    Timer renewal;
    uint64_t reported;
    HeldLease lease;
    _Atomic int64_t leased_until; /* the lease's, for other threads */
};

bool freshness_holds(const Freshness *freshness)
{
    if (!freshness)
        return true;
    int64_t now = clock_monotonic();
    return now < freshness->leased_until || now < ensemble_sole_until(freshness->frontend->ensemble);
}

bool freshness_has_held(const Freshness *freshness)
{
    return !freshness || freshness->barrier.has_opened;
}

void freshness_await(Freshness *freshness, Reader *reader)
{
    barrier_add(&freshness->barrier, reader);
}

void freshness_abandon(Freshness *freshness, Reader *reader)
{
    if (reader->waiting)
        barrier_remove(&freshness->barrier, reader);
}

GateCounts freshness_counts(const Freshness *freshness)
{
    return freshness ? freshness->barrier.counts : (GateCounts){0};
}

static void review(Freshness *freshness)
{
    lease_take_up(&freshness->lease, catalog_version(freshness->frontend->catalog));
    freshness->leased_until = freshness->lease.until;
    barrier_review(&freshness->barrier);
}

static void give_up_lease(Freshness *freshness)
{
    freshness->lease = (HeldLease){0};
    freshness->leased_until = 0;
    rpc_finish(&freshness->stream, MESSAGE_END, (Str){0});
}

static void on_received(RpcStream *stream, Message message)
{
    Freshness *freshness = CONTAINER_OF(stream, Freshness, stream);
    LeaseGrant grant = {0};
    Error ignored;
    if (message.type != MESSAGE_LEASE ||
        message_read(message.body, lease_grant_message, NULL, &grant, &ignored) != OK) {
        give_up_lease(freshness);
        return;
    }
    freshness->lease.last = grant;
    review(freshness);
}

static void request_lease(Freshness *freshness)
{
    /* If it breaks, the lease stays good for its time. */
    static const StreamEvents events = {.received = on_received};
    Frontend *frontend = freshness->frontend;
    uint32_t leader = ensemble_leader(frontend->ensemble);
    if (leader != freshness->leader)
        rpc_close(&freshness->stream);
    freshness->leader = leader;
    freshness->reported = catalog_version(frontend->catalog);
    Channel *channel = colleagues_channel(frontend->colleagues, leader);
    if (channel && !rpc_is_open(&freshness->stream))
        rpc_open(&freshness->stream, channel, &events, MESSAGE_LEASE, (Str){0});
    message_send(&freshness->stream, MESSAGE_LEASE, lease_request_message,
                 &(LeaseRequest){clock_monotonic(), freshness->reported});
    timer_start(frontend->loop, &freshness->renewal, LEASE_RENEWAL_MICROS);
}

static void renew(Timer *timer)
{
    Freshness *freshness = CONTAINER_OF(timer, Freshness, renewal);
    request_lease(freshness);
    review(freshness);
}

static void on_changed(EnsembleWatcher *watcher)
{
    Freshness *freshness = CONTAINER_OF(watcher, Freshness, watcher);
    if (!rpc_is_open(&freshness->stream) ||
        catalog_version(freshness->frontend->catalog) != freshness->reported)
        request_lease(freshness);
    review(freshness);
}

Freshness *freshness_start(Frontend *frontend)
{
    if (!frontend->ensemble)
        return NULL;
    Freshness *freshness = heap_new(sizeof *freshness);
    *freshness = (Freshness){.frontend = frontend,
                             .lessor = lessor_start(frontend),
                             .watcher.changed = on_changed,
                             .renewal.fire = renew};
    barrier_init(&freshness->barrier, frontend);
    colleagues_serve(frontend->colleagues, MESSAGE_STANDING, standing_serve, frontend);
    colleagues_watch(frontend->colleagues, &freshness->watcher);
    request_lease(freshness);
    return freshness;
}

void freshness_stop(Freshness *freshness)
{
    if (!freshness)
        return;
    Frontend *frontend = freshness->frontend;
    barrier_stop(&freshness->barrier);
    colleagues_serve(frontend->colleagues, MESSAGE_STANDING, NULL, NULL);
    colleagues_unwatch(frontend->colleagues, &freshness->watcher);
    timer_stop(frontend->loop, &freshness->renewal);
    give_up_lease(freshness);
    lessor_stop(freshness->lessor);
}

void freshness_free(Freshness *freshness)
{
    if (freshness)
        lessor_free(freshness->lessor);
    free(freshness);
}
