/* sql/plan/readings.h: for passes that turn one join into several, once rows have been estimated. */
#pragma once
#include "sql/plan/estimate.h"

/* One more reading of a share, and the means to state conditions on it. */
typedef struct {
    Plan *plan;
    Substitution renaming;
} Reading;

Reading reading_of(Planner *p, const Share *share);

/* Gives whether a row of *left has a match. The conditions name the columns of the share's body. */
Expr *add_mark(Planner *p, Plan **left, Reading right, Exprs conditions);
