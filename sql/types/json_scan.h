/* sql/types/json_scan.h: a cursor that checks JSON as it steps over it, and builds nothing.
 *
 * The text ends with a NUL and MEMORY_PADDING readable bytes, so no step checks a bound. A fault sticks:
 * the cursor then rests on an empty text, where every loop ends. One thread at a time. */
#pragma once
#include "sql/base/str.h"
#include "sql/base/stripes.h"

enum { JSON_DEPTH_MAX = 2048 };

typedef struct {
    const char *at;
    bool one_line;        /* a line feed is not white space */
    bool strict;          /* a number has no zeros in front */
    const char *expected; /* NULL until the first fault, as is `fault` */
    const char *fault;
} JsonScan;

void json_fail(JsonScan *scan, const char *expected);

/* Steps over any value, `depth` brackets deep. */
void json_skip_value(JsonScan *scan, unsigned depth);

/* The same, and returns its text, which is empty after a fault. */
static inline Str json_take_value(JsonScan *scan, unsigned depth)
{
    const char *start = scan->at;
    json_skip_value(scan, depth);
    return (Str){start, scan->expected ? 0 : (size_t)(scan->at - start)};
}

/* Steps over an escape in a string, and returns its character. */
uint32_t json_take_escape(JsonScan *scan);

/* Of text that has been checked: a string's content without its escapes, and a value without its white
 * space. Neither is longer than its source. */
Str json_unescape(Str content, char *out);
Str json_compact(Str value, char *out);

static ALWAYS_INLINE void json_skip_space(JsonScan *scan)
{
    const char *at = scan->at;
    while ((uint8_t)*at <= ' ' &&
           (*at == ' ' || *at == '\t' || *at == '\r' || (*at == '\n' && !scan->one_line)))
        at++;
    scan->at = at;
}

/* Steps over `byte` and the white space around it, if it comes next. */
static ALWAYS_INLINE bool json_take(JsonScan *scan, char byte)
{
    if (*scan->at != byte)
        json_skip_space(scan);
    if (*scan->at != byte)
        return false;
    scan->at++;
    json_skip_space(scan);
    return true;
}

/* Read an object or array as: for (bool more = json_enter(..); more; more = json_next(..)) */
static ALWAYS_INLINE bool json_enter(JsonScan *scan, char closer)
{
    scan->at++;
    json_skip_space(scan);
    bool empty = *scan->at == closer;
    scan->at += empty;
    return !empty;
}

static ALWAYS_INLINE bool json_next(JsonScan *scan, char closer)
{
    if (json_take(scan, ','))
        return true;
    if (*scan->at == closer)
        scan->at++;
    else
        json_fail(scan, closer == '}' ? "',' or '}'" : "',' or ']'");
    return false;
}

/* The first quote, backslash or control character. */
static ALWAYS_INLINE const char *json_find_special(const char *at)
{
    for (;; at += WORD) {
        uint64_t word = load_word(at);
        uint64_t below = ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
        uint64_t found = below & ~word & EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
}

typedef struct {
    Str content; /* between the quotes */
    bool has_escapes;
} JsonString;

/* At the opening quote. */
static ALWAYS_INLINE JsonString json_take_string(JsonScan *scan)
{
    const char *start = scan->at + 1;
    bool has_escapes = false;
    for (scan->at = json_find_special(start); UNLIKELY(*scan->at != '"');
         scan->at = json_find_special(scan->at)) {
        if (*scan->at != '\\') {
            json_fail(scan, "a closing quote, or an escape for a control character");
            return (JsonString){{start, 0}, false};
        }
        json_take_escape(scan);
        has_escapes = true;
    }
    return (JsonString){{start, (size_t)(scan->at++ - start)}, has_escapes};
}

/* A member's key, and the colon after it. */
static ALWAYS_INLINE JsonString json_take_key(JsonScan *scan)
{
    JsonString key = {{scan->at, 0}, false};
    if (*scan->at == '"')
        key = json_take_string(scan);
    else
        json_fail(scan, "a key in double quotes");
    if (!json_take(scan, ':'))
        json_fail(scan, "':'");
    return key;
}

static ALWAYS_INLINE void json_skip_digits(JsonScan *scan)
{
    const char *at = scan->at;
    uint64_t others;
    while (!(others = non_digits(load_word(at) ^ EACH_BYTE('0'))))
        at += WORD;
    at += __builtin_ctzll(others) / 8;
    if (at == scan->at)
        json_fail(scan, "a value");
    else
        scan->at = at;
}

static ALWAYS_INLINE void json_skip_number(JsonScan *scan)
{
    scan->at += *scan->at == '-';
    if (scan->strict && *scan->at == '0')
        scan->at++;
    else
        json_skip_digits(scan);
    if (*scan->at == '.') {
        scan->at++;
        json_skip_digits(scan);
    }
    if ((*scan->at | ' ') == 'e') {
        scan->at += 1 + (scan->at[1] == '-' || scan->at[1] == '+');
        json_skip_digits(scan);
    }
}
