/* sql/plan/exchanges.h: the first half of distribution, which decides where rows must move. */
#pragma once
#include "sql/plan/distribute.h"
#include "sql/plan/estimate.h"

/* A RECEIVE has its SEND as an input, and a SHUFFLE's routes name backends by number. Nodes may be
 * shared with the optimised plan and with each other, and keep the ids that they had there. */
typedef struct {
    Plan *root;
    BackendNumbers *senders; /* the backends of each SEND, by exchange id */
} ExchangedPlan;

ExchangedPlan add_exchanges(Planner *p, const OptimisedPlan *plan, ScanPlacement placement);

/* The position in plan->scans of the scan with this node id. */
uint32_t scan_index(const OptimisedPlan *plan, uint32_t id);
