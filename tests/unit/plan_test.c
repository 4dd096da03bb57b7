/* What answers cannot show: the shapes that the optimiser gives, and that a damaged plan is refused. */
#include "sql/base/interrupt.h"
#include "sql/bind/bind.h"
#include "sql/plan/optimise.h"
#include "sql/plan/plan_codec.h"
#include "tests/unit/test.h"

static Arena arena;
static Error err;

static TableColumn columns[] = {
    {.name = {"a", 1}, .type = {.id = TYPE_INT}, .nullable = true},
    {.name = {"b", 1}, .type = {.id = TYPE_BIGINT}, .nullable = true},
    {.name = {"s", 1}, .type = {.id = TYPE_STRING}},
};
static const Table table = {.name = {"t", 1},
                            .columns = {.items = columns, .count = COUNT_OF(columns)},
                            .shard_count = 1,
                            .rows = 1000};

static Status resolve(void *context, const RelationRequest *request, Arena *scratch, Relation *out,
                      Error *error)
{
    (void)context, (void)request, (void)scratch, (void)error;
    *out = (Relation){.kind = RELATION_TABLE, .table = &table};
    return OK;
}

static Status optimise(const char *sql, OptimisedPlan *out)
{
    const BindHost host = {.database = STR("db"), .resolve = resolve};
    Parser parser = parser_make(str_of(sql), (SqlMode){0}, &arena, &err);
    const AstQuery *query = parse_query(&parser);
    Bound bound;
    TRY(parser_finish(&parser));
    TRY(bind_query(&host, query, &arena, &bound, &err));
    return plan_optimise(bound.plan, bound.next_column, &host.eval, 0, &arena, out, &err);
}

typedef struct {
    unsigned keyed_joins, nested_loops, outer_joins, filters, scan_conditions;
} Shape;

static void measure(const Plan *plan, Shape *shape)
{
    if (plan->kind == PLAN_JOIN) {
        shape->keyed_joins += plan->join.keys.count > 0;
        shape->nested_loops += plan->join.keys.count == 0;
        shape->outer_joins += plan->join.kind >= JOIN_LEFT && plan->join.kind <= JOIN_FULL;
    }
    shape->filters += plan->kind == PLAN_FILTER;
    shape->scan_conditions += plan->kind == PLAN_SCAN && plan->scan.conditions.count > 0;
    FOR_EACH (input, plan->inputs)
        measure(*input, shape);
}

static Shape shape_of(const char *sql)
{
    OptimisedPlan plan;
    Shape shape = {0};
    assert_ok(optimise(sql, &plan));
    measure(plan.root, &shape);
    return shape;
}

static void subqueries_become_hash_joins(void **state)
{
    (void)state;
    static const char *const queries[] = {
        "SELECT s FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.a = t.b)",
        "SELECT s FROM t WHERE a NOT IN (SELECT b FROM t)",
        "SELECT (SELECT count(*) FROM t u WHERE u.a = t.b) FROM t",
        "SELECT (SELECT s FROM t u WHERE u.a = t.b ORDER BY b LIMIT 1) FROM t",
        "SELECT if(a > 0, (SELECT s FROM t u WHERE u.a = t.b), '') FROM t",
    };
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        Shape shape = shape_of(queries[i]);
        assert_true(shape.keyed_joins > 0);
        assert_int_equal(shape.nested_loops, 0);
    }
}

static void pairs_that_are_only_totalled_are_not_made(void **state)
{
    (void)state;
    assert_int_equal(
        shape_of("SELECT t.s, count(*), avg(u.b) FROM t JOIN t u ON u.a < t.b GROUP BY t.s").nested_loops, 0);
    assert_int_equal(shape_of("SELECT (SELECT sum(b) FROM t u WHERE u.a <= t.a) FROM t").nested_loops, 0);
    assert_int_equal(shape_of("SELECT sum(t.a * u.b) FROM t JOIN t u ON u.a < t.b").nested_loops, 1);
}

static void conditions_reach_the_scans_of_both_sides(void **state)
{
    (void)state;
    Shape shape = shape_of("SELECT t.s FROM t LEFT JOIN (SELECT a k FROM t) u ON a = k WHERE k = 5");
    assert_int_equal(shape.outer_joins, 0);
    assert_int_equal(shape.filters, 0);
    assert_int_equal(shape.scan_conditions, 2);
}

static void tables_listed_in_any_order_join_by_their_keys(void **state)
{
    (void)state;
    enum { TABLES = 64, STRIDE = 27 };
    Buffer text = {0};
    buffer_printf(&text, "SELECT count(*) FROM t t0");
    for (int i = 1; i < TABLES; i++)
        buffer_printf(&text, ", t t%d", i * STRIDE % TABLES);
    for (int i = 1; i < TABLES; i++)
        buffer_printf(&text, " %s t%d.a = t%d.b", i == 1 ? "WHERE" : "AND", i, i - 1);
    Shape shape = shape_of(buffer_finish(&text, &arena).data);
    assert_int_equal(shape.keyed_joins, TABLES - 1);
    assert_int_equal(shape.nested_loops, 0);
}

static void planning_stops_when_it_is_interrupted(void **state)
{
    (void)state;
    const atomic_bool stopped = true;
    interrupt_watch(&stopped);
    Status status = optimise("SELECT a FROM t", &(OptimisedPlan){0});
    interrupt_watch(NULL);
    assert_int_equal(status, ERR_CANCELLED);
}

static bool decodes(Str bytes)
{
    ArenaMark mark = arena_mark(&arena);
    Codec codec = codec_reader(bytes, &arena);
    Plan *root = NULL;
    plan_codec(&codec, &root);
    bool sound = codec_finish(&codec, "a plan", &err) == OK;
    assert_true(root || !sound);
    arena_rewind(&arena, mark);
    return sound;
}

/* A changed byte may still spell a plan, such as one with another constant; it must never crash the
 * reader. */
static void damaged_plans_are_refused(void **state)
{
    (void)state;
    OptimisedPlan plan;
    assert_ok(optimise("WITH g AS (SELECT a, count(DISTINCT s) n, count(DISTINCT b) m FROM t GROUP BY a) "
                       "SELECT upper(s), rank() OVER (ORDER BY n) FROM t JOIN g USING (a) "
                       "WHERE b NOT IN (SELECT m FROM g UNION ALL SELECT 1) ORDER BY 1 LIMIT 3",
                       &plan));
    Buffer buffer = {0};
    Codec writer = codec_writer(&buffer);
    plan_codec(&writer, &plan.root);
    Str whole = buffer_finish(&buffer, &arena);
    assert_true(decodes(whole));

    char *bytes = arena_copy(&arena, whole.data, whole.length);
    size_t refused = 0;
    for (size_t at = 0; at < whole.length; at++) {
        assert_false(decodes(str_slice(whole, 0, at)));
        for (int flipped = 1; flipped < 256; flipped = flipped * 4 + 1) {
            bytes[at] = (char)(whole.data[at] ^ flipped);
            refused += !decodes((Str){bytes, whole.length});
        }
        bytes[at] = whole.data[at];
    }
    assert_true(refused > whole.length);
}

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subqueries_become_hash_joins),
        cmocka_unit_test(pairs_that_are_only_totalled_are_not_made),
        cmocka_unit_test(conditions_reach_the_scans_of_both_sides),
        cmocka_unit_test(tables_listed_in_any_order_join_by_their_keys),
        cmocka_unit_test(planning_stops_when_it_is_interrupted),
        cmocka_unit_test(damaged_plans_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
