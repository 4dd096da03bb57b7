/* fe/session/activity.h: what the clients are doing, for those who watch from outside a session. On the
 * loop. */
#pragma once
#include "fe/session/sessions.h"

typedef struct {
    uint64_t open, running;
    uint64_t accepted, refused, statements; /* since the frontend started */
} SessionCounts;

SessionCounts sessions_count(const Sessions *sessions);
bool sessions_are_held(const Sessions *sessions);

/* Any thread: a copy that is valid UTF-8, or a notice if it may hold a password. */
Str statement_shown_text(Str text, Arena *arena);
