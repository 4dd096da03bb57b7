/* storage/agent/uplink/fence.h: decides which frontend's orders may write or delete. It keeps nothing on
 * disk, and nothing for long, since epochs start again in a cluster that is restored. */
#pragma once
#include "proto/rpc/mandate.h"

/* Zeroed. */
typedef struct {
    Mandate highest;
    int64_t lapses_at; /* clock_monotonic */
} Fence;

bool fence_stops(uint8_t type); /* whether it applies to orders of this type */

/* For the mandate of each frontend that is connected: whenever it changes, and with every heartbeat. */
void fence_note(Fence *fence, Mandate mandate, int64_t now);

bool fence_admits(const Fence *fence, Mandate mandate, int64_t now);
