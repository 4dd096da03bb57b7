/* Takes the next statement off a command, and makes its Request: on the loop if it is short, else on its
 * thread. */
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"

bool begins_with_any(const Parser *parser, Words keywords)
{
    for (; *keywords; keywords++)
        if (parser_peek(parser, *keywords))
            return true;
    return false;
}

static bool holds_statement(Str text, SqlMode mode)
{
    Lexer lexer = lexer_make(text, mode);
    Token token;
    do
        token = lexer_next(&lexer);
    while (token.kind == TOKEN_SYMBOL && str_is(token.text, ";"));
    return token.kind != TOKEN_END;
}

/* Takes the next statement off *rest; an empty one if there are only comments. */
static Status take_statement(Session *session, Str *rest, Error *err)
{
    Run *run = session->run;
    SqlMode mode = run->settings.sql_mode;
    Str statement = str_trim(*rest);
    if (statement.length == 0)
        return fail(err, ERR_EMPTY_QUERY, "Query was empty");
    if (memchr(rest->data, ';', rest->length)) {
        if (!sql_next_statement(rest, mode, &statement))
            statement = STR("");
        run->progress.more = holds_statement(*rest, mode);
    }
    if (run->progress.more &&
        (run->command != COM_QUERY || !(session->capabilities & CLIENT_MULTI_STATEMENTS)))
        return fail(err, ERR_SYNTAX,
                    "You have an error in your SQL syntax: only one statement may be sent here");
    run->request.text = statement;
    hints_apply(run);
    run->parser = parser_make(statement, mode, &run->arena, err);
    return OK;
}

/* A cursor outlasts what later commands do to the session, and to its prepared statement. */
static Str keep(Run *run, Str text)
{
    return run->cursor ? str_copy(&run->arena, text) : text;
}

static void set_up_request(Session *session)
{
    Run *run = session->run;
    AccountName who = session_account(session);
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    run->settings = variables_settings(&session->variables, snapshot_user_properties(snapshot, who.user));
    snapshot_release(snapshot);
    run->settings.time_zone = keep(run, run->settings.time_zone);
    run->request = (Request){
        .frontend = session->frontend,
        .session = session,
        .arena = &run->arena,
        .parser = &run->parser,
        .counts_found_rows = session->capabilities & CLIENT_FOUND_ROWS,
        .connection_id = session->id,
        .identity = {keep(run, who.user), keep(run, who.host), str_of(session->peer.host)},
        .database = keep(run, buffer_str(&session->database)),
        .settings = &run->settings,
        .context = {.now = clock_wall(), .time_zone = run->settings.time_zone},
        .preparing = run->command == COM_STMT_PREPARE,
        .parameters = run->delegation ? delegation_parameters(run->delegation) : (Exprs){0},
        .format = run->command == COM_QUERY ? ROWS_TEXT : ROWS_BINARY,
    };
}

static int64_t statement_timeout(const Session *session)
{
    const Run *run = session->run;
    if (run->progress.loads)
        return (int64_t)run->settings.insert_timeout * MICROS_PER_SECOND;
    int64_t timeout = (int64_t)run->settings.query_timeout * MICROS_PER_SECOND;
    int64_t tighter = session->variables.max_execution_time;
    return tighter ? MIN(tighter, timeout) : timeout;
}

static Status read_prepared(Session *session, Error *err)
{
    Run *run = session->run;
    TRY(prepared_bind(session, run->prepared, run->rest, err));
    FOR_EACH (parameter, run->request.parameters)
        if (type_is_text((*parameter)->type))
            (*parameter)->value.text = keep(run, (*parameter)->value.text);
    Str text = keep(run, run->text);
    return take_statement(session, &text, err);
}

Status session_read_statement(Session *session, Error *err)
{
    Run *run = session->run;
    run->progress.read = true;
    set_up_request(session);
    TRY(session_check_account(session, err));
    TRY(run->prepared ? read_prepared(session, err) : take_statement(session, &run->rest, err));
    TRY(gate_check_statement(session, err));
    TRY(session_check_reservation(session, err));
    run->progress.loads = session->http || parser_at_insert(&run->parser) || parser_at_change(&run->parser) ||
                          parser_peek(&run->parser, "LOAD");
    run->timeout = statement_timeout(session);
    return OK;
}
