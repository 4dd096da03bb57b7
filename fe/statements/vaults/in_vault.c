/* The part of a statement that waits for a store, which must not hold a statement thread. */
#include "fe/statements/vaults/vaults.h"
#include "fe/vault/vault_jobs.h"

typedef struct {
    Request *request;
    VaultSettings settings;
    VaultWork *work;
    void *argument;
    VaultJob job;
} Visit;

static Status run_work(VaultJob *job, Vault *vault, Error *err)
{
    const Visit *visit = CONTAINER_OF(job, Visit, job);
    return visit->work(visit->argument, vault, err);
}

static void on_done(Post *post)
{
    Visit *visit = CONTAINER_OF(post, Visit, job.done);
    Error reason;
    bool was_stopped =
        visit->job.error.status != OK && request_check_cancelled(visit->request, &reason) != OK;
    request_finish(visit->request, was_stopped ? &reason : &visit->job.error);
}

static void on_start(void *owner)
{
    Visit *visit = owner;
    vault_job_start(visit->request->frontend->vault_jobs, &visit->settings, &visit->job);
}

static void on_cancel(void *owner, const Error *reason)
{
    (void)reason;
    ((Visit *)owner)->job.cancelled = true;
}

void command_continue_in_vault(Command *command, VaultSettings settings, VaultWork *work, void *argument)
{
    static const RequestEvents events = {.start = on_start, .cancel = on_cancel};
    Visit *visit = arena_new(command->arena, Visit);
    *visit = (Visit){command->request, vault_settings_copy(&settings, command->arena), work, argument,
                     .job = {.run = run_work, .done.run = on_done}};
    request_continue(command->request, &events, visit);
}
