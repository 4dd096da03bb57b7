/* fe/session/request.h: one statement of one client, and the ways to answer it.
 *
 * A handler runs on a statement thread (which may block briefly, as for a commit). If it
 * fails, the client gets its error. If it returns OK, the client gets what it recorded with request_ok
 * or request_table, or a plain OK; unless it called request_continue, which moves it to the loop. */
#pragma once
#include "proto/mysql/rows.h"
#include "sql/eval/context.h"
#include "sql/parse/parser.h"

typedef struct Frontend Frontend;
typedef struct Scheduler Scheduler;
typedef struct Session Session;
typedef struct Transaction Transaction;

/* A statement up to this long is little enough work for the loop to read. */
enum { SHORT_STATEMENT_BYTES = 4096 };

/* Who is logged in. */
typedef struct {
    Str user;
    Str user_host;   /* the host pattern of the account that matched: "%" */
    Str client_host; /* the client's address */
} Identity;

/* The session variables that change what a statement does. */
typedef struct {
    Str time_zone;
    SqlMode sql_mode;
    uint64_t query_timeout; /* seconds; the session enforces these two */
    uint64_t insert_timeout;
    uint64_t lock_wait_timeout;
    uint64_t exec_mem_limit;   /* bytes a backend; 0 leaves it to the backend */
    uint64_t sql_select_limit; /* UINT64_MAX for none */
    bool no_auto_value_on_zero;
    bool partial_update;
    bool bypasses_queue; /* if the user is an administrator */
    Str workload_group, compute_group, query_tags;
} Settings;

/* This and all that it points at last until the statement has been answered. */
typedef struct Request {
    Frontend *frontend;
    Session *session;
    Arena *arena; /* charged to the frontend's budget */
    Str text;     /* this statement alone, without its semicolon */
    Parser *parser;
    uint32_t connection_id;
    Identity identity;
    Str database; /* empty if none is chosen */
    const Settings *settings;
    EvalContext context;
    LIST(uint64_t) tables_read; /* the ids of those that have been resolved for a query */
    struct Ticket *ticket;      /* once it has a workload group; it is given up with the answer */
    bool counts_found_rows;     /* CLIENT_FOUND_ROWS */

    /* Prepared statements. When `preparing` (set for queries only) there are no parameters, and the
     * handler binds, calls request_table for the columns, and runs nothing. */
    bool preparing;
    Exprs parameters; /* for BindHost */
    RowFormat format;
} Request;

typedef Status StatementHandler(Request *request, Error *err);

/* ---- On whichever thread has the request: the statement thread, then the loop. Text is copied. ---- */

void request_ok(Request *request, uint64_t affected_rows, Str info);
void request_insert_id(Request *request, uint64_t id,
                       bool generated); /* then LAST_INSERT_ID() gives it too */
PRINTF_LIKE(3) void request_warn(Request *request, Status code, const char *format, ...);

/* Its resource group's part of one of the frontend's pools of threads. */
struct CpuShare *request_share(const Request *request, Scheduler *pool);

/* Whether its session has a cursor open, which may be one that is still running. */
bool request_has_other_cursor(const Request *request);

/* On the statement thread, before changing anything or using what only the leader has. If it succeeds, a
 * demotion will cancel the statement and wait for it. Otherwise it fails with ERR_NOT_LEADER, and a handler
 * that returns that has its statement run by the leader, from its beginning. */
MUST_USE Status request_require_leader(Request *request, Error *err);

/* The session's transaction, once that has begun to write; else NULL. */
Transaction *request_transaction(const Request *request);

/* Whether the statement can be answered without regard to that. */
bool request_sees_only_catalog(const Request *request);

/* Whether a write would be a transaction of its own. */
bool request_commits_by_itself(const Request *request);

/* On the statement thread: makes sure that there is a transaction. The last two are as in
 * TransactionOptions. */
MUST_USE Status request_begin_write(Request *request, Str database, Str label, uint64_t prepare_seconds,
                                    Error *err);

/* A small result set held in memory: its columns, then each row as one Value for each column. */
void request_table(Request *request, ResultColumns columns);
void request_row(Request *request, const Value *values);

ResultColumns result_columns_copy(ResultColumns columns, Arena *arena); /* names and all */

/* What a BindHost's `variable` and `session_function` give, in the request's arena. */
MUST_USE Status request_variable(Request *request, VariableName name, Expr **out, Error *err);
Expr *request_function(Request *request, Str name);

/* All on the loop, never after request_finish, and only `start` is required. */
typedef struct {
    void (*start)(void *owner);

    /* KILL, a timeout, a closed connection or shutdown; at most once, after `start`. Stop the work and
     * call request_finish, with `reason`, now or soon. Rows sent meanwhile are dropped. */
    void (*cancel)(void *owner, const Error *reason);

    /* The client has caught up since request_send_rows returned false. */
    void (*writable)(void *owner);

    /* After request_read_file: the next piece, valid during the call, and last an empty one. */
    void (*file_data)(void *owner, Str data);
} RequestEvents;

/* Once the handler has returned OK, `start` is called. From then on the statement holds no thread,
 * and lasts until request_finish. (If the handler fails instead, no event is ever called.) */
void request_continue(Request *request, const RequestEvents *events, void *owner);

/* From any thread, for a handler that takes long: fails with the reason once it is cancelled. */
MUST_USE Status request_check_cancelled(const Request *request, Error *err);

/* On the loop, wherever the statement is: as KILL QUERY does. */
void request_cancel(Request *request, const Error *reason);

/* ---- On the loop, after `start`. None of these calls an event from within. ---- */

/* Replaces the statement's timeout, counting from its start. */
void request_set_timeout(Request *request, uint64_t seconds);

/* Relays whole packets from mysql_write_rows, under the columns given to request_table (which go out
 * with the first rows, so until then the query can be retried). They are always taken; false asks for
 * no more until `writable`. */
bool request_send_rows(Request *request, Str packets);

/* Asks the client for a LOCAL INFILE. Fails with ERR_LOCAL_INFILE_OFF. If the request finishes before
 * the file has ended, the session discards the rest. */
MUST_USE Status request_read_file(Request *request, Str name, Error *err);
void request_pause_file(Request *request, bool paused);

/* For a statement that has sent nothing: it goes to its handler, from its beginning. */
void request_restart(Request *request);
void request_retry(Request *request); /* the same, but a key lookup may take its short path */

/* Ends the statement with `error` or, if that is NULL or OK, with what was recorded or streamed. The
 * request and its arena stay valid until the current callback returns to the loop. */
void request_finish(Request *request, const Error *error);
