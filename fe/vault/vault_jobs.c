#include "fe/vault/vault_jobs.h"
#include "proto/vault/open_vaults.h"
#include "sql/base/clock.h"
#include "sql/base/interrupt.h"
#include <stdlib.h>

enum { THREADS = 8 };

struct VaultJobs {
    Loop *loop;
    Str token;
    Scheduler *threads;
    OpenVaults *vaults;
};

Status vault_jobs_start(Loop *loop, Str token, VaultJobs **out, Error *err)
{
    Scheduler *threads;
    TRY(scheduler_start(THREADS, &threads, err));
    scheduler_keep_reserve(threads);
    *out = heap_new(sizeof **out);
    **out = (VaultJobs){loop, token, threads, open_vaults_new(token)};
    return OK;
}

void vault_jobs_stop(VaultJobs *jobs)
{
    if (!jobs)
        return;
    scheduler_stop(jobs->threads);
    open_vaults_free(jobs->vaults);
    free(jobs);
}

static void run_job(Task *task)
{
    VaultJob *job = CONTAINER_OF(task, VaultJob, task);
    interrupt_watch(&job->cancelled);
    vault_note_queued(job->queued_at);
    if (interrupt_check(&job->error) == OK)
        job->error.status = job->run(job, job->vault, &job->error);
    interrupt_watch(NULL);
    vault_release(job->vault);
    loop_post(job->loop, &job->done);
}

static Status find_vault(VaultJobs *jobs, const VaultSettings *settings, Vault **out, Error *err)
{
    if (settings->revision == 0)
        return vault_open(settings, jobs->token, out, err);
    TRY(open_vaults_learn(jobs->vaults, settings, err));
    return open_vaults_get(jobs->vaults, settings->id, out, err);
}

void vault_job_start(VaultJobs *jobs, const VaultSettings *settings, VaultJob *job)
{
    if (find_vault(jobs, settings, &job->vault, &job->error) != OK) {
        loop_post(jobs->loop, &job->done);
        return;
    }
    /* With a share for each vault, one that hangs leaves threads for the others. */
    job->task = (Task){.run = run_job, .share = scheduler_share(jobs->threads, settings->id)};
    job->loop = jobs->loop;
    job->queued_at = clock_monotonic();
    scheduler_submit(jobs->threads, &job->task);
}
