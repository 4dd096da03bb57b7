#include "fe/auth/root.h"
#include "fe/console/api.h"
#include "fe/console/gate.h"
#include "fe/console/metrics.h"
#include "fe/ensemble/colleagues/colleagues.h"
#include "fe/membership/membership.h"
#include "fe/session/activity.h"
#include "proto/http/load_routes.h"
#include <stdlib.h>

/* Nothing inline and nothing from elsewhere, and the browser refuses to parse any string as markup. */
#define CONTENT_POLICY                                                                              \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

#define SCRIPT_TYPE "text/javascript; charset=utf-8"

/* The assembler copies the file in, as a C string. */
#define EMBED(symbol, file)                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"fe/console/assets/" file \
            "\"\n.byte 0\n.popsection");                                           \
    extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(console_page, "index.html");
EMBED(console_script, "console.js");
EMBED(console_elements, "elements.js");
EMBED(console_profile, "profile.js");
EMBED(console_workloads, "workloads.js");
EMBED(console_style, "console.css");
EMBED(console_icon, "icon.svg");

typedef struct {
    const char *type, *text;
} Asset;

/* Before the page can ask for a password. */
static void redirect_to_tls(HttpExchange *exchange)
{
    Str host = http_header(exchange, "Host");
    http_add_header(exchange, "Location", str_format(&exchange->arena, "https://%.*s/", STR_ARG(host)));
    http_answer_text(exchange, HTTP_TEMPORARY_REDIRECT,
                     "From another machine the console needs https, on this port");
}

static void serve_asset(HttpExchange *exchange)
{
    if (!api_is_allowed(exchange)) {
        redirect_to_tls(exchange);
        return;
    }
    const Asset *asset = exchange->route->detail;
    http_add_header(exchange, "Content-Security-Policy", STR(CONTENT_POLICY));
    http_answer(exchange, HTTP_OK, asset->type, str_of(asset->text));
}

/* It does not wait for backends, which may be reaching the frontend through whatever is asking. */
static void serve_readiness(HttpExchange *exchange)
{
    const Console *console = exchange->owner;
    if (sessions_are_held(console->frontend->sessions) || !root_exists(console->frontend))
        http_answer_text(exchange, HTTP_UNAVAILABLE, "Starting");
    else
        http_answer_ok(exchange);
}

static void serve_metrics(HttpExchange *exchange)
{
    const Console *console = exchange->owner;
    http_answer(exchange, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                metrics_text(console->frontend, &exchange->arena));
}

typedef struct {
    HttpHandler *handle;
} Gated;

static void serve_gated(HttpExchange *exchange)
{
    serve_when_current(exchange, ((const Gated *)exchange->route->detail)->handle);
}

static const HttpRoute ROUTES[] = {
    {"GET", "/health", http_answer_ok, NULL},
    {"GET", "/ready", serve_gated, &(const Gated){serve_readiness}},
    {"GET", "/metrics", serve_metrics, NULL},
    {"GET", "/", serve_asset, &(const Asset){"text/html; charset=utf-8", console_page}},
    {"GET", "/console.js", serve_asset, &(const Asset){SCRIPT_TYPE, console_script}},
    {"GET", "/elements.js", serve_asset, &(const Asset){SCRIPT_TYPE, console_elements}},
    {"GET", "/profile.js", serve_asset, &(const Asset){SCRIPT_TYPE, console_profile}},
    {"GET", "/workloads.js", serve_asset, &(const Asset){SCRIPT_TYPE, console_workloads}},
    {"GET", "/console.css", serve_asset, &(const Asset){"text/css; charset=utf-8", console_style}},
    {"GET", "/icon.svg", serve_asset, &(const Asset){"image/svg+xml", console_icon}},
    {"POST", "/console/login", serve_gated, &(const Gated){api_login}},
    {"GET", "/console/session", serve_gated, &(const Gated){api_session}},
    {"POST", "/console/logout", api_logout, NULL},
    {"POST", "/console/overview", serve_gated, &(const Gated){api_overview}},
    {"POST", "/console/kill", serve_gated, &(const Gated){api_kill}},
    {"POST", "/console/profile", serve_gated, &(const Gated){api_profile}},
    {"GET", "/api/file_cache", serve_file_cache, NULL},
    LOAD_ROUTES(serve_load_call),
    {0},
};

static Status accept_referral(void *relays, const ColleagueCall *call, Error *err)
{
    (void)err;
    relays_accept(relays, call->channel, 0, call->body);
    return OK;
}

Status console_start(Frontend *frontend, Console **out, Error *err)
{
    Console *console = heap_new(sizeof *console);
    console->frontend = frontend;
    HttpOptions options = {.loop = frontend->loop,
                           .host = frontend->options.host,
                           .port = frontend->options.http_port,
                           .tls = frontend->tls,
                           .routes = ROUTES,
                           .owner = console};
    if (http_start(&options, &console->server, err) != OK) {
        free(console);
        return err->status;
    }
    console->relays = (Relays){.loop = frontend->loop, .routes = ROUTES, .owner = console};
    membership_relay_to(frontend->membership, &console->relays);
    colleagues_serve(frontend->colleagues, MESSAGE_HTTP_REQUEST, accept_referral, &console->relays);
    *out = console;
    return OK;
}

void console_stop(Console *console)
{
    if (!console)
        return;
    membership_relay_to(console->frontend->membership, NULL);
    colleagues_serve(console->frontend->colleagues, MESSAGE_HTTP_REQUEST, NULL, NULL);
    http_stop(console->server);
    relays_stop(&console->relays);
    ingest_free(&console->ingest);
    logins_free(&console->logins);
    free(console);
}
