#include "proto/rpc/sharing.h"

void vaults_message(Codec *codec, void *message)
{
    VaultList *vaults = message;
    CODEC_LIST(codec, vaults);
    FOR_EACH (vault, *vaults)
        vault_settings_codec(codec, vault);
}

void store_message(Codec *codec, void *message)
{
    StoreOrder *order = message;
    codec_u64(codec, &order->vault);
    codec_str(codec, &order->folder);
    codec_u64(codec, &order->waited_micros);
    codec_require(codec, order->waited_micros <= INT64_MAX);
    CODEC_LIST(codec, &order->objects);
    FOR_EACH (object, order->objects) {
        codec_u64(codec, &object->object);
        file_set_codec(codec, &object->contents);
    }
}
