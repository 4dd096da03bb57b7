#include "fe/frontend.h"
#include "fe/admission/admission.h"
#include "fe/admission/pools.h"
#include "fe/auth/client_file.h"
#include "fe/auth/password.h"
#include "fe/auth/root.h"
#include "fe/backup/job_list.h"
#include "fe/catalog/catalog.h"
#include "fe/console/console.h"
#include "fe/ensemble/colleagues/colleagues.h"
#include "fe/ensemble/freshness/freshness.h"
#include "fe/ensemble/leader_search.h"
#include "fe/ensemble/leadership.h"
#include "fe/ensemble/transfer/transfer.h"
#include "fe/membership/membership.h"
#include "fe/query/query.h"
#include "fe/repair/reconciler.h"
#include "fe/session/sessions.h"
#include "fe/vault/vault_jobs.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include <stdlib.h>
#include <unistd.h>

/* More statement threads than cores, so that a few slow plans or commits do not hold up the rest. One
 * resource group can take half of them. */
enum { STATEMENT_THREADS_MIN = 16, WORKER_THREADS = 2, TOKEN_LENGTH = 43 };

#define TRIM_MICROS (5 * MICROS_PER_SECOND)

static const char *own_file(Frontend *frontend, const char *name)
{
    return str_format(&frontend->arena, "%s/%s", frontend->options.directory, name).data;
}

static Status load_token(Frontend *frontend, Error *err)
{
    FrontendOptions *options = &frontend->options;
    if (!options->token_file) {
        options->token_file = own_file(frontend, "cluster.token");
        if (access(options->token_file, F_OK) != 0) {
            char line[TOKEN_LENGTH + 1] = {[TOKEN_LENGTH] = '\n'};
            secret_generate(line, TOKEN_LENGTH);
            TRY(file_replace(options->token_file, (Str){line, sizeof line}, err));
        }
    }
    return tls_read_token(options->token_file, &frontend->arena, &frontend->token, err);
}

static void trim_memory(Timer *timer)
{
    memory_trim();
    timer_start(CONTAINER_OF(timer, Frontend, trim)->loop, timer, TRIM_MICROS);
}

static Status start_parts(Frontend *frontend, Error *err)
{
    const FrontendOptions *options = &frontend->options;
    TRY(loop_new(&frontend->loop, err));
    TRY(pools_start(frontend, &frontend->pools, err));
    TRY(directory_make(options->directory, err));
    TRY(directory_lock(options->directory, err));
    TRY(load_token(frontend, err));
    TRY(tls_context_for_server(&frontend->options.tls_cert, &frontend->options.tls_key, options->directory,
                               local_host_for(options->host), &frontend->arena, &frontend->tls, err));
    TRY(catalog_open(options->directory, &frontend->catalog, err));
    TRY(root_prepare_file(frontend, err));
    TRY(ensemble_start(frontend, err));

    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    TRY(scheduler_start((unsigned)MAX(2 * cores, STATEMENT_THREADS_MIN), &frontend->statements, err));
    scheduler_keep_reserve(frontend->statements);
    TRY(scheduler_start(WORKER_THREADS, &frontend->workers, err));
    TRY(vault_jobs_start(frontend->loop, frontend->token, &frontend->vault_jobs, err));
    TRY(colleagues_start(frontend, &frontend->colleagues, err));
    frontend->transfers = transfers_start(frontend);
    frontend->freshness = freshness_start(frontend);
    MembershipOptions membership = {.loop = frontend->loop,
                                    .catalog = frontend->catalog,
                                    .host = options->host,
                                    .port = options->rpc_port,
                                    .token = frontend->token,
                                    .ensemble = frontend->ensemble,
                                    .colleagues = frontend->colleagues};
    TRY(membership_start(&membership, &frontend->membership, err));
    catalog_set_liveness(frontend->catalog, membership_liveness(frontend->membership));
    frontend->backups = backups_new();
    frontend->admission = admission_start(frontend);
    frontend->coordinator = coordinator_new(frontend);
    frontend->reconciler = reconciler_new(frontend);
    TRY(leadership_start(frontend, err));
    TRY(sessions_start(frontend, frontend->tls, &frontend->sessions, err));
    return console_start(frontend, &frontend->console, err);
}

Status frontend_start(const FrontendOptions *options, Frontend **out, Error *err)
{
    Frontend *frontend = heap_new(sizeof *frontend);
    frontend->options = *options;
    frontend->started = clock_wall();
    frontend->trim.fire = trim_memory;
    budget_init(&frontend->budget, NULL, "the frontend", options->memory_limit);
    memory_set_limit(options->memory_limit);
    if (start_parts(frontend, err) != OK) {
        frontend_stop(frontend);
        return err->status;
    }
    timer_start(frontend->loop, &frontend->trim, TRIM_MICROS);
    log_info("frontend ready on %s: clients at port %u, backends at port %u, HTTP at port %u", options->host,
             options->mysql_port, options->rpc_port, options->http_port);
    *out = frontend;
    return OK;
}

void frontend_stop(Frontend *frontend)
{
    pools_stop(frontend->pools);
    admission_stop(frontend->admission);
    console_stop(frontend->console);
    sessions_stop(frontend->sessions);
    frontend->sessions = NULL;
    freshness_stop(frontend->freshness);
    leadership_stop(frontend->leadership);
    ensemble_stop(frontend->ensemble);
    if (frontend->colleagues)
        leader_linger(frontend->loop);
    coordinator_free(frontend->coordinator);
    transfers_stop(frontend->transfers);
    colleagues_stop(frontend->colleagues);
    if (frontend->membership)
        membership_stop(frontend->membership);
    vault_jobs_stop(frontend->vault_jobs);
    if (frontend->statements)
        scheduler_stop(frontend->statements);
    if (frontend->workers)
        scheduler_stop(frontend->workers);
    if (frontend->loop)
        loop_free(frontend->loop);
    if (frontend->catalog)
        catalog_close(frontend->catalog);
    admission_free(frontend->admission);
    pools_free(frontend->pools);
    backups_free(frontend->backups);
    leadership_free(frontend->leadership);
    reconciler_free(frontend->reconciler);
    membership_free(frontend->membership);
    freshness_free(frontend->freshness);
    colleagues_free(frontend->colleagues);
    ensemble_free(frontend->ensemble);
    tls_context_free(frontend->tls);
    arena_free(&frontend->arena);
    free(frontend);
}
