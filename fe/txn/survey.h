/* fe/txn/survey.h: compares one backend with a snapshot, and says what it should fetch and delete. Takes
 * time in proportion to the catalog, so not on the loop. */
#pragma once
#include "fe/txn/load.h"

typedef struct {
    const Snapshot *snapshot;
    uint64_t oldest_version; /* that anyone may still read */
    uint64_t backend;
    Ids alive;

    /* An audit also looks at the files that the backend really has. They were listed before `open_loads`
     * was taken, and that before the snapshot, so each is in one of the two or belongs to a failed load. */
    bool audit;
    IdList held;
    Ids open_loads;
} SurveyInput;

typedef struct {
    FileSets fetch;
    LIST(CaughtUp) replicas; /* for each of `fetch` */
    IdList doomed;
    GarbageList garbage; /* the records that deleting those fulfils */
    bool incomplete;     /* a later survey has more to do, even if the catalog does not change */
} Survey;

Survey survey_backend(const SurveyInput *input, Arena *arena);
