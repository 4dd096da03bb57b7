#include "fe/session/session.h"
#include "sql/base/clock.h"
#include "sql/base/waiting.h"
#include <stdlib.h>

/* Connections beyond max_connections are greeted, since one of them may be an administrator's. */
enum { SPARE_CONNECTIONS = 256, HELD_INPUT_BYTES = 64 << 10 };

Reply reply_begin(Session *session)
{
    const Variables *variables = &session->variables;
    unsigned status = (variables->autocommit ? SERVER_AUTOCOMMIT : 0) |
                      (session_in_transaction(session) ? SERVER_IN_TRANSACTION : 0) |
                      (variables->settings.sql_mode.no_backslash_escapes ? SERVER_NO_BACKSLASH_ESCAPES : 0) |
                      (session->run->progress.more ? SERVER_MORE_RESULTS : 0);
    Buffer *out = session->compression ? compression_output(session->compression)
                                       : connection_output(session->connection);
    return (Reply){out, out->length, {.capabilities = session->capabilities, .status = (uint16_t)status}};
}

void reply_end(Session *session, Reply reply)
{
    packets_number(reply.out, reply.from, &session->sequence);
    if (session->compression)
        compression_flush(session->compression);
}

bool session_is_backed_up(const Session *session)
{
    return connection_backlog(session->connection) + compression_backlog(session->compression) >
           BACKLOG_LIMIT;
}

void reply_status(Session *session, Status status, const Error *error)
{
    Reply reply = reply_begin(session);
    if (status == OK)
        mysql_write_ok(reply.out, reply.state, 0, STR(""));
    else
        mysql_write_error(reply.out, error);
    reply_end(session, reply);
}

void session_await_command(Session *session)
{
    session->run = &session->plain;
    session->phase = PHASE_IDLE;
    session->phase_since = clock_monotonic();
    session->sequence = 0;
    timer_start(session->frontend->loop, &session->timer, session->variables.wait_timeout);
    if (session->holding_input)
        connection_resume(session->connection);
    session->holding_input = false;
}

/* The next command waits for its turn, and for the client to read the replies so far. Reading goes on for
 * a while, so that a client who hangs up is noticed. */
bool session_holds_input(Session *session, size_t input_length)
{
    bool hold =
        session->phase == PHASE_BUSY ? session->run->file == FILE_NONE : session_is_backed_up(session);
    hold |= session->gate.reader.waiting || session->counted;
    hold |= compression_backlog(session->compression) > 0; /* input renumbers the envelopes of replies */
    session->holding_input |= hold;
    if (hold && input_length > HELD_INPUT_BYTES)
        connection_pause(session->connection);
    return hold;
}

static Status describe_fault(const PacketReader *reader, Error *err)
{
    if (reader->fault == ERR_MEMORY)
        return fail(err, ERR_MEMORY, "The frontend has no memory left for a packet this large");
    return fail(err, ERR_PACKET_TOO_LARGE, "Got a packet bigger than 'max_allowed_packet' bytes (%zu)",
                reader->limit);
}

void session_reject_input(Session *session, const Error *reason)
{
    if (session->phase == PHASE_BUSY) {
        session_close(session, reason);
    } else {
        reply_status(session, reason->status, reason);
        connection_close(session->connection);
    }
}

size_t session_take_packet(Session *session, Str input, uint8_t *sequence)
{
    PacketReader *reader = &session->reader;
    Str rest = input;
    Error err;
    Status status = packet_reader_feed(reader, &rest, sequence, &err);
    /* A client reads no reply until it has sent its whole command, so a long one is skipped first. */
    if (status == OK && reader->fault != OK && (reader->complete || session->phase != PHASE_IDLE))
        status = describe_fault(reader, &err);

    if (status != OK) {
        session_reject_input(session, &err);
    } else if (reader->complete) {
        static PacketReceiver *const RECEIVERS[] = {[PHASE_GREETED] = login_receive,
                                                    [PHASE_SWITCHED] = login_receive,
                                                    [PHASE_IDLE] = command_receive,
                                                    [PHASE_BUSY] = run_receive_file};
        RECEIVERS[session->phase](session, reader->packet);
    }
    return input.length - rest.length;
}

static size_t on_received(void *owner, Str input)
{
    Session *session = owner;
    if (session_holds_input(session, input.length))
        return 0;
    return session->compression ? compression_receive(session->compression, input)
                                : session_take_packet(session, input, &session->sequence);
}

static void on_drained(void *owner)
{
    Session *session = owner;
    if (session->phase == PHASE_BUSY)
        run_client_caught_up(session);
    if (session->holding_input)
        connection_resume(session->connection);
}

static void on_closed(void *owner, const Error *reason)
{
    static const Error GONE = {ERR_CANCELLED, "The client closed its connection"};
    (void)reason;
    Session *session = owner;
    session->connection = NULL;
    session_close(session, &GONE);
    session_free_when_still(session);
}

static void on_timer(Timer *timer)
{
    Session *session = CONTAINER_OF(timer, Session, timer);
    if (session->run->active)
        run_check_timeout(session);
    else if (session->connection)
        connection_abort(session->connection);
}

void session_close(Session *session, const Error *reason)
{
    run_cancel(&session->plain, reason);
    cursors_cancel(session, reason);
    if (session->connection)
        connection_abort(session->connection);
    if (session->is_twin)
        twin_dismiss(session);
}

void session_reset(Session *session)
{
    session->last_insert_id = 0;
    prepared_close_all(session);
    warnings_clear(&session->warnings);
    session_end_transaction(session, &(Error){ERR_CANCELLED, "Its connection was reset"});
    variables_free(&session->variables);
    variables_init(&session->variables, &session->sessions->globals, &session->frontend->budget);
    if (session->query_tags.length > 0)
        variables_set_query_tags(&session->variables, buffer_str(&session->query_tags));
    if (session->login_group.length > 0)
        variables_set_compute_group(&session->variables, buffer_str(&session->login_group));
}

void session_free_when_still(Session *session)
{
    if (session->plain.active || session->counted || cursors_are_active(session) ||
        compression_is_working(session->compression))
        return;
    if (session->is_twin && rpc_is_open(&session->tether))
        return;
    *session->link = session->next;
    if (session->next)
        session->next->link = session->link;
    if (!session->is_twin) {
        session->sessions->count--;
        id_map_remove(&session->sessions->by_id, session->id);
    }
    timer_stop(session->frontend->loop, &session->dismissal);
    session->sessions->refusals += !session_is_logged_in(session);
    timer_stop(session->frontend->loop, &session->timer);
    session_end_transaction(session, &(Error){ERR_CANCELLED, "Its connection was closed"});
    gate_free(session);
    run_free(&session->plain);
    cursors_free(session);
    compression_free(session->compression);
    prepared_close_all(session);
    warnings_clear(&session->warnings);
    variables_free(&session->variables);
    packet_reader_free(&session->reader);
    buffer_free(&session->user);
    buffer_free(&session->user_host);
    buffer_free(&session->query_tags);
    buffer_free(&session->login_group);
    buffer_free(&session->database);
    free(session);
}

Session *sessions_find(const Sessions *sessions, uint64_t id)
{
    return id_map_get(&sessions->by_id, id);
}

uint64_t sessions_uptime(const Sessions *sessions)
{
    return (uint64_t)MAX(clock_wall() - sessions->frontend->started, 0) / MICROS_PER_SECOND;
}

static uint32_t new_id(Sessions *sessions)
{
    uint32_t base = ensemble_own_id(sessions->frontend->ensemble) * CONNECTION_ID_SPAN;
    uint32_t most = base ? CONNECTION_ID_SPAN - 1 : INT32_MAX;
    do
        sessions->last_number = sessions->last_number % most + 1;
    while (sessions_find(sessions, base + sessions->last_number));
    return base + sessions->last_number;
}

static Session *add_session(Sessions *sessions, uint32_t id, Endpoint peer)
{
    Frontend *frontend = sessions->frontend;
    Session *session = heap_new(sizeof *session);
    session->sessions = sessions;
    session->frontend = frontend;
    session->id = id;
    session->peer = peer;
    session->reader.budget = session->warnings.arena.budget = &frontend->budget;
    session->run = &session->plain;
    run_init(session->run, session);
    session->timer.fire = on_timer;

    session->link = &sessions->first;
    session->next = sessions->first;
    if (session->next)
        session->next->link = &session->next;
    sessions->first = session;
    return session;
}

Session *session_new(Sessions *sessions, Endpoint peer)
{
    Session *session = add_session(sessions, new_id(sessions), peer);
    id_map_put(&sessions->by_id, session->id, session);
    sessions->connections++;
    sessions->count++;
    return session;
}

Session *session_new_twin(Sessions *sessions, uint32_t id, Endpoint peer)
{
    Session *twin = add_session(sessions, id, peer);
    twin->is_twin = true;
    return twin;
}

static Session *session_of_connection(Sessions *sessions, Connection *connection)
{
    static const ConnectionEvents EVENTS = {
        .received = on_received, .drained = on_drained, .closed = on_closed};
    Session *session = session_new(sessions, connection_peer(connection));
    session->connection = connection;
    connection_own(connection, &EVENTS, session);
    return session;
}

void sessions_adopt(Sessions *sessions, Connection *connection, AccountName who)
{
    login_trusted(session_of_connection(sessions, connection), who);
}

static void on_accepted(void *owner, Connection *connection)
{
    static const Error FULL = {ERR_TOO_MANY_CONNECTIONS, "Too many connections"};
    Sessions *sessions = owner;
    Session *session = session_of_connection(sessions, connection);
    if (sessions->count > (size_t)sessions->frontend->options.max_connections + SPARE_CONNECTIONS) {
        reply_status(session, FULL.status, &FULL);
        connection_close(connection);
    } else if (sessions->held) {
        connection_pause(connection);
    } else {
        login_greet(session);
    }
}

void sessions_hold(Sessions *sessions, bool held)
{
    sessions->held = held;
    for (Session *session = sessions->first; session && !held; session = session->next)
        if (session->phase == PHASE_NEW) {
            login_greet(session);
            connection_resume(session->connection);
        }
}

typedef struct {
    Post post;
    Latch done;
    Session *session;
    LoopFunction *function;
    void *argument;
    Error *err;
    Status status;
} LoopCall;

static void make_call(Post *post)
{
    LoopCall *call = CONTAINER_OF(post, LoopCall, post);
    call->status = call->function(call->session, call->argument, call->err);
    latch_open(&call->done);
}

Status session_call_loop(Session *session, LoopFunction *function, void *argument, Error *err)
{
    LoopCall call = {
        .post.run = make_call, .session = session, .function = function, .argument = argument, .err = err};
    latch_init(&call.done);
    loop_post(session->frontend->loop, &call.post);
    latch_await(&call.done);
    return call.status;
}

static void serve_colleagues(Sessions *sessions, bool serving)
{
    static const struct {
        MessageType type;
        ColleagueHandler *handler;
    } SERVICES[] = {{MESSAGE_TWIN, accept_twin},
                    {MESSAGE_STATEMENT, accept_statement},
                    {MESSAGE_PROCESSES, serve_processes},
                    {MESSAGE_KILL, serve_kill},
                    {MESSAGE_CONFIGURE, serve_configure}};
    for (size_t i = 0; i < COUNT_OF(SERVICES); i++)
        colleagues_serve(sessions->frontend->colleagues, SERVICES[i].type,
                         serving ? SERVICES[i].handler : NULL, sessions);
}

Status sessions_start(Frontend *frontend, TlsContext *tls, Sessions **out, Error *err)
{
    const FrontendOptions *options = &frontend->options;
    Sessions *sessions = heap_new(sizeof *sessions);
    *sessions = (Sessions){.frontend = frontend, .tls = tls};
    colleagues_serve(frontend->colleagues, MESSAGE_CONNECTIONS, serve_connection_count, sessions);
    globals_init(&sessions->globals, frontend);
    serve_colleagues(sessions, true);
    Status status = audit_start(options->directory, &sessions->audit, err);
    if (status == OK && options->reserved_for)
        status = tags_parse(str_of(options->reserved_for), &frontend->arena, &sessions->reserved_for, err);
    if (status == OK)
        status = listener_open(frontend->loop, options->host, options->mysql_port, on_accepted, sessions,
                               &sessions->listener, err);
    if (status == OK)
        *out = sessions;
    else
        sessions_stop(sessions);
    return status;
}

static bool none_left(void *context)
{
    return !((const Sessions *)context)->first;
}

void sessions_stop(Sessions *sessions)
{
    static const Error STOPPING = {ERR_SHUTDOWN, "Server shutdown in progress"};
    if (!sessions)
        return;
    listener_close(sessions->listener);
    serve_colleagues(sessions, false);
    for (Session *session = sessions->first; session; session = session->next)
        session_close(session, &STOPPING);
    loop_run_until(sessions->frontend->loop, none_left, sessions);
    colleagues_serve(sessions->frontend->colleagues, MESSAGE_CONNECTIONS, NULL, NULL);
    audit_stop(sessions->audit);
    globals_free(&sessions->globals);
    id_map_free(&sessions->by_id);
    id_map_free(&sessions->twins);
    free(sessions);
}
