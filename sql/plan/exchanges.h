/* sql/plan/exchanges.h: the first half of distribution, which decides where rows must move. */
#pragma once
#include "sql/plan/distribute.h"
#include "sql/plan/estimate.h"

typedef ColumnIds ShareIds;

/* A RECEIVE has its SEND as an input, and a SHUFFLE's routes name backends by number. Nodes may be
 * shared with the optimised plan and with each other, and keep the ids that they had there. */
typedef struct {
    Plan *root;
    BackendNumbers *senders; /* the backends of each SEND, by exchange id */
} ExchangedPlan;

/* A share is computed again in each fragment that reads it, unless its id is in `pinned`: then it is
 * gathered, and all that is above its readers runs in the last fragment. */
ExchangedPlan add_exchanges(Planner *p, const OptimisedPlan *plan, ScanPlacement placement, ShareIds pinned);

/* The position in plan->scans of the scan with this node id. */
uint32_t scan_index(const OptimisedPlan *plan, uint32_t id);
