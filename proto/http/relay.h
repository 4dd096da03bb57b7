/* proto/http/relay.h: requests that came to a backend's port or a follower's, and that a frontend answers.
 * Each is one RPC stream. This is what the two say, and the answering end; the other is forwarder.h. On the
 * loop. */
#pragma once
#include "proto/http/exchange.h"
#include "proto/rpc/messages.h"
#include "sql/base/id_map.h"

typedef struct {
    HttpStatus status;
    Str content_type;
    HttpHeaders headers;
    Str body;
} RelayedAnswer;

MessageCodec relayed_request_message; /* the head of an HttpExchange */
MessageCodec relayed_answer_message;

/* Zeroed but for the first three fields, which are as in HttpOptions. */
typedef struct Relays {
    Loop *loop;
    const HttpRoute *routes;
    void *owner;
    IdMap open; /* by address in memory */
} Relays;

/* Within a channel's `opened`, for MESSAGE_HTTP_REQUEST. `backend` is 0 if a frontend has sent it. */
void relays_accept(Relays *relays, Channel *channel, uint64_t backend, Str body);

/* Serves the loop until every handler has answered. No more may be accepted. */
void relays_stop(Relays *relays);
