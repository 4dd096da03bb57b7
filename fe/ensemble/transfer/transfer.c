#include "fe/ensemble/transfer/transfer_state.h"
#include "sql/base/hash.h"
#include <stdlib.h>

void tally_message(Codec *codec, void *message)
{
    Tally *tally = message;
    codec_u64(codec, &tally->bytes);
    codec_u64(codec, &tally->checksum);
}

void tally_add(Tally *tally, Str pieces)
{
    for (size_t at = 0; at < pieces.length; at += PIECE_BYTES)
        tally->checksum =
            hash_combine(tally->checksum, hash_bytes(pieces.data + at, MIN(PIECE_BYTES, pieces.length - at)));
    tally->bytes += pieces.length;
}

Transfers *transfers_start(Frontend *frontend)
{
    if (!frontend->colleagues)
        return NULL;
    Transfers *transfers = heap_new(sizeof *transfers);
    *transfers = (Transfers){.frontend = frontend};
    colleagues_serve(frontend->colleagues, MESSAGE_CATALOG, donations_serve, transfers);
    return transfers;
}

static bool is_idle(void *context)
{
    const Transfers *transfers = context;
    for (size_t i = 0; i < DONATIONS_MAX; i++)
        if (transfers->donations[i].transfers)
            return false;
    return !transfers->fetch.done;
}

void transfers_stop(Transfers *transfers)
{
    if (!transfers)
        return;
    transfers->stopping = true;
    colleagues_serve(transfers->frontend->colleagues, MESSAGE_CATALOG, NULL, NULL);
    donations_stop(transfers);
    fetch_stop(&transfers->fetch);
    loop_run_until(transfers->frontend->loop, is_idle, transfers);
    free(transfers);
}
