/* The sort core and the operator, against qsort. */
#include "sql/exec/sort/order.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/test.h"

static const Type types[] = {{.id = TYPE_TINYINT},  {.id = TYPE_INT},    {.id = TYPE_BIGINT},
                             {.id = TYPE_LARGEINT}, {.id = TYPE_DOUBLE}, {.id = TYPE_STRING},
                             {.id = TYPE_STRING}};

static SortKeys random_keys(Sample *sample)
{
    SortKeys keys = {0};
    for (ColumnId id = 1; id < sample->input.columns.count; id++) {
        uint64_t dice = random_next(&sample->seed);
        LIST_PUSH(&sample->arena, &keys, (SortKey){id, dice & 1, dice & 2});
    }
    return keys;
}

static Sample *random_sample(uint64_t seed, size_t rows)
{
    Shape shapes[3];
    size_t count = random_next(&seed) % COUNT_OF(shapes) + 1;
    for (Shape *shape = shapes; shape < shapes + count; shape++) {
        shape->type = types[random_next(&seed) % COUNT_OF(types)];
        shape->distinct =
            (uint32_t[]){1, 2, 100, 20000}[random_next(&seed) % (shape->type.id == TYPE_TINYINT ? 3 : 4)];
        shape->spread = (Spread)(random_next(&seed) % 3);
        shape->null_percent = (unsigned[]){0, 0, 10, 90}[random_next(&seed) % 4];
    }
    return sample_new(shapes, count, rows, seed);
}

/* Ties may come in any order, so each place must hold a row with the right keys, and no row twice. */
static void check_sort(Sample *sample, uint64_t limit)
{
    Error err;
    Rows out;
    Plan *plan = plan_new(&sample->arena, PLAN_SORT, NULL, NULL);
    plan->sort = (SortPlan){.keys = random_keys(sample), .limit = limit, .filter = limit != NO_LIMIT};
    LIST_PUSH(&sample->arena, &plan->columns, sample_row_number(sample));
    LIST_PUSH(&sample->arena, &plan->columns, sample->input.columns.items[0]);
    assert_ok(sample_run(sample, plan, &out, &err));

    const size_t *expected = rows_sorted(&sample->input, plan->sort.keys, &sample->arena);
    bool *seen = arena_array(&sample->arena, bool, sample->input.rows);
    assert_int_equal(out.rows, MIN(limit, sample->input.rows));
    for (size_t place = 0; place < out.rows; place++) {
        size_t row = (size_t)rows_cell(&out, place, sample_row_number(sample).id).integer;
        assert_false(seen[row]);
        seen[row] = true;
        assert_int_equal(rows_compare(&sample->input, row, expected[place], plan->sort.keys), 0);
        assert_same_value(out.columns.items[1], rows_cell(&out, place, 1), rows_cell(&sample->input, row, 1));
    }
}

static void sorts_by_any_keys(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        Sample *sample = random_sample(seed, seed % 10 == 9 ? 80000 : seed * seed / 4);
        check_sort(sample, NO_LIMIT);
        sample_free(sample);
    }
}

static void keeps_the_first_rows(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        Sample *sample = random_sample(seed + 1000, 15000);
        check_sort(sample, (uint64_t[]){0, 1, 10, 1010, 4500}[seed % 5]);
        sample_free(sample);
    }
}

static void merges_runs_when_memory_is_short(void **state)
{
    (void)state;
    const Shape shapes[] = {{{.id = TYPE_STRING}, 5000, SPREAD_DENSE, 5},
                            {{.id = TYPE_BIGINT}, 50000, SPREAD_WILD, 0}};
    Sample *sample = sample_new(shapes, COUNT_OF(shapes), 200000, 1);
    sample->memory_limit = 8 * MIB;
    for (int limited = 0; limited < 2; limited++) {
        check_sort(sample, limited ? 120000 : NO_LIMIT);
        assert_true(sample->spilled_bytes > 0);
    }
    sample_free(sample);
}

/* Each text is the start of the next, so that every word leaves a tie. */
static void is_stable_however_deep_the_ties(void **state)
{
    (void)state;
    enum { ROWS = 40000, LENGTHS = 400 };
    static char letters[LENGTHS];
    static Text texts[ROWS + MEMORY_PADDING];
    for (size_t row = 0; row < ROWS; row++)
        texts[row] = text_of(letters, hash_u64(row) % LENGTHS);
    Error err;
    Order *order;
    assert_ok(
        order_new(&(OrderKey){.vector = {.lane = LANE_TEXT, .values = texts}}, 1, ROWS, NULL, &order, &err));
    while (!order_step(order))
        continue;
    const uint32_t *rows = order_rows(order);
    for (size_t place = 1; place < ROWS; place++) {
        uint32_t before = texts[rows[place - 1]].length, after = texts[rows[place]].length;
        assert_true(before < after || (before == after && rows[place - 1] < rows[place]));
    }
    order_free(order);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_by_any_keys),
        cmocka_unit_test(keeps_the_first_rows),
        cmocka_unit_test(merges_runs_when_memory_is_short),
        cmocka_unit_test(is_stable_however_deep_the_ties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
