/* The leader's side of a statement that another frontend has forwarded. It runs in a twin of its session,
 * which has no connection, and lasts as long as the session keeps its tether open. */
#include "fe/session/twin_messages.h"
#include "sql/base/clock.h"
#include <stdlib.h>

#define SHORT_WRITE_MICROS MICROS_PER_SECOND

struct Visit {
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

static void send_columns(Visit *visit)
{
    if (!visit->sent_columns)
        message_send(&visit->stream, MESSAGE_COLUMNS, columns_message, &visit->run->progress.columns);
    visit->sent_columns = true;
}

static void send_changes(Visit *visit)
{
    Session *twin = visit->run->session;
    SessionChanges changes = {
        .keeps_transaction = twin->transaction.writes || twin->transaction.timed_out,
        .changed_variables = twin->variables.changed,
        .last_insert_id = twin->last_insert_id,
        .warnings = twin->warnings.kept,
        .warning_count = twin->warnings.count,
    };
    if (!changes.keeps_transaction)
        changes.transaction = session_export_transaction(twin, &visit->arena);
    if (changes.changed_variables)
        changes.variables = variables_export(&twin->variables, &visit->arena);
    message_send(&visit->stream, MESSAGE_SESSION_CHANGES, session_changes_message, &changes);
    visit->sent_changes = true;
}

/* With its first rows a cursor is open at the other end, and the session goes on without it. */
bool visit_send_rows(Visit *visit, Str packets)
{
    if (visit->run->cursor && !visit->sent_changes) {
        send_changes(visit);
        cursor_set_aside(visit->run->cursor);
    }
    send_columns(visit);
    if (visit->rows.length == 0 && rpc_credit(&visit->stream) > 0)
        rpc_send_data(&visit->stream, MESSAGE_DATA, packets);
    else
        buffer_append_str(&visit->rows, packets);
    return rpc_credit(&visit->stream) > 0;
}

void visit_read_file(Visit *visit, Str name)
{
    visit->asked_for_file = visit->reads_file = true;
    rpc_send(&visit->stream, MESSAGE_SEND_FILE, name);
}

void visit_pause_file(Visit *visit, bool paused)
{
    visit->file_paused = paused;
    if (paused)
        return;
    rpc_grant(&visit->stream, visit->owed);
    visit->owed = 0;
}

/* They are in memory already, so they need not wait for credit. */
static void send_last_rows(Visit *visit)
{
    enum { PACKETS_A_MESSAGE = 1024 };
    send_columns(visit);
    Str parts[] = {buffer_str(&visit->rows), buffer_str(&visit->run->progress.rows)};
    for (Str *rest = parts; rest < parts + COUNT_OF(parts); rest++)
        while (rest->length > 0) {
            Str rows = packets_head(*rest, &(uint32_t){PACKETS_A_MESSAGE});
            rpc_send(&visit->stream, MESSAGE_DATA, rows);
            *rest = str_slice(*rest, rows.length, rest->length);
        }
}

static void send_answer(Visit *visit)
{
    const Run *run = visit->run;
    const Progress *progress = &run->progress;
    if (!visit->sent_changes)
        send_changes(visit);
    if (run->outcome.status == OK && progress->columns.count > 0)
        send_last_rows(visit);
    Buffer answer = message_write(answer_message, &(StatementAnswer){run->outcome, progress->affected_rows,
                                                                     progress->insert_id, progress->info});
    rpc_finish(&visit->stream, MESSAGE_ANSWER, buffer_str(&answer));
    buffer_free(&answer);
}

static void visit_free(Visit *visit)
{
    buffer_free(&visit->rows);
    arena_free(&visit->arena);
    free(visit);
}

/* A write of rows that fails leaves nothing behind, so a short one that a change of leader has cancelled is
 * as good as never begun. */
static bool is_for_next_leader(const Visit *visit)
{
    const Run *run = visit->run;
    bool interrupted = run->outcome.status == ERR_NOT_LEADER || run->outcome.status == ERR_SHUTDOWN;
    return run->progress.needs_leader ||
           (interrupted && run->progress.loads && !visit->joins_writes && !visit->asked_for_file &&
            clock_monotonic() - run->started < SHORT_WRITE_MICROS);
}

void visit_end(Visit *visit)
{
    Run *run = visit->run;
    if (is_for_next_leader(visit))
        message_finish(&visit->stream, &(Outcome){.error = run->outcome});
    else
        send_answer(visit);
    run->visit = NULL;
    visit_free(visit);
}

Exprs visit_parameters(const Visit *visit)
{
    return visit->order.parameters;
}

/* ---- From the session ---- */

static void on_received(RpcStream *stream, Message message)
{
    Visit *visit = CONTAINER_OF(stream, Visit, stream);
    if (message.type == MESSAGE_CANCEL) {
        Error reason = {0}, fault;
        Status status = message_read(message.body, cancel_message, &visit->arena, &reason, &fault);
        run_cancel(visit->run, status == OK ? &reason : &fault);
    } else if (visit->reads_file) {
        visit->owed += message.body.length;
        visit->reads_file = message.type == MESSAGE_DATA;
        run_receive_file(visit->run->session, message.body);
        visit_pause_file(visit, visit->file_paused);
    }
}

static void on_credited(RpcStream *stream)
{
    Visit *visit = CONTAINER_OF(stream, Visit, stream);
    if (visit->rows.length > 0 && rpc_credit(stream) > 0) {
        rpc_send_data(stream, MESSAGE_DATA, buffer_str(&visit->rows));
        buffer_free(&visit->rows);
    }
    if (rpc_credit(stream) > 0)
        run_resume(visit->run);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    static const Error GONE = {ERR_CANCELLED, "The frontend that the client is connected to was lost"};
    (void)reason;
    run_cancel(CONTAINER_OF(stream, Visit, stream)->run, &GONE);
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
    Visit *visit = heap_new(sizeof *visit);
    visit->arena = arena_make(&sessions->frontend->budget);
    Session *twin = NULL;
    Status status = message_read(call->body, statement_message, &visit->arena, &visit->order, err);
    if (status == OK)
        status = ready_twin(sessions, &visit->order, &twin, err);
    if (status != OK) {
        visit_free(visit);
        return status;
    }
    visit->joins_writes = twin->transaction.writes;
    visit->run = twin->run;
    visit->run->visit = visit;
    rpc_accept(&visit->stream, call->channel, &EVENTS);
    run_start_text(twin, visit->order.is_prepared ? COM_STMT_EXECUTE : COM_QUERY, visit->order.text);
    return OK;
}
