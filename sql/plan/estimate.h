/* sql/plan/estimate.h: how many rows a node gives. Nothing here may decide a result. */
#pragma once
#include "sql/plan/passes.h"

/* What is believed of a column at the highest node estimated so far. */
struct ColumnEstimate {
    double domain;   /* how many values it is drawn from: only conditions on the column itself lower this */
    double distinct; /* how many are left */
    double null_fraction;
    double min, max; /* of the value as it is held, if `bounded` */
    bool bounded;
    const Plan *origin; /* the node that made it */
    double origin_rows; /* of that node, before any condition */
};

/* The caller may change it. A column that has not been estimated has a domain of 0. */
ColumnEstimate *column_estimate(Planner *p, ColumnId id);
ColumnEstimate expr_estimate(Planner *p, const Expr *expr);

/* A constant as a point between a ColumnEstimate's bounds. */
double value_position(Type type, Value value);

/* The share of rows for which all of the conditions are true. */
double selectivity(Planner *p, Exprs conditions);

/* Records what the conditions say about their columns. */
void narrow_estimates(Planner *p, Exprs conditions);

typedef struct {
    ColumnEstimate left, right;
} KeyEstimate;
typedef LIST(KeyEstimate) KeyEstimates;

/* The share of all pairs of rows in which the keys agree. */
double key_selectivity(KeyEstimates keys, double left_rows, double right_rows);

/* `other` is the selectivity of the conditions that are not keys. */
double join_rows(JoinKind kind, KeyEstimates keys, double other, double left_rows, double right_rows);

/* Takes the equalities between the columns in `right` and the rest as keys. Returns the selectivity of
 * the other conditions. */
double estimate_keys(Planner *p, Exprs conditions, ColumnSet right, KeyEstimates *keys);

/* Holds anywhere in the plan, as it ignores what joins do to the columns' distinct counts. */
double most_groups(Planner *p, ColumnIds keys, double rows);

/* Sets plan->rows from its inputs', unless it is a join that has them. Call it once for each node, from the
 * bottom up. */
Plan *estimate_node(Planner *p, Plan *plan);
Plan *estimate_tree(Planner *p, Plan *plan); /* each of its nodes */

/* Roughly the bytes of a row. */
double row_width(Columns columns);

/* The same for a column, which may be a long text if a scan is its `origin`. That may be NULL. */
double column_width(Column column, const Plan *origin);
