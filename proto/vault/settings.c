#include "proto/vault/settings.h"

void vault_settings_codec(Codec *codec, VaultSettings *settings)
{
    codec_u64(codec, &settings->id);
    codec_u64(codec, &settings->revision);
    codec_str(codec, &settings->name);
    CODEC_ENUM(codec, settings->kind, VAULT_KIND_COUNT);
    codec_str(codec, &settings->root);
    codec_str(codec, &settings->endpoint);
    codec_str(codec, &settings->region);
    codec_str(codec, &settings->bucket);
    codec_bool(codec, &settings->path_style);
    codec_str(codec, &settings->sealed_keys);
}

void object_place_codec(Codec *codec, ObjectPlace *place)
{
    codec_u64(codec, &place->vault);
    if (!place->vault)
        return;
    codec_u64(codec, &place->object);
    codec_u64(codec, &place->offset);
}

Str vault_cluster_folder(uint64_t cluster, Arena *arena)
{
    return str_format(arena, "data/%" PRIu64, cluster);
}

Str vault_object_key(Str folder, uint64_t object, Arena *arena)
{
    return str_format(arena, "%.*s/%016" PRIx64, STR_ARG(folder), object);
}
