/* sql/bind/bind.h: resolves the names and types in a parsed statement, and gives its logical plan.
 *
 * Results live in the arena, and point into the statement's text and the host's tables. Syntax trees are
 * never changed, so a prepared statement may be bound many times. Runs on the caller's thread. */
#pragma once
#include "sql/bind/star.h"
#include "sql/eval/context.h"
#include "sql/parse/parser.h"
#include "sql/plan/auto_increment.h"
#include "sql/plan/plan.h"

enum {
    BIND_JOIN_TABLES_MAX = 128, /* in one FROM clause */
    BIND_JOINS_MAX = 1024,      /* in one statement */
    BIND_RELATIONS_MAX = 4096,  /* SELECTs and windows in one statement, views expanded */
    BIND_COLUMNS_MAX = 4096,    /* in one select list */
    BIND_SUBQUERIES_MAX = 256,  /* in the expressions of one SELECT */
    BIND_WINDOWS_MAX = 256,     /* calls in one SELECT */
    BIND_ROW_WIDTH_MAX = 64,    /* of (a, b) = (c, d) */
    BIND_GROUPING_SETS_MAX = 4096,
    BIND_TERMS_MAX = 4000000, /* columns, constants and operators in one statement, besides rows of VALUES */
};

/* Doris's hidden columns of a UNIQUE KEY table. */
#define DELETE_SIGN_NAME "__DORIS_DELETE_SIGN__"
#define SEQUENCE_NAME "__DORIS_SEQUENCE_COL__"

/* Rows that the host holds in memory. Their text compares ignoring case. Column ids are ignored. */
typedef struct {
    Columns columns;
    ValuesPlan values;
    uint64_t exact; /* a bit for each column in which case does matter */
} MemoryRows;

typedef struct {
    Str sql; /* a query; its unqualified tables are in `database` */
    SqlMode mode;
    Str database;
    Str definer;        /* opaque: comes back in the requests for the tables inside */
    Names columns;      /* new names for the query's columns, or none */
    StarMeanings stars; /* none in a view from catalog format 1 */
} ViewSource;

typedef enum { RELATION_TABLE, RELATION_VIEW, RELATION_ROWS } RelationKind;

typedef struct {
    RelationKind kind;
    union {
        const Table *table;
        ViewSource view;
        MemoryRows rows;
    };
} Relation;

typedef struct {
    Str database, name; /* the database is filled in */
    bool write;
    Str definer; /* whose rights to check; empty for the caller's */
} RelationRequest;

/* Only `resolve` is required, and only by statements that name a table. */
typedef struct {
    void *context;
    Str database;     /* the current one, or empty */
    EvalContext eval; /* the statement's: some constants are computed while binding */

    /* EXPR_CONSTANTs, one for each `?`. With none, as when preparing, every `?` is NULL. */
    Exprs parameters;

    /* If set, it takes the cells of an INSERT's rows, which can then be freed before the rest of the plan. */
    Arena *cells;

    /* Fails if there is no such relation, or no right to it. */
    Status (*resolve)(void *context, const RelationRequest *request, Arena *arena, Relation *out, Error *err);

    /* backends() and the like, as request->name; numbers() is the binder's own. */
    Status (*table_function)(void *context, const RelationRequest *request, Properties arguments,
                             Arena *arena, MemoryRows *out, Error *err);

    /* *out is an EXPR_CONSTANT; NULL-valued for a user variable that was never set. */
    Status (*variable)(void *context, VariableName name, Arena *arena, Expr **out, Error *err);

    /* The constant for a call without arguments, such as user(), current_user(), version() or
     * connection_id(); NULL if `name` (in any case) is not one. database() is the binder's own. */
    Expr *(*session_function)(void *context, Str name, Arena *arena);

    /* Turns a request into numbers for the table's AUTO_INCREMENT column. Without it, as when preparing, rows
     * keep their NULLs, which the write itself replaces. */
    Status (*take_numbers)(void *context, const Table *table, NumberRange *range, Error *err);
    bool keeps_zero;     /* NO_AUTO_VALUE_ON_ZERO */
    bool partial_update; /* INSERT keeps the stored values of the columns that it does not name */

    StarMeanings *stars; /* optional: receives those of the statement itself */
} BindHost;

typedef struct {
    Str name; /* the alias, or else as typed */
    Type type;
    bool nullable;
    Str database, table, table_alias, column; /* where it came from; empty if it was computed */
} OutputColumn;
typedef LIST(OutputColumn) OutputColumns;

/* What MySQL tells a client: the first AUTO_INCREMENT value that was made, or else the last that was
 * given. */
typedef struct {
    uint64_t value;
    bool generated;
} InsertId;

/* How a write's rows are counted for the client. */
typedef enum { VERB_INSERT, VERB_INSERT_IGNORE, VERB_INSERT_OR_UPDATE, VERB_UPDATE, VERB_DELETE } WriteVerb;

/* A write that only stores its rows as they are given, one for each key, for bind_completion to read. */
typedef struct {
    ColumnIds columns; /* their positions in the table, where the one past the last is the delete sign */
    Plan *source;      /* delivers the rows, before those with one key are made one */
} Deferred;

typedef struct {
    Plan *plan;            /* rooted in PLAN_RESULT or PLAN_WRITE */
    OutputColumns outputs; /* of a PLAN_RESULT */
    ColumnId next_column;  /* the first id that the plan does not use */
    bool reads_tables;     /* the plan has a SCAN */
    bool has_limit;        /* at its top, so sql_select_limit does not apply */
    WriteVerb verb;
    Deferred deferred;  /* zeroed for other writes */
    Str label;          /* INSERT ... WITH LABEL */
    InsertId insert_id; /* if it is known before the rows are written */

    /* LOAD DATA and Stream Load */
    Str file;
    const TextFormat *format;
    uint64_t timeout_seconds; /* 0 if not given */
    Names warnings;
} Bound;

MUST_USE Status bind_query(const BindHost *host, const AstQuery *query, Arena *arena, Bound *out, Error *err);
MUST_USE Status bind_insert(const BindHost *host, const AstInsert *insert, Arena *arena, Bound *out,
                            Error *err);
MUST_USE Status bind_load(const BindHost *host, const AstLoad *load, Arena *arena, Bound *out, Error *err);
MUST_USE Status bind_stream_load(const BindHost *host, TableName table, Properties headers, Arena *arena,
                                 Bound *out, Error *err);

MUST_USE Status bind_change(const BindHost *host, const AstChange *ast, Arena *arena, Bound *out, Error *err);

/* The table that a deferred write's files are of. */
Table *deferred_table(const Table *table, ColumnIds positions, Arena *arena);

/* Writes to `table` what the rows of `given`, such a table, and its own come to. Columns go by their
 * names. */
MUST_USE Status bind_completion(const BindHost *host, const Table *table, const Table *given, Arena *arena,
                                Bound *out, Error *err);

/* The format that Stream Load would find in these headers, but for what depends on the table. */
MUST_USE Status bind_text_format(Properties headers, Arena *arena, TextFormat *out, Error *err);

/* An expression that reads no column and has no subquery; expr_evaluate gives its value. */
MUST_USE Status bind_constant(const BindHost *host, const AstExpr *expr, Arena *arena, Expr **out,
                              Error *err);

/* The value that `column` takes when none is given, in its type. Fails with ERR_NO_DEFAULT. */
MUST_USE Status bind_default(const TableColumn *column, Arena *arena, Expr **out, Error *err);

/* Checks a generated column's expression, and finds the positions of the columns that it reads. */
MUST_USE Status bind_generated_inputs(const Table *table, const TableColumn *column, Arena *arena,
                                      ColumnIds *positions, Error *err);

/* SHOW ... WHERE: a condition over `columns`, whose ids must be distinct. Text ignores case. */
MUST_USE Status bind_row_condition(const BindHost *host, Columns columns, const AstExpr *condition,
                                   Arena *arena, Expr **out, Error *err);

/* Whether a transaction may be given this name. */
MUST_USE Status check_label(Str label, Error *err);
