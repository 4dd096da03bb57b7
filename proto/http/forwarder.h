/* proto/http/forwarder.h: passes an exchange on to a frontend, its body under back-pressure, and gives it
 * that frontend's answer. The other end is relay.h. On the loop. */
#pragma once
#include "proto/http/exchange.h"
#include "proto/rpc/channel.h"

typedef struct Forwarder Forwarder;

/* Where a body goes. */
typedef struct {
    size_t (*take)(Forwarder *forwarder, Str text); /* returns how much there was room for */
    void (*end)(Forwarder *forwarder);
} BodySink;

/* Its owner embeds it in the exchange's arena, zeroed but for the first few fields. */
struct Forwarder {
    Loop *loop;
    HttpExchange *exchange;
    const char *breakage;                  /* what the client is told if the frontend is lost */
    void (*closed)(Forwarder *forwarder);  /* optional: just before the exchange is answered */
    void (*refused)(Forwarder *forwarder); /* optional: in place of an answer, if nothing was done or read */

    const BodySink *sink; /* the stream, unless the owner diverts the body */
    RpcStream stream;
    Buffer waiting; /* for room in the sink */
    bool ends;      /* after that */
    Error trouble;
    Timer closing; /* with that trouble */
};

void forwarder_start(Forwarder *forwarder, Channel *channel);
void forwarder_proceed(Forwarder *forwarder); /* the sink has more room */

/* The rest of the body goes nowhere, and the exchange is soon answered with the `trouble`, if that is set. */
void forwarder_drop_body(Forwarder *forwarder);

/* Status 503, in the form that loaders expect. */
void http_answer_unavailable(HttpExchange *exchange, const char *message);
