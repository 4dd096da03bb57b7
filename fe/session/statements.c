/* The statements that concern a session itself. All others go to fe/statements. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "fe/statements/registry.h"

bool session_is_admin(const Session *session)
{
    return sessions_is_admin(session->sessions, session_account(session));
}

static Status use_on_loop(Session *session, void *target, Error *err)
{
    return session_use(session, *(const UseTarget *)target, err);
}

/* USE [catalog.]database[@group], or USE @group. Drivers quote all of it as one name. */
static Status use(Request *request, Error *err)
{
    Parser *parser = request->parser;
    Str name = parser_peek(parser, "@") ? STR("") : parse_name(parser);
    if (parser_accept(parser, "."))
        name = str_format(request->arena, "%.*s.%s", STR_ARG(name),
                          str_copy(request->arena, parse_name(parser)).data);
    UseTarget target = parser_accept(parser, "@") ? (UseTarget){name, parse_word(parser)}
                                                  : session_use_target(request->session, name);
    TRY(parser_finish(parser));
    return session_call_loop(request->session, use_on_loop, &target, err);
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
    {"BEGIN", begin_transaction, false},
    {"START TRANSACTION", begin_transaction, false},
    {"COMMIT", commit_transaction, false},
    {"ROLLBACK TO", roll_back_to_savepoint, false},
    {"ROLLBACK", roll_back_transaction, false},
    {"SAVEPOINT", set_savepoint, false},
    {"RELEASE SAVEPOINT", release_savepoint, false},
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

Status session_statement(Request *request, Error *err)
{
    Session *session = request->session;
    Parser *parser = request->parser;
    size_t i = 0;
    while (i < COUNT_OF(STATEMENTS) && !parser_peek(parser, STATEMENTS[i].keywords))
        i++;
    StatementHandler *run = i < COUNT_OF(STATEMENTS) ? STATEMENTS[i].run : NULL;
    if (run == set_variables && statement_sets_vault(parser))
        run = NULL;
    if (run != show_warnings)
        warnings_clear(&session->warnings);
    TRY(session_check_transaction(session, parser, err));
    if (run) {
        if (!STATEMENTS[i].whole)
            parser_expect(parser, STATEMENTS[i].keywords);
        return run(request, err);
    }
    if (parser_at_end(parser)) /* only comments, as a dump has */
        return parser_finish(parser);
    return run_in_transaction(request, err);
}
