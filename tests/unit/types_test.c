/* Values to and from text, the calendar, and time zones, against the C library where it can judge. */
#include "sql/base/hash.h"
#include "sql/types/calendar.h"
#include "sql/types/convert.h"
#include "sql/types/utf8.h"
#include "tests/unit/test.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *formatted(Type type, Value value)
{
    static char text[VALUE_TEXT_MAX + 1];
    text[value_format(type, value, text)] = '\0';
    return text;
}

static void text_parses_to_what_it_means(void **state)
{
    (void)state;
    static const struct {
        Type type;
        const char *text, *expected;
    } cases[] = {
        {{.id = TYPE_INT}, " +0042 ", "42"},
        {{.id = TYPE_INT}, "1.20e1", "12"},
        {{.id = TYPE_INT}, "0e999999999999", "0"},
        {{.id = TYPE_INT}, "12.5", "malformed"},
        {{.id = TYPE_INT}, "12abc", "malformed"},
        {{.id = TYPE_INT}, "-", "malformed"},
        {{.id = TYPE_INT}, "2147483648", "range"},
        {{.id = TYPE_LARGEINT},
         "-170141183460469231731687303715884105728",
         "-170141183460469231731687303715884105728"},
        {{.id = TYPE_LARGEINT}, "170141183460469231731687303715884105728", "range"},
        {{.id = TYPE_BOOLEAN}, "TRUE", "1"},
        {{.id = TYPE_BOOLEAN}, "2", "range"},
        {{TYPE_DECIMAL, 5, 2, 0}, "-.005", "-0.01"},
        {{TYPE_DECIMAL, 5, 2, 0}, "999.995", "range"},
        {{TYPE_DECIMAL, 38, 38, 0}, "1e-38", "0.00000000000000000000000000000000000001"},
        {{.id = TYPE_DOUBLE}, "1e14", "100000000000000"},
        {{.id = TYPE_DOUBLE}, "1e15", "1e15"},
        {{.id = TYPE_DOUBLE}, "-0.1e-15", "-1e-16"},
        {{.id = TYPE_DOUBLE}, "0.30000000000000004", "0.30000000000000004"},
        {{.id = TYPE_DOUBLE}, "1e309", "range"},
        {{.id = TYPE_DOUBLE}, "nan", "malformed"},
        {{.id = TYPE_FLOAT}, "0.1", "0.1"},
        {{.id = TYPE_FLOAT}, "1e39", "range"},
        {{.id = TYPE_DATE}, "2024/2/29", "2024-02-29"},
        {{.id = TYPE_DATE}, "00000101", "0000-01-01"},
        {{.id = TYPE_DATE}, "2023-02-29", "malformed"},
        {{.id = TYPE_DATE}, "01/02/03", "malformed"},
        {{.id = TYPE_DATETIME}, "1969-12-31 23:59:59.5", "1970-01-01 00:00:00"},
        {{.id = TYPE_DATETIME}, "9999-12-31 23:59:59.5", "range"},
        {{.id = TYPE_DATETIME}, "2024-01-01T00:30:00+01:00", "2023-12-31 23:30:00"},
        {{.id = TYPE_DATETIME}, "2024-01-01 12:05 am", "2024-01-01 00:05:00"},
        {{.id = TYPE_DATETIME}, "20240131235958", "2024-01-31 23:59:58"},
        {{.id = TYPE_DATETIME}, "2024-01-01 24:00:00", "malformed"},
        {{TYPE_DATETIME, 0, 6, 0}, "2024-01-01 00:00:00.123456789Z", "2024-01-01 00:00:00.123457"},
        {{TYPE_TIME, 0, 1, 0}, "-2 03:04:05.06", "-51:04:05.1"},
        {{.id = TYPE_TIME}, "839:00:00", "range"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value value;
        Conversion result = value_parse(cases[i].type, str_of(cases[i].text), &value);
        const char *failure = result == CONVERT_MALFORMED ? "malformed" : "range";
        assert_string_equal(result == CONVERTED ? formatted(cases[i].type, value) : failure,
                            cases[i].expected);
    }
}

static void decimals_print_as_the_c_library_does(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        int scale = 1 + i % 11;
        uint64_t limit = (uint64_t)power_of_ten((unsigned)i % 13),
                 unit = (uint64_t)power_of_ten((unsigned)scale);
        uint64_t value = i % 7 < 2 ? limit - (uint64_t)i % 7 : random_next(&seed) % limit;
        char expected[VALUE_TEXT_MAX];
        snprintf(expected, sizeof expected, "%" PRIu64, value);
        assert_string_equal(formatted(type_of(TYPE_BIGINT), (Value){.integer = value}), expected);
        snprintf(expected, sizeof expected, "%s%" PRIu64 ".%0*" PRIu64, value ? "-" : "", value / unit, scale,
                 value % unit);
        assert_string_equal(formatted(type_decimal(18, (unsigned)scale), (Value){.integer = -(i128)value}),
                            expected);
    }
}

static void doubles_read_back_exactly(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = random_next(&seed);
        Value value = {.real = (double)(bits % 1000000) / (double)power_of_ten((unsigned)(bits >> 60))}, back;
        if (i % 2)
            memcpy(&value.real, &bits, sizeof bits);
        if (!isfinite(value.real))
            continue;
        const char *text = formatted(type_of(TYPE_DOUBLE), value);
        assert_int_equal(value_parse(type_of(TYPE_DOUBLE), str_of(text), &back), CONVERTED);
        assert_true(back.real == value.real && strtod(text, NULL) == value.real);
        assert_true(i % 2 || strlen(text) <= sizeof "0.000000000000000");
    }
}

static size_t significant_digits(const char *text)
{
    size_t count = 0, kept = 0;
    for (; *text && *text != 'e'; text++) {
        count += *text != '.' && (count > 0 || *text != '0');
        kept = *text > '0' ? count : kept;
    }
    return kept;
}

/* Over the sizes that are worked out in integers, and a little past them. */
static void reals_take_the_fewest_digits(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        bool single = i % 2;
        Type type = type_of(single ? TYPE_FLOAT : TYPE_DOUBLE);
        double fraction = i % 7 ? (double)(random_next(&seed) >> 12) * 0x1p-52 : 0;
        double real = ldexp(1 + fraction, (int)(random_next(&seed) % 150) - 85);
        Value value = {.real = single ? (float)real : real}, back;
        const char *text = formatted(type, value);
        char expected[32];
        for (int places = 0;; places++) {
            snprintf(expected, sizeof expected, "%.*e", places, value.real);
            if ((single ? strtof(expected, NULL) : strtod(expected, NULL)) == value.real)
                break;
        }
        assert_true(significant_digits(text) <= significant_digits(expected));
        assert_true(fraction == 0 || strtod(text, NULL) == strtod(expected, NULL));
        assert_true((single ? strtof(text, NULL) : strtod(text, NULL)) == value.real);
        assert_int_equal(value_parse(type_of(TYPE_DOUBLE), str_of(text), &back), CONVERTED);
        assert_true(back.real == strtod(text, NULL));
    }
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    (void)state;
    for (int32_t days = DATE_MIN; days <= DATE_MAX; days += 23) {
        struct tm expected;
        gmtime_r(&(time_t){(time_t)days * 86400}, &expected);
        Civil date = civil_from_days(days);
        assert_true(date.year == expected.tm_year + 1900 && date.month == expected.tm_mon + 1 &&
                    date.day == expected.tm_mday);
        assert_int_equal(days_from_civil(date), days);
        assert_int_equal((weekday_of(days) + 1) % 7, expected.tm_wday);
        char weeks[16], ours[40];
        strftime(weeks, sizeof weeks, "%U %V", &expected);
        snprintf(ours, sizeof ours, "%02d %02d", week_of(days, 0).week, week_of(days, WEEK_ISO).week);
        assert_string_equal(ours, weeks);
    }
    assert_int_equal(year_start(0), DATE_MIN);
    assert_int_equal(year_start(YEAR_MAX + 1), DATE_MAX + 1);
}

static void zones_agree_with_the_c_library(void **state)
{
    (void)state;
    static const char *const names[] = {"Europe/Dublin", "America/New_York", "Australia/Lord_Howe",
                                        "Asia/Kolkata",  "America/Nuuk",     "Africa/Casablanca"};
    uint64_t seed = 2;
    Error err;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        TimeZone zone;
        assert_ok(time_zone_find(str_of(names[i]), &zone, &err));
        setenv("TZ", names[i], 1);
        tzset();
        for (int trial = 0; trial < 5000; trial++) {
            time_t second = (time_t)(random_next(&seed) % 10000000) * 900 - 2500000000;
            struct tm expected;
            localtime_r(&second, &expected);
            int64_t local = time_zone_to_local(zone, second * MICROS_PER_SECOND);
            assert_int_equal(local, (second + expected.tm_gmtoff) * MICROS_PER_SECOND);
            assert_int_equal(time_zone_to_local(zone, time_zone_to_utc(zone, local)), local);
        }
    }
}

static void only_zones_are_found(void **state)
{
    (void)state;
    static const char *const names[] = {"Mars/Base", "Europe", "Europe/../UTC", "/UTC",
                                        "zone.tab",  "+15:00", "+8:0"};
    Error err;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(time_zone_find(str_of(names[i]), &(TimeZone){0}, &err), ERR_UNKNOWN_TIME_ZONE, names[i]);
}

static void characters_are_counted_at_every_length(void **state)
{
    (void)state;
    static const char *const characters[] = {"a", "é", "€", "😀"};
    char bytes[4 * 40];
    size_t ends[41] = {0};
    uint64_t seed = 3;
    for (size_t count = 1; count < COUNT_OF(ends); count++) {
        Str character = str_of(characters[count < 12 ? 0 : random_next(&seed) % 4]);
        memcpy(bytes + ends[count - 1], character.data, character.length);
        Str text = {bytes, ends[count] = ends[count - 1] + character.length};
        assert_int_equal(utf8_length(text), count);
        assert_int_equal(utf8_is_ascii(text), text.length == count);
        for (size_t n = 0; n <= count; n++) {
            assert_int_equal(utf8_skip(text, n), ends[n]);
            assert_int_equal(utf8_skip_back(text, n), ends[count - n]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_parses_to_what_it_means),
        cmocka_unit_test(decimals_print_as_the_c_library_does),
        cmocka_unit_test(doubles_read_back_exactly),
        cmocka_unit_test(reals_take_the_fewest_digits),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(zones_agree_with_the_c_library),
        cmocka_unit_test(only_zones_are_found),
        cmocka_unit_test(characters_are_counted_at_every_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
