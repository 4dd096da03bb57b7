/* What is done to whole vectors gives just what the row-by-row code does. */
#include "sql/eval/program.h"
#include "sql/functions/function.h"
#include "sql/kernels/isa.h"
#include "sql/types/calendar.h"
#include "sql/types/convert.h"
#include "tests/unit/test.h"
#include <math.h>

enum { ROWS = 69, TRIALS = 700, ARGS_MAX = 3 };

typedef struct {
    Arena arena;
    uint64_t seed;
    EvalContext context;
    Columns columns;
    Vector vectors[ARGS_MAX];
} Trial;

static Type random_type(Trial *trial, bool temporal)
{
    const Type types[] = {type_of(TYPE_TINYINT),
                          type_of(TYPE_INT),
                          type_of(TYPE_BIGINT),
                          type_of(TYPE_LARGEINT),
                          type_decimal(10, 2),
                          type_decimal(30, 7),
                          type_of(TYPE_DOUBLE),
                          type_of(TYPE_DOUBLE),
                          type_of(TYPE_FLOAT),
                          type_of(TYPE_DATE),
                          type_of(TYPE_TIME),
                          type_of(TYPE_DATETIME),
                          {.id = TYPE_DATETIME, .scale = 6}};
    return types[random_next(&trial->seed) % (COUNT_OF(types) - (temporal ? 0 : 4))];
}

/* Multiples of five make many halves. */
static Value random_value(Trial *trial, Type type, unsigned bits, bool negatives)
{
    uint64_t dice = random_next(&trial->seed);
    i128 integer = random_next(&trial->seed) >> (64 - bits);
    if (type_max(type) > INT64_MAX && bits % 3 == 0)
        integer *= (i128)(random_next(&trial->seed) >> (64 - bits));
    integer = (integer - (dice % 2 ? integer % 5 : 0)) * (negatives && dice / 2 % 2 ? -1 : 1);
    double real = (double)integer / pow(10, (double)(dice / 4 % 9));
    if (type_is_real(type))
        return (Value){.real = type.id == TYPE_FLOAT ? (float)real : real};
    integer = MAX(type_min(type), MIN(integer, type_max(type)));
    bool whole_seconds = type_is_temporal(type) && type.id != TYPE_DATE && type.scale == 0;
    return (Value){.integer = integer - (whole_seconds ? integer % 1000000 : 0)};
}

static Expr *column_argument(Trial *trial, Type type, const Value values[static ROWS])
{
    Column column = {.id = (ColumnId)trial->columns.count + 1, .type = type, .nullable = true};
    trial->vectors[trial->columns.count] = vector_of_values(type, values, 1, ROWS, &trial->arena);
    LIST_PUSH(&trial->arena, &trial->columns, column);
    return expr_column(&trial->arena, column);
}

static Expr *text_constant(Trial *trial, Str text)
{
    return expr_constant(&trial->arena, type_of(TYPE_STRING), (Value){.text = text});
}

static Str random_zone(Trial *trial)
{
    static const char *const zones[] = {"UTC", "+08:00", "-03:30", "America/New_York", "Australia/Lord_Howe"};
    return str_of(zones[random_next(&trial->seed) % COUNT_OF(zones)]);
}

static Expr *random_argument(Trial *trial, Type type, bool constant)
{
    uint64_t dice = random_next(&trial->seed);
    unsigned bits = 1 + (unsigned)(dice / 8 % (dice % 2 ? 5 : 63));
    Value values[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        values[row] = random_value(trial, type, bits, dice & 2);
        values[row].null = dice & 4 && row % 8 == 7;
    }
    return constant ? expr_constant(&trial->arena, type, values[0]) : column_argument(trial, type, values);
}

static bool run(Trial *trial, Expr *expr, Value out[static ROWS])
{
    Error err;
    Vector result;
    Program *program = program_new(EXPRS(&trial->arena, expr), trial->columns, &trial->context, NULL);
    Batch batch = {trial->vectors, (uint32_t)trial->columns.count, ROWS};
    bool ran = program_run(program, &batch, &result, &err) == OK;
    for (size_t row = 0; ran && row < ROWS; row++) {
        out[row] = vector_value(&result, row);
        if (vector_is_text(&result)) {
            out[row].text = out[row].null ? STR("") : str_copy(&trial->arena, out[row].text);
        } else if (lane_is_integer(result.lane)) {
            i128 slot = lane_get(result.lane, result.values, row);
            assert_true(slot >= result.min && slot <= result.max);
        }
    }
    program_free(program);
    return ran;
}

static void assert_agree(const Expr *expr, const Value *quick, const Value *slow)
{
    for (size_t row = 0; row < ROWS; row++) {
        if (value_compare(expr->type, quick[row], slow[row]) == 0)
            continue;
        Buffer text = {0};
        expr_print(expr, &text);
        fail_msg("%.*s differs in row %zu", STR_ARG(buffer_str(&text)), row);
    }
}

static void try_call(Trial *trial, const char *name, Exprs args)
{
    Expr *call;
    if (function_call(&trial->arena, str_of(name), args, &call, &(Error){0}) != OK || call->kind != EXPR_CALL)
        return;
    Function without = *call->function;
    without.shortcut = NULL;
    Expr plain = *call;
    plain.function = &without;
    Value quick[ROWS], slow[ROWS];
    bool ran = run(trial, call, quick);
    assert_int_equal(ran, run(trial, &plain, slow));
    if (ran)
        assert_agree(call, quick, slow);
}

static void try_function(Trial *trial, const Function *function)
{
    Exprs args = {0};
    size_t count = MIN(function->min_args + random_next(&trial->seed) % 2, function->max_args);
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(&trial->arena, &args,
                  random_argument(trial, random_type(trial, true), i > 0 && random_next(&trial->seed) % 2));
    try_call(trial, function->name, args);
}

/* What does not convert is an error or NULL. */
static void try_cast(Trial *trial, Expr *arg, Type to)
{
    Expr *cast = expr_cast(&trial->arena, arg, to);
    Value quick[ROWS], slow[ROWS];
    bool fails = false;
    for (size_t row = 0; row < ROWS; row++) {
        Conversion conversion =
            value_convert(arg->type, vector_value(trial->vectors, row), to, &trial->arena, &slow[row]);
        fails |= conversion == CONVERT_OUT_OF_RANGE && type_is_number(to);
        slow[row].null |= conversion != CONVERTED;
    }
    assert_int_equal(run(trial, cast, quick), !fails);
    if (!fails)
        assert_agree(cast, quick, slow);
}

static Trial *next_trial(Trial *trial)
{
    arena_reset(&trial->arena);
    trial->columns = (Columns){0};
    trial->context.time_zone = random_zone(trial);
    isa_active = (Isa)(random_next(&trial->seed) % (isa_supported() + 1));
    return trial;
}

static void shortcuts_agree_with_their_functions(void **state)
{
    (void)state;
    Trial trial = {0};
    for (const FunctionFamily *const *family = function_families; *family; family++)
        for (const Function *function = (*family)->functions;
             function < (*family)->functions + (*family)->count; function++)
            for (size_t i = 0; function->shortcut && i < TRIALS; i++)
                try_function(next_trial(&trial), function);
    arena_free(&trial.arena);
}

static void casts_of_numbers_agree_with_single_values(void **state)
{
    (void)state;
    Trial trial = {0};
    for (size_t i = 0; i < (size_t)20 * TRIALS; i++) {
        Expr *arg = random_argument(&trial, random_type(next_trial(&trial), i % 2), false);
        try_cast(&trial, arg, i % 23 ? random_type(&trial, i % 2) : type_of(TYPE_BOOLEAN));
    }
    arena_free(&trial.arena);
}

static void digits_become_dates_as_single_values_do(void **state)
{
    (void)state;
    Trial trial = {0};
    for (size_t i = 0; i < TRIALS; i++) {
        Value digits[ROWS];
        for (size_t row = 0; row < ROWS; row++) {
            Civil date =
                civil_from_days(DATE_MAX - (int32_t)(random_next(&trial.seed) % (DATE_MAX + i * 700)));
            digits[row] = (Value){.integer = date.year * 10000 + date.month * 100 + date.day + (i % 2 == 0),
                                  .null = row == i};
        }
        try_cast(&trial, column_argument(next_trial(&trial), type_of(TYPE_INT), digits), type_of(TYPE_DATE));
    }
    arena_free(&trial.arena);
}

static Expr *random_moments(Trial *trial)
{
    Type type = random_next(&trial->seed) % 4 ? (Type){.id = TYPE_DATETIME, .scale = 6} : type_of(TYPE_DATE);
    return random_argument(trial, type, false);
}

static void zones_change_as_single_rows_do(void **state)
{
    (void)state;
    Trial trial = {0};
    for (size_t i = 0; i < TRIALS; i++) {
        Expr *moments = random_moments(next_trial(&trial)),
             *from = text_constant(&trial, random_zone(&trial));
        try_call(&trial, "convert_tz",
                 EXPRS(&trial.arena, moments, from, text_constant(&trial, random_zone(&trial))));
    }
    arena_free(&trial.arena);
}

static Str random_format(Trial *trial, const char *specifiers)
{
    static const char *const fillers[] = {"", "-", " ", "7", "é", " o'clock, or thereabouts "};
    Str format = STR("");
    for (const char *next = specifiers; *next; next++)
        if (random_next(&trial->seed) % strlen(specifiers) < 6)
            format = str_format(&trial->arena, "%.*s%s%%%c", STR_ARG(format),
                                fillers[random_next(&trial->seed) % COUNT_OF(fillers)], *next);
    return format;
}

static void stencils_write_as_formats_do(void **state)
{
    (void)state;
    Trial trial = {0};
    for (size_t i = 0; i < TRIALS; i++) {
        Expr *moments = random_moments(next_trial(&trial));
        Expr *format = text_constant(&trial, random_format(&trial, "abcDdefHhIijklMmprSsTuWwYy%"));
        try_call(&trial, "date_format", EXPRS(&trial.arena, moments, format));
        format = text_constant(&trial, random_format(&trial, "dfHhIiklprSsT"));
        try_call(&trial, "time_format", EXPRS(&trial.arena, moments, format));
    }
    arena_free(&trial.arena);
}

static Expr *run_call(Trial *trial, const char *name, Expr *first, Expr *second, Value out[static ROWS])
{
    Error err;
    Expr *call;
    assert_ok(function_call(&trial->arena, str_of(name), EXPRS(&trial->arena, first, second), &call, &err));
    assert_true(run(trial, call, out));
    return call;
}

/* A format that is not a plain constant has no layout. */
static void layouts_read_as_formats_do(void **state)
{
    (void)state;
    Trial trial = {0};
    for (size_t i = 0; i < TRIALS; i++) {
        Value texts[ROWS], quick[ROWS], slow[ROWS];
        Expr *moments = random_moments(next_trial(&trial));
        Expr *format = text_constant(&trial, random_format(&trial, i % 2 ? "dmYHis" : "YmdT"));
        run_call(&trial, "date_format", moments, format, texts);
        for (Value *text = texts; text < texts + ROWS; text += 3)
            if (text->text.length > 0)
                ((char *)text->text.data)[random_next(&trial.seed) % text->text.length] = "09 :/"[i % 5];
        Expr *column = column_argument(&trial, type_of(TYPE_STRING), texts);
        Expr *hidden =
            expr_node(&trial.arena, EXPR_COALESCE, format->type, EXPRS(&trial.arena, format, format));
        run_call(&trial, "str_to_date", column, hidden, slow);
        assert_agree(run_call(&trial, "str_to_date", column, format, quick), quick, slow);
    }
    arena_free(&trial.arena);
}

static void remainders_of_reals_are_the_c_library_s(void **state)
{
    (void)state;
    Trial trial = {0};
    for (size_t i = 0; i < TRIALS; i++) {
        Value rest[ROWS];
        Expr *dividends = random_argument(next_trial(&trial), type_of(TYPE_DOUBLE), false);
        run_call(&trial, "mod", dividends, random_argument(&trial, type_of(TYPE_DOUBLE), false), rest);
        for (size_t row = 0; row < ROWS; row++) {
            Value a = vector_value(&trial.vectors[0], row), b = vector_value(&trial.vectors[1], row);
            assert_int_equal(rest[row].null, a.null || b.null || b.real == 0);
            assert_true(rest[row].null || rest[row].real == fmod(a.real, b.real));
        }
    }
    arena_free(&trial.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shortcuts_agree_with_their_functions),
        cmocka_unit_test(casts_of_numbers_agree_with_single_values),
        cmocka_unit_test(digits_become_dates_as_single_values_do),
        cmocka_unit_test(zones_change_as_single_rows_do),
        cmocka_unit_test(stencils_write_as_formats_do),
        cmocka_unit_test(layouts_read_as_formats_do),
        cmocka_unit_test(remainders_of_reals_are_the_c_library_s),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
