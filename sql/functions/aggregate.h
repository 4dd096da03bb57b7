/* sql/functions/aggregate.h: the registry of aggregate functions. The binder, the optimiser, the
 * operators and the function reference read the same rows. Rows are constant; any thread. */
#pragma once
#include "sql/plan/plan.h"

typedef enum {
    AGGREGATE_COUNT,
    AGGREGATE_COUNT_IF,
    AGGREGATE_SUM,
    AGGREGATE_SUM0, /* 0 rather than NULL when there is nothing to add */
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_ANY_VALUE, /* the first value that is not NULL */
    AGGREGATE_MIN_BY,
    AGGREGATE_MAX_BY,
    AGGREGATE_BOOL_AND,
    AGGREGATE_BOOL_OR,
    AGGREGATE_BIT_AND,
    AGGREGATE_BIT_OR,
    AGGREGATE_BIT_XOR,
    AGGREGATE_VAR_POP,
    AGGREGATE_VAR_SAMP,
    AGGREGATE_STDDEV_POP,
    AGGREGATE_STDDEV_SAMP,
    AGGREGATE_COVAR_POP,
    AGGREGATE_COVAR_SAMP,
    AGGREGATE_CORR,
    AGGREGATE_MEDIAN,
    AGGREGATE_PERCENTILE,
    AGGREGATE_PERCENTILE_APPROX,
    AGGREGATE_GROUP_CONCAT,
    AGGREGATE_APPROX_COUNT_DISTINCT,

    /* Only aggregate_split makes these. */
    AGGREGATE_MOMENT, /* its constant says which */
    AGGREGATE_MIN_BY_KEY,
    AGGREGATE_MAX_BY_KEY,
    AGGREGATE_SKETCH,
    AGGREGATE_SKETCH_UNION,
    AGGREGATE_SKETCH_COUNT,
    AGGREGATE_KIND_COUNT
} AggregateKind;

/* Every aggregate skips the rows in which an argument is NULL. */
enum {
    AGG_IGNORES_DUPLICATES = 1 << 0, /* DISTINCT changes nothing */
    AGG_ZERO_IF_EMPTY = 1 << 1,      /* never NULL; the others give NULL for no rows */
    AGG_ORDERED = 1 << 2,            /* takes ORDER BY */
    AGG_HOLISTIC = 1 << 3,           /* needs all of a group's values at once */
};

/* A call with its types worked out. The binder makes a column of each of `args`. */
typedef struct {
    Exprs args, constants;
    Type type;
    bool nullable;
} Signature;

typedef struct AggregateSplit AggregateSplit;
typedef struct Splitter Splitter;

struct Aggregate {
    const char *name;    /* lower case; unique */
    const char *aliases; /* separated by spaces */
    uint8_t min_args, max_args;
    uint8_t column_args; /* arguments after this many are constants */
    unsigned flags;
    Status (*resolve)(const Aggregate *function, Signature *call, Arena *arena, Error *err);
    void (*split)(Splitter *splitter);
    const char *usage, *summary; /* for the reference; absent from those that users cannot call */
};

extern const Aggregate aggregates[AGGREGATE_KIND_COUNT];

static inline AggregateKind aggregate_kind(const Aggregate *function)
{
    return (AggregateKind)(function - aggregates);
}

/* By name or alias, ignoring case; NULL if there is none. */
const Aggregate *aggregate_find(Str name);

/* `args` are as written: none for count(*), and group_concat's SEPARATOR as its second. Fails with
 * ERR_ARGUMENT_COUNT, ERR_TYPE or ERR_ARGUMENT, naming the function. */
MUST_USE Status aggregate_resolve(const Aggregate *function, Exprs args, Arena *arena, Signature *out,
                                  Error *err);

/* A call of count, sum, min, max or any_value on a column, or of count on none, with result `id`. */
AggregateCall aggregate_call(AggregateKind kind, const Column *arg, ColumnId id, Arena *arena);

/* The result over no rows: 0 or NULL. */
Value aggregate_empty_value(const Aggregate *function);

/* A call in two levels. The lower runs `partials` over any division of a group's rows. The upper runs
 * `combine` over their results, and gives the call's own result column: no expression is needed after
 * it. Rows in which all of those results are NULL do not affect it, and it can be split in its turn.
 *
 *     count(x)    count(x) c                      sum0(c)
 *     avg(x)      sum(x) s, count(x) c            avg(s, c)
 *     stddev(x)   count, mean, squared distance   stddev(those
 * three) */
struct AggregateSplit {
    LIST(AggregateCall) partials;
    AggregateCall combine;
};

/* New columns take the ids after *last_id, which moves on. False for a holistic or DISTINCT call. */
bool aggregate_split(const AggregateCall *call, ColumnId *last_id, Arena *arena, AggregateSplit *out);

/* Whether the call's arguments are partial results, where they differ from the function's own. */
static inline bool aggregate_is_combining(const AggregateCall *call)
{
    return call->args.count > call->function->column_args;
}

/* What variance and its kin keep: the first three for one variable, and all for two. */
enum {
    MOMENT_COUNT,
    MOMENT_MEAN_X,
    MOMENT_SQUARES_X,
    MOMENT_MEAN_Y,
    MOMENT_SQUARES_Y,
    MOMENT_PRODUCTS,
    MOMENTS
};

static inline unsigned aggregate_moment_count(const AggregateCall *call)
{
    return call->args.count == 2 || call->args.count == MOMENTS ? MOMENTS : MOMENT_MEAN_Y;
}
