/* proto/rpc/call.h: an order on a stream of its own, which one DONE answers. On the loop. */
#pragma once
#include "proto/rpc/messages.h"

/* Its owner embeds it, and sets the first two fields. It may be freed or started again whenever it is not
 * out, even within `ended`. */
typedef struct RpcCall {
    /* Once for each start, and never from within that. If the stream broke, the outcome has only the
     * reason. */
    void (*ended)(struct RpcCall *call, const Outcome *outcome);
    Arena *arena; /* for what the outcome points to; with NULL, that lasts only during `ended` */

    bool answered; /* for `ended`: false if the stream broke */
    RpcStream stream;
} RpcCall;

void call_start(RpcCall *call, Channel *channel, MessageType type, MessageCodec *codec, const void *order);

/* The peer drops the order, and `ended` is not called. One that is not out is fine. */
static inline void call_cancel(RpcCall *call)
{
    rpc_close(&call->stream);
}

static inline bool call_is_out(const RpcCall *call)
{
    return rpc_is_open(&call->stream);
}
