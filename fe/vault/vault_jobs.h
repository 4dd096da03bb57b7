/* fe/vault/vault_jobs.h: the frontend's own calls to vaults. They run on threads of their own, so a store
 * that hangs holds up nothing else. */
#pragma once
#include "proto/net/loop.h"
#include "proto/vault/vault.h"
#include "sql/exec/scheduler.h"
#include <stdatomic.h>

typedef struct VaultJobs VaultJobs;

/* Its owner embeds it, sets `run` and `done`, and keeps it alive until `done` runs. It may then be started
 * again. */
typedef struct VaultJob {
    Status (*run)(struct VaultJob *job, Vault *vault, Error *err); /* on a vault thread */
    Post done;                                                     /* on the loop */
    Error error;                                                   /* for `done` */
    atomic_bool cancelled; /* any thread may set it: the job then ends within moments */

    Task task;
    Loop *loop;
    Vault *vault;
    int64_t queued_at;
} VaultJob;

MUST_USE Status vault_jobs_start(Loop *loop, Str token, VaultJobs **out, Error *err);

/* Once every job is done. NULL is fine. */
void vault_jobs_stop(VaultJobs *jobs);

/* Any thread. The settings are copied. They have revision 0 if they are not the catalog's, but on trial. */
void vault_job_start(VaultJobs *jobs, const VaultSettings *settings, VaultJob *job);
