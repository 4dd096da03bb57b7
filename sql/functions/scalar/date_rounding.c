#include "sql/functions/scalar/date_rounding.h"
#include "sql/functions/scalar/row.h"
#include "sql/functions/scalar/units.h"
#include "sql/kernels/calendar_kernels.h"

Status resolve_floor(Expr *call, Arena *arena, Error *err)
{
    Expr *moment = call->args.items[0];
    if (moment->type.id == TYPE_DATETIME && unit_of(call->function)->months &&
        !(call->function->variant & UPWARDS)) { /* so it is done once a day */
        Expr *day;
        call->args.items[0] = function_argument(arena, moment, TYPE_DATE);
        TRY(function_call(arena, str_of(call->function->name), call->args, &day, err));
        *call = *expr_cast(arena, day, moment->type);
        return OK;
    }
    call->type = moment->type;
    if (call->args.count > 1 && call->type.id == TYPE_DATE && unit_of(call->function) < &units[UNIT_DAY])
        call->type.id = TYPE_DATETIME;
    call->nullable = call->args.count > 1 || call->function->variant == UNIT_WEEK;
    return OK;
}

/* Periods count from 0001-01-01, a Monday, as in Doris. */
void round_to_period(Row *row)
{
    bool upwards = row_variant(row) & UPWARDS;
    const UnitInfo *unit = unit_of(row->call->expr->function);
    int64_t period = integer_arg_or(row, 1, 1), origin = year_start(1) * MICROS_PER_DAY,
            micros = micros_arg(row, 0) - upwards; /* the next start after the instant before */
    if (period < 1 || __builtin_mul_overflow(period, unit->micros + unit->months, &period)) {
        give_null(row);
    } else if (unit->micros) {
        give_micros(row, (i128)micros - floor_modulo(micros - origin, period) + (upwards ? period : 0));
    } else {
        i128 month = month_number(civil_from_days(datetime_days(micros)));
        month += (upwards ? period : 0) - (i128)floor_modulo((int64_t)month - 12, period);
        if (month < 0 || month > INT32_MAX / 31)
            give_null(row);
        else
            give_micros(row, (i128)day_of_nth_month((uint32_t)month, 1) * MICROS_PER_DAY);
    }
}

/* Takes values to the starts of their periods, or with `upwards` to the next starts. */
static bool to_period_starts(const Call *call, Vector *values, i128 origin, int64_t period, bool upwards)
{
    uint32_t rows = call->rows;
    Arena *arena = call->scratch;
    Vector from = vector_filled(origin - (upwards ? period : 0), rows, arena), elapsed;
    if (!vector_arithmetic(ARITHMETIC_SUBTRACT, values, &from, INT64_MIN, INT64_MAX, rows, arena, &elapsed))
        return false;
    Vector periods = vector_floor_divide(&elapsed, period, rows, arena);
    from = vector_filled(origin, rows, arena);
    return vector_scale(&periods, period, type_of(TYPE_BIGINT), rows, arena, &elapsed) &&
           vector_arithmetic(ARITHMETIC_ADD, &elapsed, &from, INT64_MIN, INT64_MAX, rows, arena, values);
}

static Vector map_calendar(const Call *call, void (*kernel)(const int32_t *, int32_t *, size_t),
                           const Vector *in)
{
    int32_t *out = arena_alloc(call->scratch, call->rows * sizeof *out);
    kernel(vector_in_lane(in, LANE_I32, call->rows, call->scratch).values, out, call->rows);
    return vector_wrap(LANE_I32, out, in->nulls, call->rows);
}

bool period_shortcut(Call *call)
{
    const UnitInfo *unit = unit_of(call->expr->function);
    const Vector *count = call->expr->args.count > 1 ? &call->args[1] : &(Vector){.min = 1, .max = 1};
    bool upwards = call->expr->function->variant & UPWARDS;
    bool in_days = call->expr->type.id == TYPE_DATE;
    int64_t tick = in_days ? MICROS_PER_DAY : 1;
    int64_t period;
    Vector at = call->args[0];
    if (!vector_is_filled(count) ||
        __builtin_mul_overflow(count->min, unit->micros + unit->months, &period) || period < 1 ||
        (unit->micros > 0 && unit->micros < tick))
        return false;
    if ((!in_days && !moments_of(call, 0, &at)) || !give_plus(call, &at, upwards ? -1 : 0))
        return false;
    at = call->result; /* the next start is the one after the instant before */
    if (!unit->months)
        return to_period_starts(call, &at, (i128)year_start(1) * (MICROS_PER_DAY / tick), period / tick,
                                upwards) &&
               give_multiples(call, &at, tick);
    if (!in_days)
        at = vector_floor_divide(&at, MICROS_PER_DAY, call->rows, call->scratch);
    at = map_calendar(call, calendar_kernels()->month_numbers, &at);
    if (!to_period_starts(call, &at, 12, period, upwards) || at.min < 0 || at.max / 12 > YEAR_MAX)
        return false;
    at = map_calendar(call, calendar_kernels()->month_starts, &at);
    return give_multiples(call, &at, MICROS_PER_DAY);
}
