#include "sql/functions/scalar/letter_case.h"
#include "sql/functions/scalar/brief_text.h"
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

static ALWAYS_INLINE Block block_in_case(Block block, bool upper)
{
    uint8_t first = upper ? 'a' : 'A';
    return block ^ ((Block)((Block)(block - first) < 26) & ('a' ^ 'A'));
}

/* Copies a text, changing only its ASCII letters. True if it is all ASCII. Its last step overlaps the one
 * before. */
static ALWAYS_INLINE bool copy_in_ascii_case(Str text, bool upper, char *out)
{
    enum { BY_WORDS = 2 * sizeof(Block) }; /* which suit any length */
    Block seen = {0};
#pragma GCC unroll 2
    for (size_t at = 0; at < BY_WORDS; at += sizeof(Block)) {
        Block words = (Block)two_words(text, at);
        Halves changed = (Halves)block_in_case(words, upper);
        store_word(out + word_place(text, at), changed[0]);
        store_word(out + word_place(text, at + WORD), changed[1]);
        seen |= words;
    }
    for (size_t at = BY_WORDS; at < text.length; at += sizeof(Block)) {
        Block block = block_near(text, at), changed = block_in_case(block, upper);
        memcpy(out + block_place(text, at), &changed, sizeof changed);
        seen |= block;
    }
    return !block_high_bits(seen);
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
    if (!row_reserve(row, text.length))
        return;
    if (copy_in_ascii_case(text, upper, row->at) || change_in_place(row->at, text.length, upper))
        row->at += text.length;
    else
        while (text.length > 0)
            put_character_case(row, &text, upper);
}

/* Returns the rows that remain. A view changes as its bytes do, since a brief length is no letter. */
static const uint8_t *change_brief_texts(Call *call, bool upper)
{
    const Text *texts = call->args[0].values;
    Text *changed = call->values;
    uint8_t *to_do = rows_to_do(call);
    char *out = arena_alloc(call->scratch, (size_t)call->rows * STRIPE);
    for (size_t i = 0, rows = call->rows; i < rows; i++) {
        Str text = text_str(&texts[i]);
        bool is_long = text.length > TEXT_INLINE;
        if (is_long ? text.length > STRIPE || !copy_in_ascii_case(text, upper, out)
                    : (texts[i].head | texts[i].tail) & UTF8_HIGH_BITS)
            continue;
        Halves view = (Halves)block_in_case((Block)(Halves){texts[i].head, texts[i].tail}, upper);
        changed[i] = (Text){.head = view[0], .tail = is_long ? (uintptr_t)out : view[1]};
        out += text.length;
        to_do[i] = false;
    }
    return to_do;
}

Status eval_case(Call *call, Error *err)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_commons);
    int variant = call->expr->function->variant;
    if (variant == CASE_INITIAL)
        return each_row(call, initcap, err);
    return each_row_of(call, change_brief_texts(call, variant == CASE_UPPER), lower_or_upper, err);
}
