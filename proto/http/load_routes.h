/* proto/http/load_routes.h: the paths of the HTTP API for loads, which every node serves. */
#pragma once
#include "proto/http/exchange.h"

typedef enum { CALL_LOAD, CALL_CONCLUDE, CALL_STATE, CALL_REPORT, LOAD_CALL_COUNT } LoadCall;

/* Rows for a table of HttpRoute. The detail of each is its LoadCall. */
/* clang-format off */
#define LOAD_ROUTES(handler)                                                             \
    {"PUT", "/api/*/*/_stream_load", handler, &(const LoadCall){CALL_LOAD}},             \
    {"PUT", "/api/*/*/_stream_load_2pc", handler, &(const LoadCall){CALL_CONCLUDE}},     \
    {"PUT", "/api/*/_stream_load_2pc", handler, &(const LoadCall){CALL_CONCLUDE}},       \
    {"GET", "/api/*/get_load_state", handler, &(const LoadCall){CALL_STATE}},            \
    {"GET", "/api/_load_error_log", handler, &(const LoadCall){CALL_REPORT}}
/* clang-format on */
