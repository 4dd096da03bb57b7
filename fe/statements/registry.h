/* fe/statements/registry.h: finds the handler of a statement by its leading keywords, checks the
 * privilege that it needs, and runs it. On a statement thread. */
#pragma once
#include "fe/catalog/records.h"
#include "fe/session/request.h"

/* The parser stands at the statement's first token. Fails with ERR_SYNTAX or ERR_UNSUPPORTED if there is
 * no handler for it. */
StatementHandler statement_run;

/* SET v AS DEFAULT STORAGE VAULT, which starts as the setting of a variable does. */
bool statement_sets_vault(const Parser *parser);

static inline AccountName request_account(const Request *request)
{
    return (AccountName){request->identity.user, request->identity.user_host};
}
