/* sql/plan/planner.h: the state that the optimiser's passes share, and the means to build plans. Private
 * to sql/plan. Between passes:
 *
 * - the plan is a tree. A SHARE has no input, and its `positions` hold ids of columns of Share.body;
 * - a node delivers every column that it can, until trim_columns says otherwise;
 * - a pass may replace a node by any plan that delivers the same column ids. */
#pragma once
#include "sql/eval/context.h"
#include "sql/plan/column_set.h"
#include "sql/plan/plan.h"

typedef struct {
    uint32_t id;
    Plan *body;
    bool stored;   /* it is never inlined */
    Plans readers; /* as of the last live_shares */
    Exprs wanted;  /* which rows each reader keeps, noted while pushing filters */
} Share;
typedef LIST(Share *) Shares;

typedef struct ColumnEstimate ColumnEstimate;

typedef struct {
    Arena *arena;
    const EvalContext *context;
    uint64_t memory_limit; /* on each backend; 0 if none is known */
    Plan *root;
    Shares shares; /* by id, from 1 */
    ColumnId last_column;
    LIST(ColumnEstimate *) estimates; /* by column id */
    size_t nodes_cloned;
    bool overgrown; /* a limit was passed; the plan is well formed but wrong, and must not run */
    Error failure;  /* likewise, unless it is OK */
} Planner;

typedef Plan *Pass(Planner *p, Plan *plan);

/* Which rows and columns each kind of join gives. */
typedef struct {
    const char *name;
    bool left_columns, right_columns;
    bool keeps_left, keeps_right; /* a row of that side matters even with no match */
    JoinKind mirror;              /* the same join with its sides swapped, or JOIN_KIND_COUNT */
} JoinTraits;
extern const JoinTraits join_traits[JOIN_KIND_COUNT];

static inline Plan *input_of(const Plan *plan, size_t index)
{
    return plan->inputs.items[index];
}

static inline Column column_of(const Plan *plan, ColumnId id)
{
    return plan->columns.items[columns_position(plan->columns, id)];
}

static inline Share *share_of(const Planner *p, const Plan *reader)
{
    return p->shares.items[reader->share.id - 1];
}

static inline bool is_join(const Plan *plan, JoinKind kind)
{
    return plan->kind == PLAN_JOIN && plan->join.kind == kind;
}

static inline bool is_scalar_aggregate(const Plan *plan)
{
    return plan->kind == PLAN_AGGREGATE && plan->aggregate.keys.count == 0;
}

static inline bool is_empty(const Plan *plan)
{
    return plan->kind == PLAN_VALUES && plan->values.rows == 0;
}

static inline bool is_unlisted(const Plan *plan)
{
    return plan->kind == PLAN_VALUES && plan->values.lister;
}

bool reads_by_position(const Plan *plan);

const ColumnStatistics *scanned_statistics(const ScanPlan *scan, ColumnId column); /* which it reads */

/* Turns a join that has no keys yet into its mirror image. */
void swap_sides(Plan *join);

Column new_column(Planner *p, Type type, bool nullable, Str name);
Column renewed_column(Planner *p, Column column); /* the same under a new id */
Exprs exprs_for_columns(Planner *p, Columns columns);

/* Works out plan->columns from its inputs, and returns it. */
Plan *derive_columns(Planner *p, Plan *plan);

/* Runs a pass on each input, keeping the order of columns where it matters; then derive_columns. */
Plan *rewrite_inputs(Planner *p, Plan *plan, Pass *pass);

Plan *make_empty(Planner *p, Columns columns);
Plan *make_one_row(Planner *p);                               /* with no columns */
Plan *make_filter(Planner *p, Plan *input, Exprs conditions); /* `input` if there are none */
Plan *make_project(Planner *p, Plan *input, Columns columns, Exprs exprs);
Plan *make_join(Planner *p, JoinKind kind, Plan *left, Plan *right, Exprs conditions);
Plan *make_aggregate(Planner *p, Plan *input, AggregatePlan aggregate);
Plan *make_limit(Planner *p, Plan *input, uint64_t count);

/* Exactly these of the input's columns, in this order. */
Plan *arrange_columns(Planner *p, Plan *input, Columns columns);

/* The input's columns and more. */
Plan *extend_columns(Planner *p, Plan *input, Columns columns, Exprs exprs);

/* A column that holds `expr`, which *plan is extended to compute unless it has it already. */
Column ensure_column(Planner *p, Plan **plan, Expr *expr);

/* A copy in which each column that it defines has a new id. Column i of the copy is column i of `plan`. */
Plan *clone_plan(Planner *p, Plan *plan);

/* Counts no further than `most`. */
size_t count_nodes(const Plan *plan, size_t most);

/* Whether the node itself reads a column of the set in an expression, or calls a volatile function. */
bool node_reads_any(Plan *plan, ColumnSet set);
bool node_is_volatile(Plan *plan);

/* Adds the columns that the node itself reads, other than by position. */
void node_collect_columns(Planner *p, Plan *plan, ColumnSet *out);

/* Those of its columns that are in the set. */
ColumnIds columns_read(Planner *p, const Plan *plan, ColumnSet read);
