/* SHOW STORAGE VAULTS and SHOW CREATE STORAGE VAULT. */
#include "fe/statements/vaults/vaults.h"

static Str format_properties(Properties properties, const char *separator, Arena *arena)
{
    Names pairs = {0};
    FOR_EACH (property, properties)
        LIST_PUSH(arena, &pairs,
                  str_format(arena, "%s = %s", quote_string(property->key, '"', arena).data,
                             quote_string(property->value, '"', arena).data));
    return join_names(pairs, separator, arena);
}

Status show_vaults(Command *command, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    Listing listing =
        listing_make(command->arena, "StorageVaultName:exact StorageVaultId Properties IsDefault");
    StorageVaults vaults = snapshot_vaults(command->snapshot, command->arena);
    FOR_EACH (vault, vaults) {
        const VaultSettings *settings = &(*vault)->settings;
        if ((*vault)->is_dropped ||
            !access_may_use(command->snapshot, command->who, USAGE_STORAGE_VAULT, settings->name))
            continue;
        listing_text(&listing, settings->name);
        listing_number(&listing, settings->id);
        listing_text(&listing, format_properties((*vault)->shown, ", ", command->arena));
        listing_bool(&listing, (*vault)->is_default);
    }
    return listing_send(&listing, filter, command->request, err);
}

Status show_create_vault(Command *command, Error *err)
{
    Str name = parse_vault_name(command->parser);
    const StorageVault *vault;
    TRY(parser_finish(command->parser));
    TRY(command_find_vault(command, name, &vault, err));
    Listing listing = listing_make(command->arena, "StorageVaultName Create~Storage~Vault");
    listing_text(&listing, name);
    listing_printf(&listing, "CREATE STORAGE VAULT %s\nPROPERTIES (\n%s\n)",
                   quote_name(name, command->arena).data,
                   format_properties(vault->shown, ",\n", command->arena).data);
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}
