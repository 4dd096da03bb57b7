/* storage/agent/uplink/uplink.h: a backend's connections to the frontends: those that it was given, and those
 * that they tell of. With each it registers, sends heartbeats, and connects again whenever the connection is
 * lost. All on the loop. */
#pragma once
#include "storage/agent/node.h"

typedef struct Uplink Uplink;

MUST_USE Status uplink_start(Node *node, Error *err); /* sets node->uplink */

/* To the leader, or else to any frontend that it has registered with, or else NULL. */
Channel *uplink_channel(const Uplink *uplink);

/* NULL is fine for these. Free it once it is stopped and quiet. */
void uplink_stop(Uplink *uplink);
bool uplink_is_quiet(const Uplink *uplink);
void uplink_free(Uplink *uplink);
