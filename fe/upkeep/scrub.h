/* fe/upkeep/scrub.h: has each backend check all of its replicas' files against their checksums, once in every
 * period. The catalog records how far each has got, so a restart loses little. On the loop. */
#pragma once
#include "fe/catalog/snapshot.h"
#include "fe/frontend.h"

typedef struct Scrubs Scrubs;

/* A duty (duties.h). */
void scrubs_start(Frontend *frontend);
bool scrubs_stop(Frontend *frontend);

/* When the last pass to reach this replica began (clock_wall), or 0. Any thread. */
int64_t scrub_time(const Snapshot *snapshot, uint64_t backend, uint64_t tablet);
