/* What a handler records for its reply, and the streams that it relays. */
#include "fe/session/session.h"
#include <stdarg.h>
#include <stdio.h>

static Progress *progress_of(const Request *request)
{
    return &run_of(request)->progress;
}

void warnings_add(Warnings *warnings, const char *level, Status code, const char *message)
{
    if (warnings->count++ < WARNINGS_MAX)
        LIST_PUSH(&warnings->arena, &warnings->kept,
                  (Warning){level, code, str_copy(&warnings->arena, str_of(message))});
}

void warnings_clear(Warnings *warnings)
{
    if (warnings->count == 0)
        return;
    arena_free(&warnings->arena);
    *warnings = (Warnings){.arena = warnings->arena};
}

void request_warn(Request *request, Status code, const char *format, ...)
{
    Error warning;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    warnings_add(&request->session->warnings, "Warning", code, warning.message);
}

void request_ok(Request *request, uint64_t affected_rows, Str info)
{
    progress_of(request)->affected_rows = affected_rows;
    progress_of(request)->info = str_copy(request->arena, info);
}

void request_insert_id(Request *request, uint64_t id, bool generated)
{
    progress_of(request)->insert_id = id;
    if (generated)
        request->session->last_insert_id = id;
}

ResultColumns result_columns_copy(ResultColumns columns, Arena *arena)
{
    ResultColumns copy = LIST_COPY(arena, columns);
    FOR_EACH (column, copy) {
        Str *names[] = {&column->name, &column->database, &column->table, &column->original_table,
                        &column->original_name};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (names[i]->length > 0)
                *names[i] = str_copy(arena, *names[i]);
    }
    return copy;
}

void request_table(Request *request, ResultColumns columns)
{
    progress_of(request)->columns = result_columns_copy(columns, request->arena);
}

void request_row(Request *request, const Value *values)
{
    Progress *progress = progress_of(request);
    mysql_write_row(request->format, progress->columns, values, request->arena, &progress->rows);
}

void request_continue(Request *request, const RequestEvents *events, void *owner)
{
    progress_of(request)->events = events;
    progress_of(request)->owner = owner;
}

CpuShare *request_share(const Request *request, Scheduler *pool)
{
    return scheduler_share(pool, request->session->share);
}

bool request_has_other_cursor(const Request *request)
{
    return request->session->cursors;
}

void request_cancel(Request *request, const Error *reason)
{
    run_cancel(run_of(request), reason);
}

Status request_check_cancelled(const Request *request, Error *err)
{
    const Run *run = run_of(request);
    if (!run->cancelled)
        return OK;
    *err = run->cancel_reason;
    return err->status;
}

void request_write_columns(Request *request, Reply reply)
{
    Progress *progress = progress_of(request);
    if (!progress->columns_sent)
        mysql_write_columns(reply.out, reply.state, progress->columns);
    progress->columns_sent = true;
}

static bool relay_rows(Request *request, Str packets)
{
    Session *session = request->session;
    Reply reply = reply_begin(session);
    request_write_columns(request, reply);
    buffer_append_str(reply.out, packets);
    reply_end(session, reply);
    return !session_is_backed_up(session);
}

bool request_send_rows(Request *request, Str packets)
{
    Run *run = run_of(request);
    Progress *progress = &run->progress;
    if (run->cancelled) {
        progress->dropped_rows = true;
        return true;
    }
    bool wants_more = run->delegation ? delegation_send_rows(run->delegation, packets)
                      : run->cursor   ? cursor_add_rows(run->cursor, packets)
                                      : relay_rows(request, packets);
    progress->told_to_wait |= !wants_more;
    return !progress->told_to_wait;
}

Status request_read_file(Request *request, Str name, Error *err)
{
    Session *session = request->session;
    TRY(request_check_cancelled(request, err));
    if (session->http) {
        request_pause_file(request, false);
        return OK;
    }
    if (!(session->capabilities & CLIENT_LOCAL_FILES))
        return fail(err, ERR_LOCAL_INFILE_OFF,
                    "Loading local data is disabled in the client: enable it, as with mysql --local-infile");
    if (session->run->delegation) {
        delegation_read_file(session->run->delegation, name);
        return OK;
    }
    Reply reply = reply_begin(session);
    mysql_write_file_request(reply.out, name);
    reply_end(session, reply);
    session->run->file = FILE_RECEIVING;
    return OK;
}

void request_pause_file(Request *request, bool paused)
{
    Session *session = request->session;
    if (session->http)
        session->http->events->flow(session->http, !paused);
    if (run_of(request)->delegation)
        delegation_pause_file(run_of(request)->delegation, paused);
    if (!session->connection)
        return;
    if (!paused)
        connection_resume(session->connection);
    else if (session->run->file != FILE_NONE)
        connection_pause(session->connection);
}

Status request_variable(Request *request, VariableName name, Expr **out, Error *err)
{
    if (name.scope != VARIABLE_USER &&
        (str_is(name.name, "last_insert_id") || str_is(name.name, "identity"))) {
        *out = request_function(request, STR("last_insert_id"));
        return OK;
    }
    return variables_read(&request->session->variables, name, request->arena, out, err);
}

static Expr *text_constant(Arena *arena, Str text)
{
    return expr_constant(arena, type_of(TYPE_STRING), (Value){.text = text});
}

Expr *request_function(Request *request, Str name)
{
    Arena *arena = request->arena;
    const Identity *who = &request->identity;
    if (str_is(name, "user") || str_is(name, "session_user") || str_is(name, "system_user"))
        return text_constant(arena,
                             str_format(arena, "%.*s@%.*s", STR_ARG(who->user), STR_ARG(who->client_host)));
    if (str_is(name, "current_user"))
        return text_constant(arena,
                             str_format(arena, "%.*s@%.*s", STR_ARG(who->user), STR_ARG(who->user_host)));
    if (str_is(name, "version"))
        return text_constant(arena, STR(MYSQL_VERSION));
    if (str_is(name, "current_catalog"))
        return text_constant(arena, STR("internal"));
    if (str_is(name, "last_insert_id"))
        return expr_integer(arena, TYPE_BIGINT, request->session->last_insert_id);
    if (str_is(name, "connection_id"))
        return expr_integer(arena, TYPE_BIGINT, request->connection_id);
    return NULL;
}
