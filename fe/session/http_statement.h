/* fe/session/http_statement.h: one statement of a client that does not speak MySQL. It gets a session for as
 * long as that lasts, so it is listed, limited, timed out, killed and audited like any other. On the loop. */
#pragma once
#include "fe/session/request.h"
#include "fe/session/sessions.h"

typedef struct HttpStatement HttpStatement;

typedef struct {
    Status (*handle)(HttpStatement *statement, Request *request,
                     Error *err);                        /* as a StatementHandler, on its thread */
    void (*flow)(HttpStatement *statement, bool wanted); /* whether to call http_statement_give_file */
    void (*ended)(HttpStatement *statement,
                  const Error *outcome); /* the last event; it may free the statement */
} HttpStatementEvents;

/* Its owner embeds it, and fills in all but `session`. */
struct HttpStatement {
    const HttpStatementEvents *events;
    AccountName who;
    Endpoint peer;
    Str database;
    Str compute_group; /* or empty */
    Str text;          /* shown as its statement, and never run */
    Session *session;
};

/* Checks a password as a login does, and within the same limit on guesses. *out lives in `arena`. Fails with
 * ERR_LOGIN_DENIED, or ERR_USER_LIMIT. */
MUST_USE Status sessions_authenticate(Sessions *sessions, Str user, Str password, Str address, Arena *arena,
                                      AccountName *out, Error *err);

/* Fails, and calls no event, if there are too many connections or the compute group is not to be had. */
MUST_USE Status http_statement_start(Sessions *sessions, HttpStatement *statement, Error *err);

void http_statement_give_file(HttpStatement *statement, Str data); /* the last piece is empty */
void http_statement_cancel(HttpStatement *statement, const Error *reason);
