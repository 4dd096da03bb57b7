#include "fe/launch/commands.h"
#include "fe/ensemble/ensemble.h"

#define FIELD(name) offsetof(UpOptions, name)

/* clang-format off */
#define FRONTEND_OPTIONS                                                                                        \
    {"host", OPTION_TEXT, FIELD(frontend.host), "127.0.0.1", "the address to listen on", false},                \
    {"mysql-port", OPTION_PORT, FIELD(frontend.mysql_port), "9030", "for clients", false},                      \
    {"http-port", OPTION_PORT, FIELD(frontend.http_port), "8030",                                               \
     "for Stream Load, the console, metrics and health", false},                                                \
    {"http-plain-passwords", OPTION_FLAG, FIELD(frontend.http_plain_passwords), NULL,                           \
     "let other machines use the console and Stream Load without TLS", false},                                  \
    {"rpc-port", OPTION_PORT, FIELD(frontend.rpc_port), "9020", "for backends and other frontends", false},                         \
    {"tls-cert", OPTION_TEXT, FIELD(frontend.tls_cert), NULL, "a PEM chain, in place of the self-signed one", false}, \
    {"tls-key", OPTION_TEXT, FIELD(frontend.tls_key), NULL, "the key of --tls-cert", false},                    \
    {"pools", OPTION_TEXTS, FIELD(frontend.pools), NULL,                                                        \
     "a pool tree's file or directory; each further one overrides", false},                                     \
    {"max-connections", OPTION_COUNT, FIELD(frontend.max_connections), "10000", "of all clients together", false}, \
    {"slow-query-ms", OPTION_COUNT, FIELD(frontend.slow_query_ms), "5000",                                      \
     "a statement that takes this long goes in audit.log", false},                                              \
    {"catalog-trash-expire-second", OPTION_SECONDS, FIELD(frontend.trash_seconds), "86400",                     \
     "how long RECOVER can bring back what was dropped", false},                                                \
    {"precommit-timeout-second", OPTION_SECONDS, FIELD(frontend.precommit_seconds), "3600",                     \
     "how long a two-phase load waits for its commit", false},                                                  \
    {"tablet-repair-delay-factor-second", OPTION_SECONDS, FIELD(frontend.repair.delay_seconds), "60",           \
     "how long a backend is down before its replicas are replaced", false},                                     \
    {"repair-moves-per-backend", OPTION_COUNT, FIELD(frontend.repair.moves_per_backend), "32",                  \
     "how many shards may be on their way to one backend", false},                                              \
    {"repair-megabytes-per-second", OPTION_COUNT, FIELD(frontend.repair.megabytes_per_second), "200",           \
     "how fast one backend receives replicas", false},                                                          \
    {"drop-backend-after-decommission", OPTION_FLAG, FIELD(frontend.repair.drop_drained), "true",               \
     "drop a backend once it is drained", false},                                                               \
    {"scrub-interval-second", OPTION_SECONDS, FIELD(frontend.scrub_seconds), "86400",                           \
     "how often every file is checked against its checksum", false},                                            \
    {"scrub-megabytes-per-second", OPTION_COUNT, FIELD(frontend.scrub_megabytes), "16",                         \
     "how fast each backend reads its files for that", false},                                                  \
    {"audit-all", OPTION_FLAG, FIELD(frontend.audit_all), NULL, "put every statement in audit.log", false},     \
    {"memory-limit", OPTION_SIZE, FIELD(frontend.memory_limit), "4G", "of the frontend", false}
/* clang-format on */

static const Option FE_OPTIONS[] = {
    {"dir", OPTION_TEXT, FIELD(frontend.directory), NULL, "where it keeps the catalog", true},
    FRONTEND_OPTIONS,
    {"reserved-for", OPTION_TEXT, FIELD(frontend.reserved_for), NULL,
     "serve only the users of these resource groups, with commas", false},
    {"token-file", OPTION_TEXT, FIELD(frontend.token_file), NULL, "a cluster token, in place of its own",
     false},
    {"etcd", OPTION_TEXT, FIELD(frontend.etcd.endpoints), NULL,
     "its members' URLs, to be one of several frontends", false},
    {"etcd-prefix", OPTION_TEXT, FIELD(frontend.etcd.prefix), "/bulkhead/", "of this cluster's keys", false},
    {"etcd-ca", OPTION_TEXT, FIELD(frontend.etcd.authority_file), NULL,
     "the PEM authority of etcd's certificates", false},
    {"etcd-cert", OPTION_TEXT, FIELD(frontend.etcd.certificate_file), NULL, "a client certificate for etcd",
     false},
    {"etcd-key", OPTION_TEXT, FIELD(frontend.etcd.key_file), NULL, "the key of --etcd-cert", false},
    {"etcd-user", OPTION_TEXT, FIELD(frontend.etcd.user), NULL, "to log in to etcd as", false},
    {"etcd-password-file", OPTION_TEXT, FIELD(frontend.etcd.password_file), NULL,
     "in place of BULKHEAD_ETCD_PASSWORD", false},
    {"etcd-log-versions", OPTION_COUNT, FIELD(frontend.etcd.log_versions), "1000",
     "how many commits etcd keeps for a frontend that is down", false},
    {"forget-etcd", OPTION_FLAG, FIELD(frontend.etcd.forget), NULL,
     "go on from this catalog without its log: alone, or in a new one", false},
    {"advertise-host", OPTION_TEXT, FIELD(frontend.advertise_host), NULL,
     "where other frontends reach it, if not at --host", false},
    {0},
};

static const Option UP_OPTIONS[] = {
    {"dir", OPTION_TEXT, FIELD(frontend.directory), "data", "where the cluster keeps everything", false},
    {"backends", OPTION_COUNT, FIELD(backends), "3", "how many to run", false},
    {"demo", OPTION_FLAG, FIELD(demo), NULL, "tag the backends, and add two users and a table", false},
    {"backend-port", OPTION_PORT, FIELD(backend_port), "9050", "of the first backend; the others follow",
     false},
    FRONTEND_OPTIONS,
    {0},
};

static Status run_frontend(void *settings, Error *err)
{
    Frontend *frontend;
    if (frontend_start(&((const UpOptions *)settings)->frontend, &frontend, err) != OK)
        return err->status == ERR_SHUTDOWN ? OK : err->status;
    loop_run(frontend->loop);
    Status status = ensemble_verdict(frontend->ensemble, err);
    frontend_stop(frontend);
    return status;
}

static Status run_up(void *settings, Error *err)
{
    return up_run(settings, err);
}

const Command frontend_command = {"fe", "a frontend, which clients connect to", FE_OPTIONS, sizeof(UpOptions),
                                  run_frontend};
const Command up_command = {"up", "a frontend and several backends on this machine", UP_OPTIONS,
                            sizeof(UpOptions), run_up};
