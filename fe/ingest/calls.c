/* Where a call of the load API is served: here if this frontend leads, and otherwise by the one that does. */
#include "fe/console/gate.h"
#include "fe/ensemble/leader_search.h"
#include "fe/ensemble/leadership.h"
#include "fe/ingest/caller.h"
#include "proto/http/forwarder.h"
#include "proto/http/load_routes.h"

/* For a moment, two frontends may each take the other for the leader. */
enum { HOPS_MAX = 3 };

/* It lives in its exchange's arena. */
typedef struct {
    LeaderSearch search;
    Forwarder forwarder;
    bool lost;
} Referral;

static void serve_here(HttpExchange *exchange)
{
    static HttpHandler *const HANDLERS[LOAD_CALL_COUNT] = {[CALL_LOAD] = serve_stream_load,
                                                           [CALL_CONCLUDE] = serve_two_phase_commit,
                                                           [CALL_STATE] = serve_load_state,
                                                           [CALL_REPORT] = serve_error_report};
    HANDLERS[*(const LoadCall *)exchange->route->detail](exchange);
}

static void note_loss(void *referral)
{
    ((Referral *)referral)->lost = true;
}

static void watch_for_loss(Referral *referral)
{
    static const HttpBodyEvents EVENTS = {.lost = note_loss}; /* no piece comes until it is asked for */
    http_watch_body(referral->forwarder.exchange, &EVENTS, referral);
}

static void on_refused(Forwarder *forwarder)
{
    Referral *referral = CONTAINER_OF(forwarder, Referral, forwarder);
    forwarder->exchange->hops--;
    watch_for_loss(referral);
    leader_search_resume(&referral->search);
}

static void on_search_ended(LeaderSearch *search, Channel *leader, const Error *error)
{
    Referral *referral = CONTAINER_OF(search, Referral, search);
    HttpExchange *exchange = referral->forwarder.exchange;
    http_watch_body(exchange, NULL, NULL);
    if (error || referral->lost)
        http_answer_unavailable(exchange, error ? error->message : "The client is gone");
    else if (!leader)
        serve_here(exchange);
    else if (++exchange->hops > HOPS_MAX)
        http_answer_unavailable(exchange, "Nothing was changed: the leading frontend is changing");
    else
        forwarder_start(&referral->forwarder, leader);
}

/* The caller is checked here too, by this frontend's own options. */
static void refer_to_leader(HttpExchange *exchange)
{
    AccountName who;
    if (!require_caller(exchange, &who))
        return;
    Frontend *frontend = frontend_of(exchange);
    Referral *referral = arena_new(&exchange->arena, Referral);
    referral->search = (LeaderSearch){.frontend = frontend, .ended = on_search_ended};
    referral->forwarder = (Forwarder){
        .loop = frontend->loop,
        .exchange = exchange,
        .breakage = "The leading frontend was lost, so the outcome is unknown: the load may or may not "
                    "have been committed. Send it again with the same label",
        .refused = on_refused};
    watch_for_loss(referral);
    leader_search_start(&referral->search);
}

static void serve_at_leader(HttpExchange *exchange)
{
    if (leadership_is_ready(frontend_of(exchange)->leadership))
        serve_here(exchange);
    else
        refer_to_leader(exchange);
}

void serve_load_call(HttpExchange *exchange)
{
    serve_when_current(exchange, serve_at_leader);
}
