#include "proto/rpc/call.h"

static void on_received(RpcStream *stream, Message message)
{
    RpcCall *call = CONTAINER_OF(stream, RpcCall, stream);
    Arena scratch = {0};
    Outcome outcome;
    outcome_read(message, call->arena ? call->arena : &scratch, &outcome);
    rpc_close(stream);
    call->answered = true;
    call->ended(call, &outcome);
    arena_free(&scratch);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    RpcCall *call = CONTAINER_OF(stream, RpcCall, stream);
    call->ended(call, &(Outcome){.error = *reason});
}

void call_start(RpcCall *call, Channel *channel, MessageType type, MessageCodec *codec, const void *order)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    call->answered = false;
    message_open(&call->stream, channel, &events, type, codec, order);
}
