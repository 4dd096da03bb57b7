/* A frontend that is reserved for some resource groups serves only their users, and administrators. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/router/router.h"
#include "fe/session/inquiry.h"
#include "fe/session/session.h"
#include "fe/statements/listing.h"

static bool serves(Tags reserved_for, Tags groups)
{
    if (reserved_for.count == 0)
        return true;
    FOR_EACH (group, groups)
        if (!tags_contain(reserved_for, *group))
            return false;
    return groups.count > 0;
}

static Status refuse(const Sessions *sessions, Str user, Tags groups, Arena *arena, Error *err)
{
    Ensemble *ensemble = sessions->frontend->ensemble;
    Roster roster = ensemble ? ensemble_roster(ensemble, arena) : (Roster){0};
    Names others = {0}, reserved = {sessions->reserved_for.items, sessions->reserved_for.count, 0};
    FOR_EACH (colleague, roster)
        if (colleague->present && serves(colleague->reserved_for, groups))
            LIST_PUSH(arena, &others,
                      str_format(arena, "%s (HTTP port %u)", colleague_name(colleague, arena).data,
                                 colleague->http_port));
    Str advice = others.count > 0
                     ? str_format(arena, "connect to %.*s", STR_ARG(join_names(others, " or ", arena)))
                     : STR("no frontend that serves it is running");
    Str own = join_names((Names){groups.items, groups.count, 0}, ", ", arena);
    Str allowed = join_names(reserved, ", ", arena);
    return fail(
        err, ERR_PRIVILEGE_NEEDED,
        "Access denied for user '%.*s': this frontend is reserved for resource group %.*s, and the user's "
        "work runs in %.*s; %.*s",
        STR_ARG(user), STR_ARG(allowed), STR_ARG(own), STR_ARG(advice));
}

Status sessions_check_reservation(const Sessions *sessions, AccountName who, Str compute_group, Error *err)
{
    if (sessions->reserved_for.count == 0)
        return OK;
    Arena arena = {0};
    const Snapshot *snapshot = catalog_snapshot(sessions->frontend->catalog);
    Tags groups =
        route_tags(&(Routing){.snapshot = snapshot, .user = who, .group = compute_group, .arena = &arena});
    bool is_welcome = serves(sessions->reserved_for, groups) || access_is_admin(snapshot, who);
    Status status = is_welcome ? OK : refuse(sessions, who.user, groups, &arena, err);
    snapshot_release(snapshot);
    arena_free(&arena);
    return status;
}

Status session_check_reservation(const Session *session, Error *err)
{
    static const char *const WAYS_BACK[] = {"USE", "ROLLBACK", NULL};
    const Run *run = session->run;
    if (session->sessions->reserved_for.count == 0 || session->is_twin || session->http ||
        begins_with_any(&run->parser, WAYS_BACK))
        return OK;
    return sessions_check_reservation(session->sessions, session_account(session),
                                      run->settings.compute_group, err);
}
