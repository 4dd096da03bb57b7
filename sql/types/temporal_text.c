#include "sql/types/temporal_text.h"
#include "sql/types/number_text.h"
#include "sql/types/scanner.h"

static ALWAYS_INLINE char *put_date(char *out, int32_t days)
{
    Civil date = civil_from_days(days);
    put_two_digits(put_two_digits(out, (unsigned)date.year / 100), (unsigned)date.year % 100);
    out[4] = out[7] = '-';
    put_two_digits(out + 5, (unsigned)date.month);
    return put_two_digits(out + 8, (unsigned)date.day);
}

static ALWAYS_INLINE char *put_time(char *out, int64_t micros, unsigned scale)
{
    if (micros < 0)
        *out++ = '-';
    Clock clock = clock_from_micros(micros < 0 ? -micros : micros);
    out = clock.hour < 100 ? put_two_digits(out, (unsigned)clock.hour)
                           : put_digits(out, (uint64_t)clock.hour, 3);
    out[0] = out[3] = ':';
    put_two_digits(out + 1, (unsigned)clock.minute);
    out = put_two_digits(out + 4, (unsigned)clock.second);
    if (scale == 0)
        return out;
    *out++ = '.';
    put_digits(out, (uint64_t)clock.micro, FRACTION_DIGITS);
    return out + scale;
}

char *put_temporal(char *out, Type type, int64_t value)
{
    if (type.id == TYPE_DATE)
        return put_date(out, (int32_t)value);
    if (type.id == TYPE_TIME)
        return put_time(out, value, type.scale);
    out = put_date(out, datetime_days(value));
    *out++ = ' ';
    return put_time(out, datetime_time(value), type.scale);
}

static bool scan_date(Scanner *in, Civil *date)
{
    bool compact = scan_digit_run(in) >= 8;
    if (!scan_number(in, 4, 4, &date->year))
        return false;
    if (compact)
        return scan_number(in, 2, 2, &date->month) && scan_number(in, 2, 2, &date->day);
    return scan_one_of(in, "-/.") && scan_number(in, 1, 2, &date->month) && scan_one_of(in, "-/.") &&
           scan_number(in, 1, 2, &date->day);
}

/* What follows the hour: [:MM[:SS]], or MMSS. */
static bool scan_minutes(Scanner *in, Clock *clock)
{
    if (scan_digit_run(in) == 4)
        return scan_number(in, 2, 2, &clock->minute) && scan_number(in, 2, 2, &clock->second);
    if (!scan_one_of(in, ":"))
        return true;
    return scan_number(in, 1, 2, &clock->minute) &&
           (!scan_one_of(in, ":") || scan_number(in, 1, 2, &clock->second));
}

/* Adds the clock and any fraction of a second to *out. */
static bool finish_clock(Scanner *in, Clock clock, Timestamp *out)
{
    if (scan_one_of(in, ".")) {
        out->scale = (uint8_t)scan_fraction(in, &clock.micro);
        clock.micro += scan_one_of(in, "56789");
        in->at += scan_digit_run(in);
    }
    out->micros += micros_from_clock(clock);
    out->has_time = true;
    return clock.minute < 60 && clock.second < 60;
}

static bool scan_time_of_day(Scanner *in, Timestamp *out)
{
    Clock clock = {0};
    if (!scan_number(in, 1, 2, &clock.hour) || !scan_minutes(in, &clock) || !finish_clock(in, clock, out))
        return false;
    scan_spaces(in);
    bool afternoon = scan_word(in, "PM");
    if (!afternoon && !scan_word(in, "AM"))
        return clock.hour < 24;
    out->micros += (clock.hour % 12 + 12 * afternoon - clock.hour) * MICROS_PER_HOUR;
    return clock.hour >= 1 && clock.hour <= 12;
}

static bool scan_zone(Scanner *in, int64_t *offset)
{
    scan_spaces(in);
    bool named = scan_word(in, "Z") || scan_word(in, "UTC") || scan_word(in, "GMT");
    bool west = scan_one_of(in, "-");
    if (!west && !scan_one_of(in, "+"))
        return named;
    Clock clock = {0};
    if (!scan_number(in, 1, 2, &clock.hour))
        return false;
    if ((scan_one_of(in, ":") || !scan_is_done(in)) && !scan_number(in, 2, 2, &clock.minute))
        return false;
    *offset = west ? -micros_from_clock(clock) : micros_from_clock(clock);
    return clock.hour <= 14 && clock.minute < 60;
}

/* -1 unless both are digits. */
static int two_digits(const char *text)
{
    return is_digit(text[0]) && is_digit(text[1]) ? (text[0] - '0') * 10 + (text[1] - '0') : -1;
}

/* The short way, for just YYYY-MM-DD[ HH:MM:SS]. */
static bool parse_plain_timestamp(Str text, Timestamp *out)
{
    const char *at = text.data;
    bool has_time =
        text.length == strlen("2024-01-31 10:30:05") && at[10] == ' ' && at[13] == ':' && at[16] == ':';
    if ((!has_time && text.length != strlen("2024-01-31")) || at[4] != '-' || at[7] != '-')
        return false;
    int century = two_digits(at), year = two_digits(at + 2);
    Civil date = {.year = century * 100 + year, .month = two_digits(at + 5), .day = two_digits(at + 8)};
    Clock clock = {0};
    if (has_time)
        clock = (Clock){
            .hour = two_digits(at + 11), .minute = two_digits(at + 14), .second = two_digits(at + 17)};
    if ((century | year | date.month | date.day | clock.hour | clock.minute | clock.second) < 0 ||
        clock.hour >= 24 || clock.minute >= 60 || clock.second >= 60 || !civil_is_valid(date))
        return false;
    *out = (Timestamp){.micros = days_from_civil(date) * MICROS_PER_DAY + micros_from_clock(clock),
                       .has_time = has_time};
    return true;
}

bool timestamp_parse(Str text, TimeZone zone, Timestamp *out)
{
    if (parse_plain_timestamp(text, out))
        return true;
    Scanner in = scanner_of(str_trim(text));
    Civil date;
    if (!scan_date(&in, &date) || !civil_is_valid(date))
        return false;
    *out = (Timestamp){.micros = days_from_civil(date) * MICROS_PER_DAY};
    if (scan_is_done(&in))
        return true;
    if (!scan_one_of(&in, "Tt ") && scan_digit_run(&in) != 6)
        return false;
    scan_spaces(&in);
    if (!scan_time_of_day(&in, out))
        return false;
    if (scan_is_done(&in))
        return true;
    int64_t offset = 0;
    if (!scan_zone(&in, &offset))
        return false;
    out->micros = time_zone_to_local(zone, out->micros - offset);
    return scan_is_done(&in);
}

static bool scan_duration(Scanner *in, Clock *clock)
{
    int first;
    if (!scan_number(in, 1, 7, &first))
        return false;
    if (scan_one_of(in, " ")) {
        if (!scan_number(in, 1, 2, &clock->hour))
            return false;
        clock->hour += 24 * first;
    } else if (!scan_is_done(in) && *in->at == ':') {
        clock->hour = first;
    } else {
        *clock = (Clock){.hour = first / 10000, .minute = first / 100 % 100, .second = first % 100};
        return true;
    }
    return scan_minutes(in, clock);
}

bool time_parse(Str text, TimeZone zone, Timestamp *out)
{
    if (timestamp_parse(text, zone, out)) {
        out->micros = datetime_time(out->micros);
        return true;
    }
    Scanner in = scanner_of(str_trim(text));
    bool negative = scan_one_of(&in, "-");
    Clock clock = {0};
    *out = (Timestamp){0};
    if (!scan_duration(&in, &clock) || !finish_clock(&in, clock, out))
        return false;
    out->micros = negative ? -out->micros : out->micros;
    return scan_is_done(&in);
}
