#include "fe/statements/table_groups/table_groups.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/vaults.h"
#include "fe/membership/membership.h"
#include "fe/statements/schema/table_definition.h"

/* A scan shares one shard among all of a backend's threads, so past these numbers more shards would only make
 * more files. */
enum { DEFAULT_SHARDS_PER_BACKEND_MAX = 8, DEFAULT_SHARDS_MAX = 64 };

/* A compute group can grow at any time. This many spread evenly over one, two, three or six backends. */
enum { DEFAULT_SHARED_SHARDS_MIN = 6 };

Status fail_unknown_group(Str name, Error *err)
{
    return fail(err, ERR_INVALID, "Unknown table group '%.*s' (Not found colocate group %.*s)", STR_ARG(name),
                STR_ARG(name));
}

GroupWish group_as_wish(const TableGroup *group)
{
    return (GroupWish){
        group->name, group->hash_types.count > 0, (uint32_t)group->shards.count, group->allocation, true,
        group->vault};
}

Status require_vault_usage(const Command *command, const Snapshot *state, uint64_t vault, Error *err)
{
    if (!vault)
        return OK;
    const StorageVault *found = snapshot_vault(state, vault);
    if (!found || found->is_dropped)
        return fail(err, ERR_INVALID, "The storage vault has just been dropped");
    return access_require_usage(state, command->who, USAGE_STORAGE_VAULT, found->settings.name, err);
}

/* ---- Shard counts ---- */

/* The first tag whose backends would not all get the same number of replicas, or NULL. */
static const TagCount *uneven_tag(Sites sites, Allocation allocation, uint32_t shards)
{
    FOR_EACH (share, allocation)
        if (shards * share->count % MAX(sites_count_usable(sites, share->tag), 1) != 0)
            return share;
    return NULL;
}

/* The nearest from `shards` up, unless that is much more. */
static uint32_t even_shard_count(Sites sites, Allocation allocation, uint32_t shards)
{
    for (uint32_t count = shards; count <= MIN(shards + DEFAULT_SHARDS_MAX, BUCKETS_MAX); count++)
        if (!uneven_tag(sites, allocation, count))
            return count;
    return shards;
}

/* As the compute groups that may read a shared table hold it. */
static Allocation one_in_each_tag(Sites sites, Arena *arena)
{
    Allocation allocation = {0};
    FOR_EACH (site, sites)
        if (allocation_count(allocation, site->tag) == 0)
            LIST_PUSH(arena, &allocation, (TagCount){site->tag, 1});
    return allocation;
}

/* One for each core of the largest resource group, and at least one for each of its backends. */
static uint32_t default_shard_count(const Command *command, Sites sites, GroupWish wish)
{
    Allocation allocation = wish.vault ? one_in_each_tag(sites, command->arena) : wish.allocation;
    uint32_t shards = wish.vault ? DEFAULT_SHARED_SHARDS_MIN : 1;
    FOR_EACH (share, allocation) {
        uint32_t cores = 0;
        FOR_EACH (site, sites)
            if (site->alive && !site->draining && str_equal(site->tag, share->tag))
                cores += MIN(membership_status(command->request->frontend->membership, site->id).cores,
                             DEFAULT_SHARDS_PER_BACKEND_MAX);
        shards = MAX(shards, MAX(MIN(cores, DEFAULT_SHARDS_MAX), sites_count_usable(sites, share->tag)));
    }
    return even_shard_count(sites, allocation, MIN(shards, BUCKETS_MAX));
}

/* A single shard is the right choice for a tiny table. */
static void warn_if_uneven(const Command *command, Sites sites, Allocation allocation, uint32_t shards)
{
    const TagCount *share = shards > 1 ? uneven_tag(sites, allocation, shards) : NULL;
    if (!share)
        return;
    uint32_t better = even_shard_count(sites, allocation, shards);
    request_warn(command->request, ERR_INVALID,
                 "%u shards cannot be spread evenly over the %u backends of tag '%.*s'%s", shards,
                 sites_count_usable(sites, share->tag), STR_ARG(share->tag),
                 better == shards ? "" : str_format(command->arena, "; %u could", better).data);
}

/* ---- Choosing ---- */

static bool is_on_live_sites(const TableGroup *group, Sites sites)
{
    FOR_EACH (shard, group->shards)
        FOR_EACH (backend, shard->backends)
            if (!sites_find(sites, *backend)->alive)
                return false;
    return placement_is_final(sites, group);
}

/* One whose backends are down or moving would leave the new table short of replicas from the start. */
static const TableGroup *find_default_group(const Snapshot *snapshot, uint64_t database, GroupWish wish,
                                            Sites sites, Arena *arena)
{
    TableGroups groups = snapshot_groups(snapshot, arena);
    FOR_EACH (group, groups)
        if ((*group)->kind == GROUP_DEFAULT && (*group)->database == database &&
            (*group)->vault == wish.vault && allocation_equal((*group)->allocation, wish.allocation) &&
            is_on_live_sites(*group, sites))
            return *group;
    return NULL;
}

static Status check_member(Edit *edit, const TableGroup *group, const Table *schema, GroupWish wish,
                           Error *err)
{
    Arena *arena = edit_arena(edit);
    if (wish.has_vault && wish.vault != group->vault)
        return fail(err, ERR_COLOCATE,
                    "Colocate tables must have same storage vault: group '%.*s' has " VAULT_PROPERTY
                    " \"%.*s\"",
                    STR_ARG(group->name), STR_ARG(group_vault_name(edit_state(edit), group)));
    if (wish.buckets > 0 && wish.buckets != group->shards.count)
        return fail(err, ERR_COLOCATE, "Colocate tables must have same bucket num: %u should be %zu",
                    wish.buckets, group->shards.count);
    if (wish.allocation.count > 0 && !group->vault && !allocation_equal(wish.allocation, group->allocation))
        return fail(
            err, ERR_COLOCATE, "Colocate tables must have same replication allocation: {%s} should be {%s}",
            allocation_format(wish.allocation, arena).data, allocation_format(group->allocation, arena).data);
    if (group->hash_types.count > 0 && schema->hash_columns.count != group->hash_types.count)
        return fail(err, ERR_COLOCATE,
                    "Colocate tables distribution columns size must be same: %zu should be %zu",
                    schema->hash_columns.count, group->hash_types.count);
    for (size_t i = 0; i < group->hash_types.count; i++) {
        const TableColumn *column = &schema->columns.items[schema->hash_columns.items[i]];
        if (!type_is_comparable(column->type, group->hash_types.items[i]))
            return fail(
                err, ERR_COLOCATE,
                "Colocate tables distribution columns must have the same data type: %.*s(%s) should be %s",
                STR_ARG(column->name), type_name(column->type).text,
                type_name(group->hash_types.items[i]).text);
    }
    return OK;
}

static Status inherit_allocation(Command *command, const Snapshot *state, const Database *database,
                                 Sites sites, Allocation *allocation, Error *err)
{
    if (allocation->count == 0)
        *allocation = database->allocation;
    TRY(command_may_allocate(command, *allocation, err));
    if (allocation->count > 0)
        return placement_check(sites, *allocation, command->arena, err);
    const UserProperties *creator = snapshot_user_properties(state, command->who.user);
    Sites allowed = {0};
    FOR_EACH (site, sites)
        if (!creator->restrict_writes || creator->tags.count == 0 || tags_contain(creator->tags, site->tag))
            LIST_PUSH(command->arena, &allowed, *site);
    TRY(placement_default(allowed, creator->tags, command->arena, allocation, err));
    if (allocation_total(*allocation) < DEFAULT_REPLICAS)
        request_warn(command->request, ERR_INVALID,
                     "There are too few live backends for %d replicas, so the table has %s", DEFAULT_REPLICAS,
                     allocation_format(*allocation, command->arena).data);
    return OK;
}

static uint64_t wished_vault(const Snapshot *state, const Database *database, GroupWish wish)
{
    return wish.has_vault ? wish.vault : database_vault(state, database);
}

/* Gives the wish either a vault or an allocation. */
static Status inherit_storage(Command *command, const Snapshot *state, const Database *database, Sites sites,
                              GroupWish *wish, Error *err)
{
    wish->vault = wished_vault(state, database, *wish);
    if (!wish->vault)
        return inherit_allocation(command, state, database, sites, &wish->allocation, err);
    wish->allocation = (Allocation){0};
    return OK;
}

static TableGroup place_group(Command *command, Edit *edit, const Database *database, Sites sites,
                              GroupWish wish)
{
    TableGroup group = {.id = edit_new_ids(edit, 1),
                        .kind = wish.name.length > 0 ? GROUP_NAMED : GROUP_PRIVATE,
                        .database = group_name_is_global(wish.name) ? 0 : database->id,
                        .name = wish.name,
                        .allocation = wish.allocation,
                        .vault = wish.vault};
    uint32_t shards = wish.buckets ? wish.buckets : default_shard_count(command, sites, wish);
    warn_if_uneven(command, sites, wish.allocation, shards);
    while (group.shards.count < shards)
        LIST_PUSH(edit_arena(edit), &group.shards, (Shard){0});
    placement_fill(sites, &group, edit_arena(edit));
    return group;
}

Status group_found(Command *command, Edit *edit, const Database *database, GroupWish wish, TableGroup *out,
                   Error *err)
{
    Sites sites = replicas_sites(edit_state(edit), &command->liveness, edit_arena(edit));
    TRY(inherit_storage(command, edit_state(edit), database, sites, &wish, err));
    *out = place_group(command, edit, database, sites, wish);
    return OK;
}

/* A table that gives its buckets, as one in a dump does, may found its table_group. */
Status group_to_join(Edit *edit, const Database *database, const Table *schema, GroupWish wish,
                     const TableGroup **out, Error *err)
{
    *out = NULL;
    if (wish.name.length == 0)
        return OK;
    if (wish.colocated && schema->hash_columns.count == 0)
        return fail(err, ERR_COLOCATE,
                    "Colocate tables distribution columns are missing: use DISTRIBUTED BY HASH");
    *out = find_named_group(edit_state(edit), database->id, wish.name, edit_arena(edit));
    if (*out)
        return check_member(edit, *out, schema, wish, err);
    return wish.colocated || wish.buckets > 0 ? OK : fail_unknown_group(wish.name, err);
}

static bool suits_database(const TableGroup *group, const Database *database)
{
    return group->vault || database->allocation.count == 0 ||
           allocation_equal(database->allocation, group->allocation);
}

/* The one that the database has chosen, if the table can be in that; or else one without a name. */
static Status default_group(Command *command, Edit *edit, const Database *database, const Table *schema,
                            uint64_t vault, TableGroup *out, Error *err)
{
    const Snapshot *state = edit_state(edit);
    Arena *arena = edit_arena(edit);
    GroupWish wish = {.name = default_group_name(database), .has_vault = true, .vault = vault};
    const TableGroup *group = find_named_group(state, database->id, wish.name, arena);
    if (!group && wish.name.length > 0)
        return group_found(command, edit, database, wish, out, err);
    if (group && suits_database(group, database) &&
        check_member(edit, group, schema, wish, &(Error){0}) == OK) {
        *out = *group;
        return OK;
    }
    Sites sites = replicas_sites(state, &command->liveness, arena);
    wish.name = (Str){0};
    TRY(inherit_storage(command, state, database, sites, &wish, err));
    group = find_default_group(state, database->id, wish, sites, arena);
    *out = group ? *group : place_group(command, edit, database, sites, wish);
    out->kind = GROUP_DEFAULT;
    return OK;
}

Status group_for_table(Command *command, Edit *edit, const Database *database, const Table *schema,
                       GroupWish wish, TableGroup *out, Error *err)
{
    uint64_t vault = wished_vault(edit_state(edit), database, wish);
    if (wish.name.length == 0 && wish.buckets == 0 && (vault || wish.allocation.count == 0))
        return default_group(command, edit, database, schema, vault, out, err);
    const TableGroup *existing;
    TRY(group_to_join(edit, database, schema, wish, &existing, err));
    if (existing) {
        *out = *existing;
        return OK;
    }
    TRY(group_found(command, edit, database, wish, out, err));
    for (size_t i = 0; wish.colocated && wish.name.length > 0 && i < schema->hash_columns.count; i++)
        LIST_PUSH(edit_arena(edit), &out->hash_types,
                  schema->columns.items[schema->hash_columns.items[i]].type);
    return OK;
}

Status check_default_group(Command *command, Edit *edit, const Database *old, const Database *database,
                           Error *err)
{
    Str name = default_group_name(database);
    const TableGroup *group = find_named_group(edit_state(edit), database->id, name, edit_arena(edit));
    if (!group && name.length > 0 && !str_equal(name, default_group_name(old)))
        return fail_unknown_group(name, err);
    if (group && group->vault != database_vault(edit_state(edit), database))
        request_warn(
            command->request, ERR_INVALID,
            "New tables do not join table group '%.*s' while its storage vault is not the database's",
            STR_ARG(name));
    else if (group && !suits_database(group, database))
        request_warn(command->request, ERR_INVALID,
                     "New tables do not join table group '%.*s' while its allocation is not the database's",
                     STR_ARG(name));
    return OK;
}
