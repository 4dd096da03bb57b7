/* storage/agent/uplink/uplink_state.h: for uplink.c, which has the set of frontends, and frontend_link.c,
 * which has the connection to one. On the loop. */
#pragma once
#include "storage/agent/uplink/fence.h"
#include "storage/agent/uplink/uplink.h"
#include "storage/store/identity.h"

typedef struct FrontendLink {
    Uplink *uplink;
    struct FrontendLink *next;
    uint16_t port;
    bool given; /* by --fe, so it is never forgotten */
    Timer retry;
    Error logged; /* so that a lasting fault is logged once */

    /* The connection. */
    enum { LINK_DOWN, LINK_ASKING, LINK_INTRODUCED, LINK_REGISTERING, LINK_ADMITTED } state;
    Channel *channel;
    RpcStream control;
    uint64_t process; /* that last answered */
    Error trouble;    /* why it is being given up */
    Mandate mandate;
    bool may_write; /* when last looked at */
    Arena arena;
    PeerAddresses peers;

    char host[];
} FrontendLink;

struct Uplink {
    Node *node;
    FrontendLink *links;
    Fence fence;
    DirectoryIdentity identity;
    Errand join; /* saves that */
    int64_t started_at;
    uint64_t heartbeats;
    Timer heartbeat;
    bool stopped;
};

/* ---- uplink.c ---- */

BackendReport uplink_report(Uplink *uplink);
void uplink_join(Uplink *uplink, uint64_t cluster); /* has every link that is introduced register */
void uplink_follow_roster(Uplink *uplink, PeerAddresses frontends);
void uplink_unite_peers(Uplink *uplink);
void uplink_fence(Uplink *uplink); /* stops the writes of those that may no longer make any */

/* ---- frontend_link.c ---- */

FrontendLink *frontend_link_new(Uplink *uplink, PeerAddress address); /* it connects by itself */
void frontend_link_register(FrontendLink *link);
void frontend_link_close(FrontendLink *link);
void frontend_link_free(FrontendLink *link); /* once closed and down */
