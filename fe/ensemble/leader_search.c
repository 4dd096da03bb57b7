#include "fe/ensemble/leader_search.h"
#include "fe/ensemble/leadership.h"
#include "sql/base/clock.h"

enum { PATIENCE_SECONDS = 5 };

#define POLL_MICROS (25 * MICROS_PER_MILLI)
#define LINGER_MICROS (200 * MICROS_PER_MILLI)

static Status check_hope(const LeaderSearch *search, Error *err)
{
    if (loop_is_stopping(search->frontend->loop))
        return fail(err, ERR_SHUTDOWN, "Server shutdown in progress");
    TRY(ensemble_check_quorum(search->frontend->ensemble, err));
    if (clock_monotonic() < search->deadline)
        return OK;
    return fail(err, ERR_NOT_LEADER,
                "Nothing was changed: no leading frontend could be reached for %d seconds", PATIENCE_SECONDS);
}

static void look(Timer *poll)
{
    LeaderSearch *search = CONTAINER_OF(poll, LeaderSearch, poll);
    Frontend *frontend = search->frontend;
    Channel *channel = colleagues_channel(frontend->colleagues, ensemble_leader(frontend->ensemble));
    if (leadership_is_ready(frontend->leadership))
        search->ended(search, NULL, NULL);
    else if (channel)
        search->ended(search, channel, NULL);
    else
        leader_search_resume(search);
}

void leader_search_start(LeaderSearch *search)
{
    search->deadline = clock_monotonic() + PATIENCE_SECONDS * MICROS_PER_SECOND;
    search->poll.fire = look;
    look(&search->poll);
}

void leader_search_resume(LeaderSearch *search)
{
    Error err;
    if (check_hope(search, &err) == OK)
        timer_start(search->frontend->loop, &search->poll, POLL_MICROS);
    else
        search->ended(search, NULL, &err);
}

void leader_search_stop(LeaderSearch *search)
{
    timer_stop(search->frontend->loop, &search->poll);
}

static void do_nothing(Timer *timer)
{
    (void)timer;
}

static bool has_fired(void *timer)
{
    return !timer_is_running(timer);
}

void leader_linger(Loop *loop)
{
    Timer timer = {.fire = do_nothing};
    timer_start(loop, &timer, LINGER_MICROS);
    loop_run_until(loop, has_fired, &timer);
}
