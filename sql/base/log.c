#include "sql/base/log.h"
#include "sql/base/clock.h"
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { MESSAGE_MAX = 2048, ESCAPE_LENGTH = 4 };

void log_line(const char *level, const char *format, ...)
{
    char message[MESSAGE_MAX], escaped[MESSAGE_MAX * ESCAPE_LENGTH], *out = escaped;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    for (const char *at = message; *at; at++) {
        if (iscntrl((uint8_t)*at))
            out += snprintf(out, ESCAPE_LENGTH + 1, "\\x%02x", (uint8_t)*at);
        else
            *out++ = *at;
    }
    *out = '\0';

    int64_t now = clock_wall();
    time_t seconds = now / MICROS_PER_SECOND;
    struct tm fields;
    char stamp[32];
    (void)strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &fields));
    (void)fprintf(stderr, "%s.%03dZ %s: %s\n", stamp, (int)(now % MICROS_PER_SECOND / MICROS_PER_MILLI),
                  level, escaped);
}
