/* Another site's page must not be able to act as the user. So the cookie is SameSite, every POST after the
 * login carries the login's token in a header, and the login itself must be JSON, which no form can send. */
#include "fe/console/api.h"
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/console/overview.h"
#include "fe/query/coordinator.h"
#include "fe/query/live_profile.h"
#include "fe/session/kill.h"
#include "proto/rpc/errand.h"
#include "sql/base/log.h"
#include <stdlib.h>

bool api_is_allowed(const HttpExchange *exchange)
{
    const Console *console = exchange->owner;
    return http_is_private(exchange) || exchange->hops > 0 || console->frontend->options.http_plain_passwords;
}

/* Takes `value`. */
static Str json_to_text(json_t *value, Arena *arena)
{
    char *dumped = json_dumps(value, JSON_COMPACT);
    Str text = str_copy(arena, str_of(dumped));
    free(dumped);
    json_decref(value);
    return text;
}

static Str text_argument(HttpExchange *exchange, const json_t *arguments, const char *key)
{
    const char *text = json_string_value(json_object_get(arguments, key));
    return str_copy(&exchange->arena, str_of(text ? text : ""));
}

/* These three answer with a refusal when they return NULL. */

static json_t *require_arguments(HttpExchange *exchange)
{
    bool is_json = str_starts_with(http_header(exchange, "Content-Type"), STR(HTTP_JSON_TYPE));
    json_t *arguments = is_json ? json_loadb(exchange->body.data, exchange->body.length, 0, NULL) : NULL;
    if (json_is_object(arguments))
        return arguments;
    json_decref(arguments);
    http_answer_text(exchange, HTTP_BAD_REQUEST, "The body must be a JSON object, sent as " HTTP_JSON_TYPE);
    return NULL;
}

/* Browsers share cookies among a host's ports, so the name keeps two clusters apart. */
static Str cookie_name(HttpExchange *exchange)
{
    const Console *console = exchange->owner;
    return str_format(&exchange->arena, "%sbulkhead-%u", exchange->encrypted ? "__Host-" : "",
                      console->frontend->options.http_port);
}

static Login *require_cookie(HttpExchange *exchange)
{
    Console *console = exchange->owner;
    const Snapshot *snapshot = catalog_snapshot(console->frontend->catalog);
    Login *login = logins_find(&console->logins, snapshot, http_cookie(exchange, cookie_name(exchange)));
    snapshot_release(snapshot);
    if (login && api_is_allowed(exchange))
        return login;
    http_answer_text(exchange, HTTP_UNAUTHORIZED, "Log in first");
    return NULL;
}

static Login *require_login(HttpExchange *exchange)
{
    Login *login = require_cookie(exchange);
    if (!login || login_has_csrf_token(login, http_header(exchange, "X-CSRF-Token")))
        return login;
    http_answer_text(exchange, HTTP_FORBIDDEN, "The X-CSRF-Token header is missing or wrong");
    return NULL;
}

/* The login may be closed before the exchange is answered. */
static AccountName viewer_of(const Login *login, Arena *arena)
{
    return (AccountName){str_copy(arena, login->name.user), str_copy(arena, login->name.host)};
}

/* ---- Logging in and out ---- */

static void set_cookie(HttpExchange *exchange, Str value)
{
    http_add_header(exchange, "Set-Cookie",
                    str_format(&exchange->arena, "%s=%.*s; Path=/; HttpOnly; SameSite=Strict%s%s",
                               cookie_name(exchange).data, STR_ARG(value),
                               exchange->encrypted ? "; Secure" : "", value.length ? "" : "; Max-Age=0"));
}

static void answer_session(HttpExchange *exchange, const Login *login)
{
    json_t *session = json_pack("{s:o, s:s#, s:s}", "user", json_of_text(login->name.user), "csrfToken",
                                login->csrf_token, LOGIN_SECRET_LENGTH, "version", BULKHEAD_VERSION);
    http_answer(exchange, HTTP_OK, HTTP_JSON_TYPE, json_to_text(session, &exchange->arena));
}

void api_login(HttpExchange *exchange)
{
    Console *console = exchange->owner;
    if (!api_is_allowed(exchange)) {
        http_answer_text(exchange, HTTP_FORBIDDEN,
                         "A password from another machine needs https, on this port");
        return;
    }
    json_t *arguments = require_arguments(exchange);
    if (!arguments)
        return;
    Str user = text_argument(exchange, arguments, "user");
    Str password = text_argument(exchange, arguments, "password");
    json_decref(arguments);

    const Snapshot *snapshot = catalog_snapshot(console->frontend->catalog);
    Login *login;
    Error err;
    Status status =
        logins_open(&console->logins, snapshot, user, password, str_of(exchange->peer.host), &login, &err);
    snapshot_release(snapshot);
    if (status != OK) {
        http_answer_text(exchange, status == ERR_USER_LIMIT ? HTTP_TOO_MANY_REQUESTS : HTTP_UNAUTHORIZED,
                         err.message);
        return;
    }
    if (sessions_check_reservation(console->frontend->sessions, login->name, (Str){0}, &err) != OK) {
        login_close(login);
        http_answer_text(exchange, HTTP_FORBIDDEN, err.message);
        return;
    }
    set_cookie(exchange, (Str){login->cookie, LOGIN_SECRET_LENGTH});
    answer_session(exchange, login);
}

void api_session(HttpExchange *exchange)
{
    const Login *login = require_cookie(exchange);
    if (login)
        answer_session(exchange, login);
}

void api_logout(HttpExchange *exchange)
{
    Login *login = require_login(exchange);
    if (!login)
        return;
    login_close(login);
    set_cookie(exchange, STR(""));
    http_answer(exchange, HTTP_OK, HTTP_JSON_TYPE, STR("{}"));
}

/* ---- Profiles ---- */

/* NULL unless it is still kept, and the login may see it. */
static const Profile *visible_profile(const Frontend *frontend, const Login *login, uint64_t id)
{
    const Profile *profile = profiles_find(&frontend->coordinator->profiles, id);
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    bool is_admin = access_is_admin(snapshot, login->name);
    snapshot_release(snapshot);
    return profile && (is_admin || profile->account_id == login->account_id) ? profile : NULL;
}

/* Newest first. */
static json_t *list_profiles(const Frontend *frontend, const Login *login)
{
    json_t *list = json_array();
    for (uint64_t age = 0; age < PROFILES_KEPT; age++) {
        const Profile *profile =
            visible_profile(frontend, login, frontend->coordinator->profiles.last_id - age);
        if (profile)
            json_array_append_new(list,
                                  json_pack("{s:I, s:o, s:o}", "id", (json_int_t)profile->id, "user",
                                            json_of_text(profile->user), "sql", json_of_text(profile->sql)));
    }
    return list;
}

static void answer_plan(HttpExchange *exchange, Str plan)
{
    http_answer(exchange, HTTP_OK, HTTP_JSON_TYPE,
                json_to_text(json_pack("{s:o}", "plan", json_of_text(plan)), &exchange->arena));
}

typedef struct {
    HttpExchange *exchange;
    LiveProfile live;
} Watcher;

static void answer_watcher(LiveProfile *live)
{
    HttpExchange *exchange = CONTAINER_OF(live, Watcher, live)->exchange;
    if (live->error.status == OK)
        answer_plan(exchange, live->plan);
    else
        http_answer_text(exchange, HTTP_NOT_FOUND, live->error.message);
}

static void watch_query(HttpExchange *exchange, const Login *login, uint64_t query)
{
    Arena *arena = &exchange->arena;
    Watcher *watcher = arena_new(arena, Watcher);
    *watcher = (Watcher){exchange,
                         {.frontend = ((Console *)exchange->owner)->frontend,
                          .viewer = viewer_of(login, arena),
                          .query = query,
                          .arena = arena,
                          .done = answer_watcher}};
    live_profile_start(&watcher->live);
}

/* That of a `query` that is running, or one that is kept under `id`. */
void api_profile(HttpExchange *exchange)
{
    const Login *login = require_login(exchange);
    json_t *arguments = login ? require_arguments(exchange) : NULL;
    if (!arguments)
        return;
    const Console *console = exchange->owner;
    uint64_t id = (uint64_t)json_integer_value(json_object_get(arguments, "id"));
    uint64_t query = (uint64_t)json_integer_value(json_object_get(arguments, "query"));
    json_decref(arguments);
    const Profile *profile = visible_profile(console->frontend, login, id);
    if (query)
        watch_query(exchange, login, query);
    else if (profile)
        answer_plan(exchange, profile->plan);
    else
        http_answer_text(exchange, HTTP_NOT_FOUND, "That profile is no longer kept, or is not yours");
}

/* ---- Watching and killing ---- */

typedef struct {
    Errand errand;
    HttpExchange *exchange;
    Overview overview;
    Str text;
} Survey;

static void survey_cluster(Errand *errand)
{
    Survey *survey = CONTAINER_OF(errand, Survey, errand);
    survey->text = json_to_text(overview_json(&survey->overview), survey->overview.arena);
    snapshot_release(survey->overview.snapshot);
}

static void answer_survey(Errand *errand)
{
    Survey *survey = CONTAINER_OF(errand, Survey, errand);
    http_answer(survey->exchange, HTTP_OK, HTTP_JSON_TYPE, survey->text);
}

void api_overview(HttpExchange *exchange)
{
    const Login *login = require_login(exchange);
    json_t *arguments = login ? require_arguments(exchange) : NULL;
    if (!arguments)
        return;
    Frontend *frontend = ((Console *)exchange->owner)->frontend;
    Arena *arena = &exchange->arena;
    ProcessFilter filter = overview_filter(login->name);
    Survey *survey = arena_new(arena, Survey);
    survey->exchange = exchange;
    survey->overview = (Overview){
        .frontend = frontend,
        .snapshot = catalog_snapshot(frontend->catalog),
        .viewer = viewer_of(login, arena),
        .table_filter = text_argument(exchange, arguments, "tables"),
        .user_filter = text_argument(exchange, arguments, "users"),
        .running = own_processes(frontend->sessions, &filter, arena),
        .profiles = list_profiles(frontend, login),
        .arena = arena,
    };
    json_decref(arguments);
    errand_send(&survey->errand, frontend->loop, frontend->statements, survey_cluster, answer_survey);
}

typedef struct {
    Kill kill;
    HttpExchange *exchange;
} Interruption;

static void answer_interruption(Kill *kill)
{
    HttpExchange *exchange = CONTAINER_OF(kill, Interruption, kill)->exchange;
    if (kill->error.status == ERR_UNAVAILABLE) {
        http_answer_text(exchange, HTTP_UNAVAILABLE, kill->error.message);
    } else if (kill->error.status != OK) {
        http_answer_text(exchange, HTTP_NOT_FOUND, "That query has ended, or is not yours to kill");
    } else {
        log_info("'%.*s' killed the query of connection %" PRIu64 " from the console",
                 STR_ARG(kill->killer.user), kill->id);
        http_answer(exchange, HTTP_OK, HTTP_JSON_TYPE, STR("{}"));
    }
}

void api_kill(HttpExchange *exchange)
{
    const Login *login = require_login(exchange);
    json_t *arguments = login ? require_arguments(exchange) : NULL;
    if (!arguments)
        return;
    Arena *arena = &exchange->arena;
    Interruption *interruption = arena_new(arena, Interruption);
    int64_t started = json_integer_value(json_object_get(arguments, "started"));
    interruption->exchange = exchange;
    interruption->kill = (Kill){.killer = viewer_of(login, arena),
                                .id = (uint64_t)json_integer_value(json_object_get(arguments, "connection")),
                                .query_only = true,
                                .started = MAX(started, 1), /* 0 would match any */
                                .done = answer_interruption};
    json_decref(arguments);
    kill_start(((Console *)exchange->owner)->frontend->sessions, &interruption->kill);
}
