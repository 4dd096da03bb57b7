/* Moving and measuring dates. What takes its unit as an argument becomes a call of that
 * unit's own function, such as days_add. A result outside the calendar is NULL. */
#include "sql/functions/scalar/date_rounding.h"
#include "sql/functions/scalar/row.h"
#include "sql/functions/scalar/units.h"
#include "sql/kernels/calendar_kernels.h"
#include "sql/types/scanner.h"

static int direction_of(const Function *function)
{
    return function->variant & BACKWARDS ? -1 : 1;
}

static Status resolve_shift(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    const UnitInfo *unit = unit_of(call->function);
    Expr **args = call->args.items;
    if (args[0]->type.id != TYPE_TIME || unit->months)
        args[0] = function_argument(arena, args[0], TYPE_DATETIME);
    bool fractional = unit == &units[UNIT_SECOND];
    args[1] = fractional ? seconds_argument(arena, args[1]) : function_argument(arena, args[1], TYPE_BIGINT);

    call->type = args[0]->type;
    if (call->type.id == TYPE_DATE && unit < &units[UNIT_DAY])
        call->type.id = TYPE_DATETIME;
    uint8_t scale = unit->micros == 1                  ? FRACTION_DIGITS
                    : unit->micros == MICROS_PER_MILLI ? 3
                                                       : args[1]->type.scale;
    call->type.scale = MAX(call->type.scale, scale);
    return OK;
}

static void shift_months(Row *row, i128 months)
{
    int32_t days;
    if (months != (int64_t)months || !days_add_months(days_arg(row, 0), (int64_t)months, &days))
        give_null(row);
    else
        give_micros(row, days * MICROS_PER_DAY + datetime_time(micros_arg(row, 0)));
}

static void shift(Row *row)
{
    const Function *function = row->call->expr->function;
    const UnitInfo *unit = unit_of(function);
    if (unit->months) {
        shift_months(row, (i128)integer_arg(row, 1) * unit->months * direction_of(function));
        return;
    }
    i128 micros =
        arg_type(row, 1).scale ? seconds_arg_micros(row, 1) : (i128)integer_arg(row, 1) * unit->micros;
    give_micros(row, micros_arg(row, 0) + micros * direction_of(function));
}

/* The days by which the call's months move each row, if all stay well within the calendar. */
static bool months_as_days(const Call *call, Vector *out)
{
    enum { LONGEST_MONTH = 31 };
    const Function *function = call->expr->function;
    uint32_t rows = call->rows;
    Arena *arena = call->scratch;
    Vector days = call->args[0], months;
    if (call->expr->type.id != TYPE_DATE)
        days = vector_floor_divide(&days, MICROS_PER_DAY, rows, arena);
    if (!vector_scale(&call->args[1], (i128)unit_of(function)->months * direction_of(function),
                      type_of(TYPE_INT), rows, arena, &months))
        return false;
    i128 min = MIN(months.min, 0) * LONGEST_MONTH, max = MAX(months.max, 0) * LONGEST_MONTH;
    if (days.min + min < DATE_MIN || days.max + max > DATE_MAX)
        return false;
    int32_t *distances = arena_alloc(arena, rows * sizeof *distances);
    calendar_kernels()->days_in_months(vector_in_lane(&days, LANE_I32, rows, arena).values,
                                       vector_in_lane(&months, LANE_I32, rows, arena).values, distances,
                                       rows);
    *out = vector_wrap(LANE_I32, distances, months.nulls, rows);
    return true;
}

static bool shift_shortcut(Call *call)
{
    const Expr *expr = call->expr;
    const UnitInfo *unit = unit_of(expr->function);
    bool in_days = expr->type.id == TYPE_DATE;
    int64_t step = unit->months ? MICROS_PER_DAY : unit->micros * direction_of(expr->function);
    Vector start = call->args[0], distance = call->args[1];
    return expr->args.items[1]->type.scale == 0 && (in_days || moments_of(call, 0, &start)) &&
           (!unit->months || months_as_days(call, &distance)) &&
           vector_scale(&distance, in_days ? step / MICROS_PER_DAY : step, type_of(TYPE_BIGINT), call->rows,
                        call->scratch, &distance) &&
           give_combined(call, ARITHMETIC_ADD, &start, &distance);
}

/* '1 2:03' as DAY_MINUTE is a number of minutes. Any marks separate the fields, and those that are
 * missing are the first ones. */
static void compound_interval(Row *row)
{
    UnitSpan span;
    Scanner in = scanner_of(str_trim(text_arg(row, 0)));
    bool negative = scan_one_of(&in, "-"), valid = unit_span_find(text_arg(row, 1), &span);
    struct {
        int value;
        size_t digits;
    } fields[UNIT_COUNT];
    size_t count = 0;
    while (valid && !scan_is_done(&in)) {
        size_t digits = scan_digit_run(&in);
        valid = digits == 0 || (count < UNIT_COUNT && scan_number(&in, digits, 9, &fields[count].value));
        if (valid && digits > 0)
            fields[count++].digits = digits;
        in.at += digits == 0;
    }
    i128 total = 0;
    for (Unit unit = valid ? span.smallest : UNIT_COUNT;
         unit < UNIT_COUNT && unit <= span.largest && count > 0; unit++) {
        if (units[unit].digits == 0)
            continue;
        i128 value = fields[--count].value;
        if (unit == UNIT_MICROSECOND && fields[count].digits < FRACTION_DIGITS)
            value *= power_of_ten(FRACTION_DIGITS - (unsigned)fields[count].digits);
        total += value *
                 (units[unit].months ? units[unit].months : units[unit].micros / units[span.smallest].micros);
    }
    if (!valid || count > 0 || total > INT64_MAX)
        give_null(row);
    else
        give_integer(row, (int64_t)(negative ? -total : total));
}

static Status become_unit_call(Expr *call, Unit unit, const char *suffix, Exprs args, Arena *arena,
                               Error *err)
{
    return become_call(call, str_format(arena, "%s%s", units[unit].name, suffix).data, args, arena, err);
}

static Status resolve_date_add(Expr *call, Arena *arena, Error *err)
{
    Expr **args = call->args.items, *amount = args[1];
    UnitSpan span = {UNIT_DAY, UNIT_DAY};
    if (call->args.count > 2)
        TRY(unit_span_argument(call, 2, arena, &span, err));
    if (span.largest != span.smallest)
        TRY(function_call(arena, STR("compound_interval"), EXPRS(arena, amount, args[2]), &amount, err));
    const char *suffix = direction_of(call->function) < 0 ? "s_sub" : "s_add";
    return become_unit_call(call, span.smallest, suffix, EXPRS(arena, args[0], amount), arena, err);
}

static Status resolve_timestamp_add(Expr *call, Arena *arena, Error *err)
{
    Unit unit;
    TRY(unit_argument(call, 0, arena, &unit, err));
    return become_unit_call(call, unit, "s_add", EXPRS(arena, call->args.items[2], call->args.items[1]),
                            arena, err);
}

static Status resolve_timestamp_diff(Expr *call, Arena *arena, Error *err)
{
    Unit unit;
    TRY(unit_argument(call, 0, arena, &unit, err));
    return become_unit_call(call, unit, "s_diff", EXPRS(arena, call->args.items[2], call->args.items[1]),
                            arena, err);
}

/* Months are whole once the day of the month and the time have come round again. */
static int64_t months_between(int64_t earlier, int64_t later)
{
    Civil from = civil_from_days(datetime_days(earlier)), to = civil_from_days(datetime_days(later));
    bool short_of =
        to.day * MICROS_PER_DAY + datetime_time(later) < from.day * MICROS_PER_DAY + datetime_time(earlier);
    return month_number(to) - month_number(from) - short_of;
}

static void difference(Row *row)
{
    const UnitInfo *unit = unit_of(row->call->expr->function);
    int64_t end = micros_arg(row, 0), start = micros_arg(row, 1);
    if (unit->micros)
        give_integer(row, (end - start) / unit->micros);
    else
        give_integer(row, (start <= end ? months_between(start, end) : -months_between(end, start)) /
                              unit->months);
}

static bool difference_shortcut(Call *call)
{
    int64_t micros = unit_of(call->expr->function)->micros;
    Vector end, start, unit = vector_filled(micros, call->rows, call->scratch);
    return micros != 0 && moments_of(call, 0, &end) && moments_of(call, 1, &start) &&
           give_combined(call, ARITHMETIC_SUBTRACT, &end, &start) &&
           vector_divide(&call->result, &unit, ROUND_TO_ZERO, call->rows, call->scratch, &call->result);
}

static Status eval_date_difference(Call *call, Error *err)
{
    (void)err;
    give_combined(call, ARITHMETIC_SUBTRACT, &call->args[0],
                  &call->args[1]); /* any two dates are near enough */
    return OK;
}

/* Text is a DATETIME unless it is a constant that only a TIME could be. */
static Expr *moment_or_time_argument(Arena *arena, Expr *arg)
{
    Value value;
    bool is_time =
        arg->type.id == TYPE_TIME || (type_is_text(arg->type) && constant_argument(arg, arena, &value) &&
                                      value_parse(type_of(TYPE_DATE), value.text, &value) != CONVERTED);
    return function_argument(arena, arg, is_time ? TYPE_TIME : TYPE_DATETIME);
}

static Status resolve_time_difference(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    bool of_times = false;
    FOR_EACH (arg, call->args)
        of_times |= moment_or_time_argument(arena, *arg)->type.id == TYPE_TIME;
    FOR_EACH (arg, call->args) {
        bool is_open = of_times && type_is_text((*arg)->type) && (*arg)->kind != EXPR_CONSTANT;
        *arg = is_open ? function_argument(arena, *arg, TYPE_TIME) : moment_or_time_argument(arena, *arg);
        call->type.scale = MAX(call->type.scale, (*arg)->type.scale);
    }
    return OK;
}

static void time_difference(Row *row)
{
    if ((arg_type(row, 0).id == TYPE_TIME) != (arg_type(row, 1).id == TYPE_TIME))
        give_null(row);
    else
        give_micros(row, micros_arg(row, 0) - micros_arg(row, 1));
}

static Status resolve_add_time(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **args = call->args.items;
    args[0] = moment_or_time_argument(arena, args[0]);
    args[1] = function_argument(arena, args[1], TYPE_TIME);
    call->type = (Type){.id = args[0]->type.id == TYPE_TIME ? TYPE_TIME : TYPE_DATETIME,
                        .scale = MAX(args[0]->type.scale, args[1]->type.scale)};
    return OK;
}

static void add_time(Row *row)
{
    give_micros(row, micros_arg(row, 0) + micros_arg(row, 1) * direction_of(row->call->expr->function));
}

static bool add_time_shortcut(Call *call)
{
    Vector start;
    Arithmetic op = direction_of(call->expr->function) < 0 ? ARITHMETIC_SUBTRACT : ARITHMETIC_ADD;
    return moments_of(call, 0, &start) && give_combined(call, op, &start, &call->args[1]);
}

/* Doris takes the unit second, and most others take it first. */
static Status resolve_date_trunc(Expr *call, Arena *arena, Error *err)
{
    Unit unit;
    size_t moment = unit_argument(call, 0, arena, &unit, err) == OK;
    if (moment == 0)
        TRY(unit_argument(call, 1, arena, &unit, err));
    return become_unit_call(call, unit, "_floor", EXPRS(arena, call->args.items[moment]), arena, err);
}

static Status resolve_to_monday(Expr *call, Arena *arena, Error *err)
{
    return become_call(call, "week_floor", call->args, arena, err);
}

/* YYYYMM or YYMM, as a number of months. */
static int64_t period_arg(Row *row, size_t arg)
{
    int64_t period = integer_arg(row, arg), year = period / 100, month = period % 100;
    if (month < 1 || month > 12)
        row_fail(row, ERR_ARGUMENT, "%" PRId64 " is not a period such as 202401", period);
    return (year < 100 ? year_from_two_digits((int)MAX(year, 0)) : year) * 12 + month - 1;
}

static void period_add(Row *row)
{
    i128 months = (i128)period_arg(row, 0) + integer_arg(row, 1);
    give_exact(row, months / 12 * 100 + months % 12 + 1);
}

static void period_difference(Row *row)
{
    give_integer(row, period_arg(row, 0) - period_arg(row, 1));
}

/* clang-format off */
#define SHIFT(how) 2, 2, .flags = FN_MAKES_NULLS, BY_ROW(shift), .shortcut = shift_shortcut, \
    .resolve = resolve_shift, .variant = (how)
#define UNIT_FUNCTIONS(name, unit, add_aliases) \
    {name "s_add", add_aliases, SHIFT(unit), .usage = name "s_add(x, n)", "n " name "s later."}, \
    {name "s_sub", NULL, SHIFT((unit) | BACKWARDS), .usage = name "s_sub(x, n)", "n " name "s earlier."}, \
    {name "s_diff", NULL, 2, 2, {TYPE_DATETIME}, TYPE_BIGINT, BY_ROW(difference), \
     .shortcut = difference_shortcut, .variant = (unit), \
     .usage = name "s_diff(end, start)", "The whole " name "s from start to end."}, \
    {name "_floor", NULL, 1, 2, {TYPE_DATETIME, TYPE_BIGINT}, \
     BY_ROW(round_to_period), .shortcut = period_shortcut, .resolve = resolve_floor, .variant = (unit), \
     .usage = name "_floor(x[, n])", "The start of its " name ", or of its period of n."}, \
    {name "_ceil", NULL, 1, 2, {TYPE_DATETIME, TYPE_BIGINT}, .flags = FN_MAKES_NULLS, \
     BY_ROW(round_to_period), .shortcut = period_shortcut, .resolve = resolve_floor, \
     .variant = (unit) | UPWARDS, .usage = name "_ceil(x[, n])", \
     "The first such start that is not before x."}

static const Function functions[] = {
    {"date_add", "adddate", 2, 3, .resolve = resolve_date_add,
     .usage = "date_add(x, INTERVAL n unit)",
     "Later by n units, or by n days if there is no INTERVAL; also `x + INTERVAL n unit`."},
    {"date_sub", "subdate", 2, 3, .resolve = resolve_date_add, .variant = BACKWARDS,
     .usage = "date_sub(x, INTERVAL n unit)", "Earlier by n units; also `x - INTERVAL n unit`."},
    {"compound_interval", NULL, 2, 2, {TYPE_STRING}, TYPE_BIGINT, FN_MAKES_NULLS, BY_ROW(compound_interval)},
    {"timestampadd", NULL, 3, 3, .resolve = resolve_timestamp_add,
     .usage = "timestampadd(unit, n, x)", "Later by n units."},
    {"timestampdiff", NULL, 3, 3, .resolve = resolve_timestamp_diff,
     .usage = "timestampdiff(unit, start, end)", "The whole units from start to end."},
    {"datediff", NULL, 2, 2, {TYPE_DATE}, TYPE_INT, FN_ENCODED, eval_date_difference,
     .usage = "datediff(end, start)", "The days from one date to the other, ignoring their times."},
    {"timediff", NULL, 2, 2, .result = TYPE_TIME, FN_MAKES_NULLS, BY_ROW(time_difference),
     .resolve = resolve_time_difference,
     .usage = "timediff(end, start)", "The difference as a TIME, or NULL past 838 hours. A text column is read as DATETIME, unless the other is a TIME."},
    {"addtime", "add_time", 2, 2, .flags = FN_MAKES_NULLS, BY_ROW(add_time), .resolve = resolve_add_time,
     .shortcut = add_time_shortcut,
     .usage = "addtime(x, time)", "Later by a TIME. A text column as x is read as DATETIME."},
    {"subtime", "sub_time", 2, 2, .flags = FN_MAKES_NULLS, BY_ROW(add_time),
     .shortcut = add_time_shortcut, .resolve = resolve_add_time, .variant = BACKWARDS,
     .usage = "subtime(x, time)", "Earlier by a TIME."},
    {"date_trunc", NULL, 2, 2, .resolve = resolve_date_trunc,
     .usage = "date_trunc(x, 'unit')",
     "The start of its unit; weeks start on Monday. The unit may also come first."},
    {"to_monday", NULL, 1, 1, {TYPE_DATE}, .resolve = resolve_to_monday,
     .usage = "to_monday(date)", "The Monday of its week."},
    {"period_add", NULL, 2, 2, {TYPE_BIGINT}, TYPE_BIGINT, BY_ROW(period_add),
     .usage = "period_add(yyyymm, n)", "n months later."},
    {"period_diff", NULL, 2, 2, {TYPE_BIGINT}, TYPE_BIGINT, BY_ROW(period_difference),
     .usage = "period_diff(end, start)", "The months between two periods written as YYYYMM."},
    UNIT_FUNCTIONS("year", UNIT_YEAR, NULL),
    UNIT_FUNCTIONS("quarter", UNIT_QUARTER, NULL),
    UNIT_FUNCTIONS("month", UNIT_MONTH, "add_months"),
    UNIT_FUNCTIONS("week", UNIT_WEEK, NULL),
    UNIT_FUNCTIONS("day", UNIT_DAY, NULL),
    UNIT_FUNCTIONS("hour", UNIT_HOUR, NULL),
    UNIT_FUNCTIONS("minute", UNIT_MINUTE, NULL),
    UNIT_FUNCTIONS("second", UNIT_SECOND, NULL),
    UNIT_FUNCTIONS("millisecond", UNIT_MILLISECOND, NULL),
    UNIT_FUNCTIONS("microsecond", UNIT_MICROSECOND, NULL),
};
/* clang-format on */

const FunctionFamily date_math_functions = {"Date arithmetic", functions, COUNT_OF(functions)};
