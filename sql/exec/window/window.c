/* OVER. Rows go into buckets by their partition. Each slot then takes a bucket at a time, sorts it, and
 * gives it out with the calls' results, so only one bucket a slot has to fit in memory. */
#include "sql/exec/aggregate/keys.h"
#include "sql/exec/buckets.h"
#include "sql/exec/builders.h"
#include "sql/exec/window/evaluator.h"

enum { FRAME_ROWS_PER_TURN = 128 * 1024, PARALLEL_ROWS_MIN = 4 * BATCH_ROWS };

typedef enum { PHASE_CLAIM, PHASE_LOAD, PHASE_ARRANGE, PHASE_PREPARE, PHASE_EMIT } Phase;

typedef struct {
    Partitions set;
    Arena scratch;
    KeyHasher *hasher;
    LIST(Evaluator *) evaluators;
    Phase phase;
    BucketReader reader;
    size_t prepared; /* evaluators */
    uint32_t emitted;
} Worker;

typedef struct {
    Sink sink;
    Step settle;
    Source source;
    Operator *op;
    const uint32_t *partition_positions, *output_positions;
    FrameRule *rules;
    Buckets *buckets;
    Worker *workers;
} Window;

static Status consume(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Window *self = CONTAINER_OF(sink, Window, sink);
    Worker *worker = &self->workers[slot];
    arena_reset(&worker->scratch);
    Batch keys = batch_pick(in, self->partition_positions, worker->set.partition_keys, &worker->scratch);
    return buckets_add(self->buckets, slot, in, keys_hash(worker->hasher, &keys, &worker->scratch),
                       &worker->scratch, err);
}

static Status ready(Sink *sink, unsigned slot, Flow *flow, Error *err)
{
    bool spilling;
    TRY(buckets_relieve(CONTAINER_OF(sink, Window, sink)->buckets, slot, &spilling, err));
    *flow = spilling ? FLOW_AGAIN : FLOW_MORE;
    return OK;
}

static Status settle(Step *step, unsigned slot, Flow *flow, Error *err)
{
    bool spilling;
    TRY(buckets_settle(CONTAINER_OF(step, Window, settle)->buckets, slot, &spilling, err));
    *flow = spilling ? FLOW_MORE : FLOW_DONE;
    return OK;
}

static void clear_worker(Worker *worker)
{
    FOR_EACH (evaluator, worker->evaluators)
        if ((*evaluator)->clear)
            (*evaluator)->clear(*evaluator);
    partitions_free(&worker->set);
    worker->prepared = worker->emitted = 0;
}

/* The phases. Each does one turn, and says whether it is *done. */

static Status load(Window *self, Worker *worker, bool *done, Error *err)
{
    Batch batch;
    TRY(buckets_read(self->buckets, &worker->reader, &worker->scratch, &batch, err));
    *done = batch.rows == 0;
    return *done ? OK : row_buffer_append(&worker->set.rows.buffer, &batch, err);
}

static Status prepare(Worker *worker, bool *done, Error *err)
{
    *done = worker->prepared == worker->evaluators.count;
    if (*done)
        return OK;
    Evaluator *evaluator = worker->evaluators.items[worker->prepared];
    bool prepared = true;
    if (evaluator->prepare)
        TRY(evaluator->prepare(evaluator, &worker->set, &prepared, &worker->scratch, err));
    worker->prepared += prepared;
    return OK;
}

/* How many rows' frames may be read in full within a turn. */
static uint32_t rows_per_turn(const Frame *frames, uint32_t count)
{
    uint32_t rows = 0;
    for (size_t read = 0; rows < count && read < FRAME_ROWS_PER_TURN; rows++)
        read += frames[rows].to - frames[rows].from;
    return rows;
}

static Status emit(Window *self, Worker *worker, Batch *out, Error *err)
{
    Arena *arena = &worker->scratch;
    const Partitions *set = &worker->set;
    size_t call_count = worker->evaluators.count;
    Stretch stretch = partitions_stretch(set, worker->emitted, arena);
    const Frame **frames = arena_array(arena, const Frame *, call_count);
    for (size_t i = 0; i < call_count; i++) {
        if (worker->evaluators.items[i]->uses_frames)
            frames[i] = frames_find(&self->rules[i], set, stretch, arena);
        if (worker->evaluators.items[i]->reads_whole_frames)
            stretch.count = rows_per_turn(frames[i], stretch.count);
    }
    Columns output = self->op->plan->columns;
    Vector *columns = arena_array(arena, Vector, output.count);
    for (size_t c = 0; c < output.count; c++) {
        size_t position = self->output_positions[c], call = position - set->rows.columns.count;
        if (position < set->rows.columns.count) {
            columns[c] = vector_gather(&set->rows.buffer.columns[position].vector, set->order + stretch.from,
                                       stretch.count, arena);
            continue;
        }
        Evaluator *evaluator = worker->evaluators.items[call];
        TRY(evaluator->evaluate(evaluator, &(Evaluation){set, stretch, frames[call], arena}, &columns[c],
                                err));
    }
    worker->emitted += stretch.count;
    *out = (Batch){columns, (uint32_t)output.count, stretch.count};
    return OK;
}

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    Window *self = CONTAINER_OF(source, Window, source);
    Worker *worker = &self->workers[slot];
    bool done = true;
    arena_reset(&worker->scratch);
    if (worker->phase > PHASE_LOAD && worker->emitted == partitions_rows(&worker->set))
        worker->phase = PHASE_CLAIM;
    switch (worker->phase) {
    case PHASE_CLAIM:
        clear_worker(worker);
        *flow = buckets_claim(self->buckets, &worker->reader) ? FLOW_MORE : FLOW_DONE;
        break;
    case PHASE_LOAD:
        TRY(load(self, worker, &done, err));
        break;
    case PHASE_ARRANGE:
        TRY(partitions_arrange(&worker->set, &done, &worker->scratch, err));
        break;
    case PHASE_PREPARE:
        TRY(prepare(worker, &done, err));
        break;
    case PHASE_EMIT:
        return emit(self, worker, out, err);
    }
    worker->phase += done;
    return OK;
}

static unsigned source_slots(Source *source)
{
    Window *self = CONTAINER_OF(source, Window, source);
    return self->op->plan->window.partition.count == 0 || buckets_rows(self->buckets) < PARALLEL_ROWS_MIN
               ? 1
               : self->op->slots;
}

static void close_window(void *state)
{
    Window *self = state;
    for (Worker *worker = self->workers; worker < self->workers + self->op->slots; worker++) {
        clear_worker(worker);
        key_hasher_free(worker->hasher);
        arena_free(&worker->scratch);
    }
    buckets_free(self->buckets);
}

/* Building. */

static bool spans_partition(const WindowCall *call, const WindowPlan *plan)
{
    bool all_peers = call->by_range && plan->order.count == 0;
    return (call->start.kind == BOUND_UNBOUNDED_PRECEDING ||
            (all_peers && call->start.kind == BOUND_CURRENT_ROW)) &&
           (call->end.kind == BOUND_UNBOUNDED_FOLLOWING ||
            (all_peers && call->end.kind == BOUND_CURRENT_ROW));
}

static EvaluatorMaker *choose_evaluator(const WindowCall *call, const WindowPlan *plan)
{
    if (call->function)
        return function_evaluator;
    if (spans_partition(call, plan))
        return partition_aggregate_evaluator;
    unsigned flags = call->call.function->flags;
    return flags & AGG_HOLISTIC && !(flags & AGG_ORDERED) ? frame_percentile_evaluator
                                                          : frame_aggregate_evaluator;
}

static Status add_call(Window *self, const WindowCall *call, Error *err)
{
    Operator *op = self->op;
    TRY(frame_rule_make(call, op, &self->rules[self->workers->evaluators.count], err));
    for (Worker *worker = self->workers; worker < self->workers + op->slots; worker++) {
        Evaluator *evaluator;
        TRY(choose_evaluator(call, &op->plan->window)(call, op, &evaluator, err));
        LIST_PUSH(op->arena, &worker->evaluators, evaluator);
    }
    return OK;
}

static void make_workers(Window *self)
{
    Operator *op = self->op;
    const WindowPlan *plan = &op->plan->window;
    Columns input = operator_input_columns(op, 0), partition = {0};
    SortKeys keys = {0};
    FOR_EACH (id, plan->partition) {
        LIST_PUSH(op->arena, &keys, (SortKey){.column = *id});
        LIST_PUSH(op->arena, &partition, *columns_find(input, *id));
    }
    FOR_EACH (key, plan->order)
        LIST_PUSH(op->arena, &keys, *key);
    self->partition_positions = operator_positions(op, partition, input);
    self->workers = operator_slots(op, Worker);
    for (unsigned slot = 0; slot < op->slots; slot++)
        self->workers[slot] = (Worker){.set = {.rows = sorted_rows_make(input, &op->budget, op->arena),
                                               .keys = keys,
                                               .partition_keys = partition.count},
                                       .scratch = arena_make(&op->budget),
                                       .hasher = key_hasher_new(partition.count, &op->budget)};
}

Status window_build(Operator *op, Stream *out, Error *err)
{
    const WindowPlan *plan = &op->plan->window;
    Columns produced = operator_input_columns(op, 0);
    Window *self = arena_new(op->arena, Window);
    *self = (Window){.sink = {consume, ready},
                     .settle = {.run = settle},
                     .source = {next, source_slots},
                     .op = op,
                     .rules = arena_array(op->arena, FrameRule, plan->calls.count),
                     .buckets = buckets_new(op, (uint32_t)produced.count)};
    make_workers(self);
    op->state = self;
    op->close = close_window;
    produced = LIST_COPY(op->arena, produced);
    FOR_EACH (call, plan->calls) {
        TRY(add_call(self, call, err));
        LIST_PUSH(op->arena, &produced, call->call.result);
    }
    self->output_positions = operator_positions(op, op->plan->columns, produced);

    Stream input;
    TRY(operator_build_input(op, 0, &input, err));
    stream_end(&input, op, &self->sink);
    operator_add_step(op, &self->settle);
    stream_add_source(out, op, &self->source);
    return OK;
}
