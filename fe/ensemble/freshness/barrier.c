#include "fe/ensemble/freshness/barrier.h"
#include "fe/catalog/catalog.h"
#include "fe/ensemble/colleagues/standing.h"
#include "sql/base/clock.h"

/* Readers wait out an election in etcd. Once that long has not helped, each waits only briefly. */
#define PATIENCE_MICROS (3 * MICROS_PER_SECOND)
#define BRIEF_MICROS (100 * MICROS_PER_MILLI)

#define SLOW_ETCD_MICROS (50 * MICROS_PER_MILLI) /* after which the colleagues are asked too */
#define TICK_MICROS (20 * MICROS_PER_MILLI)      /* also the pause after a probe has failed */

#define VERSION_UNKNOWN UINT64_MAX

void barrier_remove(Barrier *barrier, Reader *reader)
{
    TAILQ_REMOVE(&barrier->readers, reader, link);
    reader->waiting = false;
}

static void note_current(Barrier *barrier)
{
    barrier->stuck_since = 0;
    barrier->has_opened = true;
}

static void conclude_probe(Barrier *barrier, Probe *probe, uint64_t version, const Error *error)
{
    probe->away = false;
    probe->since = clock_monotonic();
    probe->error = error ? *error : NO_ERROR;
    if (!error && catalog_version(barrier->frontend->catalog) >= version)
        note_current(barrier);
    for (Reader *reader = TAILQ_FIRST(&barrier->readers); !error && reader && reader->number <= probe->covers;
         reader = TAILQ_NEXT(reader, link))
        reader->version = MIN(reader->version, version);
    barrier_review(barrier);
}

static void on_etcd_answered(void *owner, uint64_t version, const Error *error)
{
    Barrier *barrier = owner;
    conclude_probe(barrier, &barrier->etcd, version, error);
}

/* Whichever frontend acknowledged a commit has it. One that this frontend has not heard of got its catalog
 * from one that knew of it, so it shows in some roster. */
static Status find_latest(Frontend *frontend, Answers answers, Arena *arena, uint64_t *version, Error *err)
{
    Ids asked = {0};
    LIST_PUSH(arena, &asked, ensemble_own_id(frontend->ensemble));
    FOR_EACH (answer, answers)
        LIST_PUSH(arena, &asked, answer->from.id);
    for (size_t i = 0; i <= answers.count; i++) {
        Standing standing = {0};
        if (i < answers.count)
            TRY(standing_read(&answers.items[i], arena, &standing, err));
        else
            standing = standing_own(frontend, arena);
        if (!standing.caught_up)
            return fail(err, ERR_UNAVAILABLE, "a frontend has not caught up since it started");
        FOR_EACH (id, standing.roster)
            if (!ids_contain(asked, *id))
                return fail(err, ERR_UNAVAILABLE,
                            "the frontends differ on who they are, as one has just joined or been dropped");
        *version = MAX(*version, standing.version);
    }
    return OK;
}

static void on_polled(void *owner, Answers answers)
{
    Barrier *barrier = owner;
    Arena arena = {0};
    uint64_t version = 0;
    Error err;
    Status status = find_latest(barrier->frontend, answers, &arena, &version, &err);
    arena_free(&arena);
    conclude_probe(barrier, &barrier->poll, version, status == OK ? NULL : &err);
}

static bool send_probe(const Barrier *barrier, Probe *probe, int64_t now)
{
    if (probe->away || (probe->error.status != OK && now < probe->since + TICK_MICROS))
        return false;
    probe->away = true;
    probe->since = now;
    probe->covers = barrier->counts.waited;
    return true;
}

static void ask_for_version(Barrier *barrier, int64_t now)
{
    const Probe *etcd = &barrier->etcd;
    if (send_probe(barrier, &barrier->etcd, now))
        ensemble_ask_latest_version(barrier->frontend->ensemble, on_etcd_answered, barrier);
    bool doubts_etcd = etcd->error.status != OK || now >= etcd->since + SLOW_ETCD_MICROS;
    if (doubts_etcd && send_probe(barrier, &barrier->poll, now))
        canvass(barrier->frontend, STANDING_QUESTION, on_polled, barrier);
}

static void refuse(Barrier *barrier, Reader *reader, uint64_t version)
{
    const Error *poll = &barrier->poll.error;
    Error doubt;
    if (reader->version == VERSION_UNKNOWN)
        error_set(&doubt, ERR_INVALID, "it reaches no etcd quorum, and %.200s",
                  poll->status != OK ? poll->message : "not every other frontend answers");
    else
        error_set(&doubt, ERR_INVALID,
                  "it has version %" PRIu64 ", and etcd has not sent it version %" PRIu64, version,
                  reader->version);
    error_context(&doubt, "This frontend cannot be sure that its catalog is current");
    barrier->counts.refused++;
    reader->done(reader, &doubt);
}

void barrier_review(Barrier *barrier)
{
    Frontend *frontend = barrier->frontend;
    uint64_t last = barrier->counts.waited; /* a `done` may add readers, for whom this look is too early */
    bool holds = freshness_holds(frontend->freshness);
    uint64_t version = catalog_version(frontend->catalog);
    int64_t now = clock_monotonic();
    if (holds)
        note_current(barrier);
    for (Reader *reader; (reader = TAILQ_FIRST(&barrier->readers)) && reader->number <= last;) {
        bool passes = holds || reader->version <= version;
        if (!passes && now < reader->deadline)
            break;
        barrier_remove(barrier, reader);
        if (passes) {
            note_current(barrier);
            reader->done(reader, NULL);
        } else {
            refuse(barrier, reader, version);
        }
    }
    if (TAILQ_EMPTY(&barrier->readers))
        return;
    if (TAILQ_LAST(&barrier->readers, ReaderList)->version == VERSION_UNKNOWN)
        ask_for_version(barrier, now);
    timer_start(frontend->loop, &barrier->tick, TICK_MICROS);
}

static void on_tick(Timer *timer)
{
    barrier_review(CONTAINER_OF(timer, Barrier, tick));
}

void barrier_add(Barrier *barrier, Reader *reader)
{
    int64_t now = clock_monotonic();
    if (!barrier->stuck_since)
        barrier->stuck_since = now;
    reader->waiting = true;
    reader->number = ++barrier->counts.waited;
    reader->version = VERSION_UNKNOWN;
    reader->deadline = MAX(barrier->stuck_since + PATIENCE_MICROS, now + BRIEF_MICROS);
    TAILQ_INSERT_TAIL(&barrier->readers, reader, link);
    ask_for_version(barrier, now);
    if (!timer_is_running(&barrier->tick))
        timer_start(barrier->frontend->loop, &barrier->tick, TICK_MICROS);
}

void barrier_init(Barrier *barrier, Frontend *frontend)
{
    *barrier = (Barrier){.frontend = frontend, .tick.fire = on_tick};
    TAILQ_INIT(&barrier->readers);
}

static bool is_idle(void *context)
{
    const Barrier *barrier = context;
    return TAILQ_EMPTY(&barrier->readers) && !barrier->poll.away;
}

void barrier_stop(Barrier *barrier)
{
    loop_run_until(barrier->frontend->loop, is_idle, barrier);
    timer_stop(barrier->frontend->loop, &barrier->tick);
}
