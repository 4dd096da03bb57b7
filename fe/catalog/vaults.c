#include "fe/catalog/vaults.h"
#include "fe/catalog/groups.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/state.h"

const StorageVault *snapshot_vault(const Snapshot *snapshot, uint64_t id)
{
    return map_find(snapshot->maps[RECORD_VAULT], &(MapKey){.number = id});
}

StorageVaults snapshot_vaults(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_VAULT], NULL, arena);
    return RETYPED(StorageVaults, records);
}

/* By name or, given none, the default. */
static const StorageVault *find_vault(const Snapshot *snapshot, const Str *name)
{
    Arena arena = {0};
    const StorageVault *found = NULL;
    StorageVaults vaults = snapshot_vaults(snapshot, &arena);
    FOR_EACH (vault, vaults)
        if (!(*vault)->is_dropped &&
            (name ? str_equal((*vault)->settings.name, *name) : (*vault)->is_default))
            found = *vault;
    arena_free(&arena);
    return found;
}

const StorageVault *snapshot_vault_named(const Snapshot *snapshot, Str name)
{
    return find_vault(snapshot, &name);
}

const StorageVault *snapshot_default_vault(const Snapshot *snapshot)
{
    return find_vault(snapshot, NULL);
}

Status require_known_vault(const Snapshot *snapshot, Str name, const StorageVault **out, Error *err)
{
    *out = snapshot_vault_named(snapshot, name);
    if (!*out)
        return fail(err, ERR_INVALID, "Storage vault '%.*s' does not exist. See SHOW STORAGE VAULTS",
                    STR_ARG(name));
    return OK;
}

static void mark_default(Edit *edit, StorageVault vault, bool is_default)
{
    vault.is_default = is_default;
    edit_put(edit, RECORD_VAULT, &vault);
}

void edit_set_default_vault(Edit *edit, const StorageVault *vault)
{
    const StorageVault *former = snapshot_default_vault(edit_state(edit));
    if (former)
        mark_default(edit, *former, false);
    if (vault)
        mark_default(edit, *vault, true);
}

static bool names_vault(const Database *database, Str name)
{
    const Property *chosen = properties_find(database->properties, VAULT_PROPERTY);
    return chosen && str_equal(chosen->value, name);
}

static Database with_vault_named(Database database, Str name, Arena *arena)
{
    database.properties = LIST_COPY(arena, database.properties);
    FOR_EACH (property, database.properties)
        if (str_is(property->key, VAULT_PROPERTY))
            property->value = name;
    return database;
}

static void rename_in_grants(Edit *edit, Account account, Str from, Str to)
{
    Names renamed = {0}, *granted = &account.usages[USAGE_STORAGE_VAULT];
    bool had = false;
    FOR_EACH (name, *granted) {
        had |= str_equal(*name, from);
        if (!str_equal(*name, from) && !str_equal(*name, to))
            LIST_PUSH(edit_arena(edit), &renamed, *name);
    }
    if (!had)
        return;
    if (to.length > 0)
        LIST_PUSH(edit_arena(edit), &renamed, to);
    *granted = renamed;
    edit_put(edit, RECORD_ACCOUNT, &account);
}

/* An empty `to` takes the grants away, and leaves the databases with no vault. */
void edit_follow_vault_name(Edit *edit, Str from, Str to)
{
    Arena *arena = edit_arena(edit);
    Databases databases = snapshot_databases(edit_state(edit), arena);
    FOR_EACH (database, databases)
        if (names_vault(*database, from)) {
            Database changed = with_vault_named(**database, to, arena);
            edit_put(edit, RECORD_DATABASE, &changed);
        }
    DroppedDatabases binned = bin_databases(edit_state(edit), arena);
    FOR_EACH (dropped, binned)
        if (names_vault(&(*dropped)->database, from))
            edit_put(edit, RECORD_DROPPED_DATABASE,
                     &(DroppedDatabase){with_vault_named((*dropped)->database, to, arena), (*dropped)->time});
    Accounts accounts = snapshot_accounts(edit_state(edit), (Str){0}, arena);
    FOR_EACH (account, accounts)
        rename_in_grants(edit, **account, from, to);
}

static Status refuse_for_group(const Snapshot *state, const TableGroup *group, Arena *arena, Error *err)
{
    CatalogTables tables = group_live_tables(state, group->id, arena);
    if (tables.count > 0)
        return fail(err, ERR_INVALID, "it is used by table '%.*s.%.*s'",
                    STR_ARG(tables.items[0]->schema.database), STR_ARG(tables.items[0]->schema.name));
    if (group->awaits_table)
        return fail(err, ERR_INVALID, "it is used by table group '%.*s'", STR_ARG(group->name));
    return fail(err, ERR_INVALID, "it is used by a table in the recycle bin. See SHOW CATALOG RECYCLE BIN");
}

static Status require_unused(const Snapshot *state, const VaultSettings *vault, Arena *arena, Error *err)
{
    TableGroups groups = snapshot_groups(state, arena);
    FOR_EACH (group, groups)
        if ((*group)->vault == vault->id)
            return refuse_for_group(state, *group, arena, err);
    Databases databases = snapshot_databases(state, arena);
    FOR_EACH (database, databases)
        if (names_vault(*database, vault->name))
            return fail(err, ERR_INVALID, "it is used by database '%.*s'", STR_ARG((*database)->name));
    return OK;
}

Status edit_drop_vault(Edit *edit, const StorageVault *vault, Error *err)
{
    if (require_unused(edit_state(edit), &vault->settings, edit_arena(edit), err) != OK)
        return error_context(err, "Storage vault '%.*s' cannot be dropped", STR_ARG(vault->settings.name));
    edit_follow_vault_name(edit, vault->settings.name, STR(""));
    edit_put(edit, RECORD_VAULT, &(StorageVault){.settings = vault->settings, .is_dropped = true});
    edit_forget_dropped_vaults(edit);
    return OK;
}

static bool any_is_in(StoredObjects objects, uint64_t vault)
{
    FOR_EACH (object, objects)
        if ((*object)->vault == vault)
            return true;
    return false;
}

void edit_forget_dropped_vaults(Edit *edit)
{
    const Snapshot *state = edit_state(edit);
    Arena *arena = edit_arena(edit);
    StorageVaults vaults = snapshot_vaults(state, arena);
    FOR_EACH (vault, vaults)
        if ((*vault)->is_dropped && !any_is_in(snapshot_loose_objects(state, arena), (*vault)->settings.id) &&
            !any_is_in(snapshot_used_objects(state, arena), (*vault)->settings.id))
            edit_remove(edit, RECORD_VAULT, *vault);
}
