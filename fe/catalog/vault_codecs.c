/* The stored form of storage vaults and of the objects in them. */
#include "fe/catalog/codecs.h"
#include "fe/catalog/vaults.h"

static void vault_codec(Codec *codec, void *record)
{
    StorageVault *vault = record;
    vault_settings_codec(codec, &vault->settings);
    codec_bool(codec, &vault->is_default);
    properties_codec(codec, &vault->shown);
}

static MapKey vault_key(const void *record)
{
    return (MapKey){.number = ((const StorageVault *)record)->settings.id};
}

const RecordType VAULT_RECORD = {"vaults", sizeof(StorageVault), vault_codec, vault_key, false};
