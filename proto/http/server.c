/* A connection goes round: head, body, handler, and then waits until the answer has been sent. The route is
 * chosen as soon as the head is in, so a request that will be refused never has its body read. */
#include "proto/http/server.h"
#include "sql/base/clock.h"
#include <llhttp.h>
#include <stdlib.h>

/* Sizes are as sent, so padding and chunk framing count. */
enum { HEAD_BYTES_MAX = 16 << 10, BODY_BYTES_MAX = 64 << 10, CLIENTS_MAX = 256, TLS_FIRST_BYTE = 0x16 };

/* To begin a request, to finish it, and to read the answer. */
#define PATIENCE_MICROS (10 * MICROS_PER_SECOND)

typedef enum { READING_HEAD, READING_BODY, HANDLING, SENDING } Phase;

typedef struct Client {
    HttpServer *server;
    struct Client *next, **link;
    Connection *connection; /* NULL once closed */
    bool has_spoken;
    Timer deadline; /* runs unless a handler has the exchange */

    Phase phase;
    llhttp_t parser;
    size_t allowance; /* bytes left to the head or the body */
    Buffer piece;     /* the target, header name, header value or body that is arriving */
    Str header_name;
    bool keep_alive;
    HttpExchange exchange;
    HttpHeaders answer_headers;
} Client;

struct HttpServer {
    HttpOptions options;
    Listener *listener;
    Client *first;
    size_t count;
};

/* ---- Reading a request ---- */

Str http_header(const HttpExchange *exchange, const char *name)
{
    FOR_EACH (header, exchange->headers)
        if (str_is(header->name, name))
            return header->value;
    return STR("");
}

Str http_cookie(const HttpExchange *exchange, Str name)
{
    for (Str rest = http_header(exchange, "Cookie"), pair, key; str_split(&rest, ';', &pair);)
        if (str_split(&pair, '=', &key) && str_equal(str_trim(key), name))
            return pair;
    return STR("");
}

bool http_is_private(const HttpExchange *exchange)
{
    Str host = str_of(exchange->peer.host);
    return exchange->encrypted || str_starts_with(host, STR("127.")) || str_is(host, "::1");
}

static int on_piece(llhttp_t *parser, const char *data, size_t length)
{
    buffer_append(&((Client *)parser->data)->piece, data, length);
    return HPE_OK;
}

static Str take_piece(Client *client)
{
    return buffer_finish(&client->piece, &client->exchange.arena);
}

static int on_begin(llhttp_t *parser)
{
    Client *client = parser->data;
    timer_start(client->server->options.loop, &client->deadline, PATIENCE_MICROS);
    return HPE_OK;
}

static int on_target(llhttp_t *parser)
{
    Client *client = parser->data;
    Str target = take_piece(client);
    str_split(&target, '?', &client->exchange.path);
    return HPE_OK;
}

static int on_header_name(llhttp_t *parser)
{
    Client *client = parser->data;
    if (client->phase == READING_HEAD)
        client->header_name = take_piece(client);
    return HPE_OK;
}

/* Headers that trail a chunked body are dropped. */
static int on_header_piece(llhttp_t *parser, const char *data, size_t length)
{
    return ((Client *)parser->data)->phase == READING_HEAD ? on_piece(parser, data, length) : HPE_OK;
}

static int on_header_value(llhttp_t *parser)
{
    Client *client = parser->data;
    if (client->phase == READING_HEAD)
        LIST_PUSH(&client->exchange.arena, &client->exchange.headers,
                  (HttpHeader){client->header_name, str_trim(take_piece(client))});
    return HPE_OK;
}

static int pause_parser(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

static void await_request(Client *client)
{
    static const llhttp_settings_t SETTINGS = {
        .on_message_begin = on_begin,
        .on_url = on_piece,
        .on_url_complete = on_target,
        .on_header_field = on_header_piece,
        .on_header_field_complete = on_header_name,
        .on_header_value = on_header_piece,
        .on_header_value_complete = on_header_value,
        .on_headers_complete = pause_parser,
        .on_body = on_piece,
        .on_message_complete = pause_parser,
    };
    llhttp_init(&client->parser, HTTP_REQUEST, &SETTINGS);
    client->parser.data = client;
    client->phase = READING_HEAD;
    client->allowance = HEAD_BYTES_MAX;
    client->keep_alive = false;
    timer_start(client->server->options.loop, &client->deadline, PATIENCE_MICROS);
}

static void refuse_size(Client *client)
{
    if (client->phase == READING_HEAD)
        http_answer_text(&client->exchange, HTTP_HEAD_TOO_LARGE, "The request's headers are over 16 KB");
    else
        http_answer_text(&client->exchange, HTTP_BODY_TOO_LARGE, "The request's body is over 64 KB");
}

static const HttpRoute *find_route(const HttpRoute *routes, Str path)
{
    for (const HttpRoute *route = routes; route->path; route++)
        if (str_equal(path, str_of(route->path)))
            return route;
    return NULL;
}

/* False if it has refused the request. */
static bool begin_body(Client *client)
{
    HttpExchange *exchange = &client->exchange;
    const llhttp_t *parser = &client->parser;
    const char *method = llhttp_method_name(parser->method == HTTP_HEAD ? HTTP_GET : parser->method);
    client->phase = READING_BODY;
    client->allowance = BODY_BYTES_MAX;
    exchange->route = find_route(client->server->options.routes, exchange->path);
    if (!exchange->route) {
        http_answer_text(exchange, HTTP_NOT_FOUND, "There is nothing at this path");
    } else if (strcmp(method, exchange->route->method) != 0) {
        http_add_header(exchange, "Allow", str_of(exchange->route->method));
        http_answer_text(exchange, HTTP_WRONG_METHOD, "This path takes another method");
    } else if (parser->content_length > BODY_BYTES_MAX) {
        refuse_size(client);
    } else {
        if (str_is(http_header(exchange, "Expect"), "100-continue"))
            connection_write(client->connection, STR("HTTP/1.1 100 Continue\r\n\r\n"));
        return true;
    }
    return false;
}

static void handle(Client *client)
{
    client->phase = HANDLING;
    client->keep_alive = llhttp_should_keep_alive(&client->parser);
    client->exchange.body = take_piece(client);
    timer_stop(client->server->options.loop, &client->deadline);
    connection_pause(client->connection);
    client->exchange.route->handle(&client->exchange);
}

/* Parses up to the end of the head or of the body, which it says by HPE_PAUSED. */
static llhttp_errno_t parse(Client *client, Str *input)
{
    size_t length = MIN(input->length, client->allowance);
    llhttp_resume(&client->parser);
    llhttp_errno_t outcome = llhttp_execute(&client->parser, input->data, length);
    if (outcome == HPE_PAUSED)
        length = (size_t)(llhttp_get_error_pos(&client->parser) - input->data);
    client->allowance -= length;
    *input = str_slice(*input, length, input->length);
    return outcome;
}

static size_t on_received(void *owner, Str input)
{
    Client *client = owner;
    TlsContext *tls = client->server->options.tls;
    bool begins_tls = !client->has_spoken && tls && input.data[0] == TLS_FIRST_BYTE;
    client->has_spoken = true;
    if (begins_tls) {
        client->exchange.encrypted = true;
        connection_start_tls(client->connection, tls, TLS_SERVER);
        return 0;
    }

    Str rest = input;
    llhttp_errno_t outcome = parse(client, &rest);
    if (outcome == HPE_PAUSED && client->phase == READING_HEAD) {
        if (!begin_body(client))
            return input.length;
        outcome = parse(client, &rest);
    }
    if (outcome == HPE_PAUSED)
        handle(client);
    else if (outcome != HPE_OK)
        http_answer_text(&client->exchange, HTTP_BAD_REQUEST, llhttp_get_error_reason(&client->parser));
    else if (client->allowance == 0)
        refuse_size(client);
    return input.length - rest.length;
}

/* ---- Answering ---- */

static const char *reason_phrase(HttpStatus status)
{
    static const char *const PHRASES[] = {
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
    return PHRASES[status];
}

void http_add_header(HttpExchange *exchange, const char *name, Str value)
{
    Client *client = CONTAINER_OF(exchange, Client, exchange);
    LIST_PUSH(&exchange->arena, &client->answer_headers, (HttpHeader){str_of(name), value});
}

static void write_answer(Client *client, HttpStatus status, const char *content_type, Str body)
{
    Buffer *out = connection_output(client->connection);
    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: %s\r\n"
                  "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                  status, reason_phrase(status), content_type, body.length,
                  client->keep_alive ? "keep-alive" : "close");
    FOR_EACH (header, client->answer_headers)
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
    buffer_free(&client->piece);
    arena_free(&client->exchange.arena);
    free(client);
}

void http_answer(HttpExchange *exchange, HttpStatus status, const char *content_type, Str body)
{
    Client *client = CONTAINER_OF(exchange, Client, exchange);
    if (!client->connection) {
        client_free(client);
        return;
    }
    write_answer(client, status, content_type, body);
    arena_free(&exchange->arena);
    exchange->headers = client->answer_headers = (HttpHeaders){0};
    client->phase = SENDING;
    timer_start(client->server->options.loop, &client->deadline, PATIENCE_MICROS);
    if (!client->keep_alive)
        connection_close(client->connection);
}

void http_answer_text(HttpExchange *exchange, HttpStatus status, const char *text)
{
    http_answer(exchange, status, "text/plain; charset=utf-8", str_format(&exchange->arena, "%s\n", text));
}

void http_answer_ok(HttpExchange *exchange)
{
    http_answer_text(exchange, HTTP_OK, "OK");
}

/* ---- Connections ---- */

static void on_drained(void *owner)
{
    Client *client = owner;
    if (client->phase == SENDING) {
        await_request(client);
        connection_resume(client->connection);
    }
}

static void on_closed(void *owner, const Error *reason)
{
    (void)reason;
    Client *client = owner;
    client->connection = NULL;
    if (client->phase != HANDLING)
        client_free(client);
}

static void on_deadline(Timer *timer)
{
    connection_abort(CONTAINER_OF(timer, Client, deadline)->connection);
}

/* Drops the client that has kept us waiting longest, so that idle ones cannot shut out a health check. */
static bool make_room(HttpServer *server)
{
    Client *slowest = NULL;
    for (Client *client = server->first; client; client = client->next)
        if (client->deadline.slot && (!slowest || client->deadline.due < slowest->deadline.due))
            slowest = client;
    if (slowest) {
        timer_stop(server->options.loop, &slowest->deadline);
        connection_abort(slowest->connection);
    }
    return slowest != NULL;
}

static void on_accepted(void *owner, Connection *connection)
{
    static const ConnectionEvents EVENTS = {
        .received = on_received, .drained = on_drained, .closed = on_closed};
    HttpServer *server = owner;
    if (server->count >= CLIENTS_MAX && !make_room(server)) {
        connection_abort(connection);
        return;
    }
    Client *client = heap_new(sizeof *client);
    *client = (Client){.server = server,
                       .next = server->first,
                       .link = &server->first,
                       .connection = connection,
                       .deadline.fire = on_deadline,
                       .exchange = {.owner = server->options.owner, .peer = connection_peer(connection)}};
    if (client->next)
        client->next->link = &client->next;
    server->first = client;
    server->count++;
    connection_own(connection, &EVENTS, client);
    await_request(client);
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
