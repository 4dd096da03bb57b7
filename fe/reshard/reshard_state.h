/* fe/reshard/reshard_state.h: the inside of a resharding, for this folder. It lives in its request's arena,
 * and belongs to the loop except while its errand is away. */
#pragma once
#include "fe/catalog/shadows.h"
#include "fe/query/job.h"
#include "fe/reshard/reshard.h"
#include "fe/reshard/reshard_plan.h"
#include "sql/base/clock.h"

#define DRAIN_POLL_MICROS MICROS_PER_MILLI

/* How long writes are detained while others end. It doubles each time that this is not enough. */
#define PATIENCE_MICROS (250 * MICROS_PER_MILLI)
#define PATIENCE_MICROS_MAX (8 * MICROS_PER_SECOND)

/* Keeps the table's files from deletion, as they were when a round began. */
typedef struct {
    const Snapshot *snapshot;
    Hold hold;
    Plan scan, *listed;
} Pin;

typedef struct Reshard {
    Request *request;
    Coordinator *coordinator;
    ReshardSource source;
    Copied copied;
    Gate gate;
    Pin pins[2]; /* of this round and the last, in turn */
    unsigned rounds, failures;
    int64_t round_began, round_micros;
    int64_t patience, deadline;
    uint64_t awaited;  /* the last load that was open when the wait began */
    bool has_waited;   /* since writes were last detained */
    uint64_t reported; /* the load that the shadow says it waits for */
    uint64_t switched_at, rows;

    Job job;
    bool job_runs, round_is_new;
    Errand errand;
    Timer timer;
    Error error, cancellation;
} Reshard;

static inline Frontend *frontend_of(const Reshard *reshard)
{
    return reshard->coordinator->frontend;
}

static inline void off_loop(Reshard *reshard, ErrandStep *work, ErrandStep *back)
{
    errand_send(&reshard->errand, frontend_of(reshard)->loop, frontend_of(reshard)->statements, work, back);
}

static inline void after(Reshard *reshard, int64_t micros, void (*fire)(Timer *timer))
{
    reshard->timer.fire = fire;
    timer_start(frontend_of(reshard)->loop, &reshard->timer, micros);
}

static inline const CatalogTable *shadow_in(const Reshard *reshard, Edit *edit)
{
    return snapshot_shadow(edit_state(edit), reshard->source.table, edit_arena(edit));
}

/* reshard.c */
void reshard_begin_round(Reshard *reshard);
void reshard_finish(Reshard *reshard);
bool reshard_has_failed(Reshard *reshard); /* if so, it is finishing */

/* Any thread. Fails if the table has been dropped or altered. */
MUST_USE Status reshard_find_table(const Reshard *reshard, const Snapshot *snapshot, const CatalogTable **out,
                                   Error *err);

/* switching.c. After a round that more would not shorten: takes the next step, and then begins a round or
 * finishes. */
void reshard_approach_switch(Reshard *reshard);
