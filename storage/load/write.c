/* Slots write sealed runs before they take more input, and seal runs early when memory is short. */
#include "storage/load/write.h"
#include "sql/base/clock.h"
#include "storage/load/write_state.h"

enum { ROWS_WORTH_THREADS = BATCH_ROWS };

/* Not flushed early however short memory is: the files would be too small. */
#define BUFFER_FLOOR (32 * MIB)

/* However plentiful memory is: reusing a written run's pages is far quicker than touching fresh ones. */
#define BUFFERED_BYTES_PER_SLOT (400 * MIB)

/* Of the memory that it could have. Past the first, runs are sealed early; past the second, input waits. */
#define SHARE_TO_SEAL_AT 0.4
#define SHARE_TO_WAIT_AT 0.5

uint64_t write_rows_given(const WritePlan *plan, const Batch *batch, Arena *scratch)
{
    if (!plan->has_weights)
        return batch->rows;
    const int64_t *weights =
        vector_in_lane(&batch->columns[batch->column_count - 1], LANE_I64, batch->rows, scratch).values;
    uint64_t rows = 0;
    for (uint32_t i = 0; i < batch->rows; i++)
        rows += (uint64_t)weights[i];
    return rows;
}

/* ---- Memory ---- */

/* Whether the operator holds more than `share` of all that it could. The rest is for buffers to double,
 * for sorting, and for other statements. */
static bool holds_more_than(const Write *write, double share)
{
    const Budget *budget = &write->op->budget;
    size_t used = budget->used;
    return used > MIN(BUFFER_FLOOR, budget_limit(budget) / 4) &&
           (double)used > share * ((double)used + (double)budget_available(budget));
}

static bool holds_enough(const Write *write)
{
    return write->bytes > write->op->slots * BUFFERED_BYTES_PER_SLOT ||
           holds_more_than(write, SHARE_TO_SEAL_AT);
}

/* ---- Writing sealed runs ---- */

typedef enum { WORK_CLAIMED, WORK_ALL_TAKEN, WORK_NONE } WorkFound;

static bool claim_from_oldest(const Write *write, bool alone, Run **run, uint32_t *task)
{
    FOR_EACH (sealed, write->sealed) {
        *run = *sealed;
        if (!(alone && write_run_is_busy(*run)) && write_run_claim(*run, task))
            return true;
    }
    return false;
}

/* Slots that share a run wait for each other's writes to its file, so each first looks for one of its own. */
static WorkFound claim_task(Write *write, bool will_wait, Run **run, uint32_t *task)
{
    pthread_mutex_lock(&write->lock);
    bool claimed = claim_from_oldest(write, true, run, task) || claim_from_oldest(write, false, run, task);
    WorkFound found = claimed ? WORK_CLAIMED : write->sealed.count > 0 ? WORK_ALL_TAKEN : WORK_NONE;
    write->someone_waits |= will_wait && found == WORK_ALL_TAKEN;
    pthread_mutex_unlock(&write->lock);
    return found;
}

static void remove_sealed(Write *write, const Run *run)
{
    size_t kept = 0;
    FOR_EACH (other, write->sealed)
        if (*other != run)
            write->sealed.items[kept++] = *other;
    write->sealed.count = kept;
}

static Status take_turn(Write *write, Run *run, uint32_t task, Arena *scratch, Error *err)
{
    bool done;
    TRY(write_run_work(run, task, scratch, &done, err));

    pthread_mutex_lock(&write->lock);
    bool finished = write_run_yield(run, task, done), wake = done && write->someone_waits;
    if (finished)
        remove_sealed(write, run);
    write->someone_waits &= !wake;
    pthread_mutex_unlock(&write->lock);

    if (finished)
        write_run_free(run);
    if (wake)
        execution_wake(write->op->execution);
    return OK;
}

static void sync_run(Task *task)
{
    Syncer *syncer = CONTAINER_OF(task, Syncer, task);
    Write *write = syncer->write;
    Error err;
    if (take_turn(write, syncer->run, 0, NULL, &err) != OK)
        execution_cancel(write->op->execution, &err);
    pthread_mutex_lock(&write->lock);
    syncer->run = NULL;
    pthread_cond_signal(&write->syncer_freed);
    pthread_mutex_unlock(&write->lock);
}

/* False if all are in use: the disk is then behind, and the slot may as well wait for it. */
static bool hand_to_syncer(Write *write, Run *run)
{
    pthread_mutex_lock(&write->lock);
    Syncer *syncer = write->syncers;
    while (syncer < write->syncers + SYNCERS && syncer->run)
        syncer++;
    bool found = syncer < write->syncers + SYNCERS;
    if (found) {
        *syncer = (Syncer){{.run = sync_run}, write, run};
        scheduler_submit(write->target.host->disk, &syncer->task);
    }
    pthread_mutex_unlock(&write->lock);
    return found;
}

static void await_syncers(Write *write)
{
    pthread_mutex_lock(&write->lock);
    for (size_t i = 0; i < SYNCERS; i++)
        while (write->syncers[i].run)
            pthread_cond_wait(&write->syncer_freed, &write->lock);
    pthread_mutex_unlock(&write->lock);
}

static Status run_task(Write *write, unsigned slot, Run *run, uint32_t task, Error *err)
{
    if (write->target.host->disk && write_run_only_syncs(run) && hand_to_syncer(write, run))
        return OK;
    arena_reset(&write->slots[slot].scratch);
    return take_turn(write, run, task, &write->slots[slot].scratch, err);
}

static Status ready(Sink *sink, unsigned slot, Flow *flow, Error *err)
{
    Write *write = CONTAINER_OF(sink, Write, sink);
    bool must_wait = holds_more_than(write, SHARE_TO_WAIT_AT);
    Run *run;
    uint32_t task;
    switch (claim_task(write, must_wait, &run, &task)) {
    case WORK_CLAIMED:
        *flow = FLOW_AGAIN;
        return run_task(write, slot, run, task, err);
    case WORK_ALL_TAKEN:
        *flow = must_wait ? FLOW_BLOCKED : FLOW_MORE;
        return OK;
    default:
        *flow = holds_enough(write) && shards_seal_largest(write) ? FLOW_AGAIN : FLOW_MORE;
        return OK;
    }
}

/* ---- Taking rows ---- */

static Status check_nulls(const Table *table, const Batch *batch, Error *err)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        const uint8_t *nulls = batch->columns[i].nulls;
        if (!column->nullable && nulls && mask_count(nulls, batch->rows) > 0)
            return fail(err, ERR_NULL_VALUE, "Column '%.*s' cannot be null", STR_ARG(column->name));
    }
    return OK;
}

static Status consume(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Write *write = CONTAINER_OF(sink, Write, sink);
    const Table *table = write->target.table;
    TRY(check_nulls(table, in, err));
    write->slots[slot].rows += in->rows;
    return write->router ? partition_router_take(write->router, slot, in, err)
                         : shards_take_rows(write, slot, (RoutedRows){0, table->shard_count, in}, err);
}

/* ---- After the last row ---- */

static unsigned begin_catch_up(Step *step)
{
    Write *write = CONTAINER_OF(step, Write, catch_up);
    unsigned behind = 0;
    for (size_t i = 0; i < write->op->slots; i++)
        behind += write->slots[i].postponed.count > 0 || (write->router && write->slots[i].rows > 0);
    return behind;
}

static Status catch_up(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot;
    Write *write = CONTAINER_OF(step, Write, catch_up);
    unsigned next = write->slots_caught_up++;
    if (next >= write->op->slots) {
        *flow = FLOW_DONE;
        return OK;
    }
    if (write->router)
        TRY(partition_router_flush(write->router, next, err));
    return shards_append_postponed(write, &write->slots[next], true, err);
}

static unsigned begin_drain(Step *step)
{
    Write *write = CONTAINER_OF(step, Write, drain);
    uint64_t rows = 0;
    for (size_t i = 0; i < write->op->slots; i++)
        rows += write->slots[i].rows;
    shards_seal_all(write);
    return rows < ROWS_WORTH_THREADS && write->sealed.count <= 1 ? 1 : write->op->slots;
}

static Status drain(Step *step, unsigned slot, Flow *flow, Error *err)
{
    Write *write = CONTAINER_OF(step, Write, drain);
    Run *run;
    uint32_t task;
    WorkFound found = claim_task(write, true, &run, &task);
    if (found == WORK_CLAIMED)
        return run_task(write, slot, run, task, err);
    *flow = found == WORK_NONE ? FLOW_DONE : FLOW_BLOCKED;
    return OK;
}

static Status report(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot;
    Write *write = CONTAINER_OF(step, Write, report);
    RunTarget *target = &write->target;
    size_t count = write->op->plan->write.table->columns.count;
    *flow = FLOW_DONE;
    if (write->router)
        partition_router_finish(write->router);
    if (write->actions)
        actions_count(write->actions, &target->host->actions);
    bool adds_rows = !write->actions ||
                     target->host->actions.rows[ROW_INSERT] + target->host->actions.rows[ROW_UPDATE] > 0;
    return target->host->summarise(target->host, target->summaries, adds_rows ? count : 0, err);
}

static void close_write(void *state)
{
    Write *write = state;
    await_syncers(write);
    for (Shard *shard = write->opened; shard; shard = shard->next) {
        write_run_free(shard->run);
        pthread_mutex_destroy(&shard->lock);
    }
    FOR_EACH (run, write->sealed)
        write_run_free(*run);
    for (size_t i = 0; i < write->op->slots; i++) {
        arena_free(&write->slots[i].scratch);
        arena_free(&write->slots[i].kept);
    }
    partition_router_free(write->router);
    numberer_free(write->numberer);
    actions_free(write->actions);
    arena_free(&write->arena);
    pthread_cond_destroy(&write->syncer_freed);
    pthread_mutex_destroy(&write->lock);
    pthread_mutex_destroy(&write->target.lock);
}

Status write_build(Operator *op, WriteHost *host, Error *err)
{
    const Table *table = op->plan->write.has_actions ? actions_stored_table(op) : op->plan->write.table;
    Write *write = arena_new(op->arena, Write);
    *write = (Write){
        .sink = {.consume = consume, .ready = ready},
        .catch_up = {.run = catch_up, .slots_wanted = begin_catch_up},
        .drain = {.run = drain, .slots_wanted = begin_drain},
        .report = {.run = report, .slots_wanted = step_in_one_slot},
        .op = op,
        .target = {.plan = &op->plan->write,
                   .table = table,
                   .budget = &op->budget,
                   .host = host,
                   .summaries = arena_array(op->arena, ColumnSummary, table->columns.count)},
        .slots = operator_slots(op, WriteSlot),
        .first_shard = (uint32_t)hash_u64((uint64_t)clock_monotonic()),
        .arena = arena_make(&op->budget),
    };
    pthread_mutex_init(&write->lock, NULL);
    pthread_cond_init(&write->syncer_freed, NULL);
    pthread_mutex_init(&write->target.lock, NULL);
    if (table_is_partitioned(table))
        write->router = partition_router_new(op, host, shards_take_rows, write);
    write->shards = arena_zeroed(op->arena, (write->router ? partition_router_capacity(write->router) : 1) *
                                                sizeof *write->shards);
    for (size_t i = 0; i < op->slots; i++)
        write->slots[i].scratch = write->slots[i].kept = arena_make(&op->budget);
    op->state = write;
    op->close = close_write;

    Stream input = {0};
    TRY(operator_build_input(op, 0, &input, err));
    write->numberer = numberer_build(host->numbering, op, &input);
    if (op->plan->write.has_actions)
        write->actions = actions_add(op, host, &input);
    stream_end(&input, op, &write->sink);
    if (write->actions)
        actions_add_steps(write->actions);
    operator_add_step(op, &write->catch_up);
    operator_add_step(op, &write->drain);
    operator_add_step(op, &write->report);
    return OK;
}
