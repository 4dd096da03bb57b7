/* The protocol's commands. Those that carry SQL go to run.c; the rest are answered here, on the loop. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "fe/statements/metadata/information_schema.h"

Status session_check_account(const Session *session, Error *err)
{
    AccountName who = session_account(session);
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    const Account *account = snapshot_account(snapshot, who);
    bool exists = account && account->id == session->account_id;
    snapshot_release(snapshot);
    if (!exists)
        return fail(err, ERR_LOGIN_DENIED, "Access denied for user '%.*s'@'%.*s': the account was dropped",
                    STR_ARG(who.user), STR_ARG(who.host));
    return OK;
}

Status session_check_compute_group(const Session *session, Str group, Error *err)
{
    if (group.length == 0)
        return OK;
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    Status status = access_use_compute_group(snapshot, session_account(session), group, err);
    snapshot_release(snapshot);
    return status;
}

static Str without_catalog(Str database)
{
    const Str prefix = STR("internal.");
    return str_starts_with(database, prefix) ? str_slice(database, prefix.length, database.length) : database;
}

static Status check_database(const Session *session, Str name, Error *err)
{
    if (name.length == 0)
        return fail(err, ERR_NO_DATABASE, "No database selected");
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    Status status = access_use_database(snapshot, session_account(session), name, err);
    snapshot_release(snapshot);
    return status;
}

/* A database may have an @ in its own name. */
UseTarget session_use_target(const Session *session, Str text)
{
    const char *sign = text.length > 0 ? memrchr(text.data, '@', text.length) : NULL;
    if (!sign || check_database(session, without_catalog(text), &(Error){0}) == OK)
        return (UseTarget){.database = text};
    size_t at = (size_t)(sign - text.data);
    Str group = str_slice(text, at + 1, text.length);
    if (group.length > 2 && group.data[0] == '`' && group.data[group.length - 1] == '`')
        group = str_slice(group, 1, group.length - 1); /* MariaDB's client passes these on */
    return (UseTarget){str_slice(text, 0, at), group};
}

Status session_use(Session *session, UseTarget target, Error *err)
{
    Str name = without_catalog(target.database);
    TRY(session_check_compute_group(session, target.compute_group, err));
    if (name.length > 0 || target.compute_group.length == 0) {
        TRY(check_database(session, name, err));
        session->database.length = 0;
        buffer_append_str(&session->database, is_information_schema(name) ? INFORMATION_SCHEMA : name);
    }
    if (target.compute_group.length > 0)
        variables_set_compute_group(&session->variables, target.compute_group);
    return OK;
}

static void quit(Session *session, Str arguments)
{
    (void)arguments;
    connection_close(session->connection);
}

static void init_db(Session *session, Str name)
{
    Error err;
    reply_status(session, session_use(session, session_use_target(session, name), &err), &err);
}

static void query(Session *session, Str text)
{
    run_start(session, COM_QUERY, NULL, text);
}

static void prepare(Session *session, Str text)
{
    run_start(session, COM_STMT_PREPARE, NULL, text);
}

static void write_fields(Session *session, const Table *table, Str pattern, Arena *arena)
{
    ListingFilter filter = {.has_pattern = pattern.length > 0, .pattern = pattern};
    ResultColumns columns = {0};
    FOR_EACH (column, table->columns)
        if (!column->hidden && listing_filter_matches(filter, column->name, arena))
            LIST_PUSH(arena, &columns,
                      (ResultColumn){column->name, column->type, column->nullable, table->database,
                                     table->name, table->name, column->name});
    Reply reply = reply_begin(session);
    mysql_write_field_list(reply.out, reply.state, columns);
    reply_end(session, reply);
}

static void field_list(Session *session, Str arguments)
{
    enum { PATTERN_BYTES_MAX = 1024 };
    Payload payload = {.rest = arguments};
    Str name = take_terminated(&payload), database = buffer_str(&session->database);
    Str pattern = take_terminated(
        &(Payload){.rest = take_bytes(&payload, MIN(payload.rest.length, PATTERN_BYTES_MAX))});
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    const CatalogTable *table = NULL;
    Error err;
    Arena arena = arena_make(&session->frontend->budget);
    Status status = is_information_schema(database) ? information_schema_table(name, &arena, &table, &err)
                                                    : access_table(snapshot, session_account(session),
                                                                   PRIV_SELECT, database, name, &table, &err);
    if (status == OK)
        write_fields(session, &table->schema, pattern, &arena);
    else
        reply_status(session, status, &err);
    arena_free(&arena);
    snapshot_release(snapshot);
}

static void statistics(Session *session, Str arguments)
{
    (void)arguments;
    const Sessions *sessions = session->sessions;
    Reply reply = reply_begin(session);
    size_t begin = packet_begin(reply.out);
    buffer_printf(reply.out, "Uptime: %" PRIu64 "  Threads: %zu  Questions: %" PRIu64,
                  sessions_uptime(sessions), sessions->count, sessions->questions);
    packet_end(reply.out, begin);
    reply_end(session, reply);
}

static void process_kill(Session *session, Str arguments)
{
    uint64_t id = take_integer(&(Payload){.rest = arguments}, 4);
    run_start_text(session, COM_QUERY, str_format(&session->run->arena, "KILL %" PRIu64, id));
}

static void ping(Session *session, Str arguments)
{
    (void)arguments;
    reply_status(session, OK, NULL);
}

static void set_option(Session *session, Str arguments)
{
    bool single_statements = take_integer(&(Payload){.rest = arguments}, 2);
    session->capabilities &= ~(uint32_t)CLIENT_MULTI_STATEMENTS;
    session->capabilities |= single_statements ? 0 : CLIENT_MULTI_STATEMENTS;
    Reply reply = reply_begin(session);
    mysql_write_end(reply.out, reply.state);
    reply_end(session, reply);
}

static void reset_connection(Session *session, Str arguments)
{
    (void)arguments;
    session_reset(session);
    reply_status(session, OK, NULL);
}

static void (*const COMMANDS[COM_COUNT])(Session *session, Str arguments) = {
    [COM_QUIT] = quit,
    [COM_INIT_DB] = init_db,
    [COM_QUERY] = query,
    [COM_FIELD_LIST] = field_list,
    [COM_STATISTICS] = statistics,
    [COM_PROCESS_KILL] = process_kill,
    [COM_PING] = ping,
    [COM_CHANGE_USER] = login_change_user,
    [COM_STMT_PREPARE] = prepare,
    [COM_STMT_EXECUTE] = prepared_execute,
    [COM_STMT_SEND_LONG_DATA] = prepared_stream,
    [COM_STMT_CLOSE] = prepared_close,
    [COM_STMT_RESET] = prepared_reset,
    [COM_SET_OPTION] = set_option,
    [COM_STMT_FETCH] = prepared_fetch,
    [COM_RESET_CONNECTION] = reset_connection,
};

/* SQL is checked statement by statement, in run.c. */
static bool uses_rights(uint64_t code)
{
    return code == COM_INIT_DB || code == COM_FIELD_LIST || code == COM_STMT_FETCH;
}

static void run_command(Session *session, Str packet)
{
    Payload payload = {.rest = packet};
    uint64_t code = take_integer(&payload, 1);
    Error err;
    if (uses_rights(code) &&
        (gate_check(session, &err) != OK || session_check_account(session, &err) != OK)) {
        reply_status(session, err.status, &err);
    } else if (code < COM_COUNT && COMMANDS[code]) {
        COMMANDS[code](session, payload.rest);
    } else {
        reply_status(session, fail(&err, ERR_UNKNOWN_COMMAND, "Unknown command %" PRIu64, code), &err);
    }
    if (session->phase == PHASE_IDLE)
        session_await_command(session);
}

void command_receive(Session *session, Str packet)
{
    if (uses_rights(take_integer(&(Payload){.rest = packet}, 1)))
        gate_pass_packet(session, packet, run_command);
    else
        run_command(session, packet);
}
