/* The leader's side of a statement that another frontend has forwarded. It runs in a twin of its session,
 * which has no connection, and lasts as long as the session keeps its tether open. */
#include "fe/session/twin_messages.h"
#include "sql/base/clock.h"
#include <stdlib.h>

#define SHORT_WRITE_MICROS MICROS_PER_SECOND

struct Delegation {
    Run *run;
    Arena arena;
    StatementOrder order;
    RpcStream stream;
    Buffer rows;       /* that wait for credit */
    bool joins_writes; /* of a transaction that the twin had already */
    bool sent_columns, sent_changes;
    bool asked_for_file, reads_file, file_paused;
    size_t owed; /* credit for what came of the file meanwhile */
};

/* ---- The twin ---- */

static void free_if_still(Timer *timer)
{
    session_free_when_still(CONTAINER_OF(timer, Session, dismissal));
}

void twin_dismiss(Session *twin)
{
    IdMap *twins = &twin->sessions->twins;
    rpc_close(&twin->tether);
    if (id_map_get(twins, twin->id) == twin)
        id_map_remove(twins, twin->id);
    twin->dismissal.fire = free_if_still;
    timer_start(twin->frontend->loop, &twin->dismissal, 0);
}

/* At once, so that the session's next statement finds the locks and the label free. */
static void on_tether_broken(RpcStream *tether, const Error *reason)
{
    (void)reason;
    Session *twin = CONTAINER_OF(tether, Session, tether);
    twin_dismiss(twin);
    session_free_when_still(twin);
}

Status accept_twin(void *owner, const ColleagueCall *call, Error *err)
{
    static const StreamEvents EVENTS = {.broken = on_tether_broken};
    Sessions *sessions = owner;
    TwinOrder order = {0};
    TRY(message_read(call->body, twin_message, call->scratch, &order, err));
    Session *stale = id_map_get(&sessions->twins, order.connection);
    if (stale) /* on a channel that has yet to break */
        session_close(stale, &KILLED);
    Session *twin = session_new_twin(sessions, order.connection, order.peer);
    login_trusted(twin, order.account);
    twin->account_id = order.account_id;
    session_import_transaction(twin, &order.transaction);
    rpc_accept(&twin->tether, call->channel, &EVENTS);
    id_map_put(&sessions->twins, twin->id, twin);
    return OK;
}

/* ---- To the session ---- */

static void send_columns(Delegation *delegation)
{
    if (!delegation->sent_columns)
        message_send(&delegation->stream, MESSAGE_COLUMNS, columns_message,
                     &delegation->run->progress.columns);
    delegation->sent_columns = true;
}

static void send_changes(Delegation *delegation)
{
    Session *twin = delegation->run->session;
    SessionChanges changes = {
        .keeps_transaction = twin->transaction.writes || twin->transaction.timed_out,
        .changed_variables = twin->variables.changed,
        .last_insert_id = twin->last_insert_id,
        .warnings = twin->warnings.kept,
        .warning_count = twin->warnings.count,
    };
    if (!changes.keeps_transaction)
        changes.transaction = session_export_transaction(twin, &delegation->arena);
    if (changes.changed_variables)
        changes.variables = variables_export(&twin->variables, &delegation->arena);
    message_send(&delegation->stream, MESSAGE_SESSION_CHANGES, session_changes_message, &changes);
    delegation->sent_changes = true;
}

/* With its first rows a cursor is open at the other end, and the session goes on without it. */
bool delegation_send_rows(Delegation *delegation, Str packets)
{
    if (delegation->run->cursor && !delegation->sent_changes) {
        send_changes(delegation);
        cursor_set_aside(delegation->run->cursor);
    }
    send_columns(delegation);
    if (delegation->rows.length == 0 && rpc_credit(&delegation->stream) > 0)
        rpc_send_data(&delegation->stream, MESSAGE_DATA, packets);
    else
        buffer_append_str(&delegation->rows, packets);
    return rpc_credit(&delegation->stream) > 0;
}

void delegation_read_file(Delegation *delegation, Str name)
{
    delegation->asked_for_file = delegation->reads_file = true;
    rpc_send(&delegation->stream, MESSAGE_SEND_FILE, name);
}

void delegation_pause_file(Delegation *delegation, bool paused)
{
    delegation->file_paused = paused;
    if (paused)
        return;
    rpc_grant(&delegation->stream, delegation->owed);
    delegation->owed = 0;
}

/* They are in memory already, so they need not wait for credit. */
static void send_last_rows(Delegation *delegation)
{
    enum { PACKETS_A_MESSAGE = 1024 };
    send_columns(delegation);
    Str parts[] = {buffer_str(&delegation->rows), buffer_str(&delegation->run->progress.rows)};
    for (Str *rest = parts; rest < parts + COUNT_OF(parts); rest++)
        while (rest->length > 0) {
            Str rows = packets_head(*rest, &(uint32_t){PACKETS_A_MESSAGE});
            rpc_send(&delegation->stream, MESSAGE_DATA, rows);
            *rest = str_slice(*rest, rows.length, rest->length);
        }
}

static void send_answer(Delegation *delegation)
{
    const Run *run = delegation->run;
    const Progress *progress = &run->progress;
    if (!delegation->sent_changes)
        send_changes(delegation);
    if (run->outcome.status == OK && progress->columns.count > 0)
        send_last_rows(delegation);
    Buffer answer = message_write(answer_message, &(StatementAnswer){run->outcome, progress->affected_rows,
                                                                     progress->insert_id, progress->info});
    rpc_finish(&delegation->stream, MESSAGE_ANSWER, buffer_str(&answer));
    buffer_free(&answer);
}

static void delegation_free(Delegation *delegation)
{
    buffer_free(&delegation->rows);
    arena_free(&delegation->arena);
    free(delegation);
}

/* A write of rows that fails leaves nothing behind, so a short one that a change of leader has cancelled is
 * as good as never begun. */
static bool is_for_next_leader(const Delegation *delegation)
{
    const Run *run = delegation->run;
    bool interrupted = run->outcome.status == ERR_NOT_LEADER || run->outcome.status == ERR_SHUTDOWN;
    return run->progress.needs_leader ||
           (interrupted && run->progress.loads && !delegation->joins_writes && !delegation->asked_for_file &&
            clock_monotonic() - run->started < SHORT_WRITE_MICROS);
}

void delegation_end(Delegation *delegation)
{
    Run *run = delegation->run;
    if (is_for_next_leader(delegation))
        message_finish(&delegation->stream, &(Outcome){.error = run->outcome});
    else
        send_answer(delegation);
    run->delegation = NULL;
    delegation_free(delegation);
}

Exprs delegation_parameters(const Delegation *delegation)
{
    return delegation->order.parameters;
}

/* ---- From the session ---- */

static void on_received(RpcStream *stream, Message message)
{
    Delegation *delegation = CONTAINER_OF(stream, Delegation, stream);
    if (message.type == MESSAGE_CANCEL) {
        Error reason = {0}, fault;
        Status status = message_read(message.body, cancel_message, &delegation->arena, &reason, &fault);
        run_cancel(delegation->run, status == OK ? &reason : &fault);
    } else if (delegation->reads_file) {
        delegation->owed += message.body.length;
        delegation->reads_file = message.type == MESSAGE_DATA;
        run_receive_file(delegation->run->session, message.body);
        delegation_pause_file(delegation, delegation->file_paused);
    }
}

static void on_credited(RpcStream *stream)
{
    Delegation *delegation = CONTAINER_OF(stream, Delegation, stream);
    if (delegation->rows.length > 0 && rpc_credit(stream) > 0) {
        rpc_send_data(stream, MESSAGE_DATA, buffer_str(&delegation->rows));
        buffer_free(&delegation->rows);
    }
    if (rpc_credit(stream) > 0)
        run_resume(delegation->run);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    static const Error GONE = {ERR_CANCELLED, "The frontend that the client is connected to was lost"};
    (void)reason;
    run_cancel(CONTAINER_OF(stream, Delegation, stream)->run, &GONE);
}

/* Finds the twin, and makes it like its session. */
static Status ready_twin(Sessions *sessions, const StatementOrder *order, Session **out, Error *err)
{
    Session *twin = *out = id_map_get(&sessions->twins, order->connection);
    if (!twin || twin->phase != PHASE_IDLE)
        return fail(err, ERR_NOT_LEADER, "The leading frontend has no twin of this session");
    TRY(budget_check(&sessions->frontend->budget, err));
    TRY(variables_import(&twin->variables, &order->variables, err));
    twin->capabilities = order->capabilities;
    twin->last_insert_id = order->last_insert_id;
    twin->database.length = 0;
    buffer_append_str(&twin->database, order->database);
    return order->has_cursor ? cursor_new(twin, &twin->run, err) : OK;
}

Status accept_statement(void *owner, const ColleagueCall *call, Error *err)
{
    static const StreamEvents EVENTS = {on_received, on_credited, on_broken};
    Sessions *sessions = owner;
    Delegation *delegation = heap_new(sizeof *delegation);
    delegation->arena = arena_make(&sessions->frontend->budget);
    Session *twin = NULL;
    Status status = message_read(call->body, statement_message, &delegation->arena, &delegation->order, err);
    if (status == OK)
        status = ready_twin(sessions, &delegation->order, &twin, err);
    if (status != OK) {
        delegation_free(delegation);
        return status;
    }
    delegation->joins_writes = twin->transaction.writes;
    delegation->run = twin->run;
    delegation->run->delegation = delegation;
    rpc_accept(&delegation->stream, call->channel, &EVENTS);
    run_start_text(twin, delegation->order.is_prepared ? COM_STMT_EXECUTE : COM_QUERY,
                   delegation->order.text);
    return OK;
}
