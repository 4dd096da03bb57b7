/* Measuring, cutting and building text. Positions and lengths count characters, from 1. */
#include "sql/functions/scalar/brief_text.h"
#include "sql/functions/scalar/cuts.h"
#include "sql/functions/scalar/letter_case.h"

enum { TRANSLATED_BYTES_MAX = 4096 };

/* The variant is how many units a byte has. */
static Status eval_length(Call *call, Error *err)
{
    (void)err;
    const Text *texts = call->args[0].values;
    int64_t *lengths = call->values, units = call->expr->function->variant;
    for (size_t i = 0; i < call->rows; i++)
        lengths[i] = texts[i].length * units;
    return OK;
}

static ALWAYS_INLINE size_t arg_characters(const Row *row, size_t arg)
{
    Str text = text_arg(row, arg);
    return is_brief_ascii(text) ? text.length : utf8_length(text);
}

static ALWAYS_INLINE void char_length(Row *row)
{
    give_integer(row, (int64_t)arg_characters(row, 0));
}

static Status eval_char_length(Call *call, Error *err)
{
    return each_row(call, char_length, err);
}

enum { TRIM_FRONT = 1, TRIM_BACK = 2 };

static void trim_part(Row *row)
{
    Str text = text_arg(row, 0), part = text_arg(row, 1);
    int ends = part.length > 0 ? row_variant(row) : 0;
    while (ends & TRIM_FRONT && str_starts_with(text, part))
        text = str_from(text, part.length);
    while (ends & TRIM_BACK && str_ends_with(text, part))
        text.length -= part.length;
    give_text(row, text);
}

static ALWAYS_INLINE void trim_spaces(Row *row)
{
    Str text = text_arg(row, 0);
    int ends = row_variant(row);
    while (ends & TRIM_FRONT && text.length > 0 && text.data[0] == ' ')
        text = str_from(text, 1);
    while (ends & TRIM_BACK && text.length > 0 && text.data[text.length - 1] == ' ')
        text.length--;
    give_text(row, text);
}

static Status eval_trim(Call *call, Error *err)
{
    return call->expr->args.count > 1 ? each_row(call, trim_part, err) : each_row(call, trim_spaces, err);
}

/* As put_arg on each, but reserving once. */
static ALWAYS_INLINE void concat(Row *row)
{
    const Vector *args = row->call->args, *end = args + arg_count(row);
    size_t index = row->index, size = 0;
    for (const Vector *arg = args; arg < end; arg++)
        size += ((const Text *)arg->values)[index].length;
    if (!row_reserve(row, size))
        return;
    char *out = row->at;
    row->at += size;
    for (const Vector *arg = args; arg < end; arg++) {
        const Text *text = (const Text *)arg->values + index;
        size_t length = text->length;
        if (length <= TEXT_INLINE)
            memcpy(out, text->bytes, TEXT_INLINE);
        else
            memcpy(out, text->pointer, length);
        out += length;
    }
}

static Status eval_concat(Call *call, Error *err)
{
    return each_row(call, concat, err);
}

static void concat_ws(Row *row)
{
    if (arg_is_null(row, 0)) {
        give_null(row);
        return;
    }
    bool first = true;
    for (size_t i = 1; i < arg_count(row); i++) {
        if (arg_is_null(row, i))
            continue;
        if (!first)
            put_arg(row, 0);
        put_arg(row, i);
        first = false;
    }
}

enum { PAD_LEFT, PAD_RIGHT };

static void pad(Row *row)
{
    Str text = text_arg(row, 0), padding = arg_count(row) > 2 ? text_arg(row, 2) : STR(" ");
    size_t wanted = count_arg(row, 1), length = arg_characters(row, 0);
    size_t unit = arg_count(row) > 2 ? arg_characters(row, 2) : 1;
    if (integer_arg(row, 1) < 0) {
        give_null(row);
    } else if (wanted <= length || unit == 0) {
        give_text(row, utf8_head(text, wanted));
    } else {
        uint32_t missing = (uint32_t)MIN(wanted - length, UINT32_MAX); /* which divides sooner */
        if (row_variant(row) == PAD_RIGHT)
            put_arg(row, 0);
        put_repeated(row, padding, unit > 1 ? missing / (uint32_t)unit : missing);
        if (unit > 1)
            put_text(row, utf8_head(padding, missing % (uint32_t)unit));
        if (row_variant(row) == PAD_LEFT)
            put_arg(row, 0);
    }
}

static void repeat(Row *row)
{
    enum { FEW = 8 };
    size_t times = count_arg(row, 1);
    if (times > FEW)
        put_repeated(row, text_arg(row, 0), times);
    else
        while (times-- > 0)
            put_arg(row, 0);
}

static void space(Row *row)
{
    put_repeated(row, STR(" "), count_arg(row, 0));
}

static void reverse_bytes(Str text, char *out)
{
    for (; text.length >= WORD; text.length -= WORD, out += WORD)
        store_word(out, __builtin_bswap64(load_word(text.data + text.length - WORD)));
    /* Any text has a word to read. */
    store_word(out, __builtin_bswap64(load_word(text.data)) >> 8 * (-text.length % WORD));
}

static void reverse_characters(Str text, char *out)
{
    while (text.length > 0) {
        size_t end = text.length--;
        while (text.length > 0 && utf8_is_continuation(text.data[text.length]))
            text.length--;
        for (size_t at = text.length; at < end; at++)
            *out++ = text.data[at];
    }
}

static void reverse(Row *row)
{
    Str text = text_arg(row, 0);
    if (!row_reserve(row, text.length))
        return;
    (is_brief_ascii(text) || utf8_is_ascii(text) ? reverse_bytes : reverse_characters)(text, row->at);
    row->at += text.length;
}

static void insert(Row *row)
{
    Str text = text_arg(row, 0);
    Str before = utf8_head(text, count_arg(row, 1) - 1), rest = str_from(text, before.length);
    put_text(row, before);
    if (rest.length == 0)
        return;
    put_text(row, text_arg(row, 3));
    put_text(row, str_from(rest, utf8_head(rest, (size_t)integer_arg(row, 2)).length));
}

/* What a character becomes, by the arguments of one row. */
typedef struct {
    int32_t code;
    uint16_t row; /* from 1 */
    uint16_t length;
    char bytes[WORD];
} Translation;

static Str translated(const Row *row, Str character)
{
    Str from = text_arg(row, 1), to = text_arg(row, 2);
    size_t at = str_find(from, character);
    if (at == SIZE_MAX)
        return character;
    to = str_from(to, utf8_skip(to, utf8_length(str_slice(from, 0, at))));
    return to.length > 0 ? utf8_take(&to, &(int32_t){0}) : to;
}

static void translate(Row *row)
{
    enum { REMEMBERED = 2048 };
    if (text_arg(row, 1).length > TRANSLATED_BYTES_MAX) { /* it is searched for each new character */
        row_fail(row, ERR_ARGUMENT, "translate takes at most %d bytes of characters to replace",
                 TRANSLATED_BYTES_MAX);
        return;
    }
    if (!row->prepared)
        row->prepared = arena_array(row->call->scratch, Translation, REMEMBERED);
    Translation *remembered = row->prepared;
    uint16_t source = arg_is_constant(row, 1) && arg_is_constant(row, 2) ? 1 : (uint16_t)(row->index + 1);
    for (Str text = text_arg(row, 0); text.length > 0;) {
        int32_t code;
        Str character = utf8_take(&text, &code);
        Translation *known = &remembered[(uint32_t)code % REMEMBERED];
        if (UNLIKELY(known->code != code || known->row != source || code < 0)) {
            Str result = translated(row, character);
            *known = (Translation){code, source, (uint16_t)result.length, ""};
            memcpy(known->bytes, result.data, result.length);
        }
        put_padded(row, (Str){known->bytes, known->length});
    }
}

static Status eval_first_byte(Call *call, Error *err)
{
    (void)err;
    const Text *texts = call->args[0].values;
    int64_t *bytes = call->values;
    for (size_t i = 0; i < call->rows; i++)
        bytes[i] = (uint8_t)texts[i].bytes[0];
    return OK;
}

static void leading_code(Row *row)
{
    Str character = utf8_head(text_arg(row, 0), 1);
    int64_t code = 0;
    for (size_t i = 0; i < MIN(character.length, UTF8_BYTES_MAX); i++)
        code = code << 8 | (uint8_t)character.data[i];
    give_integer(row, code);
}

static void from_codes(Row *row)
{
    for (size_t i = 0; i < arg_count(row); i++) {
        uint32_t code = (uint32_t)integer_arg(row, i);
        for (unsigned bytes = arg_is_null(row, i) ? 0 : (bit_width(code | 1) + 7) / 8; bytes-- > 0;)
            put_byte(row, (char)(code >> 8 * bytes));
    }
}

static void elt(Row *row)
{
    size_t chosen = arg_is_null(row, 0) ? 0 : count_arg(row, 0);
    if (chosen == 0 || chosen >= arg_count(row) || arg_is_null(row, chosen))
        give_null(row);
    else
        give_text(row, text_arg(row, chosen));
}

static void quote(Row *row)
{
    static const char escapes[256] = {['\''] = '\'', ['\\'] = '\\', ['\0'] = '0', ['\x1a'] = 'Z'};
    if (arg_is_null(row, 0)) {
        give_text(row, STR("NULL"));
        return;
    }
    Str text = text_arg(row, 0);
    put_byte(row, '\'');
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (escapes[(uint8_t)byte])
            put_text(row, (Str){(char[]){'\\', escapes[(uint8_t)byte]}, 2});
        else
            put_byte(row, byte);
    }
    put_byte(row, '\'');
}

static void null_or_empty(Row *row)
{
    give_integer(row, arg_is_null(row, 0) || text_arg(row, 0).length == 0);
}

/* clang-format off */
static const Function functions[] = {
    {"length", "octet_length", 1, 1, {TYPE_STRING}, TYPE_INT, .eval = eval_length, .variant = 1,
     .usage = "length(text)", "The length in bytes."},
    {"bit_length", NULL, 1, 1, {TYPE_STRING}, TYPE_INT, .eval = eval_length, .variant = 8,
     .usage = "bit_length(text)", "The length in bits."},
    {"char_length", "character_length", 1, 1, {TYPE_STRING}, TYPE_INT, .eval = eval_char_length,
     .usage = "char_length(text)", "The length in characters."},
    {"substring", "substr mid", 2, 3, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, .eval = eval_cut,
     .variant = CUT_MIDDLE,
     .usage = "substring(text, position[, n])",
     "The n characters at a position; a negative one counts from the end."},
    {"left", "strleft", 2, 2, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, .eval = eval_cut, .variant = CUT_LEFT,
     .usage = "left(text, n)", "The first n characters."},
    {"right", "strright", 2, 2, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, .eval = eval_cut, .variant = CUT_RIGHT,
     .usage = "right(text, n)", "The last n characters."},
    {"trim", NULL, 1, 2, {TYPE_STRING}, TYPE_STRING, .eval = eval_trim, .variant = TRIM_FRONT | TRIM_BACK,
     .usage = "trim(text[, part])", "Without spaces, or repeats of part, at either end."},
    {"ltrim", NULL, 1, 2, {TYPE_STRING}, TYPE_STRING, .eval = eval_trim, .variant = TRIM_FRONT,
     .usage = "ltrim(text[, part])", "As trim, at the start only."},
    {"rtrim", NULL, 1, 2, {TYPE_STRING}, TYPE_STRING, .eval = eval_trim, .variant = TRIM_BACK,
     .usage = "rtrim(text[, part])", "As trim, at the end only."},
    {"concat", NULL, 1, ANY_COUNT, {TYPE_STRING}, TYPE_STRING, .eval = eval_concat,
     .usage = "concat(text, ...)", "The texts joined."},
    {"concat_ws", NULL, 2, ANY_COUNT, {TYPE_STRING}, TYPE_STRING, FN_SEES_NULLS, BY_ROW(concat_ws),
     .usage = "concat_ws(separator, text, ...)",
     "The texts that are not NULL, with the separator between them."},
    {"lower", "lcase", 1, 1, {TYPE_STRING}, TYPE_STRING, .eval = eval_case, .variant = CASE_LOWER,
     .usage = "lower(text)", "In lower case."},
    {"upper", "ucase", 1, 1, {TYPE_STRING}, TYPE_STRING, .eval = eval_case, .variant = CASE_UPPER,
     .usage = "upper(text)", "In upper case."},
    {"initcap", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, .eval = eval_case, .variant = CASE_INITIAL,
     .usage = "initcap(text)", "In lower case, but for the first letter of each word."},
    {"lpad", NULL, 2, 3, {TYPE_STRING, TYPE_BIGINT, TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS,
     BY_ROW(pad), .variant = PAD_LEFT,
     .usage = "lpad(text, n[, padding])", "Cut, or padded on the left, to n characters."},
    {"rpad", NULL, 2, 3, {TYPE_STRING, TYPE_BIGINT, TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS,
     BY_ROW(pad), .variant = PAD_RIGHT,
     .usage = "rpad(text, n[, padding])", "Cut, or padded on the right, to n characters."},
    {"repeat", NULL, 2, 2, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, BY_ROW(repeat),
     .usage = "repeat(text, n)", "The text n times."},
    {"space", NULL, 1, 1, {TYPE_BIGINT}, TYPE_STRING, BY_ROW(space),
     .usage = "space(n)", "n spaces."},
    {"reverse", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(reverse),
     .usage = "reverse(text)", "The characters in reverse order."},
    {"insert", "overlay", 4, 4, {TYPE_STRING, TYPE_BIGINT, TYPE_BIGINT, TYPE_STRING}, TYPE_STRING,
     BY_ROW(insert),
     .usage = "insert(text, position, n, new)", "With the n characters at a position replaced."},
    {"translate", NULL, 3, 3, {TYPE_STRING}, TYPE_STRING, BY_ROW(translate),
     .usage = "translate(text, from, to)",
     "With each character of from replaced by the one at its place in to, or removed."},
    {"ascii", NULL, 1, 1, {TYPE_STRING}, TYPE_INT, .eval = eval_first_byte,
     .usage = "ascii(text)", "The first byte, or 0."},
    {"ord", NULL, 1, 1, {TYPE_STRING}, TYPE_BIGINT, BY_ROW(leading_code),
     .usage = "ord(text)", "The bytes of the first character, as one number."},
    {"char", NULL, 1, ANY_COUNT, {TYPE_BIGINT}, TYPE_STRING, FN_SEES_NULLS, BY_ROW(from_codes),
     .usage = "char(n, ...)", "The text with these bytes; the inverse of ord."},
    {"elt", NULL, 2, ANY_COUNT, {TYPE_BIGINT, TYPE_STRING}, TYPE_STRING, FN_SEES_NULLS | FN_MAKES_NULLS,
     BY_ROW(elt),
     .usage = "elt(n, text, ...)", "The nth of the texts."},
    {"quote", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_SEES_NULLS, BY_ROW(quote),
     .usage = "quote(text)", "As an SQL literal."},
    {"null_or_empty", NULL, 1, 1, {TYPE_STRING}, TYPE_BOOLEAN, FN_SEES_NULLS, BY_ROW(null_or_empty),
     .usage = "null_or_empty(text)", "Whether it is NULL or has no characters."},
};
/* clang-format on */

const FunctionFamily string_functions = {"Strings", functions, COUNT_OF(functions)};
