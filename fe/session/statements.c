/* The statements that concern a session itself. All others go to fe/statements. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "fe/statements/registry.h"

bool session_is_admin(const Session *session)
{
    return sessions_is_admin(session->sessions, session_account(session));
}

static Status use_on_loop(Session *session, void *name, Error *err)
{
    return session_use_database(session, *(const Str *)name, err);
}

static Status use(Request *request, Error *err)
{
    Str name = parse_name(request->parser);
    if (parser_accept(request->parser, "."))
        name = str_format(request->arena, "%.*s.%s", STR_ARG(name),
                          str_copy(request->arena, parse_name(request->parser)).data);
    TRY(parser_finish(request->parser));
    return session_call_loop(request->session, use_on_loop, &name, err);
}

typedef struct {
    uint64_t id;
    bool query_only;
} Kill;

static Status kill_on_loop(Session *session, void *argument, Error *err)
{
    const Kill *kill = argument;
    return session_kill(session, kill->id, kill->query_only, err);
}

static Status kill_session(Request *request, Error *err)
{
    Kill kill = {.query_only = parser_accept(request->parser, "QUERY")};
    if (!kill.query_only)
        parser_accept(request->parser, "CONNECTION");
    kill.id = parse_unsigned(request->parser);
    TRY(parser_finish(request->parser));
    TRY(session_call_loop(request->session, kill_on_loop, &kill, err));
    return request_check_cancelled(request, err);
}

/* Each statement commits by itself. Drivers send these all the same, so they are accepted wherever that
 * makes no difference, and a ROLLBACK that would have had something to undo is an error. */
static Status begin(Request *request, Error *err)
{
    Parser *parser = request->parser;
    Transaction transaction = {.open = true};
    parser_accept(parser, "WORK");
    do {
        if (parser_accept(parser, "WITH CONSISTENT SNAPSHOT"))
            request_warn(request, ERR_UNSUPPORTED, "Each statement reads the latest data, not one snapshot");
        else if (parser_accept(parser, "READ ONLY"))
            transaction.read_only = true;
        else
            parser_accept(parser, "READ WRITE");
    } while (parser_accept(parser, ","));
    (void)err;
    TRY(parser_finish(parser));
    request->session->transaction = transaction;
    return OK;
}

static Status commit(Request *request, Error *err)
{
    (void)err;
    parser_accept(request->parser, "WORK");
    TRY(parser_finish(request->parser));
    request->session->transaction = (Transaction){0};
    return OK;
}

static Status refuse_rollback(Error *err)
{
    return fail(err, ERR_UNSUPPORTED,
                "Nothing was rolled back: each INSERT and LOAD DATA commits by itself, and its rows stay");
}

static Status rollback(Request *request, Error *err)
{
    bool wrote = request->session->transaction.wrote;
    TRY(commit(request, err));
    return wrote ? refuse_rollback(err) : OK;
}

/* Savepoints are not kept, since there is never anything that could be undone. */
static Status savepoint(Request *request, Error *err)
{
    (void)err;
    parse_name(request->parser);
    return parser_finish(request->parser);
}

static Status rollback_to(Request *request, Error *err)
{
    parser_accept(request->parser, "SAVEPOINT");
    TRY(savepoint(request, err));
    return request->session->transaction.wrote ? refuse_rollback(err) : OK;
}

/* The first match wins. A NULL handler leaves the statement to the registry. */
static const struct {
    const char *keywords;
    StatementHandler *run;
    bool whole; /* the handler parses the keywords too */
} STATEMENTS[] = {
    {"SELECT", NULL, true},
    {"SET PROPERTY", NULL, true},
    {"SET PASSWORD", NULL, true},
    {"SET DEFAULT ROLE", NULL, true},
    {"SET", set_variables, false},
    {"USE", use, false},
    {"KILL", kill_session, false},
    {"BEGIN", begin, false},
    {"START TRANSACTION", begin, false},
    {"COMMIT", commit, false},
    {"ROLLBACK TO", rollback_to, false},
    {"ROLLBACK", rollback, false},
    {"SAVEPOINT", savepoint, false},
    {"RELEASE SAVEPOINT", savepoint, false},
    {"SHOW VARIABLES", show_variables, true},
    {"SHOW SESSION VARIABLES", show_variables, true},
    {"SHOW GLOBAL VARIABLES", show_variables, true},
    {"SHOW STATUS", show_status, true},
    {"SHOW SESSION STATUS", show_status, true},
    {"SHOW GLOBAL STATUS", show_status, true},
    {"SHOW PROCESSLIST", show_processlist, true},
    {"SHOW FULL PROCESSLIST", show_processlist, true},
    {"SHOW FRONTEND CONFIG", show_config, false},
    {"ADMIN SHOW FRONTEND CONFIG", show_config, false},
    {"ADMIN SET FRONTEND CONFIG", set_config, false},
    {"SHOW WARNINGS", show_warnings, true},
    {"SHOW ERRORS", show_warnings, true},
};

static bool only_reads(const Parser *parser)
{
    static const char *const READERS[] = {"SHOW", "DESC", "DESCRIBE", "EXPLAIN", "LOCK", "UNLOCK"};
    for (size_t i = 0; i < COUNT_OF(READERS); i++)
        if (parser_peek(parser, READERS[i]))
            return true;
    return parser_at_query(parser);
}

Status session_statement(Request *request, Error *err)
{
    Session *session = request->session;
    Parser *parser = request->parser;
    size_t i = 0;
    while (i < COUNT_OF(STATEMENTS) && !parser_peek(parser, STATEMENTS[i].keywords))
        i++;
    StatementHandler *run = i < COUNT_OF(STATEMENTS) ? STATEMENTS[i].run : NULL;
    if (run != show_warnings)
        warnings_clear(&session->warnings);
    if (run) {
        if (!STATEMENTS[i].whole)
            parser_expect(parser, STATEMENTS[i].keywords);
        return run(request, err);
    }
    if (parser_at_end(parser)) /* only comments, as a dump has */
        return parser_finish(parser);
    if ((session->variables.read_only || session->transaction.read_only) && !only_reads(parser))
        return fail(err, ERR_INVALID, "Cannot execute statement in a READ ONLY transaction");
    return statement_run(request, err);
}
