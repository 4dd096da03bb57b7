/* The three ways in which a connection comes to be: dialled, accepted, or made as one of a pair. */
#include "proto/net/connection_state.h"

enum { KEEPALIVE_SECONDS = 60 };

static void set_open(Connection *connection)
{
    connection->state = OPEN;
    uv_tcp_nodelay(&connection->tcp, true);
    uv_tcp_keepalive(&connection->tcp, true, KEEPALIVE_SECONDS);
    connection_schedule(connection);
}

static void on_connect(uv_connect_t *connect, int failure)
{
    Connection *connection = CONTAINER_OF(connect, Connection, connect);
    if (failure)
        connection_lose(connection, failure);
    else if (connection->state == CONNECTING)
        set_open(connection);
}

static void start_connecting(Connection *connection, const struct sockaddr *address)
{
    int failure = uv_tcp_connect(&connection->connect, &connection->tcp, address, on_connect);
    if (failure)
        connection_lose(connection, failure);
}

static void on_lookup(uv_getaddrinfo_t *lookup, int failure, struct addrinfo *addresses)
{
    Connection *connection = CONTAINER_OF(lookup, Connection, lookup);
    if (failure)
        connection_lose(connection, failure);
    else if (connection->state == CONNECTING)
        start_connecting(connection, address_preferred(addresses));
    uv_freeaddrinfo(addresses);
    connection_release(connection);
}

Connection *connection_open(Loop *loop, const char *host, uint16_t port, const ConnectionEvents *events,
                            void *owner)
{
    Connection *connection = connection_new(loop);
    connection_own(connection, events, owner);
    timer_start(loop, &connection->deadline, HANDSHAKE_MICROS);
    struct sockaddr_in address;
    if (uv_ip4_addr(host, port, &address) == 0) { /* so that no slow lookup of a name can delay it */
        start_connecting(connection, (const struct sockaddr *)&address);
        return connection;
    }
    int failure = address_look_up(loop, &connection->lookup, host, port, on_lookup);
    if (failure)
        connection_lose(connection, failure);
    else
        connection->holds++;
    return connection;
}

Connection *connection_accept(Loop *loop, uv_stream_t *server)
{
    Connection *connection = connection_new(loop);
    if (uv_accept(server, stream_of(connection)) != 0) {
        connection_abort(connection);
        return NULL;
    }
    set_open(connection);
    return connection;
}

Status connection_pair(Loop *loop, Connection *ends[static 2], Error *err)
{
    uv_os_sock_t sockets[2];
    int failure = uv_socketpair(SOCK_STREAM, 0, sockets, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
    if (failure)
        return fail(err, ERR_IO, "cannot make a pair of sockets: %s", uv_strerror(failure));
    for (size_t i = 0; i < 2; i++) {
        ends[i] = connection_new(loop);
        uv_tcp_open(&ends[i]->tcp, sockets[i]);
        set_open(ends[i]);
    }
    return OK;
}
