#include "fe/ensemble/freshness/lessor.h"
#include "fe/catalog/catalog.h"
#include "fe/ensemble/freshness/leases.h"
#include "sql/base/clock.h"
#include "sql/base/waiting.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* It outlasts its stream until the lease has run out: a broken connection does not mean a dead follower. */
typedef struct Tenant {
    Lessor *lessor;
    RpcStream stream;
    Timer end;
    GivenLease lease;
    TAILQ_ENTRY(Tenant) link;
} Tenant;

struct Lessor {
    Frontend *frontend;

    pthread_mutex_t lock; /* shared with the catalog's writer, over the rest and the tenants' leases */
    pthread_cond_t reported;
    TAILQ_HEAD(, Tenant) tenants;
    uint64_t committed;
};

void lease_request_message(Codec *codec, void *message)
{
    LeaseRequest *request = message;
    codec_i64(codec, &request->asked_at);
    codec_u64(codec, &request->version);
}

void lease_grant_message(Codec *codec, void *message)
{
    LeaseGrant *grant = message;
    codec_i64(codec, &grant->asked_at);
    codec_i64(codec, &grant->micros);
    codec_u64(codec, &grant->floor);
}

/* With the lock held. */
static const Tenant *find_laggard(const Lessor *lessor)
{
    int64_t now = clock_monotonic();
    const Tenant *tenant;
    TAILQ_FOREACH (tenant, &lessor->tenants, link)
        if (lease_holds_back(&tenant->lease, lessor->committed, now))
            break;
    return tenant;
}

/* On the catalog's writer thread. */
static void await_tenants(void *context, uint64_t version)
{
    Lessor *lessor = context;
    pthread_mutex_lock(&lessor->lock);
    lessor->committed = version;
    for (const Tenant *laggard; (laggard = find_laggard(lessor));) {
        struct timespec deadline = timespec_of(laggard->lease.expires);
        pthread_cond_clockwait(&lessor->reported, &lessor->lock, CLOCK_MONOTONIC, &deadline);
    }
    pthread_mutex_unlock(&lessor->lock);
}

static void remove_tenant(Timer *timer)
{
    Tenant *tenant = CONTAINER_OF(timer, Tenant, end);
    Lessor *lessor = tenant->lessor;
    rpc_close(&tenant->stream);
    timer_stop(lessor->frontend->loop, timer);
    pthread_mutex_lock(&lessor->lock);
    TAILQ_REMOVE(&lessor->tenants, tenant, link);
    pthread_mutex_unlock(&lessor->lock);
    pthread_cond_signal(&lessor->reported);
    free(tenant);
}

static void let_run_out(Tenant *tenant)
{
    timer_start(tenant->lessor->frontend->loop, &tenant->end,
                MAX(tenant->lease.expires - clock_monotonic(), 0) + MICROS_PER_MILLI);
}

static void answer_request(Tenant *tenant, LeaseRequest request)
{
    Lessor *lessor = tenant->lessor;
    /* In this order: a leader has caught up before it is sole. */
    LeaderView view = {.sole_until = ensemble_sole_until(lessor->frontend->ensemble)};
    uint64_t published = catalog_version(lessor->frontend->catalog);
    LeaseGrant grant;
    pthread_mutex_lock(&lessor->lock);
    view.latest = MAX(published, lessor->committed);
    view.now = clock_monotonic();
    bool granted = lease_grant(&tenant->lease, request, view, &grant);
    bool all_have_it = !find_laggard(lessor);
    pthread_mutex_unlock(&lessor->lock);
    if (all_have_it)
        pthread_cond_signal(&lessor->reported);
    if (granted)
        message_send(&tenant->stream, MESSAGE_LEASE, lease_grant_message, &grant);
}

static void on_received(RpcStream *stream, Message message)
{
    Tenant *tenant = CONTAINER_OF(stream, Tenant, stream);
    LeaseRequest request = {0};
    Error ignored;
    if (message.type == MESSAGE_END)
        remove_tenant(&tenant->end);
    else if (!timer_is_running(&tenant->end) &&
             message_read(message.body, lease_request_message, NULL, &request, &ignored) == OK)
        answer_request(tenant, request);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    let_run_out(CONTAINER_OF(stream, Tenant, stream));
}

static Status take_tenant(void *owner, const ColleagueCall *call, Error *err)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    (void)err;
    Lessor *lessor = owner;
    Tenant *tenant = heap_new(sizeof *tenant);
    *tenant = (Tenant){.lessor = lessor,
                       .end.fire = remove_tenant,
                       .lease.owed = catalog_version(lessor->frontend->catalog)};
    rpc_accept(&tenant->stream, call->channel, &events);
    pthread_mutex_lock(&lessor->lock);
    TAILQ_INSERT_TAIL(&lessor->tenants, tenant, link);
    pthread_mutex_unlock(&lessor->lock);
    return OK;
}

Lessor *lessor_start(Frontend *frontend)
{
    Lessor *lessor = heap_new(sizeof *lessor);
    *lessor = (Lessor){
        .frontend = frontend, .lock = PTHREAD_MUTEX_INITIALIZER, .reported = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&lessor->tenants);
    catalog_hold_commits(frontend->catalog, await_tenants, lessor);
    colleagues_serve(frontend->colleagues, MESSAGE_LEASE, take_tenant, lessor);
    return lessor;
}

static bool has_no_tenants(void *context)
{
    return TAILQ_EMPTY(&((Lessor *)context)->tenants);
}

void lessor_stop(Lessor *lessor)
{
    colleagues_serve(lessor->frontend->colleagues, MESSAGE_LEASE, NULL, NULL);
    Tenant *tenant;
    TAILQ_FOREACH (tenant, &lessor->tenants, link) {
        rpc_send(&tenant->stream, MESSAGE_END, (Str){0});
        let_run_out(tenant);
    }
    loop_run_until(lessor->frontend->loop, has_no_tenants, lessor);
}

void lessor_free(Lessor *lessor)
{
    pthread_mutex_destroy(&lessor->lock);
    pthread_cond_destroy(&lessor->reported);
    free(lessor);
}
