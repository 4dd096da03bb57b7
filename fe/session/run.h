/* fe/session/run.h: a command that runs SQL, from its packet to its reply. For this folder. A Run goes with
 * its statement to a thread and back; these functions are for the loop. */
#pragma once
#include "fe/session/request.h"
#include "fe/session/variables.h"
#include "proto/mysql/parameters.h"
#include "proto/net/loop.h"
#include "sql/exec/scheduler.h"

typedef struct {
    Bytes block; /* holds this, its parameters and its text */
    Str text;
    uint32_t parameter_count;
    Status stream_fault; /* COM_STMT_SEND_LONG_DATA has no reply, so the next execution reports this */
    Parameter parameters[];
} Prepared;

/* The client's part in LOAD DATA LOCAL. */
typedef enum { FILE_NONE, FILE_RECEIVING, FILE_DISCARDING } FileState;

/* What one statement gathers. It starts zeroed. */
typedef struct {
    bool read; /* the request has its text, parameters and settings */
    bool more; /* another follows in the same command */
    bool loads;
    bool needs_leader; /* it has done nothing, and is for another frontend to run */
    bool stands_alone; /* it has committed the transaction before it, and begins none */
    uint32_t prepared_id;
    uint64_t affected_rows, insert_id;
    Str info;
    ResultColumns columns;
    bool columns_sent;
    Buffer rows;

    const RequestEvents *events;
    void *owner;
    bool told_to_stop; /* the `cancel` event was called */
    bool told_to_wait; /* the `writable` event is owed */
    bool dropped_rows; /* after it was cancelled */
} Progress;

typedef struct Cursor Cursor;
typedef struct Delegation Delegation;

/* A COM_QUERY, COM_STMT_PREPARE or COM_STMT_EXECUTE, and its current statement. */
typedef struct {
    Session *session;
    Cursor *cursor;         /* that holds this, if its rows are to be fetched */
    Delegation *delegation; /* in a twin: where the statement came from, and its answer goes */
    CommandCode command;
    Bytes block; /* holds the command's packet */
    Str text;    /* all of its SQL */
    Str rest;    /* the statements still to run, or the parameters */
    Prepared *prepared;
    bool active;        /* a thread or a handler has the statement */
    bool followed;      /* from the `start` event until request_finish */
    bool awaits_client; /* the next statement starts once the replies so far are read */
    FileState file;
    atomic_bool cancelled;
    Error cancel_reason;

    Request request;
    Parser parser;
    Settings settings;
    Arena arena;
    Error outcome;
    Progress progress;
    int64_t started;
    _Atomic int64_t timeout; /* microseconds */
    Task task;
    Post step;
} Run;

static inline Run *run_of(const Request *request)
{
    return CONTAINER_OF(request, Run, request);
}

void run_init(Run *run, Session *session);
void run_start(Session *session, CommandCode command, Prepared *prepared, Str arguments);
void run_start_text(Session *session, CommandCode command, Str text); /* which the caller keeps */
void run_forward(Run *run); /* continues it with the leader as its handler */
void run_set_timeout(Run *run, int64_t micros);
void run_cancel(Run *run, const Error *reason);
void run_time_out(Run *run);
void run_resume(Run *run); /* if its handler was told to wait */
void run_check_timeout(Session *session);
void run_receive_file(Session *session, Str packet);
void run_client_caught_up(Session *session);
void run_free(Run *run);
