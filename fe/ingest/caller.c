#include "fe/ingest/caller.h"
#include "fe/session/http_statement.h"

static bool refuse(HttpExchange *exchange, HttpStatus status, const char *message)
{
    if (status == HTTP_UNAUTHORIZED)
        http_add_header(exchange, "WWW-Authenticate", STR("Basic realm=\"Bulkhead\", charset=\"UTF-8\""));
    http_answer_json(exchange, status,
                     json_pack("{s:s, s:o}", "Status", "Fail", "Message", json_of_text(str_of(message))));
    return false;
}

bool require_caller(HttpExchange *exchange, AccountName *out)
{
    Str user, password;
    Error err;
    if (!api_is_allowed(exchange))
        return refuse(exchange, HTTP_FORBIDDEN, "A password from another machine needs https, on this port");
    if (!http_credentials(exchange, &user, &password))
        return refuse(exchange, HTTP_UNAUTHORIZED,
                      "Access denied: give a user and password, by Basic authentication");
    Sessions *sessions = frontend_of(exchange)->sessions;
    if (sessions_authenticate(sessions, user, password, str_of(exchange->peer.host), &exchange->arena, out,
                              &err) != OK)
        return refuse(exchange, err.status == ERR_USER_LIMIT ? HTTP_TOO_MANY_REQUESTS : HTTP_UNAUTHORIZED,
                      err.message);
    bool came_directly = !exchange->backend && exchange->hops == 0;
    return !came_directly || sessions_check_reservation(sessions, *out, (Str){0}, &err) == OK ||
           refuse(exchange, HTTP_FORBIDDEN, err.message);
}

Str url_of(HttpExchange *exchange, Str authority, Str path)
{
    return str_format(&exchange->arena, "%s://%.*s%.*s", exchange->encrypted ? "https" : "http",
                      STR_ARG(authority), STR_ARG(path));
}
