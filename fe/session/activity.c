#include "fe/session/activity.h"
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "sql/parse/secrets.h"
#include "sql/types/utf8.h"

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
