/* fe/frontend.h: the frontend daemon, and the parts that its statements work with. */
#pragma once
#include "proto/net/loop.h"
#include "sql/base/str.h"
#include "sql/exec/scheduler.h"
#include "sql/parse/parser.h"

#define BULKHEAD_VERSION "0.3.2"

typedef struct {
    unsigned delay_seconds; /* before a dead backend's replicas are replaced */
    unsigned moves_per_backend, megabytes_per_second;
    bool drop_drained;
} RepairOptions;

typedef struct {
    const char *endpoints; /* URLs, with commas; NULL for a lone frontend */
    const char *prefix;
    const char *authority_file, *certificate_file, *key_file;
    const char *user, *password_file;
    unsigned log_versions; /* that are kept even if no frontend needs them */
    bool forget;           /* that the directory had a log */
} EtcdOptions;

typedef struct {
    const char *directory;
    const char *host;
    const char *advertise_host; /* to other frontends; NULL for `host` */
    uint16_t mysql_port, http_port, rpc_port;
    const char *token_file;         /* NULL for cluster.token in the directory */
    const char *tls_cert, *tls_key; /* NULL for a self-signed pair in the directory */
    Names pools;                    /* files and directories, each laid over those before it */
    bool http_plain_passwords;
    unsigned max_connections;
    bool audit_all;
    unsigned slow_query_ms;
    unsigned trash_seconds; /* how long the recycle bin keeps what is dropped */
    unsigned precommit_seconds;
    unsigned scrub_seconds;   /* from the start of one pass to that of the next */
    unsigned scrub_megabytes; /* a second, on each backend */
    size_t memory_limit;
    RepairOptions repair;
    EtcdOptions etcd;
    const char *reserved_for; /* resource groups, with commas; NULL to serve all */
} FrontendOptions;

/* Set at start-up and then constant, so any thread may read it; but the options that ADMIN SET FRONTEND
 * CONFIG changes belong to the loop. */
typedef struct Frontend {
    FrontendOptions options;
    int64_t started; /* clock_wall() */
    Str token;       /* the cluster's secret */
    Loop *loop;
    Budget budget;         /* of the whole process */
    Scheduler *statements; /* handlers run here, and may block briefly */
    Scheduler *workers;    /* for queries that read no table */
    struct Catalog *catalog;
    struct Ensemble *ensemble; /* NULL for a lone frontend, as are the next three */
    struct Colleagues *colleagues;
    struct Transfers *transfers;
    struct Freshness *freshness;
    struct Leadership *leadership;
    struct Membership *membership;
    struct Ledger *ledger;
    struct Admission *admission;
    struct Pools *pools;
    struct Coordinator *coordinator;
    struct Loads *loads;
    struct Reconciler *reconciler;
    struct Sessions *sessions;
    struct Console *console;
    struct VaultJobs *vault_jobs;
    struct Backups *backups;

    struct TlsContext *tls;
    Arena arena; /* of start-up */
    Timer trim, expiry, schedule;
} Frontend;

/* Creates and locks the directory and opens the ports. The caller then runs the frontend's loop. */
MUST_USE Status frontend_start(const FrontendOptions *options, Frontend **out, Error *err);
void frontend_stop(Frontend *frontend);
