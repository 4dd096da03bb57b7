/* proto/net/socket.h: what this folder's files share about libuv's sockets. */
#pragma once
#include "proto/net/connection.h"
#include <uv.h>

/* Blocks if `done` is NULL. Returns libuv's status. */
int address_look_up(Loop *loop, uv_getaddrinfo_t *lookup, const char *host, uint16_t port,
                    uv_getaddrinfo_cb done);

/* A name with both kinds of address is served and reached at its IPv4 one. */
const struct sockaddr *address_preferred(const struct addrinfo *addresses);

Endpoint address_of(const uv_tcp_t *tcp, int (*get_name)(const uv_tcp_t *, struct sockaddr *, int *));

Connection *connection_accept(Loop *loop, uv_stream_t *server); /* NULL if the peer has gone */
