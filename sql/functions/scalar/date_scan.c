/* str_to_date. */
#include "sql/functions/scalar/date_format.h"
#include "sql/types/scanner.h"
#include <ctype.h>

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
    case 'U': case 'u': case 'V': case 'v': fields->week_mode = week_mode_of(specifier);
                                            return scan_number(in, 1, 2, &fields->week) && fields->week <= 53;
    case 'h': case 'I': case 'l': fields->twelve_hours = true; /* fall through */
    case 'H': case 'k': return scan_number(in, 1, 2, &fields->clock.hour);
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

static ALWAYS_INLINE bool day_of_fields(const Fields *fields, int32_t *days)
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

static ALWAYS_INLINE bool time_of_fields(const Fields *fields, int64_t *micros)
{
    Clock clock = fields->clock;
    if (fields->twelve_hours ? clock.hour < 1 || clock.hour > 12 : clock.hour > 23 || fields->afternoon)
        return false;
    if (fields->twelve_hours)
        clock.hour = clock.hour % 12 + 12 * fields->afternoon;
    *micros = micros_from_clock(clock);
    return clock.minute < 60 && clock.second < 60;
}

/* Most texts give each number all of its digits, so that everything has a fixed place. */
enum { LAYOUT_BYTES_MAX = 40, NOWHERE = LAYOUT_BYTES_MAX };
enum { AT_CENTURY, AT_YEAR, AT_MONTH, AT_DAY, AT_HOUR, AT_MINUTE, AT_SECOND, AT_COUNT };

typedef struct {
    size_t length;
    uint8_t least[LAYOUT_BYTES_MAX], range[LAYOUT_BYTES_MAX]; /* of each byte */
    uint8_t places[AT_COUNT];                                 /* of two digits each, or NOWHERE */
} Layout;

/* False if the format has no such layout. */
static bool lay_out(Str format, Layout *layout)
{
    static const char *const specifiers[AT_COUNT] = {"Y", "Y", "mc", "de", "Hk", "i", "sS"};
    for (size_t i = 0; i < format.length; i++) {
        size_t start = layout->length;
        if (start + sizeof "2000" > LAYOUT_BYTES_MAX)
            return false;
        if (format.data[i] != '%' || i + 1 == format.length) {
            layout->least[layout->length++] = (uint8_t)format.data[i];
            continue;
        }
        Str field = {format.data + i++, 2};
        for (size_t at = 0; at < AT_COUNT; at++)
            if (format_has(field, specifiers[at])) {
                layout->places[at] = (uint8_t)layout->length;
                memset(layout->least + layout->length, '0', 2);
                memset(layout->range + layout->length, 9, 2);
                layout->length += 2;
            }
        if (!lay_out(expansion_of(format.data[i]), layout) || layout->length == start)
            return false;
    }
    return true;
}

/* Its length is 0 unless the format is constant, and has a layout with a whole date. */
static Layout layout_of(const Expr *format)
{
    Layout layout = {0};
    memset(layout.places, NOWHERE, sizeof layout.places);
    if (format->kind != EXPR_CONSTANT || format->value.null ||
        !lay_out(native_format(format->value.text), &layout) || memchr(layout.places, NOWHERE, AT_HOUR))
        layout.length = 0;
    return layout;
}

/* Whether the eight bytes from `from` on are as the layout has them. */
static ALWAYS_INLINE bool word_fits(const Layout *layout, const uint8_t *bytes, size_t from)
{
    uint8_t excess[sizeof(uint64_t)];
    for (size_t i = 0; i < sizeof excess; i++)
        excess[i] = (uint8_t)(bytes[from + i] - layout->least[from + i]) > layout->range[from + i];
    return memcmp(excess, &(uint64_t){0}, sizeof excess) == 0;
}

static ALWAYS_INLINE bool read_laid_out(const Layout *layout, Str text, Fields *fields)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (text.length != layout->length || text.length == 0)
        return false;
    for (size_t from = 0; from < text.length; from += sizeof(uint64_t)) /* a whole date has at least eight */
        if (!word_fits(layout, bytes, MIN(from, text.length - sizeof(uint64_t))))
            return false;
    int pairs[AT_COUNT];
#pragma GCC unroll 8
    for (size_t at = 0; at < AT_COUNT; at++) {
        size_t place = layout->places[at];
        pairs[at] = place == NOWHERE ? 0 : (bytes[place] - '0') * 10 + bytes[place + 1] - '0';
    }
    fields->date = (Civil){pairs[AT_CENTURY] * 100 + pairs[AT_YEAR], pairs[AT_MONTH], pairs[AT_DAY]};
    fields->clock = (Clock){pairs[AT_HOUR], pairs[AT_MINUTE], pairs[AT_SECOND], 0};
    return true;
}

static bool read_formatted(const Row *row, Fields *fields)
{
    Scanner in = scanner_of(str_trim(text_arg(row, 0)));
    return !scan_is_done(&in) && scan_formatted(&in, native_format(text_arg(row, 1)), fields);
}

static ALWAYS_INLINE void str_to_date(Row *row)
{
    Fields fields = {.date = {-1, 1, 1}, .day_of_year = -1, .week = -1, .weekday = -1};
    int32_t days = 0;
    int64_t micros;
    if ((read_laid_out(row->call->state, text_arg(row, 0), &fields) || read_formatted(row, &fields)) &&
        time_of_fields(&fields, &micros) &&
        (row->call->expr->type.id == TYPE_TIME || day_of_fields(&fields, &days)))
        give_micros(row, days * MICROS_PER_DAY + micros);
    else
        give_null(row);
}

Status eval_str_to_date(Call *call, Error *err)
{
    if (!call->state) {
        Layout layout = layout_of(call->expr->args.items[1]);
        call->state = arena_copy(call->arena, &layout, sizeof layout);
    }
    return each_row(call, str_to_date, err);
}

/* A constant format says which type it spells. */
Status resolve_str_to_date(Expr *call, Arena *arena, Error *err)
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
