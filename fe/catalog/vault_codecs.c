/* The stored form of storage vaults and of the objects in them. */
#include "fe/catalog/codecs.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/vaults.h"

static void vault_codec(Codec *codec, void *record)
{
    StorageVault *vault = record;
    vault_settings_codec(codec, &vault->settings);
    codec_bool(codec, &vault->is_default);
    properties_codec(codec, &vault->shown);
    codec_bool(codec, &vault->is_dropped);
}

static MapKey vault_key(const void *record)
{
    return (MapKey){.number = ((const StorageVault *)record)->settings.id};
}

static void object_codec(Codec *codec, void *record)
{
    StoredObject *object = record;
    codec_u64(codec, &object->id);
    codec_u64(codec, &object->vault);
    codec_u64(codec, &object->references);
    codec_u64(codec, &object->bytes);
    codec_bool(codec, &object->landed);
    codec_bool(codec, &object->cloned);
    codec_i64(codec, &object->condemned);
    codec_i64(codec, &object->deleted);
}

static MapKey object_key(const void *record)
{
    const StoredObject *object = record;
    return (MapKey){.number = object->references > 0 ? OBJECTS_USED : OBJECTS_LOOSE, .subnumber = object->id};
}

const RecordType OBJECT_RECORD = {"objects", sizeof(StoredObject), object_codec, object_key, false};
const RecordType VAULT_RECORD = {"vaults", sizeof(StorageVault), vault_codec, vault_key, false};
