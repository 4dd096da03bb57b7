/* Every function on extreme arguments of every type: it refuses them, or gives a value of its type. */
#include "sql/eval/program.h"
#include "sql/functions/function.h"
#include "tests/unit/test.h"
#include <float.h>
#include <math.h>

enum { TRIALS = 600 };

static Expr *random_text(Arena *arena, uint64_t *seed)
{
    static const char *const texts[] = {"",
                                        "a",
                                        " ",
                                        "é€😀 longer than a view",
                                        "\xff\x80\xe2",
                                        "\x80",
                                        "0000-01-01",
                                        "9999-12-31 23:59:59.999999",
                                        "-838:59:59",
                                        "1e308",
                                        "-1.5",
                                        "999999999 999999999:1:1.9",
                                        "day",
                                        "year",
                                        "week",
                                        "day_microsecond",
                                        "year_month",
                                        "host",
                                        "Europe/Paris",
                                        "+14:00",
                                        "%Y-%m-%d %r %X%V %x%v %j %D %f%",
                                        "%Y %j",
                                        "%T",
                                        "(a*)|\\b",
                                        "\\1$9\\",
                                        "$[last-3].*",
                                        "$[*]",
                                        "$.a",
                                        "{\"a\": [1e-7, 18446744073709551616, \"\\u0000\"]}",
                                        "\"",
                                        "x://u@[::1]:1/?a&=#",
                                        "YQ==",
                                        "%e"};
    return expr_constant(arena, type_of(TYPE_STRING),
                         (Value){.text = str_of(texts[random_next(seed) % COUNT_OF(texts)])});
}

static Expr *random_argument(Arena *arena, TypeId wanted, uint64_t *seed)
{
    TypeId id =
        wanted != TYPE_NULL && random_next(seed) % 4 ? wanted : (TypeId)(random_next(seed) % TYPE_COUNT);
    Type type =
        id == TYPE_DECIMAL ? type_decimal(DECIMAL_DIGITS_MAX, random_next(seed) % 3 * 19) : type_of(id);
    type.scale = id == TYPE_DATETIME || id == TYPE_TIME ? 6 : type.scale;
    if (id == TYPE_NULL || random_next(seed) % 20 == 0)
        return expr_null(arena, type);
    if (type_is_text(type))
        return random_text(arena, seed);
    double reals[] = {0, -0.5, 3, FLT_MAX, -DBL_MAX, DBL_MIN};
    if (type_is_real(type))
        return expr_constant(arena, type,
                             (Value){.real = reals[random_next(seed) % (id == TYPE_FLOAT ? 4 : 6)]});
    i128 integers[] = {0, 1, -1, 2, 39, -39, type_min(type), type_max(type)};
    i128 value = integers[random_next(seed) % COUNT_OF(integers)];
    return expr_constant(arena, type, (Value){.integer = MAX(type_min(type), MIN(value, type_max(type)))});
}

static bool suits_type(const Expr *call, Value value)
{
    if (value.null)
        return call->nullable;
    if (type_is_text(call->type))
        return value.text.length <= TEXT_BYTES_MAX;
    if (type_is_real(call->type))
        return isfinite(value.real);
    return value.integer >= type_min(call->type) && value.integer <= type_max(call->type);
}

static void try_function(const Function *function, Arena *arena, uint64_t *seed)
{
    Exprs args = {0};
    size_t count = function->min_args +
                   random_next(seed) % (MIN(function->max_args, FUNCTION_PARAMS) - function->min_args + 1U);
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(arena, &args, random_argument(arena, function->params[i], seed));
    Expr *call;
    Value value;
    Error err;
    if (function_call(arena, str_of(function->name), args, &call, &err) != OK ||
        expr_evaluate(call, &(EvalContext){.time_zone = STR("Pacific/Auckland")}, arena, &value, &err) !=
            OK ||
        suits_type(call, value))
        return;
    Buffer text = {0};
    expr_print(call, &text);
    fail_msg("%.*s is not a %s", STR_ARG(buffer_str(&text)), type_name(call->type).text);
}

static void results_suit_their_types(void **state)
{
    (void)state;
    Arena arena = {0};
    uint64_t seed = 1;
    for (const FunctionFamily *const *family = function_families; *family; family++)
        for (size_t trial = 0; trial < TRIALS * (*family)->count; trial++) {
            try_function(&(*family)->functions[trial / TRIALS], &arena, &seed);
            arena_reset(&arena);
        }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_suit_their_types)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
