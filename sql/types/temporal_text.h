/* sql/types/temporal_text.h: dates and times to and from text. Any thread. */
#pragma once
#include "sql/types/calendar.h"
#include "sql/types/time_zone.h"
#include "sql/types/type.h"

/* Writes a DATE, DATETIME or TIME at `out`, which has VALUE_TEXT_MAX bytes, and returns its end. */
char *put_temporal(char *out, Type type, int64_t value);

typedef struct {
    int64_t micros;
    uint8_t scale; /* how many digits of a second were written, up to FRACTION_DIGITS */
    bool has_time;
} Timestamp;

/* 2024-01-31, 2024/1/31, 2024.01.31 or 20240131; then perhaps a time, after a space or T; then perhaps
 * Z, UTC or an offset, in which case the result is converted to `zone`. The year always comes first
 * and has four digits, so nothing is guessed. */
bool timestamp_parse(Str text, TimeZone zone, Timestamp *out);

/* [-][D ]H:MM[:SS[.f]] or [-]HHMMSS[.f], or the time of day of a timestamp. Not checked against TIME_MAX. */
bool time_parse(Str text, TimeZone zone, Timestamp *out);
