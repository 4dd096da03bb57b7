/* proto/rpc/channel.h: a long-lived connection between two nodes, carrying any number of streams of
 * messages. README.md has the wire format. All on the loop's thread, and no callback is ever made from
 * within one of these calls. */
#pragma once
#include "proto/net/connection.h"

enum { RPC_VERSION = 5 };

#define RPC_MESSAGE_MAX GIB
#define RPC_WINDOW (1 * MIB) /* the credit that each side of a stream starts with */

/* A channel sends something at least once a tick, and gives up on a peer that is silent for this many. */
#define RPC_TICK_MICROS INT64_C(250000)
enum { RPC_SILENT_TICKS_MAX = 9 };

typedef struct Channel Channel;
typedef struct RpcStream RpcStream;

typedef struct {
    uint8_t type;
    Str body; /* valid during the call */
} Message;

typedef struct {
    /* The stream is already closed if this is the peer's last message. Optional if none may come. */
    void (*received)(RpcStream *stream, Message message);

    /* Optional: the peer has granted more credit. */
    void (*credited)(RpcStream *stream);

    /* Optional: closed without a last message, by the peer or with the channel. The status is
     * ERR_UNAVAILABLE. */
    void (*broken)(RpcStream *stream, const Error *reason);
} StreamEvents;

/* Its owner embeds it, and may free it whenever it is closed, even within an event. A zeroed stream is
 * closed. Either side closes it for both; on a closed stream every call but opening does nothing. */
struct RpcStream {
    Channel *channel; /* NULL once closed */
    const StreamEvents *events;
    uint64_t id;
    int64_t credit, peer_credit;
    size_t ungranted; /* consumed, but not yet worth a frame */
    uint8_t type;     /* of the message with which the peer opened it, if it did */
};

typedef struct {
    /* The peer has opened a stream with `message`. It is closed again unless this calls rpc_accept. */
    void (*opened)(void *owner, Channel *channel, Message message);

    /* The last callback, after every stream is broken; the channel is freed when it returns. */
    void (*closed)(void *owner, Channel *channel, const Error *reason);
} ChannelEvents;

/* Streams may be opened at once; they break if the connection fails. */
Channel *channel_connect(Loop *loop, TlsContext *tls, const char *host, uint16_t port,
                         const ChannelEvents *events, void *owner);
Channel *channel_accept(Loop *loop, TlsContext *tls, Connection *connection, const ChannelEvents *events,
                        void *owner);

/* Gives it to another owner, even within an event. */
void channel_own(Channel *channel, const ChannelEvents *events, void *owner);

/* Drops what is unsent. Only `broken` and `closed` follow. It may be repeated until they do. */
void channel_close(Channel *channel);

/* Closes the streams that the peer has opened with these types. It alone calls back: `broken`, for each. */
void channel_break_streams(Channel *channel, bool (*is_chosen)(uint8_t type), const char *why);

bool channel_has_answered(const Channel *channel);
bool channel_is_closing(const Channel *channel);

void rpc_open(RpcStream *stream, Channel *channel, const StreamEvents *events, uint8_t type, Str body);
void rpc_accept(RpcStream *stream, Channel *channel, const StreamEvents *events); /* within `opened` */

/* For messages whose number is bounded by other means: they need no credit. */
void rpc_send(RpcStream *stream, uint8_t type, Str body);

/* Needs some credit, and may overdraw it. */
void rpc_send_data(RpcStream *stream, uint8_t type, Str body);

/* Lets the peer send this much more data: what was consumed, or extra to widen the window. */
void rpc_grant(RpcStream *stream, size_t bytes);

void rpc_finish(RpcStream *stream, uint8_t type, Str body); /* closes it with a last message */
void rpc_close(RpcStream *stream);

static inline bool rpc_is_open(const RpcStream *stream)
{
    return stream->channel;
}

static inline size_t rpc_credit(const RpcStream *stream)
{
    return stream->channel && stream->credit > 0 ? (size_t)stream->credit : 0;
}
