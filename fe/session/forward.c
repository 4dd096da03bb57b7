/* The follower's side of a statement that the leader runs. To its session it is a handler like any other,
 * whose rows and answer come from the twin. */
#include "fe/ensemble/leader_search.h"
#include "fe/query/text_feed.h"
#include "fe/session/twin_messages.h"

/* It lives in its request's arena. */
typedef struct {
    Run *run;
    int64_t timeout; /* its own, which is set aside while the twin keeps the time */
    LeaderSearch search;
    RpcStream stream;
    TextFeed file;
    size_t owed;  /* credit for rows that the client has yet to read */
    bool settled; /* the session has had its changes, and may have gone on to other statements */
} Forwarded;

static Session *session_of(const Forwarded *forwarded)
{
    return forwarded->run->session;
}

static void let_go(Forwarded *forwarded)
{
    Session *session = session_of(forwarded);
    leader_search_stop(&forwarded->search);
    rpc_close(&forwarded->stream);
    text_feed_free(&forwarded->file);
    if (!forwarded->settled && !session->transaction.at_twin)
        rpc_close(&session->tether);
}

static void finish(Forwarded *forwarded, const Error *error)
{
    let_go(forwarded);
    request_finish(&forwarded->run->request, error);
}

static void start_over_here(Forwarded *forwarded)
{
    let_go(forwarded);
    run_set_timeout(forwarded->run, forwarded->timeout);
    request_restart(&forwarded->run->request);
}

/* ---- What the twin says ---- */

static Status take_columns(Forwarded *forwarded, Str body, Error *err)
{
    Run *run = forwarded->run;
    run->progress.columns = (ResultColumns){0};
    return message_read(body, columns_message, &run->arena, &run->progress.columns, err);
}

static void grant_rows(void *owner)
{
    Forwarded *forwarded = owner;
    rpc_grant(&forwarded->stream, forwarded->owed);
    forwarded->owed = 0;
}

static Status take_rows(Forwarded *forwarded, Str packets, Error *err)
{
    (void)err;
    forwarded->owed += packets.length;
    if (request_send_rows(&forwarded->run->request, packets))
        grant_rows(forwarded);
    return OK;
}

static Status take_file_request(Forwarded *forwarded, Str name, Error *err)
{
    return request_read_file(&forwarded->run->request, name, err);
}

static Status take_changes(Forwarded *forwarded, Str body, Error *err)
{
    Session *session = session_of(forwarded);
    SessionChanges changes = {0};
    TRY(message_read(body, session_changes_message, &forwarded->run->arena, &changes, err));
    forwarded->settled = true;
    session->transaction.at_twin = changes.keeps_transaction;
    if (!changes.keeps_transaction) {
        rpc_close(&session->tether);
        session_import_transaction(session, &changes.transaction);
    }
    session->last_insert_id = changes.last_insert_id;
    warnings_clear(&session->warnings);
    FOR_EACH (warning, changes.warnings)
        warnings_add(&session->warnings, "Warning", warning->code, warning->message.data);
    session->warnings.count = changes.warning_count;
    return changes.changed_variables ? variables_import(&session->variables, &changes.variables, err) : OK;
}

static Status take_answer(Forwarded *forwarded, Str body, Error *err)
{
    Run *run = forwarded->run;
    StatementAnswer answer = {0};
    TRY(message_read(body, answer_message, &run->arena, &answer, err));
    if (answer.error.status == ERR_SHUTDOWN && !run->cancelled) /* a driver would drop its connection */
        return fail(err, ERR_NOT_LEADER, "The statement was cancelled: the leading frontend is stopping");
    request_ok(&run->request, answer.affected_rows, answer.info);
    request_insert_id(&run->request, answer.insert_id, false);
    finish(forwarded, &answer.error);
    return OK;
}

/* Nothing was done, so another leader may be tried. */
static Status take_refusal(Forwarded *forwarded, Str body, Error *err)
{
    Session *session = session_of(forwarded);
    Outcome refusal;
    outcome_read((Message){MESSAGE_DONE, body}, &forwarded->run->arena, &refusal);
    TRY(request_check_cancelled(&forwarded->run->request, err));
    *err = refusal.error;
    if (session->transaction.at_twin || err->status == ERR_MEMORY)
        return err->status;
    rpc_close(&session->tether);
    leader_search_resume(&forwarded->search);
    return OK;
}

/* With no word on how it ended. A transaction that the twin had is over, one way or the other. */
static void abandon(Forwarded *forwarded)
{
    static const Error LOST = {ERR_NOT_LEADER, "The leading frontend was lost while it ran this statement"};
    static const Error UNKNOWN = {
        ERR_OUTCOME_UNKNOWN, "The leading frontend was lost while it ran this statement, so its outcome is "
                             "unknown: it may or may not have been committed"};
    Session *session = session_of(forwarded);
    Request *request = &forwarded->run->request;
    if (forwarded->settled) {
        finish(forwarded, forwarded->run->progress.columns.count > 0 ? &LOST : &UNKNOWN);
        return;
    }
    Error ignored;
    Parser parser = parser_make(request->text, request->settings->sql_mode, request->arena, &ignored);
    bool may_commit = statement_may_commit(request, &parser);
    if (!session->transaction.at_twin) {
        finish(forwarded, may_commit ? &UNKNOWN : &LOST);
        return;
    }
    session_lose_transaction(session);
    if (!may_commit) {
        start_over_here(forwarded); /* to be told so, unless it is a ROLLBACK */
        return;
    }
    if (parser_peek(&parser, "COMMIT"))
        session_end_transaction(session, &UNKNOWN);
    finish(forwarded, &UNKNOWN);
}

static void on_received(RpcStream *stream, Message message)
{
    static Status (*const TAKERS[MESSAGE_TYPE_COUNT])(Forwarded *, Str, Error *) = {
        [MESSAGE_COLUMNS] = take_columns,        [MESSAGE_DATA] = take_rows,
        [MESSAGE_SEND_FILE] = take_file_request, [MESSAGE_SESSION_CHANGES] = take_changes,
        [MESSAGE_ANSWER] = take_answer,          [MESSAGE_DONE] = take_refusal};
    Forwarded *forwarded = CONTAINER_OF(stream, Forwarded, stream);
    Error err;
    if (message.type >= MESSAGE_TYPE_COUNT || !TAKERS[message.type])
        abandon(forwarded);
    else if (TAKERS[message.type](forwarded, message.body, &err) == OK)
        return;
    else if (rpc_is_open(stream)) /* the answer must still come, to tell what has become of the session */
        request_cancel(&forwarded->run->request, &err);
    else
        finish(forwarded, &err);
}

static void on_credited(RpcStream *stream)
{
    Forwarded *forwarded = CONTAINER_OF(stream, Forwarded, stream);
    if (text_feed_flush(&forwarded->file, stream))
        request_pause_file(&forwarded->run->request, false);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    abandon(CONTAINER_OF(stream, Forwarded, stream));
}

/* ---- Sending it ---- */

/* The statement's own stream is refused too. */
static void on_twin_refused(RpcStream *tether, Message refusal)
{
    (void)tether, (void)refusal;
}

static void order_twin(Session *session, Channel *leader, Arena *arena)
{
    /* It may break while the session is on a thread, so the next statement for the twin notices that. */
    static const StreamEvents EVENTS = {.received = on_twin_refused};
    TwinOrder order = {session->id, session_account(session), session->account_id, session->peer,
                       session_export_transaction(session, arena)};
    message_open(&session->tether, leader, &EVENTS, MESSAGE_TWIN, twin_message, &order);
}

static void order_statement(Forwarded *forwarded)
{
    static const StreamEvents EVENTS = {on_received, on_credited, on_broken};
    Run *run = forwarded->run;
    Session *session = run->session;
    StatementOrder order = {.connection = session->id,
                            .capabilities = session->capabilities,
                            .database = run->request.database,
                            .variables = variables_export(&session->variables, &run->arena),
                            .last_insert_id = session->last_insert_id,
                            .is_prepared = run->command == COM_STMT_EXECUTE,
                            .has_cursor = run->cursor,
                            .text = run->request.text,
                            .parameters = run->request.parameters};
    message_open(&forwarded->stream, session->tether.channel, &EVENTS, MESSAGE_STATEMENT, statement_message,
                 &order);
    request_set_timeout(&run->request, TIMEOUT_SECONDS_MAX);
}

static void on_search_ended(LeaderSearch *search, Channel *leader, const Error *error)
{
    Forwarded *forwarded = CONTAINER_OF(search, Forwarded, search);
    if (error) {
        finish(forwarded, error);
    } else if (!leader) {
        start_over_here(forwarded);
    } else {
        order_twin(session_of(forwarded), leader, &forwarded->run->arena);
        order_statement(forwarded);
    }
}

static void on_start(void *owner)
{
    Forwarded *forwarded = owner;
    Session *session = session_of(forwarded);
    if (!session->transaction.at_twin) {
        leader_search_start(&forwarded->search);
    } else if (rpc_is_open(&session->tether)) {
        order_statement(forwarded);
    } else {
        session_lose_transaction(session);
        start_over_here(forwarded);
    }
}

/* It waits for the twin's answer, since the statement may be committing. */
static void on_cancel(void *owner, const Error *reason)
{
    Forwarded *forwarded = owner;
    if (rpc_is_open(&forwarded->stream))
        message_send(&forwarded->stream, MESSAGE_CANCEL, cancel_message, reason);
    else
        finish(forwarded, reason);
}

static void on_file_data(void *owner, Str data)
{
    Forwarded *forwarded = owner;
    if (!text_feed_give(&forwarded->file, &forwarded->stream, data) && data.length > 0)
        request_pause_file(&forwarded->run->request, true);
}

void run_forward(Run *run)
{
    static const RequestEvents EVENTS = {on_start, on_cancel, grant_rows, on_file_data};
    Forwarded *forwarded = arena_new(&run->arena, Forwarded);
    *forwarded = (Forwarded){.run = run,
                             .timeout = run->timeout,
                             .search = {.frontend = run->session->frontend, .ended = on_search_ended},
                             .file.too_long = true}; /* it is never sent again */
    run->outcome.status = OK;
    request_continue(&run->request, &EVENTS, forwarded);
}
