#include "proto/vault/sealing.h"
#include "proto/net/seal.h"
#include "sql/base/codec.h"

#define SEAL_PURPOSE "bulkhead vault keys"

static void keys_codec(Codec *codec, VaultKeys *keys)
{
    codec_str(codec, &keys->access_key);
    codec_str(codec, &keys->secret_key);
}

Str keys_seal(VaultKeys keys, Str token, Arena *arena)
{
    Buffer written = {0};
    Codec codec = codec_writer(&written);
    keys_codec(&codec, &keys);
    return seal(SEAL_PURPOSE, token, buffer_finish(&written, arena), arena);
}

Status keys_unseal(Str sealed, Str token, Arena *arena, VaultKeys *out, Error *err)
{
    Str plain;
    if (!unseal(SEAL_PURPOSE, token, sealed, arena, &plain))
        return fail(err, ERR_IO,
                    "its keys were encrypted under another cluster token; give them again with ALTER STORAGE "
                    "VAULT");
    Codec codec = codec_reader(plain, arena);
    keys_codec(&codec, out);
    return codec_finish(&codec, "a vault's keys", err);
}
