/* Bytes and numbers written as other text. What does not decode is NULL. */
#include "sql/functions/scalar/brief_text.h"
#include "sql/functions/scalar/row.h"
#include "sql/types/number_text.h"
#include <ctype.h>
#include <openssl/evp.h>

enum { BASE_MAX = 36, NO_DIGIT = 64 };
static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
                  base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static uint8_t digit_values[256], base64_values[256]; /* or NO_DIGIT */
static char form_bytes[256];       /* as a web form sends them, or NUL for those that it escapes */
static char address_parts[256][4]; /* "0." to "255." */

__attribute__((constructor)) static void fill_tables(void)
{
    memset(digit_values, NO_DIGIT, sizeof digit_values);
    memset(base64_values, NO_DIGIT, sizeof base64_values);
    for (int value = 0; value < BASE_MAX; value++)
        digit_values[(uint8_t)digits[value]] = digit_values[digits[value] | ('a' ^ 'A')] = (uint8_t)value;
    for (int value = 0; value < NO_DIGIT; value++)
        base64_values[(uint8_t)base64_digits[value]] = (uint8_t)value;
    for (int byte = 0; byte < 0x80; byte++)
        form_bytes[byte] = (char)(isalnum(byte) || memchr("-_.*", byte, 4) ? byte : byte == ' ' ? '+' : 0);
    for (unsigned part = 0; part <= UINT8_MAX; part++) {
        char text[VALUE_TEXT_MAX] = "";
        *put_digits(text, part, 1) = '.';
        memcpy(address_parts[part], text, sizeof *address_parts);
    }
}

static unsigned digit_value(char byte)
{
    return digit_values[(uint8_t)byte];
}

static ALWAYS_INLINE void put_in_base(Row *row, uint64_t value, unsigned base)
{
    char text[64];
    size_t at = sizeof text;
    do
        text[--at] = digits[value % base];
    while (value /= base);
    put_text(row, (Str){text + at, sizeof text - at});
}

static Status resolve_hex(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **arg = call->args.items;
    *arg = function_argument(arena, *arg, type_is_number((*arg)->type) ? TYPE_BIGINT : TYPE_STRING);
    return OK;
}

static void hex(Row *row)
{
    if (type_is_text(arg_type(row, 0)))
        put_hex(row, text_arg(row, 0), HEX_UPPER);
    else
        put_in_base(row, (uint64_t)integer_arg(row, 0), 16);
}

static void octal(Row *row)
{
    put_in_base(row, (uint64_t)integer_arg(row, 0), 8);
}

/* The product spreads the top eight bits over a word, the highest first. */
static void binary(Row *row)
{
    uint64_t value = (uint64_t)integer_arg(row, 0);
    unsigned count = bit_width(value | 1);
    if (!row_reserve(row, count))
        return;
    value <<= 64 - count;
    for (size_t at = 0; at < count; at += WORD, value <<= 8)
        store_word(row->at + at,
                   ((value >> 56) * UINT64_C(0x8040201008040201) >> 7 & EACH_BYTE(1)) | EACH_BYTE('0'));
    row->at += count;
}

enum { UNHEX_STEP = 16 };

/* Returns more than 15 unless all were digits. The fixed count lets it be vectorised. */
static ALWAYS_INLINE uint8_t unhex_step(const char *restrict in, char *restrict out)
{
    uint8_t values[2 * UNHEX_STEP], seen = 0;
    for (size_t i = 0; i < sizeof values; i++) {
        uint8_t digit = (uint8_t)(in[i] - '0'), letter = (uint8_t)((in[i] | ('a' ^ 'A')) - 'a');
        values[i] = digit <= 9 ? digit : (uint8_t)(MIN(letter, 6) + 10);
        seen |= values[i];
    }
    for (size_t i = 0; i < UNHEX_STEP; i++)
        out[i] = (char)(values[2 * i] << 4 | values[2 * i + 1]);
    return seen;
}

/* An odd digit is the first. */
static void unhex(Row *row)
{
    Str text = text_arg(row, 0);
    if (!row_reserve(row, text.length / 2 + 1))
        return;
    char *out = row->at;
    unsigned seen = text.length % 2 ? digit_value(text.data[0]) : 0;
    *out = (char)seen;
    out += text.length % 2;
    size_t i = text.length % 2;
    for (; i + 2 * UNHEX_STEP <= text.length; i += 2 * UNHEX_STEP, out += UNHEX_STEP)
        seen |= unhex_step(text.data + i, out);
    for (; i < text.length; i += 2) {
        unsigned high = digit_value(text.data[i]), low = digit_value(text.data[i + 1]);
        seen |= high | low;
        *out++ = (char)(high << 4 | low);
    }
    if (seen > 15)
        give_null(row);
    else
        row->at = out;
}

/* A negative base means that the number is signed. Reading stops at the first thing that is no digit. */
static void convert_base(Row *row)
{
    Str text = str_trim(text_arg(row, 0));
    int64_t from = integer_arg(row, 1), to = integer_arg(row, 2);
    if (text.length == 0 || from < -BASE_MAX || from > BASE_MAX || to < -BASE_MAX || to > BASE_MAX ||
        imaxabs(from) < 2 || imaxabs(to) < 2) {
        give_null(row);
        return;
    }
    unsigned base = (unsigned)imaxabs(from);
    bool negative = text.data[0] == '-';
    uint64_t value = 0;
    for (size_t i = negative; i < text.length && digit_value(text.data[i]) < base; i++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(text.data[i]), &value))
            fail_out_of_range(row);
    value = negative ? -value : value;
    negative = to < 0 && value > INT64_MAX;
    put_text(row, negative ? STR("-") : STR(""));
    put_in_base(row, negative ? -value : value, (unsigned)imaxabs(to));
}

static void to_base64(Row *row)
{
    Str text = text_arg(row, 0);
    if (row_reserve(row, (text.length + 2) / 3 * 4)) /* which leaves a byte for the NUL */
        row->at += EVP_EncodeBlock((uint8_t *)row->at, (const uint8_t *)text.data, (int)text.length);
}

/* Decodes whole groups of four digits, up to anything else. Returns what is left. */
static Str put_base64_groups(Row *row, Str text)
{
    char *out = row->at;
    for (; text.length >= 4; text = str_from(text, 4), out += 3) {
        const uint8_t *in = (const uint8_t *)text.data;
        uint32_t a = base64_values[in[0]], b = base64_values[in[1]], c = base64_values[in[2]],
                 d = base64_values[in[3]];
        if ((a | b | c | d) & NO_DIGIT)
            break;
        memcpy(out, &(uint32_t){__builtin_bswap32(a << 26 | b << 20 | c << 14 | d << 8)}, sizeof a);
    }
    row->at = out;
    return text;
}

/* White space may be anywhere, and one or two = signs fill up the last group. */
static void from_base64(Row *row)
{
    Str rest = text_arg(row, 0);
    if (!row_reserve(row, rest.length / 4 * 3))
        return;
    while ((rest = put_base64_groups(row, rest)).length > 0) {
        char group[4];
        size_t size = 0, fillers = 0;
        for (; rest.length > 0 && size < sizeof group; rest = str_from(rest, 1))
            if (!isspace((uint8_t)*rest.data))
                group[size++] = *rest.data;
        for (; size == sizeof group && fillers < 2 && group[3 - fillers] == '='; fillers++)
            group[3 - fillers] = base64_digits[0];
        if (put_base64_groups(row, (Str){group, size}).length > 0 ||
            (fillers > 0 && str_trim(rest).length > 0)) {
            give_null(row);
            return;
        }
        row->at -= fillers;
    }
}

static void url_encode(Row *row)
{
    Str text = text_arg(row, 0);
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (form_bytes[byte])
            put_byte(row, form_bytes[byte]);
        else
            put_text(row, (Str){(char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3});
    }
}

static void url_decode(Row *row)
{
    Str text = padded_copy(row, text_arg(row, 0));
    size_t copied = 0;
    for (size_t at = 0; at < text.length; at += STRIPE) {
        uint64_t marks = stripe_matches(text.data + at, '%') | stripe_matches(text.data + at, '+');
        for (marks &= first_bits(text.length - at); marks; marks &= marks - 1) {
            size_t place = at + (size_t)__builtin_ctzll(marks);
            const char *mark = text.data + place;
            if (*mark == '%' && (digit_value(mark[1]) | digit_value(mark[2])) > 15) {
                give_null(row);
                return;
            }
            put_padded(row, str_slice(text, copied, place));
            put_byte(row, (char)(*mark == '+' ? ' ' : digit_value(mark[1]) << 4 | digit_value(mark[2])));
            copied = place + (*mark == '+' ? 1 : 3);
        }
    }
    put_padded(row, str_from(text, copied));
}

/* Reads each part as if it were digits, and then checks that it is how that number is spelt. So it has no
 * zeros in front, which other programs read as octal. */
static ALWAYS_INLINE bool read_address(Str text, int64_t *out)
{
    bool fits = text.length <= strlen("255.255.255.255");
    uint64_t ends = fits ? brief_matches(text, '.') | UINT64_C(1) << text.length : 0;
    if (__builtin_popcountll(ends) != 4 || ends & (ends << 1 | 1))
        return false;
    uint32_t number = 0, misspelt = 0;
#pragma GCC unroll 4
    for (size_t i = 0, start = 0; i < 4; i++, ends &= ends - 1) {
        size_t end = (size_t)__builtin_ctzll(ends), shift = 32 - 8 * MIN(end - start, 4);
        uint32_t word = (uint32_t)(i == 0 ? load_word(text.data) : word_from(text, start)) << shift;
        uint32_t part = (word & 0x0F0F0F00) * (100 << 16 | 10 << 8 | 1) >> 24;
        misspelt |= word ^ (uint32_t)four_bytes_at(address_parts[part]) << shift;
        number = number << 8 | part;
        start = end + 1;
    }
    *out = number;
    return !misspelt;
}

static Status eval_address_to_number(Call *call, Error *err)
{
    (void)err;
    const Text *texts = call->args[0].values;
    int64_t *numbers = call->values;
    uint8_t *nulls = call->nulls;
    for (size_t i = 0, rows = call->rows; i < rows; i++)
        nulls[i] |= !read_address(text_str(&texts[i]), &numbers[i]);
    return OK;
}

static void number_to_address(Row *row)
{
    uint64_t number = (uint64_t)integer_arg(row, 0);
    if (number > UINT32_MAX) {
        give_null(row);
    } else if (row_reserve(row, VALUE_TEXT_MAX)) {
        char *out = row->at;
        for (int shift = 24; shift >= 0; shift -= 8) {
            uint8_t part = (uint8_t)(number >> shift);
            memcpy(out, address_parts[part], sizeof *address_parts);
            out += 2 + (part >= 10) + (part >= 100);
        }
        row->at = out - 1;
    }
}

/* clang-format off */
static const Function functions[] = {
    {"hex", NULL, 1, 1, .result = TYPE_STRING, BY_ROW(hex), .resolve = resolve_hex,
     .usage = "hex(x)", "A number, or the bytes of a text, in hexadecimal."},
    {"unhex", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(unhex),
     .usage = "unhex(text)", "The bytes that it spells."},
    {"bin", NULL, 1, 1, {TYPE_BIGINT}, TYPE_STRING, BY_ROW(binary),
     .usage = "bin(n)", "In binary."},
    {"oct", NULL, 1, 1, {TYPE_BIGINT}, TYPE_STRING, BY_ROW(octal),
     .usage = "oct(n)", "In octal."},
    {"conv", NULL, 3, 3, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(convert_base),
     .usage = "conv(n, from, to)", "From one base to another, each from 2 to 36; a negative base is signed."},
    {"to_base64", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(to_base64),
     .usage = "to_base64(text)", "In Base64, on one line."},
    {"from_base64", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(from_base64),
     .usage = "from_base64(text)", "The bytes that it spells."},
    {"url_encode", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(url_encode),
     .usage = "url_encode(text)", "As a web form sends it."},
    {"url_decode", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(url_decode),
     .usage = "url_decode(text)", "The inverse of url_encode."},
    {"inet_aton", "ipv4_string_to_num_or_null", 1, 1, {TYPE_STRING}, TYPE_BIGINT, FN_MAKES_NULLS,
     .eval = eval_address_to_number,
     .usage = "inet_aton(text)", "An IPv4 address as a number."},
    {"inet_ntoa", "ipv4_num_to_string", 1, 1, {TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS,
     BY_ROW(number_to_address),
     .usage = "inet_ntoa(n)", "A number as an IPv4 address."},
};
/* clang-format on */

const FunctionFamily encoding_functions = {"Encodings", functions, COUNT_OF(functions)};
