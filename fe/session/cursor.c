/* A cursor is an execution whose rows wait to be fetched. It has a Run of its own, which goes on while the
 * session does other things, held back as by any slow reader. That Run is the session's current one during
 * the execution and during each fetch, so KILL and SHOW PROCESSLIST need know nothing of cursors. */
#include "fe/session/session.h"
#include "sql/base/clock.h"
#include <stdlib.h>

enum { CURSORS_MAX = 64 };

struct Cursor {
    Run run; /* progress.rows queues what is to be fetched */
    Cursor *next;
    bool open;       /* the client has its columns */
    bool closed;     /* it stays only until its statement has stopped */
    size_t fetched;  /* bytes at the front of the queue */
    size_t charged;  /* for the queue */
    uint32_t wanted; /* rows that the current fetch is still owed */
    Timer deadline;
};

static Cursor *find_cursor(const Session *session, const Prepared *prepared)
{
    Cursor *cursor = session->cursors;
    while (cursor && (cursor->closed || cursor->run.prepared != prepared))
        cursor = cursor->next;
    return cursor;
}

static void cursor_free(Cursor *cursor)
{
    Session *session = cursor->run.session;
    Cursor **link = &session->cursors;
    while (*link != cursor)
        link = &(*link)->next;
    *link = cursor->next;
    timer_stop(session->frontend->loop, &cursor->deadline);
    budget_refund(&session->frontend->budget, cursor->charged);
    run_free(&cursor->run);
    free(cursor);
}

void cursor_close(Cursor *cursor)
{
    cursor->closed = true;
    if (cursor->run.active)
        run_cancel(&cursor->run, &KILLED);
    else
        cursor_free(cursor);
}

void cursor_close_for(Session *session, const Prepared *prepared)
{
    Cursor *cursor = find_cursor(session, prepared);
    if (cursor)
        cursor_close(cursor);
}

void cursors_cancel(Session *session, const Error *reason)
{
    for (Cursor *cursor = session->cursors; cursor; cursor = cursor->next)
        run_cancel(&cursor->run, reason);
}

bool cursors_are_active(const Session *session)
{
    for (const Cursor *cursor = session->cursors; cursor; cursor = cursor->next)
        if (cursor->run.active)
            return true;
    return false;
}

void cursors_free(Session *session)
{
    while (session->cursors)
        cursor_free(session->cursors);
}

static void on_deadline(Timer *timer)
{
    run_time_out(&CONTAINER_OF(timer, Cursor, deadline)->run);
}

Status cursor_new(Session *session, Run **out, Error *err)
{
    size_t count = 0;
    for (const Cursor *other = session->cursors; other; other = other->next)
        count += !other->closed;
    if (count == CURSORS_MAX)
        return fail(err, ERR_USER_LIMIT, "Can't open more than %d cursors in one session", CURSORS_MAX);
    Cursor *cursor = heap_new(sizeof *cursor);
    run_init(&cursor->run, session);
    cursor->run.cursor = cursor;
    cursor->deadline.fire = on_deadline;
    cursor->next = session->cursors;
    session->cursors = cursor;
    *out = &cursor->run;
    return OK;
}

static Str queued_rows(const Cursor *cursor)
{
    const Buffer *queue = &cursor->run.progress.rows;
    return queue->length ? str_slice(buffer_str(queue), cursor->fetched, queue->length) : STR("");
}

static void charge_queue(Cursor *cursor)
{
    size_t capacity = cursor->run.progress.rows.capacity;
    budget_overdraw(&cursor->run.session->frontend->budget, capacity - cursor->charged);
    cursor->charged = capacity;
}

void cursor_set_aside(Cursor *cursor)
{
    Run *run = &cursor->run;
    cursor->open = true;
    if (run->active)
        timer_start(run->session->frontend->loop, &cursor->deadline,
                    run->started + run->timeout - clock_monotonic());
    session_await_command(run->session);
}

/* Answers the execution. It waits for the first rows, so that it is what reports an early failure. */
static void open_cursor(Cursor *cursor)
{
    Run *run = &cursor->run;
    Session *session = run->session;
    Reply reply = reply_begin(session);
    mysql_write_cursor(reply.out, reply.state, run->progress.columns);
    reply_end(session, reply);
    prepared_drop_streams(session, run->prepared);
    cursor_set_aside(cursor);
}

static void send_wanted_rows(Cursor *cursor)
{
    Session *session = cursor->run.session;
    Buffer *queue = &cursor->run.progress.rows;
    Str rows = packets_head(queued_rows(cursor), &cursor->wanted);
    if (rows.length == 0)
        return;
    Reply reply = reply_begin(session);
    buffer_append_str(reply.out, rows);
    reply_end(session, reply);
    cursor->fetched += rows.length;
    if (cursor->fetched >= queue->length / 2) {
        buffer_drop_front(queue, cursor->fetched);
        cursor->fetched = 0;
    }
}

static void end_fetch(Cursor *cursor, bool exhausted)
{
    Session *session = cursor->run.session;
    const Error *outcome = &cursor->run.outcome;
    Reply reply = reply_begin(session);
    reply.state.status |= exhausted ? SERVER_LAST_ROW_SENT : SERVER_CURSOR_EXISTS;
    if (exhausted && outcome->status != OK)
        mysql_write_error(reply.out, outcome);
    else
        mysql_write_end(reply.out, reply.state);
    reply_end(session, reply);
    session_await_command(session);
    if (exhausted)
        cursor_close(cursor);
}

/* Takes the current fetch as far as it can go. If the statement has ended, this may free the cursor. */
static void serve(Cursor *cursor)
{
    const Run *run = &cursor->run;
    bool failed = !run->active && run->outcome.status != OK;
    if (!failed && !session_is_backed_up(run->session))
        send_wanted_rows(cursor);
    if (failed || (!run->active && cursor->wanted > 0 && queued_rows(cursor).length == 0))
        end_fetch(cursor, true);
    else if (cursor->wanted == 0)
        end_fetch(cursor, false);
}

static bool is_fetching(const Cursor *cursor)
{
    return cursor->open && cursor->run.session->run == &cursor->run;
}

bool cursor_add_rows(Cursor *cursor, Str packets)
{
    buffer_append_str(&cursor->run.progress.rows, packets);
    charge_queue(cursor);
    if (!cursor->open)
        open_cursor(cursor);
    else if (is_fetching(cursor))
        serve(cursor);
    return queued_rows(cursor).length <= BACKLOG_LIMIT;
}

bool cursor_take_outcome(Cursor *cursor)
{
    Run *run = &cursor->run;
    if (!cursor->open && (run->outcome.status != OK || run->progress.columns.count == 0))
        return false;
    timer_stop(run->session->frontend->loop, &cursor->deadline);
    charge_queue(cursor);
    if (cursor->closed)
        cursor_free(cursor);
    else if (!cursor->open)
        open_cursor(cursor);
    else if (is_fetching(cursor))
        serve(cursor);
    return true;
}

void cursor_client_caught_up(Cursor *cursor)
{
    if (!is_fetching(cursor))
        return;
    bool active = cursor->run.active;
    serve(cursor);
    if (active && queued_rows(cursor).length <= BACKLOG_LIMIT)
        run_resume(&cursor->run);
}

void cursor_fetch(Session *session, const Prepared *prepared, uint32_t rows)
{
    static const Error NONE = {ERR_NO_CURSOR, "The statement has no open cursor"};
    Cursor *cursor = find_cursor(session, prepared);
    if (!cursor) {
        reply_status(session, NONE.status, &NONE);
        return;
    }
    session->run = &cursor->run;
    session->phase = PHASE_BUSY;
    session->phase_since = clock_monotonic();
    cursor->wanted = rows;
    cursor_client_caught_up(cursor);
}
