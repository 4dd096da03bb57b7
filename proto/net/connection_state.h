/* proto/net/connection_state.h: the inside of a Connection, for this folder. On the loop. */
#pragma once
#include "proto/net/socket.h"
#include "proto/net/tls_stream.h"

enum { READ_BYTES_MAX = 256 << 10 };

/* Output goes through TLS and to the socket in pieces of this size, while it is still in the cache. */
enum { WRITE_PIECE_BYTES = 128 << 10 };

typedef enum { CONNECTING, OPEN, FLUSHING, DEAD } ConnectionState;

struct Connection {
    uv_tcp_t tcp;
    Loop *loop;
    const ConnectionEvents *events;
    void *owner;
    ConnectionState state;
    unsigned holds; /* the socket, a name lookup, a queued post: the last to go frees it */
    bool scheduled, paused, reading, offer_input, announced, owes_drained;
    Post service;
    Timer deadline, trim;

    bool resting; /* between two pieces of a bulk transfer */
    Post rested;
    size_t counted; /* as read, towards the next rest */
    bool withholds; /* the remaining input, until the rest is over */

    Buffer input, output, wire;
    size_t consumed;  /* of `input` */
    size_t encrypted; /* of `output` */
    Buffer sending;   /* what `write` is waiting to send */
    uv_write_t write;

    TlsStream *tls;
    bool input_encrypted; /* TLS has just begun, so what is left of `input` is still to be decrypted */

    uv_getaddrinfo_t lookup;
    uv_connect_t connect;
    Error reason;
};

static inline uv_stream_t *stream_of(Connection *connection)
{
    return (uv_stream_t *)&connection->tcp;
}

/* connection.c */
Connection *connection_new(Loop *loop);
void connection_release(Connection *connection);           /* one of its `holds` */
void connection_lose(Connection *connection, int failure); /* libuv's */
void connection_schedule(Connection *connection);          /* its service, at the end of the loop's turn */
void connection_set_reading(Connection *connection, bool reading);

/* pacing.c: how much the next read or encryption may take. Between pieces, the connection rests. */
size_t pace_read(const Connection *connection);
void pace_after_read(Connection *connection, size_t count, size_t allowed);
size_t pace_encryption(Connection *connection, size_t waiting);
