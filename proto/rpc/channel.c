#include "proto/rpc/channel.h"
#include "proto/rpc/ring.h"
#include "sql/base/id_map.h"
#include "sql/base/ids.h"
#include <stdlib.h>

typedef enum {
    FRAME_HELLO, /* `number` is the sender's RPC_VERSION */
    FRAME_PING,
    FRAME_OPEN,
    FRAME_MESSAGE,
    FRAME_DATA,
    FRAME_LAST,
    FRAME_CREDIT, /* `number` is the bytes granted */
    FRAME_CLOSE,
    FRAME_RING, /* the body is a RingAddress */
    FRAME_KIND_COUNT
} FrameKind;

typedef struct {
    uint64_t stream;
    uint32_t number; /* the length of the body, in frames that have one */
    uint8_t kind, type;
    RingSlot slot; /* of the body in the sender's ring; 0 if it follows */
} Frame;
static_assert(sizeof(Frame) == 16 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "frames are sent as they lie");

#define GRANT_MIN (RPC_WINDOW / 4)

/* A ring is for bodies of the first size and more, once they have come to the second. */
enum { LARGE_BODY_BYTES = 2 << 10, RING_WORTH_BYTES = 1 << 20 };

struct Channel {
    Loop *loop;
    Connection *connection;
    const ChannelEvents *events;
    void *owner;
    IdMap streams;
    uint64_t next_stream; /* odd on the side that connected, even on the other */
    uint64_t opening;     /* the peer's new stream, until it is accepted */
    uint8_t opening_type;
    Ring *outbound, *inbound;
    size_t large_bytes;
    Timer tick;
    unsigned silent_ticks;
    bool sent; /* in this tick */
    bool greeted, closing;
    Error fault; /* why this side hung up */
};

static bool has_body(FrameKind kind)
{
    return (kind >= FRAME_OPEN && kind <= FRAME_LAST) || kind == FRAME_RING;
}

static void write_frame(Channel *channel, Frame frame, Str body)
{
    assert(body.length <= RPC_MESSAGE_MAX);
    if (has_body(frame.kind))
        frame.number = (uint32_t)body.length;
    if (channel->outbound && body.length >= LARGE_BODY_BYTES)
        frame.slot = ring_put(channel->outbound, body);
    buffer_append(connection_output(channel->connection), &frame, sizeof frame);
    if (!frame.slot)
        connection_write(channel->connection, body);
    channel->sent = true;
}

static void offer_ring_when_due(Channel *channel, size_t body_bytes)
{
    if (body_bytes < LARGE_BODY_BYTES || channel->large_bytes >= RING_WORTH_BYTES)
        return;
    channel->large_bytes += body_bytes;
    RingAddress address;
    if (channel->large_bytes >= RING_WORTH_BYTES && (channel->outbound = ring_make(&address)))
        write_frame(channel, (Frame){.kind = FRAME_RING}, (Str){(char *)&address, sizeof address});
}

static void write_on(RpcStream *stream, FrameKind kind, uint8_t type, Str body)
{
    if (!stream->channel)
        return;
    offer_ring_when_due(stream->channel, body.length);
    write_frame(stream->channel, (Frame){.stream = stream->id, .kind = kind, .type = type}, body);
}

static void attach(RpcStream *stream, Channel *channel, uint64_t id, const StreamEvents *events)
{
    assert(!rpc_is_open(stream));
    *stream = (RpcStream){channel, events, id, .credit = RPC_WINDOW, .peer_credit = RPC_WINDOW};
    id_map_put(&channel->streams, id, stream);
}

static void detach(RpcStream *stream)
{
    if (stream->channel)
        id_map_remove(&stream->channel->streams, stream->id);
    stream->channel = NULL;
}

static void break_stream(RpcStream *stream, const char *why)
{
    Error reason;
    error_set(&reason, ERR_UNAVAILABLE, "%s", why);
    detach(stream);
    if (stream->events->broken)
        stream->events->broken(stream, &reason);
}

static Status take_opening(Channel *channel, uint64_t id, Message message, Error *err)
{
    if (id == 0 || id % 2 == channel->next_stream % 2 || id_map_get(&channel->streams, id))
        return fail(err, ERR_PROTOCOL, "the peer opened a stream with an id that is not its to use");
    channel->opening = id;
    channel->opening_type = message.type;
    channel->events->opened(channel->owner, channel, message);
    if (channel->opening)
        write_frame(channel, (Frame){.stream = id, .kind = FRAME_CLOSE}, (Str){0});
    channel->opening = 0;
    return OK;
}

static Status take_stream_frame(RpcStream *stream, Frame frame, Message message, Error *err)
{
    if (has_body(frame.kind) && !stream->events->received)
        return fail(err, ERR_PROTOCOL, "the peer sent a message that was not expected");
    switch (frame.kind) {
    case FRAME_CREDIT:
        stream->credit += frame.number;
        if (stream->events->credited)
            stream->events->credited(stream);
        return OK;
    case FRAME_CLOSE:
        break_stream(stream, "the peer gave up");
        return OK;
    case FRAME_DATA:
        if (stream->peer_credit <= 0)
            return fail(err, ERR_PROTOCOL, "the peer sent data without credit");
        stream->peer_credit -= frame.number;
        break;
    case FRAME_LAST:
        detach(stream);
        break;
    default:
        break;
    }
    stream->events->received(stream, message);
    return OK;
}

static Status fail_malformed(Error *err)
{
    return fail(err, ERR_PROTOCOL, "the peer sent a malformed frame");
}

static Status check_frame(const Channel *channel, Frame frame, Error *err)
{
    if (frame.kind >= FRAME_KIND_COUNT || channel->greeted == (frame.kind == FRAME_HELLO))
        return fail_malformed(err);
    if (frame.kind == FRAME_HELLO && frame.number != RPC_VERSION)
        return fail(err, ERR_PROTOCOL,
                    "the peer speaks protocol version %" PRIu32 ", and this node version %d", frame.number,
                    RPC_VERSION);
    if (frame.number > RPC_MESSAGE_MAX)
        return fail(err, ERR_PROTOCOL, "the peer sent a frame of %" PRIu32 " bytes", frame.number);
    return OK;
}

static Status take_ring(Channel *channel, Str body, Error *err)
{
    RingAddress address;
    if (channel->inbound || body.length != sizeof address)
        return fail_malformed(err);
    memcpy(&address, body.data, sizeof address);
    channel->inbound = ring_find(address);
    return OK;
}

static Status deliver(Channel *channel, Frame frame, Str body, Error *err)
{
    Message message = {frame.type, body};
    if (frame.kind == FRAME_RING)
        return take_ring(channel, body, err);
    if (frame.kind == FRAME_OPEN)
        return take_opening(channel, frame.stream, message, err);

    /* A frame may cross this side's closing of its stream. */
    RpcStream *stream = frame.kind > FRAME_OPEN ? id_map_get(&channel->streams, frame.stream) : NULL;
    return stream ? take_stream_frame(stream, frame, message, err) : OK;
}

static Status deliver_from_ring(Channel *channel, Frame frame, Error *err)
{
    Str body;
    if (!channel->inbound || !ring_read(channel->inbound, frame.slot, frame.number, &body))
        return fail_malformed(err);
    TRY(deliver(channel, frame, body, err));
    ring_pass(channel->inbound, body);
    connection_count_as_read(channel->connection, body.length);
    return OK;
}

static Status take_frame(Channel *channel, Str input, size_t *consumed, Error *err)
{
    Frame frame;
    if (input.length < sizeof frame)
        return OK;
    memcpy(&frame, input.data, sizeof frame);
    TRY(check_frame(channel, frame, err));
    size_t size = sizeof frame + (has_body(frame.kind) && !frame.slot ? frame.number : 0);
    if (input.length < size)
        return OK;
    *consumed = size;
    channel->greeted = true;
    return frame.slot ? deliver_from_ring(channel, frame, err)
                      : deliver(channel, frame, str_slice(input, sizeof frame, size), err);
}

static size_t on_received(void *owner, Str input)
{
    Channel *channel = owner;
    size_t consumed = 0;
    channel->silent_ticks = 0;
    if (!channel->closing && take_frame(channel, input, &consumed, &channel->fault) != OK)
        channel_close(channel);
    return consumed;
}

static void on_closed(void *owner, const Error *reason)
{
    Channel *channel = owner;
    if (channel->fault.status == OK && reason->status != OK)
        channel->fault = *reason;
    else if (channel->fault.status == OK)
        error_set(&channel->fault, ERR_UNAVAILABLE, "the connection was closed");
    channel->closing = true;
    timer_stop(channel->loop, &channel->tick);

    size_t cursor = 0;
    for (RpcStream *stream; (stream = id_map_any(&channel->streams, &cursor));)
        break_stream(stream, channel->fault.message);
    channel->events->closed(channel->owner, channel, &channel->fault);
    id_map_free(&channel->streams);
    ring_free(channel->outbound);
    ring_free(channel->inbound);
    free(channel);
}

/* Counts ticks rather than time, so that a node that was itself frozen does not blame its peers. */
static void on_tick(Timer *timer)
{
    Channel *channel = CONTAINER_OF(timer, Channel, tick);
    if (++channel->silent_ticks > RPC_SILENT_TICKS_MAX) {
        error_set(&channel->fault, ERR_UNAVAILABLE, "no answer for %" PRId64 " seconds",
                  RPC_SILENT_TICKS_MAX * RPC_TICK_MICROS / 1000000);
        channel_close(channel);
        return;
    }
    if (!channel->sent)
        write_frame(channel, (Frame){.kind = FRAME_PING}, (Str){0});
    channel->sent = false;
    if (channel->outbound)
        ring_tend(channel->outbound);
    timer_start(channel->loop, timer, RPC_TICK_MICROS);
}

static const ConnectionEvents connection_events = {.received = on_received, .closed = on_closed};

static Channel *channel_new(Loop *loop, const ChannelEvents *events, void *owner)
{
    Channel *channel = heap_new(sizeof *channel);
    *channel = (Channel){.loop = loop, .events = events, .owner = owner, .tick.fire = on_tick};
    return channel;
}

static Channel *greet(Channel *channel, TlsContext *tls, TlsRole role)
{
    channel->next_stream = role == TLS_CLIENT ? 1 : 2;
    connection_start_tls(channel->connection, tls, role);
    write_frame(channel, (Frame){.kind = FRAME_HELLO, .number = RPC_VERSION}, (Str){0});
    timer_start(channel->loop, &channel->tick, RPC_TICK_MICROS);
    return channel;
}

Channel *channel_connect(Loop *loop, TlsContext *tls, const char *host, uint16_t port,
                         const ChannelEvents *events, void *owner)
{
    Channel *channel = channel_new(loop, events, owner);
    channel->connection = connection_open(loop, host, port, &connection_events, channel);
    return greet(channel, tls, TLS_CLIENT);
}

Channel *channel_accept(Loop *loop, TlsContext *tls, Connection *connection, const ChannelEvents *events,
                        void *owner)
{
    Channel *channel = channel_new(loop, events, owner);
    channel->connection = connection;
    connection_own(connection, &connection_events, channel);
    return greet(channel, tls, TLS_SERVER);
}

void channel_own(Channel *channel, const ChannelEvents *events, void *owner)
{
    channel->events = events;
    channel->owner = owner;
}

void channel_close(Channel *channel)
{
    if (channel->closing)
        return;
    channel->closing = true;
    timer_stop(channel->loop, &channel->tick);
    connection_abort(channel->connection);
}

void channel_break_streams(Channel *channel, bool (*is_chosen)(uint8_t type), const char *why)
{
    Arena arena = {0};
    Ids chosen = {0};
    size_t cursor = 0;
    for (const RpcStream *stream; (stream = id_map_next(&channel->streams, &cursor));)
        if (is_chosen(stream->type))
            LIST_PUSH(&arena, &chosen, stream->id);
    FOR_EACH (id, chosen) {
        RpcStream *stream = id_map_get(&channel->streams, *id); /* another's end may have closed it */
        if (stream) {
            write_on(stream, FRAME_CLOSE, 0, (Str){0});
            break_stream(stream, why);
        }
    }
    arena_free(&arena);
}

bool channel_has_answered(const Channel *channel)
{
    return channel->greeted;
}

bool channel_is_closing(const Channel *channel)
{
    return channel->closing;
}

void rpc_open(RpcStream *stream, Channel *channel, const StreamEvents *events, uint8_t type, Str body)
{
    attach(stream, channel, channel->next_stream, events);
    channel->next_stream += 2;
    write_on(stream, FRAME_OPEN, type, body);
}

void rpc_accept(RpcStream *stream, Channel *channel, const StreamEvents *events)
{
    assert(channel->opening);
    attach(stream, channel, channel->opening, events);
    stream->type = channel->opening_type;
    channel->opening = 0;
}

void rpc_send(RpcStream *stream, uint8_t type, Str body)
{
    write_on(stream, FRAME_MESSAGE, type, body);
}

void rpc_send_data(RpcStream *stream, uint8_t type, Str body)
{
    assert(!rpc_is_open(stream) || stream->credit > 0);
    stream->credit -= (int64_t)body.length;
    write_on(stream, FRAME_DATA, type, body);
}

void rpc_grant(RpcStream *stream, size_t bytes)
{
    stream->ungranted += bytes;
    while (stream->channel && stream->ungranted >= GRANT_MIN) {
        uint32_t granted = (uint32_t)MIN(stream->ungranted, RPC_MESSAGE_MAX);
        write_frame(stream->channel, (Frame){stream->id, granted, .kind = FRAME_CREDIT}, (Str){0});
        stream->peer_credit += granted;
        stream->ungranted -= granted;
    }
}

void rpc_finish(RpcStream *stream, uint8_t type, Str body)
{
    write_on(stream, FRAME_LAST, type, body);
    detach(stream);
}

void rpc_close(RpcStream *stream)
{
    write_on(stream, FRAME_CLOSE, 0, (Str){0});
    detach(stream);
}
