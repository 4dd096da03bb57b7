#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"

Status http_statement_start(Sessions *sessions, HttpStatement *statement, Error *err)
{
    const Snapshot *snapshot = catalog_snapshot(sessions->frontend->catalog);
    Status status = sessions_check_limits(sessions, snapshot, statement->who, err);
    if (status == OK && statement->compute_group.length > 0)
        status = access_use_compute_group(snapshot, statement->who, statement->compute_group, err);
    snapshot_release(snapshot);
    TRY(status);
    Session *session = statement->session = session_new(sessions, statement->peer);
    session->http = statement;
    buffer_append_str(&session->login_group, statement->compute_group);
    login_trusted(session, statement->who);
    session->variables.autocommit = true;
    buffer_append_str(&session->database, statement->database);
    run_start_text(session, COM_QUERY, statement->text);
    return OK;
}

void http_statement_give_file(HttpStatement *statement, Str data)
{
    run_receive_file(statement->session, data);
}

void http_statement_cancel(HttpStatement *statement, const Error *reason)
{
    session_close(statement->session, reason);
}
