#include "sql/functions/scalar/letter_case.h"
#include "sql/types/utf8.h"
#include <utf8proc.h>

static void put_code(Row *row, int32_t code)
{
    if (row_reserve(row, UTF8_BYTES_MAX))
        row->at += utf8proc_encode_char(code, (uint8_t *)row->at);
}

/* Adding to each byte sets its high bit if it has reached a bound. */
static uint64_t word_in_case(uint64_t ascii, bool upper)
{
    const uint64_t ones = UINT64_MAX / 0xFF, first = upper ? 'a' : 'A';
    uint64_t letters = (ascii + (0x80 - first) * ones) & ~(ascii + (0x80 - first - 26) * ones) & 0x80 * ones;
    return ascii ^ letters >> 2;
}

/* False if the text is not ASCII after all, and what was put is wrong. */
static ALWAYS_INLINE bool put_ascii_case(Row *row, Str text, bool upper)
{
    if (!row_reserve(row, text.length))
        return true;
    char *out = row->at;
    uint64_t word, seen = 0;
    for (size_t i = 0; text.length < sizeof word && i < text.length; i++) {
        seen |= (uint8_t)text.data[i];
        out[i] = (char)word_in_case((uint8_t)text.data[i], upper);
    }
    for (size_t i = 0; text.length >= sizeof word && i < text.length; i += sizeof word) {
        size_t at = MIN(i, text.length - sizeof word); /* the last word overlaps the one before */
        memcpy(&word, text.data + at, sizeof word);
        seen |= word;
        word = word_in_case(word, upper);
        memcpy(out + at, &word, sizeof word);
    }
    row->at += text.length;
    return !(seen & UTF8_HIGH_BITS);
}

/* Moves one character from *text to the result, and returns its code. */
static int32_t put_character_case(Row *row, Str *text, bool upper)
{
    enum { SHARP_S = 0xDF }; /* whose capital is not in common use */
    int32_t code;
    Str character = utf8_take(text, &code);
    if (code < 0 || code == SHARP_S)
        put_text(row, character);
    else if (character.length == 1)
        put_ascii_case(row, character, upper);
    else
        put_code(row, upper ? utf8proc_toupper(code) : utf8proc_tolower(code));
    return code;
}

void initcap(Row *row)
{
    Str text = text_arg(row, 0);
    for (bool in_word = false; text.length > 0;) {
        utf8proc_category_t category = utf8proc_category(put_character_case(row, &text, !in_word));
        in_word = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
    }
}

static size_t leading_ascii(Str text)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= text.length; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (word & UTF8_HIGH_BITS)
            return at + (size_t)__builtin_ctzll(word & UTF8_HIGH_BITS) / 8;
    }
    while (at < text.length && (uint8_t)text.data[at] < 0x80)
        at++;
    return at;
}

/* Much text that is not ASCII is nearly so. */
static void put_mixed_case(Row *row, Str text, bool upper)
{
    while (text.length > 0) {
        Str ascii = {text.data, leading_ascii(text)};
        put_ascii_case(row, ascii, upper);
        text = str_from(text, ascii.length);
        if (text.length > 0)
            put_character_case(row, &text, upper);
    }
}

/* Short ASCII is changed within its view. */
static ALWAYS_INLINE bool give_short_case(Row *row, bool upper)
{
    const Text *text = (const Text *)row->call->args[0].values + row->index;
    if (text->length > TEXT_INLINE || (text->head | text->tail) & UTF8_HIGH_BITS)
        return false;
    ((Text *)row->call->values)[row->index] =
        (Text){.head = word_in_case(text->head, upper), .tail = word_in_case(text->tail, upper)};
    return true;
}

static ALWAYS_INLINE void lower_or_upper(Row *row)
{
    bool upper = row_variant(row) == CASE_UPPER;
    if (give_short_case(row, upper))
        return;
    Str text = text_arg(row, 0);
    if (!put_ascii_case(row, text, upper)) {
        row->at = row->start;
        put_mixed_case(row, text, upper);
    }
}

Status eval_case(Call *call, Error *err)
{
    return each_row(call, lower_or_upper, err);
}
