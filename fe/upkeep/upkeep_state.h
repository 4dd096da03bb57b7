/* fe/upkeep/upkeep_state.h: the inside of the Upkeep, for this folder. It belongs to the loop, except that a
 * keeper's round goes with its errand. */
#pragma once
#include "fe/upkeep/survey.h"
#include "fe/upkeep/upkeep.h"
#include "proto/rpc/call.h"
#include "proto/rpc/errand.h"

/* What a round has seen. Another is due when it differs. */
typedef struct {
    uint64_t version;
    uint64_t litter, registrations; /* a change in these calls for an audit */
    uint64_t next_load;
} Sight;

typedef struct Keeper {
    Upkeep *upkeep;
    uint64_t backend;
    Sight seen;
    int64_t rested_at, audit_at;
    bool busy, unfinished;
    uint64_t sound_since; /* the registration in which an audit last left it lacking nothing */
    uint64_t heard_since; /* that in which its milestone was checked, so that it may be given another */
    size_t unknown;       /* as last logged */

    /* The round. */
    Arena arena;
    SurveyInput input;
    Survey survey;
    int64_t began, survey_micros;
    Outcome outcome;
    bool failed;
    RpcCall call;
    Errand errand;
    void (*next)(struct Keeper *keeper);
} Keeper;

struct Upkeep {
    Frontend *frontend;
    Loads *loads;
    const Holds *holds;
    Timer timer;
    Timer milestone_pause;
    uint64_t milestone_told; /* its version */
    int64_t expire_at, vetted_by;
    uint64_t kept_before; /* as last seen in the Lineage */
    IdMap keepers;
    size_t busy;
    bool stopping;
};

/* Begins a round, if one is due at this version of the catalog. */
void keeper_consider(Keeper *keeper, uint64_t version);

/* Ends its round, if that is waiting for a backend. */
void keeper_interrupt(Keeper *keeper);
