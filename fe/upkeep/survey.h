/* fe/upkeep/survey.h: compares one backend with a snapshot, and says what it should fetch and delete. Takes
 * time in proportion to the catalog, so not on the loop. */
#pragma once
#include "fe/txn/load.h"
#include "fe/upkeep/holds.h"

typedef struct {
    const Snapshot *snapshot;
    InUse in_use;
    uint64_t backend;
    uint64_t bytes_per_second; /* at which it fetches */
    bool after_failure;        /* some file may be beyond reach, and must not hold up those behind it */
    Liveness liveness;
    Ids sound; /* the live backends that, by their latest audit, have all that the catalog says */

    /* An audit also looks at the files that the backend really has. They were listed before `open_loads`
     * was taken, and that before the snapshot, so each is in one of the two, belongs to a load
     * that has ended, or is from a history that the catalog has lost. */
    bool audit;
    Ids held, damaged;
    Ids open_loads;
    Ids tables_read; /* by those loads, on this backend */
} SurveyInput;

/* The old copy of a replica that has moved away may be the last good one, for damage can go unnoticed. So it
 * stays until a backend that is still a replica has vouched for its own. */
typedef struct {
    uint64_t heir;
    FileSets sets;
    GarbageList garbage; /* for each of `sets` */
} Handover;

typedef struct {
    LIST(Handover) handovers;
    FileSets fetch;
    uint64_t fetch_bytes;
    bool
        doubts; /* some of those are to be verified, since a backend that restarts forgets what was damaged */
    CaughtUpList replicas; /* for each of `fetch` */
    Ids doomed;
    GarbageList garbage;             /* the records that deleting those fulfils */
    bool fetches_more, deletes_more; /* a later survey will, even if the catalog does not change */
    bool postponed;                  /* a later audit will delete spare copies that are needed for now */
    size_t unknown;                  /* files of loads that the catalog has never heard of, which are kept */
    uint64_t last_unknown_load;
    uint64_t kept_before; /* no file of an earlier load is doomed */
} Survey;

Survey survey_backend(const SurveyInput *input, Arena *arena);

/* Adds a record that has been vouched for to `garbage`, and its files to `doomed`. */
void survey_discard(Survey *survey, const Garbage *garbage, Arena *arena);
