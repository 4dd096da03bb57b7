/* A session's transaction: BEGIN, COMMIT and ROLLBACK, and the statements that end it by
 * themselves. The Transaction itself begins with the first write, which tells whose database its label is
 * in. */
#include "fe/admission/ticket.h"
#include "fe/ensemble/leadership.h"
#include "fe/session/twin_messages.h"
#include "fe/statements/registry.h"
#include "sql/base/clock.h"
#include "sql/bind/bind.h"

static const Error ROLLED_BACK = {ERR_CANCELLED, "It was rolled back"};
static const Error TIMED_OUT = {ERR_TIMEOUT,
                                "The transaction was open for longer than both insert_timeout and "
                                "query_timeout, and has been rolled back"};

static const Error LOST = {ERR_CANCELLED,
                           "The transaction has been rolled back, since the leading frontend has "
                           "changed: ROLLBACK, and run it again"};

/* On the loop, unless there is no Transaction. */
static void end_writes(Session *session, const Error *reason)
{
    SessionTransaction *state = &session->transaction;
    if (state->writes) {
        timer_stop(session->frontend->loop, &state->expiry);
        state->writes->blocked = NULL; /* one that is prepared outlives the session */
    }
    transaction_end(state->writes, reason);
    state->writes = NULL;
}

void session_end_transaction(Session *session, const Error *reason)
{
    SessionTransaction *state = &session->transaction;
    end_writes(session, reason);
    if (state->at_twin)
        rpc_close(&session->tether);
    savepoints_clear(state);
    buffer_free(&state->label);
    state->begun = state->read_only = state->timed_out = state->lost = state->at_twin = false;
}

void session_lose_transaction(Session *session)
{
    session_end_transaction(session, &LOST);
    session->transaction.begun = session->transaction.lost = true;
}

bool sessions_stop_writes(Frontend *frontend)
{
    bool stopped = true;
    for (Session *session = frontend->sessions ? frontend->sessions->first : NULL; session;
         session = session->next) {
        if (!session->transaction.leads)
            continue;
        stopped &= !session->run->active;
        if (session->run->active)
            run_cancel(session->run, &LEAD_LOST);
        else
            session_statement_ended(session, &NO_ERROR);
    }
    return stopped;
}

bool session_in_transaction(const Session *session)
{
    return session->transaction.begun || session->transaction.writes || session->transaction.at_twin;
}

TransactionImage session_export_transaction(const Session *session, Arena *arena)
{
    const SessionTransaction *state = &session->transaction;
    return (TransactionImage){state->begun, state->read_only,          state->locked_tables,
                              state->lost,  buffer_str(&state->label), savepoints_export(state, arena)};
}

void session_import_transaction(Session *session, const TransactionImage *image)
{
    SessionTransaction *state = &session->transaction;
    session_end_transaction(session, &NO_ERROR);
    state->begun = image->begun;
    state->read_only = image->read_only;
    state->locked_tables = image->locked_tables;
    state->lost = image->lost;
    buffer_append_str(&state->label, image->label);
    savepoints_import(session, image->savepoints);
}

/* ---- For the statements that write ---- */

Transaction *request_transaction(const Request *request)
{
    return request->session->transaction.writes;
}

bool request_sees_only_catalog(const Request *request)
{
    const SessionTransaction *state = &request->session->transaction;
    return !state->writes && !state->timed_out && !state->lost && !state->at_twin;
}

bool request_commits_by_itself(const Request *request)
{
    const Session *session = request->session;
    return run_of(request)->progress.stands_alone ||
           (!session->transaction.begun && session->variables.autocommit);
}

/* The lock's holder may need that place for its next statement. */
static void give_up_place(void *session)
{
    ticket_step_aside(((Session *)session)->run->request.ticket);
}

/* The mark comes first, so a demotion either sees it or is seen. */
Status request_require_leader(Request *request, Error *err)
{
    SessionTransaction *state = &request->session->transaction;
    bool has_led = atomic_exchange(&state->leads, true);
    Status status = leadership_check(request->frontend->leadership, err);
    if (status != OK)
        state->leads = has_led;
    return status;
}

Status request_begin_write(Request *request, Str database, Str label, uint64_t prepare_seconds, Error *err)
{
    TRY(request_require_leader(request, err));
    SessionTransaction *state = &request->session->transaction;
    Str own_label = state->writes ? state->writes->options.name.label : buffer_str(&state->label);
    if (label.length > 0 && (state->writes || own_label.length > 0) && !str_equal(label, own_label))
        return fail(err, ERR_INVALID,
                    "A transaction has one label, from BEGIN or its first write: commit first");
    if (!state->writes) {
        TransactionOptions options = {.user = request_account(request),
                                      .name = {database, 0, label.length > 0 ? label : own_label},
                                      .single = request_commits_by_itself(request),
                                      .prepare_seconds = prepare_seconds};
        TRY(load_ids_take(&request->frontend->loads->ids, &options.name.id, err));
        TRY(transaction_begin(request->frontend->loads, options, &state->writes, err));
        state->writes->blocked = give_up_place;
        state->writes->watcher = request->session;
        uint64_t seconds = MAX(request->settings->insert_timeout, request->settings->query_timeout);
        state->deadline = clock_monotonic() + (int64_t)seconds * MICROS_PER_SECOND;
    }
    state->writes->lock_wait_micros = (int64_t)request->settings->lock_wait_timeout * MICROS_PER_SECOND;
    return OK;
}

static void expire(Timer *timer)
{
    Session *session = CONTAINER_OF(timer, Session, transaction.expiry);
    if (session->run->active)
        return; /* the end of the statement looks again */
    session_end_transaction(session, &TIMED_OUT);
    session->transaction.timed_out = true;
}

static void settle_writes(Session *session, const Error *outcome)
{
    SessionTransaction *state = &session->transaction;
    bool failed = outcome->status != OK;
    if (state->writes->options.single || outcome->status == ERR_DEADLOCK) {
        session_end_transaction(session, failed ? outcome : &ROLLED_BACK);
    } else if (failed && state->writes->staged.count == 0 && state->writes->locker.held.count == 0) {
        end_writes(session, outcome); /* which frees the label that it brought */
    } else if (!leadership_is_ready(session->frontend->leadership)) {
        session_lose_transaction(session);
    } else {
        state->expiry.fire = expire;
        timer_start(session->frontend->loop, &state->expiry, state->deadline - clock_monotonic());
    }
}

void session_statement_ended(Session *session, const Error *outcome)
{
    SessionTransaction *state = &session->transaction;
    if (state->writes)
        settle_writes(session, outcome);
    if (state->leads && !state->writes)
        state->leads = false;
}

/* ---- Ending it ---- */

static void report(Request *request, const char *status)
{
    const SessionTransaction *state = &request->session->transaction;
    if (state->writes)
        request_ok(request, 0, transaction_info(state->writes->options.name, status, request->arena));
}

static void committed(void *owner, const Error *error)
{
    Request *request = owner;
    Error outcome = *error;
    if (error->status == OK && !run_of(request)->progress.stands_alone)
        report(request, "VISIBLE");
    if (error->status != OK && error->status != ERR_OUTCOME_UNKNOWN)
        error_context(&outcome, "The transaction was rolled back");
    if (error->status == ERR_NOT_LEADER)
        outcome.status = LOST.status; /* another leader would commit nothing, and succeed */
    session_end_transaction(request->session, error);
    if (error->status == OK && run_of(request)->progress.stands_alone)
        request_restart(request);
    else
        request_finish(request, &outcome);
}

static void start_commit(void *owner)
{
    transaction_commit(request_transaction(owner), committed, owner);
}

static void cancel_commit(void *owner, const Error *reason)
{
    transaction_cancel(request_transaction(owner), reason);
}

bool session_commit(Request *request)
{
    static const RequestEvents events = {.start = start_commit, .cancel = cancel_commit};
    if (!request_transaction(request)) {
        session_end_transaction(request->session, &NO_ERROR);
        return false;
    }
    request_continue(request, &events, request);
    return true;
}

/* Whether the statement waits for that commit, and will then be handled again. */
static bool commit_first(Request *request)
{
    run_of(request)->progress.stands_alone = true;
    return session_commit(request);
}

/* As in MySQL, what cannot be rolled back commits first. */
static bool stands_alone(Session *session, const Parser *parser)
{
    static const char *const KEYWORDS[] = {
        "CREATE",       "ALTER",        "DROP",  "TRUNCATE",         "RENAME", "RECOVER",
        "BACKUP",       "RESTORE",      "GRANT", "REVOKE",           "FLUSH",  "ANALYZE",
        "SET PASSWORD", "SET PROPERTY", "LOCK",  "INSERT OVERWRITE", NULL};
    bool locks = parser_peek(parser, "LOCK");
    if (!locks && !parser_peek(parser, "UNLOCK"))
        return begins_with_any(parser, KEYWORDS);
    bool commits = locks || session->transaction.locked_tables;
    session->transaction.locked_tables = locks;
    return commits;
}

static bool only_reads(const Parser *parser)
{
    static const char *const KEYWORDS[] = {"SHOW", "DESC", "DESCRIBE", "EXPLAIN", "LOCK", "UNLOCK", NULL};
    return begins_with_any(parser, KEYWORDS) || parser_at_query(parser);
}

bool statement_may_commit(const Request *request, const Parser *parser)
{
    static const char *const HARMLESS[] = {"SHOW",     "DESC",      "DESCRIBE", "EXPLAIN",
                                           "ROLLBACK", "SAVEPOINT", "RELEASE",  NULL};
    if (run_of(request)->progress.loads)
        return request_commits_by_itself(request) || parser_peek(parser, "INSERT OVERWRITE");
    return !begins_with_any(parser, HARMLESS) && !parser_at_query(parser);
}

Status session_check_transaction(Session *session, const Parser *parser, Error *err)
{
    SessionTransaction *state = &session->transaction;
    const Error *fault = state->lost ? &LOST : state->timed_out ? &TIMED_OUT : NULL;
    state->timed_out = false;
    if (!fault || (parser_peek(parser, "ROLLBACK") && !parser_peek(parser, "ROLLBACK TO")))
        return OK;
    if (parser_peek(parser, "COMMIT"))
        session_end_transaction(session, fault);
    *err = *fault;
    return err->status;
}

/* To commit first would put writes past the reach of ROLLBACK, or leave a label on only a part of them. */
static bool would_lose_safety(const SessionTransaction *state)
{
    return state->label.length > 0 || (state->begun && state->writes && state->writes->staged.count > 0);
}

Status run_in_transaction(Request *request, Error *err)
{
    Session *session = request->session;
    const SessionTransaction *state = &session->transaction;
    if ((session->variables.read_only || state->read_only) && !only_reads(request->parser))
        return fail(err, ERR_INVALID, "Cannot execute statement in a READ ONLY transaction");
    if (run_of(request)->progress.stands_alone || !stands_alone(session, request->parser))
        return statement_run(request, err);
    if (would_lose_safety(state))
        return fail(err, ERR_INVALID,
                    "This is in a transaction, only insert, update, delete, commit, rollback is acceptable");
    return commit_first(request) ? OK : statement_run(request, err);
}

/* ---- The statements ---- */

static Status parse_characteristics(Request *request, Str *label, bool *read_only, Error *err)
{
    Parser *parser = request->parser;
    parser_accept(parser, "WORK");
    do {
        if (parser_accept(parser, "WITH LABEL"))
            *label = parse_word(parser);
        else if (parser_accept(parser, "WITH CONSISTENT SNAPSHOT"))
            request_warn(request, ERR_UNSUPPORTED, "Each statement reads the latest data, not one snapshot");
        else if (parser_accept(parser, "READ ONLY"))
            *read_only = true;
        else
            parser_accept(parser, "READ WRITE");
    } while (parser_accept(parser, ","));
    TRY(parser_finish(parser));
    return label->data ? check_label(*label, err) : OK;
}

Status begin_transaction(Request *request, Error *err)
{
    SessionTransaction *state = &request->session->transaction;
    Str label = {0};
    bool read_only = false;
    TRY(parse_characteristics(request, &label, &read_only, err));
    if (state->begun && (state->writes || (!label.data && !read_only))) {
        request_warn(request, ERR_INVALID, "A transaction is open already, and goes on");
        return OK;
    }
    if (label.length > 0)
        TRY(request_require_leader(request, err));
    if (commit_first(request))
        return OK;
    if (label.length > 0)
        TRY(ledger_check_label(request->frontend, (TransactionName){request->database, 0, label}, err));
    state->begun = true;
    state->read_only = read_only;
    buffer_append_str(&state->label, label);
    request_ok(request, 0, transaction_info((TransactionName){.label = label}, "PREPARE", request->arena));
    return OK;
}

static Status parse_ending(Parser *parser)
{
    parser_accept(parser, "WORK");
    parser_accept(parser, "AND NO CHAIN");
    parser_accept(parser, "NO RELEASE");
    return parser_finish(parser);
}

Status commit_transaction(Request *request, Error *err)
{
    (void)err;
    TRY(parse_ending(request->parser));
    session_commit(request);
    return OK;
}

static Status roll_back_on_loop(Session *session, void *unused, Error *err)
{
    (void)unused, (void)err;
    session_end_transaction(session, &ROLLED_BACK);
    return OK;
}

Status roll_back_transaction(Request *request, Error *err)
{
    Session *session = request->session;
    TRY(parse_ending(request->parser));
    report(request, "ABORTED");
    return session->transaction.writes ? session_call_loop(session, roll_back_on_loop, NULL, err)
                                       : roll_back_on_loop(session, NULL, err);
}
