#include "fe/router/reach.h"
#include "fe/catalog/access.h"

typedef struct {
    bool all;
    Tags tags;
} ResourceGroups;

static bool includes(ResourceGroups groups, const Backend *backend)
{
    return groups.all || tags_contain(groups.tags, backend->tag);
}

/* ---- Groups ---- */

/* Empty if none has been. */
static Str chosen_group(const Routing *routing)
{
    return routing->group.length > 0
               ? routing->group
               : snapshot_user_properties(routing->snapshot, routing->user.user)->compute_group;
}

Status route_check_choice(const Routing *routing, Error *err)
{
    Str chosen = chosen_group(routing);
    if (chosen.length == 0 || routing->user.user.length == 0)
        return OK;
    return access_require_usage(routing->snapshot, routing->user, USAGE_COMPUTE_GROUP, chosen, err);
}

static bool choice_is_denied(const Routing *routing)
{
    Error ignored;
    return route_check_choice(routing, &ignored) != OK;
}

static ResourceGroups granted_groups(const Routing *routing)
{
    const Account *account = snapshot_account(routing->snapshot, routing->user);
    Names names =
        account ? access_usages(routing->snapshot, account, USAGE_COMPUTE_GROUP, routing->arena) : (Names){0};
    Tags tags = {names.items, names.count, names.capacity};
    return tags_contain(tags, USAGE_OF_ALL) ? (ResourceGroups){.all = true} : (ResourceGroups){.tags = tags};
}

static bool have_backends(const Routing *routing, ResourceGroups groups)
{
    Backends backends = snapshot_backends(routing->snapshot, routing->arena);
    FOR_EACH (backend, backends)
        if (includes(groups, *backend))
            return true;
    return false;
}

/* A grant moves nobody's work off their resource tags, unless no backend has those. */
static ResourceGroups home_groups(const Routing *routing)
{
    Str chosen = chosen_group(routing);
    if (chosen.length > 0 && !choice_is_denied(routing))
        return (ResourceGroups){.tags = {arena_copy(routing->arena, &chosen, sizeof chosen), 1, 1}};
    Tags tags = access_resource_tags(routing->snapshot, routing->user, routing->arena);
    ResourceGroups own = {tags.count == 0, tags}, granted = granted_groups(routing);
    return (granted.all || granted.tags.count > 0) && !have_backends(routing, own) ? granted : own;
}

static ResourceGroups spare_groups(const Routing *routing)
{
    if (chosen_group(routing).length > 0)
        return (ResourceGroups){0};
    if (snapshot_user_properties(routing->snapshot, routing->user.user)->allow_downgrade)
        return (ResourceGroups){.all = true};
    return granted_groups(routing);
}

Tags route_tags(const Routing *routing)
{
    return home_groups(routing).tags;
}

static Str join_tags(Tags tags, Arena *arena)
{
    Str joined = STR("");
    FOR_EACH (tag, tags)
        joined = joined.length ? str_format(arena, "%.*s,%.*s", STR_ARG(joined), STR_ARG(*tag))
                               : str_copy(arena, *tag);
    return joined;
}

Str route_resource_group(const Routing *routing)
{
    return join_tags(route_tags(routing), routing->arena);
}

Str route_reach_key(const Routing *routing)
{
    if (choice_is_denied(routing))
        return STR("none");
    ResourceGroups spares = spare_groups(routing);
    return str_format(routing->arena, "%s, else %s", route_resource_group(routing).data,
                      spares.all ? "%" : join_tags(spares.tags, routing->arena).data);
}

/* ---- Backends ---- */

/* Why a backend cannot take such work from anybody, or NULL if it can. */
static const char *unfitness(const Routing *routing, const Backend *backend, Work work)
{
    if (work == WORK_QUERY ? backend->disable_query : backend->disable_load)
        return work == WORK_QUERY ? "which has disable_query set" : "which has disable_load set";
    if (!routing->liveness.is_alive(routing->liveness.context, backend->id))
        return "which is not alive";
    return ids_contain(routing->avoid, backend->id) ? "which has just failed" : NULL;
}

static Backends usable_backends(const Routing *routing, ResourceGroups groups, Work work)
{
    Backends all = snapshot_backends(routing->snapshot, routing->arena), usable = {0};
    FOR_EACH (backend, all)
        if (includes(groups, *backend) && !unfitness(routing, *backend, work))
            LIST_PUSH(routing->arena, &usable, *backend);
    return usable;
}

Backends reach_spares(const Routing *routing, Work work)
{
    return usable_backends(routing, spare_groups(routing), work);
}

Backends route_backends(const Routing *routing, Work work)
{
    if (choice_is_denied(routing))
        return (Backends){0};
    Backends own = usable_backends(routing, home_groups(routing), work);
    return own.count > 0 ? own : reach_spares(routing, work);
}

Backends reach_staying(const Routing *routing, Work work)
{
    Backends usable = route_backends(routing, work), staying = {0};
    FOR_EACH (backend, usable)
        if (!(*backend)->decommissioned)
            LIST_PUSH(routing->arena, &staying, *backend);
    return staying.count > 0 ? staying : usable;
}

/* Any fixed order would do: what matters is that the same caches serve each time. */
static bool is_preferred(Str tag, Str other)
{
    return !str_equal(other, DEFAULT_TAG) && (str_equal(tag, DEFAULT_TAG) || str_compare(tag, other) < 0);
}

Backends reach_one_group(const Routing *routing, Work work)
{
    Backends staying = reach_staying(routing, work), group = {0};
    FOR_EACH (backend, staying) {
        if (group.count > 0 && is_preferred((*backend)->tag, group.items[0]->tag))
            group.count = 0;
        if (group.count == 0 || str_equal((*backend)->tag, group.items[0]->tag))
            LIST_PUSH(routing->arena, &group, *backend);
    }
    return group;
}

Str route_compute_group(const Routing *routing)
{
    Backends group = reach_one_group(routing, WORK_QUERY);
    return group.count > 0 ? group.items[0]->tag : chosen_group(routing);
}

/* ---- Errors ---- */

Str reach_describe(const Routing *routing)
{
    Str chosen = chosen_group(routing);
    if (chosen.length > 0)
        return str_format(routing->arena, "the compute group is '%.*s'", STR_ARG(chosen));
    ResourceGroups groups = home_groups(routing);
    Str tags = groups.all ? STR("all") : tags_format(groups.tags, routing->arena);
    return str_format(routing->arena, "user '%.*s' has resource tags [%.*s]", STR_ARG(routing->user.user),
                      STR_ARG(tags));
}

const char *reach_obstacle(const Routing *routing, const Backend *backend)
{
    if (!includes(home_groups(routing), backend) && !includes(spare_groups(routing), backend))
        return chosen_group(routing).length > 0 ? "which is not in that compute group"
                                                : "which is not in user's resource tags";
    const char *why = unfitness(routing, backend, WORK_QUERY);
    return why ? why : "which was not alive";
}
