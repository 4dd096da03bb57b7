#include "sql/functions/scalar/units.h"
#include "sql/functions/scalar/row.h"
#include "sql/types/scanner.h"

const UnitInfo units[UNIT_COUNT] = {
    [UNIT_MICROSECOND] = {"microsecond", 1, 0, FRACTION_DIGITS},
    [UNIT_MILLISECOND] = {"millisecond", MICROS_PER_MILLI, 0, 0},
    [UNIT_SECOND] = {"second", MICROS_PER_SECOND, 0, 2},
    [UNIT_MINUTE] = {"minute", MICROS_PER_MINUTE, 0, 2},
    [UNIT_HOUR] = {"hour", MICROS_PER_HOUR, 0, 2},
    [UNIT_DAY] = {"day", MICROS_PER_DAY, 0, 2},
    [UNIT_WEEK] = {"week", 7 * MICROS_PER_DAY, 0, 0},
    [UNIT_MONTH] = {"month", 0, 1, 2},
    [UNIT_QUARTER] = {"quarter", 0, 3, 0},
    [UNIT_YEAR] = {"year", 0, 12, 4},
};

static bool scan_unit(Scanner *in, Unit *out)
{
    for (*out = 0; *out < UNIT_COUNT; ++*out)
        if (scan_word(in, units[*out].name))
            return true;
    return false;
}

bool unit_span_find(Str name, UnitSpan *out)
{
    Scanner in = scanner_of(name);
    scan_word(&in, "SQL_TSI_");
    if (!scan_unit(&in, &out->largest))
        return false;
    out->smallest = out->largest;
    if (!scan_one_of(&in, "_")) {
        scan_one_of(&in, "sS");
        return scan_is_done(&in);
    }
    if (!scan_unit(&in, &out->smallest) || !scan_is_done(&in))
        return false;
    const UnitInfo *largest = &units[out->largest], *smallest = &units[out->smallest];
    return largest > smallest && largest->digits && smallest->digits && !largest->months == !smallest->months;
}

Status unit_name_argument(const Expr *call, size_t arg, Arena *arena, Str *out, Error *err)
{
    Value value;
    if (!type_is_text(call->args.items[arg]->type) ||
        !constant_argument(call->args.items[arg], arena, &value))
        return fail(err, ERR_ARGUMENT, "The unit of %s must be a constant, such as 'day'",
                    call->function->name);
    *out = value.text;
    return OK;
}

Status unit_span_argument(const Expr *call, size_t arg, Arena *arena, UnitSpan *out, Error *err)
{
    Str name;
    TRY(unit_name_argument(call, arg, arena, &name, err));
    if (!unit_span_find(name, out))
        return fail(err, ERR_ARGUMENT, "%s knows no unit '%.*s'", call->function->name, STR_ARG(name));
    return OK;
}

Status unit_argument(const Expr *call, size_t arg, Arena *arena, Unit *out, Error *err)
{
    UnitSpan span;
    TRY(unit_span_argument(call, arg, arena, &span, err));
    *out = span.smallest;
    if (span.largest != span.smallest)
        return fail(err, ERR_ARGUMENT, "%s takes a single unit, not %s_%s", call->function->name,
                    units[span.largest].name, units[span.smallest].name);
    return OK;
}

Expr *clock_argument(Arena *arena, Expr *arg)
{
    return type_is_temporal(arg->type) ? arg : function_argument(arena, arg, TYPE_TIME);
}

Expr *seconds_argument(Arena *arena, Expr *arg)
{
    enum { DIGITS = 30 }; /* so that its microseconds fit 128 bits */
    Numeral numeral;
    unsigned scale = type_is_real(arg->type) || type_is_text(arg->type) ? FRACTION_DIGITS : arg->type.scale;
    if (arg->kind == EXPR_CONSTANT && type_is_text(arg->type) && !arg->value.null &&
        numeral_scan(arg->value.text, &numeral))
        scale = (unsigned)numeral.fraction.length;
    if (scale == 0)
        return function_argument(arena, arg, TYPE_BIGINT);
    return expr_cast(arena, arg, type_decimal(DIGITS, MIN(scale, (unsigned)FRACTION_DIGITS)));
}

i128 seconds_arg_micros(const Row *row, size_t arg)
{
    return exact_arg(row, arg) * power_of_ten(FRACTION_DIGITS - arg_type(row, arg).scale);
}

bool moments_of(const Call *call, size_t arg, Vector *out)
{
    bool is_date = call->expr->args.items[arg]->type.id == TYPE_DATE;
    return vector_scale(&call->args[arg], is_date ? MICROS_PER_DAY : 1, type_of(TYPE_DATETIME), call->rows,
                        call->scratch, out);
}

bool give_combined(Call *call, Arithmetic op, const Vector *a, const Vector *b)
{
    Type type = call->expr->type;
    return vector_arithmetic(op, a, b, type_min(type), type_max(type), call->rows, call->scratch,
                             &call->result);
}

bool give_plus(Call *call, const Vector *a, i128 constant)
{
    Vector filled = vector_filled(constant, call->rows, call->scratch);
    return give_combined(call, ARITHMETIC_ADD, a, &filled);
}

bool give_multiples(Call *call, const Vector *counts, int64_t unit)
{
    Type type = call->expr->type;
    return vector_scale(counts, type.id == TYPE_DATE ? unit / MICROS_PER_DAY : unit, type, call->rows,
                        call->scratch, &call->result);
}
