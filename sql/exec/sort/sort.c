/* ORDER BY, with or without a limit. Slots collect rows, which are then sorted together; with a limit each
 * slot keeps only its best, and when memory is short it writes sorted runs that are merged at the end. */
#include "sql/exec/builders.h"
#include "sql/exec/runtime_filter.h"
#include "sql/exec/sort/merge.h"
#include "sql/exec/sort/threshold.h"

enum {
    TRIM_ROWS_MIN = 256,
    PARALLEL_ROWS_MIN = 64 * 1024,

    SORT_BYTES_PER_ROW = 20,
    MERGE_BATCHES = 256, /* the memory limit over the size of a run's batch: room for many runs at once */
};

typedef enum { CHORE_NONE, CHORE_TRIM, CHORE_SPILL } Chore;

typedef struct {
    SortedRows rows, best;
    Arena scratch;
    bool has_bound; /* `rows` starts with the best so far: as many as the limit, and the worst of them last */

    /* A chore sorts `rows`, and moves the first of them to `best` or to the last run. */
    Chore chore;
    bool sorted;
    size_t moved;

    Arena arena;
    LIST(Spill *) runs;
} Worker;

typedef struct {
    Sink sink;
    Step settle, unite, finish;
    Source source;
    Operator *op;
    SortKeys keys;
    uint64_t limit;
    Columns columns; /* the output's, then any other keys */
    const uint32_t *positions;
    RuntimeFilter *filter;
    Worker *workers;
    atomic_bool spilled;
    Merge *merge;
    uint64_t emitted;
} Sort;

static Status consume(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Sort *self = CONTAINER_OF(sink, Sort, sink);
    Worker *worker = &self->workers[slot];
    Arena *scratch = &worker->scratch;
    arena_reset(scratch);
    Batch batch = batch_pick(in, self->positions, self->columns.count, scratch);
    if (worker->has_bound) {
        const OrderKey *keys = order_keys(self->keys, self->columns, batch.columns, scratch);
        const OrderKey *best = sorted_rows_keys(&worker->rows, self->keys, scratch);
        batch = batch_select(
            &batch, rows_before(keys, batch.rows, best, self->limit - 1, self->keys.count, scratch), scratch);
    }
    return row_buffer_append(&worker->rows.buffer, &batch, err);
}

/* Chores. */

static void publish_bound(const Sort *self, const Worker *worker)
{
    SortKey key = self->keys.items[0];
    uint32_t position = columns_position(self->columns, key.column);
    Value bound = vector_value(&worker->rows.buffer.columns[position].vector, self->limit - 1);
    runtime_filter_tighten(self->filter, self->columns.items[position].type, bound, key.descending,
                           key.nulls_first);
}

static void end_chore(const Sort *self, Worker *worker)
{
    SortedRows old = worker->rows;
    sorted_rows_free(&old);
    worker->rows = worker->best;
    worker->best = old;
    worker->has_bound = worker->chore == CHORE_TRIM;
    worker->chore = CHORE_NONE;
    if (worker->has_bound && self->filter)
        publish_bound(self, worker);
}

static Status start_chore(Sort *self, Worker *worker, Chore chore, Error *err)
{
    worker->chore = chore;
    worker->sorted = false;
    worker->moved = 0;
    if (chore == CHORE_SPILL) {
        LIST_PUSH(&worker->arena, &worker->runs, spill_new(self->op));
        self->spilled = true;
    }
    TRY(sorted_rows_start(&worker->rows, self->keys, &worker->scratch, err));
    order_confine(worker->rows.order, chore == CHORE_TRIM ? self->limit - 1 : 0, self->limit);
    return OK;
}

static size_t run_batch_rows(const Sort *self, const RowBuffer *rows)
{
    size_t row_bytes = row_buffer_bytes(rows) / rows->rows + 1;
    return budget_limit(&self->op->budget) / MERGE_BATCHES / row_bytes + 1;
}

static Status continue_chore(Sort *self, Worker *worker, Error *err)
{
    if (!worker->sorted) {
        worker->sorted = order_step(worker->rows.order);
        return OK;
    }
    size_t wanted = MIN(worker->rows.buffer.rows, self->limit), end = wanted;
    if (worker->chore == CHORE_SPILL)
        end = MIN(end, worker->moved + run_batch_rows(self, &worker->rows.buffer));
    arena_reset(&worker->scratch);
    Batch batch = sorted_rows_read(&worker->rows, worker->moved, end, &worker->scratch);
    TRY(worker->chore == CHORE_TRIM ? row_buffer_append(&worker->best.buffer, &batch, err)
                                    : spill_append(worker->runs.items[worker->runs.count - 1], &batch, err));
    worker->moved += batch.rows;
    if (worker->moved == wanted)
        end_chore(self, worker);
    return OK;
}

/* Sorting takes memory of its own, and so does putting the slots' rows together. */
static bool must_spill(const Sort *self, const RowBuffer *rows)
{
    const Operator *op = self->op;
    size_t held = row_buffer_bytes(rows), needed = held + rows->rows * SORT_BYTES_PER_ROW;
    if (rows->rows == 0 || held < op->budget.used / op->slots / 4)
        return false;
    return operator_should_spill(op) || (needed > budget_limit(&op->budget) / op->slots / 16 &&
                                         needed > budget_available(&op->budget) / op->slots / 2);
}

static Status ready(Sink *sink, unsigned slot, Flow *flow, Error *err)
{
    Sort *self = CONTAINER_OF(sink, Sort, sink);
    Worker *worker = &self->workers[slot];
    size_t rows = worker->rows.buffer.rows;
    *flow = FLOW_AGAIN;
    if (worker->chore != CHORE_NONE)
        return continue_chore(self, worker, err);
    if (rows / 2 >= self->limit && rows >= TRIM_ROWS_MIN && self->limit > 0)
        return start_chore(self, worker, CHORE_TRIM, err);
    if (must_spill(self, &worker->rows.buffer))
        return start_chore(self, worker, CHORE_SPILL, err);
    *flow = self->limit == 0 ? FLOW_DONE : FLOW_MORE;
    return OK;
}

/* After the last row: if any slot has spilled, all do. */

static unsigned settle_slots(Step *step)
{
    Sort *self = CONTAINER_OF(step, Sort, settle);
    return self->spilled ? self->op->slots : 0;
}

static Status settle(Step *step, unsigned slot, Flow *flow, Error *err)
{
    Sort *self = CONTAINER_OF(step, Sort, settle);
    Worker *worker = &self->workers[slot];
    if (worker->chore != CHORE_NONE)
        return continue_chore(self, worker, err);
    if (worker->rows.buffer.rows > 0)
        return start_chore(self, worker, CHORE_SPILL, err);
    *flow = FLOW_DONE;
    return OK;
}

/* Otherwise the first slot takes the others' rows and divides them, and all slots sort the pieces. */

static unsigned unite_slots(Step *step)
{
    Sort *self = CONTAINER_OF(step, Sort, unite);
    for (unsigned slot = 0; slot < self->op->slots; slot++)
        self->workers[slot].moved = 0;
    return !self->spilled;
}

static Status unite(Step *step, unsigned slot, Flow *flow, Error *err)
{
    Sort *self = CONTAINER_OF(step, Sort, unite);
    Worker *first = &self->workers[slot];
    arena_reset(&first->scratch);
    for (Worker *other = first + 1; other < self->workers + self->op->slots; other++) {
        if (other->moved < other->rows.buffer.rows) {
            Batch batch = row_buffer_batch(&other->rows.buffer, other->moved / BATCH_ROWS, &first->scratch);
            other->moved += batch.rows;
            return row_buffer_append(&first->rows.buffer, &batch, err);
        }
        sorted_rows_free(&other->rows);
    }
    if (!first->rows.order) {
        TRY(sorted_rows_start(&first->rows, self->keys, &first->scratch, err));
        order_confine(first->rows.order, self->op->plan->sort.skipped, self->limit);
    }
    *flow = order_divide(first->rows.order) ? FLOW_DONE : FLOW_MORE;
    return OK;
}

static unsigned finish_slots(Step *step)
{
    Sort *self = CONTAINER_OF(step, Sort, finish);
    return self->spilled ? 0 : self->workers[0].rows.buffer.rows < PARALLEL_ROWS_MIN ? 1 : self->op->slots;
}

static Status finish(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot, (void)err;
    *flow = order_finish(CONTAINER_OF(step, Sort, finish)->workers[0].rows.order) ? FLOW_DONE : FLOW_MORE;
    return OK;
}

/* Output. */

static Merge *merge_runs(Sort *self)
{
    Worker *first = self->workers;
    for (Worker *other = first + 1; other < self->workers + self->op->slots; other++) {
        FOR_EACH (run, other->runs)
            LIST_PUSH(&first->arena, &first->runs, *run);
        other->runs.count = 0;
    }
    return merge_new(first->runs.items, first->runs.count, self->keys, self->columns, &self->op->budget);
}

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    Sort *self = CONTAINER_OF(source, Sort, source);
    Worker *worker = &self->workers[slot];
    arena_reset(&worker->scratch);
    if (self->spilled && !self->merge)
        self->merge = merge_runs(self);
    if (self->merge)
        TRY(merge_next(self->merge, &worker->scratch, out, err));
    else
        *out = sorted_rows_read(&worker->rows, self->emitted, MIN(worker->rows.buffer.rows, self->limit),
                                &worker->scratch);
    out->column_count = (uint32_t)self->op->plan->columns.count;
    out->rows = (uint32_t)MIN(out->rows, self->limit - self->emitted);
    self->emitted += out->rows;
    if (out->rows == 0) {
        sorted_rows_free(&worker->rows);
        *flow = FLOW_DONE;
    }
    return OK;
}

static void close_sort(void *state)
{
    Sort *self = state;
    merge_free(self->merge);
    for (Worker *worker = self->workers; worker < self->workers + self->op->slots; worker++) {
        FOR_EACH (run, worker->runs)
            spill_free(*run);
        sorted_rows_free(&worker->rows);
        sorted_rows_free(&worker->best);
        arena_free(&worker->arena);
        arena_free(&worker->scratch);
    }
}

Status sort_build(Operator *op, Stream *out, Error *err)
{
    SortPlan plan = op->plan->sort;
    Columns input_columns = operator_input_columns(op, 0);
    Sort *self = arena_new(op->arena, Sort);
    *self = (Sort){.sink = {consume, ready},
                   .settle = {settle, settle_slots},
                   .unite = {unite, unite_slots},
                   .finish = {finish, finish_slots},
                   .source = {next, source_in_one_slot},
                   .op = op,
                   .keys = plan.keys,
                   .limit = plan.limit,
                   .columns = LIST_COPY(op->arena, op->plan->columns),
                   .filter = plan.filter ? operator_runtime_filter(op, plan.filter) : NULL,
                   .workers = operator_slots(op, Worker)};
    FOR_EACH (key, plan.keys)
        if (!columns_find(self->columns, key->column))
            LIST_PUSH(op->arena, &self->columns, *columns_find(input_columns, key->column));
    self->positions = operator_positions(op, self->columns, input_columns);
    for (unsigned slot = 0; slot < op->slots; slot++)
        self->workers[slot] = (Worker){.scratch = arena_make(&op->budget),
                                       .arena = arena_make(&op->budget),
                                       .rows = sorted_rows_make(self->columns, &op->budget, op->arena),
                                       .best = sorted_rows_make(self->columns, &op->budget, op->arena)};
    op->state = self;
    op->close = close_sort;
    if (self->filter && plan.keys.count > 0 && plan.keys.items[0].descending)
        runtime_filter_favour_greatest(self->filter);

    Stream input;
    TRY(operator_build_input(op, 0, &input, err));
    stream_end(&input, op, &self->sink);
    operator_add_step(op, &self->settle);
    operator_add_step(op, &self->unite);
    operator_add_step(op, &self->finish);
    stream_add_source(out, op, &self->source);
    return OK;
}
