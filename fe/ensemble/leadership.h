/* fe/ensemble/leadership.h: starts the duties that only the leader has (duties.h) when this frontend comes to
 * lead, and stops them when it no longer does. A lone frontend is promoted once, as it starts. On the loop,
 * unless it says otherwise. */
#pragma once
#include "fe/ensemble/ensemble.h"

typedef struct Leadership Leadership;

/* Why a write was cancelled by a demotion. */
extern const Error LEAD_LOST;

/* At start-up; sets the frontend's `leadership`. A lone frontend's loop is served until it is promoted. */
MUST_USE Status leadership_start(Frontend *frontend, Error *err);

/* Serves the loop until every duty has stopped. NULL is fine for both. */
void leadership_stop(Leadership *leadership);
void leadership_free(Leadership *leadership); /* once no statement is running */

/* Any thread. Whether it leads and every duty has started, so that it takes writes. */
bool leadership_is_ready(const Leadership *leadership);

/* Any thread. Fails with ERR_NOT_LEADER if not. */
MUST_USE Status leadership_check(const Leadership *leadership, Error *err);

/* Any thread. Whether no other frontend can have committed anything that this one has not seen. Ask after
 * choosing what to delete, and just before ordering it. */
bool leadership_may_delete(const Leadership *leadership);

/* `changed` is called whenever leadership_is_ready may be different. Its owner outlives leadership_stop. */
void leadership_watch(Leadership *leadership, EnsembleWatcher *watcher);
