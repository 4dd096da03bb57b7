/* Writing dates in MySQL's formats; date_scan.c reads them. */
#include "sql/functions/scalar/date_format.h"
#include "sql/functions/scalar/date_stencil.h"
#include "sql/functions/scalar/units.h"
#include "sql/types/convert.h"
#include <ctype.h>

enum { SUNDAY_WEEKS = 0, MONDAY_WEEKS = WEEK_FROM_MONDAY };
enum { FORMAT_BYTES_MAX = 128 }; /* of one that is prepared, so that the result stays small */

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

Str native_format(Str format)
{
    if (format.length == 0 || format.data[0] != 'y')
        return format;
    return str_equal(format, STR("yyyy-MM-dd HH:mm:ss")) ? STR("%Y-%m-%d %T")
           : str_equal(format, STR("yyyy-MM-dd"))        ? STR("%Y-%m-%d")
           : str_equal(format, STR("yyyyMMdd"))          ? STR("%Y%m%d")
                                                         : format;
}

Str expansion_of(char specifier)
{
    return specifier == 'T' ? STR("%H:%i:%s") : specifier == 'r' ? STR("%I:%i:%S %p") : STR("");
}

unsigned week_mode_of(char specifier)
{
    return (islower((uint8_t)specifier) ? MONDAY_WEEKS : SUNDAY_WEEKS) |
           (is_one_of(specifier, "Uu") ? 0 : WEEK_NEVER_ZERO);
}

typedef struct {
    int32_t days;
    Civil date;
    Clock clock;
} Moment;

static void put_ordinal_day(Row *row, int day)
{
    put_number(row, (uint64_t)day, 1);
    put_text(row, (Str){&"thstndrd"[day % 10 > 3 || day / 10 == 1 ? 0 : 2 * (day % 10)], 2});
}

static void put_name(Row *row, const char *name, bool abbreviated)
{
    put_text(row, abbreviated ? (Str){name, ABBREVIATION} : str_of(name));
}

/* The value of a specifier that is a number, or -1. */
static int numeric_field(const Moment *moment, char specifier, unsigned *width)
{
    *width = 2;
    /* clang-format off */
    switch (specifier) {
    case 'Y': *width = 4; return moment->date.year;
    case 'y': return moment->date.year % 100;
    case 'm': return moment->date.month;
    case 'c': *width = 1; return moment->date.month;
    case 'd': return moment->date.day;
    case 'e': *width = 1; return moment->date.day;
    case 'j': *width = 3; return moment->days - year_start(moment->date.year) + 1;
    case 'w': *width = 1; return weekday_of(moment->days + 1);
    case 'U': case 'u': case 'V': case 'v': return week_of(moment->days, week_mode_of(specifier)).week;
    case 'X': case 'x': *width = 4; return MAX(0, week_of(moment->days, week_mode_of(specifier)).year);
    case 'H': return moment->clock.hour;
    case 'k': *width = 1; return moment->clock.hour;
    case 'h': case 'I': return (moment->clock.hour + 11) % 12 + 1;
    case 'l': *width = 1; return (moment->clock.hour + 11) % 12 + 1;
    case 'i': return moment->clock.minute;
    case 's': case 'S': return moment->clock.second;
    case 'f': *width = FRACTION_DIGITS; return moment->clock.micro;
    default: return -1;
    }
    /* clang-format on */
}

static void put_formatted(Row *row, const Moment *moment, Str format);

static void put_field(Row *row, const Moment *moment, char specifier)
{
    unsigned width;
    int number = numeric_field(moment, specifier, &width);
    if (number >= 0)
        put_number(row, (uint64_t)number, width);
    else if (specifier == 'M' || specifier == 'b')
        put_name(row, month_names[moment->date.month - 1], specifier == 'b');
    else if (specifier == 'W' || specifier == 'a')
        put_name(row, weekday_names[weekday_of(moment->days)], specifier == 'a');
    else if (specifier == 'D')
        put_ordinal_day(row, moment->date.day);
    else if (specifier == 'p')
        put_text(row, moment->clock.hour % 24 < 12 ? STR("AM") : STR("PM"));
    else if (expansion_of(specifier).length > 0)
        put_formatted(row, moment, expansion_of(specifier));
    else
        put_byte(row, specifier);
}

static void put_formatted(Row *row, const Moment *moment, Str format)
{
    for (size_t i = 0; i < format.length; i++) {
        if (format.data[i] == '%' && i + 1 < format.length)
            put_field(row, moment, format.data[++i]);
        else
            put_byte(row, format.data[i]);
    }
}

bool format_has(Str format, const char *specifiers)
{
    for (size_t i = 0; i + 1 < format.length; i++)
        if (format.data[i] == '%' && is_one_of(format.data[++i], specifiers))
            return true;
    return false;
}

/* Where a format first turns from the clock to what no stencil has, or back. 0 if it never does. */
static size_t find_turn(Str format)
{
    bool clock = false, counted = false;
    for (size_t i = 0; i + 1 < format.length; i++) {
        if (format.data[i] != '%')
            continue;
        clock |= is_one_of(format.data[++i], CLOCK_SPECIFIERS);
        counted |= is_one_of(format.data[i], "jUuVvXx");
        if (clock && counted)
            return i - 1;
    }
    return 0;
}

static Status format_in_parts(Expr *call, Str format, size_t turn, Arena *arena, Error *err)
{
    Str parts[] = {{format.data, turn}, {format.data + turn, format.length - turn}};
    Expr *texts[COUNT_OF(parts)];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        Expr *part = expr_constant(arena, type_of(TYPE_STRING), (Value){.text = parts[i]});
        TRY(function_call(arena, STR("date_format"), EXPRS(arena, call->args.items[0], part), &texts[i],
                          err));
    }
    return become_call(call, "concat", EXPRS(arena, texts[0], texts[1]), arena, err);
}

/* Days repeat, so the evaluator formats each only once. Weeks are set apart from the clock to gain by that.
 */
static Status resolve_date_format(Expr *call, Arena *arena, Error *err)
{
    Expr **args = call->args.items;
    Value format;
    if (!constant_argument(args[1], arena, &format))
        return OK;
    if (!format_has(native_format(format.text), CLOCK_SPECIFIERS))
        args[0] = function_argument(arena, args[0], TYPE_DATE);
    size_t turn =
        format.text.length <= FORMAT_BYTES_MAX && !expr_is_volatile(args[0]) ? find_turn(format.text) : 0;
    return turn > 0 ? format_in_parts(call, format.text, turn, arena, err) : OK;
}

static void date_format(Row *row)
{
    int32_t days = days_arg(row, 0);
    Moment moment = {days, civil_from_days(days), clock_from_micros(datetime_time(micros_arg(row, 0)))};
    put_formatted(row, &moment, native_format(text_arg(row, 1)));
}

/* The specifiers that need each field, and its values. */
static const struct {
    const char *specifiers;
    int first, last;
} field_uses[FIELD_COUNT] = {
    [FIELD_CENTURY] = {"Y", 0, 99},       [FIELD_YEAR] = {"Yy", 0, 99},
    [FIELD_MONTH] = {"bcMm", 1, 12},      [FIELD_DAY] = {"Dde", 1, 31},
    [FIELD_WEEKDAY] = {"aWw", 0, 6},      [FIELD_HOUR] = {"HhIklp", 0, 23},
    [FIELD_MINUTE] = {"i", 0, 59},        [FIELD_SECOND] = {"Ss", 0, 59},
    [FIELD_FRACTION_HIGH] = {"f", 0, 99}, [FIELD_FRACTION_MIDDLE] = {"f", 0, 99},
    [FIELD_FRACTION_LOW] = {"f", 0, 99},
};

static void spell_piece(StencilPiece *piece, char specifier)
{
    for (int n = field_uses[piece->field].first; n <= field_uses[piece->field].last; n++) {
        char room[2 * VALUE_TEXT_MAX];
        Row row = {.at = room, .end = room + sizeof room};
        Moment moment = {n - weekday_of(0), {n, n, n}, {n, n, n, n}};
        put_field(&row, &moment, is_one_of(specifier, "Yf") ? 'y' : specifier); /* two of their digits */
        stencil_spell(piece, n, (Str){room, (size_t)(row.at - room)});
    }
}

/* False if a specifier needs more than fields, as weeks do. */
static bool cut_stencil(Str format, Stencil *stencil, Arena *arena)
{
    for (size_t i = 0; i < format.length; i++) {
        if (format.data[i] != '%' || i + 1 == format.length) {
            stencil_add_byte(stencil, format.data[i], arena);
            continue;
        }
        char specifier = format.data[++i];
        size_t before = stencil->count;
        for (MomentField field = 0; field < FIELD_COUNT; field++)
            if (is_one_of(specifier, field_uses[field].specifiers))
                spell_piece(stencil_add_piece(stencil, field, arena), specifier);
        if (!cut_stencil(expansion_of(specifier), stencil, arena) || stencil->count == before)
            return false;
    }
    return true;
}

static bool date_format_shortcut(Call *call)
{
    enum { ROWS_MIN = 64 }; /* for a stencil to pay */
    const Expr *format = call->expr->args.items[1];
    Vector micros;
    if (call->rows < ROWS_MIN || format->kind != EXPR_CONSTANT || format->value.null ||
        format->value.text.length > FORMAT_BYTES_MAX || !moments_of(call, 0, &micros))
        return false;
    Stencil *stencil = call->state;
    if (!stencil) {
        call->state = stencil = arena_new(call->arena, Stencil);
        if (!cut_stencil(native_format(format->value.text), stencil, call->arena))
            stencil->count = 0;
    }
    if (stencil->count == 0)
        return false;
    Text *texts = arena_alloc(call->scratch, call->rows * sizeof *texts);
    stencil_apply(*stencil, vector_in_lane(&micros, LANE_I64, call->rows, call->scratch).values, call->rows,
                  texts, call->scratch);
    call->result = vector_wrap(LANE_TEXT, texts, micros.nulls, call->rows);
    return true;
}

static void time_format(Row *row)
{
    if (format_has(text_arg(row, 1), DATE_SPECIFIERS)) {
        give_null(row);
        return;
    }
    int64_t micros = integer_arg(row, 0);
    put_text(row, micros < 0 ? STR("-") : STR(""));
    put_formatted(row, &(Moment){.clock = clock_from_micros(imaxabs(micros))}, text_arg(row, 1));
}

/* A time within the first day is written as a moment is. */
static bool time_format_shortcut(Call *call)
{
    const Expr *format = call->expr->args.items[1];
    return call->args->min >= 0 && call->args->max < MICROS_PER_DAY && format->kind == EXPR_CONSTANT &&
           !format->value.null && !format_has(native_format(format->value.text), DATE_SPECIFIERS) &&
           date_format_shortcut(call);
}

/* clang-format off */
static const Function functions[] = {
    {"date_format", NULL, 2, 2, {TYPE_DATETIME, TYPE_STRING}, TYPE_STRING, BY_ROW(date_format),
     .shortcut = date_format_shortcut, .resolve = resolve_date_format, .usage = "date_format(x, format)",
     "As text, with MySQL's specifiers: `%Y-%m-%d %H:%i:%s.%f` and the rest."},
    {"time_format", NULL, 2, 2, {TYPE_TIME, TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(time_format),
     .shortcut = time_format_shortcut, .usage = "time_format(time, format)", "As date_format, for a TIME."},
    {"str_to_date", NULL, 2, 2, {TYPE_STRING}, .flags = FN_MAKES_NULLS, .eval = eval_str_to_date,
     .resolve = resolve_str_to_date,
     .usage = "str_to_date(text, format)",
     "The inverse of date_format, or NULL. A month or day that the format lacks is 1."},
};
/* clang-format on */

const FunctionFamily date_text_functions = {"Dates as text", functions, COUNT_OF(functions)};
