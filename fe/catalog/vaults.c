#include "fe/catalog/vaults.h"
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
        if (name ? str_equal((*vault)->settings.name, *name) : (*vault)->is_default)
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
