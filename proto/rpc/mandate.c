#include "proto/rpc/mandate.h"

void bulletin_message(Codec *codec, void *message)
{
    Bulletin *bulletin = message;
    codec_u64(codec, &bulletin->mandate.log);
    codec_u64(codec, &bulletin->mandate.epoch);
    peers_message(codec, &bulletin->frontends);
}
