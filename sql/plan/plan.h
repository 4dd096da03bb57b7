/* sql/plan/plan.h: the relational operators. The binder builds a tree of them, the optimiser rewrites
 * it, and the executor runs the same nodes. A plan lives in its statement's arena and is read-only
 * while it runs.
 *
 * Only FILTER, PROJECT, SCAN, TEXT and JOIN hold expressions; other nodes name columns that a PROJECT below
 * them computes. Unless its comment says otherwise, a node's `columns` are any of the columns that
 * its inputs deliver or that it defines, in any order, or none. */
#pragma once
#include "sql/plan/row_action.h"
#include "sql/plan/text_format.h"

typedef enum {
    PLAN_SCAN,
    PLAN_VALUES,
    PLAN_NUMBERS,
    PLAN_TEXT,
    PLAN_RECEIVE,
    PLAN_FILTER,
    PLAN_PROJECT,
    PLAN_AGGREGATE,
    PLAN_REPEAT,
    PLAN_JOIN,
    PLAN_SORT,
    PLAN_LIMIT,
    PLAN_WINDOW,
    PLAN_UNION,
    PLAN_SHARE,
    PLAN_SEND, /* this and the next two are the roots of fragments, and take their input's columns */
    PLAN_RESULT,
    PLAN_WRITE,
    PLAN_KIND_COUNT
} PlanKind;

#define NO_LIMIT UINT64_MAX

/* Ties a runtime filter (sql/exec/runtime_filter.h) to a column of a scan below its source. */
typedef struct {
    uint32_t filter; /* from 1; unique in the statement */
    ColumnId column;
} FilterTarget;

/* The partitions that a scan reads in one table group. A scan numbers the shards of its spans in a row. */
typedef struct {
    uint32_t first_shard, shard_count;
    TablePartitions partitions;
} ScanSpan;

typedef struct {
    const Table *table;       /* on a backend, without statistics, defaults or comments */
    Columns read;             /* what it outputs or filters on */
    LIST(uint32_t) positions; /* in the table, of each column in `read` */
    Exprs conditions;         /* all must be true */
    LIST(FilterTarget) filters;
    TablePartitions partitions; /* if there are any, no other is read */

    /* What can hold a matching row. The optimiser sets these, and backends are not told them. */
    LIST(ScanSpan) spans;
    LIST(uint32_t) shards; /* ascending */
} ScanPlan;

uint32_t scan_shard_count(const ScanPlan *scan); /* in all of its spans */

typedef struct RowLister RowLister;

typedef struct {
    Values cells; /* row by row, one for each of the node's columns */
    uint64_t rows;
    Str packed;              /* or instead of the cells, by rows_pack; no column is then pruned */
    const RowLister *lister; /* if set there are no cells and UINT64_MAX rows, until the optimiser calls it */
} ValuesPlan;

/* Rows that are costly to list. It may leave out any for which a condition is not true. */
struct RowLister {
    Status (*list)(const RowLister *self, Columns columns, Exprs conditions, ValuesPlan *out, Error *err);
};

/* 0 to count - 1, in at most one BIGINT column. */
typedef struct {
    uint64_t count;
} NumbersPlan;

/* Parses the client's file: field i of each line becomes column i. None is ever pruned. */
typedef struct {
    TextFormat format;
    Exprs computed; /* the last columns, each from those before it. A row for which one fails is a bad row */
} TextPlan;

typedef struct {
    Exprs conditions; /* all must be true */
} FilterPlan;

/* Column i is exprs[i]. A column that passes through keeps its id. */
typedef struct {
    Exprs exprs;
} ProjectPlan;

typedef struct {
    ColumnId column;
    bool descending, nulls_first;
} SortKey;
typedef LIST(SortKey) SortKeys;

typedef struct Aggregate Aggregate; /* sql/functions/aggregate.h */

typedef struct {
    const Aggregate *function;
    Columns args;    /* none for count(*) */
    Exprs constants; /* a separator, a percentile */
    SortKeys order;  /* group_concat */
    bool distinct;   /* the optimiser rewrites this away */
    Column result;
} AggregateCall;

/* Only so many groups are wanted: the first by one key, with their ties, or else any. The others may be
 * missing, or have wrong results. */
typedef struct {
    uint64_t count;  /* 0 for all */
    SortKey by;      /* its column is 0 for any, and there are then no calls */
    uint32_t filter; /* the runtime filter that receives a bound on that key, or 0 */
} FirstGroups;

/* Keys keep their ids. With no keys there is exactly one row; with no calls this is DISTINCT. */
typedef struct {
    ColumnIds keys;
    LIST(AggregateCall) calls;
    bool partial; /* another AGGREGATE combines its rows, so a group may come out more than once */
    FirstGroups wanted;
} AggregatePlan;

/* Emits each row once per set. The input's columns pass through. copies[i] is sources[i] if bit i of
 * the set is on, else NULL; `set_number` is the set's position. */
typedef struct {
    ColumnIds sources;
    Columns copies;
    LIST(uint64_t) sets;
    Column set_number;
} RepeatPlan;

/* inputs[0] is the left side and probes; inputs[1] is the right side and is built into a table. */
typedef enum {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SEMI, /* left rows with a match */
    JOIN_ANTI,
    JOIN_RIGHT_SEMI,
    JOIN_RIGHT_ANTI,
    JOIN_MARK,   /* each left row once, with `mark` */
    JOIN_SINGLE, /* LEFT, but a second match is ERR_SUBQUERY_ROWS */
    JOIN_KIND_COUNT
} JoinKind;

typedef enum {
    NULLS_DIFFER,  /* = */
    NULLS_MATCH,   /* <=> */
    NULLS_UNKNOWN, /* IN: `mark` is NULL where = would be. For a MARK's only key, with no conditions */
    KEY_NULLS_COUNT
} KeyNulls;

typedef struct {
    ColumnId left, right; /* type_is_comparable */
    KeyNulls nulls;
    uint32_t filter; /* the runtime filter that receives the right side's values, or 0 */
} JoinKey;

/* Two rows match if all keys agree and all conditions are true. The binder gives only conditions. */
typedef struct {
    JoinKind kind;
    LIST(JoinKey) keys;
    Exprs conditions;
    Column mark;    /* MARK: the three-valued OR of `test` over the matches */
    Expr *test;     /* MARK: absent means TRUE, which is EXISTS */
    bool dependent; /* the right side reads the left's columns; the optimiser rewrites this away */
} JoinPlan;

/* Order survives FILTER, PROJECT and LIMIT above it, and nothing else. */
typedef struct {
    SortKeys keys;
    uint64_t limit;   /* only this many first rows are wanted, or NO_LIMIT */
    uint64_t skipped; /* of which so many will be skipped, and may come in any order */
    uint32_t filter;  /* with a limit: the runtime filter that receives a bound on the first key, or 0 */
} SortPlan;

typedef struct {
    uint64_t count, offset;
} LimitPlan;

typedef enum {
    BOUND_UNBOUNDED_PRECEDING,
    BOUND_PRECEDING,
    BOUND_CURRENT_ROW,
    BOUND_FOLLOWING,
    BOUND_UNBOUNDED_FOLLOWING,
    BOUND_KIND_COUNT
} BoundKind;

typedef struct {
    BoundKind kind;
    Expr *offset; /* a constant: a number of rows, or for RANGE an amount held as the order key is */
} FrameBound;

typedef struct WindowFunction WindowFunction; /* sql/functions/window.h */

typedef struct {
    const WindowFunction *function; /* or absent, for call.function over the frame */
    AggregateCall call;             /* the arguments and result of either kind */
    bool by_range;
    FrameBound start, end;
} WindowCall;

typedef struct {
    ColumnIds partition;
    SortKeys order;
    LIST(WindowCall) calls;
    uint32_t ranks; /* if not 0, every call is a rank, and rows with a greater one may be left out */
} WindowPlan;

/* UNION ALL has no fields: column i is column i of each input, all type_is_comparable. */

/* A subplan that is computed once. Every SHARE with this id has the same inputs[0]; column i is that
 * input's column positions[i], under an id of its own. */
typedef struct {
    uint32_t id;
    LIST(uint32_t) positions;
} SharePlan;

typedef enum { EXCHANGE_GATHER, EXCHANGE_BROADCAST, EXCHANGE_SHUFFLE, EXCHANGE_KIND_COUNT } ExchangeKind;

/* For a SEND and the RECEIVE with the same id and columns. */
typedef struct {
    uint32_t id;
    ExchangeKind kind;
    ColumnIds keys;         /* SHUFFLE: a row goes to receiver routes[hash_bucket(hash, routes.count)] */
    LIST(uint32_t) routes;  /* positions among the receiving fragment's backends */
    LIST(uint32_t) filters; /* runtime filters that the receivers pass to the senders, who wait for them */
} ExchangePlan;

/* Which partitions lose the rows that they had: none, all that may take rows, or those that do take some. */
typedef enum { OVERWRITE_NOTHING, OVERWRITE_ALLOWED, OVERWRITE_WRITTEN } Overwrite;

/* The input's columns are the table's, in order and of its types. NULL in a NOT NULL column fails here. */
typedef struct {
    const Table *table;
    TablePartitions partitions; /* if there are any, no other may take a row */
    LIST(uint32_t) shards;      /* likewise, if the table has no hash columns to decide */
    Overwrite overwrite;
    bool reads_target; /* what it writes depends on the rows that are stored, so those must not change
                          meanwhile */
    bool moves_keys;   /* and it may write keys that it has not read */

    bool has_weights; /* one more column says how many of the client's rows each stands for */

    /* With actions, the input has only the first `stored` of those columns. Each row's RowAction follows, and
     * then, unless the table's keys are unique, the address of the row that it acts on. */
    bool has_actions;
    uint32_t stored;
} WritePlan;

typedef struct Plan Plan;
typedef LIST(Plan *) Plans;

enum { PLAN_NODES_MAX = 100000 };

struct Plan {
    PlanKind kind;
    uint32_t id; /* from 1; unique in the statement once it is optimised */
    Plans inputs;
    Columns columns;
    double rows; /* estimated */
    union {
        ScanPlan scan;
        ValuesPlan values;
        NumbersPlan numbers;
        TextPlan text;
        FilterPlan filter;
        ProjectPlan project;
        AggregatePlan aggregate;
        RepeatPlan repeat;
        JoinPlan join;
        SortPlan sort;
        LimitPlan limit;
        WindowPlan window;
        SharePlan share;
        ExchangePlan exchange;
        WritePlan write;
    };
};

/* A zeroed node over up to two inputs. */
Plan *plan_new(Arena *arena, PlanKind kind, Plan *first, Plan *second);
