/* KILL, of a connection or a query of any frontend. Its id tells which one has it. */
#include "fe/admission/ticket.h"
#include "fe/catalog/codecs.h"
#include "fe/session/inquiry.h"
#include "fe/session/session.h"
#include "fe/statements/workloads/activity.h"

const Error KILLED = {ERR_CANCELLED, "Query execution was interrupted"};

typedef struct {
    AccountName killer;
    bool is_admin;
    uint64_t id;
    bool names_query; /* as in information_schema.active_queries, and not a connection */
    bool query_only;
} Kill;

static void kill_message(Codec *codec, void *message)
{
    Kill *kill = message;
    account_name_codec(codec, &kill->killer);
    codec_bool(codec, &kill->is_admin);
    codec_u64(codec, &kill->id);
    codec_bool(codec, &kill->names_query);
    codec_bool(codec, &kill->query_only);
}

static Status no_victim(const Kill *kill, Error *err)
{
    return fail(err, ERR_UNKNOWN_CONNECTION, "Unknown %s id: %" PRIu64,
                kill->names_query ? "query" : "thread", kill->id);
}

static Run *find_victim(const Sessions *sessions, const Kill *kill)
{
    if (kill->names_query) {
        const Ticket *ticket = admission_find(sessions->frontend->admission, kill->id);
        return ticket ? run_of(ticket->request) : NULL;
    }
    const Session *session = sessions_find(sessions, kill->id);
    return session ? session->run : NULL;
}

static Status kill_here(Sessions *sessions, const Kill *kill, Error *err)
{
    Run *victim = find_victim(sessions, kill);
    if (!victim)
        return no_victim(kill, err);
    Session *session = victim->session;
    bool owns = session_is_logged_in(session) && account_name_equal(session_account(session), kill->killer);
    if (!owns && !kill->is_admin)
        return fail(err, ERR_KILL_DENIED, "You are not owner of %s %" PRIu64,
                    kill->names_query ? "query" : "thread", kill->id);
    if (kill->query_only)
        run_cancel(victim, &KILLED);
    else
        session_close(session, &KILLED);
    return OK;
}

Status serve_kill(void *sessions, uint32_t from, Channel *channel, Str body, Error *err)
{
    (void)from;
    Arena arena = {0};
    Kill kill = {0};
    Status status = message_read(body, kill_message, &arena, &kill, err);
    if (status == OK)
        status = kill_here(sessions, &kill, err);
    if (status == OK)
        message_answer(channel, MESSAGE_DATA, NULL, NULL);
    arena_free(&arena);
    return status;
}

static Status kill_on_loop(Session *session, void *kill, Error *err)
{
    return kill_here(session->sessions, kill, err);
}

static Status kill_anywhere(Request *request, Kill *kill, Error *err)
{
    const Ensemble *ensemble = request->frontend->ensemble;
    uint32_t holder = kill->names_query ? frontend_of_query(kill->id) : frontend_of_connection(kill->id);
    if (!ensemble || holder == ensemble_own_id(ensemble))
        return session_call_loop(request->session, kill_on_loop, kill, err);
    const Answer *answer;
    TRY(request_ask_one(request, holder, (Inquiry){MESSAGE_KILL, kill_message, kill}, &answer, err));
    return answer ? OK : no_victim(kill, err);
}

Status kill_statement(Request *request, Error *err)
{
    Parser *parser = request->parser;
    Kill kill = {.killer = session_account(request->session),
                 .is_admin = session_is_admin(request->session),
                 .query_only = parser_accept(parser, "QUERY")};
    if (!kill.query_only)
        parser_accept(parser, "CONNECTION");
    bool is_quoted = parser_token_kind(parser) == TOKEN_STRING;
    kill.id = kill.query_only ? parse_query_id(parser) : parse_unsigned(parser);
    kill.names_query = kill.query_only && (is_quoted || kill.id > UINT32_MAX);
    TRY(parser_finish(parser));
    TRY(kill_anywhere(request, &kill, err));
    return request_check_cancelled(request, err);
}
