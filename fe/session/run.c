/* A statement's life: submitted on the loop, handled on a statement thread, perhaps followed on the loop
 * until request_finish, and concluded there with its reply. */
#include "fe/admission/ticket.h"
#include "fe/catalog/catalog.h"
#include "fe/query/query.h"
#include "fe/router/router.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "sql/base/interrupt.h"

/* What an idle session may keep for its next statement: less when there are many. */
enum { KEPT_BYTES_MAX = 128 << 10, KEPT_BYTES_SHARED = 4 << 20 };

/* How long a client may take over its own part, after its statement has ended. */
#define STRAGGLER_MICROS (600 * MICROS_PER_SECOND)

static void conclude(Run *run);

/* ---- On a statement thread ---- */

static Status prepare(Session *session, Error *err)
{
    Run *run = session->run;
    if (parser_at_query(&run->parser))
        TRY(session_statement(&run->request, err));
    return prepared_create(session, run->request.text, run->settings.sql_mode, &run->progress.prepared_id,
                           err);
}

static Status handle(Session *session, Error *err)
{
    Run *run = session->run;
    if (!run->progress.read)
        TRY(session_read_statement(session, err));
    TRY(request_check_cancelled(&run->request, err));
    if (session->http)
        return session->http->events->handle(session->http, &run->request, err);
    return run->request.preparing ? prepare(session, err) : session_statement(&run->request, err);
}

static void handle_on_thread(Task *task)
{
    Run *run = CONTAINER_OF(task, Run, task);
    Session *session = run->session;
    interrupt_watch(&run->cancelled);
    run->outcome.status = handle(session, &run->outcome);
    interrupt_watch(NULL);
    if (run->outcome.status == ERR_CANCELLED && run->cancelled)
        run->outcome = run->cancel_reason;
    loop_post(session->frontend->loop, &run->step);
}

/* ---- On the loop ---- */

/* Those with which a client looks around or stops a flood. */
static bool is_prompt(const Run *run)
{
    static const char *const KEYWORDS[] = {"SHOW", "KILL", "SET", "USE", "BEGIN", "COMMIT", "ROLLBACK", NULL};
    return run->progress.read && begins_with_any(&run->parser, KEYWORDS);
}

/* A resource group has one share of the threads for prompt statements, and one for the rest. */
static void send_to_thread(Run *run)
{
    Session *session = run->session;
    Scheduler *pool = session->frontend->statements;
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    Str group = route_resource_group(&(Routing){.snapshot = snapshot,
                                                .user = session_account(session),
                                                .group = session->variables.settings.compute_group,
                                                .arena = &run->arena});
    snapshot_release(snapshot);
    session->share = hash_bytes(group.data, group.length);
    run->task.share = scheduler_share(pool, session->share + is_prompt(run));
    scheduler_submit(pool, &run->task);
}

static void tell_if_cancelled(Run *run)
{
    Progress *progress = &run->progress;
    if (!run->followed || !run->cancelled || progress->told_to_stop)
        return;
    progress->told_to_stop = true;
    if (progress->events->cancel)
        progress->events->cancel(progress->owner, &run->cancel_reason);
}

void run_cancel(Run *run, const Error *reason)
{
    if (run->cancelled)
        return;
    run->cancel_reason = *reason;
    run->cancelled = true;
    tell_if_cancelled(run);
}

static void watch_timeout(Session *session)
{
    const Run *run = session->run;
    timer_start(session->frontend->loop, &session->timer, run->started + run->timeout - clock_monotonic());
}

void run_time_out(Run *run)
{
    Error reason;
    error_set(&reason, ERR_TIMEOUT,
              "Query execution was interrupted, maximum statement execution time exceeded (timeout: %g s)",
              (double)run->timeout / MICROS_PER_SECOND);
    run_cancel(run, &reason);
}

void run_check_timeout(Session *session)
{
    Run *run = session->run;
    if (clock_monotonic() < run->started + run->timeout)
        watch_timeout(session);
    else
        run_time_out(run);
}

void run_set_timeout(Run *run, int64_t micros)
{
    run->timeout = micros;
    if (loop_is_current(run->session->frontend->loop))
        watch_timeout(run->session);
}

void request_set_timeout(Request *request, uint64_t seconds)
{
    run_set_timeout(run_of(request), (int64_t)MIN(seconds, TIMEOUT_SECONDS_MAX) * MICROS_PER_SECOND);
}

static void on_handled(Post *post)
{
    Run *run = CONTAINER_OF(post, Run, step);
    run->progress.needs_leader = run->outcome.status == ERR_NOT_LEADER && !run->session->transaction.leads;
    if (run->progress.needs_leader && run->cancelled)
        run->outcome = run->cancel_reason;
    else if (run->progress.needs_leader && run->session->connection)
        run_forward(run);
    if (run->outcome.status != OK || !run->progress.events) {
        conclude(run);
        return;
    }
    watch_timeout(run->session);
    run->followed = true;
    run->progress.events->start(run->progress.owner);
    tell_if_cancelled(run);
}

static void on_finished(Post *post)
{
    conclude(CONTAINER_OF(post, Run, step));
}

void request_finish(Request *request, const Error *error)
{
    Run *run = run_of(request);
    assert(run->followed);
    run->followed = false;
    if (error && error->status != OK)
        run->outcome = *error;
    else if (run->progress.dropped_rows)
        run->outcome = run->cancel_reason;
    if (run->outcome.status == ERR_UNAVAILABLE) /* which clients take for trouble with their own connection */
        run->outcome.status = ERR_INVALID;
    run->step.run = on_finished;
    loop_defer(request->frontend->loop, &run->step);
}

static void rewind_statement(Run *run)
{
    run->followed = false;
    run->progress.events = NULL;
    run->progress.told_to_stop = false;
    run->parser = parser_make(run->request.text, run->settings.sql_mode, &run->arena, &run->outcome);
}

void request_restart(Request *request)
{
    rewind_statement(run_of(request));
    send_to_thread(run_of(request));
}

static bool take_short_path(Run *run)
{
    if (run->cancelled || !query_try_lookup(&run->request))
        return false;
    warnings_clear(&run->session->warnings);
    on_handled(&run->step);
    return true;
}

static void on_retried(Post *post)
{
    Run *run = CONTAINER_OF(post, Run, step);
    run->step.run = on_handled;
    if (!take_short_path(run))
        send_to_thread(run);
}

void request_retry(Request *request)
{
    Run *run = run_of(request);
    rewind_statement(run);
    run->step.run = on_retried;
    loop_defer(request->frontend->loop, &run->step);
}

static bool is_short(const Run *run)
{
    return run->command != COM_STMT_PREPARE && run->text.length <= SHORT_STATEMENT_BYTES &&
           run->rest.length <= SHORT_STATEMENT_BYTES &&
           !(run->prepared && prepared_has_streams(run->prepared));
}

/* False if it needs a thread. */
static bool handle_on_loop(Session *session)
{
    Run *run = session->run;
    run->outcome.status = session_read_statement(session, &run->outcome);
    if (run->outcome.status != OK) {
        loop_defer(session->frontend->loop, &run->step);
        return true;
    }
    return take_short_path(run);
}

static void dispatch(Session *session)
{
    Run *run = session->run;
    if (is_short(run) && handle_on_loop(session))
        return;
    /* Which timeout applies is not known until the statement is read, so look again at the earliest. */
    int64_t tighter = session->variables.max_execution_time;
    timer_start(session->frontend->loop, &session->timer,
                tighter ? MIN(tighter, run->timeout) : run->timeout);
    send_to_thread(run);
}

static void submit(Session *session)
{
    Run *run = session->run;
    session->sessions->questions += !session->is_twin;
    run->active = true;
    run->started = clock_monotonic();
    run->timeout = (int64_t)session->variables.settings.query_timeout * MICROS_PER_SECOND;
    run->task.run = handle_on_thread;
    run->step.run = on_handled;
    if (gate_is_open(session))
        dispatch(session);
    else
        gate_await(session, dispatch);
}

static void begin_command(Session *session, CommandCode command, Prepared *prepared, Str arguments)
{
    loop_note_query(session->frontend->loop, session->connection);
    Run *run = session->run;
    run->command = command;
    run->prepared = prepared;
    run->rest = arguments;
    run->text = prepared ? prepared->text : run->rest;
    run->cancelled = false;
    session->phase = PHASE_BUSY;
    submit(session);
    session->phase_since = run->started;
}

void run_start(Session *session, CommandCode command, Prepared *prepared, Str arguments)
{
    Str packet = packet_reader_keep(&session->reader, &session->run->block);
    begin_command(session, command, prepared,
                  str_slice(packet, packet.length - arguments.length, packet.length));
}

void run_start_text(Session *session, CommandCode command, Str text)
{
    begin_command(session, command, NULL, text);
}

static void write_answer(Session *session)
{
    Run *run = session->run;
    const Progress *progress = &run->progress;
    Reply reply = reply_begin(session);
    reply.state.warnings = (uint16_t)MIN(session->warnings.count, UINT16_MAX);
    if (run->outcome.status != OK) {
        warnings_add(&session->warnings, "Error", run->outcome.status, run->outcome.message);
        mysql_write_error(reply.out, &run->outcome);
    } else if (run->command == COM_STMT_PREPARE) {
        uint32_t id = progress->prepared_id;
        mysql_write_prepared(reply.out, reply.state, id, (uint16_t)session->prepared[id - 1]->parameter_count,
                             progress->columns);
    } else if (progress->columns.count > 0) {
        request_write_columns(&run->request, reply);
        buffer_append_str(reply.out, buffer_str(&progress->rows));
        mysql_write_end(reply.out, reply.state);
    } else {
        reply.state.insert_id = progress->insert_id;
        mysql_write_ok(reply.out, reply.state, progress->affected_rows, progress->info);
    }
    reply_end(session, reply);
}

static bool is_worth_keeping(const Run *run, size_t bytes)
{
    return bytes <= KEPT_BYTES_MAX && bytes * run->session->sessions->count <= KEPT_BYTES_SHARED;
}

static void forget_statement(Run *run)
{
    buffer_free(&run->progress.rows);
    run->progress = (Progress){0};
    if (!is_worth_keeping(run, run->arena.size))
        arena_free(&run->arena);
    else
        arena_reset(&run->arena);
}

static void end_command(Session *session)
{
    Run *run = session->run;
    if (run->prepared)
        prepared_drop_streams(session, run->prepared);
    if (!is_worth_keeping(run, run->block.size))
        memory_release(&session->frontend->budget, &run->block);
    session_await_command(session);
    if (run->cursor)
        cursor_close(run->cursor);
}

static void audit_if_wanted(const Run *run)
{
    const Session *session = run->session;
    const FrontendOptions *options = &session->frontend->options;
    int64_t micros = clock_monotonic() - run->started;
    if (options->audit_all || micros >= (int64_t)options->slow_query_ms * MICROS_PER_MILLI)
        audit_record(session->sessions->audit, &run->request, micros);
}

static void end_delegation(Run *run)
{
    delegation_end(run->delegation);
    forget_statement(run);
    if (run == run->session->run)
        session_await_command(run->session);
    if (run->cursor)
        cursor_close(run->cursor);
}

static void conclude(Run *run)
{
    Session *session = run->session;
    Loop *loop = session->frontend->loop;
    ticket_leave(run->request.ticket);
    run->request.ticket = NULL;
    if (run->active && !session->is_twin)
        audit_if_wanted(run);
    run->active = false;
    if (run == session->run)
        session_statement_ended(session, &run->outcome);
    if (session->http)
        session->http->events->ended(session->http, &run->outcome);
    if (run->delegation)
        end_delegation(run);
    if (!session->connection) {
        session_free_when_still(session);
        return;
    }
    if (run->cursor && cursor_take_outcome(run->cursor))
        return;
    if (run->file != FILE_NONE) { /* the client reads no reply until it has sent the whole file */
        run->file = FILE_DISCARDING;
        connection_resume(session->connection);
        timer_start(loop, &session->timer, STRAGGLER_MICROS);
        return;
    }
    bool more = run->progress.more && run->outcome.status == OK;
    write_answer(session);
    forget_statement(run);
    if (!more) {
        end_command(session);
    } else if (!session_is_backed_up(session)) {
        submit(session);
    } else {
        run->awaits_client = true;
        timer_start(loop, &session->timer, STRAGGLER_MICROS);
    }
}

void run_resume(Run *run)
{
    Progress *progress = &run->progress;
    if (!run->followed || !progress->told_to_wait)
        return;
    progress->told_to_wait = false;
    if (progress->events->writable)
        progress->events->writable(progress->owner);
}

void run_client_caught_up(Session *session)
{
    Run *run = session->run;
    if (run->awaits_client) {
        run->awaits_client = false;
        submit(session);
    } else if (run->cursor) {
        cursor_client_caught_up(run->cursor);
    } else {
        run_resume(run);
    }
}

void run_receive_file(Session *session, Str packet)
{
    Run *run = session->run;
    bool last = packet.length == 0, discarding = run->file == FILE_DISCARDING;
    if (last)
        run->file = FILE_NONE;
    if (run->followed)
        run->progress.events->file_data(run->progress.owner, packet);
    else if (last && discarding)
        conclude(run);
}

void run_init(Run *run, Session *session)
{
    run->session = session;
    run->arena = arena_make(&session->frontend->budget);
}

void run_free(Run *run)
{
    forget_statement(run);
    arena_free(&run->arena);
    memory_release(&run->session->frontend->budget, &run->block);
}
