/* KILL, of a connection or a query of any frontend. Its id tells which one has it. */
#include "fe/session/kill.h"
#include "fe/admission/ticket.h"
#include "fe/catalog/codecs.h"
#include "fe/session/inquiry.h"
#include "fe/session/session.h"
#include "fe/statements/workloads/activity.h"

const Error KILLED = {ERR_CANCELLED, "Query execution was interrupted"};

static void kill_message(Codec *codec, void *message)
{
    Kill *kill = message;
    account_name_codec(codec, &kill->killer);
    codec_bool(codec, &kill->by_admin);
    codec_u64(codec, &kill->id);
    codec_bool(codec, &kill->names_query);
    codec_bool(codec, &kill->query_only);
    codec_i64(codec, &kill->started);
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
    if (!session ||
        (kill->started && (session->phase != PHASE_BUSY || session->phase_since != kill->started)))
        return NULL;
    return session->run;
}

static Status kill_here(Sessions *sessions, const Kill *kill, Error *err)
{
    Run *victim = find_victim(sessions, kill);
    if (!victim)
        return no_victim(kill, err);
    Session *session = victim->session;
    bool owns = session_is_logged_in(session) && account_name_equal(session_account(session), kill->killer);
    if (!owns && !kill->by_admin)
        return fail(err, ERR_KILL_DENIED, "You are not owner of %s %" PRIu64,
                    kill->names_query ? "query" : "thread", kill->id);
    if (kill->query_only)
        run_cancel(victim, &KILLED);
    else
        session_close(session, &KILLED);
    return OK;
}

Status serve_kill(void *sessions, const ColleagueCall *call, Error *err)
{
    Kill kill = {0};
    TRY(message_read(call->body, kill_message, call->scratch, &kill, err));
    TRY(kill_here(sessions, &kill, err));
    message_answer(call->channel, MESSAGE_DATA, NULL, NULL);
    return OK;
}

static void take_answer(void *owner, Answers answers)
{
    Kill *kill = owner;
    if (answers.count > 0)
        kill->error = answers.items[0].error;
    else
        no_victim(kill, &kill->error);
    kill->done(kill);
}

void kill_start(Sessions *sessions, Kill *kill)
{
    Frontend *frontend = sessions->frontend;
    uint32_t holder = kill->names_query ? frontend_of_query(kill->id) : frontend_of_connection(kill->id);
    kill->by_admin = sessions_is_admin(sessions, kill->killer);
    if (!is_other_frontend(frontend, holder)) {
        kill->error.status = kill_here(sessions, kill, &kill->error);
        kill->done(kill);
        return;
    }
    Buffer body = message_write(kill_message, kill);
    canvass(frontend, (Question){MESSAGE_KILL, buffer_str(&body), INQUIRY_MICROS, holder}, take_answer, kill);
    buffer_free(&body);
}

/* ---- The statement ---- */

typedef struct {
    Kill kill;
    Request *request;
} KillStatement;

static void answer(Kill *kill)
{
    Request *request = CONTAINER_OF(kill, KillStatement, kill)->request;
    if (kill->error.status == OK) /* it may have been its own victim */
        kill->error.status = request_check_cancelled(request, &kill->error);
    request_finish(request, &kill->error);
}

static void start(void *owner)
{
    KillStatement *statement = owner;
    kill_start(statement->request->session->sessions, &statement->kill);
}

Status kill_statement(Request *request, Error *err)
{
    static const RequestEvents EVENTS = {.start = start};
    (void)err;
    Parser *parser = request->parser;
    KillStatement *statement = arena_new(request->arena, KillStatement);
    Kill *kill = &statement->kill;
    statement->request = request;
    *kill = (Kill){.killer = session_account(request->session),
                   .query_only = parser_accept(parser, "QUERY"),
                   .done = answer};
    if (!kill->query_only)
        parser_accept(parser, "CONNECTION");
    bool is_quoted = parser_token_kind(parser) == TOKEN_STRING;
    kill->id = kill->query_only ? parse_query_id(parser) : parse_unsigned(parser);
    kill->names_query = kill->query_only && (is_quoted || kill->id > UINT32_MAX);
    TRY(parser_finish(parser));
    request_continue(request, &EVENTS, statement);
    return OK;
}
