/* fe/session/session.h: what the files of this folder share. Everything belongs to the loop, except that
 * a session's `run`, variables, warnings and prepared statements go with its statement to another thread. */
#pragma once
#include "fe/auth/guesses.h"
#include "fe/auth/password.h"
#include "fe/catalog/snapshot.h"
#include "fe/ensemble/colleagues/colleagues.h"
#include "fe/ensemble/freshness/freshness.h"
#include "fe/session/audit.h"
#include "fe/session/http_statement.h"
#include "fe/session/run.h"
#include "fe/session/sessions.h"
#include "fe/txn/transaction.h"
#include "proto/net/connection.h"
#include "sql/base/id_map.h"
#include "sql/base/words.h"

enum { BACKLOG_LIMIT = 256 << 10, WARNINGS_MAX = 64 };

typedef struct {
    const char *level;
    Status code;
    Str message;
} Warning;
typedef LIST(Warning) WarningList;

typedef struct {
    Arena arena;
    WarningList kept;
    size_t count;
} Warnings;

typedef enum { PHASE_NEW, PHASE_GREETED, PHASE_SWITCHED, PHASE_IDLE, PHASE_BUSY } Phase;

typedef struct Compression Compression;
typedef struct NamedSavepoint NamedSavepoint;

typedef struct {
    bool begun, read_only; /* by BEGIN */
    Buffer label;
    Transaction *writes; /* from the first */
    int64_t deadline;
    Timer expiry;
    NamedSavepoint *savepoints; /* the latest */
    size_t savepoint_count;

    bool timed_out;    /* and the client has yet to hear of it */
    bool lost;         /* with its leader: no statement runs until the client ends it */
    atomic_bool leads; /* it or its statement uses the leader's state, so a demotion waits for it */
    bool at_twin;      /* it has written, through the leader, where the rest of this is kept meanwhile */
    bool locked_tables;
} SessionTransaction;

typedef void PacketReceiver(Session *session, Str packet);
typedef void LoginCounted(Session *session, const Error *refusal); /* which may be NULL */

typedef struct {
    Reader reader;
    void (*resume)(Session *session);
    Error *doubt; /* why the current command may see an old catalog; NULL if it does not */

    PacketReceiver *receive; /* of a packet that waits */
    Bytes block;
    Str packet;

    bool provisional; /* it logged in under a doubt, with this password */
    PasswordVerifier password;
} Gate;

struct Session {
    Sessions *sessions;
    Frontend *frontend;
    Session *next, **link;
    uint32_t id;

    Connection *connection; /* NULL once closed */
    HttpStatement *http;    /* that it serves instead, without ever having a connection */
    bool is_twin;           /* of a session on another frontend, whose id it has. It has no connection */
    RpcStream tether;       /* between a session and its twin, while there is one */
    Timer dismissal;        /* of a twin */
    Endpoint peer;
    uint32_t capabilities;
    Compression *compression; /* NULL unless the client asked for it */
    PacketReader reader;
    uint8_t sequence;
    bool holding_input;
    Phase phase;
    int64_t phase_since;
    Timer timer; /* limits the login, the statement or the idle time */

    Gate gate;

    char nonce[NONCE_BYTES];
    AuthMethod method;
    bool gave_password;
    LoginCounted *counted; /* set while its login waits for other frontends' counts */
    Buffer user, user_host, database;
    Buffer query_tags;  /* from the connection's attributes */
    Buffer login_group; /* the compute group that came with the database at login */
    uint64_t account_id;
    uint64_t share; /* the id of its resource group's share of the frontend's threads */

    Variables variables;
    SessionTransaction transaction;
    Warnings warnings;
    uint64_t last_insert_id;
    Prepared **prepared; /* by id - 1; NULL where closed */
    size_t prepared_slots;
    Run *run; /* the current one: `plain`, or a cursor's */
    Run plain;
    Cursor *cursors;
};

struct Sessions {
    Frontend *frontend;
    TlsContext *tls;
    Listener *listener;
    bool held;
    Session *first;
    IdMap by_id, twins; /* the first has all but twins, and the second those that are tethered */
    size_t count;       /* of all but twins */
    uint32_t last_number;
    Tags reserved_for;
    uint64_t connections, refusals, questions;
    GlobalVariables globals;
    Guesses guesses;
    Audit *audit;
};

static inline bool session_is_logged_in(const Session *session)
{
    return session->phase >= PHASE_IDLE;
}

static inline AccountName session_account(const Session *session)
{
    return (AccountName){buffer_str(&session->user), buffer_str(&session->user_host)};
}

/* Fails once the account has been dropped, so that a connection never inherits a later one of its name. */
MUST_USE Status session_check_account(const Session *session, Error *err);

/* Among several frontends, each has this many connection ids to itself. */
enum { CONNECTION_ID_SPAN = 10000000 };

static inline uint32_t frontend_of_connection(uint64_t id)
{
    return id <= UINT32_MAX ? (uint32_t)id / CONNECTION_ID_SPAN : 0;
}

/* ---- sessions.c ---- */

Session *session_new(Sessions *sessions, Endpoint peer);
Session *session_new_twin(Sessions *sessions, uint32_t id, Endpoint peer);
Session *sessions_find(const Sessions *sessions, uint64_t id); /* or NULL */
uint64_t sessions_uptime(const Sessions *sessions);            /* seconds */
void session_close(Session *session, const Error *reason);     /* cancels its statement too */
void session_free_when_still(Session *session); /* once closed: whenever something stops working for it */
void session_reset(Session *session);           /* to how it was at login, but for the database */
void session_await_command(Session *session);
bool session_is_backed_up(const Session *session); /* with replies that its client has not read */

/* Whether the next packet must wait. If so, the connection offers its input again when it need not. */
bool session_holds_input(Session *session, size_t input_length);
size_t session_take_packet(Session *session, Str input, uint8_t *sequence); /* as packet_reader_feed */
void session_reject_input(Session *session, const Error *reason);

/* A reply is written between these two, which number its packets. */
typedef struct {
    Buffer *out;
    size_t from;
    ReplyState state;
} Reply;
Reply reply_begin(Session *session);
void reply_end(Session *session, Reply reply);
void reply_status(Session *session, Status status, const Error *error); /* a plain OK, or the error */

/* From a statement thread: calls `function` on the loop, and waits for it. */
typedef Status LoopFunction(Session *session, void *argument, Error *err);
MUST_USE Status session_call_loop(Session *session, LoopFunction *function, void *argument, Error *err);

/* ---- activity.c ---- */

/* The beginning of its statement, unless that may hold a password. */
Str session_shown_text(const Session *session, size_t characters, Arena *arena);
bool sessions_is_admin(const Sessions *sessions, AccountName who); /* any thread */

/* ---- config.c ---- */

StatementHandler show_config, set_config, set_all_configs;
ColleagueHandler serve_configure; /* as with all of this folder's, its owner is the Sessions */

/* ---- gate.c ---- */

/* Before a statement: unless the first is true, the second calls `resume` later, perhaps with a doubt. */
bool gate_is_open(Session *session);
void gate_await(Session *session, void (*resume)(Session *session));

/* The same for any other packet that has just been read. Further input is held meanwhile. */
void gate_pass_packet(Session *session, Str packet, PacketReceiver *receive);

/* These fail with the doubt, if there is one; the second only if it matters to the statement just read. */
MUST_USE Status gate_check(const Session *session, Error *err);
MUST_USE Status gate_check_statement(const Session *session, Error *err);

void gate_note_login(Session *session, const PasswordVerifier *password);
void gate_free(Session *session);

/* ---- hints.c ---- */

void hints_apply(Run *run); /* those in its request's text, to its settings */

/* ---- connection_limits.c ---- */

/* The first goes by this frontend's connections. After it, the second adds the others', now or later. */
MUST_USE Status sessions_check_limits(const Sessions *sessions, const Snapshot *snapshot, AccountName who,
                                      Error *err);
void session_count_elsewhere(Session *session, const Snapshot *snapshot, LoginCounted *counted);
ColleagueHandler serve_connection_count;

/* ---- login.c ---- */

void login_greet(Session *session);
void login_trusted(Session *session, AccountName who); /* skips the handshake */
void login_receive(Session *session, Str packet);
void login_change_user(Session *session, Str arguments);

/* ---- commands.c ---- */

void command_receive(Session *session, Str packet);
MUST_USE Status session_check_compute_group(const Session *session, Str group, Error *err); /* or none */

/* What USE names. Either may be empty, and then stays as it is. */
typedef struct {
    Str database, compute_group;
} UseTarget;

/* Reads `database`, `database@group` or `@group`, as a driver sends it. */
UseTarget session_use_target(const Session *session, Str text);
MUST_USE Status session_use(Session *session, UseTarget target, Error *err);

/* ---- kill.c, processes.c and processlist.c ---- */

extern const Error KILLED;

StatementHandler kill_statement, show_processlist;
ColleagueHandler serve_kill, serve_processes;

/* ---- reservation.c ---- */

MUST_USE Status session_check_reservation(const Session *session,
                                          Error *err); /* for the statement just read */

/* ---- twin.c ---- */

ColleagueHandler accept_twin, accept_statement;
void twin_dismiss(Session *twin); /* it is freed once it is still */

/* The first three are as the functions of request.h. */
bool delegation_send_rows(Delegation *delegation, Str packets);
void delegation_read_file(Delegation *delegation, Str name);
void delegation_pause_file(Delegation *delegation, bool paused);
Exprs delegation_parameters(const Delegation *delegation);
void delegation_end(Delegation *delegation); /* answers, and frees it */

/* ---- reading.c ---- */

bool begins_with_any(const Parser *parser, Words keywords);

/* Fills in the request and the timeout of the session's run, and leaves its parser at the first token. */
MUST_USE Status session_read_statement(Session *session, Error *err);

/* ---- cursor.c ---- */

MUST_USE Status cursor_new(Session *session, Run **out, Error *err);
bool cursor_add_rows(Cursor *cursor, Str packets); /* false if it has enough for now */
bool cursor_take_outcome(Cursor *cursor); /* false if there is nothing to fetch, so the reply is the usual */
void cursor_set_aside(Cursor *cursor);    /* it is open, and the session goes on to other commands */
void cursor_fetch(Session *session, const Prepared *prepared, uint32_t rows);
void cursor_client_caught_up(Cursor *cursor);
void cursor_close(Cursor *cursor);
void cursor_close_for(Session *session, const Prepared *prepared); /* if it has one */
void cursors_cancel(Session *session, const Error *reason);
bool cursors_are_active(const Session *session);
void cursors_free(Session *session);

/* ---- compression.c ---- */

void compression_start(Session *session);                        /* if it was agreed */
size_t compression_receive(Compression *compression, Str input); /* as a connection's `received` */
Buffer *compression_output(Compression *compression);
void compression_flush(Compression *compression);

/* These take NULL too. */
size_t compression_backlog(const Compression *compression);
bool compression_is_working(const Compression *compression);
void compression_free(Compression *compression);

/* ---- request.c ---- */

void warnings_add(Warnings *warnings, const char *level, Status code, const char *message);
void warnings_clear(Warnings *warnings);
void request_write_columns(Request *request, Reply reply); /* unless they are sent already */

/* ---- prepared.c ---- */

MUST_USE Status prepared_create(Session *session, Str text, SqlMode mode, uint32_t *id, Error *err);
MUST_USE Status prepared_bind(Session *session, Prepared *prepared, Str arguments, Error *err);
bool prepared_has_streams(const Prepared *prepared);
void prepared_drop_streams(Session *session, Prepared *prepared);
void prepared_close_all(Session *session);
void prepared_execute(Session *session, Str arguments);
void prepared_fetch(Session *session, Str arguments);
void prepared_stream(Session *session, Str arguments);
void prepared_reset(Session *session, Str arguments);
void prepared_close(Session *session, Str arguments);

/* ---- transactions.c ---- */

StatementHandler begin_transaction, commit_transaction, roll_back_transaction;
StatementHandler run_in_transaction; /* a statement of the registry's */

/* Fails the first statement after a transaction has timed out, so that the client does not go on unawares. */
MUST_USE Status session_check_transaction(Session *session, const Parser *parser, Error *err);

/* Commits as the rest of the request. Returns whether that was continued, since there were writes. */
bool session_commit(Request *request);

/* Whether, had it run, anything might have been committed. The parser is at its first token. */
bool statement_may_commit(const Request *request, const Parser *parser);

bool session_in_transaction(const Session *session);
void session_statement_ended(Session *session, const Error *outcome);
void session_end_transaction(Session *session, const Error *reason); /* rolls back what is not committed */

/* Rolls it back since its leader is gone. Statements then fail until the client ends it. */
void session_lose_transaction(Session *session);

/* ---- savepoints.c ---- */

StatementHandler set_savepoint, release_savepoint, roll_back_to_savepoint;
void savepoints_clear(SessionTransaction *state);

/* Those of a transaction that has not written, the latest first. */
Names savepoints_export(const SessionTransaction *state, Arena *arena);
void savepoints_import(Session *session, Names names);

/* ---- statements.c, set.c and show.c ---- */

StatementHandler session_statement; /* runs any statement: its own, or else the registry's */
bool session_is_admin(const Session *session);
StatementHandler set_variables, show_variables, show_status, show_warnings;
