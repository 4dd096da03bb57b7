/* Founding the log, taking a seat in the roster, and refusing to. README.md has the cases. */
#include "fe/catalog/state.h"
#include "fe/ensemble/ensemble_state.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* Long enough for the lease of a process that has just died to run out. */
#define CONTEST_MICROS (3 * MICROS_PER_SECOND * LEASE_SECONDS)
#define JOIN_AFRESH "To join, start with an empty --dir"

/* ---- Credentials ---- */

static void credentials_codec(Codec *codec, void *value)
{
    Credentials *credentials = value;
    codec_u64(codec, &credentials->identity);
    codec_u64(codec, &credentials->cluster);
    codec_u64(codec, &credentials->log);
    frontend_id_codec(codec, &credentials->id);
}

static const char *credentials_path(const FrontendOptions *options, Arena *arena)
{
    return str_format(arena, "%s/ensemble.id", options->directory).data;
}

static uint64_t draw_id(void)
{
    uint64_t number = 0;
    while (getrandom(&number, sizeof number, 0) != sizeof number)
        continue; /* a signal */
    return number | 1;
}

static Status read_credentials(const FrontendOptions *options, Arena *arena, Credentials *out, Error *err)
{
    const char *path = credentials_path(options, arena);
    if (access(path, F_OK) != 0)
        return OK;
    if (options->etcd.endpoints) {
        Str bytes;
        TRY(file_read_whole(path, arena, &bytes, err));
        return value_read(bytes, credentials_codec, UNSEALED, arena, out, err) == OK
                   ? OK
                   : error_context(err, "cannot read %s", path);
    }
    if (!options->etcd.forget)
        return fail(
            err, ERR_INVALID,
            "%s belongs to a replicated frontend, so it needs --etcd. To run it alone from now on, stop "
            "the other frontends for good and give --forget-etcd",
            options->directory);
    log_warning("this frontend leaves etcd, and goes on alone");
    return unlink(path) == 0 ? directory_sync(options->directory, err)
                             : fail_errno(err, "cannot remove %s", path);
}

Status credentials_load(const FrontendOptions *options, Credentials *out, Error *err)
{
    Arena arena = {0};
    *out = (Credentials){.identity = draw_id()};
    Status status = read_credentials(options, &arena, out, err);
    arena_free(&arena);
    return status;
}

static Status credentials_save(Ensemble *ensemble, Credentials credentials, Arena *arena, Error *err)
{
    TRY(file_replace(credentials_path(&ensemble->frontend->options, arena),
                     value_write(credentials_codec, &credentials, UNSEALED, arena), err));
    ensemble->keeper.credentials = credentials;
    return OK;
}

/* ---- The log ---- */

static uint64_t own_cluster(Catalog *catalog)
{
    const Snapshot *snapshot = catalog_snapshot(catalog);
    uint64_t cluster = snapshot_cluster_id(snapshot);
    snapshot_release(snapshot);
    return cluster;
}

/* Of several that try at once, one succeeds; the next survey says which. */
static Status found_log(Ensemble *ensemble, int64_t deadline, Arena *arena, Error *err)
{
    Frontend *frontend = ensemble->frontend;
    Credentials credentials = ensemble->keeper.credentials;
    LogPosition position = catalog_position(frontend->catalog);
    if (credentials.id && (ensemble->started || !frontend->options.etcd.forget))
        return fail(
            err, ERR_INVALID,
            "etcd has no log under %s, where this frontend's was. If it is lost, start the frontend whose "
            "catalog is newest with --forget-etcd; this one's is at version %" PRIu64,
            frontend->options.etcd.prefix, position.version);
    TRY(credentials_save(ensemble, credentials, arena, err));
    Charter charter = {CATALOG_FORMAT, own_cluster(frontend->catalog), draw_id(), (uint64_t)clock_wall(),
                       credentials.identity};
    EtcdTransaction founding = {
        .conditions = {{ETCD_CREATED_AT, KEY_CHARTER, .revision = 0}},
        .then = {
            {ETCD_PUT, KEY_CHARTER, .value = value_write(charter_codec, &charter, frontend->token, arena)},
            {ETCD_PUT, KEY_HEAD, .value = position_value(position, arena)},
            {ETCD_PUT, KEY_FLOOR, .value = position_value(position, arena)}}};
    if (!credentials.id) /* so no earlier leader can be at large */
        founding.then[3] = (EtcdStep){ETCD_PUT, .key = KEY_VACANT};
    EtcdResult result;
    TRY(etcd_transact(ensemble->etcd, &founding, deadline, arena, &result, err));
    if (result.held)
        log_info("founded the log in etcd, at version %" PRIu64 " of the catalog", position.version);
    return OK;
}

static Status check_charter(Ensemble *ensemble, const Charter *charter, Error *err)
{
    Frontend *frontend = ensemble->frontend;
    const Credentials *credentials = &ensemble->keeper.credentials;
    LogPosition position = catalog_position(frontend->catalog);
    if (charter->catalog_format != CATALOG_FORMAT)
        return fail(err, ERR_INVALID,
                    "the log in etcd is of catalog format %" PRIu32 ", and this release writes format %d",
                    charter->catalog_format, CATALOG_FORMAT);
    uint64_t cluster = position.version > 0 ? own_cluster(frontend->catalog) : credentials->cluster;
    if (cluster && cluster != charter->cluster)
        return fail(err, ERR_INVALID,
                    "%s belongs to cluster %" PRIu64 ", but etcd has cluster %" PRIu64
                    " under %s. Give its own --etcd-prefix, or an empty --dir",
                    frontend->options.directory, cluster, charter->cluster, frontend->options.etcd.prefix);
    if (position.version == 0)
        return catalog_join_cluster(frontend->catalog, charter->cluster, err);
    if (!credentials->id && credentials->identity != charter->founder)
        return fail(err, ERR_INVALID,
                    "%s has a lone frontend's catalog, but etcd has this cluster's log already. " JOIN_AFRESH,
                    frontend->options.directory);
    return log_check_history(ensemble, position, err);
}

/* ---- The seat ---- */

static bool same_address(const Colleague *a, const Colleague *b)
{
    return str_equal_fold(a->host, b->host) && a->rpc_port == b->rpc_port;
}

static Status contest(Keeper *keeper, const Colleague *rival, const char *what, Error *err)
{
    int64_t now = clock_monotonic();
    keeper->contested_at = keeper->contested_at ? keeper->contested_at : now;
    return fail(err, now - keeper->contested_at < CONTEST_MICROS ? ERR_UNAVAILABLE : ERR_INVALID,
                "the frontend at %.*s:%u is running with %s", STR_ARG(rival->host), rival->rpc_port, what);
}

/* Its own; or that of an absent frontend at its address, which it replaces; or NULL. */
static Status find_seat(Ensemble *ensemble, const Survey *survey, const Seat **out, Error *err)
{
    Keeper *keeper = &ensemble->keeper;
    const Seat *own = NULL, *replaced = NULL;
    FOR_EACH (seat, survey->seats) {
        bool is_own = seat->identity == keeper->credentials.identity;
        bool is_here = same_address(&seat->colleague, &ensemble->self);
        if (seat->colleague.present && is_own != is_here)
            return contest(keeper, &seat->colleague,
                           is_own ? "a copy of this directory" : "this one's address", err);
        own = is_own ? seat : own;
        replaced = is_here ? seat : replaced;
    }
    if (!own && keeper->credentials.log == survey->charter.log)
        return fail(err, ERR_INVALID,
                    "this frontend was dropped from the cluster, or replaced. " JOIN_AFRESH);
    *out = own ? own : replaced;
    return OK;
}

static Status choose_id(const Ensemble *ensemble, const Survey *survey, const Seat *seat, uint32_t *out,
                        Error *err)
{
    uint32_t id = seat ? seat->colleague.id : ensemble->keeper.credentials.id;
    if (!seat && (!id || survey_seat(survey, id)))
        for (id = 1; survey_seat(survey, id);)
            id++;
    if (id > FRONTENDS_MAX)
        return fail(err, ERR_INVALID, "a cluster has at most %d frontends; drop one that is gone",
                    FRONTENDS_MAX);
    if (ensemble->serves && id != ensemble->self.id)
        return fail(err, ERR_CORRUPT,
                    "another frontend has taken this one's id in a new log; start it again");
    *out = id;
    return OK;
}

static Status claim_seat(Ensemble *ensemble, const Seat *old, Seat seat, int64_t deadline, Arena *arena,
                         Error *err)
{
    Error ignored; /* its last lease has run out, or soon will; ending it frees the lead sooner */
    if (old && old->lease && etcd_revoke(ensemble->etcd, old->lease, deadline, &ignored) == OK)
        log_info("ended the lease that this frontend had before");
    int64_t asked = clock_monotonic(), lease;
    TRY(etcd_grant(ensemble->etcd, LEASE_SECONDS, deadline, &lease, err));
    Str key = numbered_key(KEYS_OF_SEATS, seat.colleague.id, arena);
    EtcdTransaction claiming = {
        .conditions = {{ETCD_MODIFIED_AT, key, .revision = old ? old->modified : 0}},
        .then = {{ETCD_PUT, key, .value = value_write(seat_codec, &seat, ensemble->frontend->token, arena)},
                 {ETCD_PUT, numbered_key(KEYS_OF_PRESENCE, seat.colleague.id, arena),
                  .value = value_write(presence_codec, &(Presence){0}, UNSEALED, arena), .lease = lease}}};
    EtcdResult result;
    if (etcd_transact(ensemble->etcd, &claiming, deadline, arena, &result, err) != OK)
        return err->status = ERR_UNAVAILABLE; /* even the lease may have run out */
    ensemble->keeper.lease = result.held ? lease : 0;
    ensemble->keeper.renewed_at = asked;
    return OK;
}

static Status join(Ensemble *ensemble, Survey *survey, int64_t deadline, Error *err)
{
    Keeper *keeper = &ensemble->keeper;
    const Charter *charter = &survey->charter;
    TRY(check_charter(ensemble, charter, err));
    const Seat *old;
    TRY(find_seat(ensemble, survey, &old, err));
    keeper->contested_at = 0;
    Seat seat = {.colleague = ensemble->self, .identity = keeper->credentials.identity};
    TRY(choose_id(ensemble, survey, old, &seat.colleague.id, err));
    if (!keeper->credentials.id) /* so that a crash cannot orphan the seat */
        TRY(credentials_save(ensemble, keeper->credentials, &survey->arena, err));
    TRY(claim_seat(ensemble, old, seat, deadline, &survey->arena, err));
    if (!keeper->lease)
        return OK; /* another frontend was quicker */
    if (!ensemble->serves) {
        ensemble->self.id = seat.colleague.id;
        ensemble->cluster_id = charter->cluster;
        ensemble->follower.newcomer = survey->head.version > 0;
    }
    ensemble->log_id = charter->log;
    if (keeper->credentials.log == charter->log)
        return OK;
    log_info("joined cluster %" PRIu64 " as frontend %" PRIu32, charter->cluster, seat.colleague.id);
    return credentials_save(ensemble,
                            (Credentials){seat.identity, charter->cluster, charter->log, seat.colleague.id},
                            &survey->arena, err);
}

static Status survey_and_join(Ensemble *ensemble, Survey *survey, int64_t deadline, Error *err)
{
    while (!ensemble->keeper.lease) {
        arena_free(&survey->arena);
        TRY(survey_take(ensemble->etcd, ensemble->frontend->token, deadline, survey, err));
        TRY(survey->founded ? join(ensemble, survey, deadline, err)
                            : found_log(ensemble, deadline, &survey->arena, err));
    }
    return OK;
}

Status take_seat(Ensemble *ensemble, int64_t deadline, Error *err)
{
    Survey survey = {0};
    Status status = survey_and_join(ensemble, &survey, deadline, err);
    arena_free(&survey.arena);
    return status;
}

Status ensemble_drop(Ensemble *ensemble, uint32_t id, Error *err)
{
    TRY(ensemble_check_quorum(ensemble, err));
    Arena arena = {0};
    EtcdTransaction dropping = {
        .conditions = {{ETCD_CREATED_AT, numbered_key(KEYS_OF_PRESENCE, id, &arena), .revision = 0}},
        .then = {{ETCD_DELETE, .key = numbered_key(KEYS_OF_SEATS, id, &arena)}}};
    EtcdResult result;
    Status status =
        etcd_transact(ensemble->etcd, &dropping, clock_monotonic() + LEASE_SECONDS * MICROS_PER_SECOND,
                      &arena, &result, err);
    arena_free(&arena);
    TRY(status);
    chore_wake(ensemble, CHORE_KEEP);
    return result.held ? OK : fail(err, ERR_INVALID, "That frontend is running; stop it before dropping it");
}
