/* sql/exec/aggregate/first_groups.h: spares an aggregation the groups that a LIMIT above it will not take
 * (FirstGroups in plan.h). Each slot has a Cutoff of its own. */
#pragma once
#include "sql/exec/aggregate/groups.h"
#include "sql/exec/runtime_filter.h"

typedef struct {
    FirstGroups wanted;
    RuntimeFilter *filter; /* absent unless the groups are wanted in an order that a scan can use */
    uint32_t position;     /* of that order's column, among the keys */
    Type type;
    uint32_t reviewed; /* how many groups there were at the last review */
} Cutoff;

/* While building, and before the input is built. */
Cutoff cutoff_make(Operator *op, Columns keys);

/* Whether any groups will do, and these are enough. */
bool cutoff_is_reached(const Cutoff *cutoff, const Groups *groups);

/* If the groups have grown, tells the scans the key past which no row matters. Fails with ERR_MEMORY. */
MUST_USE Status cutoff_review(Cutoff *cutoff, const Groups *groups, Error *err);
