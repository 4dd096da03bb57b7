/* Doris's call to clear a backend's file cache. At a frontend's own port it clears every live backend's. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/console/gate.h"
#include "fe/ingest/caller.h"
#include "fe/membership/membership.h"
#include "proto/rpc/call.h"

/* These live in the exchange's arena. */
typedef struct {
    HttpExchange *exchange;
    size_t unanswered;
    Error error;
} Clearing;

typedef struct {
    Clearing *clearing;
    RpcCall call;
} Order;

static void answer(HttpExchange *exchange, HttpStatus status, const char *message)
{
    http_answer_json(exchange, status,
                     json_pack("{s:s, s:o}", "status", status == HTTP_OK ? "OK" : "Fail", "msg",
                               json_of_text(str_of(message))));
}

static void count_answer(Clearing *clearing, const Error *outcome)
{
    if (outcome->status != OK)
        clearing->error = *outcome;
    if (--clearing->unanswered > 0)
        return;
    bool cleared = clearing->error.status == OK;
    answer(clearing->exchange, cleared ? HTTP_OK : HTTP_UNAVAILABLE,
           cleared ? "OK" : clearing->error.message);
}

static void on_cleared(RpcCall *call, const Outcome *outcome)
{
    count_answer(CONTAINER_OF(call, Order, call)->clearing, &outcome->error);
}

static void send_order(Clearing *clearing, uint64_t backend)
{
    Channel *channel = membership_channel(frontend_of(clearing->exchange)->membership, backend);
    if (!channel)
        return;
    Order *order = arena_new(&clearing->exchange->arena, Order);
    *order = (Order){clearing, .call.ended = on_cleared};
    clearing->unanswered++;
    call_start(&order->call, channel, MESSAGE_CLEAR, NULL, NULL);
}

static void clear_caches(HttpExchange *exchange, const Snapshot *snapshot)
{
    Clearing *clearing = arena_new(&exchange->arena, Clearing);
    *clearing = (Clearing){.exchange = exchange, .unanswered = 1};
    Backends backends = snapshot_backends(snapshot, &exchange->arena);
    FOR_EACH (backend, backends)
        if (!exchange->backend || exchange->backend == (*backend)->id)
            send_order(clearing, (*backend)->id);
    count_answer(clearing, &NO_ERROR);
}

static void serve_when_allowed(HttpExchange *exchange)
{
    AccountName who;
    if (!require_caller(exchange, &who))
        return;
    const Snapshot *snapshot = catalog_snapshot(frontend_of(exchange)->catalog);
    if (!access_is_admin(snapshot, who))
        answer(exchange, HTTP_FORBIDDEN, "Access denied: clearing the file cache needs ADMIN_PRIV");
    else if (!str_is(http_parameter(exchange, "op"), "clear"))
        answer(exchange, HTTP_BAD_REQUEST, "The only operation is op=clear");
    else
        clear_caches(exchange, snapshot);
    snapshot_release(snapshot);
}

void serve_file_cache(HttpExchange *exchange)
{
    serve_when_current(exchange, serve_when_allowed);
}
