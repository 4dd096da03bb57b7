/* sql/plan/passes.h: the optimiser's passes, in the order in which they first run. README.md says why.
 * A Pass rewrites one tree: the root, or the body of a share. The others see to all of them. */
#pragma once
#include "sql/plan/rewrite.h"

/* shares.c */
void detach_shares(Planner *p);
Share *add_share(Planner *p, Plan *body);
Plan *read_share(Planner *p, const Share *share);               /* all of its columns, under new ids */
void become_reader(Planner *p, Plan *plan, const Share *share); /* of a clone of it, under its own ids */
Shares live_shares(Planner *p);                                 /* each after those that it reads */
void run_pass(Planner *p, Pass *pass);                          /* on each live share and then the root */
void inline_shares(Planner *p);                        /* those that are better computed for each reader */
void attach_shares(Planner *p);                        /* undoes detach_shares */
bool is_repeatable(Plan *plan);                        /* gives the same rows each time it is run */
bool is_cheap_to_reread(const Planner *p, Plan *plan); /* and repeatable: a scan, or rows that are stored */
bool may_reread(const Planner *p, const Plan *plan, size_t readers); /* it is small enough for so many */

Pass normalise;                 /* simplifies expressions, and leaves no RIGHT join */
void prune_columns(Planner *p); /* stops computing what nothing reads */
Pass decorrelate;
Pass lift_projections;  /* merges them, and moves them above filters and joins */
Pass limit_picked_rows; /* max(x) alone needs one row */
void push_filters(Planner *p);
Pass list_rows;          /* calls each RowLister */
Pass rewrite_aggregates; /* DISTINCT calls, grouping sets and needless keys */
void share_common_aggregates(Planner *p);
Pass order_joins; /* also estimates the rows of every node */
Pass join_window_totals;
Pass preaggregate;
Pass hash_row_memberships; /* (a, b) NOT IN (SELECT ...) */
Pass hash_alternatives;    /* ON a = b OR c = d */
Pass fetch_late;           /* the rows of a deep page, or of the first ranks */
Pass implement_joins;      /* extracts keys and chooses the side to build */
Pass push_limits;
Pass prune_shards;

/* For a SCAN that has its conditions. Gives an empty plan if no partition is left. */
Plan *prune_partitions(Planner *p, Plan *plan);

/* Narrows each node's columns to those read above it. The columns of `plan` itself stay as they are. */
void trim_columns(Planner *p, Plan *plan);

/* Ties joins and top-N sorts to the scans below them, in a finished plan or fragment. */
void plan_runtime_filters(Plan *root, uint32_t *last_filter, Arena *arena);

/* Fills in the calls of the two levels that do the work of `whole`; each has its keys. False if a call
 * cannot be split. */
bool split_aggregate(Planner *p, const AggregatePlan *whole, AggregatePlan *lower, AggregatePlan *upper);

bool split_call(Planner *p, const AggregateCall *call, AggregatePlan *lower, AggregatePlan *upper);

/* Adds the call unless an equal one is there, and gives the column that has its result. */
Column add_aggregate_call(Planner *p, AggregatePlan *aggregate, AggregateCall call);
void count_rows_if_possible(AggregateCall *call); /* count(x) becomes count(*) if x is never NULL */

/* May put a lower level under the AGGREGATE, grouped by what the CASEs in its arguments test. */
void group_by_conditions(Planner *p, Plan *plan);

/* For an INNER or LEFT join: its rows other than those of input `side`, each once and with the results of the
 * calls over its matches there. `args` are those of all the calls. NULL if that is impossible, or would not
 * pay. */
Plan *join_by_running_totals(Planner *p, Plan *join, size_t side, const AggregatePlan *lower, Exprs args);

/* How many ranks a filter keeps, over a window that only ranks its rows; else 0. */
uint32_t ranks_kept(const WindowPlan *window, Exprs conditions);

/* For a join that has no keys yet. */
void choose_build_side(Planner *p, Plan *join);

/* For an AGGREGATE over a REPEAT: a union of plain aggregates, or NULL if it must stay as it is. */
Plan *unite_grouping_sets(Planner *p, Plan *plan);

/* Whether at most one row can have any given values in these columns. */
bool is_unique_on(Planner *p, const Plan *plan, ColumnSet columns);

/* Whether no left row of the join can match two right rows. */
bool matches_at_most_once(Planner *p, const Plan *plan);

/* If the condition equates an expression on one set of columns with one that reads none of them but
 * some other, gives the two. <=> counts. */
bool split_equality(Expr *condition, ColumnSet columns, Expr **inside, Expr **outside);

/* The same for <, <=, > and >=. */
bool split_inequality(Planner *p, const Expr *condition, ColumnSet columns, Expr **inside, Expr **outside);
