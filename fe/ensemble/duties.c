#include "fe/ensemble/duties.h"
#include "fe/auth/root.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/shadows.h"
#include "fe/membership/membership.h"
#include "fe/merge/merge.h"
#include "fe/repair/reconciler.h"
#include "fe/session/sessions.h"
#include "fe/statements/partitions/dynamic_partitions.h"
#include "fe/txn/prepared.h"
#include "fe/upkeep/collector.h"
#include "fe/upkeep/readers.h"
#include "fe/warm/warm_ups.h"
#include "sql/base/clock.h"

#define EXPIRY_MICROS MICROS_PER_SECOND
#define SCHEDULE_MICROS (10 * MICROS_PER_SECOND)

/* It travels ahead of this term's first order, and fences the last leader. */
static void state_epoch(Frontend *frontend)
{
    membership_announce_bulletin(frontend->membership);
}

static Status drop_half_made_tables(Frontend *frontend, Error *err)
{
    return catalog_change(frontend->catalog, change_drop_half_made_tables, NULL, err);
}

static void tend_catalog(Timer *timer)
{
    Frontend *frontend = CONTAINER_OF(timer, Frontend, expiry);
    bin_expire(frontend->catalog, frontend->options.trash_seconds, &frontend->budget);
    groups_advance_moves(frontend->catalog, &frontend->budget);
    timer_start(frontend->loop, timer, EXPIRY_MICROS);
}

static void schedule_partitions(Timer *timer)
{
    Frontend *frontend = CONTAINER_OF(timer, Frontend, schedule);
    catalog_submit(frontend->catalog, change_follow_clock, NULL, NULL, NULL);
    timer_start(frontend->loop, timer, SCHEDULE_MICROS);
}

static void start_timers(Frontend *frontend)
{
    frontend->expiry.fire = tend_catalog;
    frontend->schedule.fire = schedule_partitions;
    timer_start(frontend->loop, &frontend->expiry, EXPIRY_MICROS);
    timer_start(frontend->loop, &frontend->schedule, MICROS_PER_SECOND); /* once backends have registered */
}

static bool stop_timers(Frontend *frontend)
{
    timer_stop(frontend->loop, &frontend->expiry);
    timer_stop(frontend->loop, &frontend->schedule);
    return true;
}

/* Whatever deletes files comes after the prepared transactions, whose files are in no table, and the
 * readers. */
const Duty DUTIES[] = {
    {.start = state_epoch},
    {.prepare = drop_half_made_tables},
    {.prepare = loads_open, .stop = loads_close},
    {.prepare = root_ensure},
    {.prepare = prepared_recall, .start = prepared_start, .stop = prepared_stop},
    {.start = readers_start, .stop = readers_stop},
    {.start = upkeep_start, .stop = upkeep_stop},
    {.start = collector_start, .stop = collector_stop},
    {.start = scrubs_start, .stop = scrubs_stop},
    {.start = merges_start, .stop = merges_stop},
    {.start = warm_ups_start, .stop = warm_ups_stop},
    {.start = reconciler_start, .stop = reconciler_stop},
    {.start = start_timers, .stop = stop_timers},
    {.stop = sessions_stop_writes},
};
const size_t DUTY_COUNT = COUNT_OF(DUTIES);
