#include "fe/query/job_write.h"
#include "fe/write/completion.h"
#include "sql/base/clock.h"

static uint64_t writer_of(const Job *job)
{
    return job->dispatch.backends.items[job->dispatch.home]->id;
}

/* ---- While the backend writes ---- */

/* Writers wait while a merge marks, so it is not held to a merge's small share for that. */
static uint64_t marking_workload(const Job *job)
{
    return job->work.merger ? UNGROUPED_WORKLOAD : job->work.settings.workload.id;
}

void job_begin_write(Job *job)
{
    const JobSpec *work = &job->work;
    LoadOptions options = {
        .id = job->dispatch.load,
        .snapshot = work->snapshot,
        .table = job_spec_target(work),
        .writer = writer_of(job),
        .compute_group = work->compute_group,
        .replaced = work->replaced,
        .removable = job->dispatch.removable,
        .reached = job->dispatch.reached,
        .workload = marking_workload(job),
        .copying = work->copying,
        .asked_at = work->settings.context.now,
        .deferral = {work->deferred, work->settings.context.time_zone, work->settings.workload.id}};
    job->first_numbers = (NumberRange){0};
    job->load = load_begin(&work->coordinator->loads, options);
}

void job_take_file(Job *job, Str body)
{
    ShardFile file = {0};
    Error err;
    if (message_read(body, shard_file_message, NULL, &file, &err) != OK ||
        load_add_file(job->load, file, &err) != OK)
        job_fail_attempt(job, &err, 0);
}

static void give_numbers(void *owner, NumberRange range, const Error *error)
{
    Job *job = owner;
    job->numbering = NULL;
    if (error->status != OK) {
        job_fail_attempt(job, error, 0);
        return;
    }
    if (job->first_numbers.count == 0)
        job->first_numbers = range;
    message_send(&job_home(job)->stream, MESSAGE_NUMBERS, numbers_message, &range);
}

void job_order_numbers(Job *job, Str body)
{
    NumberRange request = {0};
    Error err;
    if (message_read(body, numbers_message, NULL, &request, &err) != OK)
        job_fail_attempt(job, &err, 0);
    else
        job->numbering = numbers_order(&job->work.coordinator->loads.numbers, job->work.snapshot,
                                       job_spec_target(&job->work), request, give_numbers, job);
}

/* ---- Once it has ---- */

static void written(void *owner, const Error *error)
{
    Job *job = owner;
    if (!job->work.transaction)
        transaction_end(job->writing, error);
    job->writing = NULL;
    job->completion = NULL;
    /* This only finishes, unless the files could not be copied from their writer before the commit. */
    job_fail_attempt(job, error, writer_of(job));
}

static void overwrite(Job *job, const WritePlan *write)
{
    bool is_whole = write->overwrite == OVERWRITE_ALLOWED && write->partitions.count == 0;
    bool has_read_it = job->work.transaction && job->work.transaction->locker.exclusive;
    load_overwrite(job->load, is_whole ? table_partitions(write->table, &job->arena) : write->partitions,
                   has_read_it && !table_is_unique(write->table));
}

static void start_completion(Job *job)
{
    CompletionOptions options = {.load = job->load,
                                 .transaction = job->writing,
                                 .settings = job->work.settings,
                                 .share = job->errand.task.share,
                                 .first_numbers = &job->first_numbers,
                                 .done = written,
                                 .owner = job};
    job->completion = completion_start(job->work.coordinator, options);
}

static Status hand_over_load(Job *job, Error *err)
{
    if (job->made.table)
        TRY(load_adopt_partitions(job->load, &job->made.made, err));
    if (job->work.plan.root->write.overwrite != OVERWRITE_NOTHING)
        overwrite(job, &job->work.plan.root->write);

    TRY(load_close(job->load, job->outcome.summaries, err));
    job->writing = job->work.transaction;
    TransactionOptions own = {.user = job->work.user, .name.id = job->dispatch.load, .single = true};
    if (!job->writing)
        TRY(transaction_begin(&job->work.coordinator->loads, own, &job->writing, err));
    if (completion_is_needed(job->load) && !job->writing->options.prepare_seconds) {
        start_completion(job);
        return OK;
    }
    transaction_write(job->writing, job->load, written, job);
    job->load = NULL;
    return OK;
}

static void add_partitions(Errand *errand)
{
    Job *job = CONTAINER_OF(errand, Job, errand);
    job->retry_error.status =
        catalog_change(job_frontend(job)->catalog, change_add_made_partitions, &job->made, &job->retry_error);
}

static void partitions_added(Errand *errand)
{
    Job *job = CONTAINER_OF(errand, Job, errand);
    if (!job->cancelled && job->retry_error.status != OK)
        job_finish(job, &job->retry_error);
    else if (job->cancelled || hand_over_load(job, &job->error) != OK)
        job_finish(job, &job->error);
}

/* The partitions that the writer has made up enter the catalog first. */
static Status enter_partitions(Job *job, Error *err)
{
    job->made = (MadePartitions){0};
    if (job->outcome.partitions_made.length == 0)
        return hand_over_load(job, err);
    job->made.table = job_spec_target(&job->work);
    Codec codec = codec_reader(job->outcome.partitions_made, &job->arena);
    partitioning_codec(&codec, &job->made.made);
    TRY(codec_finish(&codec, "a load's partitions", err));
    errand_send(&job->errand, job_frontend(job)->loop, job_frontend(job)->statements, add_partitions,
                partitions_added);
    return OK;
}

/* The reader has checked this too, but could not tell which of its good rows a condition would leave out. */
static Status check_rejections(const Job *job, Error *err)
{
    Error first;
    error_set(&first, ERR_BAD_FIELD, "%.*s", STR_ARG(job->outcome.first_rejection));
    return text_format_check_ratio(job->work.format, job->outcome.rows_rejected, job->rows_written, &first,
                                   err);
}

Status job_conclude_write(Job *job, Error *err)
{
    job->rows_written = load_rows(job->load);
    if (job->expected_rows && job->rows_written != job->expected_rows)
        return fail(err, ERR_INVALID, "the load has another number of rows than was expected");
    job->written_at = clock_monotonic();
    if (job->work.format)
        TRY(check_rejections(job, err));
    return enter_partitions(job, err);
}
