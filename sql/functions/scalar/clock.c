/* The present moment, Unix time and time zones. */
#include "sql/functions/scalar/row.h"
#include "sql/functions/scalar/units.h"
#include "sql/types/time_zone.h"

/* Found once for each thread. */
static Status find_session_zone(Call *call, Error *err)
{
    if (!call->state) {
        TimeZone zone;
        TRY(time_zone_find(call->context->time_zone, &zone, err));
        call->state = arena_copy(call->arena, &zone, sizeof zone);
    }
    return OK;
}

static Status eval_in_zone(Call *call, Error *err)
{
    TRY(find_session_zone(call, err));
    return eval_by_row(call, err);
}

/* Takes moments within the calendar from one zone to another. False if one may leave it. */
static bool change_zone(const Call *call, TimeZone from, TimeZone to, Vector *moments)
{
    if (!from.rules && !to.rules) {
        Vector by =
            vector_filled((i128)(to.offset - from.offset) * MICROS_PER_SECOND, call->rows, call->scratch);
        return from.offset == to.offset ||
               vector_arithmetic(ARITHMETIC_ADD, moments, &by, DATETIME_MIN, DATETIME_MAX, call->rows,
                                 call->scratch, moments);
    }
    int64_t *changed = arena_alloc(call->scratch, call->rows * sizeof *changed);
    time_zone_convert(from, to, vector_in_lane(moments, LANE_I64, call->rows, call->scratch).values, changed,
                      call->rows);
    *moments = vector_wrap(LANE_I64, changed, moments->nulls, call->rows);
    return moments->min >= DATETIME_MIN && moments->max <= DATETIME_MAX;
}

static TimeZone session_zone(const Row *row)
{
    return *(const TimeZone *)row->call->state;
}

enum { IN_SESSION_ZONE, IN_UTC };

static Status resolve_now(Expr *call, Arena *arena, Error *err)
{
    Value digits = {.integer = 0};
    if (call->args.count > 0 && (!constant_argument(call->args.items[0], arena, &digits) ||
                                 digits.integer < 0 || digits.integer > FRACTION_DIGITS))
        return fail(err, ERR_BAD_PRECISION, "The precision of %s is a constant from 0 to %d",
                    call->function->name, FRACTION_DIGITS);
    call->type.scale = (uint8_t)digits.integer;
    return OK;
}

static void now(Row *row)
{
    Type type = row->call->expr->type;
    int64_t micros = row->call->context->now;
    if (row_variant(row) == IN_SESSION_ZONE)
        micros = time_zone_to_local(session_zone(row), micros);
    micros -= floor_modulo(micros, (int64_t)power_of_ten(FRACTION_DIGITS - type.scale));
    give_micros(row, type.id == TYPE_TIME ? datetime_time(micros) : micros);
}

static Status resolve_unix_timestamp(Expr *call, Arena *arena, Error *err)
{
    enum { SECOND_DIGITS = 12 };
    if (call->args.count == 0)
        return OK;
    Expr *moment = call->args.items[0];
    if (call->args.count > 1)
        TRY(function_call(arena, STR("str_to_date"), call->args, &moment, err));
    moment = function_argument(arena, moment, TYPE_DATETIME);
    call->args = EXPRS(arena, moment);
    if (moment->type.scale > 0)
        call->type = type_decimal(SECOND_DIGITS + moment->type.scale, moment->type.scale);
    return OK;
}

static void unix_timestamp(Row *row)
{
    int64_t micros = arg_count(row) > 0 ? time_zone_to_utc(session_zone(row), micros_arg(row, 0))
                                        : row->call->context->now;
    give_exact(row, MAX(micros, 0) / (int64_t)power_of_ten(FRACTION_DIGITS - row->call->expr->type.scale));
}

static bool raise_to_zero(const Call *call, Vector *values)
{
    Vector kept =
        vector_of_mask(vector_between(values, 0, INT64_MAX, false, call->rows, call->scratch), NULL);
    return vector_arithmetic(ARITHMETIC_MULTIPLY, values, &kept, INT64_MIN, INT64_MAX, call->rows,
                             call->scratch, values);
}

static bool unix_timestamp_shortcut(Call *call)
{
    Vector micros;
    if (call->expr->args.count == 0 || find_session_zone(call, &(Error){0}) != OK ||
        !moments_of(call, 0, &micros) || !change_zone(call, *(TimeZone *)call->state, (TimeZone){0}, &micros))
        return false;
    if (micros.min < 0 && !raise_to_zero(call, &micros))
        return false;
    call->result = vector_floor_divide(
        &micros, (int64_t)power_of_ten(FRACTION_DIGITS - call->expr->type.scale), call->rows, call->scratch);
    return true;
}

static Status resolve_from_unixtime(Expr *call, Arena *arena, Error *err)
{
    Expr **args = call->args.items, *moment;
    if (call->args.count > 1) {
        TRY(function_call(arena, STR("from_unixtime"), EXPRS(arena, args[0]), &moment, err));
        return become_call(call, "date_format", EXPRS(arena, moment, args[1]), arena, err);
    }
    args[0] = seconds_argument(arena, args[0]);
    call->type.scale = args[0]->type.scale;
    return OK;
}

static void give_local(Row *row, i128 utc)
{
    if (utc < 0 || utc > DATETIME_MAX)
        give_null(row);
    else
        give_micros(row, time_zone_to_local(session_zone(row), (int64_t)utc));
}

static void from_unixtime(Row *row)
{
    give_local(row, seconds_arg_micros(row, 0));
}

/* The argument counts in the unit of the result's last digit. */
static bool from_ticks_shortcut(Call *call)
{
    int64_t tick = (int64_t)power_of_ten(FRACTION_DIGITS - call->expr->type.scale);
    return call->args->min >= 0 && find_session_zone(call, &(Error){0}) == OK &&
           give_multiples(call, call->args, tick) &&
           change_zone(call, (TimeZone){0}, *(TimeZone *)call->state, &call->result);
}

/* The variant is the number of digits after the second. */
static Status resolve_from_ticks(Expr *call, Arena *arena, Error *err)
{
    (void)arena;
    (void)err;
    call->type.scale = (uint8_t)call->function->variant;
    return OK;
}

static void from_ticks(Row *row)
{
    give_local(row, integer_arg(row, 0) * power_of_ten(FRACTION_DIGITS - (unsigned)row_variant(row)));
}

static Status resolve_convert_tz(Expr *call, Arena *arena, Error *err)
{
    (void)arena;
    (void)err;
    call->type.scale = call->args.items[0]->type.scale;
    return OK;
}

/* The zone that an argument named in the row before. */
typedef struct {
    Str name;
    TimeZone zone;
    bool found;
} NamedZone;

static bool zone_arg(Row *row, size_t arg, NamedZone *last)
{
    Str name = text_arg(row, arg);
    if (!str_equal(name, last->name)) {
        last->name = name;
        last->found = name.length > 0 && time_zone_find(name, &last->zone, row->err) == OK;
    }
    return last->found;
}

static void convert_tz(Row *row)
{
    NamedZone *from = row->call->state, *to = from + 1;
    if (zone_arg(row, 1, from) && zone_arg(row, 2, to))
        give_micros(row, time_zone_to_local(to->zone, time_zone_to_utc(from->zone, micros_arg(row, 0))));
    else
        give_null(row);
}

static Status eval_convert_tz(Call *call, Error *err)
{
    call->state = arena_array(call->scratch, NamedZone, 2); /* the names last only for this batch */
    return each_row(call, convert_tz, err);
}

static bool constant_zone(const Expr *name, TimeZone *out)
{
    return name->kind == EXPR_CONSTANT && !name->value.null && name->value.text.length > 0 &&
           time_zone_find(name->value.text, out, &(Error){0}) == OK;
}

static bool convert_tz_shortcut(Call *call)
{
    TimeZone from, to;
    return constant_zone(call->expr->args.items[1], &from) && constant_zone(call->expr->args.items[2], &to) &&
           moments_of(call, 0, &call->result) && change_zone(call, from, to, &call->result);
}

#define NOW(type, zone) \
    {TYPE_BIGINT}, type, FN_READS_CONTEXT, eval_in_zone, resolve_now, .each = now, .variant = (zone)
#define FROM_TICKS(digits)                                                                                   \
    1, 1, {TYPE_BIGINT}, TYPE_DATETIME, FN_READS_CONTEXT | FN_MAKES_NULLS, eval_in_zone, resolve_from_ticks, \
        .each = from_ticks, .shortcut = from_ticks_shortcut, .variant = (digits)

/* clang-format off */
static const Function functions[] = {
    {"now", "current_timestamp localtime localtimestamp sysdate", 0, 1, NOW(TYPE_DATETIME, IN_SESSION_ZONE),
     .usage = "now([digits])", "When the statement began, in the session's time zone."},
    {"curdate", "current_date", 0, 0, NOW(TYPE_DATE, IN_SESSION_ZONE),
     .usage = "curdate()", "The date of now()."},
    {"curtime", "current_time", 0, 1, NOW(TYPE_TIME, IN_SESSION_ZONE),
     .usage = "curtime([digits])", "The time of now()."},
    {"utc_timestamp", NULL, 0, 1, NOW(TYPE_DATETIME, IN_UTC),
     .usage = "utc_timestamp([digits])", "now() in UTC."},
    {"utc_date", NULL, 0, 0, NOW(TYPE_DATE, IN_UTC), .usage = "utc_date()", "The date in UTC."},
    {"utc_time", NULL, 0, 1, NOW(TYPE_TIME, IN_UTC), .usage = "utc_time([digits])", "The time in UTC."},
    {"unix_timestamp", NULL, 0, 2, .result = TYPE_BIGINT, FN_READS_CONTEXT,
     eval_in_zone, resolve_unix_timestamp, .each = unix_timestamp, .shortcut = unix_timestamp_shortcut,
     .usage = "unix_timestamp([x[, format]])",
     "Seconds since 1970 of now(), or of a time in the session's zone; 0 before then."},
    {"from_unixtime", "from_second", 1, 2, .result = TYPE_DATETIME, FN_READS_CONTEXT | FN_MAKES_NULLS,
     eval_in_zone, resolve_from_unixtime, .each = from_unixtime, .shortcut = from_ticks_shortcut,
     .usage = "from_unixtime(seconds[, format])", "The inverse of unix_timestamp."},
    {"from_millisecond", NULL, FROM_TICKS(3),
     .usage = "from_millisecond(n)", "As from_unixtime, from milliseconds."},
    {"from_microsecond", NULL, FROM_TICKS(6),
     .usage = "from_microsecond(n)", "As from_unixtime, from microseconds."},
    {"convert_tz", NULL, 3, 3, {TYPE_DATETIME, TYPE_STRING}, TYPE_DATETIME, FN_MAKES_NULLS,
     eval_convert_tz, resolve_convert_tz, .shortcut = convert_tz_shortcut,
     .usage = "convert_tz(x, from, to)",
     "From one zone ('+08:00', 'Europe/Paris') to another; NULL if either is unknown."},
};
/* clang-format on */

const FunctionFamily clock_functions = {"The clock and time zones", functions, COUNT_OF(functions)};
