/* fe/catalog/vaults.h: the storage vaults that the catalog knows. Their records last as in records.h. Any
 * thread. */
#pragma once
#include "fe/catalog/edit.h"

typedef struct {
    VaultSettings settings;
    bool is_default;
    Properties shown; /* as they were given, but for the keys */
    bool is_dropped;  /* its name is free, and it stays only until its last objects are deleted */
} StorageVault;
typedef LIST(const StorageVault *) StorageVaults;

/* Only an id and the list, which is in order of id, lead to dropped ones. */
const StorageVault *snapshot_vault(const Snapshot *snapshot, uint64_t id);
const StorageVault *snapshot_vault_named(const Snapshot *snapshot, Str name);
const StorageVault *snapshot_default_vault(const Snapshot *snapshot);
StorageVaults snapshot_vaults(const Snapshot *snapshot, Arena *arena);

MUST_USE Status require_known_vault(const Snapshot *snapshot, Str name, const StorageVault **out, Error *err);

void edit_set_default_vault(Edit *edit, const StorageVault *vault); /* NULL for none */

/* Databases and grants refer to a vault by its name. */
void edit_follow_vault_name(Edit *edit, Str from, Str to);

/* Fails while a table or a database uses it. */
MUST_USE Status edit_drop_vault(Edit *edit, const StorageVault *vault, Error *err);
void edit_forget_dropped_vaults(Edit *edit); /* those that hold no more objects */
