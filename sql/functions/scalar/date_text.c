/* MySQL's format strings, in both directions. */
#include "sql/functions/scalar/row.h"
#include "sql/types/number_text.h"
#include "sql/types/scanner.h"
#include <ctype.h>

enum { ABBREVIATION = 3, STENCIL_BYTES = 32, SUNDAY_WEEKS = 0, MONDAY_WEEKS = WEEK_FROM_MONDAY };

#define CLOCK_SPECIFIERS "fHhIiklprSsT"
#define FIXED_SPECIFIERS "dfHhIimSsYy"
#define DATE_SPECIFIERS "abcDdejMmUuVvWwXxYy"

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* Doris also takes these few, in Java's notation. */
static Str native_format(Str format)
{
    if (format.length == 0 || format.data[0] != 'y')
        return format;
    return str_equal(format, STR("yyyy-MM-dd HH:mm:ss")) ? STR("%Y-%m-%d %T")
           : str_equal(format, STR("yyyy-MM-dd"))        ? STR("%Y-%m-%d")
           : str_equal(format, STR("yyyyMMdd"))          ? STR("%Y%m%d")
                                                         : format;
}

/* What a specifier is short for; empty if it is not. */
static Str expansion_of(char specifier)
{
    return specifier == 'T' ? STR("%H:%i:%s") : specifier == 'r' ? STR("%I:%i:%S %p") : STR("");
}

static unsigned week_mode_of(char specifier)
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
static ALWAYS_INLINE int numeric_field(const Moment *moment, char specifier, unsigned *width)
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

static bool format_has(Str format, const char *specifiers)
{
    for (size_t i = 0; i + 1 < format.length; i++)
        if (format.data[i] == '%' && is_one_of(format.data[++i], specifiers))
            return true;
    return false;
}

/* Days repeat, so the evaluator formats each only once. */
static Status resolve_date_format(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **args = call->args.items;
    Value format;
    if (constant_argument(args[1], arena, &format) &&
        !format_has(native_format(format.text), CLOCK_SPECIFIERS))
        args[0] = function_argument(arena, args[0], TYPE_DATE);
    return OK;
}

static inline Moment moment_at(int64_t micros)
{
    int32_t days = datetime_days(micros);
    return (Moment){days, civil_from_days(days), clock_from_micros(datetime_time(micros))};
}

static void date_format(Row *row)
{
    Moment moment = moment_at(micros_arg(row, 0));
    put_formatted(row, &moment, native_format(text_arg(row, 1)));
}

typedef struct {
    char specifier;
    uint8_t at;
} Hole;

/* A short format whose fields are all numbers of an even, fixed width: each result is `text` with digits
 * filled in. */
typedef struct {
    char text[STENCIL_BYTES];
    size_t length, hole_count;
    Hole holes[STENCIL_BYTES];
} Stencil;

static bool cut_stencil(Str format, Stencil *stencil)
{
    for (size_t i = 0; i < format.length; i++) {
        if (stencil->length + FRACTION_DIGITS > STENCIL_BYTES)
            return false;
        if (format.data[i] != '%' || i + 1 == format.length) {
            stencil->text[stencil->length++] = format.data[i];
            continue;
        }
        char specifier = format.data[++i];
        unsigned width;
        if (is_one_of(specifier, FIXED_SPECIFIERS)) {
            numeric_field(&(Moment){0}, specifier, &width);
            stencil->holes[stencil->hole_count++] = (Hole){specifier, (uint8_t)stencil->length};
            stencil->length += width;
        } else if (specifier != 'T' || !cut_stencil(expansion_of(specifier), stencil)) {
            return false;
        }
    }
    return true;
}

static void fill_hole(const Moment *moments, size_t count, Hole hole, char *texts, size_t stride)
{
    for (size_t i = 0; i < count; i++) {
        unsigned width, number = (unsigned)numeric_field(&moments[i], hole.specifier, &width);
        char *digits = texts + i * stride + hole.at;
        for (; width > 2; width -= 2, number /= 100)
            put_two_digits(digits + width - 2, number % 100);
        put_two_digits(digits, number);
    }
}

static void apply_stencil(const Stencil *stencil, Call *call)
{
    size_t rows = call->rows, length = stencil->length;
    const int64_t *times = call->args[0].values;
    int64_t unit = call->expr->args.items[0]->type.id == TYPE_DATE ? MICROS_PER_DAY : 1;
    Moment *moments = arena_alloc(call->scratch, rows * sizeof *moments);
    char *texts = arena_alloc(call->scratch, rows * length + STENCIL_BYTES);
    for (size_t i = 0; i < rows; i++) {
        moments[i] = moment_at(call->nulls[i] ? 0 : times[i] * unit);
        memcpy(texts + i * length, stencil->text, STENCIL_BYTES);
    }
    for (size_t i = 0; i < stencil->hole_count; i++)
        fill_hole(moments, rows, stencil->holes[i], texts, length);
    for (size_t i = 0; i < rows; i++)
        ((Text *)call->values)[i] = text_of(texts + i * length, call->nulls[i] ? 0 : length);
}

static Status eval_date_format(Call *call, Error *err)
{
    const Expr *format = call->expr->args.items[1];
    Stencil stencil = {0};
    if (format->kind != EXPR_CONSTANT || format->value.null ||
        !cut_stencil(native_format(format->value.text), &stencil))
        return each_row(call, date_format, err);
    apply_stencil(&stencil, call);
    return OK;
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

/* What str_to_date has read so far. A number that it has not is negative. */
typedef struct {
    Civil date;
    Clock clock;
    int day_of_year, week, weekday;
    unsigned week_mode;
    bool twelve_hours, afternoon;
} Fields;

static bool scan_name(Scanner *in, const char *const *names, int count, int first, int *out)
{
    for (int i = 0; i < count; i++)
        if (scan_word(in, names[i]) || scan_str(in, (Str){names[i], ABBREVIATION})) {
            *out = first + i;
            return true;
        }
    return false;
}

static bool scan_year(Scanner *in, size_t most, int *year)
{
    const char *start = in->at;
    if (!scan_number(in, 1, most, year))
        return false;
    if (in->at - start <= 2)
        *year = year_from_two_digits(*year);
    return true;
}

static bool scan_weekday_number(Scanner *in, int *weekday)
{
    int from_sunday;
    if (!scan_number(in, 1, 1, &from_sunday) || from_sunday > 6)
        return false;
    *weekday = (from_sunday + 6) % 7;
    return true;
}

static bool scan_formatted(Scanner *in, Str format, Fields *fields);

static bool scan_field(Scanner *in, char specifier, Fields *fields)
{
    fields->twelve_hours |= is_one_of(specifier, "hIl");
    if (is_one_of(specifier, "UuVv"))
        fields->week_mode = week_mode_of(specifier);
    /* clang-format off */
    switch (specifier) {
    case 'Y': case 'X': case 'x': return scan_year(in, 4, &fields->date.year);
    case 'y': return scan_year(in, 2, &fields->date.year);
    case 'm': case 'c': return scan_number(in, 1, 2, &fields->date.month);
    case 'M': case 'b': return scan_name(in, month_names, 12, 1, &fields->date.month);
    case 'd': case 'e': return scan_number(in, 1, 2, &fields->date.day);
    case 'D': return scan_number(in, 1, 2, &fields->date.day) && scan_one_of(in, "snrtSNRT") &&
                     scan_one_of(in, "tdhTDH");
    case 'j': return scan_number(in, 1, 3, &fields->day_of_year);
    case 'W': case 'a': return scan_name(in, weekday_names, 7, 0, &fields->weekday);
    case 'w': return scan_weekday_number(in, &fields->weekday);
    case 'U': case 'u': case 'V': case 'v': return scan_number(in, 1, 2, &fields->week) && fields->week <= 53;
    case 'H': case 'k': case 'h': case 'I': case 'l': return scan_number(in, 1, 2, &fields->clock.hour);
    case 'i': return scan_number(in, 1, 2, &fields->clock.minute);
    case 's': case 'S': return scan_number(in, 1, 2, &fields->clock.second);
    case 'f': return scan_fraction(in, &fields->clock.micro) > 0;
    case 'p': return (fields->afternoon = scan_word(in, "PM")) || scan_word(in, "AM");
    case 'T': case 'r': return scan_formatted(in, expansion_of(specifier), fields);
    default: return scan_str(in, (Str){&specifier, 1});
    }
    /* clang-format on */
}

/* White space is free on both sides. The text may end once only the time of day is still to come. */
static bool scan_formatted(Scanner *in, Str format, Fields *fields)
{
    for (size_t i = 0; i < format.length; i++) {
        scan_spaces(in);
        if (scan_is_done(in))
            return !format_has(str_from(format, i), DATE_SPECIFIERS);
        bool is_field = format.data[i] == '%' && i + 1 < format.length;
        if (is_field ? !scan_field(in, format.data[++i], fields)
                     : !isspace((uint8_t)format.data[i]) && !scan_str(in, str_slice(format, i, i + 1)))
            return false;
    }
    return true;
}

static bool day_of_fields(const Fields *fields, int32_t *days)
{
    if (!civil_is_valid(fields->date))
        return false;
    int year = fields->date.year;
    if (fields->week >= 0 && fields->weekday >= 0)
        *days = first_week_start(year, fields->week_mode) + 7 * (fields->week - 1) +
                (fields->weekday + !(fields->week_mode & WEEK_FROM_MONDAY)) % 7;
    else if (fields->day_of_year >= 0)
        *days = year_start(year) + fields->day_of_year - 1;
    else
        *days = days_from_civil(fields->date);
    return fields->day_of_year != 0 && (fields->week < 0 || fields->weekday >= 0);
}

static bool time_of_fields(const Fields *fields, int64_t *micros)
{
    Clock clock = fields->clock;
    if (fields->twelve_hours ? clock.hour < 1 || clock.hour > 12 : clock.hour > 23 || fields->afternoon)
        return false;
    if (fields->twelve_hours)
        clock.hour = clock.hour % 12 + 12 * fields->afternoon;
    *micros = micros_from_clock(clock);
    return clock.minute < 60 && clock.second < 60;
}

static void str_to_date(Row *row)
{
    Scanner in = scanner_of(str_trim(text_arg(row, 0)));
    Fields fields = {.date = {-1, 1, 1}, .day_of_year = -1, .week = -1, .weekday = -1};
    int32_t days = 0;
    int64_t micros;
    if (!scan_is_done(&in) && scan_formatted(&in, native_format(text_arg(row, 1)), &fields) &&
        time_of_fields(&fields, &micros) &&
        (row->call->expr->type.id == TYPE_TIME || day_of_fields(&fields, &days)))
        give_micros(row, days * MICROS_PER_DAY + micros);
    else
        give_null(row);
}

/* A constant format says which type it spells. */
static Status resolve_str_to_date(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Value value;
    Str format =
        constant_argument(call->args.items[1], arena, &value) ? native_format(value.text) : STR("%Y%f");
    call->type.id = !format_has(format, CLOCK_SPECIFIERS) ? TYPE_DATE
                    : format_has(format, DATE_SPECIFIERS) ? TYPE_DATETIME
                                                          : TYPE_TIME;
    call->type.scale = format_has(format, "f") ? FRACTION_DIGITS : 0;
    return OK;
}

/* clang-format off */
static const Function functions[] = {
    {"date_format", NULL, 2, 2, {TYPE_DATETIME, TYPE_STRING}, TYPE_STRING, .eval = eval_date_format,
     .resolve = resolve_date_format, .usage = "date_format(x, format)",
     "As text, with MySQL's specifiers: `%Y-%m-%d %H:%i:%s.%f` and the rest."},
    {"time_format", NULL, 2, 2, {TYPE_TIME, TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(time_format),
     .usage = "time_format(time, format)", "As date_format, for a TIME."},
    {"str_to_date", NULL, 2, 2, {TYPE_STRING}, .flags = FN_MAKES_NULLS, BY_ROW(str_to_date),
     .resolve = resolve_str_to_date,
     .usage = "str_to_date(text, format)",
     "The inverse of date_format, or NULL. A month or day that the format lacks is 1."},
};
/* clang-format on */

const FunctionFamily date_text_functions = {"Dates as text", functions, COUNT_OF(functions)};
