/* fe/catalog/vaults.h: the storage vaults that the catalog knows. Their records last as in records.h. */
#pragma once
#include "fe/catalog/snapshot.h"

typedef struct {
    VaultSettings settings;
    bool is_default;
    Properties shown; /* as they were given, but for the keys */
} StorageVault;
typedef LIST(const StorageVault *) StorageVaults;

/* The list is in order of id. */
const StorageVault *snapshot_vault(const Snapshot *snapshot, uint64_t id);
const StorageVault *snapshot_vault_named(const Snapshot *snapshot, Str name);
const StorageVault *snapshot_default_vault(const Snapshot *snapshot);
StorageVaults snapshot_vaults(const Snapshot *snapshot, Arena *arena);
