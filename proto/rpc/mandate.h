/* proto/rpc/mandate.h: what a frontend tells its backends of itself and the others. Any thread. */
#pragma once
#include "proto/rpc/messages.h"

/* What entitles a frontend to write. */
typedef struct {
    uint64_t log;   /* that it shares with other frontends; 0 for a lone one */
    uint64_t epoch; /* of its term, if it leads those others; else 0 */
} Mandate;

typedef struct {
    Mandate mandate;
    PeerAddresses frontends; /* all of them, with no ids */
} Bulletin;

MessageCodec bulletin_message;
