/* fe/query/merge.h: rewrites a table's small files as larger ones, so that many small writes do not slow
 * its queries. A merge is an ordinary write, run in the background for the user whose write called for it,
 * and so on that user's backends. On the loop. */
#pragma once
#include "fe/query/coordinator.h"

/* After a write. Starts a merge if the table needs one and has none under way. */
void merge_consider(Coordinator *coordinator, const Table *table, AccountName user);

void merges_cancel(Coordinator *coordinator);
