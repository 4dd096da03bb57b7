/* fe/upkeep/collector.h: deletes the objects that nothing needs any more from their vaults, in the
 * background. It goes by the catalog's records alone. All on the loop. */
#pragma once
#include "fe/frontend.h"

typedef struct Collector Collector;

/* A duty (duties.h). */
void collector_start(Frontend *frontend);
bool collector_stop(Frontend *frontend);
