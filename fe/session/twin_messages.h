/* fe/session/twin_messages.h: what a session and its twin on the leader say to each other. README.md shows
 * the conversation. On the loop. */
#pragma once
#include "fe/session/session.h"
#include "proto/rpc/messages.h"

/* A transaction that has not written, which is little enough to move from one frontend to another. */
typedef struct {
    bool begun, read_only, locked_tables, lost;
    Str label;
    Names savepoints; /* the latest first */
} TransactionImage;

TransactionImage session_export_transaction(const Session *session, Arena *arena);
void session_import_transaction(Session *session, const TransactionImage *image);

typedef struct {
    uint32_t connection;
    AccountName account;
    uint64_t account_id;
    Endpoint peer;
    TransactionImage transaction;
} TwinOrder;

typedef struct {
    uint32_t connection;
    uint32_t capabilities;
    Str database;
    VariablesImage variables;
    uint64_t last_insert_id;
    bool is_prepared, has_cursor;
    Str text;
    Exprs parameters;
} StatementOrder;

/* What a statement has made of its session. */
typedef struct {
    bool keeps_transaction; /* so the twin must stay. Otherwise it comes back in `transaction` */
    TransactionImage transaction;
    bool changed_variables;
    VariablesImage variables;
    uint64_t last_insert_id;
    WarningList warnings;
    uint64_t warning_count;
} SessionChanges;

typedef struct {
    Error error;
    uint64_t affected_rows, insert_id;
    Str info;
} StatementAnswer;

MessageCodec twin_message, statement_message, columns_message, session_changes_message, answer_message,
    cancel_message;
