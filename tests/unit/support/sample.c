#include "tests/unit/support/sample.h"
#include "sql/exec/operator.h"
#include "sql/kernels/isa.h"
#include "tests/unit/test.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS_MAX = 3, STYLE_ROWS = 50000 };

/* The values that a column takes, and which of them is in each row. */
typedef struct Domain {
    Value *values;
    int32_t *codes;
    Dictionary dictionary;
} Domain;

/* Texts ascend with `code`, share long beginnings, and hold zero bytes. */
static Value make_value(Shape shape, uint32_t code, uint64_t seed, Arena *arena)
{
    uint64_t noise = hash_u64(seed + code);
    if (type_is_text(shape.type)) {
        const char *start = code < shape.distinct / 2 ? "" : "https://example.com/a/long/way/down/";
        Str text =
            str_format(arena, "%s%07u%c%c%.*s", start, code / 3, 0, 0, (int)(noise % 9), "\xff-suffix");
        return (Value){.text = str_slice(text, 0,
                                         code == 0       ? 0
                                         : code % 3 == 2 ? text.length
                                                         : strlen(text.data) + code % 3)};
    }
    int64_t small = (int64_t)code - shape.distinct / 3;
    if (type_is_real(shape.type))
        return (Value){.real =
                           shape.spread == SPREAD_WILD ? (double)(int64_t)noise / 1e9 : (double)small / 4};
    if (shape.spread != SPREAD_WILD)
        return (Value){.integer = small};
    i128 max = type_max(shape.type), any = (i128)((u128)noise << 64 | hash_u64(noise)) % max;
    return (Value){.integer = code == 0 ? type_min(shape.type) : code == 1 ? max : any};
}

static void fill_column(Sample *sample, size_t c, Shape shape)
{
    Arena *arena = &sample->arena;
    Rows *input = &sample->input;
    Domain *domain = &sample->domains[c];
    Text *entries = arena_array(arena, Text, shape.distinct);
    *domain = (Domain){arena_array(arena, Value, shape.distinct),
                       arena_array(arena, int32_t, input->rows),
                       {dictionary_new_id(), entries, shape.distinct, true, true, NULL}};
    assert(shape.distinct > 0);
    uint64_t seed = random_next(&sample->seed);
    for (uint32_t code = 0; code < shape.distinct; code++) {
        Value value = domain->values[code] = make_value(shape, code, seed, arena);
        if (type_is_text(shape.type))
            entries[code] = text_of(value.text.data, value.text.length);
    }
    for (size_t row = 0; row < input->rows; row++) {
        domain->codes[row] = (int32_t)(shape.spread == SPREAD_RISING ? row * shape.distinct / input->rows
                                                                     : random_next(&seed) % shape.distinct);
        Value *cell = &input->cells.items[row * input->columns.count + c];
        *cell = domain->values[domain->codes[row]];
        cell->null = random_next(&seed) % 100 < shape.null_percent &&
                     (row / STYLE_ROWS % 3 != 1 || shape.null_percent == 100);
    }
}

Sample *sample_new(const Shape *shapes, size_t count, size_t rows, uint64_t seed)
{
    Sample *sample = heap_new(sizeof *sample);
    Arena *arena = &sample->arena;
    *sample = (Sample){.seed = seed, .input.rows = rows, .memory_limit = SIZE_MAX};
    for (size_t c = 0; c <= count; c++)
        LIST_PUSH(arena, &sample->input.columns,
                  (Column){(ColumnId)c + 1, c < count ? shapes[c].type : type_of(TYPE_INT),
                           c < count && shapes[c].null_percent > 0, STR("input")});
    sample->input.cells.items = arena_array(arena, Value, rows * (count + 1));
    sample->domains = arena_array(arena, Domain, count + 1);
    for (size_t c = 0; c < count; c++)
        fill_column(sample, c, shapes[c]);
    for (size_t row = 0; row < rows; row++)
        sample->input.cells.items[row * (count + 1) + count].integer = row;
    return sample;
}

void sample_free(Sample *sample)
{
    arena_free(&sample->arena);
    free(sample);
}

typedef struct {
    Source source;
    Sink sink;
    Sample *sample;
    Rows *out;
    Arena scratch[THREADS_MAX];
    atomic_size_t next_row;
    pthread_mutex_t lock;
    sem_t finished;
    Error outcome;
} Run;

static Vector text_vector(const Domain *domain, Vector flat, size_t from, uint32_t rows, uint64_t style,
                          Arena *arena)
{
    if (style % 4 == 0) {
        Error err;
        assert_ok(texts_keep((Text *)flat.values, rows, arena, &err));
        return flat;
    }
    Vector vector = style % 4 == 1 ? flat : vector_wrap(LANE_I32, domain->codes + from, flat.nulls, rows);
    vector.stable = true;
    if (style % 4 == 1)
        return vector;
    Dictionary *dictionary = arena_copy(arena, &domain->dictionary, sizeof *dictionary);
    if (style % 4 == 3)
        *dictionary =
            (Dictionary){.id = dictionary->id + ((uint64_t)1 << 40), dictionary->entries, dictionary->count};
    vector.dictionary = dictionary;
    return vector_in_lane(&vector, lane_for_range(0, dictionary->count), rows, arena);
}

static Vector make_vector(const Sample *sample, size_t c, size_t from, uint32_t rows, Arena *arena)
{
    const Rows *input = &sample->input;
    Type type = input->columns.items[c].type;
    Value *values = arena_array(arena, Value, rows);
    uint8_t *nulls = arena_alloc(arena, rows);
    for (size_t row = 0; row < rows; row++) { /* a NULL row's slot keeps a value that must not count */
        values[row] = input->cells.items[(from + row) * input->columns.count + c];
        nulls[row] = values[row].null;
        values[row].null = false;
    }
    Vector vector = vector_of_values(type, values, 1, rows, arena);
    vector.nulls = mask_count(nulls, rows) ? nulls : NULL;
    uint64_t style = hash_u64(sample->seed + c + from / MIN(input->rows / 4 + 1, STYLE_ROWS) * 64);
    if (type_is_text(type))
        return text_vector(&sample->domains[c], vector, from, rows, style, arena);
    if (vector.lane == LANE_F64 || hash_u64(style + from) % 3 > 0)
        return vector;
    vector = vector_in_lane(&vector, MAX(vector.lane, (Lane)(style % INTEGER_LANES)), rows, arena);
    if (style % 7 == 0 && vector.lane >= lane_for_type(type)) {
        vector.min = type_min(type);
        vector.max = type_max(type);
    }
    return vector;
}

static Status next(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    (void)err;
    Run *run = CONTAINER_OF(source, Run, source);
    const Rows *input = &run->sample->input;
    uint64_t dice = hash_u64(run->sample->seed + run->next_row);
    size_t rows = dice % 2 ? BATCH_ROWS : dice / 2 % MIN(input->rows / 2 + 1, BATCH_ROWS) + 1,
           from = atomic_fetch_add(&run->next_row, rows);
    if (from >= input->rows) {
        *flow = FLOW_DONE;
        return OK;
    }
    Arena *arena = &run->scratch[slot];
    arena_reset(arena);
    Vector *columns = arena_array(arena, Vector, input->columns.count);
    *out = (Batch){columns, (uint32_t)input->columns.count, (uint32_t)MIN(rows, input->rows - from)};
    for (size_t c = 0; c < input->columns.count; c++)
        columns[c] = make_vector(run->sample, c, from, out->rows, arena);
    return OK;
}

static Status consume(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    (void)slot;
    Run *run = CONTAINER_OF(sink, Run, sink);
    Arena *arena = &run->sample->arena;
    bool valid = true;
    pthread_mutex_lock(&run->lock);
    for (size_t row = 0; row < in->rows; row++) {
        for (size_t c = 0; c < in->column_count; c++) {
            const Vector *vector = &in->columns[c];
            Value value = vector_value(vector, row);
            if (vector_is_text(vector) && !value.null)
                value.text = str_copy(arena, value.text);
            else if (lane_is_integer(vector->lane))
                valid &= lane_get(vector->lane, vector->values, row) >= vector->min &&
                         lane_get(vector->lane, vector->values, row) <= vector->max;
            LIST_PUSH(arena, &run->out->cells, value);
        }
    }
    run->out->rows += in->rows;
    pthread_mutex_unlock(&run->lock);
    return valid ? OK : fail(err, ERR_CORRUPT, "a slot lies outside its vector's bounds");
}

static Status build(void *host, Operator *op, Stream *out, Error *err)
{
    Run *run = host;
    if (op->plan->kind == PLAN_SCAN) {
        stream_add_source(out, op, &run->source);
        return OK;
    }
    Stream input;
    TRY(operator_build_input(op, 0, &input, err));
    stream_end(&input, op, &run->sink);
    return OK;
}

static void finished(void *host, const Error *outcome)
{
    Run *run = host;
    run->outcome = *outcome;
    sem_post(&run->finished);
}

/* Puts a scan under the first node of the chain that has no input. */
static Plan *complete_plan(Sample *sample, Plan *node)
{
    Plan *root = plan_new(&sample->arena, PLAN_RESULT, node, NULL);
    root->columns = node->columns;
    while (node->inputs.count > 0)
        node = node->inputs.items[0];
    if (node->kind != PLAN_SCAN) {
        Plan *scan = plan_new(&sample->arena, PLAN_SCAN, NULL, NULL);
        scan->columns = sample->input.columns;
        scan->rows = (double)sample->input.rows;
        LIST_PUSH(&sample->arena, &node->inputs, scan);
    }
    return root;
}

Status sample_run(Sample *sample, Plan *node, Rows *out, Error *err)
{
    *out = (Rows){.columns = node->columns};
    Run run = {.source.next = next,
               .sink.consume = consume,
               .sample = sample,
               .out = out,
               .lock = PTHREAD_MUTEX_INITIALIZER};
    Budget budget;
    Scheduler *scheduler;
    isa_active = (Isa)(random_next(&sample->seed) % (isa_supported() + 1));
    TRY(scheduler_start(random_next(&sample->seed) % THREADS_MAX + 1, &scheduler, err));
    budget_init(&budget, NULL, "the test", sample->memory_limit);
    sem_init(&run.finished, 0, 0);
    Execution *execution = execution_new(&(ExecutionOptions){.plan = complete_plan(sample, node),
                                                             .context = &(EvalContext){0},
                                                             .scheduler = scheduler,
                                                             .budget = &budget,
                                                             .spill_directory = P_tmpdir,
                                                             .host = &run,
                                                             .build = build,
                                                             .finished = finished});
    execution_start(execution);
    sem_wait(&run.finished);
    scheduler_stop(scheduler);

    OperatorProfiles profiles = execution_profile(execution, &sample->arena);
    sample->spilled_bytes = 0;
    FOR_EACH (profile, profiles)
        sample->spilled_bytes += profile->spilled_bytes;
    execution_free(execution);
    for (size_t slot = 0; slot < THREADS_MAX; slot++)
        arena_free(&run.scratch[slot]);
    assert_int_equal(budget.used, 0);
    *err = run.outcome;
    return run.outcome.status;
}
