#include "sql/functions/scalar/letter_case.h"
#include "sql/base/stripes.h"
#include "sql/types/utf8.h"
#include <pthread.h>
#include <utf8proc.h>

enum { FIRST_PAIR = 0x80, PAIRS_END = 0x800 }; /* the codes that take two bytes */

/* What utf8proc says of the characters of one or two bytes, which spell most alphabets. */
static struct {
    char cased[2][2]; /* in lower and in upper case; starts with NUL if that takes another number of bytes */
    bool in_word;
} commons[PAIRS_END];

static int32_t code_in_case(int32_t code, bool upper)
{
    enum { SHARP_S = 0xDF }; /* whose capital is not in common use */
    return code == SHARP_S ? code : upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
}

static bool is_in_word(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

static void fill_commons(void)
{
    for (int32_t code = 0; code < PAIRS_END; code++) {
        commons[code].in_word = is_in_word(code);
        for (int upper = 0; upper < 2; upper++) {
            uint8_t bytes[UTF8_BYTES_MAX] = {0};
            if (utf8proc_encode_char(code_in_case(code, upper), bytes) == 1 + (code >= FIRST_PAIR))
                memcpy(commons[code].cased[upper], bytes, 2);
        }
    }
}

/* Moves one character from *text to the result. Returns whether it is a part of a word. */
static ALWAYS_INLINE bool put_character_case(Row *row, Str *text, bool upper)
{
    int32_t code;
    Str character = utf8_take(text, &code);
    if (!row_reserve(row, UTF8_BYTES_MAX))
        return false;
    if (LIKELY(code >= 0 && code < PAIRS_END && commons[code].cased[upper][0])) {
        memcpy(row->at, commons[code].cased[upper], 2);
        row->at += character.length;
        return commons[code].in_word;
    }
    if (code < 0)
        put_text(row, character);
    else
        row->at += utf8proc_encode_char(code_in_case(code, upper), (uint8_t *)row->at);
    return is_in_word(code);
}

static void initcap(Row *row)
{
    bool in_word = false;
    for (Str text = text_arg(row, 0); text.length > 0;)
        in_word = put_character_case(row, &text, !in_word);
}

typedef uint8_t Block __attribute__((vector_size(16)));
typedef uint64_t Halves __attribute__((vector_size(16)));

static ALWAYS_INLINE Block block_in_case(Block block, bool upper)
{
    uint8_t first = upper ? 'a' : 'A';
    return block ^ ((Block)((Block)(block - first) < 26) & ('a' ^ 'A'));
}

/* Short ASCII is changed within its view, where the length is no letter. */
static ALWAYS_INLINE bool give_short_case(Call *call, size_t row, bool upper)
{
    const Text *text = (const Text *)call->args[0].values + row;
    if (!is_short_ascii(text))
        return false;
    Block view;
    memcpy(&view, text, sizeof view);
    view = block_in_case(view, upper);
    memcpy((Text *)call->values + row, &view, sizeof view);
    return true;
}

/* Copies a text, changing only its ASCII letters. True if it is all ASCII. Its last step overlaps the one
 * before. */
static ALWAYS_INLINE bool copy_in_ascii_case(Str text, bool upper, char *out)
{
    Halves seen = {0};
    if (text.length < sizeof(Block)) {
        size_t last = MAX(text.length, WORD) - WORD; /* any text has a word to read */
        seen = (Halves){load_word(text.data), load_word(text.data + last)};
        Halves changed = (Halves)block_in_case((Block)seen, upper);
        store_word(out, changed[0]);
        store_word(out + last, changed[1]);
    }
    for (size_t done = 0; text.length >= sizeof(Block) && done < text.length; done += sizeof(Block)) {
        size_t at = MIN(done, text.length - sizeof(Block));
        Block block;
        memcpy(&block, text.data + at, sizeof block);
        seen |= (Halves)block;
        block = block_in_case(block, upper);
        memcpy(out + at, &block, sizeof block);
    }
    return !((seen[0] | seen[1]) & UTF8_HIGH_BITS);
}

/* Bit i says whether byte i of the stripe begins a character of several bytes. */
static ALWAYS_INLINE uint64_t leading_bytes(const char *stripe)
{
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < STRIPE; at += WORD) {
        uint64_t word = load_word(stripe + at);
        bits |= high_bits_of(word & word << 1) << at;
    }
    return bits;
}

/* Changes the characters that are not ASCII where they lie. False if one needs more than that. */
static bool change_in_place(char *text, size_t length, bool upper)
{
    for (size_t at = 0; at < length; at += STRIPE)
        for (uint64_t leads = leading_bytes(text + at) & first_bits(length - at); leads; leads &= leads - 1) {
            char *lead = text + at + __builtin_ctzll(leads);
            int32_t code;
            utf8_take(&(Str){lead, (size_t)(text + length - lead)}, &code);
            if (code >= 0 && code < PAIRS_END && commons[code].cased[upper][0])
                memcpy(lead, commons[code].cased[upper], 2);
            else if (code >= 0 && code_in_case(code, upper) != code)
                return false;
        }
    return true;
}

static ALWAYS_INLINE void lower_or_upper(Row *row)
{
    bool upper = row_variant(row) == CASE_UPPER;
    Str text = text_arg(row, 0);
    if (give_short_case(row->call, row->index, upper) || !row_reserve(row, text.length))
        return;
    if (copy_in_ascii_case(text, upper, row->at) || change_in_place(row->at, text.length, upper))
        row->at += text.length;
    else
        while (text.length > 0)
            put_character_case(row, &text, upper);
}

Status eval_case(Call *call, Error *err)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_commons);
    int variant = call->expr->function->variant;
    if (variant == CASE_INITIAL)
        return each_row(call, initcap, err);
    size_t done = 0;
    while (done < call->rows && give_short_case(call, done, variant == CASE_UPPER))
        done++;
    return done == call->rows ? OK : each_row(call, lower_or_upper, err);
}
