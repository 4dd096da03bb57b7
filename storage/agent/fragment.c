/* The fragments of a run: their leaves and roots, the pipes between them, and their executions. */
#include "proto/rpc/sink.h"
#include "sql/base/clock.h"
#include "storage/agent/run_state.h"
#include "storage/store/file_sets.h"

/* A fragment that took longer looks whether its files changed under it. */
#define BRIEF_MICROS MICROS_PER_MILLI

/* ---- On workers ---- */

static Status build_scan(RunningFragment *fragment, Operator *op, Stream *out, Error *err)
{
    FileSource source = fragment->run->inputs.source;
    const ScanOrder *scan = NULL;
    FOR_EACH (candidate, fragment->order->scans)
        if (candidate->plan_id == op->plan->id)
            scan = candidate;
    if (!scan)
        return fail(err, ERR_PROTOCOL, "a scan was given no files");

    Ids ids = {0};
    FOR_EACH (set, scan->shards)
        for (size_t i = 0; i < set->files.count - set->masked.count; i++)
            LIST_PUSH(op->arena, &ids, set->files.items[i].id);
    Segments segments = {0};
    Status status = source_segments(source, scan->shards, op->arena, &segments, err);
    if (status == OK)
        status = scan_build(op, segments.items, ids.items, segments.count, source.visit,
                            &fragment->run->tenant.scanned, out, err);
    FOR_EACH (segment, segments)
        segment_release(*segment);
    return status;
}

static Status build_receive(RunningFragment *fragment, Operator *op, Stream *out, Error *err)
{
    for (size_t i = 0; i < fragment->order->receives.count; i++)
        if (fragment->order->receives.items[i].exchange == op->plan->exchange.id)
            return receive_build(op, fragment->inputs[i].items, fragment->inputs[i].count, &fragment->turn,
                                 out, err);
    return fail(err, ERR_PROTOCOL, "an exchange was given no senders");
}

static Status build(void *host, Operator *op, Stream *out, Error *err)
{
    RunningFragment *fragment = host;
    Run *run = fragment->run;
    switch (op->plan->kind) {
    case PLAN_SCAN:
        return build_scan(fragment, op, out, err);
    case PLAN_RECEIVE:
        return build_receive(fragment, op, out, err);
    case PLAN_SEND:
        return send_build(op, fragment->outputs.items, fragment->outputs.count, err);
    case PLAN_RESULT:
        return result_build(op, run->order.format, run->order.analyze ? NULL : &run->rows, err);
    default:
        return loader_build(run->loader, op, out, err);
    }
}

static Status check_files_stayed_sound(const RunningFragment *fragment, Error *err)
{
    const Run *run = fragment->run;
    if (clock_wall() - run->started_at > BRIEF_MICROS)
        FOR_EACH (scan, fragment->order->scans)
            TRY(source_check_stayed_sound(run->inputs.source, scan->shards, run->started_at, err));
    return OK;
}

static void execution_finished(void *host, const Error *ending)
{
    RunningFragment *fragment = host;
    Error *outcome = &fragment->outcome;
    if (check_files_stayed_sound(fragment, outcome) == OK && ending->status != OK)
        *outcome = *ending;
    for (size_t i = 0; outcome->status == OK && i < fragment->outputs.count; i++)
        pipe_end(fragment->outputs.items[i]);
    for (size_t i = 0; outcome->status == OK && i < fragment->order->receives.count; i++)
        FOR_EACH (pipe, fragment->inputs[i])
            pipe_abandon(*pipe);
    loop_post(fragment->run->node->loop, &fragment->ended);
}

/* ---- On the loop ---- */

static Status connect_inputs(Run *run, RunningFragment *fragment, uint64_t *culprit, Error *err)
{
    fragment->inputs = arena_array(&run->arena, Pipes, fragment->order->receives.count);
    for (size_t i = 0; i < fragment->order->receives.count; i++) {
        ReceiveOrder receive = fragment->order->receives.items[i];
        for (size_t s = 0; s < receive.senders.count; s++) {
            Pipe *pipe;
            *culprit = receive.senders.items[s];
            TRY(exchanges_add_inlet(&run->exchanges, receive.first_link + s, *culprit, &fragment->waker,
                                    &run->arena, &pipe, err));
            LIST_PUSH(&run->arena, &fragment->inputs[i], pipe);
        }
    }
    return OK;
}

Status fragments_connect(Run *run, uint64_t *culprit, Error *err)
{
    RunningFragment *end = run->fragments + run->order.fragments.count;
    for (RunningFragment *fragment = run->fragments; fragment < end; fragment++)
        TRY(connect_inputs(run, fragment, culprit, err));
    for (RunningFragment *fragment = run->fragments; fragment < end; fragment++) {
        if (fragment->plan->kind == PLAN_RESULT)
            run->rows.writer = &fragment->waker;
        FOR_EACH (receiver, fragment->order->receivers) {
            Pipe *pipe;
            *culprit = *receiver;
            TRY(exchanges_add_outlet(&run->exchanges, fragment->order->link, *receiver, &fragment->waker,
                                     &run->arena, &pipe, err));
            LIST_PUSH(&run->arena, &fragment->outputs, pipe);
        }
    }
    return OK;
}

void fragments_start(Run *run)
{
    Node *node = run->node;
    run->running = run->order.fragments.count;
    run->started_at = clock_wall();
    node->work[WORK_FRAGMENTS_RUN] += run->running;
    for (size_t i = 0; i < run->running; i++)
        run->fragments[i].waker.execution = execution_new(&(ExecutionOptions){
            .plan = run->fragments[i].plan,
            .context = &run->order.context,
            .scheduler = node->workers,
            .share = run->tenant.share,
            .micros_used = &run->tenant.cpu_micros,
            .budget = &run->tenant.budget,
            .spill_directory = node->spill_directory,
            .timed = run->order.analyze,
            .host = &run->fragments[i],
            .build = build,
            .finished = execution_finished,
        });
    for (size_t i = 0; i < run->running; i++)
        execution_start(run->fragments[i].waker.execution);
}

OperatorProfiles fragments_profile(const Run *run, Arena *arena)
{
    OperatorProfiles all = {0};
    for (size_t i = 0; i < run->order.fragments.count && run->fragments[i].waker.execution; i++) {
        OperatorProfiles profiles = execution_profile(run->fragments[i].waker.execution, arena);
        FOR_EACH (profile, profiles)
            LIST_PUSH(arena, &all, *profile);
    }
    return all;
}
