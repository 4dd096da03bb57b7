#include "fe/write/completion.h"
#include "fe/catalog/columns.h"
#include "sql/bind/bind.h"
#include <stdlib.h>

struct Completion {
    CompletionOptions options;
    GivenFiles given;
    Job job;
    enum { COMPLETION_LOCKING, COMPLETION_PLANNING, COMPLETION_RUNNING } state;
    Errand planning;
    Error error, cancellation;
};

static void end(Completion *completion, const Error *error)
{
    CompletionOptions options = completion->options;
    Error outcome = *error;
    if (options.first_numbers && options.first_numbers->count == 0)
        *options.first_numbers = completion->job.first_numbers;
    snapshot_release(completion->job.work.snapshot);
    job_free(&completion->job);
    free(completion);
    options.done(options.owner, &outcome);
}

static void on_finished(Job *job, const Error *error)
{
    end(CONTAINER_OF(job, Completion, job), error);
}

/* The table may have been altered since the first step. A column that was dropped is left without a name. */
static const Table *given_table(const Completion *completion, const Table *now, Arena *arena)
{
    Load *load = completion->options.load;
    Table *given = deferred_table(&load_commit(load)->table->schema, load_deferral(load)->columns, arena);
    given->id = GIVEN_TABLE;
    given->rows = completion->given.rows;
    given->partitioning = now->partitioning;
    FOR_EACH (column, given->columns) {
        const TableColumn *successor = column_successor(now, column);
        if (!column->hidden)
            column->name = successor ? successor->name : STR("");
    }
    return given;
}

static Status plan_job(Completion *completion, Error *err)
{
    Job *job = &completion->job;
    JobSpec *work = &job->work;
    TRY(transaction_take_view(work->transaction, &work->snapshot, err));
    if (!work->snapshot)
        work->snapshot = catalog_snapshot(work->coordinator->frontend->catalog);
    const CatalogTable *table;
    TRY(load_find_table(work->snapshot, load_commit(completion->options.load)->table, &table, err));
    FOR_EACH (file, completion->given.files)
        TRY(load_find_partition(work->snapshot, table, file->tablet, &(const Partition *){NULL}, err));

    BindHost host = {.eval = work->settings.context};
    Bound bound;
    TRY(bind_completion(&host, &table->schema, given_table(completion, &table->schema, &job->arena),
                        &job->arena, &bound, err));
    TRY(plan_optimise(bound.plan, bound.next_column, &host.eval, work->settings.memory_limit, &job->arena,
                      &work->plan, err));
    return job_prepare(job, err);
}

static void plan(Errand *errand)
{
    Completion *completion = CONTAINER_OF(errand, Completion, planning);
    completion->error.status = plan_job(completion, &completion->error);
}

static void planned(Errand *errand)
{
    Completion *completion = CONTAINER_OF(errand, Completion, planning);
    completion->state = COMPLETION_RUNNING;
    if (completion->cancellation.status != OK)
        end(completion, &completion->cancellation);
    else if (completion->error.status != OK)
        end(completion, &completion->error);
    else
        job_start(&completion->job);
}

static void locked(void *owner, const Error *error)
{
    Completion *completion = owner;
    Frontend *frontend = completion->job.work.coordinator->frontend;
    completion->state = COMPLETION_PLANNING;
    if (error->status == OK)
        errand_send(&completion->planning, frontend->loop, frontend->statements, plan, planned);
    else
        end(completion, error);
}

bool completion_is_needed(Load *load)
{
    return load_deferral(load) && load_commit(load)->files.count > 0;
}

/* One range covers whatever files it will write, so its commit needs no other lock and cannot deadlock. */
Completion *completion_start(Coordinator *coordinator, CompletionOptions options)
{
    static const JobEvents events = {.finished = on_finished};
    Completion *completion = heap_new(sizeof *completion);
    Job *job = &completion->job;
    options.settings.takes_text = false;
    options.settings.entry = (TextEntry){0};
    completion->options = options;
    *job = (Job){.work = {.coordinator = coordinator,
                          .user = options.transaction->options.user,
                          .compute_group = load_compute_group(options.load),
                          .settings = options.settings,
                          .given = &completion->given,
                          .transaction = options.transaction},
                 .events = &events,
                 .arena = arena_make(&coordinator->frontend->budget)};
    completion->planning.task.share = job->errand.task.share = options.share;
    completion->given = given_files(options.load, &job->arena);
    Claim claim = {load_table(options.load), completion->given.keys, .exclusive = true};
    transaction_look(options.transaction, (Claims){&claim, 1, 1}, locked, completion);
    return completion;
}

void completion_cancel(Completion *completion, const Error *reason)
{
    if (completion->state == COMPLETION_LOCKING)
        transaction_cancel(completion->options.transaction, reason);
    else if (completion->state == COMPLETION_PLANNING)
        completion->cancellation = *reason;
    else
        job_cancel(&completion->job, reason);
}
