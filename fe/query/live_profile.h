/* fe/query/live_profile.h: the profile of a query that is running. It asks the backends on streams of its
 * own, so the query neither waits for it nor has to outlast it. On the loop. */
#pragma once
#include "fe/catalog/snapshot.h"
#include "fe/ensemble/colleagues/colleagues.h"

/* Its owner embeds it, zeroed but for the first few fields. */
typedef struct LiveProfile {
    Frontend *frontend;
    AccountName viewer; /* whose query it must be, unless they are an administrator */
    uint64_t query;
    Arena *arena;
    void (*done)(
        struct LiveProfile *live); /* within two seconds, perhaps from live_profile_start; it may free it */

    Error error;
    Str plan; /* as from EXPLAIN ANALYZE */

    LIST(struct Question *) questions;
    Timer patience;
} LiveProfile;

void live_profile_start(LiveProfile *live); /* for a query of any frontend */

ColleagueHandler serve_live_profile; /* its owner is the Frontend */

/* Between live_profile.c and remote_profile.c. */
bool live_profile_ask_elsewhere(LiveProfile *live); /* false if the query can only be this frontend's */
Status live_profile_fail_unknown(LiveProfile *live);
