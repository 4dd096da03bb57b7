/* The window operator, against a model that finds every frame by looking at every row. */
#include "sql/functions/window.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/test.h"

enum { PART = 1, TIME, AMOUNT, HUGE, REAL, WORDS, NUMBER, FIRST_RESULT = 100, CONSTANT = 3 };

static const struct {
    const char *name;
    ColumnId arg;
} aggregate_calls[] = {{"count", 0},      {"sum", AMOUNT},  {"avg", AMOUNT}, {"count", WORDS},
                       {"sum", HUGE},     {"sum", REAL},    {"min", AMOUNT}, {"max", WORDS},
                       {"var_pop", REAL}, {"median", REAL}, {"ndv", AMOUNT}, {"group_concat", WORDS}};

static WindowCall random_frame(Sample *sample, bool by_range)
{
    uint64_t dice = random_next(&sample->seed);
    BoundKind start = (BoundKind)(dice % 4), end = (BoundKind)(1 + dice / 4 % 4);
    return (WindowCall){
        .by_range = by_range,
        .start = {start, expr_integer(&sample->arena, TYPE_BIGINT, dice / 16 % 40)},
        .end = {MAX(start, end), expr_integer(&sample->arena, TYPE_BIGINT, dice / 1024 % 40)}};
}

static WindowCall function_call(Sample *sample, WindowCall call, WindowKind kind)
{
    Arena *arena = &sample->arena;
    Column words = sample->input.columns.items[WORDS - 1];
    Expr *constant = expr_integer(arena, TYPE_BIGINT, CONSTANT), *value = expr_column(arena, words);
    Exprs args = kind == WINDOW_NTILE ? EXPRS(arena, constant) : EXPRS(arena, value, constant, value);
    call.function = &window_functions[kind];
    args.count = random_next(&sample->seed) % 2 ? call.function->min_args : call.function->max_args;
    Error err;
    Signature signature;
    assert_ok(window_resolve(call.function, args, arena, &signature, &err));
    for (size_t arg = 0; arg < signature.args.count; arg++)
        LIST_PUSH(arena, &call.call.args, words);
    call.call.constants = signature.constants;
    call.call.result =
        (Column){FIRST_RESULT + kind, signature.type, signature.nullable, str_of(call.function->name)};
    return call;
}

/* Frames of rows need a total order. Frames of values need a single key, and leave the order of peers
 * open. */
static Plan *plan_window(Sample *sample, bool partitioned, bool by_range, size_t aggregate_count)
{
    Arena *arena = &sample->arena;
    Plan *plan = plan_new(arena, PLAN_WINDOW, NULL, NULL);
    WindowPlan *window = &plan->window;
    if (partitioned)
        LIST_PUSH(arena, &window->partition, PART);
    LIST_PUSH(arena, &window->order, (SortKey){TIME, sample->seed & 1, sample->seed & 2});
    if (!by_range)
        LIST_PUSH(arena, &window->order, (SortKey){.column = NUMBER});
    for (WindowKind kind = by_range ? WINDOW_RANK : 0; kind < (by_range ? WINDOW_NTILE : WINDOW_KIND_COUNT);
         kind++)
        LIST_PUSH(arena, &window->calls, function_call(sample, random_frame(sample, by_range), kind));
    for (size_t i = 0; i < aggregate_count; i++) {
        WindowCall call = random_frame(sample, by_range);
        call.call = sample_call(sample, aggregate_calls[i].name, aggregate_calls[i].arg, 0, NULL,
                                2 * FIRST_RESULT + (ColumnId)i);
        call.call.distinct = call.start.kind == BOUND_UNBOUNDED_PRECEDING && call.call.args.count > 0 &&
                             call.call.order.count == 0 && sample->seed % 2;
        LIST_PUSH(arena, &window->calls, call);
    }
    LIST_PUSH(arena, &plan->columns, sample_row_number(sample));
    FOR_EACH (call, window->calls)
        LIST_PUSH(arena, &plan->columns, call->call.result);
    return plan;
}

typedef struct {
    Sample *sample;
    SortKeys order;
    const size_t *rows; /* of one partition */
    size_t count, current;
} Spot;

/* How far the row at `place` is after the current one. NULL is very far from any value. */
static int64_t distance(const Spot *spot, bool by_range, size_t place)
{
    const Rows *input = &spot->sample->input;
    if (!by_range)
        return (int64_t)place - (int64_t)spot->current;
    Value from = rows_cell(input, spot->rows[spot->current], TIME),
          to = rows_cell(input, spot->rows[place], TIME);
    if (from.null || to.null)
        return from.null == to.null ? 0 : place < spot->current ? INT32_MIN : INT32_MAX;
    return (int64_t)(spot->order.items[0].descending ? from.integer - to.integer : to.integer - from.integer);
}

static int64_t reach(FrameBound bound, bool from_null)
{
    int64_t offset = from_null ? 0 : (int64_t)bound.offset->value.integer;
    return (int64_t[]){INT64_MIN, -offset, 0, offset, INT64_MAX}[bound.kind];
}

static Value naive_number(const Spot *spot, WindowKind kind)
{
    size_t before = 0, through = 0, dense = 1;
    for (size_t place = 0; place < spot->count; place++) {
        int order =
            rows_compare(&spot->sample->input, spot->rows[place], spot->rows[spot->current], spot->order);
        before += order < 0;
        through += order <= 0;
        dense += order < 0 && rows_compare(&spot->sample->input, spot->rows[place], spot->rows[place + 1],
                                           spot->order) != 0;
    }
    if (kind == WINDOW_PERCENT_RANK || kind == WINDOW_CUME_DIST)
        return (Value){.real = kind == WINDOW_CUME_DIST ? (double)through / (double)spot->count
                                                        : (double)before / (double)MAX(spot->count - 1, 1)};
    size_t tile = 0;
    for (size_t dealt = 0; dealt <= spot->current; tile++)
        dealt += spot->count / CONSTANT + (tile < spot->count % CONSTANT);
    return (Value){.integer = kind == WINDOW_NTILE ? tile : kind == WINDOW_DENSE_RANK ? dense : before + 1};
}

static Value naive_value(const Spot *spot, const WindowCall *call, const size_t *frame, size_t count)
{
    const Rows *input = &spot->sample->input;
    WindowKind kind = window_kind(call->function);
    bool has_constant = call->call.constants.count > 0;
    if (kind == WINDOW_LAG || kind == WINDOW_LEAD) {
        size_t shift = has_constant ? CONSTANT : 1,
               place = kind == WINDOW_LAG ? spot->current - shift : spot->current + shift;
        return place < spot->count || has_constant
                   ? rows_cell(input, spot->rows[place < spot->count ? place : spot->current], WORDS)
                   : (Value){.null = true};
    }
    for (size_t i = kind == WINDOW_NTH_VALUE ? CONSTANT - 1 : 0; i < count; i++) {
        Value value = rows_cell(input, frame[kind == WINDOW_LAST_VALUE ? count - 1 - i : i], WORDS);
        if (!value.null || !has_constant || kind == WINDOW_NTH_VALUE)
            return value;
    }
    return (Value){.null = true};
}

static Value naive_call(const Spot *spot, const WindowCall *call)
{
    if (call->function && window_kind(call->function) <= WINDOW_NTILE)
        return naive_number(spot, window_kind(call->function));
    bool from_null = call->by_range && rows_cell(&spot->sample->input, spot->rows[spot->current], TIME).null;
    int64_t start = reach(call->start, from_null), end = reach(call->end, from_null);
    size_t from = 0, count = 0;
    for (size_t place = 0; place < spot->count; place++) {
        int64_t after = distance(spot, call->by_range, place);
        from += after < start;
        count += after >= start && after <= end;
    }
    return call->function ? naive_value(spot, call, spot->rows + from, count)
                          : naive_aggregate(spot->sample, &call->call, spot->rows + from, count);
}

/* The model is quadratic, so it looks at one row in `stride`. */
static void check(Sample *sample, Plan *plan, size_t stride)
{
    Error err;
    Rows out;
    Arena *arena = &sample->arena;
    const Rows *in = &sample->input;
    assert_ok(sample_run(sample, plan, &out, &err));
    assert_int_equal(out.rows, in->rows);
    SortKeys partition = {&(SortKey){.column = PART}, plan->window.partition.count, 0},
             keys = LIST_COPY(arena, partition);
    FOR_EACH (key, plan->window.order)
        LIST_PUSH(arena, &keys, *key);
    const size_t *rows = rows_sorted(in, keys, arena),
                 *results = rows_sorted(&out, (SortKeys){&(SortKey){.column = NUMBER}, 1, 0}, arena);
    for (size_t from = 0, to = 0, place = 0; from < in->rows; from = to) {
        while (to < in->rows && rows_compare(in, rows[from], rows[to], partition) == 0)
            to++;
        for (; place < to; place += stride)
            FOR_EACH (call, plan->window.calls)
                assert_same_value(
                    call->call.result, rows_cell(&out, results[rows[place]], call->call.result.id),
                    naive_call(&(Spot){sample, plan->window.order, rows + from, to - from, place - from},
                               call));
    }
}

static Sample *make_sample(uint32_t partitions, size_t rows, uint64_t seed)
{
    unsigned nulls = (unsigned[]){0, 10, 80}[seed % 3];
    const Shape shapes[] = {
        {{.id = seed % 4 ? TYPE_BIGINT : TYPE_STRING}, partitions, SPREAD_WILD, nulls / 10},
        {{.id = TYPE_INT}, (uint32_t)rows / partitions / 2 + 2, SPREAD_DENSE, nulls / 2},
        {{.id = TYPE_INT}, 50, SPREAD_DENSE, nulls},
        {{.id = TYPE_BIGINT}, 50, SPREAD_WILD, nulls},
        {{.id = TYPE_DOUBLE}, 500, SPREAD_DENSE, nulls},
        {{.id = TYPE_STRING}, 40, SPREAD_DENSE, nulls}};
    return sample_new(shapes, COUNT_OF(shapes), rows, seed);
}

static void every_call_agrees_over_any_frame(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        Sample *sample = make_sample(1 + seed % 7, seed * 5, seed);
        check(sample, plan_window(sample, seed % 5 > 0, seed % 2, COUNT_OF(aggregate_calls)), 1);
        sample_free(sample);
    }
}

static void partitions_may_span_batches(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        Sample *sample = make_sample(2, 18000, seed);
        check(sample, plan_window(sample, seed > 1, seed % 2, COUNT_OF(aggregate_calls) - 1), 2047);
        sample_free(sample);
    }
}

static void spills_when_memory_is_short(void **state)
{
    (void)state;
    Sample *sample = make_sample(20000, 200000, 1);
    sample->memory_limit = 12 * MIB;
    check(sample, plan_window(sample, true, true, 3), 11);
    assert_true(sample->spilled_bytes > 0);
    sample_free(sample);
}

/* A sum of the rows with a wanted rank, and of those ranks, in which order does not count. */
static uint64_t digest_first_ranks(Sample *sample, Plan *plan, uint32_t ranks, size_t *rows)
{
    Error err;
    Rows out;
    assert_ok(sample_run(sample, plan, &out, &err));
    uint64_t digest = 0;
    for (size_t row = 0; row < out.rows; row++) {
        i128 rank = rows_cell(&out, row, plan->window.calls.items[0].call.result.id).integer;
        digest += rank <= ranks ? hash_i128(rank << 32 | rows_cell(&out, row, NUMBER).integer) : 0;
    }
    *rows = out.rows;
    return digest;
}

static void the_sieve_keeps_every_wanted_rank(void **state)
{
    (void)state;
    size_t all = 0, kept = 0;
    for (uint64_t seed = 0; seed < 45; seed++) {
        Sample *sample = make_sample(seed % 2 ? 3 : 5000, 20000, seed);
        Arena *arena = &sample->arena;
        Plan *plan = plan_new(arena, PLAN_WINDOW, NULL, NULL);
        if (seed % 7 > 0)
            LIST_PUSH(arena, &plan->window.partition, PART);
        LIST_PUSH(arena, &plan->window.order, (SortKey){TIME + seed % 5, seed / 2 % 2, seed / 4 % 2});
        WindowKind kind = (WindowKind)(seed / 15);
        if (kind == WINDOW_ROW_NUMBER)
            LIST_PUSH(arena, &plan->window.order, (SortKey){.column = NUMBER});
        LIST_PUSH(arena, &plan->window.calls, function_call(sample, random_frame(sample, true), kind));
        LIST_PUSH(arena, &plan->columns, sample->input.columns.items[NUMBER - 1]);
        LIST_PUSH(arena, &plan->columns, plan->window.calls.items[0].call.result);
        uint32_t ranks = (uint32_t[]){1, 2, 7, 100}[random_next(&sample->seed) % 4];
        size_t rows;
        uint64_t expected = digest_first_ranks(sample, plan, ranks, &rows);
        all += rows;
        plan->window.ranks = ranks;
        assert_int_equal(digest_first_ranks(sample, plan, ranks, &rows), expected);
        kept += rows;
        sample_free(sample);
    }
    assert_true(kept < all - all / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_agrees_over_any_frame),
        cmocka_unit_test(partitions_may_span_batches),
        cmocka_unit_test(the_sieve_keeps_every_wanted_rank),
        cmocka_unit_test(spills_when_memory_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
