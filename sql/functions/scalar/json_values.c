#include "sql/functions/scalar/json_values.h"
#include "sql/types/number_text.h"
#include "sql/types/utf8.h"
#include <float.h>
#include <utf8proc.h>

static void put_character(Row *row, uint32_t code)
{
    if (row_reserve(row, UTF8_BYTES_MAX))
        row->at += utf8proc_encode_char((int32_t)code, (uint8_t *)row->at);
}

/* As it is written inside a string. */
static void put_escaped(Row *row, uint32_t code)
{
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt", digits[] = "0123456789ABCDEF";
    const char *meaning = code < 0x80 ? memchr(meanings, (int)code, sizeof meanings - 1) : NULL;
    if (meaning)
        put_text(row, (Str){(char[]){'\\', letters[meaning - meanings]}, 2});
    else if (code < ' ')
        put_text(row, (Str){(char[]){'\\', 'u', '0', '0', digits[code >> 4], digits[code & 15]}, 6});
    else
        put_character(row, code);
}

/* Puts what needs no escape, and returns what follows it. */
static const char *put_plain(Row *row, const char *at)
{
    const char *special = json_find_special(at);
    put_padded(row, (Str){at, (size_t)(special - at)});
    return special;
}

void put_json_quoted(Row *row, Str text)
{
    if (utf8_valid_prefix(text) < text.length) {
        give_null(row);
        return;
    }
    text = padded_copy(row, text);
    put_byte(row, '"');
    for (const char *at = text.data; (at = put_plain(row, at)) < text.data + text.length; at++)
        put_escaped(row, (uint8_t)*at);
    put_byte(row, '"');
}

static void put_content(Row *row, JsonScan *scan, void (*put_special)(Row *row, uint32_t code))
{
    for (scan->at++; *(scan->at = put_plain(row, scan->at)) != '"';)
        put_special(row, json_take_escape(scan));
    scan->at++;
}

void put_json_unquoted(Row *row, JsonScan *scan)
{
    put_content(row, scan, put_character);
}

static void put_string(Row *row, JsonScan *scan)
{
    put_byte(row, '"');
    put_content(row, scan, put_escaped);
    put_byte(row, '"');
}

static bool is_real(Str value)
{
    size_t at = *value.data == '-';
    while (at < value.length && is_digit(value.data[at]))
        at++;
    return at > 0 && at < value.length;
}

/* Whether a real has so few digits that they all count, and none that could be left out. */
static bool is_shortest(Str real)
{
    return real.length <= DBL_DIG + 1 && real.data[real.length - 1] != '0' &&
           !((stripe_matches(real.data, 'e') | stripe_matches(real.data, 'E')) & first_bits(real.length));
}

/* A real takes its shortest form, but stays one. */
static void put_scalar(Row *row, Str value)
{
    Value number;
    if (!is_real(value) || is_shortest(value) ||
        value_parse(type_of(TYPE_DOUBLE), value, &number) != CONVERTED) {
        put_padded(row, value);
    } else if (row_reserve(row, VALUE_TEXT_MAX)) {
        const char *start = row->at;
        row->at = put_real(row->at, number.real, false);
        if (!is_real((Str){start, (size_t)(row->at - start)}))
            put_text(row, STR(".0"));
    }
}

static char closer_of(char opener)
{
    return opener == '{' ? '}' : opener == '[' ? ']' : '\0';
}

void put_json(Row *row, JsonScan *scan)
{
    char closer = closer_of(*scan->at);
    if (!closer) {
        if (*scan->at == '"')
            put_string(row, scan);
        else
            put_scalar(row, json_take_value(scan, 0));
        return;
    }
    put_byte(row, *scan->at);
    for (bool more = json_enter(scan, closer); more;) {
        if (closer == '}') {
            put_string(row, scan);
            json_take(scan, ':');
            put_text(row, STR(": "));
        }
        put_json(row, scan);
        if ((more = json_next(scan, closer)))
            put_text(row, STR(", "));
    }
    put_byte(row, closer);
}

void put_json_keys(Row *row, JsonScan *scan)
{
    put_byte(row, '[');
    for (bool more = json_enter(scan, '}'); more;) {
        put_string(row, scan);
        json_take(scan, ':');
        json_skip_value(scan, 0);
        if ((more = json_next(scan, '}')))
            put_text(row, STR(", "));
    }
    put_byte(row, ']');
}

size_t json_member_count(JsonScan scan)
{
    char closer = closer_of(*scan.at);
    size_t count = !closer;
    for (bool more = closer && json_enter(&scan, closer); more; more = json_next(&scan, closer), count++) {
        if (closer == '}')
            json_take_key(&scan);
        json_skip_value(&scan, 0);
    }
    return count;
}

const char *json_type_name(Str value)
{
    static const char *const names[] = {['{'] = "OBJECT",  ['['] = "ARRAY",   ['"'] = "STRING",
                                        ['t'] = "BOOLEAN", ['f'] = "BOOLEAN", ['n'] = "NULL"};
    const char *name = names[(uint8_t)*value.data];
    return name ? name : is_real(value) ? "DOUBLE" : "INTEGER";
}
