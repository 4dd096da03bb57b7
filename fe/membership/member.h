/* fe/membership/member.h: for membership.c, which keeps the backends that are admitted, and registration.c,
 * which admits them. */
#pragma once
#include "fe/catalog/changes.h"
#include "fe/ensemble/colleagues/colleagues.h"
#include "fe/membership/membership.h"
#include "fe/membership/vault_news.h"
#include "sql/base/id_map.h"
#include <pthread.h>

/* One connection from a backend. */
typedef struct {
    Membership *membership;
    Arena arena;
    Endpoint peer;
    Channel *channel; /* NULL once closed */
    RpcStream control;
    Registration registration;
    bool waiting; /* for the leader to record it */
    bool admitted;
    VaultNews vaults;

    /* The catalog's while `registering`. */
    bool registering;
    BackendRegistration record;
    Error refusal;
    Post recorded;
} Member;

typedef struct {
    BackendStatus status;
    Buffer usage; /* its last message */
} Published;

struct Membership {
    Loop *loop;
    Catalog *catalog;
    TlsContext *tls;
    Listener *listener;
    Relays *relays;
    Colleagues *colleagues;
    Ensemble *ensemble;
    EnsembleWatcher watcher;
    uint64_t process; /* as in Welcome */
    Buffer bulletin;  /* as last sent */
    IdMap members;    /* all of them, by address in memory */
    IdMap alive;      /* by backend */

    Timer pulse;
    _Atomic int64_t pulsed_at, woke_at; /* clock_monotonic: it woke when it started, or after it was frozen */
    _Atomic bool has_slept;

    pthread_mutex_t lock;
    IdMap statuses;         /* Published, by backend; written on the loop */
    atomic_size_t impaired; /* how many of those are */
};

void member_admit(Member *member);
void member_release(Member *member); /* frees it, once neither its channel nor the catalog needs it */

/* Takes the REGISTER that has opened its `control`. */
void member_register(Member *member, Str body);

/* For one that is `waiting`, whenever the catalog or the leader may have changed. */
void member_enrol(Member *member);
