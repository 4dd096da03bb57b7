/* fe/ensemble/ensemble_state.h: what the files behind ensemble.h share. Each has a thread, since calls to
 * etcd block and none may hold up another: a lease must be renewed while a large entry is read or the disk
 * stalls. */
#pragma once
#include "fe/ensemble/records.h"
#include "sql/base/clock.h"
#include <pthread.h>
#include <semaphore.h>

enum { LEASE_SECONDS = 2 };
#define TICK_MICROS (200 * MICROS_PER_MILLI)
#define LOG_CALL_MICROS (10 * MICROS_PER_SECOND)

/* Takes one step, and returns how long to rest unless woken. */
typedef int64_t ChoreStep(Ensemble *ensemble);

typedef struct {
    Ensemble *ensemble;
    ChoreStep *step;
    pthread_t thread;
    bool running;
    sem_t wake;
    atomic_bool interrupted; /* ends the calls of this step */
} Chore;

typedef enum { CHORE_KEEP, CHORE_FOLLOW, CHORE_TRIM, CHORE_ASK, CHORE_COUNT } ChoreKind;

/* The file `ensemble.id`, which marks a directory as replicated. */
typedef struct {
    uint64_t identity;
    uint64_t cluster, log; /* these three are 0 until it has a seat */
    uint32_t id;
} Credentials;

/* keeper.c's and joining.c's. */
typedef struct {
    Credentials credentials;
    int64_t lease, renewed_at; /* no lease until it has joined */
    unsigned failures;         /* in a row */
    int64_t contested_at;      /* since when another process has had its seat or its address */
    int64_t leader_key;        /* that it last held */
    int64_t may_lead_at;
    bool has_led;             /* under that key */
    bool disk_hung;           /* in the last round */
    uint64_t stalled_version; /* one past that at which the last survey found it behind, or 0 */
} Keeper;

/* follower.c's. */
typedef struct {
    atomic_bool follows, listening;
    atomic_bool doubts;   /* that the log is its catalog's; the keeper then joins again */
    atomic_bool newcomer; /* it joined a cluster that had begun, and so starts from a copy */
    Error complaint;      /* the last that was logged */

    const char *copy_path;
    uint64_t copy_version;
    Post fetch;
    atomic_bool fetching;
    Error fetch_error;
} Follower;

/* trimmer.c's. */
typedef struct {
    LogPosition mark, goal; /* the first becomes the second once it is far enough behind */
    int64_t trimmed_at;     /* revision */
    bool warned;
} Trimmer;

typedef struct VersionQuestion VersionQuestion;

struct Ensemble {
    Frontend *frontend;
    Etcd *etcd;
    Arena arena;
    Colleague self; /* constant once it serves */
    uint64_t cluster_id;
    _Atomic uint64_t log_id;
    atomic_bool started; /* it has had a seat, so its catalog is known to be the log's */
    atomic_bool serves, stopping;
    atomic_bool awaits_root; /* its directory is new */

    Chore chores[CHORE_COUNT];
    Keeper keeper;
    Follower follower;
    Trimmer trimmer;

    EnsembleWatcher *watchers;
    Post notice;
    atomic_bool notice_queued;

    pthread_mutex_t lock; /* for writing the rest, and for reading what is not atomic */
    Survey survey;
    _Atomic uint32_t leader;
    atomic_bool willing;
    _Atomic uint64_t epoch;
    _Atomic int64_t leader_key, sole_until;
    atomic_bool cut_off;
    Error trouble; /* why */
    Error verdict; /* that stops the process */
    LogPosition durable;
    VersionQuestion *questions;
};

ChoreStep keep_seat, follow_log, trim_log, answer_questions;

/* ensemble.c */
void chore_wake(Ensemble *ensemble, ChoreKind kind);
void chore_interrupt(Ensemble *ensemble, ChoreKind kind); /* and wake it */
void ensemble_notify(Ensemble *ensemble);                 /* the watchers */

/* joining.c. Reads the directory's credentials, or refuses to run it without etcd. */
MUST_USE Status credentials_load(const FrontendOptions *options, Credentials *out, Error *err);

/* Founds the log if need be, checks that it is this catalog's, and takes a seat under a new lease. Fails with
 * ERR_UNAVAILABLE if trying again may help, and with ERR_CORRUPT if the two have different histories. */
MUST_USE Status take_seat(Ensemble *ensemble, int64_t deadline, Error *err);

/* keeper.c. Once the threads have ended. */
void leave_seat(Ensemble *ensemble);

/* log.c. The first is a CatalogLog's. */
MUST_USE Status log_append(void *ensemble, const LogEntry *entry, Error *err);

/* Some of the log, from a version on. */
typedef struct {
    LogPosition head, floor;
    int64_t revision;
    EtcdEntries entries;
} LogPage;

MUST_USE Status log_read(Ensemble *ensemble, uint64_t version, int64_t limit, Arena *arena, LogPage *out,
                         Error *err);
MUST_USE Status log_open_entry(Ensemble *ensemble, Str value, Arena *arena, LogEntry *out, Error *err);

/* Fails with ERR_CORRUPT if the log is known not to pass through `position`. */
MUST_USE Status log_check_history(Ensemble *ensemble, LogPosition position, Error *err);

/* latest_version.c */
void questions_free(VersionQuestion *questions);
