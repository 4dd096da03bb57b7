/* fe/txn/notices.h: orders that only tidy backends' copies of shared files. Nobody waits for one, and one
 * that is lost costs only time or space. All on the loop. */
#pragma once
#include "fe/catalog/changes.h"
#include "fe/frontend.h"
#include "sql/base/id_map.h"

/* Zeroed but for `frontend`. */
typedef struct {
    Frontend *frontend;
    IdMap unanswered; /* by address */
} Notices;

/* After a commit: has its files cached by those of the writer's group that will read them. */
void notices_warm(Notices *notices, const LoadCommit *commit);

/* Those of the files that are in a vault are deleted from the disks of `writers`. */
void notices_delete_originals(Notices *notices, NewFiles files, Ids writers);

/* Tells every backend that nobody will read these again. */
void notices_evict(Notices *notices, Ids files);

void notices_stop(Notices *notices);
