/* max_connections, which is each frontend's own, and max_user_connections, which is the cluster's. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/ensemble/colleagues/canvass.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"

/* A frontend that takes longer is taken to have none. */
#define PATIENCE_MICROS (250 * MICROS_PER_MILLI)

/* A login that is being counted counts, or two at different frontends could both take the last place. */
static bool takes_a_place(const Session *session)
{
    return (session_is_logged_in(session) || session->counted) && (session->connection || session->http);
}

/* Of every user, if `user` is NULL. */
static uint64_t count_connections(const Sessions *sessions, const Str *user)
{
    uint64_t count = 0;
    for (const Session *session = sessions->first; session; session = session->next)
        count += takes_a_place(session) && (!user || str_equal(buffer_str(&session->user), *user));
    return count;
}

static Status check_user_limit(const Sessions *sessions, const Snapshot *snapshot, Str user,
                               uint64_t elsewhere, Error *err)
{
    uint64_t limit = snapshot_user_properties(snapshot, user)->max_connections;
    if (!limit || count_connections(sessions, &user) + elsewhere < limit)
        return OK;
    return fail(err, ERR_USER_LIMIT,
                "User '%.*s' has exceeded the 'max_user_connections' resource (current value: %" PRIu64 ")",
                STR_ARG(user), limit);
}

Status sessions_check_limits(const Sessions *sessions, const Snapshot *snapshot, AccountName who, Error *err)
{
    unsigned most = sessions->frontend->options.max_connections;
    TRY(check_user_limit(sessions, snapshot, who.user, 0, err));
    if (sessions->count >= most && count_connections(sessions, NULL) >= most &&
        !access_is_admin(snapshot, who))
        return fail(err, ERR_TOO_MANY_CONNECTIONS, "Too many connections");
    return OK;
}

Status serve_connection_count(void *sessions, const ColleagueCall *call, Error *err)
{
    (void)err;
    uint64_t count = count_connections(sessions, &call->body);
    message_answer(call->channel, MESSAGE_DATA, id_message, &count);
    return OK;
}

static void on_counted(void *owner, Answers answers)
{
    Session *session = owner;
    LoginCounted *counted = session->counted;
    session->counted = NULL;
    if (!session->connection) {
        session_free_when_still(session);
        return;
    }
    Error err;
    uint64_t elsewhere = 0;
    FOR_EACH (answer, answers) {
        uint64_t count = 0;
        if (answer->error.status == OK && message_read(answer->body, id_message, NULL, &count, &err) == OK)
            elsewhere += count;
    }
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    Status status =
        check_user_limit(session->sessions, snapshot, buffer_str(&session->user), elsewhere, &err);
    snapshot_release(snapshot);
    counted(session, status == OK ? NULL : &err);
}

void session_count_elsewhere(Session *session, const Snapshot *snapshot, LoginCounted *counted)
{
    Str user = buffer_str(&session->user);
    if (!session->frontend->ensemble || !snapshot_user_properties(snapshot, user)->max_connections) {
        counted(session, NULL);
        return;
    }
    session->counted = counted;
    canvass(session->frontend, (Question){MESSAGE_CONNECTIONS, user, PATIENCE_MICROS, EVERY_COLLEAGUE},
            on_counted, session);
}
