#include "sql/types/json_scan.h"
#include <ctype.h>
#include <utf8proc.h>

enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_BITS = 10, FIRST_PAIRED = 0x10000 };

void json_fail(JsonScan *scan, const char *expected)
{
    static const char nothing[MEMORY_PADDING];
    if (!scan->expected) {
        scan->expected = expected;
        scan->fault = scan->at;
    }
    scan->at = nothing;
}

/* \uXXXX */
static uint32_t take_code_unit(JsonScan *scan)
{
    uint32_t unit = 0;
    bool valid = scan->at[0] == '\\' && scan->at[1] == 'u';
    for (size_t i = 2; valid && i < 6; i++) {
        uint8_t digit = (uint8_t)scan->at[i];
        valid = isxdigit(digit);
        unit = unit << 4 | (digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10);
    }
    if (valid)
        scan->at += 6;
    else
        json_fail(scan, "an escape such as \\n, \\\\ or \\u00e9");
    return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t half)
{
    return unit >> SURROGATE_BITS == half >> SURROGATE_BITS;
}

uint32_t json_take_escape(JsonScan *scan)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, scan->at[1], sizeof letters - 1);
    if (letter) {
        scan->at += 2;
        return (uint8_t)meanings[letter - letters];
    }
    uint32_t first = take_code_unit(scan);
    if (!is_surrogate(first, HIGH_SURROGATE) && !is_surrogate(first, LOW_SURROGATE))
        return first;
    uint32_t second = *scan->at == '\\' ? take_code_unit(scan) : 0;
    if (!is_surrogate(first, HIGH_SURROGATE) || !is_surrogate(second, LOW_SURROGATE))
        json_fail(scan, "both halves of a surrogate pair");
    return FIRST_PAIRED + ((first - HIGH_SURROGATE) << SURROGATE_BITS) + (second - LOW_SURROGATE);
}

Str json_unescape(Str content, char *out)
{
    const char *end = content.data + content.length;
    size_t length = 0;
    for (JsonScan scan = {.at = content.data}; scan.at < end;)
        if (*scan.at == '\\')
            length += (size_t)utf8proc_encode_char((int32_t)json_take_escape(&scan), (uint8_t *)out + length);
        else
            out[length++] = *scan.at++;
    return (Str){out, length};
}

Str json_compact(Str value, char *out)
{
    size_t length = 0;
    for (JsonScan scan = {.at = value.data}; scan.at < value.data + value.length; json_skip_space(&scan)) {
        const char *token = scan.at;
        if (*token == '"')
            json_take_string(&scan);
        else
            scan.at++;
        memcpy(out + length, token, (size_t)(scan.at - token));
        length += (size_t)(scan.at - token);
    }
    return (Str){out, length};
}

static ALWAYS_INLINE void skip_word(JsonScan *scan, Str word)
{
    if (memcmp(scan->at, word.data, word.length) == 0)
        scan->at += word.length;
    else
        json_fail(scan, "a value");
}

static void skip_object(JsonScan *scan, unsigned depth);
static void skip_array(JsonScan *scan, unsigned depth);

/* Inlined into each loop, whose branches then learn its own run of values. */
static ALWAYS_INLINE void skip_value(JsonScan *scan, unsigned depth)
{
    switch (*scan->at) {
    case '"':
        json_take_string(scan);
        break;
    case '{':
        skip_object(scan, depth);
        break;
    case '[':
        skip_array(scan, depth);
        break;
    case 't':
        skip_word(scan, STR("true"));
        break;
    case 'f':
        skip_word(scan, STR("false"));
        break;
    case 'n':
        skip_word(scan, STR("null"));
        break;
    default:
        json_skip_number(scan);
    }
}

static ALWAYS_INLINE void skip_items(JsonScan *scan, char closer, unsigned depth)
{
    if (depth >= JSON_DEPTH_MAX) {
        json_fail(scan, "less deep nesting");
        return;
    }
    for (bool more = json_enter(scan, closer); more; more = json_next(scan, closer)) {
        if (closer == '}')
            json_take_key(scan);
        skip_value(scan, depth + 1);
    }
}

static void skip_object(JsonScan *scan, unsigned depth)
{
    skip_items(scan, '}', depth);
}

static void skip_array(JsonScan *scan, unsigned depth)
{
    skip_items(scan, ']', depth);
}

void json_skip_value(JsonScan *scan, unsigned depth)
{
    skip_value(scan, depth);
}
