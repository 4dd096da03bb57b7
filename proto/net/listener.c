#include "proto/net/socket.h"
#include "sql/base/log.h"
#include <stdlib.h>

struct Listener {
    uv_tcp_t tcp;
    Loop *loop;
    void (*accepted)(void *owner, Connection *connection);
    void *owner;
};

static void on_connection(uv_stream_t *server, int failure)
{
    Listener *listener = CONTAINER_OF(server, Listener, tcp);
    if (failure) {
        log_warning("cannot accept a connection: %s", uv_strerror(failure));
        return;
    }
    Connection *connection = connection_accept(listener->loop, server);
    if (connection)
        listener->accepted(listener->owner, connection);
}

static int bind_and_listen(Listener *listener, const char *host, uint16_t port)
{
    uv_getaddrinfo_t lookup;
    int failure = address_look_up(listener->loop, &lookup, host, port, NULL);
    if (failure)
        return failure;
    failure = uv_tcp_bind(&listener->tcp, address_preferred(lookup.addrinfo), 0);
    uv_freeaddrinfo(lookup.addrinfo);
    return failure ? failure : uv_listen((uv_stream_t *)&listener->tcp, SOMAXCONN, on_connection);
}

Status listener_open(Loop *loop, const char *host, uint16_t port,
                     void (*accepted)(void *owner, Connection *connection), void *owner, Listener **out,
                     Error *err)
{
    Listener *listener = heap_new(sizeof *listener);
    *listener = (Listener){.loop = loop, .accepted = accepted, .owner = owner};
    uv_tcp_init(loop_uv(loop), &listener->tcp);
    int failure = bind_and_listen(listener, host, port);
    if (failure) {
        listener_close(listener);
        return fail(err, ERR_IO, "cannot listen on %s:%u: %s", host, port, uv_strerror(failure));
    }
    *out = listener;
    return OK;
}

uint16_t listener_port(const Listener *listener)
{
    return address_of(&listener->tcp, uv_tcp_getsockname).port;
}

static void free_listener(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, Listener, tcp));
}

void listener_close(Listener *listener)
{
    if (listener)
        uv_close((uv_handle_t *)&listener->tcp, free_listener);
}
