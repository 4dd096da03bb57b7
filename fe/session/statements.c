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

/* Where a statement runs while the session's transaction is at its twin. */
typedef enum { WITH_TRANSACTION, HERE } Venue;

/* The first match wins. A NULL handler leaves the statement to the registry. */
static const struct {
    const char *keywords;
    StatementHandler *run;
    bool whole; /* the handler parses the keywords too */
    Venue venue;
} STATEMENTS[] = {
    {"SELECT", NULL, true, WITH_TRANSACTION},
    {"SET PROPERTY", NULL, true, WITH_TRANSACTION},
    {"SET PASSWORD", NULL, true, WITH_TRANSACTION},
    {"SET DEFAULT ROLE", NULL, true, WITH_TRANSACTION},
    {"SET", set_variables, false, WITH_TRANSACTION},
    {"USE", use, false, HERE},
    {"KILL", kill_statement, false, HERE},
    {"BEGIN", begin_transaction, false, WITH_TRANSACTION},
    {"START TRANSACTION", begin_transaction, false, WITH_TRANSACTION},
    {"COMMIT", commit_transaction, false, WITH_TRANSACTION},
    {"ROLLBACK TO", roll_back_to_savepoint, false, WITH_TRANSACTION},
    {"ROLLBACK", roll_back_transaction, false, WITH_TRANSACTION},
    {"SAVEPOINT", set_savepoint, false, WITH_TRANSACTION},
    {"RELEASE SAVEPOINT", release_savepoint, false, WITH_TRANSACTION},
    {"SHOW VARIABLES", show_variables, true, HERE},
    {"SHOW SESSION VARIABLES", show_variables, true, HERE},
    {"SHOW GLOBAL VARIABLES", show_variables, true, HERE},
    {"SHOW STATUS", show_status, true, HERE},
    {"SHOW SESSION STATUS", show_status, true, HERE},
    {"SHOW GLOBAL STATUS", show_status, true, HERE},
    {"SHOW PROCESSLIST", show_processlist, true, HERE},
    {"SHOW FULL PROCESSLIST", show_processlist, true, HERE},
    {"SHOW FRONTEND CONFIG", show_config, false, HERE},
    {"ADMIN SHOW FRONTEND CONFIG", show_config, false, HERE},
    {"ADMIN SET FRONTEND CONFIG", set_config, false, HERE},
    {"ADMIN SET ALL FRONTENDS CONFIG", set_all_configs, false, HERE},
    {"SHOW WARNINGS", show_warnings, true, HERE},
    {"SHOW ERRORS", show_warnings, true, HERE},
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
    bool is_free = request->preparing || parser_at_end(parser) || (run && STATEMENTS[i].venue == HERE);
    if (session->transaction.at_twin && !is_free)
        return fail(err, ERR_NOT_LEADER, "The transaction is with the leading frontend");
    if (run) {
        if (!STATEMENTS[i].whole)
            parser_expect(parser, STATEMENTS[i].keywords);
        return run(request, err);
    }
    if (parser_at_end(parser)) /* only comments, as a dump has */
        return parser_finish(parser);
    return run_in_transaction(request, err);
}
