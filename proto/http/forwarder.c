#include "proto/http/forwarder.h"
#include "proto/http/relay.h"
#include <jansson.h>

void http_answer_unavailable(HttpExchange *exchange, const char *message)
{
    http_answer_json(exchange, HTTP_UNAVAILABLE,
                     json_pack("{s:s, s:s}", "Status", "Fail", "Message", message));
}

/* The exchange is left to be answered. */
static HttpExchange *forwarder_close(Forwarder *forwarder)
{
    if (forwarder->closed)
        forwarder->closed(forwarder);
    timer_stop(forwarder->loop, &forwarder->closing);
    rpc_close(&forwarder->stream);
    buffer_free(&forwarder->waiting);
    return forwarder->exchange;
}

static void on_closing(Timer *timer)
{
    Forwarder *forwarder = CONTAINER_OF(timer, Forwarder, closing);
    http_answer_unavailable(forwarder_close(forwarder), forwarder->trouble.message);
}

void forwarder_drop_body(Forwarder *forwarder)
{
    forwarder->sink = NULL;
    if (forwarder->trouble.status != OK)
        timer_start(forwarder->loop, &forwarder->closing, 0);
}

static size_t send_text(Forwarder *forwarder, Str text)
{
    size_t size = MIN(text.length, rpc_credit(&forwarder->stream));
    if (size > 0)
        rpc_send_data(&forwarder->stream, MESSAGE_DATA, str_slice(text, 0, size));
    return size;
}

static void send_end(Forwarder *forwarder)
{
    rpc_send(&forwarder->stream, MESSAGE_END, (Str){0});
}

static size_t pass_on(Forwarder *forwarder, Str text)
{
    return forwarder->sink && text.length > 0 ? forwarder->sink->take(forwarder, text) : 0;
}

void forwarder_proceed(Forwarder *forwarder)
{
    size_t passed = pass_on(forwarder, buffer_str(&forwarder->waiting));
    if (passed > 0)
        buffer_drop_front(&forwarder->waiting, passed);
    http_flow(forwarder->exchange, forwarder->waiting.length == 0);
    if (forwarder->waiting.length > 0 || !forwarder->ends)
        return;
    forwarder->ends = false;
    if (forwarder->sink)
        forwarder->sink->end(forwarder);
}

static void on_piece(void *reader, Str data)
{
    Forwarder *forwarder = reader;
    size_t passed = forwarder->waiting.length == 0 ? pass_on(forwarder, data) : 0;
    buffer_append_str(&forwarder->waiting, str_slice(data, passed, data.length));
    forwarder->ends = data.length == 0;
    if (forwarder->ends || forwarder->waiting.length > 0)
        forwarder_proceed(forwarder);
}

static void on_lost(void *reader)
{
    Forwarder *forwarder = reader;
    rpc_close(&forwarder->stream);
    error_set(&forwarder->trouble, ERR_CANCELLED, "The request's body broke off");
    forwarder_drop_body(forwarder);
}

static void on_received(RpcStream *stream, Message message)
{
    Forwarder *forwarder = CONTAINER_OF(stream, Forwarder, stream);
    if (message.type == MESSAGE_HTTP_CONTINUE) {
        forwarder_proceed(forwarder);
        return;
    }
    if (message.type == MESSAGE_DONE && forwarder->refused) {
        forwarder->refused(forwarder);
        return;
    }
    HttpExchange *exchange = forwarder_close(forwarder);
    RelayedAnswer answer = {0};
    Outcome refusal = {0};
    if (message.type != MESSAGE_HTTP_ANSWER) {
        outcome_read(message, &exchange->arena, &refusal);
    } else if (message_read(message.body, relayed_answer_message, &exchange->arena, &answer,
                            &refusal.error) == OK) {
        exchange->answer_headers = answer.headers;
        http_answer(exchange, answer.status, answer.content_type.data, answer.body);
        return;
    }
    http_answer_unavailable(exchange, refusal.error.message);
}

static void on_credited(RpcStream *stream)
{
    forwarder_proceed(CONTAINER_OF(stream, Forwarder, stream));
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    Forwarder *forwarder = CONTAINER_OF(stream, Forwarder, stream);
    http_answer_unavailable(forwarder_close(forwarder), forwarder->breakage);
}

void forwarder_start(Forwarder *forwarder, Channel *channel)
{
    static const StreamEvents STREAM_EVENTS = {on_received, on_credited, on_broken};
    static const HttpBodyEvents BODY_EVENTS = {on_piece, on_lost};
    static const BodySink STREAM = {send_text, send_end};
    forwarder->sink = &STREAM;
    forwarder->closing.fire = on_closing;
    http_watch_body(forwarder->exchange, &BODY_EVENTS, forwarder);
    message_open(&forwarder->stream, channel, &STREAM_EVENTS, MESSAGE_HTTP_REQUEST, relayed_request_message,
                 forwarder->exchange);
}
