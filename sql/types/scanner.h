/* sql/types/scanner.h: a cursor for reading dates, times and the like. A scan that fails takes nothing. */
#pragma once
#include "sql/types/calendar.h"
#include "sql/types/number_text.h"

typedef struct {
    const char *at, *end;
} Scanner;

static inline Scanner scanner_of(Str text)
{
    const char *start = text.data ? text.data : "";
    return (Scanner){start, start + text.length};
}

static inline bool scan_is_done(const Scanner *in)
{
    return in->at == in->end;
}

static inline bool scan_one_of(Scanner *in, const char *bytes)
{
    for (; !scan_is_done(in) && *bytes; bytes++)
        if (*in->at == *bytes) {
            in->at++;
            return true;
        }
    return false;
}

static inline void scan_spaces(Scanner *in)
{
    while (scan_one_of(in, " \t\r\n"))
        continue;
}

/* Ignoring case. */
static inline bool scan_str(Scanner *in, Str word)
{
    if ((size_t)(in->end - in->at) < word.length || !str_equal_fold((Str){in->at, word.length}, word))
        return false;
    in->at += word.length;
    return true;
}

static inline bool scan_word(Scanner *in, const char *word)
{
    return scan_str(in, str_of(word));
}

/* How many digits come next; takes none. */
static inline size_t scan_digit_run(const Scanner *in)
{
    size_t count = 0;
    while (count < (size_t)(in->end - in->at) && is_digit(in->at[count]))
        count++;
    return count;
}

/* `most` is 9 or less. */
static inline bool scan_number(Scanner *in, size_t fewest, size_t most, int *out)
{
    size_t count = 0;
    int value = 0;
    for (; count < most && count < (size_t)(in->end - in->at) && is_digit(in->at[count]); count++)
        value = value * 10 + (in->at[count] - '0');
    if (count < fewest)
        return false;
    in->at += count;
    *out = value;
    return true;
}

/* The digits after a second's point, as microseconds. Returns how many it took. */
static inline unsigned scan_fraction(Scanner *in, int *micros)
{
    const char *start = in->at;
    *micros = 0;
    scan_number(in, 1, FRACTION_DIGITS, micros);
    unsigned count = (unsigned)(in->at - start);
    *micros *= (int)power_of_ten(FRACTION_DIGITS - count);
    return count;
}
