/* fe/statements/registry.h: finds the handler of a statement by its leading keywords, checks the
 * privilege that it needs, and runs it. On a statement thread. */
#pragma once
#include "fe/catalog/records.h"
#include "fe/session/request.h"

typedef struct {
    const char *keywords; /* separated by spaces. The longest match wins */
    StatementHandler *run;
    Privileges needs; /* one of these, cluster-wide; a handler checks those on what it names */
    bool whole;       /* the handler parses the keywords too; otherwise the parser stands after them */
} Statement;

/* `request->parser` stands at the statement's first token, and is left there. NULL if none matches. */
const Statement *statement_find(const Request *request);

/* Runs the statement, or fails with ERR_SYNTAX or ERR_UNSUPPORTED if there is no handler for it. */
StatementHandler statement_run;

static inline AccountName request_account(const Request *request)
{
    return (AccountName){request->identity.user, request->identity.user_host};
}
