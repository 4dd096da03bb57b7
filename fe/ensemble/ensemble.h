/* fe/ensemble/ensemble.h: this frontend's part among those that share an etcd: who they are, which of them
 * leads, and the log that keeps their catalogs alike. README.md argues the design. A lone frontend has a NULL
 * Ensemble, which every call here takes, and always leads. Any thread, unless it says otherwise. */
#pragma once
#include "fe/ensemble/watchers.h"
#include "fe/frontend.h"
#include "fe/placement/allocation.h"

typedef struct Ensemble Ensemble;

enum { FRONTENDS_MAX = 63 };

/* Once the catalog is open. With --etcd it sets frontend->ensemble, and runs the loop until this frontend is
 * in the roster, or was in it before and finds etcd down; its catalog may still be behind. Fails with
 * ERR_SHUTDOWN if the loop is stopped first. The next two follow even then. */
MUST_USE Status ensemble_start(Frontend *frontend, Error *err);

/* On the loop, once no read lease of its giving is left. Nobody is called back afterwards. */
void ensemble_stop(Ensemble *ensemble);
void ensemble_free(Ensemble *ensemble); /* after the loop and the catalog */

/* Fails if it has stopped the loop, because the log in etcd is not this catalog's. */
MUST_USE Status ensemble_verdict(Ensemble *ensemble, Error *err);

/* A frontend, as it has described itself to etcd. */
typedef struct {
    uint32_t id; /* from 1 to FRONTENDS_MAX, and kept for the life of its directory */
    Str host;
    uint16_t mysql_port, http_port, rpc_port;
    Tags reserved_for;
    int64_t started; /* clock_wall */
    bool present;    /* its lease had not run out when etcd last answered */
} Colleague;
typedef LIST(Colleague) Roster;

Colleague colleague_copy(Colleague colleague, Arena *arena);

/* All that have joined and were not dropped, this one too, in order of id. */
Roster ensemble_roster(Ensemble *ensemble, Arena *arena);
uint32_t ensemble_own_id(const Ensemble *ensemble);     /* 0 for a lone frontend */
uint64_t ensemble_cluster_id(const Ensemble *ensemble); /* as etcd has it; likewise */

/* Takes one that is not present off the roster, for good. Blocks; not for a lone frontend. */
MUST_USE Status ensemble_drop(Ensemble *ensemble, uint32_t id, Error *err);

/* The frontend that was last seen to hold the lead, or 0. */
uint32_t ensemble_leader(const Ensemble *ensemble);

/* Whether this one may change the catalog and delete files. It turns false before anyone hears of a commit
 * whose outcome is unknown. */
bool ensemble_leads(const Ensemble *ensemble);

/* Greater for each term of leadership than for any before; 0 unless this one leads among others. */
uint64_t ensemble_epoch(const Ensemble *ensemble);

/* No other frontend can acknowledge a commit before this time (clock_monotonic). 0 unless it leads. */
int64_t ensemble_sole_until(const Ensemble *ensemble);

/* Fails with ERR_NOT_LEADER, saying why, if etcd has lately given no answer, so that no write can succeed. */
MUST_USE Status ensemble_check_quorum(Ensemble *ensemble, Error *err);

uint64_t ensemble_log_id(const Ensemble *ensemble); /* random, and made with the log; 0 for a lone frontend */

/* It stands for election only when told to: at first, and again after each of its terms. */
void ensemble_campaign(Ensemble *ensemble);
void ensemble_resign(Ensemble *ensemble);

/* On the loop, or before it runs. The watcher is told whenever the roster, the leader, the quorum or the
 * catalog's version may be different. */
void ensemble_watch(Ensemble *ensemble, EnsembleWatcher *watcher);
void ensemble_unwatch(Ensemble *ensemble, EnsembleWatcher *watcher);

/* Asks a quorum of etcd for the catalog's latest version, which the log then brings. `done` is called on the
 * loop, within about a second. On the loop; not for a lone frontend. */
typedef void LatestVersionDone(void *owner, uint64_t version, const Error *error);
void ensemble_ask_latest_version(Ensemble *ensemble, LatestVersionDone *done, void *owner);
