#include "fe/console/gate.h"
#include "fe/console/api.h"
#include "fe/console/json.h"
#include "fe/ensemble/freshness/freshness.h"
#include "proto/http/forwarder.h"

typedef struct {
    Reader reader;
    HttpExchange *exchange;
    HttpHandler *handle;
    bool lost;
} Visitor;

static void note_loss(void *visitor)
{
    ((Visitor *)visitor)->lost = true;
}

/* Loaders expect JSON. */
static void refuse(HttpExchange *exchange, const char *why)
{
    if (str_starts_with(exchange->path, STR("/api/")))
        http_answer_unavailable(exchange, why);
    else
        http_answer_text(exchange, HTTP_UNAVAILABLE, why);
}

static void on_passed(Reader *reader, const Error *doubt)
{
    Visitor *visitor = CONTAINER_OF(reader, Visitor, reader);
    http_watch_body(visitor->exchange, NULL, NULL);
    if (doubt || visitor->lost)
        refuse(visitor->exchange, doubt ? doubt->message : "The client is gone");
    else
        visitor->handle(visitor->exchange);
}

void serve_when_current(HttpExchange *exchange, HttpHandler *handle)
{
    static const HttpBodyEvents events = {.lost = note_loss}; /* no piece comes until it is asked for */
    Freshness *freshness = ((Console *)exchange->owner)->frontend->freshness;
    if (freshness_holds(freshness)) {
        handle(exchange);
        return;
    }
    Visitor *visitor = arena_new(&exchange->arena, Visitor);
    *visitor = (Visitor){.reader.done = on_passed, .exchange = exchange, .handle = handle};
    http_watch_body(exchange, &events, visitor);
    freshness_await(freshness, &visitor->reader);
}
