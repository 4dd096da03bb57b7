/* fe/console/overview.h: all that the console shows, as JSON. A viewer is told only what SHOW statements
 * would tell them. It takes time, so it is for a statement thread. */
#pragma once
#include "fe/catalog/snapshot.h"
#include "fe/console/json.h"
#include "fe/session/processes.h"

typedef struct {
    Frontend *frontend;
    const Snapshot *snapshot;
    AccountName viewer;
    Str table_filter, user_filter; /* a part of the name */
    Processes running;             /* on this frontend */
    json_t *profiles;              /* which overview_json takes */
    Arena *arena;
} Overview;

ProcessFilter overview_filter(AccountName viewer); /* for `running` */

json_t *overview_json(const Overview *overview);
