/* proto/http/exchange.h: one HTTP request and its answer, as a handler sees them. It came either to this
 * process's own port (server.h) or to another node's (relay.h). Everything here belongs to the loop. */
#pragma once
#include "proto/net/connection.h"
#include "sql/base/list.h"

typedef struct HttpExchange HttpExchange;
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
    HTTP_STATUS_END
} HttpStatus;

#define HTTP_JSON_TYPE "application/json"

typedef struct {
    Str name, value;
} HttpHeader;
typedef LIST(HttpHeader) HttpHeaders;

/* Never called from within a function of this header, nor after the answer. */
typedef struct {
    void (*piece)(void *reader, Str data); /* valid during the call; the last is empty */
    void (*lost)(
        void *reader); /* the client is gone. The exchange must still be answered, but not from within */
} HttpBodyEvents;

typedef struct {
    void (*answer)(HttpExchange *exchange, HttpStatus status, const char *content_type, Str body);
    void (*flow)(HttpExchange *exchange, bool wanted);
} HttpCarrier;

/* It lasts until it is answered, even if the client leaves. The handler of a PUT gets it as soon as its head
 * has arrived, and reads the body as a stream. Any other arrives whole. */
struct HttpExchange {
    const HttpRoute *route;
    void *owner; /* the server's */
    Arena arena;
    Str method;
    Str path, query; /* as sent */
    HttpHeaders headers;
    Str body;
    Endpoint peer;
    bool encrypted;
    uint64_t backend, proxy; /* if it is relayed: by which backend, and under what number there */
    uint8_t hops;            /* how many frontends have passed it on */

    const HttpCarrier *carrier;
    const HttpBodyEvents *body_events;
    void *reader;
    HttpHeaders answer_headers;
};

/* Answers, now or later. */
typedef void HttpHandler(HttpExchange *exchange);

struct HttpRoute {
    const char *method, *path; /* one route for a path, in which * is any one segment. GET serves HEAD too */
    HttpHandler *handle;
    const void *detail; /* for a handler that serves several routes */
};

/* Sets exchange->route, or else answers with a refusal. `routes` ends with one that has no path. */
bool http_find_route(HttpExchange *exchange, const HttpRoute *routes);

/* Each of these is empty if there is none. The last two are percent-decoded, and count segments from 0. */
Str http_header(const HttpExchange *exchange, const char *name);
Str http_cookie(const HttpExchange *exchange, Str name);
Str http_segment(HttpExchange *exchange, size_t index);
Str http_parameter(HttpExchange *exchange, const char *name);

/* False unless it has Basic credentials. */
bool http_credentials(HttpExchange *exchange, Str *user, Str *password);

/* Whether nobody else can read the exchange: it is encrypted, or has not left this machine. */
bool http_is_private(const HttpExchange *exchange);

/* For a PUT. Its body waits until http_flow wants it, which is also when a client that asked is told to
 * continue. A little more may come after it is no longer wanted. What is left at the answer is dropped. */
void http_watch_body(HttpExchange *exchange, const HttpBodyEvents *events, void *reader);
void http_flow(HttpExchange *exchange, bool wanted);

/* For a carrier: these call the body's events, if it is watched. */
void http_give_body(HttpExchange *exchange, Str piece);
void http_lose_body(HttpExchange *exchange);

/* Adds to the coming answer. `value` has no line breaks, and lasts until then. */
void http_add_header(HttpExchange *exchange, const char *name, Str value);

/* Each ends the exchange. The text is one line, and gets its line break here. The JSON is taken. */
void http_answer(HttpExchange *exchange, HttpStatus status, const char *content_type, Str body);
void http_answer_text(HttpExchange *exchange, HttpStatus status, const char *text);
struct json_t;
void http_answer_json(HttpExchange *exchange, HttpStatus status, struct json_t *value);

HttpHandler http_answer_ok; /* for health checks */
