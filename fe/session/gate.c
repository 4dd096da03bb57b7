/* Where a session waits until this frontend's catalog is known to be current
 * (fe/ensemble/freshness/freshness.h), and what it may still do when that cannot be known: nothing that shows
 * or changes what is stored. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include <stdlib.h>

/* A login that was checked against a doubtful catalog is checked again before it is of any use. */
static void confirm_login(Session *session)
{
    static const Error OUTDATED = {ERR_LOGIN_DENIED, "Its account had changed before it logged in"};
    Gate *gate = &session->gate;
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    const Account *account = access_login(snapshot, buffer_str(&session->user), str_of(session->peer.host));
    bool stands = account && account->id == session->account_id &&
                  memcmp(&account->password, &gate->password, sizeof gate->password) == 0;
    snapshot_release(snapshot);
    gate->provisional = false;
    if (stands)
        return;
    session->account_id = 0;
    session_close(session, &OUTDATED);
}

static void note_outcome(Session *session, const Error *doubt)
{
    Gate *gate = &session->gate;
    free(gate->doubt);
    gate->doubt = doubt ? memcpy(heap_new(sizeof *doubt), doubt, sizeof *doubt) : NULL;
    if (!doubt && gate->provisional && session_is_logged_in(session))
        confirm_login(session);
}

static void on_passed(Reader *reader, const Error *doubt)
{
    Session *session = CONTAINER_OF(reader, Session, gate.reader);
    note_outcome(session, doubt);
    session->gate.resume(session);
}

bool gate_is_open(Session *session)
{
    if (!freshness_holds(session->frontend->freshness))
        return false;
    if (UNLIKELY(session->gate.doubt || session->gate.provisional))
        note_outcome(session, NULL);
    return true;
}

void gate_await(Session *session, void (*resume)(Session *session))
{
    session->gate.reader.done = on_passed;
    session->gate.resume = resume;
    freshness_await(session->frontend->freshness, &session->gate.reader);
}

static void receive_kept_packet(Session *session)
{
    Gate *gate = &session->gate;
    if (session->connection)
        gate->receive(session, gate->packet);
    memory_release(&session->frontend->budget, &gate->block);
    if (session->connection && session->holding_input)
        connection_resume(session->connection);
}

void gate_pass_packet(Session *session, Str packet, PacketReceiver *receive)
{
    Gate *gate = &session->gate;
    if (gate_is_open(session)) {
        receive(session, packet);
        return;
    }
    gate->receive = receive;
    gate->packet = packet_reader_keep(&session->reader, &gate->block);
    gate_await(session, receive_kept_packet);
}

void gate_note_login(Session *session, const PasswordVerifier *password)
{
    session->gate.provisional = session->gate.doubt;
    session->gate.password = *password;
}

Status gate_check(const Session *session, Error *err)
{
    if (!session->gate.doubt)
        return OK;
    *err = *session->gate.doubt;
    return err->status;
}

static bool is_word(Token token, const char *word)
{
    return token.kind == TOKEN_WORD && str_is(token.text, word);
}

static bool may_read_a_table(Str text, SqlMode mode)
{
    Lexer lexer = lexer_make(text, mode);
    Token token;
    do
        token = lexer_next(&lexer);
    while (token.kind != TOKEN_END && !is_word(token, "FROM"));
    return token.kind != TOKEN_END &&
           !(is_word(lexer_next(&lexer), "DUAL") && lexer_next(&lexer).kind == TOKEN_END);
}

Status gate_check_statement(const Session *session, Error *err)
{
    static const char *const HARMLESS[] = {"SHOW FRONTENDS", "SHOW VARIABLES", "SHOW SESSION VARIABLES",
                                           "SHOW STATUS",    "SHOW WARNINGS",  "SHOW ERRORS",
                                           "COMMIT",         "ROLLBACK",       NULL};
    static const char *const COMPUTING[] = {"SELECT", "SET", NULL};
    static const char *const STORING[] = {"SET PASSWORD", "SET PROPERTY", NULL};
    if (LIKELY(!session->gate.doubt))
        return OK;
    const Run *run = session->run;
    bool only_computes = begins_with_any(&run->parser, COMPUTING) &&
                         !begins_with_any(&run->parser, STORING) &&
                         !may_read_a_table(run->request.text, run->settings.sql_mode);
    bool harmless = only_computes || begins_with_any(&run->parser, HARMLESS);
    return harmless && !session->http ? OK : gate_check(session, err);
}

void gate_free(Session *session)
{
    freshness_abandon(session->frontend->freshness, &session->gate.reader);
    memory_release(&session->frontend->budget, &session->gate.block);
    free(session->gate.doubt);
}
