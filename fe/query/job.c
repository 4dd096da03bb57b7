#include "fe/membership/membership.h"
#include "fe/merge/merge.h"
#include "fe/query/job_write.h"
#include "fe/write/completion.h"
#include "sql/base/clock.h"

enum { ATTEMPTS_MAX = 4 };

static const Backend *backend_of(const Participant *participant)
{
    const Job *job = participant->job;
    return job->dispatch.backends.items[participant - job->participants];
}

Status job_prepare(Job *job, Error *err)
{
    TRY(suspects_place(&job->suspects, &job->work, &job->arena, &job->dispatch, err));
    return dispatch_write_orders(&job->work, &job->arena, &job->dispatch, err);
}

/* Closing its stream is what stops a backend. */
static void close_streams(Job *job)
{
    for (size_t i = 0; job->participants && i < job->dispatch.backends.count; i++)
        rpc_close(&job->participants[i].stream);
}

static void end_attempt(Job *job)
{
    timer_stop(job_frontend(job)->loop, &job->delay);
    close_streams(job);
    numbers_abandon(job->numbering);
    job->numbering = NULL;
    load_end(job->load, false);
    job->load = NULL;
}

void job_finish(Job *job, const Error *error)
{
    if (error != &job->error)
        job->error = *error;
    end_attempt(job);
    hold_end(&job->work.coordinator->holds, &job->hold);
    job->events->finished(job, &job->error);
}

/* ---- Planning off the loop, and retrying ---- */

static void prepare_again(Errand *errand)
{
    Job *job = CONTAINER_OF(errand, Job, errand);
    if (job_prepare(job, &job->retry_error) == OK)
        job->retry_error.status = OK;
}

static void prepared_again(Errand *errand)
{
    Job *job = CONTAINER_OF(errand, Job, errand);
    if (job->cancelled) {
        job_finish(job, &job->error);
    } else if (job->retry_error.status != OK) {
        Error both;
        error_set(&both, job->retry_error.status, "%s; no other backend can take over: %s",
                  job->error.message, job->retry_error.message);
        job_finish(job, &both);
    } else {
        job_start(job);
    }
}

static void plan_and_prepare(Errand *errand)
{
    Job *job = CONTAINER_OF(errand, Job, errand);
    OptimisedPlan *plan = &job->work.plan;
    if (plan_optimise(plan->root, plan->next_column, &job->work.settings.context,
                      job->work.settings.memory_limit, &job->arena, plan, &job->retry_error) == OK)
        prepare_again(errand);
}

static void planned(Errand *errand)
{
    Job *job = CONTAINER_OF(errand, Job, errand);
    if (job->cancelled || job->retry_error.status != OK)
        job_finish(job, job->cancelled ? &job->error : &job->retry_error);
    else
        job_start(job);
}

void job_start_bound(Job *job)
{
    errand_send(&job->errand, job_frontend(job)->loop, job_frontend(job)->statements, plan_and_prepare,
                planned);
}

static bool can_retry(const Job *job)
{
    return !job->streamed && !job->text.too_long && job->attempts < ATTEMPTS_MAX;
}

void job_fail_attempt(Job *job, const Error *error, uint64_t culprit)
{
    job->error = *error;
    if (error->status != ERR_UNAVAILABLE || !can_retry(job)) {
        job_finish(job, &job->error);
        return;
    }
    end_attempt(job);
    dispatch_free_orders(&job->dispatch);
    job->participants = NULL;
    text_feed_rewind(&job->text);
    suspects_add(&job->suspects, culprit, 0, &job->arena);
    errand_send(&job->errand, job_frontend(job)->loop, job_frontend(job)->statements, prepare_again,
                prepared_again);
}

static void retry_without(Participant *participant, const char *fault, const char *why)
{
    Job *job = participant->job;
    const Backend *backend = backend_of(participant);
    Error error;
    error_set(&error, ERR_UNAVAILABLE, "%s backend %.*s:%u: %s", fault, STR_ARG(backend->host), backend->port,
              why);
    job_fail_attempt(job, &error, backend->id);
}

static void lose_backend(Participant *participant, const char *why)
{
    retry_without(participant, "lost", why);
}

/* ---- What backends answer ---- */

static bool is_complete(Job *job)
{
    for (size_t i = 0; job->work.settings.analyze && i < job->dispatch.backends.count; i++)
        if (!job->participants[i].answered)
            return false;
    return job_home(job)->answered;
}

static void take_outcome(Participant *participant, Message message)
{
    Job *job = participant->job;
    Outcome outcome;
    outcome_read(message, &job->arena, &outcome);
    if (participant == job_home(job))
        job->outcome = outcome;
    if (outcome.error.status == ERR_IO) {
        retry_without(participant, "disk trouble on", outcome.error.message);
        return;
    }
    if (outcome.error.status != OK) {
        suspects_add(&job->suspects, outcome.culprit, backend_of(participant)->id, &job->arena);
        job_fail_attempt(job, &outcome.error, 0);
        return;
    }
    participant->answered = true;
    participant->profiles = outcome.profiles;
    if (!is_complete(job))
        return;
    close_streams(job);
    if (!job->load)
        job_finish(job, &outcome.error);
    else if (job_conclude_write(job, &job->error) != OK)
        job_finish(job, &job->error);
}

static void take_rows(Job *job, Str packets)
{
    job->streamed = true;
    job->owed += packets.length;
    job->paused |= !job->events->rows(job, packets);
    if (!job->paused)
        job_resume(job);
}

void job_resume(Job *job)
{
    job->paused = false;
    if (job->participants)
        rpc_grant(&job_home(job)->stream, job->owed);
    job->owed = 0;
}

static void on_received(RpcStream *stream, Message message)
{
    Participant *participant = CONTAINER_OF(stream, Participant, stream);
    Job *job = participant->job;
    if (message.type == MESSAGE_DATA && participant == job_home(job) && !job->load)
        take_rows(job, message.body);
    else if (message.type == MESSAGE_FILE_WRITTEN && job->load)
        job_take_file(job, message.body);
    else if (message.type == MESSAGE_NUMBERS && job->load && !job->numbering)
        job_order_numbers(job, message.body);
    else
        take_outcome(participant, message);
}

/* ---- The client's file ---- */

static RpcStream *reader_stream(Job *job)
{
    return job->participants ? &job_home(job)->stream : NULL;
}

static void send_waiting_text(Job *job)
{
    if (text_feed_flush(&job->text, reader_stream(job)) && job->text_refused) {
        job->text_refused = false;
        job->events->wants_text(job);
    }
}

bool job_asks_for_text(Job *job)
{
    RunOrder *settings = &job->work.settings;
    if (!settings->takes_text || !settings->entry.backend)
        return settings->takes_text;
    job->streamed = settings->entry.backend == job->dispatch.backends.items[job->dispatch.home]->id;
    settings->entry = (TextEntry){0}; /* for any later attempt, the file is on its way here */
    return !job->streamed;
}

bool job_give_text(Job *job, Str text)
{
    job->text_refused = !text_feed_give(&job->text, reader_stream(job), text);
    return !job->text_refused;
}

/* ---- Starting and stopping ---- */

static void on_credited(RpcStream *stream)
{
    send_waiting_text(CONTAINER_OF(stream, Participant, stream)->job);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    lose_backend(CONTAINER_OF(stream, Participant, stream), reason->message);
}

static void start_attempt(Job *job)
{
    static const StreamEvents events = {on_received, on_credited, on_broken};
    Dispatch *dispatch = &job->dispatch;
    job->attempts++;
    hold_begin(&job->work.coordinator->holds, &job->hold, job->work.snapshot, job->work.plan.scans);
    job->participants = arena_array(&job->arena, Participant, dispatch->backends.count);
    if (dispatch->load)
        job_begin_write(job);

    for (size_t i = 0; i < dispatch->backends.count; i++) {
        Participant *participant = &job->participants[i];
        *participant = (Participant){.job = job, .answered = dispatch->orders[i].length == 0};
        Channel *channel = membership_channel(job_frontend(job)->membership, dispatch->backends.items[i]->id);
        if (participant->answered)
            continue;
        if (!channel) {
            lose_backend(participant, "it is not alive");
            return;
        }
        rpc_open(&participant->stream, channel, &events, dispatch->load ? MESSAGE_WRITE : MESSAGE_RUN,
                 buffer_str(&dispatch->orders[i]));
    }
    dispatch_free_orders(dispatch);
    send_waiting_text(job);
}

static void delay_ended(Timer *timer)
{
    start_attempt(CONTAINER_OF(timer, Job, delay));
}

void job_start(Job *job)
{
    const CatalogTable *target = job->work.merger ? NULL : job_spec_target(&job->work);
    int64_t delay = target ? merges_delay(job->work.coordinator->merges, target->schema.id) : 0;
    job->delay.fire = delay_ended;
    if (delay > 0)
        timer_start(job_frontend(job)->loop, &job->delay, delay);
    else
        start_attempt(job);
}

void job_cancel(Job *job, const Error *reason)
{
    if (job->errand.away) {
        job->error = *reason;
        job->cancelled = true;
    } else if (job->completion) {
        completion_cancel(job->completion, reason);
    } else if (job->writing) {
        transaction_cancel(job->writing, reason);
    } else {
        job_finish(job, reason);
    }
}

void job_free(Job *job)
{
    dispatch_free_orders(&job->dispatch);
    text_feed_free(&job->text);
    arena_free(&job->arena);
}
