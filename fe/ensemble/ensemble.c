#include "fe/ensemble/ensemble.h"

Roster ensemble_roster(Ensemble *ensemble, Arena *arena)
{
    (void)ensemble, (void)arena;
    return (Roster){0};
}

uint32_t ensemble_own_id(const Ensemble *ensemble)
{
    (void)ensemble;
    return 0;
}

uint64_t ensemble_cluster_id(const Ensemble *ensemble)
{
    (void)ensemble;
    return 0;
}

Status ensemble_drop(Ensemble *ensemble, uint32_t id, Error *err)
{
    (void)ensemble, (void)id;
    return fail(err, ERR_INVALID, "This frontend runs alone");
}

uint32_t ensemble_leader(const Ensemble *ensemble)
{
    (void)ensemble;
    return 0;
}

bool ensemble_leads(const Ensemble *ensemble)
{
    return !ensemble;
}

uint64_t ensemble_epoch(const Ensemble *ensemble)
{
    (void)ensemble;
    return 0;
}

int64_t ensemble_sole_until(const Ensemble *ensemble)
{
    return ensemble ? 0 : INT64_MAX;
}

Status ensemble_check_quorum(Ensemble *ensemble, Error *err)
{
    (void)ensemble, (void)err;
    return OK;
}

void ensemble_watch(Ensemble *ensemble, EnsembleWatcher *watcher)
{
    (void)ensemble, (void)watcher;
}

void ensemble_unwatch(Ensemble *ensemble, EnsembleWatcher *watcher)
{
    (void)ensemble, (void)watcher;
}

void ensemble_ask_latest_version(Ensemble *ensemble, LatestVersionDone *done, void *owner)
{
    (void)ensemble, (void)done, (void)owner;
}

uint64_t ensemble_log_id(const Ensemble *ensemble)
{
    (void)ensemble;
    return 0;
}

void ensemble_campaign(Ensemble *ensemble)
{
    (void)ensemble;
}

void ensemble_resign(Ensemble *ensemble)
{
    (void)ensemble;
}
