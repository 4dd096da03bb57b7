#include "sql/functions/scalar/cuts.h"
#include "sql/functions/scalar/brief_text.h"

/* A short cut near the start of ASCII is one word, masked and shifted. Any text has a word to read. */
static ALWAYS_INLINE bool cut_first_word(Row *row, Str text, uint64_t skipped, uint64_t count)
{
    uint64_t word;
    if (skipped >= sizeof word || count - 1 >= sizeof word - skipped || skipped + count > text.length)
        return false;
    memcpy(&word, text.data, sizeof word);
    word &= UINT64_MAX >> 8 * (sizeof word - skipped - count);
    if (word & UTF8_HIGH_BITS)
        return false;
    word >>= 8 * skipped;
    ((Text *)row->call->values)[row->index] = (Text){.head = count | word << 32, .tail = word >> 32};
    return true;
}

/* Gives up to `count` characters of the first argument, after the first `skipped`. */
static ALWAYS_INLINE void cut(Row *row, size_t skipped, size_t count)
{
    Str text = text_arg(row, 0);
    if (!cut_first_word(row, text, skipped, count))
        give_text(row, utf8_head(skipped > 0 ? str_from(text, utf8_skip(text, skipped)) : text, count));
}

static ALWAYS_INLINE void substring(Row *row)
{
    Str text = text_arg(row, 0);
    int64_t position = integer_arg(row, 1);
    size_t count = arg_count(row) > 2 ? count_arg(row, 2) : SIZE_MAX, back = -(size_t)position;
    if (position > 0)
        cut(row, (size_t)position - 1, count);
    else if (position < 0 && utf8_skip_back(text, back - 1) > 0)
        give_text(row, utf8_head(str_from(text, utf8_skip_back(text, back)), count));
}

static ALWAYS_INLINE void left(Row *row)
{
    cut(row, 0, count_arg(row, 1));
}

static ALWAYS_INLINE void right(Row *row)
{
    Str text = text_arg(row, 0);
    give_text(row, str_from(text, utf8_skip_back(text, count_arg(row, 1))));
}

/* In brief ASCII, positions are plain arithmetic. Returns the rows that remain. */
static ALWAYS_INLINE const uint8_t *cut_brief_texts(Call *call, CutKind kind)
{
    const Text *texts = call->args[0].values;
    const int64_t *positions = call->args[1].values;
    const int64_t *counts = kind != CUT_MIDDLE           ? positions
                            : call->expr->args.count > 2 ? call->args[2].values
                                                         : NULL;
    Text *parts = call->values;
    uint8_t *to_do = rows_to_do(call);
    for (size_t i = 0, rows = call->rows; i < rows; i++) {
        Str text = text_str(&texts[i]);
        if (!is_brief_ascii(text))
            continue;
        size_t count = MIN(counts ? (size_t)MAX(counts[i], 0) : SIZE_MAX, text.length);
        size_t start = kind == CUT_LEFT    ? 0
                       : kind == CUT_RIGHT ? text.length - count
                       : positions[i] > 0  ? (size_t)positions[i] - 1
                                           : text.length + (size_t)positions[i];
        start = MIN(start, text.length);
        parts[i] = text_part(text, start, MIN(count, text.length - start));
        to_do[i] = false;
    }
    return to_do;
}

Status eval_cut(Call *call, Error *err)
{
    switch (call->expr->function->variant) {
    case CUT_LEFT:
        return each_row_of(call, cut_brief_texts(call, CUT_LEFT), left, err);
    case CUT_RIGHT:
        return each_row_of(call, cut_brief_texts(call, CUT_RIGHT), right, err);
    default:
        return each_row_of(call, cut_brief_texts(call, CUT_MIDDLE), substring, err);
    }
}
