/* proto/etcd/etcd.h: a client of etcd 3.4 or later, through its JSON gateway. All keys are relative to the
 * client's prefix. Any number of threads may use one client. Calls block, and end within moments once the
 * thread is interrupted (sql/base/interrupt.h).
 *
 * A request goes to the member that last answered, and then to each other in turn until its deadline
 * (clock_monotonic). So it may be carried out more than once, and also after it has failed. It fails with
 * ERR_UNAVAILABLE if no quorum answered, and with ERR_INVALID if etcd refused it. */
#pragma once
#include "sql/base/list.h"
#include "sql/base/str.h"

typedef struct Etcd Etcd;

/* The strings must outlive the client. All but the first two may be NULL. */
typedef struct {
    const char *endpoints; /* URLs, with commas */
    const char *prefix;
    const char *authority_file, *certificate_file, *key_file;
    const char *user, *password;
} EtcdAccess;

MUST_USE Status etcd_open(const EtcdAccess *access, Etcd **out, Error *err); /* sends nothing */
void etcd_close(Etcd *etcd);                                                 /* NULL is fine */

typedef struct {
    Str key, value;
    int64_t created, modified; /* revisions */
    int64_t lease;
} EtcdEntry;
typedef LIST(EtcdEntry) EtcdEntries;

/* The end of the range of all keys that start with `start`, which must not end in byte 255. */
Str etcd_end_of(Str start, Arena *arena);

/* A key that is absent has 0 for both revisions, and no value. */
typedef struct {
    enum { ETCD_CREATED_AT, ETCD_MODIFIED_AT, ETCD_HOLDS } test;
    Str key;
    int64_t revision;
    Str value;
} EtcdCondition;

typedef struct {
    enum { ETCD_GET, ETCD_PUT, ETCD_DELETE } verb;
    Str key;
    Str end;       /* of a range to get or delete, which it is not part of; or empty for one key */
    int64_t limit; /* of a get */
    Str value;
    int64_t lease;
} EtcdStep;

enum { ETCD_STEPS_MAX = 4 };

/* Atomic and linearizable. Each array ends at its first empty key. */
typedef struct {
    EtcdCondition conditions[ETCD_STEPS_MAX];
    EtcdStep then[ETCD_STEPS_MAX], otherwise[ETCD_STEPS_MAX];
} EtcdTransaction;

typedef struct {
    bool held; /* the conditions did */
    int64_t revision;
    EtcdEntries found[ETCD_STEPS_MAX]; /* by each step, in order of key */
} EtcdResult;

MUST_USE Status etcd_transact(Etcd *etcd, const EtcdTransaction *transaction, int64_t deadline, Arena *arena,
                              EtcdResult *out, Error *err);

/* Keys that are put with a lease go when it does. */
MUST_USE Status etcd_grant(Etcd *etcd, unsigned seconds, int64_t deadline, int64_t *lease, Error *err);
MUST_USE Status etcd_renew(Etcd *etcd, int64_t lease, int64_t deadline, bool *alive, Error *err);
MUST_USE Status etcd_revoke(Etcd *etcd, int64_t lease, int64_t deadline, Error *err);

/* Forgets the history before a revision: of all keys, not only those under the prefix. */
MUST_USE Status etcd_compact(Etcd *etcd, int64_t revision, int64_t deadline, Error *err);

/* Takes the keys that have been put, in order. They last until it returns. A failure ends the watch. */
typedef Status EtcdListener(void *context, EtcdEntries puts, Error *err);

/* Listens to a range, from a revision on. Succeeds once the thread is interrupted, or once some other request
 * has given up on the member: a silent one would look like a quiet range. */
MUST_USE Status etcd_watch(Etcd *etcd, Str key, Str end, int64_t revision, EtcdListener *listener,
                           void *context, Error *err);
