#include "fe/ensemble/leadership.h"
#include "fe/ensemble/duties.h"
#include "proto/rpc/errand.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include <stdlib.h>

#define STOP_POLL_MICROS (2 * MICROS_PER_MILLI)

/* One that cannot take up the duties would be the first to see the lead vacant, and so win it for ever. */
#define STAND_BACK_MICROS (500 * MICROS_PER_MILLI)

/* Each is followed by the next, and a promotion may also be cut short. */
typedef enum { ROLE_FOLLOWING, ROLE_PROMOTING, ROLE_LEADING, ROLE_DEMOTING } Role;

struct Leadership {
    Frontend *frontend;
    _Atomic Role role;
    size_t begun; /* the duties before this one are to be stopped */
    bool stopping;
    EnsembleWatcher watcher, *watchers;
    Timer poll;
    Errand preparation;
    Error failure; /* of this promotion */
};

const Error LEAD_LOST = {ERR_NOT_LEADER, "The frontend has lost the lead, and the write was not committed"};

bool leadership_is_ready(const Leadership *leadership)
{
    return leadership->role == ROLE_LEADING && ensemble_leads(leadership->frontend->ensemble);
}

Status leadership_check(const Leadership *leadership, Error *err)
{
    if (leadership_is_ready(leadership))
        return OK;
    TRY(ensemble_check_quorum(leadership->frontend->ensemble, err));
    return fail(err, ERR_NOT_LEADER, "This frontend is not the leader, and the write was not begun");
}

bool leadership_may_delete(const Leadership *leadership)
{
    return leadership_is_ready(leadership) &&
           clock_monotonic() < ensemble_sole_until(leadership->frontend->ensemble);
}

void leadership_watch(Leadership *leadership, EnsembleWatcher *watcher)
{
    watchers_add(&leadership->watchers, watcher);
}

static void take_role(Leadership *leadership, Role role)
{
    leadership->role = role;
    watchers_tell(leadership->watchers);
}

/* ---- Demotion ---- */

/* It campaigns only once all is still, so that nothing begun in one term is committed in another. */
static void stop_duties(Timer *poll)
{
    Leadership *leadership = CONTAINER_OF(poll, Leadership, poll);
    Frontend *frontend = leadership->frontend;
    for (; leadership->begun > 0; leadership->begun--) {
        const Duty *duty = &DUTIES[leadership->begun - 1];
        if (duty->stop && !duty->stop(frontend)) {
            timer_start(frontend->loop, poll, STOP_POLL_MICROS);
            return;
        }
    }
    take_role(leadership, ROLE_FOLLOWING);
    if (!frontend->ensemble || leadership->stopping)
        return;
    log_info("this frontend has given up the leader's duties");
    ensemble_campaign(frontend->ensemble);
}

static void demote(Leadership *leadership, int64_t delay)
{
    take_role(leadership, ROLE_DEMOTING);
    timer_start(leadership->frontend->loop, &leadership->poll, delay);
}

/* ---- Promotion ---- */

static bool should_lead(const Leadership *leadership)
{
    return !leadership->stopping && ensemble_leads(leadership->frontend->ensemble);
}

static void prepare_duty(Errand *errand)
{
    Leadership *leadership = CONTAINER_OF(errand, Leadership, preparation);
    const Duty *duty = &DUTIES[leadership->begun - 1];
    leadership->failure.status =
        duty->prepare ? duty->prepare(leadership->frontend, &leadership->failure) : OK;
}

static ErrandStep start_duty;

static void begin_next_duty(Leadership *leadership)
{
    Frontend *frontend = leadership->frontend;
    if (!should_lead(leadership)) {
        demote(leadership, 0);
    } else if (leadership->begun < DUTY_COUNT) {
        leadership->begun++;
        errand_send(&leadership->preparation, frontend->loop, frontend->statements, prepare_duty, start_duty);
    } else {
        if (frontend->ensemble)
            log_info("this frontend has taken up the leader's duties");
        take_role(leadership, ROLE_LEADING);
    }
}

static void start_duty(Errand *errand)
{
    Leadership *leadership = CONTAINER_OF(errand, Leadership, preparation);
    Frontend *frontend = leadership->frontend;
    const Duty *duty = &DUTIES[leadership->begun - 1];
    if (leadership->failure.status == OK) {
        if (duty->start)
            duty->start(frontend);
        begin_next_duty(leadership);
        return;
    }
    if (frontend->ensemble) {
        log_warning("this frontend cannot take up the leader's duties: %s", leadership->failure.message);
        ensemble_resign(frontend->ensemble);
    }
    demote(leadership, frontend->ensemble ? STAND_BACK_MICROS : 0);
}

static void follow_ensemble(EnsembleWatcher *watcher)
{
    Leadership *leadership = CONTAINER_OF(watcher, Leadership, watcher);
    if (leadership->role == ROLE_LEADING && !should_lead(leadership)) {
        demote(leadership, 0);
    } else if (leadership->role == ROLE_FOLLOWING && should_lead(leadership)) {
        leadership->role = ROLE_PROMOTING;
        begin_next_duty(leadership);
    } else if (leadership->role == ROLE_FOLLOWING && !leadership->stopping) {
        ensemble_campaign(leadership->frontend->ensemble); /* a term may have come and gone unseen */
    }
}

/* ---- Its life ---- */

static bool is_settled(void *context)
{
    const Leadership *leadership = context;
    return leadership->role == ROLE_FOLLOWING || leadership->role == ROLE_LEADING;
}

Status leadership_start(Frontend *frontend, Error *err)
{
    Leadership *leadership = frontend->leadership = heap_new(sizeof *leadership);
    *leadership =
        (Leadership){.frontend = frontend, .watcher.changed = follow_ensemble, .poll.fire = stop_duties};
    if (frontend->ensemble) {
        ensemble_watch(frontend->ensemble, &leadership->watcher);
        ensemble_campaign(frontend->ensemble);
        return OK;
    }
    follow_ensemble(&leadership->watcher);
    loop_run_until(frontend->loop, is_settled, leadership);
    *err = leadership->failure;
    return err->status;
}

void leadership_stop(Leadership *leadership)
{
    if (!leadership)
        return;
    leadership->stopping = true;
    ensemble_unwatch(leadership->frontend->ensemble, &leadership->watcher);
    follow_ensemble(&leadership->watcher);
    loop_run_until(leadership->frontend->loop, is_settled, leadership);
}

void leadership_free(Leadership *leadership)
{
    free(leadership);
}
