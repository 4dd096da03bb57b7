/* Several times a second: survey etcd, renew the lease, and take, keep or give up the lead. */
#include "fe/ensemble/ensemble_state.h"
#include "sql/base/log.h"

/* A leader trusts its key for the first from the start of a survey, and a successor waits for the second. The
 * difference is for clocks that run at different rates. */
#define TRUST_MICROS (950 * MICROS_PER_MILLI)
#define SUCCESSION_MICROS MICROS_PER_SECOND

#define RENEWAL_MICROS (350 * MICROS_PER_MILLI)
#define ROUND_MICROS MICROS_PER_SECOND
#define JOINING_MICROS (3 * MICROS_PER_SECOND) /* a round that begins by taking a seat */
#define STALL_MICROS (5 * MICROS_PER_SECOND)   /* of one call to the catalog's disk */
#define FAREWELL_MICROS (500 * MICROS_PER_MILLI)

/* One is not enough: a process that was frozen finds its deadline past, however well etcd is. */
enum { FAILURES_TO_CUT_OFF = 2 };

/* ---- Terms ---- */

void ensemble_campaign(Ensemble *ensemble)
{
    if (ensemble && !atomic_exchange(&ensemble->willing, true))
        chore_wake(ensemble, CHORE_KEEP);
}

void ensemble_resign(Ensemble *ensemble)
{
    if (!ensemble)
        return;
    pthread_mutex_lock(&ensemble->lock);
    bool led = ensemble->epoch != 0;
    ensemble->sole_until = 0;
    ensemble->willing = ensemble->willing && !led;
    ensemble->epoch = 0;
    pthread_mutex_unlock(&ensemble->lock);
    if (!led)
        return;
    log_info("this frontend no longer leads");
    chore_wake(ensemble, CHORE_KEEP);
    chore_wake(ensemble, CHORE_FOLLOW);
    ensemble_notify(ensemble);
}

static void begin_term(Ensemble *ensemble, const Survey *survey)
{
    ensemble->keeper.has_led = true;
    ensemble->leader_key = survey->leader_key;
    ensemble->epoch = survey->charter.first_epoch + (uint64_t)survey->leader_key;
    log_info("this frontend leads, from version %" PRIu64 " of the catalog", survey->head.version);
    chore_interrupt(ensemble, CHORE_FOLLOW);
}

static void extend_term(Ensemble *ensemble, int64_t surveyed_at)
{
    pthread_mutex_lock(&ensemble->lock);
    if (ensemble->epoch)
        ensemble->sole_until = surveyed_at + TRUST_MICROS;
    pthread_mutex_unlock(&ensemble->lock);
}

/* One round: a survey, and what is done about it. */
typedef struct {
    Ensemble *ensemble;
    int64_t began, deadline;
    LogPosition own; /* before the survey, and so never past an honest head */
    bool disk_hangs;
    Survey survey;
    int64_t rest; /* until the next */
} Round;

static Status transact(Round *round, const EtcdTransaction *transaction, EtcdResult *result, Error *err)
{
    return etcd_transact(round->ensemble->etcd, transaction, round->deadline, &round->survey.arena, result,
                         err);
}

/* A reserved frontend keeps the leader's work out of its process if it can. One whose disk hangs yields to
 * any. */
static bool should_give_way(const Round *round)
{
    const Colleague *self = &round->ensemble->self;
    FOR_EACH (seat, round->survey.seats) {
        bool is_freer = self->reserved_for.count > 0 && seat->colleague.reserved_for.count == 0;
        if (seat->presence.follows && seat->colleague.id != self->id && (is_freer || round->disk_hangs))
            return true;
    }
    return false;
}

/* Published too, since a leader reads its own catalog without asking. */
static bool has_whole_log(const Round *round)
{
    return log_position_equal(round->own, round->survey.head) &&
           catalog_version(round->ensemble->frontend->catalog) == round->own.version;
}

/* It runs only with the whole log, so a winner has nothing to catch up on. */
static Status run_for_leader(Round *round, Error *err)
{
    Ensemble *ensemble = round->ensemble;
    Keeper *keeper = &ensemble->keeper;
    Arena *arena = &round->survey.arena;
    EtcdTransaction running = {
        .conditions = {{ETCD_CREATED_AT, KEY_LEADER, .revision = 0},
                       {ETCD_MODIFIED_AT, KEY_VACANT, .revision = round->survey.vacated},
                       {ETCD_HOLDS, KEY_HEAD, .value = position_value(round->own, arena)}},
        .then = {{ETCD_PUT, KEY_LEADER,
                  .value = value_write(frontend_id_codec, &ensemble->self.id, UNSEALED, arena),
                  .lease = keeper->lease},
                 {ETCD_DELETE, .key = KEY_VACANT}}};
    EtcdResult result;
    TRY(transact(round, &running, &result, err));
    if (result.held && round->survey.vacated) {
        keeper->leader_key = result.revision;
        keeper->may_lead_at = 0;
        keeper->has_led = false;
    }
    round->rest = 0;
    return OK;
}

static EtcdTransaction abdication(int64_t leader_key)
{
    return (EtcdTransaction){.conditions = {{ETCD_CREATED_AT, KEY_LEADER, .revision = leader_key}},
                             .then = {{ETCD_DELETE, .key = KEY_LEADER}}};
}

/* A key serves for one term. Deleting it also settles any append of that term that is still on its way. */
static Status hold_key(Round *round, Error *err)
{
    Ensemble *ensemble = round->ensemble;
    Keeper *keeper = &ensemble->keeper;
    int64_t now = clock_monotonic();
    if (keeper->leader_key != round->survey.leader_key) {
        ensemble_resign(ensemble);
        keeper->leader_key = round->survey.leader_key;
        keeper->may_lead_at = now + SUCCESSION_MICROS;
        keeper->has_led = false;
    }
    if (should_give_way(round) || (keeper->has_led ? !ensemble_leads(ensemble) : !ensemble->willing)) {
        ensemble_resign(ensemble);
        EtcdTransaction leaving = abdication(keeper->leader_key);
        round->rest = 0;
        return transact(round, &leaving, &(EtcdResult){0}, err);
    }
    if (now < keeper->may_lead_at)
        round->rest = MIN(round->rest, keeper->may_lead_at - now);
    else if (!keeper->has_led && !ensemble->cut_off)
        begin_term(ensemble, &round->survey);
    extend_term(ensemble, round->began);
    return OK;
}

static Status elect(Round *round, Error *err)
{
    Ensemble *ensemble = round->ensemble;
    if (round->survey.leader_lease == ensemble->keeper.lease)
        return hold_key(round, err);
    ensemble_resign(ensemble);
    bool may_run = ensemble->willing && has_whole_log(round) && !should_give_way(round);
    return !round->survey.leader_key && may_run ? run_for_leader(round, err) : OK;
}

/* ---- The seat ---- */

static bool is_seated(const Round *round)
{
    Ensemble *ensemble = round->ensemble;
    const Survey *survey = &round->survey;
    const Seat *seat = survey_seat(survey, ensemble->self.id);
    bool on_the_log =
        round->own.version < survey->head.version || log_position_equal(round->own, survey->head);
    return seat && seat->lease == ensemble->keeper.lease && survey->charter.log == ensemble->log_id &&
           on_the_log && !atomic_exchange(&ensemble->follower.doubts, false);
}

static Status renew_lease(Round *round, Error *err)
{
    Keeper *keeper = &round->ensemble->keeper;
    if (round->began - keeper->renewed_at < RENEWAL_MICROS)
        return OK;
    bool alive; /* if not, the next survey shows it */
    TRY(etcd_renew(round->ensemble->etcd, keeper->lease, round->deadline, &alive, err));
    keeper->renewed_at = round->began;
    return OK;
}

static Status report_presence(Round *round, Error *err)
{
    Ensemble *ensemble = round->ensemble;
    Arena *arena = &round->survey.arena;
    pthread_mutex_lock(&ensemble->lock);
    Presence now = {ensemble->durable, ensemble->follower.follows && !round->disk_hangs};
    pthread_mutex_unlock(&ensemble->lock);
    const Presence *said = &survey_seat(&round->survey, ensemble->self.id)->presence;
    if (log_position_equal(said->durable, now.durable) && said->follows == now.follows)
        return OK;
    EtcdTransaction reporting = {.then = {{ETCD_PUT, numbered_key(KEYS_OF_PRESENCE, ensemble->self.id, arena),
                                           .value = value_write(presence_codec, &now, UNSEALED, arena),
                                           .lease = ensemble->keeper.lease}}};
    return transact(round, &reporting, &(EtcdResult){0}, err);
}

/* A watch that has brought nothing for a whole round, though there was something to bring, is begun again. */
static void notice_stall(const Round *round)
{
    Ensemble *ensemble = round->ensemble;
    bool behind = round->own.version < round->survey.head.version;
    if (behind && ensemble->keeper.stalled_version == round->own.version + 1 && ensemble->follower.listening)
        chore_interrupt(ensemble, CHORE_FOLLOW);
    ensemble->keeper.stalled_version = behind ? round->own.version + 1 : 0;
}

static void notice_disk(Round *round)
{
    Keeper *keeper = &round->ensemble->keeper;
    round->disk_hangs = catalog_stalled_micros(round->ensemble->frontend->catalog) > STALL_MICROS;
    if (round->disk_hangs && !keeper->disk_hung)
        log_warning("the catalog's disk hangs, so this frontend leaves the lead to any other");
    keeper->disk_hung = round->disk_hangs;
}

/* Leaves the round with the survey before, to free. */
static void share_survey(Round *round)
{
    Ensemble *ensemble = round->ensemble;
    pthread_mutex_lock(&ensemble->lock);
    Survey before = ensemble->survey;
    ensemble->survey = round->survey;
    ensemble->leader = round->survey.leader;
    pthread_mutex_unlock(&ensemble->lock);
    round->survey = before;
}

static Status play_round(Round *round, Error *err)
{
    Ensemble *ensemble = round->ensemble;
    if (!ensemble->keeper.lease)
        TRY(take_seat(ensemble, round->deadline, err));
    round->own = catalog_position(ensemble->frontend->catalog);
    TRY(survey_take(ensemble->etcd, ensemble->frontend->token, round->deadline, &round->survey, err));
    if (!is_seated(round)) {
        ensemble_resign(ensemble);
        ensemble->keeper.lease = 0;
        ensemble->keeper.leader_key = 0; /* a new log may give its revision again */
        ensemble->keeper.has_led = false;
        round->rest = 0;
        return OK;
    }
    notice_stall(round);
    notice_disk(round);
    TRY(elect(round, err));
    TRY(renew_lease(round, err));
    TRY(report_presence(round, err));
    share_survey(round);
    return OK;
}

/* ---- Trouble ---- */

static void note_success(Ensemble *ensemble)
{
    ensemble->keeper.failures = 0;
    ensemble->started = ensemble->serves = true;
    if (!ensemble->cut_off)
        return;
    log_info("etcd answers");
    pthread_mutex_lock(&ensemble->lock);
    ensemble->trouble = NO_ERROR;
    ensemble->cut_off = false;
    pthread_mutex_unlock(&ensemble->lock);
    chore_interrupt(ensemble, CHORE_FOLLOW); /* it may be waiting for an answer that was lost */
}

/* One that has joined before knows who it is, so it can open its ports and say what is wrong. The read gate
 * keeps its catalog from being believed. */
static void serve_unseated(Ensemble *ensemble)
{
    const Credentials *credentials = &ensemble->keeper.credentials;
    const Frontend *frontend = ensemble->frontend;
    if (ensemble->serves || !credentials->id || ensemble->keeper.contested_at ||
        frontend->options.etcd.forget || catalog_version(frontend->catalog) == 0)
        return;
    ensemble->self.id = credentials->id;
    ensemble->cluster_id = credentials->cluster;
    ensemble->log_id = credentials->log;
    ensemble->serves = true;
}

/* A running frontend outlasts any refusal, and serves reads, unless its catalog is not the cluster's. */
static void note_failure(Ensemble *ensemble, Error *err)
{
    bool passing = err->status == ERR_UNAVAILABLE;
    bool fatal = ensemble->started ? err->status == ERR_CORRUPT : !passing;
    if (!fatal && ++ensemble->keeper.failures < FAILURES_TO_CUT_OFF)
        return;
    pthread_mutex_lock(&ensemble->lock);
    if (fatal)
        ensemble->verdict = *err;
    else
        serve_unseated(ensemble);
    if (!ensemble->serves)
        error_context(err, "waiting for etcd");
    else
        error_context(err, passing ? "No write is possible while etcd has no quorum or cannot be reached"
                                   : "No write is possible while etcd cannot be used");
    bool is_news = ensemble->trouble.status != err->status;
    ensemble->trouble = *err;
    ensemble->cut_off = true;
    ensemble->leader = 0;
    pthread_mutex_unlock(&ensemble->lock);
    ensemble_resign(ensemble);
    if (is_news && !fatal)
        log_warning("%s", err->message);
}

int64_t keep_seat(Ensemble *ensemble)
{
    Error err;
    if (ensemble_verdict(ensemble, &err) != OK)
        return TICK_MICROS;
    Round round = {.ensemble = ensemble, .began = clock_monotonic(), .rest = TICK_MICROS};
    round.deadline = round.began + (ensemble->keeper.lease ? ROUND_MICROS : JOINING_MICROS);
    if (play_round(&round, &err) != OK && !ensemble->stopping) {
        note_failure(ensemble, &err);
        round.rest = ensemble->cut_off ? TICK_MICROS : 0;
    } else if (ensemble->keeper.lease && !ensemble->stopping) {
        note_success(ensemble);
    }
    arena_free(&round.survey.arena);
    ensemble_notify(ensemble);
    return round.rest;
}

/* The read leases that it gave have been recalled by now, so its successor need not wait. */
void leave_seat(Ensemble *ensemble)
{
    const Keeper *keeper = &ensemble->keeper;
    ensemble_resign(ensemble);
    if (!keeper->lease || ensemble->cut_off)
        return;
    int64_t deadline = clock_monotonic() + FAREWELL_MICROS;
    EtcdTransaction leaving = abdication(keeper->leader_key);
    leaving.then[1] = (EtcdStep){ETCD_PUT, .key = KEY_VACANT};
    Arena arena = {0};
    Error err;
    if ((keeper->has_led &&
         etcd_transact(ensemble->etcd, &leaving, deadline, &arena, &(EtcdResult){0}, &err) != OK) ||
        etcd_revoke(ensemble->etcd, keeper->lease, deadline, &err) != OK)
        log_warning("its lease is left to run out: %s", err.message);
    arena_free(&arena);
}
