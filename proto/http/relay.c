#include "proto/http/relay.h"
#include <stdlib.h>

static void headers_codec(Codec *codec, HttpHeaders *headers)
{
    CODEC_LIST(codec, headers);
    FOR_EACH (header, *headers) {
        codec_str(codec, &header->name);
        codec_str(codec, &header->value);
    }
}

void relayed_request_message(Codec *codec, void *message)
{
    HttpExchange *exchange = message;
    codec_str(codec, &exchange->method);
    codec_str(codec, &exchange->path);
    codec_str(codec, &exchange->query);
    headers_codec(codec, &exchange->headers);
    endpoint_codec(codec, &exchange->peer);
    codec_bool(codec, &exchange->encrypted);
    codec_u64(codec, &exchange->backend);
    codec_u64(codec, &exchange->proxy);
    codec_u8(codec, &exchange->hops);
}

void relayed_answer_message(Codec *codec, void *message)
{
    RelayedAnswer *answer = message;
    CODEC_ENUM(codec, answer->status, HTTP_STATUS_END);
    codec_str(codec, &answer->content_type);
    headers_codec(codec, &answer->headers);
    codec_str(codec, &answer->body);
}

typedef struct {
    Relays *relays;
    HttpExchange exchange;
    RpcStream stream;
    bool invited, flowing;
    size_t owed; /* credit for what came while it was not wanted */
} Relay;

static void settle_credit(Relay *relay)
{
    if (relay->flowing) {
        rpc_grant(&relay->stream, relay->owed);
        relay->owed = 0;
    }
}

static void flow(HttpExchange *exchange, bool wanted)
{
    Relay *relay = CONTAINER_OF(exchange, Relay, exchange);
    if (wanted && !relay->invited)
        rpc_send(&relay->stream, MESSAGE_HTTP_CONTINUE, (Str){0});
    relay->invited |= wanted;
    relay->flowing = wanted;
    settle_credit(relay);
}

static void answer(HttpExchange *exchange, HttpStatus status, const char *content_type, Str body)
{
    Relay *relay = CONTAINER_OF(exchange, Relay, exchange);
    Buffer message = message_write(relayed_answer_message, &(RelayedAnswer){status, str_of(content_type),
                                                                            exchange->answer_headers, body});
    rpc_finish(&relay->stream, MESSAGE_HTTP_ANSWER, buffer_str(&message));
    buffer_free(&message);
    id_map_remove(&relay->relays->open, (uintptr_t)relay);
    arena_free(&exchange->arena);
    free(relay);
}

static void on_received(RpcStream *stream, Message message)
{
    Relay *relay = CONTAINER_OF(stream, Relay, stream);
    relay->owed += message.body.length;
    if (message.type == MESSAGE_END || message.body.length > 0)
        http_give_body(&relay->exchange, message.body);
    settle_credit(relay);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    http_lose_body(&CONTAINER_OF(stream, Relay, stream)->exchange);
}

void relays_accept(Relays *relays, Channel *channel, uint64_t backend, Str body)
{
    static const StreamEvents EVENTS = {.received = on_received, .broken = on_broken};
    static const HttpCarrier CARRIER = {answer, flow};
    Relay *relay = heap_new(sizeof *relay);
    HttpExchange *exchange = &relay->exchange;
    *relay = (Relay){.relays = relays, .exchange = {.owner = relays->owner, .carrier = &CARRIER}};
    id_map_put(&relays->open, (uintptr_t)relay, relay);
    rpc_accept(&relay->stream, channel, &EVENTS);
    Error err;
    Status status = message_read(body, relayed_request_message, &exchange->arena, exchange, &err);
    if (backend)
        exchange->backend = backend;
    if (status != OK)
        http_answer_text(exchange, HTTP_BAD_REQUEST, err.message);
    else if (http_find_route(exchange, relays->routes))
        exchange->route->handle(exchange);
}

static bool none_open(void *context)
{
    return ((const Relays *)context)->open.count == 0;
}

void relays_stop(Relays *relays)
{
    size_t cursor = 0;
    for (Relay *relay; (relay = id_map_next(&relays->open, &cursor));)
        http_lose_body(&relay->exchange);
    loop_run_until(relays->loop, none_open, relays);
    id_map_free(&relays->open);
}
