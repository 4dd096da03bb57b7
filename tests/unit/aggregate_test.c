/* The aggregation operator and the registry's splits, against a naive model. */
#include "sql/exec/aggregate/groups.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/test.h"

enum {
    KEY = 1,
    OTHER_KEY,
    SMALL,
    HUGE,
    MONEY,
    REAL,
    OTHER_REAL,
    WORDS,
    NUMBER,
    FIRST_RESULT = 100,
    FIRST_PARTIAL = 200
};

typedef struct {
    const char *name;
    ColumnId first, second;
} CallShape;

/* The first are the everyday ones, and the last three holistic. */
static const CallShape calls[] = {{"count", 0, 0},
                                  {"sum", SMALL, 0},
                                  {"avg", MONEY, 0},
                                  {"sum", HUGE, 0},
                                  {"min", WORDS, 0},
                                  {"max", HUGE, 0},
                                  {"count", WORDS, 0},
                                  {"avg", SMALL, 0},
                                  {"avg", HUGE, 0},
                                  {"avg", REAL, 0},
                                  {"sum", MONEY, 0},
                                  {"sum", NUMBER, 0},
                                  {"sum", REAL, 0},
                                  {"min", SMALL, 0},
                                  {"min", HUGE, 0},
                                  {"max", NUMBER, 0},
                                  {"max", MONEY, 0},
                                  {"min", REAL, 0},
                                  {"max", WORDS, 0},
                                  {"min_by", WORDS, NUMBER},
                                  {"max_by", REAL, NUMBER},
                                  {"bit_and", SMALL, 0},
                                  {"bit_or", HUGE, 0},
                                  {"bit_xor", HUGE, 0},
                                  {"var_samp", REAL, 0},
                                  {"stddev", REAL, 0},
                                  {"covar_samp", REAL, OTHER_REAL},
                                  {"corr", REAL, OTHER_REAL},
                                  {"ndv", WORDS, 0},
                                  {"ndv", NUMBER, 0},
                                  {"median", REAL, 0},
                                  {"percentile", OTHER_REAL, 0},
                                  {"group_concat", WORDS, 0}};
enum { EVERYDAY_CALLS = 5, ALL_CALLS = COUNT_OF(calls), SPLITTING_CALLS = ALL_CALLS - 3 };

static Sample *sample_with_keys(Shape key, Shape other_key, size_t rows, uint64_t seed)
{
    unsigned nulls = (unsigned[]){0, 20, 95}[seed % 3];
    const Shape shapes[] = {key,
                            other_key,
                            {{.id = TYPE_SMALLINT}, 300, SPREAD_DENSE, nulls},
                            {{.id = TYPE_BIGINT}, 50, SPREAD_WILD, nulls},
                            {type_decimal(seed % 2 ? 9 : 25, 2), 1000, SPREAD_WILD, nulls},
                            {{.id = TYPE_DOUBLE}, 100, SPREAD_DENSE, nulls},
                            {{.id = TYPE_DOUBLE}, 1000, SPREAD_DENSE, 10},
                            {{.id = TYPE_STRING}, 200, SPREAD_DENSE, nulls}};
    return sample_new(shapes, COUNT_OF(shapes), rows, seed);
}

static Plan *plan_aggregate(Sample *sample, size_t key_count, size_t call_count)
{
    Arena *arena = &sample->arena;
    Plan *plan = plan_new(arena, PLAN_AGGREGATE, NULL, NULL);
    for (size_t k = 0; k < key_count; k++) {
        LIST_PUSH(arena, &plan->aggregate.keys, (ColumnId)k + 1);
        LIST_PUSH(arena, &plan->columns, sample->input.columns.items[k]);
    }
    for (size_t i = 0; i < call_count; i++) {
        Expr *fraction = strcmp(calls[i].name, "percentile")
                             ? NULL
                             : expr_constant(arena, type_of(TYPE_DOUBLE), (Value){.real = 0.9});
        AggregateCall call = sample_call(sample, calls[i].name, calls[i].first, calls[i].second, fraction,
                                         FIRST_RESULT + (ColumnId)i);
        LIST_PUSH(arena, &plan->aggregate.calls, call);
        LIST_PUSH(arena, &plan->columns, call.result);
    }
    return plan;
}

/* The same result in two levels, the lower of which groups by one more key. */
static Plan *split(Sample *sample, const Plan *whole, ColumnId finer_key, ColumnId *last_id)
{
    Arena *arena = &sample->arena;
    Plan *lower = plan_new(arena, PLAN_AGGREGATE, whole->inputs.count ? whole->inputs.items[0] : NULL, NULL),
         *upper = plan_new(arena, PLAN_AGGREGATE, lower, NULL);
    upper->columns = whole->columns;
    upper->aggregate.keys = whole->aggregate.keys;
    lower->aggregate.keys = LIST_COPY(arena, whole->aggregate.keys);
    LIST_PUSH(arena, &lower->aggregate.keys, finer_key);
    FOR_EACH (id, lower->aggregate.keys)
        LIST_PUSH(arena, &lower->columns, sample->input.columns.items[*id - 1]);
    FOR_EACH (call, whole->aggregate.calls) {
        AggregateSplit levels;
        assert_true(aggregate_split(call, last_id, arena, &levels));
        LIST_PUSH(arena, &upper->aggregate.calls, levels.combine);
        FOR_EACH (partial, levels.partials) {
            LIST_PUSH(arena, &lower->aggregate.calls, *partial);
            LIST_PUSH(arena, &lower->columns, partial->result);
        }
    }
    return upper;
}

static void check(Sample *sample, const Plan *meaning, Plan *plan)
{
    Error err;
    Rows out;
    assert_ok(sample_run(sample, plan, &out, &err));
    SortKeys keys = {0};
    FOR_EACH (id, meaning->aggregate.keys)
        LIST_PUSH(&sample->arena, &keys, (SortKey){.column = *id});
    const Rows *in = &sample->input;
    const size_t *members = rows_sorted(in, keys, &sample->arena),
                 *results = rows_sorted(&out, keys, &sample->arena);
    size_t group = 0;
    for (size_t from = 0, to = 0; from < in->rows || (keys.count == 0 && group == 0); from = to, group++) {
        while (to < in->rows && rows_compare(in, members[from], members[to], keys) == 0)
            to++;
        assert_true(group < out.rows);
        FOR_EACH (key, keys)
            assert_same_value(in->columns.items[key->column - 1],
                              rows_cell(&out, results[group], key->column),
                              rows_cell(in, members[from], key->column));
        FOR_EACH (call, meaning->aggregate.calls)
            assert_same_value(call->result, rows_cell(&out, results[group], call->result.id),
                              naive_aggregate(sample, call, members + from, to - from));
    }
    assert_int_equal(out.rows, group);
}

static void check_calls(Sample *sample, size_t key_count, size_t call_count)
{
    Plan *plan = plan_aggregate(sample, key_count, call_count);
    check(sample, plan, plan);
}

static Shape random_key(uint64_t *seed)
{
    static const TypeId types[] = {TYPE_INT,    TYPE_BIGINT, TYPE_LARGEINT,
                                   TYPE_DOUBLE, TYPE_STRING, TYPE_STRING};
    Shape shape = {.type.id = types[random_next(seed) % COUNT_OF(types)]};
    shape.distinct = (uint32_t[]){1, 2, 4, 30, 3000}[random_next(seed) % 5];
    shape.spread = (Spread)(random_next(seed) % 3);
    shape.null_percent = (unsigned[]){0, 0, 10, 100}[random_next(seed) % 4];
    return shape;
}

static Sample *random_sample(uint64_t seed, size_t rows)
{
    Shape key = random_key(&seed), other_key = random_key(&seed);
    return sample_with_keys(key, other_key, rows, seed);
}

static void groups_by_any_keys(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 90; seed++) {
        Sample *sample = random_sample(seed, seed / 3 * (seed / 3) * 6);
        check_calls(sample, seed % 5 == 0 ? 0 : 1 + seed % 2,
                    (size_t[]){0, EVERYDAY_CALLS, SPLITTING_CALLS, ALL_CALLS}[hash_u64(seed) % 4]);
        sample_free(sample);
    }
}

static void split_calls_give_the_same_results(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        Sample *sample = random_sample(seed + 500, seed * seed * 20);
        ColumnId last_id = FIRST_PARTIAL;
        Plan *whole = plan_aggregate(sample, seed % 2, SPLITTING_CALLS),
             *twice = split(sample, whole, OTHER_KEY, &last_id);
        check(sample, whole, twice);
        check(sample, whole, split(sample, twice, OTHER_KEY, &last_id));
        sample_free(sample);
    }
}

static void groups_that_outgrow_a_table_are_merged(void **state)
{
    (void)state;
    const Shape keys[] = {{{.id = TYPE_BIGINT}, 1000000, SPREAD_WILD, 1},
                          {{.id = TYPE_INT}, 60000, SPREAD_DENSE, 1},
                          {{.id = TYPE_INT}, 60000, SPREAD_RISING, 0},
                          {{.id = TYPE_STRING}, 60000, SPREAD_DENSE, 1}};
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
        Sample *sample = sample_with_keys(keys[k], keys[1], k == 0 ? 400000 : 160000, k);
        check_calls(sample, 1, k == 0 ? 2 : EVERYDAY_CALLS);
        sample_free(sample);
    }
}

static void spills_when_memory_is_short(void **state)
{
    (void)state;
    Sample *sample = sample_with_keys((Shape){{.id = TYPE_STRING}, 50000, SPREAD_DENSE, 1},
                                      (Shape){{.id = TYPE_BIGINT}, 3, SPREAD_WILD, 0}, 150000, 1);
    sample->memory_limit = 16 * MIB;
    check_calls(sample, 2, EVERYDAY_CALLS);
    assert_true(sample->spilled_bytes > 0);

    Error err;
    Rows out;
    sample->memory_limit = 2 * MIB;
    assert_fails(sample_run(sample, plan_aggregate(sample, 0, ALL_CALLS), &out, &err), ERR_MEMORY, "memory");
    sample_free(sample);
}

static void keys_with_equal_hashes_stay_apart(void **state)
{
    (void)state;
    static const int8_t values[8 + MEMORY_PADDING] = {5, 6, 5, 7, 6, 7, 8, 5};
    static const uint64_t hashes[8];
    static const uint32_t expected[8] = {0, 1, 0, 2, 1, 2, 3, 0};
    Error err;
    Arena scratch = {0};
    Groups groups = groups_make((Columns){&(Column){.type.id = TYPE_TINYINT}, 1, 1}, 0, NULL);
    Vector key = vector_wrap(LANE_I8, values, NULL, 8);
    for (int pass = 0; pass < 2; pass++) {
        const uint32_t *found;
        assert_ok(groups_find(&groups, &(Batch){&key, 1, 8}, hashes, &scratch, &found, &err));
        assert_memory_equal(found, expected, sizeof expected);
    }
    groups_free(&groups);
    arena_free(&scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_by_any_keys),
        cmocka_unit_test(split_calls_give_the_same_results),
        cmocka_unit_test(groups_that_outgrow_a_table_are_merged),
        cmocka_unit_test(spills_when_memory_is_short),
        cmocka_unit_test(keys_with_equal_hashes_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
