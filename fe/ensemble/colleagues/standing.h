/* fe/ensemble/colleagues/standing.h: what a frontend says of itself when a colleague asks it
 * (MESSAGE_STANDING). */
#pragma once
#include "fe/ensemble/colleagues/canvass.h"

#define STANDING_QUESTION ((Question){.type = MESSAGE_STANDING, .patience = 500000})

typedef struct {
    uint64_t version; /* of its catalog */
    bool caught_up;   /* at some time since it started; until then it may lack what it once acknowledged */
    Ids roster;
    bool leads;
    Str release;
    Str trouble; /* for SHOW FRONTENDS; empty if it has none */
} Standing;

Standing standing_own(Frontend *frontend, Arena *arena); /* any thread */
ColleagueHandler standing_serve;                         /* its owner is the Frontend */

/* Fails with the answer's error, if it has one. */
MUST_USE Status standing_read(const Answer *answer, Arena *arena, Standing *out, Error *err);

typedef struct {
    Colleague who;
    bool own, alive;
    int64_t heard_at;  /* clock_wall(); 0 if that is not known */
    Standing standing; /* only `trouble` unless it is alive */
} FrontendStatus;
typedef LIST(FrontendStatus) FrontendStatuses;

/* Asks them all, and blocks. In order of id, with this one, even if it is alone. */
FrontendStatuses standing_of_all(Frontend *frontend, Arena *arena);
