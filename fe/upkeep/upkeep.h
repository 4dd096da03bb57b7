/* fe/upkeep/upkeep.h: brings each backend's files into line with the catalog, in the background. Replicas
 * fetch the loads that they missed, and what no query can still need is deleted. All on the loop. */
#pragma once
#include "fe/txn/load.h"
#include "fe/upkeep/holds.h"

typedef struct Upkeep Upkeep;

/* A duty (duties.h). */
void upkeep_start(Frontend *frontend);
bool upkeep_stop(Frontend *frontend);

/* Has the backends told of the catalog's version, now or very soon. NULL is fine. */
void upkeep_note_commit(Upkeep *upkeep);

/* Whether the backends have said, or have had their time to say, if the catalog is an old copy. */
bool upkeep_has_vetted_catalog(const Upkeep *upkeep);
