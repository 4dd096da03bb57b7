/* sql/types/calendar.h: the proleptic Gregorian calendar, for the years 0000 to 9999. Days and
 * microseconds count from 1970-01-01. Any thread. */
#pragma once
#include "sql/base/clock.h"

#define MICROS_PER_MINUTE (60 * MICROS_PER_SECOND)
#define MICROS_PER_HOUR (3600 * MICROS_PER_SECOND)

enum { DATE_MIN = -719528, DATE_MAX = 2932896, YEAR_MAX = 9999, FRACTION_DIGITS = 6 };
#define DATETIME_MIN (DATE_MIN * MICROS_PER_DAY)
#define DATETIME_MAX ((DATE_MAX + 1) * MICROS_PER_DAY - 1)
#define TIME_MAX (839 * MICROS_PER_HOUR - MICROS_PER_SECOND) /* 838:59:59, as in MySQL */

typedef struct {
    int year, month, day; /* the last two from 1 */
} Civil;

typedef struct {
    int hour, minute, second, micro;
} Clock;

/* Dates are shifted by one 400-year cycle so that all of the arithmetic below is unsigned. */
enum { CYCLE_YEARS = 400, CYCLE_DAYS = 146097, MARCH_EPOCH = 719468 + CYCLE_DAYS };

static inline int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t floor_modulo(int64_t value, int64_t divisor)
{
    return value - floor_divide(value, divisor) * divisor;
}

static inline bool year_is_leap(int year)
{
    return (year & (year % 100 == 0 ? 15 : 3)) == 0; /* a century that 16 divides, 400 does */
}

/* As MySQL reads one: 70 is 1970, and 69 is 2069. */
static inline int year_from_two_digits(int year)
{
    return year + (year < 70 ? 2000 : 1900);
}

static inline int days_in_month(int year, int month)
{
    return 30 + ((month + (month >> 3)) & 1) - (month == 2) * (2 - year_is_leap(year));
}

/* Without branches, so that loops over it vectorise. */
static inline bool civil_is_valid(Civil date)
{
    return ((unsigned)date.year <= YEAR_MAX) & ((unsigned)date.month - 1 < 12) &
           ((unsigned)date.day - 1 < (unsigned)days_in_month(date.year, date.month));
}

/* Counts years from March, so that a leap day is the last of its year. */
static inline int32_t days_from_civil(Civil date)
{
    uint32_t early = date.month <= 2, year = (uint32_t)(date.year + CYCLE_YEARS) - early;
    uint32_t month = (uint32_t)date.month + 12 * early - 3, century = year / 100;
    uint32_t days = year * 1461 / 4 - century + century / 4 + (153 * month + 2) / 5 + (uint32_t)date.day - 1;
    return (int32_t)days - MARCH_EPOCH;
}

static inline Civil civil_from_days(int32_t days)
{
    uint32_t quarters = 4 * (uint32_t)(days + MARCH_EPOCH) + 3, in_century = quarters % CYCLE_DAYS | 3;
    uint32_t year = quarters / CYCLE_DAYS * 100 + in_century / 1461, in_year = in_century % 1461 / 4;
    uint32_t month = (5 * in_year + 2) / 153, early = month >= 10;
    return (Civil){(int)(year + early) - CYCLE_YEARS, (int)(month + 3 - 12 * early),
                   (int)(in_year - (153 * month + 2) / 5 + 1)};
}

static inline int32_t year_start(int year)
{
    return days_from_civil((Civil){year, 1, 1});
}

/* January 0000 is month 0. */
static inline int month_number(Civil date)
{
    return date.year * 12 + date.month - 1;
}

/* That day of the month with that number, or its last. */
static inline int32_t day_of_nth_month(uint32_t number, int day)
{
    int year = (int)(number / 12), month = (int)(number % 12) + 1, last = days_in_month(year, month);
    return days_from_civil((Civil){year, month, MIN(day, last)});
}

static inline int32_t datetime_days(int64_t micros)
{
    return (int32_t)floor_divide(micros, MICROS_PER_DAY);
}

static inline int64_t datetime_time(int64_t micros)
{
    return floor_modulo(micros, MICROS_PER_DAY);
}

static inline bool datetime_is_valid(int64_t micros)
{
    return micros >= DATETIME_MIN && micros <= DATETIME_MAX;
}

/* 0 for Monday to 6 for Sunday. */
static inline int weekday_of(int32_t days)
{
    return (int)floor_modulo((int64_t)days + 3, 7);
}

/* Of a duration that is not negative; the hour may pass 23. */
static inline Clock clock_from_micros(int64_t micros)
{
    int seconds = (int)(micros / MICROS_PER_SECOND);
    return (Clock){seconds / 3600, seconds / 60 % 60, seconds % 60, (int)(micros % MICROS_PER_SECOND)};
}

static inline int64_t micros_from_clock(Clock clock)
{
    return (((int64_t)clock.hour * 60 + clock.minute) * 60 + clock.second) * MICROS_PER_SECOND + clock.micro;
}

/* Keeps the day of the month, or takes the last one. False if that leaves the calendar. */
bool days_add_months(int32_t days, int64_t months, int32_t *out);

typedef struct {
    int year, week;
} Week;

/* The bits of MySQL's WEEK modes, 0 to 7. Mode 3 is ISO 8601. */
enum { WEEK_FROM_MONDAY = 1, WEEK_NEVER_ZERO = 2, WEEK_OTHER_FIRST_RULE = 4, WEEK_ISO = 3 };

int32_t first_week_start(int year, unsigned mode);
Week week_of(int32_t days, unsigned mode);

extern const char *const month_names[12], *const weekday_names[7];
