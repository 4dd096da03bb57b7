#include "sql/types/calendar.h"

const char *const month_names[12] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
const char *const weekday_names[7] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                      "Friday", "Saturday", "Sunday"};

bool days_add_months(int32_t days, int64_t months, int32_t *out)
{
    Civil date = civil_from_days(days);
    int64_t total;
    if (__builtin_add_overflow(month_number(date), months, &total) || total < 0 || total / 12 > YEAR_MAX)
        return false;
    *out = day_of_nth_month((uint32_t)total, date.day);
    return true;
}

/* Week 1 is either the first with four days in the year, or the first that begins in it. */
int32_t first_week_start(int year, unsigned mode)
{
    bool from_monday = mode & WEEK_FROM_MONDAY, four_days = from_monday != !!(mode & WEEK_OTHER_FIRST_RULE);
    int32_t inside = year_start(year) + (four_days ? 3 : 6);
    return inside - (weekday_of(inside) + !from_monday) % 7;
}

Week week_of(int32_t days, unsigned mode)
{
    int year = civil_from_days(days).year;
    int32_t start = first_week_start(year, mode);
    if (mode & WEEK_NEVER_ZERO && days < start)
        start = first_week_start(--year, mode);
    else if (mode & WEEK_NEVER_ZERO && days >= start + 52 * 7 && days >= first_week_start(year + 1, mode))
        return (Week){year + 1, 1};
    return (Week){year, (days - start + 7) / 7};
}
