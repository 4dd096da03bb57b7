/* OVER. Rows go into buckets by their partition. Each slot then takes a bucket at a time, sorts it, and
 * gives it out with the calls' results, so only one bucket a slot has to fit in memory. */
#include "sql/exec/aggregate/groups.h"
#include "sql/exec/buckets.h"
#include "sql/exec/builders.h"
#include "sql/exec/window/evaluator.h"
#include "sql/exec/window/sieve.h"

enum { FRAME_ROWS_PER_TURN = 128 * 1024, PARALLEL_ROWS_MIN = 4 * BATCH_ROWS, SHARED_ROWS_MIN = 64 * 1024 };
#define PARTITION_NUMBER UINT32_MAX /* the id of a column that is added to the input's */

typedef enum { PHASE_CLAIM, PHASE_LOAD, PHASE_DIVIDE, PHASE_ARRANGE, PHASE_PREPARE, PHASE_EMIT } Phase;

typedef struct {
    Partitions set;
    Arena scratch;
    KeyHasher *hasher;
    Groups numbers; /* of partitions, for the sieve and the sort */
    Sieve sieve;
    uint64_t sieved, passed, rest; /* rows since the last verdict on it, and rows to let by untested */
    LIST(Evaluator *) evaluators;
    Phase phase;
    BucketReader reader;
    size_t prepared;       /* evaluators */
    uint32_t emitted, end; /* the places that it has yet to give out */
} Worker;

typedef struct {
    Sink sink;
    Step settle, divide, sort, prepare;
    Source source;
    Operator *op;
    const WindowPlan *plan;
    Columns input;
    const uint32_t *partition_positions, *output_positions;
    FrameRule *rules;
    Buckets *buckets;
    Worker *workers;
    bool shared; /* all slots work on the first worker's set */
    _Atomic uint64_t places_taken;
    atomic_uint emitters; /* slots that may still read that set */
} Window;

static Batch partition_keys(const Window *self, const Batch *batch, Arena *arena)
{
    return batch_pick(batch, self->partition_positions, self->plan->partition.count, arena);
}

static void forget_partitions(Worker *worker)
{
    groups_reset(&worker->numbers);
    sieve_forget(&worker->sieve);
}

/* *out is the rows of `in` that pass the sieve, if there is one, with their partitions' numbers added. */
static Status number_and_sieve(const Window *self, Worker *worker, const Batch *in, Batch *out, Error *err)
{
    Arena *arena = &worker->scratch;
    Batch keys = partition_keys(self, in, arena);
    const uint32_t *numbers;
    TRY(groups_find(&worker->numbers, &keys, NULL, arena, &numbers, err));
    uint32_t count = worker->numbers.count;
    Vector *columns = arena_array(arena, Vector, in->column_count + 1);
    memcpy(columns, in->columns, in->column_count * sizeof *columns);
    columns[in->column_count] = (Vector){.lane = LANE_I32, .values = numbers, .max = count};
    *out = (Batch){columns, in->column_count + 1, in->rows};
    if (worker->sieve.ranks && sieve_can_hold(&worker->sieve, count)) {
        const OrderKey *key = order_keys(self->plan->order, self->input, in->columns, arena);
        *out = batch_compact(out, sieve_test(&worker->sieve, key, numbers, count, in->rows, arena), arena);
    }
    return OK;
}

/* Before the buckets the sieve meets every partition. If they are too many for it, it rests. */
static Status sieve_input(const Window *self, Worker *worker, Batch *batch, Error *err)
{
    if (worker->rest > 0) {
        worker->rest -= MIN(worker->rest, batch->rows);
        return OK;
    }
    worker->sieved += batch->rows;
    TRY(number_and_sieve(self, worker, batch, batch, err));
    batch->column_count--;
    worker->passed += batch->rows;
    if (!sieve_can_hold(&worker->sieve, worker->numbers.count)) {
        worker->rest = worker->passed > worker->sieved / 2 ? 32 * worker->sieved : 0;
        worker->sieved = worker->passed = 0;
        forget_partitions(worker);
    }
    return OK;
}

static Status consume(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Window *self = CONTAINER_OF(sink, Window, sink);
    Worker *worker = &self->workers[slot];
    arena_reset(&worker->scratch);
    Batch batch = *in;
    if (worker->sieve.ranks)
        TRY(sieve_input(self, worker, &batch, err));
    if (batch.rows == 0)
        return OK;
    Batch keys = partition_keys(self, &batch, &worker->scratch);
    return buckets_add(self->buckets, slot, &batch, keys_hash(worker->hasher, &keys, &worker->scratch),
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
    forget_partitions(worker);
    worker->prepared = worker->emitted = worker->end = 0;
}

static void clear_workers(Window *self)
{
    for (unsigned slot = 0; slot < self->op->slots; slot++)
        clear_worker(&self->workers[slot]);
}

/* The phases. Each does one turn, and says whether it is *done. */

static Status load(Window *self, Worker *worker, bool *done, Error *err)
{
    Batch batch;
    TRY(buckets_read(self->buckets, &worker->reader, &worker->scratch, &batch, err));
    /* The other buckets of a shared set are empty, but the last claim gives back their memory. */
    *done = batch.rows == 0 && !(self->shared && buckets_claim(self->buckets, &worker->reader));
    if (batch.rows == 0)
        return OK;
    TRY(number_and_sieve(self, worker, &batch, &batch, err));
    return row_buffer_append(&worker->set.rows.buffer, &batch, err);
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

/* `holder` has arranged the set and prepared its evaluators. */
static Status emit(Window *self, const Worker *holder, Worker *worker, Batch *out, Error *err)
{
    Arena *arena = &worker->scratch;
    arena_reset(arena);
    const Partitions *set = &holder->set;
    size_t call_count = worker->evaluators.count;
    Stretch stretch = partitions_stretch(set, worker->emitted,
                                         MIN(worker->end - worker->emitted, (uint32_t)BATCH_ROWS), arena);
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
        Evaluator *evaluator = holder->evaluators.items[call];
        Evaluation at = {set, stretch, frames[call], arena, worker->evaluators.items[call]};
        TRY(evaluator->evaluate(evaluator, &at, &columns[c], err));
    }
    worker->emitted += stretch.count;
    *out = (Batch){columns, (uint32_t)output.count, stretch.count};
    return OK;
}

/* One turn of any phase before PHASE_EMIT. *flow is FLOW_DONE when no bucket is left. */
static Status advance(Window *self, Worker *worker, Flow *flow, Error *err)
{
    bool done = true;
    arena_reset(&worker->scratch);
    switch (worker->phase) {
    case PHASE_LOAD:
        TRY(load(self, worker, &done, err));
        break;
    case PHASE_DIVIDE:
        TRY(partitions_divide(&worker->set, &done, &worker->scratch, err));
        break;
    case PHASE_ARRANGE:
        TRY(partitions_arrange(&worker->set, &done, &worker->scratch, err));
        break;
    case PHASE_PREPARE:
        TRY(prepare(worker, &done, err));
        break;
    default:
        clear_worker(worker);
        *flow = buckets_claim(self->buckets, &worker->reader) ? FLOW_MORE : FLOW_DONE;
    }
    worker->phase += done;
    if (worker->phase > PHASE_LOAD && partitions_rows(&worker->set) == 0)
        worker->phase = PHASE_CLAIM;
    return OK;
}

/* Without PARTITION BY, a large input is one set, which the first worker holds and all work on. */

static bool shares_set(const Window *self)
{
    return self->plan->partition.count == 0 && self->op->slots > 1 &&
           buckets_rows(self->buckets) >= SHARED_ROWS_MIN;
}

static Status advance_first(Window *self, Phase goal, Flow *flow, Error *err)
{
    TRY(advance(self, self->workers, flow, err));
    if (self->workers->phase == goal)
        *flow = FLOW_DONE;
    return OK;
}

static unsigned divide_slots(Step *step)
{
    Window *self = CONTAINER_OF(step, Window, divide);
    self->shared = shares_set(self);
    return self->shared;
}

static Status divide_shared(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot;
    return advance_first(CONTAINER_OF(step, Window, divide), PHASE_ARRANGE, flow, err);
}

static unsigned sort_slots(Step *step)
{
    Window *self = CONTAINER_OF(step, Window, sort);
    return self->shared ? self->op->slots : 0;
}

static Status sort_shared(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot, (void)err;
    *flow = order_finish(CONTAINER_OF(step, Window, sort)->workers->set.rows.order) ? FLOW_DONE : FLOW_MORE;
    return OK;
}

static unsigned prepare_slots(Step *step)
{
    return CONTAINER_OF(step, Window, prepare)->shared;
}

static Status prepare_shared(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot;
    return advance_first(CONTAINER_OF(step, Window, prepare), PHASE_EMIT, flow, err);
}

static Status next_shared(Window *self, Worker *worker, Batch *out, Flow *flow, Error *err)
{
    uint32_t rows = partitions_rows(&self->workers->set);
    if (worker->emitted == worker->end) {
        uint64_t from = atomic_fetch_add(&self->places_taken, BATCH_ROWS);
        worker->emitted = (uint32_t)MIN(from, rows);
        worker->end = (uint32_t)MIN(from + BATCH_ROWS, rows);
    }
    if (worker->emitted < worker->end)
        return emit(self, self->workers, worker, out, err);
    *flow = FLOW_DONE;
    if (atomic_fetch_sub(&self->emitters, 1) == 1)
        clear_workers(self);
    return OK;
}

/* Output. */

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    Window *self = CONTAINER_OF(source, Window, source);
    Worker *worker = &self->workers[slot];
    if (self->shared)
        return next_shared(self, worker, out, flow, err);
    if (worker->phase != PHASE_EMIT)
        return advance(self, worker, flow, err);
    worker->end = partitions_rows(&worker->set);
    TRY(emit(self, worker, worker, out, err));
    if (worker->emitted == worker->end)
        worker->phase = PHASE_CLAIM;
    return OK;
}

static unsigned source_slots(Source *source)
{
    Window *self = CONTAINER_OF(source, Window, source);
    bool parallel =
        self->shared || (self->plan->partition.count > 0 && buckets_rows(self->buckets) >= PARALLEL_ROWS_MIN);
    FOR_EACH (evaluator, self->workers->evaluators)
        parallel &= !(self->shared && (*evaluator)->slides);
    unsigned slots = parallel ? self->op->slots : 1;
    self->emitters = slots;
    return slots;
}

static void close_window(void *state)
{
    Window *self = state;
    clear_workers(self);
    for (Worker *worker = self->workers; worker < self->workers + self->op->slots; worker++) {
        groups_free(&worker->numbers);
        key_hasher_free(worker->hasher);
        arena_free(&worker->scratch);
    }
    buckets_free(self->buckets);
}

/* Building. */

static EvaluatorMaker *choose_evaluator(const WindowCall *call, const WindowPlan *plan)
{
    if (call->function)
        return function_evaluator;
    if (window_spans_partition(call, plan))
        return partition_aggregate_evaluator;
    AggregateKind kind = aggregate_kind(call->call.function);
    if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX)
        return frame_extreme_evaluator;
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

static bool asks_for_peers(const WindowCall *call)
{
    if (!call->function || call->function->uses_frame)
        return call->by_range;
    WindowKind kind = window_kind(call->function);
    return kind >= WINDOW_RANK && kind <= WINDOW_CUME_DIST;
}

static void make_workers(Window *self)
{
    Operator *op = self->op;
    const WindowPlan *plan = self->plan;
    Columns held = LIST_COPY(op->arena, self->input), partition = {0};
    LIST_PUSH(op->arena, &held, (Column){.id = PARTITION_NUMBER, .type = type_of(TYPE_INT)});
    FOR_EACH (id, plan->partition)
        LIST_PUSH(op->arena, &partition, *columns_find(self->input, *id));
    self->partition_positions = operator_positions(op, partition, self->input);

    Partitions set = {0};
    LIST_PUSH(op->arena, &set.keys, (SortKey){.column = PARTITION_NUMBER});
    FOR_EACH (key, plan->order)
        LIST_PUSH(op->arena, &set.keys, *key);
    bool sieves = plan->order.count > 0 && plan->ranks <= SIEVE_RANKS_MAX;
    Sieve sieve = {.budget = &op->budget, .ranks = sieves ? plan->ranks : 0};
    FOR_EACH (call, plan->calls) {
        set.has_peers |= asks_for_peers(call);
        sieve.dense |= call->function == &window_functions[WINDOW_DENSE_RANK];
    }
    self->workers = operator_slots(op, Worker);
    for (unsigned slot = 0; slot < op->slots; slot++) {
        set.rows = sorted_rows_make(held, &op->budget, op->arena);
        self->workers[slot] = (Worker){.set = set,
                                       .scratch = arena_make(&op->budget),
                                       .hasher = key_hasher_new(partition.count, &op->budget),
                                       .numbers = groups_make(partition, 0, &op->budget),
                                       .sieve = sieve};
    }
}

Status window_build(Operator *op, Stream *out, Error *err)
{
    const WindowPlan *plan = &op->plan->window;
    Columns input_columns = operator_input_columns(op, 0);
    Window *self = arena_new(op->arena, Window);
    *self = (Window){.sink = {consume, ready},
                     .settle = {.run = settle},
                     .divide = {divide_shared, divide_slots},
                     .sort = {sort_shared, sort_slots},
                     .prepare = {prepare_shared, prepare_slots},
                     .source = {next, source_slots},
                     .op = op,
                     .plan = plan,
                     .input = input_columns,
                     .rules = arena_array(op->arena, FrameRule, plan->calls.count),
                     .buckets = buckets_new(op, (uint32_t)input_columns.count)};
    make_workers(self);
    op->state = self;
    op->close = close_window;
    Columns produced = LIST_COPY(op->arena, self->workers->set.rows.columns);
    FOR_EACH (call, plan->calls) {
        TRY(add_call(self, call, err));
        LIST_PUSH(op->arena, &produced, call->call.result);
    }
    self->output_positions = operator_positions(op, op->plan->columns, produced);

    Stream input;
    TRY(operator_build_input(op, 0, &input, err));
    stream_end(&input, op, &self->sink);
    operator_add_step(op, &self->settle);
    operator_add_step(op, &self->divide);
    operator_add_step(op, &self->sort);
    operator_add_step(op, &self->prepare);
    stream_add_source(out, op, &self->source);
    return OK;
}
