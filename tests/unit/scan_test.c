/* What is loaded is what is scanned, and a scan's shortcuts never change which rows pass. */
#include "sql/functions/function.h"
#include "sql/kernels/isa.h"
#include "storage/segment/format.h"
#include "tests/unit/support/made_table.h"
#include "tests/unit/test.h"

static Type type_numbered(TypeId id)
{
    return id == TYPE_DECIMAL ? type_decimal(38, 2) : (Type){.id = id, .scale = id == TYPE_DATETIME ? 6 : 0};
}

static MadeTable *load_one_column(Recipe recipe, uint64_t rows, bool is_key)
{
    Error err;
    MadeTable *made = made_table_new(&recipe, 1, rows);
    made->table.key_count = is_key;
    assert_ok(made_table_load(made, &err));
    return made;
}

static Expr *column_of(MadeTable *made, size_t column)
{
    return expr_column(&made->arena, made->columns.items[column]);
}

/* Usually a value that is there; rows past the end give ones that need not be. */
static Expr *random_constant(MadeTable *made, size_t column, uint64_t *seed)
{
    Value value = made_cell(made, column, random_next(seed) % (made->table.rows * 5 / 4 + 1), &made->arena);
    return expr_constant(&made->arena, made->columns.items[column].type, value);
}

static Expr *like(MadeTable *made, size_t column, Str pattern)
{
    Error err;
    Expr *call, *constant = expr_constant(&made->arena, type_of(TYPE_STRING), (Value){.text = pattern});
    assert_ok(function_call(&made->arena, STR("like"), EXPRS(&made->arena, column_of(made, column), constant),
                            &call, &err));
    return call;
}

static Expr *random_condition(MadeTable *made, uint64_t *seed)
{
    Arena *arena = &made->arena;
    size_t column = random_next(seed) % 4 ? random_next(seed) % made->recipes.count : made->recipes.count;
    Expr *subject = column_of(made, column), *constant = random_constant(made, column, seed);
    Comparison comparison = random_next(seed) % COMPARE_COUNT;
    switch (random_next(seed) % 10) {
    case 0:
        return random_next(seed) % 2 ? expr_is_null(arena, subject)
                                     : expr_not(arena, expr_is_null(arena, subject));
    case 1:
        return expr_node(arena, EXPR_IN, type_of(TYPE_BOOLEAN),
                         EXPRS(arena, subject, constant, random_constant(made, column, seed)));
    case 2:
        return expr_or(arena, EXPRS(arena, expr_is_null(arena, subject),
                                    expr_compare(arena, comparison, subject, constant)));
    case 3:
    case 4:
        if (type_is_text(subject->type))
            return like(made, column, random_next(seed) % 2 ? STR("%ironic a%") : STR("sly%"));
        return expr_compare(arena, comparison, constant, subject);
    default:
        return expr_compare(arena, comparison, subject, constant);
    }
}

static void check_random_scans(MadeTable *made, unsigned count, uint64_t *seed)
{
    Error err;
    for (; count > 0; count--) {
        Exprs conditions = {0};
        for (size_t left = 1 + random_next(seed) % 3; left > 0; left--)
            LIST_PUSH(&made->arena, &conditions, random_condition(made, seed));
        isa_active = random_next(seed) % (isa_supported() + 1);
        assert_ok(made_table_check_scan(made, conditions, &err));
    }
    isa_active = isa_supported();
}

static void every_type_and_kind_of_data_is_scanned_rightly(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {1, 70, BLOCK_ROWS, BLOCK_ROWS + 1, 3 * BLOCK_ROWS - 5};
    Error err;
    uint64_t seed = 1;
    for (TypeId id = TYPE_BOOLEAN; id < TYPE_COUNT; id++) {
        for (Cells cells = 0; cells < CELLS_COUNT; cells++) {
            Recipe recipe = {type_numbered(id), cells, random_next(&seed) % 13 / 4};
            MadeTable *made =
                load_one_column(recipe, sizes[random_next(&seed) % COUNT_OF(sizes)], random_next(&seed) % 2);
            assert_ok(made_table_check_scan(made, (Exprs){0}, &err));
            check_random_scans(made, 6, &seed);
            made_table_free(made);
        }
    }
}

static void conditions_on_many_columns_and_row_groups_agree_with_the_evaluator(void **state)
{
    (void)state;
    const Recipe recipes[] = {
        {type_of(TYPE_INT), CELLS_REPEATED, NULLS_SCATTERED},
        {type_of(TYPE_BIGINT), CELLS_RUNS, NULLS_NEVER},
        {type_of(TYPE_DOUBLE), CELLS_MULTIPLES, NULLS_SCATTERED},
        {type_of(TYPE_STRING), CELLS_FEW, NULLS_IN_STRETCHES},
        {type_of(TYPE_BIGINT), CELLS_RISING, NULLS_IN_STRETCHES},
    };
    Error err;
    uint64_t seed = 2;
    for (uint32_t key_count = 0; key_count <= 2; key_count += 2) {
        MadeTable *made = made_table_new(recipes, COUNT_OF(recipes), GROUP_ROWS + 5000);
        made->table.key_count = key_count;
        assert_ok(made_table_load(made, &err));
        check_random_scans(made, 16, &seed);
        made_table_free(made);
    }
}

static void text_is_right_with_or_without_room_for_dictionaries(void **state)
{
    (void)state;
    uint64_t seed = 3;
    static const size_t limits[] = {1, 2 * MIB};
    for (size_t trial = 0; trial < 4; trial++) {
        Budget cache;
        budget_init(&cache, NULL, "the cache", limits[trial % 2]);
        segment_cache_set_budget(&cache);
        Recipe recipe = {type_of(TYPE_STRING), trial < 2 ? CELLS_REPEATED : CELLS_RISING, NULLS_SCATTERED};
        MadeTable *made = load_one_column(recipe, 8 * BLOCK_ROWS, trial % 2);
        check_random_scans(made, 12, &seed);
        assert_int_equal(cache.used > 0, trial == 1);
        made_table_free(made);
        assert_int_equal(cache.used, 0);
    }
    segment_cache_set_budget(NULL);
}

static void the_least_recently_used_dictionary_makes_room(void **state)
{
    (void)state;
    Error err;
    Budget cache;
    budget_init(&cache, NULL, "the cache", 3 * MIB / 2);
    segment_cache_set_budget(&cache);
    MadeTable *tables[4];
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        tables[i] = load_one_column((Recipe){type_of(TYPE_STRING), CELLS_REPEATED, NULLS_NEVER},
                                    5 * BLOCK_ROWS, false);
        assert_ok(made_table_check_scan(tables[i], (Exprs){0}, &err));
    }
    size_t used = cache.used;
    made_table_free(tables[0]);
    assert_int_equal(cache.used, used);
    made_table_free(tables[3]);
    assert_true(cache.used < used);
    made_table_free(tables[1]);
    made_table_free(tables[2]);
    segment_cache_set_budget(NULL);
}

static void a_dictionary_too_large_for_one_turn_is_decoded_in_several(void **state)
{
    (void)state;
    Error err;
    Budget cache;
    budget_init(&cache, NULL, "the cache", SIZE_MAX);
    segment_cache_set_budget(&cache);
    MadeTable *made =
        load_one_column((Recipe){type_of(TYPE_STRING), CELLS_RUNS, NULLS_NEVER}, 6 * GROUP_ROWS, false);
    assert_ok(made_table_check_scan(made, EXPRS(&made->arena, like(made, 0, STR("%ironic a%"))), &err));
    assert_true(cache.used > 5 * MIB);
    made_table_free(made);
    segment_cache_set_budget(NULL);
}

static void a_lookup_on_the_key_examines_one_block(void **state)
{
    (void)state;
    Error err;
    static const TypeId types[] = {TYPE_BIGINT, TYPE_DOUBLE, TYPE_STRING};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        MadeTable *made =
            load_one_column((Recipe){type_of(types[i]), CELLS_RISING, NULLS_NEVER}, 2 * GROUP_ROWS, true);
        Arena *arena = &made->arena;
        Expr *key = expr_constant(arena, type_of(types[i]), made_cell(made, 0, 70000, arena));
        assert_ok(made_table_check_scan(
            made, EXPRS(arena, expr_compare(arena, COMPARE_EQ, column_of(made, 0), key)), &err));
        assert_int_equal(made->counters.rows, BLOCK_ROWS);
        made_table_free(made);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_kind_of_data_is_scanned_rightly),
        cmocka_unit_test(conditions_on_many_columns_and_row_groups_agree_with_the_evaluator),
        cmocka_unit_test(text_is_right_with_or_without_room_for_dictionaries),
        cmocka_unit_test(the_least_recently_used_dictionary_makes_room),
        cmocka_unit_test(a_dictionary_too_large_for_one_turn_is_decoded_in_several),
        cmocka_unit_test(a_lookup_on_the_key_examines_one_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
