/* proto/http/server.h: an HTTP/1.1 server, which speaks TLS on the same port to clients that begin with it.
 * A connection has one exchange at a time. Everything here belongs to the loop. */
#pragma once
#include "proto/net/connection.h"
#include "sql/base/list.h"

typedef struct HttpServer HttpServer;
typedef struct HttpRoute HttpRoute;

typedef enum {
    HTTP_OK = 200,
    HTTP_TEMPORARY_REDIRECT = 307,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_BODY_TOO_LARGE = 413,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_HEAD_TOO_LARGE = 431,
    HTTP_UNAVAILABLE = 503,
} HttpStatus;

typedef struct {
    Str name, value;
} HttpHeader;
typedef LIST(HttpHeader) HttpHeaders;

/* A request that has arrived whole. It lasts until it is answered, even if the client leaves. */
typedef struct {
    const HttpRoute *route;
    void *owner; /* the server's */
    Arena arena;
    Str path; /* as sent, without the query string */
    HttpHeaders headers;
    Str body;
    Endpoint peer;
    bool encrypted;
} HttpExchange;

/* Answers, now or later. */
typedef void HttpHandler(HttpExchange *exchange);

struct HttpRoute {
    const char *method, *path; /* one route for a path; GET serves HEAD too */
    HttpHandler *handle;
    const void *detail; /* for a handler that serves several routes */
};

typedef struct {
    Loop *loop;
    const char *host;
    uint16_t port;
    TlsContext *tls;         /* NULL for plain HTTP alone */
    const HttpRoute *routes; /* ended by one without a path */
    void *owner;
} HttpOptions;

/* Fails with ERR_IO if the port is taken. */
MUST_USE Status http_start(const HttpOptions *options, HttpServer **out, Error *err);

/* Closes the port and serves the loop until every handler has answered. NULL is fine. */
void http_stop(HttpServer *server);

Str http_header(const HttpExchange *exchange, const char *name); /* empty if there is none */
Str http_cookie(const HttpExchange *exchange, Str name);

/* Whether nobody else can read the exchange: it is encrypted, or has not left this machine. */
bool http_is_private(const HttpExchange *exchange);

/* Adds to the coming answer. `value` has no line breaks, and lasts until then. */
void http_add_header(HttpExchange *exchange, const char *name, Str value);

/* Either ends the exchange. The text is one line, and gets its line break here. */
void http_answer(HttpExchange *exchange, HttpStatus status, const char *content_type, Str body);
void http_answer_text(HttpExchange *exchange, HttpStatus status, const char *text);

HttpHandler http_answer_ok; /* for health checks */
