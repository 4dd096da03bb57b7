/* fe/warm/warm_ups.h: the jobs that fill a compute group's caches, a tablet at a time. Each tablet's files
 * and owner are looked up when its turn comes, so a job delays no deletion and outlives merges and failures.
 * The leader keeps them, in memory. All on the loop. */
#pragma once
#include "fe/frontend.h"
#include "sql/base/ids.h"

/* A duty. */
void warm_ups_start(Frontend *frontend);
bool warm_ups_stop(Frontend *frontend);

typedef struct {
    uint64_t id;
    Str group;
    Str source; /* if not empty, only what this group's caches hold is wanted */
    Ids tablets;
} WarmOrder;

/* Copies the order, which waits for earlier ones to the same group. Fails if too many are waiting. */
MUST_USE Status warm_ups_add(Frontend *frontend, const WarmOrder *order, Error *err);
MUST_USE Status warm_ups_cancel(Frontend *frontend, uint64_t id, Error *err);

typedef enum { WARM_PENDING, WARM_RUNNING, WARM_FINISHED, WARM_CANCELLED } WarmState;

typedef struct {
    uint64_t id;
    Str group, message;
    bool has_source;
    WarmState state;
    int64_t created, ended; /* clock_wall */
    uint64_t tablets_done, tablets;
} WarmReport;
typedef LIST(WarmReport) WarmReports;

WarmReports warm_ups_report(const Frontend *frontend, Arena *arena); /* oldest first */
