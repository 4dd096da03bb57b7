#include "sql/kernels/calendar_kernels.h"
#include "sql/types/calendar.h"

static void days_in_months(const int32_t *days, const int32_t *months, int32_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        Civil date = civil_from_days(days[i]);
        out[i] = day_of_nth_month((uint32_t)(month_number(date) + months[i]), date.day) - days[i];
    }
}

static void month_numbers(const int32_t *days, int32_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = month_number(civil_from_days(days[i]));
}

static void month_starts(const int32_t *numbers, int32_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = day_of_nth_month((uint32_t)numbers[i], 1);
}

/* Only the first loop needs 64 bits, which would keep the others from being vectorised. */
static void split_moments(const int64_t *micros, uint8_t fields[restrict FIELD_COUNT][SPLIT_ROWS_MAX],
                          size_t n)
{
    enum { DAY_SECONDS = MICROS_PER_DAY / MICROS_PER_SECOND };
    uint32_t days[SPLIT_ROWS_MAX], seconds[SPLIT_ROWS_MAX], fractions[SPLIT_ROWS_MAX];
    for (size_t i = 0; i < n; i++) {
        uint64_t elapsed = (uint64_t)(micros[i] - DATETIME_MIN), whole = elapsed / MICROS_PER_SECOND;
        days[i] = (uint32_t)(whole / DAY_SECONDS);
        seconds[i] = (uint32_t)(whole % DAY_SECONDS);
        fractions[i] = (uint32_t)(elapsed % MICROS_PER_SECOND);
    }
    for (size_t i = 0; i < n; i++) {
        Civil date = civil_from_days((int32_t)days[i] + DATE_MIN);
        fields[FIELD_CENTURY][i] = (uint8_t)((uint16_t)date.year / 100);
        fields[FIELD_YEAR][i] = (uint8_t)((uint16_t)date.year % 100);
        fields[FIELD_MONTH][i] = (uint8_t)date.month;
        fields[FIELD_DAY][i] = (uint8_t)date.day;
        fields[FIELD_WEEKDAY][i] = (uint8_t)((days[i] + (uint32_t)weekday_of(DATE_MIN)) % 7);
    }
    for (size_t i = 0; i < n; i++) {
        uint16_t minutes = (uint16_t)(seconds[i] / 60), hundreds = (uint16_t)(fractions[i] / 100);
        fields[FIELD_HOUR][i] = (uint8_t)(minutes / 60);
        fields[FIELD_MINUTE][i] = (uint8_t)(minutes % 60);
        fields[FIELD_SECOND][i] = (uint8_t)(seconds[i] % 60);
        fields[FIELD_FRACTION_HIGH][i] = (uint8_t)(hundreds / 100);
        fields[FIELD_FRACTION_MIDDLE][i] = (uint8_t)(hundreds % 100);
        fields[FIELD_FRACTION_LOW][i] = (uint8_t)(fractions[i] % 100);
    }
}

const CalendarKernels KERNELS_NAME(calendar_kernels) = {
    .days_in_months = days_in_months,
    .month_numbers = month_numbers,
    .month_starts = month_starts,
    .split_moments = split_moments,
};
