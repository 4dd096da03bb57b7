/* fe/merge/merge.h: compaction. It watches the partitions that are written to, and has their small or hollow
 * files rewritten in the background. README.md has the design. On the loop. */
#pragma once
#include "fe/query/dispatch.h"

/* A duty (duties.h). It first looks at every partition, for what an earlier leader left undone. While it is
 * stopped, the coordinator's `merges` is NULL, which the other calls take. */
void merges_start(Frontend *frontend);
bool merges_stop(Frontend *frontend);

/* After a write has committed. */
void merge_consider(Merges *merges, Ids tablets);
void merge_consider_table(Merges *merges, uint64_t table);

/* After files have come other than by a write, as from the recycle bin. */
void merge_consider_all(Merges *merges);

/* How long a write to the table should wait before it starts, so that merges catch up. Usually 0. */
int64_t merges_delay(const Merges *merges, uint64_t table);
