/* Finding one text in another. All matches are bytewise. */
#include "sql/functions/scalar/brief_text.h"
#include "sql/functions/scalar/row.h"
#include "sql/kernels/expression_kernels.h"
#include "sql/types/utf8.h"

/* As str_find. The C library is quickest for one byte, but sets up too much for more. */
static inline size_t find(Str text, Str part)
{
    if (part.length == 0 || part.length > text.length)
        return str_find(text, part);
    const char *found = part.length == 1 ? memchr(text.data, part.data[0], text.length)
                                         : expression_kernels()->find(text, part);
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

/* The variant is the argument that is searched. */
static ALWAYS_INLINE void locate(Row *row)
{
    size_t searched = (size_t)row_variant(row);
    Str text = text_arg(row, searched), part = text_arg(row, 1 - searched);
    int64_t start = integer_arg_or(row, 2, 1);
    if (start < 1 || (start > 1 && (size_t)start - 1 > utf8_length(text)))
        return;
    if (start > 1)
        text = str_from(text, utf8_skip(text, (size_t)start - 1));
    size_t at = find(text, part);
    if (at != SIZE_MAX)
        give_integer(row, start + (int64_t)utf8_length(str_slice(text, 0, at)));
}

static Status eval_locate(Call *call, Error *err)
{
    size_t searched = (size_t)call->expr->function->variant;
    const Text *texts = call->args[searched].values, *parts = call->args[1 - searched].values;
    int64_t *positions = call->values;
    uint8_t *to_do = rows_to_do(call);
    bool seeks_bytes = call->expr->args.count == 2 && parts->length == 1;
    for (size_t i = 0, rows = seeks_bytes ? call->rows : 0; i < rows; i++) {
        Str text = text_str(&texts[i]);
        if (parts[i].length != 1 || !is_brief_ascii(text))
            continue;
        positions[i] = __builtin_ffsll((int64_t)brief_matches(text, parts[i].bytes[0]));
        to_do[i] = false;
    }
    return each_row_of(call, to_do, locate, err);
}

static void starts_with(Row *row)
{
    give_integer(row, str_starts_with(text_arg(row, 0), text_arg(row, 1)));
}

static void ends_with(Row *row)
{
    give_integer(row, str_ends_with(text_arg(row, 0), text_arg(row, 1)));
}

static void compare(Row *row)
{
    int order = str_compare(text_arg(row, 0), text_arg(row, 1));
    give_integer(row, (order > 0) - (order < 0));
}

/* Takes the text up to the next delimiter off *rest, with the delimiter. False if there is none. */
static ALWAYS_INLINE bool take_part(Str *rest, Str delimiter, Str *part)
{
    size_t at = delimiter.length > 0 ? find(*rest, delimiter) : SIZE_MAX;
    if (at == SIZE_MAX)
        return false;
    *part = str_slice(*rest, 0, at);
    *rest = str_from(*rest, at + delimiter.length);
    return true;
}

static int64_t count_delimiters(Row *row, Str text, Str delimiter)
{
    int64_t count = 0;
    if (delimiter.length != 1) {
        for (Str part; take_part(&text, delimiter, &part);)
            count++;
        return count;
    }
    text = padded_copy(row, text);
    for (size_t at = 0; at < text.length; at += STRIPE)
        count += __builtin_popcountll(stripe_matches(text.data + at, *delimiter.data) &
                                      first_bits(text.length - at));
    return count;
}

/* Passes `count` delimiters. False if there are fewer. */
static bool skip_parts(Str *rest, Str delimiter, int64_t count)
{
    for (Str part; count > 0; count--)
        if (!take_part(rest, delimiter, &part))
            return false;
    return true;
}

/* Leaves the last `count` parts in *text. False, and leaves it all, if there are fewer. */
static bool keep_last_parts(Row *row, Str *text, Str delimiter, uint64_t count)
{
    if (delimiter.length != 1) { /* its matches may overlap, and are those found from the left */
        uint64_t parts = (uint64_t)count_delimiters(row, *text, delimiter) + 1;
        return count <= parts && skip_parts(text, delimiter, (int64_t)(parts - count));
    }
    size_t end = text->length;
    for (; count > 0; count--) {
        const char *found = memrchr(text->data, *delimiter.data, end);
        if (!found)
            return count == 1;
        end = (size_t)(found - text->data);
    }
    *text = str_from(*text, end + 1);
    return true;
}

/* A byte may occur so often that it is best found a stripe at a time. The text is padded. */
static ALWAYS_INLINE void replace_byte(Row *row, Str text, char byte)
{
    size_t copied = 0;
    for (size_t at = 0; at < text.length && row->status == OK; at += STRIPE) {
        uint64_t found = stripe_matches(text.data + at, byte) & first_bits(text.length - at);
        for (; found; found &= found - 1) {
            size_t place = at + (size_t)__builtin_ctzll(found);
            put_padded(row, str_slice(text, copied, place));
            put_arg(row, 2);
            copied = place + 1;
        }
    }
    put_padded(row, str_from(text, copied));
}

static ALWAYS_INLINE void replace(Row *row)
{
    Str rest = text_arg(row, 0), old = text_arg(row, 1), part;
    if (old.length == 1 && rest.length <= TEXT_INLINE) { /* in its padded vector */
        replace_byte(row, rest, *old.data);
    } else if (!take_part(&rest, old, &part)) {
        give_text(row, rest);
    } else if (old.length == 1) {
        replace_byte(row, padded_copy(row, text_arg(row, 0)), *old.data);
    } else {
        do {
            put_text(row, part);
            put_arg(row, 2);
        } while (row->status == OK && take_part(&rest, old, &part));
        put_text(row, rest);
    }
}

static Status eval_replace(Call *call, Error *err)
{
    return each_row(call, replace, err);
}

static void substring_index(Row *row)
{
    Str text = text_arg(row, 0), rest = text, delimiter = text_arg(row, 1);
    int64_t count = integer_arg(row, 2);
    if (count == 0 || delimiter.length == 0)
        return;
    if (count < 0)
        keep_last_parts(row, &text, delimiter, -(uint64_t)count);
    else if (skip_parts(&rest, delimiter, count))
        text.length -= rest.length + delimiter.length;
    give_text(row, text);
}

static void split_part(Row *row)
{
    Str text = text_arg(row, 0), delimiter = text_arg(row, 1), part;
    int64_t number = integer_arg(row, 2);
    if (number < 0 ? !keep_last_parts(row, &text, delimiter, -(uint64_t)number)
                   : number == 0 || !skip_parts(&text, delimiter, number - 1))
        give_null(row);
    else
        give_text(row, take_part(&text, delimiter, &part) ? part : text);
}

static void count_substrings(Row *row)
{
    give_integer(row, count_delimiters(row, text_arg(row, 0), text_arg(row, 1)));
}

static void find_in_set(Row *row)
{
    Str wanted = text_arg(row, 0), list = text_arg(row, 1), part;
    int64_t number = 1;
    for (; take_part(&list, STR(","), &part); number++)
        if (str_equal(part, wanted)) {
            give_integer(row, number);
            return;
        }
    if (str_equal(list, wanted) && (number > 1 || list.length > 0))
        give_integer(row, number);
}

typedef enum {
    URL_PROTOCOL,
    URL_AUTHORITY,
    URL_USERINFO,
    URL_HOST,
    URL_PORT,
    URL_FILE,
    URL_PATH,
    URL_QUERY,
    URL_REF,
    URL_PARTS
} UrlPart;

/* Cuts *text at the first `mark`, and returns what followed it. */
static ALWAYS_INLINE Str cut_at(Str *text, Str mark)
{
    Str rest = *text;
    return take_part(&rest, mark, text) ? rest : (Str){0};
}

static Str authority_part(Str host, UrlPart wanted)
{
    Str user = {0};
    take_part(&host, STR("@"), &user);
    size_t bracket = find(host, STR("]")), address = bracket == SIZE_MAX ? 0 : bracket;
    Str tail = str_from(host, address), port = cut_at(&tail, STR(":"));
    return wanted == URL_USERINFO ? user
           : wanted == URL_PORT   ? port
                                  : str_slice(host, 0, address + tail.length);
}

/* A part that is absent has no data. */
static Str url_part(Str url, UrlPart wanted)
{
    Str protocol = {0};
    if (!take_part(&url, STR("://"), &protocol) || wanted == URL_PROTOCOL)
        return protocol;
    Str ref = cut_at(&url, STR("#")), located = url, query = cut_at(&located, STR("?")), authority = located;
    cut_at(&authority, STR("/"));
    switch (wanted) {
    case URL_REF:
        return ref;
    case URL_QUERY:
        return query;
    case URL_FILE:
        return str_from(url, authority.length);
    case URL_PATH:
        return str_from(located, authority.length);
    case URL_AUTHORITY:
        return authority;
    default:
        return authority_part(authority, wanted);
    }
}

static Str query_parameter(Str query, Str name)
{
    for (Str pair; query.data && str_split(&query, '&', &pair);) {
        Str value = cut_at(&pair, STR("="));
        if (str_equal(pair, name))
            return value;
    }
    return (Str){0};
}

static UrlPart wanted_url_part(Row *row)
{
    static const char *const names[URL_PARTS] = {"protocol", "authority", "userinfo", "host", "port",
                                                 "file",     "path",      "query",    "ref"};
    if (row->prepared)
        return *(UrlPart *)row->prepared;
    UrlPart wanted = 0;
    while (wanted < URL_PARTS && !str_is(text_arg(row, 1), names[wanted]))
        wanted++;
    if (wanted == URL_PARTS)
        row_fail(row, ERR_ARGUMENT, "parse_url knows no part '%.*s'",
                 STR_ARG(utf8_head(text_arg(row, 1), 64)));
    if (arg_is_constant(row, 1))
        row->prepared = arena_copy(row->call->scratch, &wanted, sizeof wanted);
    return wanted;
}

static void parse_url(Row *row)
{
    Str part = url_part(text_arg(row, 0), wanted_url_part(row));
    if (arg_count(row) > 2)
        part = query_parameter(part, text_arg(row, 2));
    if (part.data)
        give_text(row, part);
    else
        give_null(row);
}

static void extract_url_parameter(Row *row)
{
    Str url = text_arg(row, 0);
    cut_at(&url, STR("#"));
    give_text(row, query_parameter(cut_at(&url, STR("?")), text_arg(row, 1)));
}

/* clang-format off */
static const Function functions[] = {
    {"locate", "position", 2, 3, {TYPE_STRING, TYPE_STRING, TYPE_BIGINT}, TYPE_INT,
     .eval = eval_locate, .variant = 1,
     .usage = "locate(part, text[, start])", "The position of the first match, or 0."},
    {"instr", NULL, 2, 2, {TYPE_STRING}, TYPE_INT, .eval = eval_locate, .variant = 0,
     .usage = "instr(text, part)", "The position of the first match, or 0."},
    {"starts_with", NULL, 2, 2, {TYPE_STRING}, TYPE_BOOLEAN, BY_ROW(starts_with),
     .usage = "starts_with(text, prefix)", "Whether the text begins so."},
    {"ends_with", NULL, 2, 2, {TYPE_STRING}, TYPE_BOOLEAN, BY_ROW(ends_with),
     .usage = "ends_with(text, suffix)", "Whether the text ends so."},
    {"strcmp", NULL, 2, 2, {TYPE_STRING}, TYPE_TINYINT, BY_ROW(compare),
     .usage = "strcmp(a, b)", "-1, 0 or 1, as a sorts before, with or after b."},
    {"replace", NULL, 3, 3, {TYPE_STRING}, TYPE_STRING, .eval = eval_replace,
     .usage = "replace(text, old, new)", "With every old replaced."},
    {"substring_index", NULL, 3, 3, {TYPE_STRING, TYPE_STRING, TYPE_BIGINT}, TYPE_STRING,
     BY_ROW(substring_index),
     .usage = "substring_index(text, delimiter, n)",
     "All before the nth delimiter, or for a negative n all after the nth from the end."},
    {"split_part", NULL, 3, 3, {TYPE_STRING, TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS,
     BY_ROW(split_part),
     .usage = "split_part(text, delimiter, n)", "The nth part, or NULL; a negative n counts from the end."},
    {"count_substrings", NULL, 2, 2, {TYPE_STRING}, TYPE_INT, BY_ROW(count_substrings),
     .usage = "count_substrings(text, part)", "How many times part occurs, without overlapping."},
    {"find_in_set", NULL, 2, 2, {TYPE_STRING}, TYPE_INT, BY_ROW(find_in_set),
     .usage = "find_in_set(text, list)", "Its place in a list separated by commas, or 0."},
    {"parse_url", NULL, 2, 3, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(parse_url),
     .usage = "parse_url(url, part[, key])",
     "The PROTOCOL, AUTHORITY, USERINFO, HOST, PORT, FILE, PATH, QUERY or REF, or one key of the QUERY."},
    {"extract_url_parameter", NULL, 2, 2, {TYPE_STRING}, TYPE_STRING, BY_ROW(extract_url_parameter),
     .usage = "extract_url_parameter(url, key)", "The value of a key in the query, or an empty text."},
};
/* clang-format on */

const FunctionFamily search_functions = {"Searching and splitting", functions, COUNT_OF(functions)};
