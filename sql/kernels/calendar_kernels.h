/* sql/kernels/calendar_kernels.h: calendar.h's arithmetic, on many dates at once. All of them, results too,
 * are within the calendar. */
#pragma once
#include "sql/kernels/isa.h"

/* The parts of a moment, none of which passes 99: the year and the fraction come two digits at a time. */
typedef enum {
    FIELD_CENTURY,
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_WEEKDAY,
    FIELD_HOUR,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_FRACTION_HIGH,
    FIELD_FRACTION_MIDDLE,
    FIELD_FRACTION_LOW,
    FIELD_COUNT
} MomentField;

enum { FIELD_VALUES = 100, SPLIT_ROWS_MAX = 256 };

typedef struct {
    /* out[i] is the number of days from days[i] to the date that is months[i] later. */
    void (*days_in_months)(const int32_t *days, const int32_t *months, int32_t *restrict out, size_t n);

    /* To the month_number of each date, and from those to the months' first days. */
    void (*month_numbers)(const int32_t *days, int32_t *restrict out, size_t n);
    void (*month_starts)(const int32_t *numbers, int32_t *restrict out, size_t n);

    void (*split_moments)(const int64_t *micros, uint8_t fields[restrict FIELD_COUNT][SPLIT_ROWS_MAX],
                          size_t n);
} CalendarKernels;

KERNELS_DECLARE(CalendarKernels, calendar_kernels)
