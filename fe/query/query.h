/* fe/query/query.h: statements that run a plan. They are planned on a statement thread and then
 * followed from the loop while backends do the work. */
#pragma once
#include "fe/session/request.h"
#include "proto/rpc/messages.h"

/* What a frontend's queries share. It is Frontend's `coordinator`. */
typedef struct Coordinator Coordinator;

/* At start-up, once the frontend has its loop and budget. */
Coordinator *coordinator_new(Frontend *frontend);

/* Once every request is finished, and the leader's duties have stopped. NULL is fine. */
void coordinator_free(Coordinator *coordinator);

/* SELECT, WITH, "(", INSERT, LOAD DATA and EXPLAIN, with the parser at the statement's first token.
 * Honours request->preparing. */
StatementHandler query_statement;

/* On the loop, before any handler. True if the statement is a key lookup of a shape that has run before: it
 * has then been continued, as by a handler. */
bool query_try_lookup(Request *request);

/* For CREATE TABLE AS: runs the text of an INSERT as the rest of the request, whose handler returns this
 * status. If it fails, now or later, `undo` is called first, on a thread that may block. */
MUST_USE Status query_insert(Request *request, Str insert, void (*undo)(Request *request, void *context),
                             void *context, Error *err);

/* On the loop: if the frontend itself runs this query, what it has used so far. */
struct Query;
bool query_local_usage(const struct Query *query, QueryUsage *out);

struct Job;

/* A load that has no text of SQL. Its owner embeds it. */
typedef struct StreamOrder {
    TableName table;
    Properties options;
    Str label;                /* that its reply will name: one of the options, or else made up */
    uint64_t prepare_seconds; /* for a two-phase commit: how long it then waits; else 0 */
    TextEntry entry;
    Str definition; /* as in CREATE TABLE, if the table is to be made unless it exists */
    void (*ran)(struct StreamOrder *order,
                const struct Job *job); /* on the loop, well or not, if it was started */
} StreamOrder;

/* As a handler: runs it as LOAD DATA is run. `undo` may be NULL, and is as for query_insert. */
MUST_USE Status query_stream_load(Request *request, StreamOrder *order,
                                  void (*undo)(Request *request, void *context), void *context, Error *err);
