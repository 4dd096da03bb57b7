#include "tests/unit/support/made_table.h"
#include "sql/base/file.h"
#include "sql/eval/program.h"
#include "tests/unit/test.h"
#include <math.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- Cells ---- */

static uint64_t draw(Cells cells, uint64_t row, uint64_t noise)
{
    const uint64_t numbers[CELLS_COUNT] = {
        [CELLS_CONSTANT] = 7,
        [CELLS_FEW] = noise % 12,
        [CELLS_REPEATED] = noise % 9001,
        [CELLS_DISTINCT] = noise >> (1 + row / 4096 * 5 % 48),
        [CELLS_MULTIPLES] = noise % 50 * 300,
        [CELLS_RUNS] = hash_u64(row / 5 + row / 23) >> (4 + row / 4096 * 13 % 58),
        [CELLS_RISING] = (row * 3 + noise % 3) << (row / 16384 % 2 * 24),
        [CELLS_WILD] = noise,
    };
    return numbers[cells];
}

static i128 make_integer(Recipe recipe, uint64_t number)
{
    i128 min = type_min(recipe.type), max = type_max(recipe.type);
    u128 size = (u128)max - (u128)min + 1;
    u128 offset = recipe.cells == CELLS_WILD ? (u128)hash_u64(number) << 64 | number : number;
    if (recipe.cells == CELLS_WILD && number % 64 < 2)
        return number % 64 ? min : max;
    i128 start = recipe.cells == CELLS_RUNS ? min : MAX(min, -5);
    u128 from_min = (u128)start - (u128)min + offset;
    return (i128)((u128)min + (size ? from_min % size : from_min));
}

static double make_real(Recipe recipe, uint64_t number)
{
    double real = ((double)number - 500) / 100;
    if (recipe.cells == CELLS_WILD)
        real = number % 64 ? ldexp((double)(int64_t)number, (int)(number % 100) - 90) : -0.0;
    return recipe.type.id == TYPE_FLOAT ? (float)real : real;
}

static Str make_text(Recipe recipe, uint64_t number, Arena *arena)
{
    static const char *const words[] = {"",        "a",    "slyly ",  "ironic ", "http://example.org/",
                                        "Привет ", "\xff", "deposits"};
    Buffer text = {0};
    uint64_t state = number;
    if (recipe.cells == CELLS_WILD) {
        for (size_t length = number % 997 ? number % 20 : 5000; length > 0; length--)
            buffer_append_byte(&text, (uint8_t)random_next(&state));
    } else if (number > 0) {
        for (size_t count = number % 13; count > 0; count--)
            buffer_append_str(&text, str_of(words[random_next(&state) % COUNT_OF(words)]));
        buffer_printf(&text, "%" PRIu64, number);
    }
    return buffer_finish(&text, arena);
}

Value made_cell(const MadeTable *made, size_t column, uint64_t row, Arena *arena)
{
    if (column == made->recipes.count)
        return (Value){.integer = row};
    Recipe recipe = made->recipes.items[column];
    uint64_t noise = hash_u64(row * 1009 + column + 1), number = draw(recipe.cells, row, noise);
    if (recipe.nulls == NULLS_ALWAYS || (recipe.nulls == NULLS_SCATTERED && hash_u64(noise) % 5 == 0) ||
        (recipe.nulls == NULLS_IN_STRETCHES && row / 9000 % 2 == 1))
        return (Value){.null = true};
    if (type_is_text(recipe.type))
        return (Value){.text = make_text(recipe, number, arena)};
    return type_is_real(recipe.type) ? (Value){.real = make_real(recipe, number)}
                                     : (Value){.integer = make_integer(recipe, number)};
}

Batch made_batch(const MadeTable *made, uint64_t first_row, Arena *arena)
{
    uint32_t rows = (uint32_t)MIN(made->table.rows - first_row, BATCH_ROWS);
    Vector *columns = arena_array(arena, Vector, made->columns.count);
    Value *values = arena_array(arena, Value, rows);
    for (size_t column = 0; column < made->columns.count; column++) {
        for (size_t i = 0; i < rows; i++)
            values[i] = made_cell(made, column, first_row + i, arena);
        columns[column] = vector_of_values(made->columns.items[column].type, values, 1, rows, arena);
        columns[column].stable = false;
    }
    return (Batch){columns, (uint32_t)made->columns.count, rows};
}

MadeTable *made_table_new(const Recipe *recipes, size_t count, uint64_t rows)
{
    MadeTable *made = heap_new(sizeof *made);
    *made = (MadeTable){.table = {.shard_count = 1, .rows = rows},
                        .memory_limit = SIZE_MAX,
                        .directory = "/tmp/bulkhead-XXXXXX"};
    assert_non_null(mkdtemp(made->directory));
    for (uint32_t i = 0; i <= count; i++) {
        Column column = {i + 1, i < count ? recipes[i].type : type_of(TYPE_BIGINT), i < count,
                         i < count ? str_format(&made->arena, "c%" PRIu32, i) : STR("id")};
        LIST_PUSH(&made->arena, &made->columns, column);
        LIST_PUSH(
            &made->arena, &made->table.columns,
            (TableColumn){
                .field = 100 - i, .name = column.name, .type = column.type, .nullable = column.nullable});
        if (i < count)
            LIST_PUSH(&made->arena, &made->recipes, recipes[i]);
    }
    return made;
}

const char *made_path(MadeTable *made, uint64_t file_id)
{
    return str_format(&made->arena, "%s/%" PRIu64, made->directory, file_id).data;
}

void made_table_free(MadeTable *made)
{
    FOR_EACH (segment, made->segments)
        segment_release(*segment);
    FOR_EACH (file, made->files)
        unlink(made_path(made, file->id));
    assert_int_equal(rmdir(made->directory), 0); /* no file went unreported */
    arena_free(&made->arena);
    free(made);
}

/* ---- Running ---- */

enum { THREADS = 3 };

typedef struct {
    MadeTable *made;
    WriteHost host;
    Source source;
    Sink sink;
    sem_t finished;
    Error outcome;
    Arena arenas[THREADS];
    _Atomic uint64_t next_row, next_file;
    _Atomic uint8_t *times_seen;
} Harness;

static Status next_rows(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    (void)err;
    Harness *harness = CONTAINER_OF(source, Harness, source);
    uint64_t first = atomic_fetch_add(&harness->next_row, BATCH_ROWS);
    arena_reset(&harness->arenas[slot]);
    if (first < harness->made->table.rows)
        *out = made_batch(harness->made, first, &harness->arenas[slot]);
    else
        *flow = FLOW_DONE;
    return OK;
}

static Status name_file(WriteHost *host, uint32_t shard, Arena *arena, uint64_t *id, const char **path,
                        Error *err)
{
    (void)shard, (void)arena, (void)err;
    Harness *harness = CONTAINER_OF(host, Harness, host);
    *id = ++harness->next_file;
    *path = made_path(harness->made, *id);
    return OK;
}

static Status file_written(WriteHost *host, const WrittenFile *file, Error *err)
{
    MadeTable *made = CONTAINER_OF(host, Harness, host)->made;
    if (file->unwritten.data)
        TRY(file_replace(made_path(made, file->id), file->unwritten, err));
    Segment *segment;
    TRY(segment_open(made_path(made, file->id), &segment, err));
    LIST_PUSH(&made->arena, &made->files, *file);
    LIST_PUSH(&made->arena, &made->segments, segment);
    return OK;
}

static Status summarise(WriteHost *host, const ColumnSummary *summaries, size_t count, Error *err)
{
    (void)err;
    MadeTable *made = CONTAINER_OF(host, Harness, host)->made;
    made->summaries = arena_copy(&made->arena, summaries, count * sizeof *summaries);
    return OK;
}

static bool cell_is_right(const Vector *vector, size_t row, Type type, Value expected)
{
    Value actual = vector_value(vector, row);
    if (lane_is_integer(vector->lane)) {
        i128 slot = lane_get(vector->lane, vector->values, row);
        if (slot < vector->min || slot > vector->max ||
            (vector->dictionary && slot >= vector->dictionary->count))
            return false;
    }
    if (value_compare(type, actual, expected) != 0 ||
        (vector->constant && value_compare(type, actual, vector_value(vector, 0)) != 0))
        return false;
    if (!expected.null && type_is_text(type)) {
        Text canonical = text_of(expected.text.data, expected.text.length);
        return text_equal(&canonical, vector_text(vector, row));
    }
    return expected.null || !type_is_real(type) || !signbit(actual.real) == !signbit(expected.real);
}

static Status check_rows(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Harness *harness = CONTAINER_OF(sink, Harness, sink);
    const MadeTable *made = harness->made;
    arena_reset(&harness->arenas[slot]);
    for (size_t row = 0; row < in->rows; row++) {
        uint64_t id = (uint64_t)vector_value(&in->columns[in->column_count - 1], row).integer;
        for (size_t column = 0; column < in->column_count; column++)
            if (id >= made->table.rows ||
                !cell_is_right(&in->columns[column], row, made->columns.items[column].type,
                               made_cell(made, column, id, &harness->arenas[slot])))
                return fail(err, ERR_BAD_VALUE, "column %zu of row %" PRIu64 " is wrong", column, id);
        harness->times_seen[id]++;
    }
    return OK;
}

static Status build(void *host, Operator *op, Stream *out, Error *err)
{
    Harness *harness = host;
    MadeTable *made = harness->made;
    Stream input = {0};
    switch (op->plan->kind) {
    case PLAN_TEXT:
        stream_add_source(out, op, &harness->source);
        return OK;
    case PLAN_WRITE:
        return write_build(op, &harness->host, err);
    case PLAN_SCAN:
        return scan_build(op, made->segments.items, NULL, made->segments.count, NULL, &made->counters, out,
                          err);
    default:
        TRY(operator_build_input(op, 0, &input, err));
        stream_end(&input, op, &harness->sink);
        return OK;
    }
}

static void finished(void *host, const Error *outcome)
{
    Harness *harness = host;
    harness->outcome = *outcome;
    sem_post(&harness->finished);
}

static Status run(Harness *harness, Plan *root, size_t memory_limit, Error *err)
{
    Scheduler *scheduler;
    Budget budget;
    TRY(scheduler_start(THREADS, &scheduler, err));
    budget_init(&budget, NULL, "the test", memory_limit);
    sem_init(&harness->finished, 0, 0);
    root->id = 1;
    root->inputs.items[0]->id = 2;
    root->columns = root->inputs.items[0]->columns = harness->made->columns;
    const EvalContext context = {0};
    Execution *execution = execution_new(&(ExecutionOptions){.plan = root,
                                                             .context = &context,
                                                             .scheduler = scheduler,
                                                             .budget = &budget,
                                                             .host = harness,
                                                             .build = build,
                                                             .finished = finished});
    execution_start(execution);
    sem_wait(&harness->finished);
    scheduler_stop(scheduler);
    execution_free(execution);
    for (size_t i = 0; i < THREADS; i++)
        arena_free(&harness->arenas[i]);
    assert_int_equal(budget.used, 0);
    *err = harness->outcome;
    return err->status;
}

Status made_table_load(MadeTable *made, Error *err)
{
    Harness harness = {
        .made = made, .host = {name_file, file_written, summarise, NULL}, .source.next = next_rows};
    Plan *root = plan_new(&made->arena, PLAN_WRITE, plan_new(&made->arena, PLAN_TEXT, NULL, NULL), NULL);
    root->write.table = &made->table;
    TRY(scheduler_start(1, &harness.host.disk, err));
    Status status = run(&harness, root, made->memory_limit, err);
    scheduler_stop(harness.host.disk);
    return status;
}

static void expect_rows(const MadeTable *made, Exprs conditions, const _Atomic uint8_t *times_seen)
{
    Error err;
    Arena arena = {0};
    const EvalContext context = {0};
    Program *program = program_new(conditions, made->columns, &context, NULL);
    for (uint64_t first = 0; first < made->table.rows; first += BATCH_ROWS, arena_reset(&arena)) {
        Batch batch = made_batch(made, first, &arena);
        const uint8_t *keep = NULL;
        if (conditions.count > 0)
            assert_ok(program_test(program, &batch, &keep, &err));
        for (size_t i = 0; i < batch.rows; i++) {
            if (times_seen[first + i] == (!keep || keep[i]))
                continue;
            Buffer text = {0};
            expr_print(expr_and(&arena, conditions), &text);
            fail_msg("row %" PRIu64 " came %d times for %.*s", first + i, times_seen[first + i],
                     STR_ARG(buffer_str(&text)));
        }
    }
    program_free(program);
    arena_free(&arena);
}

Status made_table_check_scan(MadeTable *made, Exprs conditions, Error *err)
{
    Arena arena = {0};
    Harness harness = {
        .made = made, .sink.consume = check_rows, .times_seen = arena_zeroed(&arena, made->table.rows)};
    Plan *scan = plan_new(&arena, PLAN_SCAN, NULL, NULL);
    scan->scan = (ScanPlan){.table = &made->table, .read = made->columns, .conditions = conditions};
    for (uint32_t i = 0; i < made->columns.count; i++)
        LIST_PUSH(&arena, &scan->scan.positions, i);
    Status status = run(&harness, plan_new(&arena, PLAN_RESULT, scan, NULL), SIZE_MAX, err);
    if (status == ERR_BAD_VALUE)
        fail_msg("%s", err->message);
    if (status == OK)
        expect_rows(made, conditions, harness.times_seen);
    arena_free(&arena);
    return status;
}
