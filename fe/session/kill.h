/* fe/session/kill.h: ending a connection or a statement, of any frontend. On the loop. */
#pragma once
#include "fe/session/sessions.h"

/* Its owner embeds it, and fills in all but the last two fields. */
typedef struct Kill {
    AccountName killer; /* whose it must be, unless they are an administrator */
    uint64_t id;
    bool names_query; /* as in information_schema.active_queries, and not a connection */
    bool query_only;
    int64_t started; /* unless 0, as in Process: a later statement of that connection is spared */
    void (*done)(struct Kill *kill); /* within a second, perhaps from kill_start; it may free it */

    bool by_admin;
    Error error;
} Kill;

void kill_start(Sessions *sessions, Kill *kill);
