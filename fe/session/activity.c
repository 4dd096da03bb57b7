#include "fe/session/activity.h"
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "sql/parse/secrets.h"
#include "sql/types/utf8.h"
#include <stdlib.h>

enum { ACTIVITIES_MAX = 100, SHOWN_CHARACTERS = 2000 };

SessionCounts sessions_count(const Sessions *sessions)
{
    SessionCounts counts = {.open = sessions->count,
                            .accepted = sessions->connections,
                            .refused = sessions->refusals,
                            .statements = sessions->questions};
    for (const Session *session = sessions->first; session; session = session->next)
        counts.running += session->phase == PHASE_BUSY && !session->is_twin;
    return counts;
}

bool sessions_are_held(const Sessions *sessions)
{
    return sessions->held;
}

static bool may_hold_password(Str text)
{
    Lexer lexer = lexer_make(text, (SqlMode){0});
    for (Token token, last = {0}; (token = lexer_next(&lexer)).kind != TOKEN_END; last = token)
        if ((str_is(last.text, "IDENTIFIED") && token.kind == TOKEN_WORD) ||
            (str_is(last.text, "SET") && str_is(token.text, "PASSWORD")))
            return true;
    return sql_may_hold_keys(text);
}

/* One client's stray bytes must not break the listing in another's driver. */
static Str copy_as_utf8(Str text, Arena *arena)
{
    char *copy = arena_copy(arena, text.data, text.length);
    for (size_t at = 0; (at += utf8_valid_prefix(str_slice(text, at, text.length))) < text.length; at++)
        copy[at] = '?';
    return (Str){copy, text.length};
}

Str statement_shown_text(Str text, Arena *arena)
{
    return may_hold_password(text) ? STR("(hidden: it may hold a password)") : copy_as_utf8(text, arena);
}

Str session_shown_text(const Session *session, size_t characters, Arena *arena)
{
    return statement_shown_text(
        session->phase == PHASE_BUSY ? utf8_head(session->run->text, characters) : STR(""), arena);
}

bool sessions_is_admin(const Sessions *sessions, AccountName who)
{
    const Snapshot *snapshot = catalog_snapshot(sessions->frontend->catalog);
    bool is_admin = access_is_admin(snapshot, who);
    snapshot_release(snapshot);
    return is_admin;
}

static bool is_running_for(const Session *session, AccountName viewer, bool is_admin)
{
    return session->phase == PHASE_BUSY && !session->is_twin &&
           (is_admin || account_name_equal(session_account(session), viewer));
}

static int compare_starts(const void *a, const void *b)
{
    const Session *first = *(const Session *const *)a, *second = *(const Session *const *)b;
    return (first->phase_since > second->phase_since) - (first->phase_since < second->phase_since);
}

Activities sessions_activities(const Sessions *sessions, AccountName viewer, Arena *arena)
{
    bool is_admin = sessions_is_admin(sessions, viewer);
    LIST(const Session *) running = {0};
    for (const Session *session = sessions->first; session; session = session->next)
        if (is_running_for(session, viewer, is_admin))
            LIST_PUSH(arena, &running, session);
    if (running.count > 0)
        qsort(running.items, running.count, sizeof(const Session *), compare_starts);

    Activities activities = {0};
    for (size_t i = 0; i < MIN(running.count, ACTIVITIES_MAX); i++) {
        const Session *session = running.items[i];
        AccountName account = session_account(session);
        LIST_PUSH(arena, &activities,
                  (Activity){.connection = session->id,
                             .started = session->phase_since,
                             .account = {str_copy(arena, account.user), str_copy(arena, account.host)},
                             .text = session_shown_text(session, SHOWN_CHARACTERS, arena),
                             .cancelled = session->run->cancelled});
    }
    return activities;
}

bool sessions_interrupt(Sessions *sessions, AccountName viewer, uint64_t connection, int64_t started)
{
    Session *victim = sessions_find(sessions, connection);
    bool found = victim && victim->phase_since == started &&
                 is_running_for(victim, viewer, sessions_is_admin(sessions, viewer));
    if (found)
        run_cancel(victim->run, &KILLED);
    return found;
}
