/* proto/net/connection.h: buffered TCP connections and their listeners. All on the loop's thread.
 * No callback is ever made from within one of these calls. */
#pragma once
#include "proto/net/loop.h"
#include "proto/net/tls.h"
#include "sql/base/buffer.h"

typedef struct Connection Connection;
typedef struct Listener Listener;

typedef struct {
    /* `input` is all that has arrived and was not yet consumed, valid during the call. Returns how much
     * it consumed; it is called again while that is above 0, and then when more arrives. The owner
     * bounds what it leaves, by closing or pausing. */
    size_t (*received)(void *owner, Str input);

    /* Optional: connected, and any TLS handshake is done. Writing need not wait for it. */
    void (*ready)(void *owner);

    /* Optional: the backlog has emptied. */
    void (*drained)(void *owner);

    /* The last callback, made exactly once; the connection is freed when it returns. reason->status is
     * OK if the owner closed it, ERR_HANDSHAKE if TLS was refused (a wrong token), else ERR_UNAVAILABLE. */
    void (*closed)(void *owner, const Error *reason);
} ConnectionEvents;

/* `accepted` must call connection_own or connection_abort. Fails with ERR_IO, naming the address. */
MUST_USE Status listener_open(Loop *loop, const char *host, uint16_t port,
                              void (*accepted)(void *owner, Connection *connection), void *owner,
                              Listener **out, Error *err);
uint16_t listener_port(const Listener *listener); /* the one chosen, if 0 was asked for */
void listener_close(Listener *listener);          /* NULL is fine */

/* Gives a connection to an owner, or to a new one. */
void connection_own(Connection *connection, const ConnectionEvents *events, void *owner);

/* `host` is an address or a name. Failure, or HANDSHAKE_MICROS without success, comes as `closed`. */
Connection *connection_open(Loop *loop, const char *host, uint16_t port, const ConnectionEvents *events,
                            void *owner);
#define HANDSHAKE_MICROS INT64_C(10000000)

/* Two ends within this process, each to be given an owner at once. */
MUST_USE Status connection_pair(Loop *loop, Connection *ends[static 2], Error *err);

/* What is written from now on is encrypted, and input not yet consumed is taken as TLS (from within
 * `received`: all but what that call consumes). The handshake has HANDSHAKE_MICROS to finish. */
void connection_start_tls(Connection *connection, TlsContext *context, TlsRole role);
const char *connection_cipher(const Connection *connection); /* NULL without TLS */

/* Append to this to write, until the next call or the end of the callback. Small writes go out together
 * at the end of the loop's turn. After an abort or a failure they are dropped. */
Buffer *connection_output(Connection *connection);
void connection_write(Connection *connection, Str data);

/* Bytes written that the kernel has not yet taken. A producer stops above its own limit, until `drained`. */
size_t connection_backlog(const Connection *connection);

/* While paused nothing is read or delivered, so the peer's closing goes unseen too. Resuming, paused
 * or not, offers the unconsumed input again. */
void connection_pause(Connection *connection);
void connection_resume(Connection *connection);
bool connection_is_reading(const Connection *connection); /* neither paused nor closing */

/* Within `received`, for bytes that the input only pointed to: they are paced as if they had been in it. */
void connection_count_as_read(Connection *connection, size_t count);

/* Only `closed` follows these, and both may be repeated until it does. Close first sends the backlog,
 * for up to HANDSHAKE_MICROS; abort drops it. */
void connection_close(Connection *connection);
void connection_abort(Connection *connection);

typedef struct {
    char host[48]; /* numeric */
    uint16_t port;
} Endpoint;
Endpoint connection_peer(const Connection *connection);

/* "host:port" or "[v6]:port". *host points into `text`. Any thread. Fails with ERR_INVALID. */
MUST_USE Status address_parse(Str text, Str *host, uint16_t *port, Error *err);

bool address_is_loopback(const char *numeric_host); /* any thread */
