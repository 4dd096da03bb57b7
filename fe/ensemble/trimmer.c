/* Once a second: sync the catalog and, on the leader, delete the log that nobody needs any more. */
#include "fe/ensemble/ensemble_state.h"
#include "sql/base/log.h"

#define TRIM_MICROS MICROS_PER_SECOND
#define KEPT_BYTES (16 * MIB)

/* A frontend that is this many times further behind than what is kept anyway is not waited for. */
enum { HOPELESS_VERSIONS_FACTOR = 100, HOPELESS_BYTES_FACTOR = 16 };

static bool is_apart(LogPosition from, LogPosition to, uint64_t versions, uint64_t bytes)
{
    return to.version >= from.version + versions || to.volume >= from.volume + bytes;
}

/* The goal, or as near as the present frontends allow. */
static LogPosition choose_floor(const Survey *survey, LogPosition goal, uint64_t kept_versions)
{
    FOR_EACH (seat, survey->seats) {
        /* One that is below the floor is taking a copy, which will be no older than that. */
        LogPosition durable = seat->presence.durable;
        LogPosition needed = durable.version < survey->floor.version ? survey->floor : durable;
        if (seat->colleague.present && needed.version < goal.version &&
            !is_apart(needed, survey->head, kept_versions * HOPELESS_VERSIONS_FACTOR,
                      KEPT_BYTES * HOPELESS_BYTES_FACTOR))
            goal = needed;
    }
    return goal;
}

/* etcd frees what was deleted only when it is compacted. That trails by one trim, to spare watches. */
static Status raise_floor(Ensemble *ensemble, LogPosition from, LogPosition to, Arena *arena, Error *err)
{
    EtcdTransaction trimming = {
        .conditions = {{ETCD_CREATED_AT, KEY_LEADER, .revision = ensemble->leader_key},
                       {ETCD_HOLDS, KEY_FLOOR, .value = position_value(from, arena)}},
        .then = {{ETCD_PUT, KEY_FLOOR, .value = position_value(to, arena)},
                 {ETCD_DELETE, STR(KEYS_OF_LOG), .end = numbered_key(KEYS_OF_LOG, to.version, arena)},
                 {ETCD_DELETE, STR(KEYS_OF_PARTS), .end = numbered_key(KEYS_OF_PARTS, to.version, arena)}}};
    int64_t deadline = clock_monotonic() + LOG_CALL_MICROS, earlier = ensemble->trimmer.trimmed_at;
    EtcdResult result;
    TRY(etcd_transact(ensemble->etcd, &trimming, deadline, arena, &result, err));
    if (!result.held)
        return OK;
    ensemble->trimmer.trimmed_at = result.revision;
    return earlier ? etcd_compact(ensemble->etcd, earlier, deadline, err) : OK;
}

static Status tend(Ensemble *ensemble, Arena *arena, Error *err)
{
    Trimmer *trimmer = &ensemble->trimmer;
    Catalog *catalog = ensemble->frontend->catalog;
    uint64_t kept_versions = ensemble->frontend->options.etcd.log_versions;
    LogPosition durable = ensemble->durable;
    if (!log_position_equal(durable, catalog_position(catalog)))
        TRY(catalog_sync(catalog, &durable, err));
    if (is_apart(trimmer->mark, durable, kept_versions, KEPT_BYTES)) {
        trimmer->goal = trimmer->mark;
        trimmer->mark = durable;
    }
    pthread_mutex_lock(&ensemble->lock);
    ensemble->durable = durable;
    LogPosition floor = ensemble->survey.floor,
                next = choose_floor(&ensemble->survey, trimmer->goal, kept_versions);
    pthread_mutex_unlock(&ensemble->lock);
    return ensemble_leads(ensemble) && next.version > floor.version
               ? raise_floor(ensemble, floor, next, arena, err)
               : OK;
}

int64_t trim_log(Ensemble *ensemble)
{
    Arena arena = {0};
    Error err;
    if (tend(ensemble, &arena, &err) != OK && err.status != ERR_UNAVAILABLE && !ensemble->trimmer.warned) {
        log_warning("cannot keep etcd small: %s", err.message);
        ensemble->trimmer.warned = true;
    }
    arena_free(&arena);
    return TRIM_MICROS;
}
