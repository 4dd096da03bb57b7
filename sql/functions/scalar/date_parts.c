/* Taking dates and times apart, and putting them together. */
#include "sql/functions/scalar/row.h"
#include "sql/functions/scalar/units.h"

/* Each Unit is also a part. */
enum { PART_DAY_OF_WEEK = UNIT_COUNT, PART_WEEKDAY, PART_DAY_OF_YEAR, PART_ISO_WEEK, PART_DAY_NUMBER };

static int32_t date_part(int part, int32_t days)
{
    switch (part) {
    case UNIT_YEAR:
        return civil_from_days(days).year;
    case UNIT_QUARTER:
        return (civil_from_days(days).month + 2) / 3;
    case UNIT_MONTH:
        return civil_from_days(days).month;
    case UNIT_DAY:
        return civil_from_days(days).day;
    case PART_DAY_OF_WEEK:
        return weekday_of(days + 1) + 1;
    case PART_WEEKDAY:
        return weekday_of(days);
    case PART_DAY_OF_YEAR:
        return days - year_start(civil_from_days(days).year) + 1;
    case PART_ISO_WEEK:
        return week_of(days, WEEK_ISO).week;
    default:
        return days - DATE_MIN;
    }
}

static void give_date_part(Row *row)
{
    give_integer(row, date_part(row_variant(row), days_arg(row, 0)));
}

/* How many of a unit make the next larger one. Microseconds and milliseconds both count up to a second. */
static int64_t units_per_turn(int unit)
{
    return units[MAX(unit + 1, UNIT_SECOND)].micros / units[unit].micros;
}

static void clock_part(Row *row)
{
    int unit = row_variant(row);
    bool is_time = arg_type(row, 0).id == TYPE_TIME;
    int64_t micros = micros_arg(row, 0);
    int64_t count = (is_time ? imaxabs(micros) : datetime_time(micros)) / units[unit].micros;
    give_integer(row, unit == UNIT_HOUR ? count : count % units_per_turn(unit));
}

static bool clock_part_shortcut(Call *call)
{
    int unit = call->expr->function->variant;
    if (call->expr->args.items[0]->type.id != TYPE_DATETIME)
        return false;
    Vector count = vector_floor_divide(call->args, units[unit].micros, call->rows, call->scratch);
    call->result = vector_floor_modulo(&count, units_per_turn(unit), call->rows, call->scratch);
    return true;
}

static Status resolve_clock_part(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    call->args.items[0] = clock_argument(arena, call->args.items[0]);
    return OK;
}

/* DAY_MINUTE is the day, the hour and the minute written side by side. */
static Status join_parts(Expr *call, UnitSpan span, Expr *moment, Arena *arena, Error *err)
{
    Expr *joined = NULL;
    for (int unit = (int)span.largest; unit >= (int)span.smallest; unit--) {
        if (joined && units[unit].digits == 0)
            continue;
        Expr *part, *shift = expr_integer(arena, TYPE_BIGINT, power_of_ten((unsigned)units[unit].digits));
        TRY(function_call(arena, str_of(units[unit].name), EXPRS(arena, moment), &part, err));
        if (joined) {
            TRY(function_call(arena, STR("multiply"), EXPRS(arena, joined, shift), &joined, err));
            TRY(function_call(arena, STR("add"), EXPRS(arena, joined, part), &part, err));
        }
        joined = part;
    }
    *call = *joined;
    return OK;
}

static Status resolve_extract(Expr *call, Arena *arena, Error *err)
{
    static const struct {
        const char *unit, *function;
    } others[] = {{"dow", "dayofweek"},
                  {"dayofweek", "dayofweek"},
                  {"doy", "dayofyear"},
                  {"dayofyear", "dayofyear"},
                  {"epoch", "unix_timestamp"}};
    Expr *moment = call->args.items[1];
    Str name;
    TRY(unit_name_argument(call, 0, arena, &name, err));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (str_is(name, others[i].unit))
            return become_call(call, others[i].function, EXPRS(arena, moment), arena, err);
    UnitSpan span;
    TRY(unit_span_argument(call, 0, arena, &span, err));
    return join_parts(call, span, moment, arena, err);
}

static void week(Row *row)
{
    give_integer(row, week_of(days_arg(row, 0), (unsigned)integer_arg_or(row, 1, 0)).week);
}

static void year_and_week(Row *row)
{
    Week found = week_of(days_arg(row, 0), (unsigned)integer_arg_or(row, 1, 0) | WEEK_NEVER_ZERO);
    give_integer(row, found.year * 100 + found.week);
}

static void day_name(Row *row)
{
    give_text(row, str_of(weekday_names[weekday_of(days_arg(row, 0))]));
}

static void month_name(Row *row)
{
    give_text(row, str_of(month_names[civil_from_days(days_arg(row, 0)).month - 1]));
}

static void last_day(Row *row)
{
    Civil date = civil_from_days(days_arg(row, 0));
    give_integer(row, days_arg(row, 0) + days_in_month(date.year, date.month) - date.day);
}

static Status eval_to_seconds(Call *call, Error *err)
{
    (void)err;
    bool is_date = call->expr->args.items[0]->type.id == TYPE_DATE;
    Vector seconds = call->args[0];
    if (is_date)
        vector_scale(call->args, MICROS_PER_DAY / MICROS_PER_SECOND, type_of(TYPE_BIGINT), call->rows,
                     call->scratch, &seconds);
    else
        seconds = vector_floor_divide(call->args, MICROS_PER_SECOND, call->rows, call->scratch);
    give_plus(call, &seconds, -DATETIME_MIN / MICROS_PER_SECOND); /* no date is too far for a BIGINT */
    return OK;
}

static void time_to_seconds(Row *row)
{
    int64_t micros = micros_arg(row, 0);
    give_integer(row,
                 (arg_type(row, 0).id == TYPE_TIME ? micros : datetime_time(micros)) / MICROS_PER_SECOND);
}

static bool time_to_seconds_shortcut(Call *call)
{
    if (call->expr->args.items[0]->type.id != TYPE_DATETIME)
        return false;
    Vector seconds = vector_floor_divide(call->args, MICROS_PER_SECOND, call->rows, call->scratch);
    call->result =
        vector_floor_modulo(&seconds, MICROS_PER_DAY / MICROS_PER_SECOND, call->rows, call->scratch);
    return true;
}

static void from_days(Row *row)
{
    give_micros(row, ((i128)integer_arg(row, 0) + DATE_MIN) * MICROS_PER_DAY);
}

static bool from_days_shortcut(Call *call)
{
    return give_plus(call, call->args, DATE_MIN);
}

static void make_date(Row *row)
{
    int64_t year = integer_arg(row, 0), day = integer_arg(row, 1);
    if (year < 0 || year > YEAR_MAX || day < 1)
        give_null(row);
    else
        give_micros(row,
                    ((i128)year_start(year < 100 ? year_from_two_digits((int)year) : (int)year) + day - 1) *
                        MICROS_PER_DAY);
}

/* The last argument is a number of seconds. */
static Status resolve_make_time(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **last = &call->args.items[call->args.count - 1];
    for (Expr **arg = call->args.items; arg < last; arg++)
        *arg = function_argument(arena, *arg, TYPE_BIGINT);
    *last = seconds_argument(arena, *last);
    call->type.scale = (*last)->type.scale;
    return OK;
}

static void make_time(Row *row)
{
    i128 hour = integer_arg(row, 0), minute = integer_arg(row, 1), micros = seconds_arg_micros(row, 2);
    if (minute < 0 || minute > 59 || micros < 0 || micros >= MICROS_PER_MINUTE)
        give_null(row);
    else
        give_micros(row,
                    hour * MICROS_PER_HOUR + (hour < 0 ? -1 : 1) * (minute * MICROS_PER_MINUTE + micros));
}

static void seconds_to_time(Row *row)
{
    give_micros(row, seconds_arg_micros(row, 0));
}

static bool seconds_to_time_shortcut(Call *call)
{
    return give_multiples(call, call->args, (int64_t)power_of_ten(FRACTION_DIGITS - call->expr->type.scale));
}

/* The parameter has done all of the work. */
static Status resolve_conversion(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr *arg = call->args.items[0];
    *call = *expr_cast(arena, arg, (Type){.id = call->type.id, .scale = arg->type.scale});
    return OK;
}

static Status resolve_timestamp(Expr *call, Arena *arena, Error *err)
{
    return call->args.count > 1 ? become_call(call, "addtime", call->args, arena, err)
                                : resolve_conversion(call, arena, err);
}

#define DATE_PART(type, part) 1, 1, {TYPE_DATE}, type, BY_ROW(give_date_part), .variant = (part)
#define CLOCK_PART(type, unit)                                                 \
    1, 1, .result = type, BY_ROW(clock_part), .shortcut = clock_part_shortcut, \
          .resolve = resolve_clock_part, .variant = (unit)

/* clang-format off */
static const Function functions[] = {
    {"extract", "date_part", 2, 2, .resolve = resolve_extract,
     .usage = "extract(unit FROM x)",
     "One part, or a run of them such as YEAR_MONTH or DAY_SECOND. Also DOW, DOY and EPOCH."},
    {"year", NULL, DATE_PART(TYPE_SMALLINT, UNIT_YEAR), .usage = "year(date)", "0 to 9999."},
    {"quarter", NULL, DATE_PART(TYPE_TINYINT, UNIT_QUARTER), .usage = "quarter(date)", "1 to 4."},
    {"month", NULL, DATE_PART(TYPE_TINYINT, UNIT_MONTH), .usage = "month(date)", "1 to 12."},
    {"day", "dayofmonth", DATE_PART(TYPE_TINYINT, UNIT_DAY), .usage = "day(date)", "1 to 31."},
    {"dayofweek", NULL, DATE_PART(TYPE_TINYINT, PART_DAY_OF_WEEK),
     .usage = "dayofweek(date)", "1 for Sunday to 7 for Saturday."},
    {"weekday", NULL, DATE_PART(TYPE_TINYINT, PART_WEEKDAY),
     .usage = "weekday(date)", "0 for Monday to 6 for Sunday."},
    {"dayofyear", NULL, DATE_PART(TYPE_SMALLINT, PART_DAY_OF_YEAR), .usage = "dayofyear(date)", "1 to 366."},
    {"weekofyear", NULL, DATE_PART(TYPE_TINYINT, PART_ISO_WEEK),
     .usage = "weekofyear(date)", "The ISO 8601 week, 1 to 53."},
    {"week", NULL, 1, 2, {TYPE_DATE, TYPE_BIGINT}, TYPE_TINYINT, BY_ROW(week),
     .usage = "week(date[, mode])", "The week, under one of MySQL's modes 0 to 7; 3 is ISO 8601."},
    {"yearweek", NULL, 1, 2, {TYPE_DATE, TYPE_BIGINT}, TYPE_INT, BY_ROW(year_and_week),
     .usage = "yearweek(date[, mode])", "The week and the year that it belongs to, as YYYYWW."},
    {"dayname", NULL, 1, 1, {TYPE_DATE}, TYPE_STRING, BY_ROW(day_name),
     .usage = "dayname(date)", "Monday to Sunday."},
    {"monthname", NULL, 1, 1, {TYPE_DATE}, TYPE_STRING, BY_ROW(month_name),
     .usage = "monthname(date)", "January to December."},
    {"hour", NULL, CLOCK_PART(TYPE_SMALLINT, UNIT_HOUR),
     .usage = "hour(x)", "0 to 23, or up to 838 for a TIME."},
    {"minute", NULL, CLOCK_PART(TYPE_TINYINT, UNIT_MINUTE), .usage = "minute(x)", "0 to 59."},
    {"second", NULL, CLOCK_PART(TYPE_TINYINT, UNIT_SECOND), .usage = "second(x)", "0 to 59."},
    {"millisecond", NULL, CLOCK_PART(TYPE_SMALLINT, UNIT_MILLISECOND),
     .usage = "millisecond(x)", "0 to 999."},
    {"microsecond", NULL, CLOCK_PART(TYPE_INT, UNIT_MICROSECOND), .usage = "microsecond(x)", "0 to 999999."},
    {"date", "to_date datev2 to_datev2", 1, 1, {TYPE_DATE}, TYPE_DATE, .resolve = resolve_conversion,
     .usage = "date(x)", "The date alone."},
    {"time", NULL, 1, 1, {TYPE_TIME}, TYPE_TIME, .resolve = resolve_conversion,
     .usage = "time(x)", "The time of day alone."},
    {"timestamp", NULL, 1, 2, {TYPE_DATETIME, TYPE_TIME}, TYPE_DATETIME, .resolve = resolve_timestamp,
     .usage = "timestamp(x[, time])", "As a DATETIME, with the time added."},
    {"last_day", NULL, 1, 1, {TYPE_DATE}, TYPE_DATE, BY_ROW(last_day),
     .usage = "last_day(date)", "The last day of its month."},
    {"to_days", NULL, DATE_PART(TYPE_INT, PART_DAY_NUMBER),
     .usage = "to_days(date)", "Days since 0000-01-01."},
    {"from_days", NULL, 1, 1, {TYPE_BIGINT}, TYPE_DATE, FN_MAKES_NULLS, BY_ROW(from_days),
     .shortcut = from_days_shortcut, .usage = "from_days(n)", "The inverse of to_days."},
    {"to_seconds", NULL, 1, 1, {TYPE_DATETIME}, TYPE_BIGINT, FN_ENCODED, eval_to_seconds,
     .usage = "to_seconds(x)", "Seconds since 0000-01-01."},
    {"time_to_sec", NULL, 1, 1, .result = TYPE_INT, BY_ROW(time_to_seconds), .resolve = resolve_clock_part,
     .shortcut = time_to_seconds_shortcut, .usage = "time_to_sec(time)", "As a whole number of seconds."},
    {"sec_to_time", NULL, 1, 1, .result = TYPE_TIME, FN_MAKES_NULLS, BY_ROW(seconds_to_time),
     .shortcut = seconds_to_time_shortcut, .resolve = resolve_make_time,
     .usage = "sec_to_time(seconds)", "As a TIME."},
    {"makedate", NULL, 2, 2, {TYPE_BIGINT}, TYPE_DATE, FN_MAKES_NULLS, BY_ROW(make_date),
     .usage = "makedate(year, n)", "The nth day of the year."},
    {"maketime", NULL, 3, 3, .result = TYPE_TIME, FN_MAKES_NULLS, BY_ROW(make_time),
     .resolve = resolve_make_time,
     .usage = "maketime(hour, minute, second)", "As a TIME."},
};
/* clang-format on */

const FunctionFamily date_part_functions = {"Parts of dates and times", functions, COUNT_OF(functions)};
