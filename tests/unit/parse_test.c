/* The lexer and the cursor. What queries mean is tested in tests/sql. */
#include "sql/base/buffer.h"
#include "sql/parse/ast.h"
#include "tests/unit/test.h"

static Arena arena;
static Error err;

static Parser start(const char *text)
{
    return parser_make(str_of(text), (SqlMode){0}, &arena, &err);
}

static void assert_str(Str actual, const char *expected)
{
    assert_string_equal(str_copy(&arena, actual).data, expected);
}

static Status parse_whole_query(const char *text)
{
    Parser parser = start(text);
    parse_query(&parser);
    return parser_finish(&parser);
}

static void statements_split_only_at_bare_semicolons(void **state)
{
    (void)state;
    Str rest = STR(" ; SELECT ';' /* ; */, `a;b` -- ;\n;;/*!40101 SET x = 1 */; # nothing ; here"), statement;
    assert_true(sql_next_statement(&rest, (SqlMode){0}, &statement));
    assert_str(statement, "SELECT ';' /* ; */, `a;b` -- ;");
    assert_true(sql_next_statement(&rest, (SqlMode){0}, &statement));
    assert_str(statement, "/*!40101 SET x = 1 */");
    assert_false(sql_next_statement(&rest, (SqlMode){0}, &statement));
}

static void backslashes_follow_the_mode(void **state)
{
    (void)state;
    Parser parser = start("'a\\tb\\%''c\\'' \"d\"");
    assert_str(parse_string(&parser), "a\tb\\%'c'd");
    parser = parser_make(STR("'a\\' \"b\"\"c\""),
                         (SqlMode){.no_backslash_escapes = true, .ansi_quotes = true}, &arena, &err);
    assert_str(parse_string(&parser), "a\\");
    assert_str(parse_name(&parser), "b\"c");
    assert_ok(parser_finish(&parser));
}

static void versioned_comments_are_read_unless_too_new(void **state)
{
    (void)state;
    Parser parser = start("a /*! b */ /*!40003 c*/ /*!99999 no */ /*M! no */ /*+ no */ d");
    parser_expect(&parser, "A B C D");
    assert_ok(parser_finish(&parser));
}

static void a_phrase_is_taken_whole_or_not_at_all(void **state)
{
    (void)state;
    Parser parser = start("if not existing");
    assert_false(parser_accept(&parser, "IF NOT EXISTS"));
    assert_false(parser_accept(&parser, "I"));
    assert_true(parser_accept(&parser, "IF NOT"));
}

static void names_may_start_with_digits_and_be_keywords_after_a_dot(void **state)
{
    (void)state;
    Parser parser = start("1db.2e5 db.order");
    assert_str(parse_table_name(&parser).name, "2e5");
    assert_str(parse_table_name(&parser).name, "order");
    assert_ok(parser_finish(&parser));
}

static void accounts_variables_and_properties(void **state)
{
    (void)state;
    Parser parser = start("bob@10.0.%  'a@b'@'%' @@GLOBAL.x.y (\"a\" = 'b', tag.location = -1,)");
    VariableName variable;
    assert_str(parse_account(&parser).host, "10.0.%");
    assert_str(parse_account(&parser).user, "a@b");
    assert_true(parse_variable(&parser, &variable));
    assert_int_equal(variable.scope, VARIABLE_GLOBAL);
    assert_str(variable.name, "x.y");
    Properties properties = parse_properties(&parser);
    assert_ok(parser_finish(&parser));
    assert_str(properties.items[1].key, "tag.location");
    assert_str(properties.items[1].value, "-1");
}

static void types_in_both_spellings(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"int(11) unsigned", "bigint"},
        {"DecimalV3(10)", "decimal(10,0)"},
        {"double precision", "double"},
        {"timestamp(3)", "datetime(3)"},
        {"varchar(5) character set utf8 collate utf8_bin", "varchar(5)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Parser parser = start(cases[i][0]);
        TypeName name = type_name(parse_type(&parser));
        assert_ok(parser_finish(&parser));
        assert_string_equal(name.text, cases[i][1]);
    }
}

static void the_first_fault_sticks_and_gives_its_position(void **state)
{
    (void)state;
    assert_fails(parse_whole_query("SELECT 1,\n 'é' + FROM t WHERE ("), ERR_SYNTAX,
                 "near 'FROM t WHERE (' at line 2, column 8");
    assert_fails(parse_whole_query("SELECT 1 /* open"), ERR_SYNTAX, "to be closed");
    assert_fails(parse_whole_query("select $$"), ERR_SYNTAX, "near '$$'");
}

static const char *repeat(const char *head, const char *part, size_t times)
{
    Buffer text = {0};
    buffer_append_str(&text, str_of(head));
    while (times-- > 0)
        buffer_append_str(&text, str_of(part));
    return str_copy(&arena, buffer_finish(&text, &arena)).data;
}

static void depth_is_limited_but_breadth_is_not(void **state)
{
    (void)state;
    static const char *const deep[][2] = {
        {"SELECT ", "("},
        {"SELECT ", "NOT "},
        {"SELECT ", "- "},
        {"SELECT 1", "+1"},
        {"", "("},
        {"SELECT ", "f("},
        {"SELECT 1 FROM ", "("},
        {"SELECT 1 FROM t", " LEFT JOIN t"},
        {"", "WITH a AS ("},
        {"SELECT 1 GROUP BY ", "GROUPING SETS ("},
        {"SELECT 1", " BETWEEN 1 AND 1"},
        {"SELECT ", "CASE "},
    };
    for (size_t i = 0; i < COUNT_OF(deep); i++)
        assert_fails(parse_whole_query(repeat(deep[i][0], deep[i][1], 20000)), ERR_TOO_DEEP, "deep");
    assert_ok(parse_whole_query(repeat("SELECT 1", " OR 1", 20000)));
    assert_ok(parse_whole_query(repeat("SELECT 1", " UNION SELECT 1", 2000)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_split_only_at_bare_semicolons),
        cmocka_unit_test(backslashes_follow_the_mode),
        cmocka_unit_test(versioned_comments_are_read_unless_too_new),
        cmocka_unit_test(a_phrase_is_taken_whole_or_not_at_all),
        cmocka_unit_test(names_may_start_with_digits_and_be_keywords_after_a_dot),
        cmocka_unit_test(accounts_variables_and_properties),
        cmocka_unit_test(types_in_both_spellings),
        cmocka_unit_test(the_first_fault_sticks_and_gives_its_position),
        cmocka_unit_test(depth_is_limited_but_breadth_is_not),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
