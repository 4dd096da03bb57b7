/* Accepts connections, writes their answers and ends them. */
#include "proto/http/server_state.h"
#include <stdlib.h>

/* Besides those whose request is with a handler, which sets its own limit. */
enum { WAITING_CLIENTS_MAX = 1024 };

/* Many clients read no answer until they have sent the whole body, so one that is not wanted is still read:
 * for this long at most. A client that was waiting to be told to continue has a moment to show that it sends
 * anyway. */
#define DRAINING_MICROS (600 * MICROS_PER_SECOND)
#define UNINVITED_MICROS MICROS_PER_SECOND

/* ---- Answering ---- */

static const char *reason_phrase(HttpStatus status)
{
    static const char *const PHRASES[HTTP_STATUS_END] = {
        [HTTP_OK] = "OK",
        [HTTP_TEMPORARY_REDIRECT] = "Temporary Redirect",
        [HTTP_BAD_REQUEST] = "Bad Request",
        [HTTP_UNAUTHORIZED] = "Unauthorized",
        [HTTP_FORBIDDEN] = "Forbidden",
        [HTTP_NOT_FOUND] = "Not Found",
        [HTTP_WRONG_METHOD] = "Method Not Allowed",
        [HTTP_BODY_TOO_LARGE] = "Content Too Large",
        [HTTP_TOO_MANY_REQUESTS] = "Too Many Requests",
        [HTTP_HEAD_TOO_LARGE] = "Request Header Fields Too Large",
        [HTTP_UNAVAILABLE] = "Service Unavailable",
    };
    return PHRASES[status] ? PHRASES[status] : "";
}

static void write_answer(Client *client, HttpStatus status, const char *content_type, Str body)
{
    Buffer *out = connection_output(client->connection);
    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: %s\r\n"
                  "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                  status, reason_phrase(status), content_type, body.length,
                  client->keep_alive ? "keep-alive" : "close");
    FOR_EACH (header, client->exchange.answer_headers)
        buffer_printf(out, "%.*s: %.*s\r\n", STR_ARG(header->name), STR_ARG(header->value));
    buffer_append_str(out, STR("\r\n"));
    if (client->parser.method != HTTP_HEAD)
        buffer_append_str(out, body);
}

static void client_free(Client *client)
{
    *client->link = client->next;
    if (client->next)
        client->next->link = client->link;
    client->server->count--;
    timer_stop(client->server->options.loop, &client->deadline);
    timer_stop(client->server->options.loop, &client->empty_body);
    buffer_free(&client->piece);
    arena_free(&client->exchange.arena);
    free(client);
}

static void answer(HttpExchange *exchange, HttpStatus status, const char *content_type, Str body)
{
    Client *client = CONTAINER_OF(exchange, Client, exchange);
    if (!client->connection) {
        client_free(client);
        return;
    }
    write_answer(client, status, content_type, body);
    arena_free(&exchange->arena);
    exchange->headers = exchange->answer_headers = (HttpHeaders){0};
    Loop *loop = client->server->options.loop;
    client->phase = client->phase == STREAMING ? DRAINING : SENDING;
    timer_stop(loop, &client->empty_body);
    timer_start(loop, &client->deadline,
                client->phase == DRAINING && client->awaits_continue ? UNINVITED_MICROS : PATIENCE_MICROS);
    if (client->phase == DRAINING) {
        client->drain_until = clock_monotonic() + DRAINING_MICROS;
        connection_resume(client->connection);
    } else if (!client->keep_alive) {
        connection_close(client->connection);
    }
}

/* ---- Connections ---- */

static void on_drained(void *owner)
{
    Client *client = owner;
    if (client->phase == SENDING) {
        http_client_await_request(client);
        connection_resume(client->connection);
    }
}

static void on_closed(void *owner, const Error *reason)
{
    (void)reason;
    Client *client = owner;
    client->connection = NULL;
    if (client->phase == STREAMING || client->phase == HANDLING) {
        client->phase = HANDLING;
        http_lose_body(&client->exchange);
    } else {
        client_free(client);
    }
}

static void on_deadline(Timer *timer)
{
    connection_abort(CONTAINER_OF(timer, Client, deadline)->connection);
}

/* Drops the client that has kept us waiting longest, so that idle ones cannot shut out a health check. */
static void make_room(HttpServer *server)
{
    Client *slowest = NULL;
    size_t waiting = 0;
    for (Client *client = server->first; client; client = client->next) {
        waiting += timer_is_running(&client->deadline);
        if (timer_is_running(&client->deadline) && (!slowest || client->deadline.due < slowest->deadline.due))
            slowest = client;
    }
    if (slowest && waiting >= WAITING_CLIENTS_MAX) {
        timer_stop(server->options.loop, &slowest->deadline);
        connection_abort(slowest->connection);
    }
}

static void on_accepted(void *owner, Connection *connection)
{
    static const ConnectionEvents EVENTS = {
        .received = http_client_receive, .drained = on_drained, .closed = on_closed};
    static const HttpCarrier CARRIER = {answer, http_client_flow};
    HttpServer *server = owner;
    if (server->count >= WAITING_CLIENTS_MAX)
        make_room(server);
    Client *client = heap_new(sizeof *client);
    *client = (Client){.server = server,
                       .next = server->first,
                       .link = &server->first,
                       .connection = connection,
                       .deadline.fire = on_deadline,
                       .empty_body.fire = http_client_end_empty_body,
                       .exchange = {.owner = server->options.owner,
                                    .peer = connection_peer(connection),
                                    .carrier = &CARRIER}};
    if (client->next)
        client->next->link = &client->next;
    server->first = client;
    server->count++;
    connection_own(connection, &EVENTS, client);
    http_client_await_request(client);
}

void http_adopt(HttpServer *server, Connection *connection)
{
    on_accepted(server, connection);
}

Status http_start(const HttpOptions *options, HttpServer **out, Error *err)
{
    HttpServer *server = heap_new(sizeof *server);
    server->options = *options;
    Status status = listener_open(options->loop, options->host, options->port, on_accepted, server,
                                  &server->listener, err);
    if (status == OK)
        *out = server;
    else
        free(server);
    return status;
}

static bool has_no_clients(void *context)
{
    return ((const HttpServer *)context)->count == 0;
}

void http_stop(HttpServer *server)
{
    if (!server)
        return;
    listener_close(server->listener);
    for (Client *client = server->first; client; client = client->next)
        if (client->connection)
            connection_abort(client->connection);
    loop_run_until(server->options.loop, has_no_clients, server);
    free(server);
}
