/* fe/ingest/ingest.h: the HTTP API for loads, as Doris has it. Each exchange's owner is the Console. On the
 * loop. */
#pragma once
#include "fe/frontend.h"
#include "proto/http/exchange.h"
#include "sql/parse/parser.h"

enum { REPORTS_KEPT = 256, REPORT_NAME_LENGTH = 24 };

/* The rows that one load left out, and why. */
typedef struct {
    Arena arena;
    char name[REPORT_NAME_LENGTH];
    uint64_t account_id;
    Str text;
} ErrorReport;

/* Zeroed, it is empty. */
typedef struct {
    ErrorReport reports[REPORTS_KEPT];
    size_t reports_made;
    uint64_t loads, failures, rows_loaded, rows_filtered, bytes; /* since the frontend started */
} Ingest;

void ingest_free(Ingest *ingest);

HttpHandler serve_load_call; /* for LOAD_ROUTES. On the leader it calls one of these */
HttpHandler serve_stream_load, serve_two_phase_commit, serve_load_state, serve_error_report;

HttpHandler serve_file_cache;
