#include "fe/backup/job.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"

#define PROGRESS_MICROS MICROS_PER_SECOND
#define UNDO_MICROS (5 * MICROS_PER_SECOND)
enum { TABLES_DESCRIBED_MAX = 100 };

static void publish(BackupJob *job, const char *state)
{
    job->status.state = state;
    job->status.timestamp = job->stored.timestamp;
    job->status.bytes = job->shipping.bytes;
    job->status.bytes_copied = job->shipping.bytes_shipped;
    backups_update(job->request->frontend->backups, &job->status);
}

static void end(BackupJob *job)
{
    timer_stop(job->request->frontend->loop, &job->timer);
    job->status.finished = clock_wall();
    publish(job, job->status.error.status == OK ? "FINISHED" : "CANCELLED");
    job->steps->end(job);
    request_finish(job->request, &job->status.error);
}

static Status run_step(VaultJob *visit, Vault *vault, Error *err)
{
    BackupJob *job = CONTAINER_OF(visit, BackupJob, visit);
    return job->step(job, vault, err);
}

static void start_step(BackupJob *job, BackupStep *step, void (*then)(Post *post))
{
    job->step = step;
    job->visit.run = run_step;
    job->visit.done.run = then;
    vault_job_start(job->request->frontend->vault_jobs, &job->vault, &job->visit);
}

static void start_timer(BackupJob *job, void (*fire)(Timer *timer), int64_t micros)
{
    job->timer.fire = fire;
    timer_start(job->request->frontend->loop, &job->timer, micros);
}

static void on_undone(Post *post)
{
    BackupJob *job = CONTAINER_OF(post, BackupJob, visit.done);
    if (job->visit.error.status != OK)
        log_warning("what job %" PRIu64 " has left of '%.*s' stays for now: %s", job->status.id,
                    STR_ARG(job->status.name), job->visit.error.message);
    end(job);
}

static void give_up_undoing(Timer *timer)
{
    CONTAINER_OF(timer, BackupJob, timer)->visit.cancelled = true;
}

static void undo(BackupJob *job, const Error *cause)
{
    if (cause->status == ERR_OUTCOME_UNKNOWN ||
        request_check_cancelled(job->request, &job->status.error) == OK)
        job->status.error = *cause;
    job->visit.cancelled = false;
    start_timer(job, give_up_undoing, UNDO_MICROS);
    start_step(job, job->steps->undo, on_undone);
}

static void on_completed(Post *post)
{
    BackupJob *job = CONTAINER_OF(post, BackupJob, visit.done);
    if (job->visit.error.status == OK)
        end(job);
    else
        undo(job, &job->visit.error);
}

static void on_shipped(Shipping *shipping, const Error *error)
{
    BackupJob *job = CONTAINER_OF(shipping, BackupJob, shipping);
    timer_stop(job->request->frontend->loop, &job->timer);
    if (error->status != OK) {
        undo(job, error);
        return;
    }
    job->status.copied = clock_wall();
    publish(job, job->steps->completing);
    start_step(job, job->steps->complete, on_completed);
}

static void show_progress(Timer *timer)
{
    BackupJob *job = CONTAINER_OF(timer, BackupJob, timer);
    publish(job, job->steps->copying);
    start_timer(job, show_progress, PROGRESS_MICROS);
}

static void on_prepared(Post *post)
{
    BackupJob *job = CONTAINER_OF(post, BackupJob, visit.done);
    Error *error = &job->visit.error;
    if (error->status != OK || request_check_cancelled(job->request, error) != OK) {
        undo(job, error);
        return;
    }
    if (job->steps->prepared)
        job->steps->prepared(job);
    job->status.prepared = clock_wall();
    show_progress(&job->timer);
    shipping_start(&job->shipping);
}

static void on_start(void *owner)
{
    BackupJob *job = owner;
    if (backups_enter(job->request->frontend->backups, job->request, &job->status, &job->status.error) == OK)
        start_step(job, job->steps->prepare, on_prepared);
    else
        end(job);
}

static void on_cancel(void *owner, const Error *reason)
{
    BackupJob *job = owner;
    if (job->step == job->steps->undo)
        return;
    job->visit.cancelled = true;
    shipping_cancel(&job->shipping, reason);
}

void backup_job_launch(BackupJob *job, Command *command, const BackupSteps *steps, BackupOrder order)
{
    static const RequestEvents events = {.start = on_start, .cancel = on_cancel};
    job->request = command->request;
    job->steps = steps;
    job->vault = vault_settings_copy(order.vault, command->arena);
    job->shipping =
        (Shipping){.frontend = job->request->frontend, .arena = command->arena, .done = on_shipped};
    job->status.name = order.name;
    job->status.database = order.database;
    job->status.timeout = order.timeout;
    job->status.state = steps->preparing;
    job->status.created = clock_wall();
    request_set_timeout(job->request, order.timeout);
    request_continue(job->request, &events, job);
}

void job_choose_stand_ins(BackupJob *job, const Command *command, Work work)
{
    Routing routing = command_routing(command);
    Backends backends = route_backends(&routing, work);
    FOR_EACH (backend, backends)
        LIST_PUSH(job->request->arena, &job->shipping.stand_ins, (*backend)->id);
}

void backup_job_describe_tables(BackupJob *job)
{
    Arena *arena = job->request->arena;
    Names names = {0};
    FOR_EACH (copy, job->image.tables)
        if (names.count < TABLES_DESCRIBED_MAX)
            LIST_PUSH(arena, &names,
                      str_format(arena, "%.*s.%.*s", STR_ARG(job->status.database),
                                 STR_ARG(copy->table.schema.name)));
    Str joined = join_names(names, ", ", arena);
    job->status.objects =
        str_format(arena, "[%.*s%s]", STR_ARG(joined), names.count < job->image.tables.count ? ", ..." : "");
}
