/* GROUP BY. Each slot folds its rows into a table of its own, for as long as that pays; whatever does not
 * stay there goes into buckets, which are then aggregated one by one. README.md has the reasons. */
#include "sql/exec/aggregate/first_groups.h"
#include "sql/exec/aggregate/recipe.h"
#include "sql/exec/buckets.h"
#include "sql/exec/builders.h"
#include "sql/sketch/hyperloglog.h"
#include <math.h>

enum {
    TABLE_GROUPS_MIN = 120 * 1024, /* a table that holds this many is still in the cache */
    TABLE_GROUPS_MAX = 4 << 20,
    SMALL_TABLE_GROUPS = 16 * 1024,
    ROWS_PER_GROUP_TO_GROW = 4,      /* at that size; a larger table is slower, and must save more */
    HOLISTIC_TABLE_ROWS = 64 * 1024, /* whose values are still in the cache */
    HOLISTIC_ROWS_PER_GROUP_MIN = 16,
    SKETCH_PRECISION = 8,
    SKETCH_SAMPLING = 128,
};

typedef struct {
    Groups groups;
    Tally tally;
    uint64_t rows;     /* that went into it */
    uint32_t finished; /* groups that have been read out */
} GroupTable;

typedef enum { PHASE_SEAL, PHASE_EMIT, PHASE_LOAD } Phase;

typedef struct {
    _Alignas(CACHE_LINE) Arena scratch;
    GroupTable table;
    GroupTable retired; /* on its way into the buckets, while `table` fills */
    KeyHasher *hasher;
    Cutoff cutoff;
    uint32_t table_limit;
    uint64_t bypass_rows, bypass_length; /* rows that are still to skip the table, out of how many */
    uint64_t bucketed_rows;
    uint8_t bucketed_keys[1 << SKETCH_PRECISION]; /* a sketch of a sample of them */
    Phase phase;
    BucketReader reader;
} Worker;

/* Inside the operator, a batch is the keys, then the partial columns, and in the buckets perhaps a hash. */
typedef struct {
    Sink sink;
    Step gather, flush;
    Source source;
    Operator *op;
    Columns keys;
    const uint32_t *key_positions, *output_positions;
    Recipe recipe;
    bool keeps_hashes; /* texts are too dear to hash twice */
    Buckets *buckets;
    bool uses_buckets; /* settled after the last row; if not, the first worker's table has everything */
    Worker *workers;
} Aggregation;

static uint32_t partial_width(const Aggregation *self)
{
    return (uint32_t)self->keys.count + self->recipe.width;
}

static Batch keys_of(const Aggregation *self, const Batch *batch)
{
    return (Batch){batch->columns, (uint32_t)self->keys.count, batch->rows};
}

/* Tables. */

static void table_open(Aggregation *self, GroupTable *table)
{
    Operator *op = self->op;
    if (table->groups.keys)
        return;
    double expected_rows = fmin(op->plan->inputs.items[0]->rows / op->slots, TABLE_GROUPS_MAX);
    table->groups = groups_make(self->keys, (uint64_t)expected_rows, &op->budget);
    table->tally = tally_make(&self->recipe, &op->budget);
}

static void table_clear(GroupTable *table)
{
    groups_clear(&table->groups);
    tally_clear(&table->tally);
    table->rows = table->finished = 0;
}

static void table_free(GroupTable *table)
{
    groups_free(&table->groups);
    tally_free(&table->tally);
}

static Status table_tally(GroupTable *table, const Batch *batch, const uint32_t *groups, Arena *scratch,
                          Error *err)
{
    table->rows += batch->rows;
    return tally_absorb(&table->tally, batch->columns + table->groups.key_count,
                        (Assignment){groups, batch->rows, table->groups.count}, scratch, err);
}

static Status table_absorb(Aggregation *self, GroupTable *table, const Batch *batch, const uint64_t *hashes,
                           Arena *scratch, Error *err)
{
    Batch keys = keys_of(self, batch);
    const uint32_t *groups;
    table_open(self, table);
    TRY(groups_find(&table->groups, &keys, hashes, scratch, &groups, err));
    return table_tally(table, batch, groups, scratch, err);
}

static bool table_has_more(const GroupTable *table)
{
    return table->finished < table->groups.count;
}

/* The next batch of its groups, in partial form or as results. */
static Status table_read(const Aggregation *self, GroupTable *table, bool results, Arena *arena, Batch *out,
                         Error *err)
{
    GroupRange range = {table->finished, MIN(table->groups.count - table->finished, (uint32_t)BATCH_ROWS)};
    uint32_t width =
        results ? (uint32_t)(self->keys.count + self->recipe.outcomes.count) : partial_width(self);
    Vector *columns = arena_array(arena, Vector, width), *rest = columns + self->keys.count;
    groups_read(&table->groups, range.from, columns);
    table->finished += range.count;
    *out = (Batch){columns, width, range.count};
    return results ? tally_results(&table->tally, &self->recipe, range, rest, arena, err)
                   : tally_read(&table->tally, range, rest, arena, err);
}

/* Input. */

static const uint64_t *hash_keys(Aggregation *self, Worker *worker, const Batch *batch)
{
    Batch keys = keys_of(self, batch);
    if (!worker->hasher)
        worker->hasher = key_hasher_new(keys.column_count, &self->op->budget);
    return keys_hash(worker->hasher, &keys, &worker->scratch);
}

static Status send_to_buckets(Aggregation *self, unsigned slot, Batch batch, const uint64_t *hashes,
                              Error *err)
{
    Worker *worker = &self->workers[slot];
    bool has_table_to_grow = !self->recipe.holistic;
    for (size_t row = 0; has_table_to_grow && row < batch.rows; row++)
        if (UNLIKELY(hashes[row] % SKETCH_SAMPLING == 0))
            hll_add(worker->bucketed_keys, SKETCH_PRECISION, hashes[row]);
    worker->bucketed_rows += batch.rows;
    if (self->keeps_hashes) {
        Vector *columns = arena_array(&worker->scratch, Vector, batch.column_count + 1);
        memcpy(columns, batch.columns, batch.column_count * sizeof *columns);
        columns[batch.column_count++] =
            (Vector){.values = hashes, .lane = LANE_I64, .min = INT64_MIN, .max = INT64_MAX};
        batch.columns = columns;
    }
    return buckets_add(self->buckets, slot, &batch, hashes, &worker->scratch, err);
}

static void retire_table(Worker *worker)
{
    GroupTable empty = worker->retired;
    assert(empty.groups.count == 0);
    worker->retired = worker->table;
    worker->table = empty;
}

/* Whether the same keys keep reaching the buckets, so that a table large enough for them all would pay. */
static bool raise_table_limit(const Aggregation *self, Worker *worker)
{
    double keys = hll_estimate(worker->bucketed_keys, SKETCH_PRECISION) * SKETCH_SAMPLING;
    double repeats = ROWS_PER_GROUP_TO_GROW * sqrt(fmax(keys / TABLE_GROUPS_MIN, 1));
    if ((double)worker->bucketed_rows < keys * repeats || 2 * keys > TABLE_GROUPS_MAX ||
        worker->table_limit > keys || buckets_have_spilled(self->buckets))
        return false;
    worker->table_limit = (uint32_t)(2 * keys);
    return true;
}

/* One that has not paid is skipped for a stretch, which doubles each time. */
static void judge_and_retire(Worker *worker, bool paid)
{
    worker->bypass_length = paid ? 0 : MAX(2 * worker->bypass_length, 8 * worker->table.rows);
    worker->bypass_rows = worker->bypass_length;
    retire_table(worker);
}

/* It saves no values, but each key goes to the buckets only once. */
static void review_holistic_table(Worker *worker)
{
    uint64_t rows = worker->table.rows, groups = worker->table.groups.count;
    if (MAX(rows, groups * HOLISTIC_ROWS_PER_GROUP_MIN) >= HOLISTIC_TABLE_ROWS)
        judge_and_retire(worker, rows >= groups * HOLISTIC_ROWS_PER_GROUP_MIN);
}

/* Retires the table if these keys are better off without it. */
static void review_table(const Aggregation *self, Worker *worker, const Batch *keys)
{
    const Groups *groups = &worker->table.groups;
    if (groups->count < SMALL_TABLE_GROUPS)
        return;
    bool covered = direct_map_covers(&groups->map, keys);
    if (groups->mapped ? covered : groups->count < worker->table_limit || raise_table_limit(self, worker))
        return;
    /* A map is cheap enough to use on the chance of a repeat, unless runs account for the repeats. */
    bool had_runs = worker->table.rows >= 2 * groups->lookups;
    bool paid = groups->lookups >= 2 * (uint64_t)groups->count || ((groups->mapped || covered) && !had_runs);
    judge_and_retire(worker, paid);
}

/* Runs are still worth collapsing: they make a table that is retired from the start. */
static Status bypass_table(Aggregation *self, unsigned slot, Batch batch, Error *err)
{
    Worker *worker = &self->workers[slot];
    GroupTable *runs = &worker->retired;
    Batch keys = keys_of(self, &batch);
    worker->bypass_rows -= MIN(worker->bypass_rows, batch.rows);
    if (self->recipe.holistic || table_has_more(runs) || !keys_have_runs(&keys, &worker->scratch))
        return send_to_buckets(self, slot, batch, hash_keys(self, worker, &batch), err);
    const uint32_t *groups;
    table_open(self, runs);
    TRY(groups_of_runs(&runs->groups, &keys, &worker->scratch, &groups, err));
    return table_tally(runs, &batch, groups, &worker->scratch, err);
}

static Status consume(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Aggregation *self = CONTAINER_OF(sink, Aggregation, sink);
    Worker *worker = &self->workers[slot];
    arena_reset(&worker->scratch);
    Vector *columns = arena_array(&worker->scratch, Vector, partial_width(self));
    for (size_t k = 0; k < self->keys.count; k++)
        columns[k] = in->columns[self->key_positions[k]];
    recipe_lift(&self->recipe, in, columns + self->keys.count, &worker->scratch);
    Batch batch = {columns, partial_width(self), in->rows};

    TRY(cutoff_review(&worker->cutoff, &worker->table.groups, err));
    if (self->recipe.holistic)
        review_holistic_table(worker);
    else
        review_table(self, worker, &batch);
    if (!self->recipe.only_results && worker->bypass_rows == 0)
        return table_absorb(self, &worker->table, &batch, NULL, &worker->scratch, err);
    return bypass_table(self, slot, batch, err);
}

static Status drain_retired(Aggregation *self, unsigned slot, Error *err)
{
    Worker *worker = &self->workers[slot];
    Batch batch;
    arena_reset(&worker->scratch);
    uint32_t from = worker->retired.finished;
    TRY(table_read(self, &worker->retired, false, &worker->scratch, &batch, err));
    const uint64_t *hashes = groups_hashes(&worker->retired.groups, from, batch.rows, &worker->scratch);
    TRY(send_to_buckets(self, slot, batch, hashes, err));
    if (!table_has_more(&worker->retired))
        table_clear(&worker->retired);
    return OK;
}

/* Whether memory is short, and the table holds a fair part of what the operator does. */
static bool table_must_go(const Aggregation *self, const GroupTable *table)
{
    const Operator *op = self->op;
    return self->keys.count > 0 && table->groups.count > 0 && operator_should_spill(op) &&
           groups_bytes(&table->groups) + tally_bytes(&table->tally) > op->budget.used / op->slots / 2;
}

static Status ready(Sink *sink, unsigned slot, Flow *flow, Error *err)
{
    Aggregation *self = CONTAINER_OF(sink, Aggregation, sink);
    Worker *worker = &self->workers[slot];
    bool spilling;
    TRY(buckets_relieve(self->buckets, slot, &spilling, err));
    if (!spilling && !table_has_more(&worker->retired) && table_must_go(self, &worker->table))
        retire_table(worker);
    if (spilling || table_has_more(&worker->retired))
        *flow = FLOW_AGAIN;
    else if (cutoff_is_reached(&worker->cutoff, &worker->table.groups))
        *flow = FLOW_DONE;
    return !spilling && table_has_more(&worker->retired) ? drain_retired(self, slot, err) : OK;
}

/* After the last row. Small tables are gathered into the first; large ones are flushed into the buckets. */

static unsigned gather_slots(Step *step)
{
    Aggregation *self = CONTAINER_OF(step, Aggregation, gather);
    uint64_t total = 0;
    uint32_t largest = 0;
    for (unsigned slot = 0; slot < self->op->slots; slot++) {
        total += self->workers[slot].table.groups.count;
        largest = MAX(largest, self->workers[slot].table.groups.count);
        self->uses_buckets |= table_has_more(&self->workers[slot].retired);
    }
    self->uses_buckets |= buckets_rows(self->buckets) > 0 || (total > SMALL_TABLE_GROUPS && total > largest);
    return !self->uses_buckets;
}

static Status gather(Step *step, unsigned slot, Flow *flow, Error *err)
{
    Aggregation *self = CONTAINER_OF(step, Aggregation, gather);
    Worker *first = &self->workers[slot];
    for (Worker *other = first + 1; other < self->workers + self->op->slots; other++) {
        if (!table_has_more(&other->table))
            continue;
        if (first->table.groups.count == 0) {
            GroupTable empty = first->table;
            first->table = other->table;
            other->table = empty;
            continue;
        }
        Batch batch;
        arena_reset(&first->scratch);
        TRY(table_read(self, &other->table, false, &first->scratch, &batch, err));
        return table_absorb(self, &first->table, &batch, NULL, &first->scratch, err);
    }
    table_open(self, &first->table);
    if (self->keys.count == 0)
        first->table.groups.count = 1; /* even with no rows */
    *flow = FLOW_DONE;
    return OK;
}

static unsigned flush_slots(Step *step)
{
    Aggregation *self = CONTAINER_OF(step, Aggregation, flush);
    return self->uses_buckets ? self->op->slots : 0;
}

static Status flush(Step *step, unsigned slot, Flow *flow, Error *err)
{
    Aggregation *self = CONTAINER_OF(step, Aggregation, flush);
    Worker *worker = &self->workers[slot];
    Flow readiness = FLOW_MORE;
    if (!table_has_more(&worker->retired) && table_has_more(&worker->table))
        retire_table(worker);
    if (table_has_more(&worker->retired))
        return ready(&self->sink, slot, &readiness, err);
    bool spilling;
    TRY(buckets_settle(self->buckets, slot, &spilling, err));
    *flow = spilling ? FLOW_MORE : FLOW_DONE;
    return OK;
}

/* Output. */

static unsigned source_slots(Source *source)
{
    Aggregation *self = CONTAINER_OF(source, Aggregation, source);
    return self->uses_buckets ? self->op->slots : 1;
}

static Status load_bucket(Aggregation *self, Worker *worker, Error *err)
{
    Batch batch;
    TRY(buckets_read(self->buckets, &worker->reader, &worker->scratch, &batch, err));
    if (batch.rows == 0) {
        worker->phase = PHASE_SEAL;
        return OK;
    }
    const uint64_t *hashes =
        self->keeps_hashes ? batch.columns[partial_width(self)].values : hash_keys(self, worker, &batch);
    return table_absorb(self, &worker->table, &batch, hashes, &worker->scratch, err);
}

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    Aggregation *self = CONTAINER_OF(source, Aggregation, source);
    Worker *worker = &self->workers[slot];
    arena_reset(&worker->scratch);
    if (worker->phase == PHASE_LOAD)
        return load_bucket(self, worker, err);
    if (worker->phase == PHASE_SEAL) {
        bool sealed;
        TRY(tally_seal(&worker->table.tally, &sealed, err));
        worker->phase = sealed ? PHASE_EMIT : PHASE_SEAL;
        return OK;
    }
    if (table_has_more(&worker->table)) {
        TRY(table_read(self, &worker->table, true, &worker->scratch, out, err));
        *out = batch_pick(out, self->output_positions, self->op->plan->columns.count, &worker->scratch);
        return OK;
    }
    groups_reset(&worker->table.groups);
    tally_reset(&worker->table.tally);
    worker->table.finished = 0;
    worker->phase = PHASE_LOAD;
    if (!self->uses_buckets || !buckets_claim(self->buckets, &worker->reader)) {
        table_clear(&worker->table);
        arena_free(&worker->scratch);
        *flow = FLOW_DONE;
    }
    return OK;
}

static void close_aggregation(void *state)
{
    Aggregation *self = state;
    for (Worker *worker = self->workers; worker < self->workers + self->op->slots; worker++) {
        table_free(&worker->table);
        table_free(&worker->retired);
        key_hasher_free(worker->hasher);
        arena_free(&worker->scratch);
    }
    buckets_free(self->buckets);
}

static Status plan_columns(Aggregation *self, Error *err)
{
    Operator *op = self->op;
    AggregatePlan plan = op->plan->aggregate;
    Columns input = operator_input_columns(op, 0);
    FOR_EACH (id, plan.keys) {
        Column key = *columns_find(input, *id);
        LIST_PUSH(op->arena, &self->keys, key);
        self->keeps_hashes |= type_is_text(key.type);
    }
    Columns produced = LIST_COPY(op->arena, self->keys);
    self->recipe.empty_groups = plan.keys.count == 0;
    FOR_EACH (call, plan.calls) {
        assert(!call->distinct);
        if (!columns_find(op->plan->columns, call->result.id))
            continue;
        TRY(recipe_add(&self->recipe, call, op, err));
        LIST_PUSH(op->arena, &produced, call->result);
    }
    self->key_positions = operator_positions(op, self->keys, input);
    self->output_positions = operator_positions(op, op->plan->columns, produced);
    return OK;
}

Status aggregate_build(Operator *op, Stream *out, Error *err)
{
    Aggregation *self = arena_new(op->arena, Aggregation);
    *self = (Aggregation){.sink = {consume, ready},
                          .gather = {gather, gather_slots},
                          .flush = {flush, flush_slots},
                          .source = {next, source_slots},
                          .op = op,
                          .workers = operator_slots(op, Worker)};
    for (unsigned slot = 0; slot < op->slots; slot++) {
        self->workers[slot].scratch = arena_make(&op->budget);
        self->workers[slot].table_limit = TABLE_GROUPS_MIN;
    }
    op->state = self;
    op->close = close_aggregation;
    TRY(plan_columns(self, err));
    for (unsigned slot = 0; slot < op->slots; slot++)
        self->workers[slot].cutoff = cutoff_make(op, self->keys);
    self->buckets = buckets_new(op, partial_width(self) + self->keeps_hashes);

    Stream input;
    TRY(operator_build_input(op, 0, &input, err));
    stream_end(&input, op, &self->sink);
    operator_add_step(op, &self->gather);
    operator_add_step(op, &self->flush);
    stream_add_source(out, op, &self->source);
    return OK;
}
