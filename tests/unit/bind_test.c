/* What SQL cannot see: the shape of bound conditions, the limits, and that any plan is well formed. */
#include "sql/base/hash.h"
#include "sql/bind/bind.h"
#include "tests/unit/test.h"

static Arena arena;
static Error err;

static TableColumn columns[] = {
    {.name = {"i", 1}, .type = {.id = TYPE_INT}, .nullable = true},
    {.name = {"b", 1}, .type = {.id = TYPE_BIGINT}},
    {.name = {"m", 1}, .type = {.id = TYPE_DECIMAL, .precision = 10, .scale = 2}, .nullable = true},
    {.name = {"d", 1}, .type = {.id = TYPE_DATE}, .nullable = true},
    {.name = {"s", 1}, .type = {.id = TYPE_STRING}, .default_sql = {"'x'", 3}},
};
static const Table table = {.name = {"t", 1}, .columns = {.items = columns, .count = COUNT_OF(columns)}};

/* Every name is that table, but for two views. */
static Status resolve(void *context, const RelationRequest *request, Arena *scratch, Relation *out,
                      Error *error)
{
    (void)context, (void)scratch, (void)error;
    *out = (Relation){.kind = RELATION_VIEW, .view.database = request->database};
    if (str_is(request->name, "v"))
        out->view.sql = STR("SELECT i, sum(b) b FROM t GROUP BY i");
    else if (str_is(request->name, "loop"))
        out->view.sql = STR("SELECT * FROM loop");
    else
        *out = (Relation){.kind = RELATION_TABLE, .table = &table};
    return OK;
}

static Status bind_text(Str sql, Bound *out)
{
    const BindHost host = {.database = STR("db"), .resolve = resolve};
    Parser parser = parser_make(sql, (SqlMode){0}, &arena, &err);
    const AstInsert *insert = parser_peek(&parser, "INSERT") ? parse_insert(&parser) : NULL;
    const AstLoad *load = !insert && parser_peek(&parser, "LOAD") ? parse_load(&parser) : NULL;
    const AstQuery *query = insert || load ? NULL : parse_query(&parser);
    TRY(parser_finish(&parser));
    if (query)
        return bind_query(&host, query, &arena, out, &err);
    return insert ? bind_insert(&host, insert, &arena, out, &err) : bind_load(&host, load, &arena, out, &err);
}

static void constants_are_converted_rather_than_columns(void **state)
{
    (void)state;
    static const struct {
        const char *condition;
        Comparison comparison;
        int64_t value;
    } cases[] = {
        {"m = 5", COMPARE_EQ, 500},
        {"m < 0.055", COMPARE_LE, 5},
        {"m >= -0.055", COMPARE_GT, -6},
        {"i > 1.0 + 1", COMPARE_GT, 2},
        {"b = '9007199254740993'", COMPARE_EQ, 9007199254740993},
        {"d = '1970-01-03'", COMPARE_EQ, 2},
        {"d < '1970-01-03 00:00:01'", COMPARE_LE, 2},
        {"d >= 19700103", COMPARE_GE, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Bound bound;
        assert_ok(bind_text(str_format(&arena, "SELECT 1 FROM t WHERE %s", cases[i].condition), &bound));
        const Expr *condition = bound.plan->inputs.items[0]->inputs.items[0]->filter.conditions.items[0];
        assert_int_equal(condition->comparison, cases[i].comparison);
        assert_int_equal(condition->args.items[0]->kind, EXPR_COLUMN);
        assert_true(condition->args.items[1]->value.integer == cases[i].value);
    }
}

static Status bind_nested(const char *head, const char *open, const char *middle, const char *close,
                          int times)
{
    Buffer text = {0};
    buffer_append_str(&text, str_of(head));
    for (int i = 0; i < times; i++) {
        const char *mark = strchr(open, '#');
        if (mark)
            buffer_printf(&text, "%.*s%d", (int)(mark - open), open, i);
        buffer_append_str(&text, str_of(mark ? mark + 1 : open));
    }
    buffer_append_str(&text, str_of(middle));
    for (int i = 0; i < times; i++)
        buffer_append_str(&text, str_of(close));
    return bind_text(buffer_finish(&text, &arena), &(Bound){0});
}

static void statements_past_a_limit_are_refused(void **state)
{
    (void)state;
    assert_ok(bind_nested("SELECT 1 FROM t", ", t#", "", "", BIND_JOIN_TABLES_MAX - 1));
    assert_fails(bind_nested("SELECT 1 FROM t", ", t#", "", "", 50000), ERR_TOO_MANY_TABLES, "at most 128");
    assert_fails(bind_nested("SELECT 1", ", (SELECT 1)", "", "", 300), ERR_TOO_MANY_TABLES, "at most 256");
    assert_fails(bind_nested("SELECT 1", " UNION SELECT 1", "", "", 5000), ERR_TOO_MANY_TABLES,
                 "at most 4096");
    assert_fails(bind_nested("SELECT 1", " EXCEPT SELECT 1", "", "", 300), ERR_TOO_DEEP, "200 deep");
    assert_fails(bind_nested("SELECT ", "nullif(", "1", ", 1)", 60), ERR_TOO_DEEP, "too complex");
    assert_fails(bind_nested("SELECT 1 FROM t GROUP BY CUBE (i", ", i + #", ")", "", 40), ERR_INVALID,
                 "grouping sets");
    assert_fails(bind_text(STR("SELECT * FROM loop"), &(Bound){0}), ERR_VIEW_RECURSIVE, "db.loop");
}

static void check_expr(const Expr *expr, Columns visible)
{
    if (expr->kind == EXPR_COLUMN)
        assert_non_null(columns_find(visible, expr->column));
    if (expr->kind == EXPR_COMPARE || expr->kind == EXPR_IN)
        FOR_EACH (arg, expr->args)
            assert_true(type_is_comparable((*arg)->type, expr->args.items[0]->type));
    FOR_EACH (arg, expr->args)
        check_expr(*arg, visible);
}

static Columns joined(Columns first, Columns second)
{
    first = LIST_COPY(&arena, first);
    FOR_EACH (column, second)
        LIST_PUSH(&arena, &first, *column);
    return first;
}

/* Each node reads only what its inputs deliver, or the left side of a dependent join above it. */
static void check_plan(const Plan *plan, Columns outer)
{
    Columns delivered = {0};
    FOR_EACH (input, plan->inputs) {
        check_plan(*input,
                   plan->kind == PLAN_JOIN && plan->join.dependent ? joined(outer, delivered) : outer);
        delivered = joined(delivered, (*input)->columns);
    }
    Exprs exprs = plan->kind == PLAN_FILTER    ? plan->filter.conditions
                  : plan->kind == PLAN_PROJECT ? plan->project.exprs
                  : plan->kind == PLAN_JOIN    ? plan->join.conditions
                                               : (Exprs){0};
    if (plan->kind == PLAN_JOIN && plan->join.test)
        exprs = EXPRS(&arena, plan->join.test);
    FOR_EACH (expr, exprs)
        check_expr(*expr, joined(outer, delivered));
    if (plan->kind == PLAN_AGGREGATE)
        FOR_EACH (key, plan->aggregate.keys)
            assert_non_null(columns_find(delivered, *key));
    FOR_EACH (column, plan->columns)
        assert_ptr_equal(columns_find(plan->columns, column->id), column);
}

static const char *const seeds[] = {
    "SELECT i , sum ( b ) x FROM t WHERE s LIKE 'a' AND d < '2020-01-01' GROUP BY i HAVING x > 1 ORDER BY 2 "
    "LIMIT 1",
    "SELECT ( SELECT max ( u.b + t.i ) FROM u WHERE u.i = t.i ) x , count ( * ) FROM t GROUP BY i ORDER BY x",
    "SELECT i , grouping ( s ) , rank ( ) OVER ( PARTITION BY s ORDER BY sum ( m ) ) r FROM t GROUP BY "
    "ROLLUP ( i , s ) QUALIFY r = 1",
    "SELECT * FROM t LEFT JOIN u ON t.i IN ( SELECT i FROM v WHERE v.b = u.b ) FULL JOIN ( SELECT 1 z , 2 y "
    ") w ON z = t.i",
    "SELECT i , b FROM t FULL JOIN u USING ( i , b ) NATURAL JOIN v WHERE EXISTS ( SELECT i , t.s FROM w )",
    "WITH c AS ( SELECT i , s FROM t ) SELECT * FROM c UNION SELECT s , i FROM c EXCEPT ALL ( SELECT 1 , "
    "NULL ) ORDER BY 1",
    "SELECT DISTINCT rand ( ) x , CASE i WHEN 1 THEN m ELSE s END FROM t WHERE ( i , b ) > ALL ( SELECT s , "
    "m FROM u ) HAVING x > 0",
    "SELECT sum ( m ) OVER ( ORDER BY i RANGE BETWEEN 1.5 PRECEDING AND 2 FOLLOWING ) , b IN ( 1 , s , '2' , "
    "NULL ) FROM t",
    "SELECT ( SELECT sum ( t.i ) ) , ( WITH c AS ( SELECT t.b ) SELECT count ( * ) FROM c , c e ) FROM t "
    "GROUP BY b",
    "INSERT INTO t ( b , i , d ) VALUES ( 1 , DEFAULT , '2020-01-01' ) , ( ( SELECT 1 ) , 1 + 1 , NULL )",
    "LOAD DATA LOCAL INFILE 'f' INTO TABLE t COLUMNS TERMINATED BY ',' ( b , @x , y ) SET i = @x + y",
};

static Names words_of(const char *text)
{
    Names words = {0};
    for (Str rest = str_of(text), word; str_split(&rest, ' ', &word);)
        LIST_PUSH(&arena, &words, word);
    assert(words.count > 0);
    return words;
}

static Str mutate(const char *seed, uint64_t *random)
{
    Names words = words_of(seed);
    for (uint64_t edits = 1 + random_next(random) % 3; edits > 0; edits--) {
        Names donor = words_of(random_next(random) % 2 ? seed : seeds[random_next(random) % COUNT_OF(seeds)]);
        Str word = random_next(random) % 4 ? donor.items[random_next(random) % donor.count] : STR("");
        words.items[random_next(random) % words.count] = word;
    }
    Buffer text = {0};
    FOR_EACH (word, words)
        buffer_printf(&text, "%.*s ", STR_ARG(*word));
    return buffer_finish(&text, &arena);
}

static void mutated_statements_fail_or_give_sound_plans(void **state)
{
    (void)state;
    enum { ROUNDS = 3000 };
    uint64_t random = 1;
    size_t sound = 0;
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        Bound bound;
        assert_ok(bind_text(str_of(seeds[i]), &bound));
        check_plan(bound.plan, (Columns){0});
        for (size_t round = 0; round < ROUNDS; round++) {
            arena_reset(&arena);
            if (bind_text(mutate(seeds[i], &random), &bound) != OK)
                continue;
            check_plan(bound.plan, (Columns){0});
            sound++;
        }
    }
    assert_true(sound > ROUNDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_are_converted_rather_than_columns),
        cmocka_unit_test(statements_past_a_limit_are_refused),
        cmocka_unit_test(mutated_statements_fail_or_give_sound_plans),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
