/* fe/statements/vaults/vaults.h: the statements on storage vaults, and what they share. */
#pragma once
#include "fe/catalog/vaults.h"
#include "fe/statements/command.h"
#include "proto/vault/vault.h"

/* vault_statements.c, show_vaults.c */
CommandHandler create_vault, alter_vault, drop_vault, set_default_vault, unset_default_vault;
CommandHandler show_vaults, show_create_vault;

/* backup_statements.c, show_backups.c */
CommandHandler back_up_snapshot, back_up_database, restore_snapshot, restore_database;
CommandHandler cancel_backup, cancel_restore, drop_snapshot;
CommandHandler show_backups, show_restores, show_snapshots;

Str parse_vault_name(Parser *parser);

/* One that the caller may use. */
MUST_USE Status command_find_vault(const Command *command, Str name, const StorageVault **out, Error *err);

/* in_vault.c. Once the handler has returned OK, the statement ends with `work`, on a vault thread. That may
 * use the Request and its arena, but not the Command or its snapshot. */
typedef Status VaultWork(void *argument, Vault *vault, Error *err);
void command_continue_in_vault(Command *command, VaultSettings settings, VaultWork *work, void *argument);

/* vault_properties.c. The results live in the command's arena. */
typedef struct {
    StorageVault vault;
    bool checks; /* that the store works, before the change is made */
} VaultDefinition;

MUST_USE Status vault_define(Command *command, Str name, Properties given, VaultDefinition *out, Error *err);
MUST_USE Status vault_redefine(Command *command, const StorageVault *old, Properties given,
                               VaultDefinition *out, Error *err);
