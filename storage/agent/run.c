/* storage/agent/run.c: one backend's part in a query. It reads the plans, fetches the files that it
 * lacks, runs the fragments and answers. It lasts for as long as the frontend keeps its stream open, since
 * other backends may still be reading what it has sent; closing the stream is how a query is cancelled. */
#include "sql/plan/plan_codec.h"
#include "storage/agent/run_state.h"
#include <stdlib.h>

/* Longer plans, as of a bulk INSERT, are read off the loop. */
#define SHORT_ORDER_BYTES (64 * KIB)

static void settle(Run *run);

/* ---- Off the loop ---- */

static void read_plans(Errand *errand)
{
    Run *run = CONTAINER_OF(errand, Run, errand);
    for (size_t i = 0; i < run->order.fragments.count; i++) {
        Codec codec = codec_reader(run->order.fragments.items[i].plan, &run->arena);
        plan_codec(&codec, &run->fragments[i].plan);
        if (codec_finish(&codec, "a plan", &run->errand_error) != OK)
            return;
    }
}

/* Once a file is known to be damaged it counts as lacking, so another attempt may well succeed. */
static void verify_files(Errand *errand)
{
    Run *run = CONTAINER_OF(errand, Run, errand);
    file_store_verify_sets(run->node->store, run->inputs.sets);
    run->errand_error.status =
        source_check_stayed_sound(run->inputs.source, run->inputs.sets, run->started_at, &run->errand_error);
}

/* ---- On the loop ---- */

static void stop(Run *run)
{
    static const Error reason = {ERR_CANCELLED, "the query has ended"};
    if (run->stopping)
        return;
    run->stopping = true;
    inputs_cancel(&run->inputs);
    for (size_t i = 0; run->running > 0 && i < run->order.fragments.count; i++)
        execution_cancel(run->fragments[i].waker.execution, &reason);
}

static void fail_run(Run *run, const Error *error, uint64_t culprit)
{
    if (!run->stopping)
        run->outcome = (Outcome){.error = *error, .culprit = culprit};
    stop(run);
}

static void exchange_lost(Exchanges *exchanges, uint64_t backend, const Error *reason)
{
    Run *run = CONTAINER_OF(exchanges, Run, exchanges);
    Error error = *reason;
    error_context(&error, "backend %" PRIu64 " lost backend %" PRIu64, run->node->id, backend);
    if (!run->stopping)
        run->answered = false; /* rows that it had queued are lost, even if its fragments had finished */
    fail_run(run, &error, backend);
    settle(run);
}

static void fragment_ended(Post *post)
{
    RunningFragment *fragment = CONTAINER_OF(post, RunningFragment, ended);
    Run *run = fragment->run;
    if (fragment->outcome.status != OK) {
        fail_run(run, &fragment->outcome, 0);
    } else if (fragment->plan->kind != PLAN_SEND && !run->stopping) {
        run->rows.ended = true;
        if (run->loader)
            loader_conclude(run->loader, &run->outcome);
        if (!run->order.analyze)
            stop(run);
    }
    run->running--;
    settle(run);
}

static void inputs_ready(Inputs *inputs)
{
    Run *run = CONTAINER_OF(inputs, Run, inputs);
    if (inputs->error.status != OK)
        fail_run(run, &inputs->error, inputs->error.status == ERR_UNAVAILABLE ? run->node->id : 0);
    else
        fragments_start(run);
    settle(run);
}

static void plans_read(Errand *errand)
{
    Run *run = CONTAINER_OF(errand, Run, errand);
    uint64_t culprit = 0;
    if (!run->stopping &&
        (run->errand_error.status != OK || fragments_connect(run, &culprit, &run->errand_error) != OK))
        fail_run(run, &run->errand_error, culprit);
    if (run->stopping)
        settle(run);
    else if (!inputs_start(&run->inputs))
        inputs_ready(&run->inputs);
}

static void files_verified(Errand *errand)
{
    Run *run = CONTAINER_OF(errand, Run, errand);
    if (run->errand_error.status != OK) {
        run->outcome = (Outcome){.culprit = run->node->id};
        error_set(&run->outcome.error, ERR_UNAVAILABLE, "%s on backend %" PRIu64, run->errand_error.message,
                  run->node->id);
    }
    settle(run);
}

static void answer(Run *run)
{
    Status status = run->outcome.error.status;
    if ((status == ERR_CORRUPT || (status == OK && run->order.replaces)) && !run->verified) {
        run->verified = true;
        run->errand.task.share = NULL;
        errand_send(&run->errand, run->node->loop, run->node->disk, verify_files, files_verified);
        return;
    }
    if (status == OK && run->order.analyze)
        run->outcome.profiles = fragments_profile(run, &run->arena);
    if (status != OK)
        loader_count_text(run->loader, &run->outcome);
    node_note_write(run->node, &run->outcome.error);
    run->answered = true;
    if (run->exchanges.inlets.count + run->exchanges.outlets.count == 0)
        message_finish(&run->stream, &run->outcome);
    else
        message_send(&run->stream, MESSAGE_DONE, outcome_message, &run->outcome);
}

static void run_free(Run *run)
{
    exchanges_free(&run->exchanges);
    for (size_t i = 0; run->fragments && i < run->order.fragments.count; i++)
        if (run->fragments[i].waker.execution)
            execution_free(run->fragments[i].waker.execution);
    loader_free(run->loader);
    inputs_close(&run->inputs);
    pipe_destroy(&run->rows);
    governor_release(run->node->governor, &run->tenant);
    arena_free(&run->arena);
    run->node->runs--;
    free(run);
}

/* Does whatever has become possible. It may free the run. */
static void settle(Run *run)
{
    bool failed = run->outcome.error.status != OK;
    if (!failed)
        pipe_pump(&run->rows, &run->stream);
    bool idle = run->running == 0 && !run->errand.away && !run->inputs.waiting;
    if (idle && rpc_is_open(&run->stream) && !run->answered && (failed || run->rows.bytes == 0))
        answer(run);
    if (idle && !run->errand.away && !rpc_is_open(&run->stream))
        run_free(run);
}

static void rows_ready(Waker *waker)
{
    settle(CONTAINER_OF(waker, Run, rows_waker));
}

static void on_credited(RpcStream *stream)
{
    settle(CONTAINER_OF(stream, Run, stream));
}

static void abort_run(Run *run, const Error *reason)
{
    fail_run(run, reason, 0);
    settle(run);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    abort_run(CONTAINER_OF(stream, Run, stream), reason);
}

static void evict(Tenant *tenant, const Error *reason)
{
    abort_run(CONTAINER_OF(tenant, Run, tenant), reason);
}

static void on_received(RpcStream *stream, Message message)
{
    Run *run = CONTAINER_OF(stream, Run, stream);
    Error err;
    if (!run->stopping && loader_take_message(run->loader, message, &err) != OK)
        fail_run(run, &err, 0);
    settle(run);
}

static void take_order(Run *run)
{
    Node *node = run->node;
    if (run->order.memory_limit)
        run->tenant.budget.limit = run->order.memory_limit;
    run->tenant.query = run->order.query;
    run->tenant.writes = run->order.load != 0;
    run->tenant.evict = evict;
    governor_admit(node->governor, &run->tenant, &run->order.workload);
    run->exchanges = (Exchanges){.node = node, .tenant = &run->tenant, .lost = exchange_lost};
    run->inputs = (Inputs){
        .node = node, .held = run->order.removable.vectors, .arena = &run->arena, .done = inputs_ready};
    run->rows_waker = (Waker){.loop = node->loop, .woken = rows_ready};
    run->rows.reader = &run->rows_waker;
    run->fragments = arena_array(&run->arena, RunningFragment, run->order.fragments.count);
    for (size_t i = 0; i < run->order.fragments.count; i++) {
        const FragmentOrder *order = &run->order.fragments.items[i];
        run->fragments[i] = (RunningFragment){.run = run, .order = order, .ended.run = fragment_ended};
        FOR_EACH (scan, order->scans)
            FOR_EACH (shard, scan->shards)
                LIST_PUSH(&run->arena, &run->inputs.sets, *shard);
    }
    FOR_EACH (vectors, run->order.removable.vectors)
        LIST_PUSH(&run->arena, &run->inputs.sets, *vectors);
    if (run->order.load)
        run->loader = loader_new(node, &run->order, &run->inputs.source, &run->stream, &run->tenant.budget);
}

Status run_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {on_received, on_credited, on_broken};
    Run *run = heap_new(sizeof *run);
    run->node = node;
    node->runs++;
    budget_init(&run->tenant.budget, &node->budget, "the query", SIZE_MAX);
    run->arena = arena_make(&run->tenant.budget);
    pipe_init(&run->rows, &node->budget, PIPE_LINGER_FOREVER);
    if (message_read(body, run_message, &run->arena, &run->order, err) != OK) {
        run_free(run);
        return err->status;
    }
    if (!run->order.takes_text)
        loop_note_query(node->loop, NULL);
    rpc_accept(&run->stream, channel, &events);
    take_order(run);
    if (body.length > SHORT_ORDER_BYTES) {
        run->errand.task.share = run->tenant.share;
        errand_send(&run->errand, node->loop, node->workers, read_plans, plans_read);
    } else {
        read_plans(&run->errand);
        plans_read(&run->errand);
    }
    return OK;
}

Status profile_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {0};
    uint64_t query = 0;
    TRY(message_read(body, id_message, NULL, &query, err));
    Tenant *tenant = governor_find(node->governor, query);
    Arena arena = {0};
    Outcome outcome = {0};
    if (tenant)
        outcome.profiles = fragments_profile(CONTAINER_OF(tenant, Run, tenant), &arena);
    RpcStream stream = {0};
    rpc_accept(&stream, channel, &events);
    message_finish(&stream, &outcome);
    arena_free(&arena);
    return OK;
}
