/* fe/ensemble/leader_search.h: finding the frontend that leads, and waiting a few seconds for one if none
 * does. On the loop. */
#pragma once
#include "fe/ensemble/colleagues/colleagues.h"

/* Its owner embeds it, zeroed but for the first two fields. */
typedef struct LeaderSearch {
    Frontend *frontend;

    /* `error` is NULL if there is a leader, and then `leader` is NULL if that is this frontend. It may free
     * the search. */
    void (*ended)(struct LeaderSearch *search, Channel *leader, const Error *error);

    int64_t deadline;
    Timer poll;
} LeaderSearch;

void leader_search_start(LeaderSearch *search);  /* it may end within this call */
void leader_search_resume(LeaderSearch *search); /* the one that it found has refused; the deadline stays */
void leader_search_stop(LeaderSearch *search);

/* For a frontend that is stopping, and may have led until lately: serves the loop for a moment, to refuse
 * what the others have sent before they heard. Were it to hang up on that, they could not know that nothing
 * was done. */
void leader_linger(Loop *loop);
