/* Regular expressions, by PCRE2's JIT. Each thread keeps the last pattern that it compiled. */
#include "sql/base/stripes.h"
#include "sql/functions/scalar/regexp_class.h"
#include "sql/functions/scalar/regexp_literal.h"
#include "sql/functions/scalar/row.h"
#include "sql/kernels/expression_kernels.h"
#include "sql/types/number_text.h"
#include "sql/types/utf8.h"

enum { MATCH_STEPS_MAX = 2000000, GROUPS_MAX = 64, MATCH_MEMORY_KIB = 4096 };

typedef struct {
    pcre2_code *code;
    bool tried, jitted;
    bool is_class; /* the matcher's table finds its matches */
} Compiled;

typedef struct {
    Buffer pattern;
    uint32_t options;
    bool is_constant, pattern_is_ascii;
    Str required; /* a literal in every match, once a constant pattern has compiled; may be empty */
    Compiled ascii, unicode; /* the first is faster, and agrees with the second on ASCII text */
    CharacterClass class;    /* of a constant pattern */

    pcre2_match_data *match;
    PCRE2_SIZE *bounds; /* of the groups of `match` */
    pcre2_match_context *limits;
    pcre2_jit_stack *stack; /* once the default has proved too small */
} Matcher;

static void forget_pattern(Matcher *matcher)
{
    pcre2_code_free(matcher->ascii.code);
    pcre2_code_free(matcher->unicode.code);
    matcher->ascii = matcher->unicode = (Compiled){0};
    matcher->required = (Str){0};
    matcher->class.shape = SHAPE_OTHER;
}

static void release_matcher(void *state)
{
    Matcher *matcher = state;
    if (!matcher)
        return;
    forget_pattern(matcher);
    buffer_free(&matcher->pattern);
    pcre2_match_data_free(matcher->match);
    pcre2_match_context_free(matcher->limits);
    pcre2_jit_stack_free(matcher->stack);
}

static Matcher *matcher_of(Call *call)
{
    if (call->state)
        return call->state;
    Matcher *matcher = call->state = arena_new(call->arena, Matcher);
    matcher->is_constant = call->expr->args.items[1]->kind == EXPR_CONSTANT;
    matcher->match = pcre2_match_data_create(GROUPS_MAX, NULL);
    matcher->bounds = matcher->match ? pcre2_get_ovector_pointer(matcher->match) : NULL;
    matcher->limits = pcre2_match_context_create(NULL);
    if (matcher->limits) {
        pcre2_set_match_limit(matcher->limits, MATCH_STEPS_MAX);
        pcre2_set_heap_limit(matcher->limits, MATCH_MEMORY_KIB);
    }
    return matcher;
}

static void fail_with_code(Row *row, const Matcher *matcher, int code)
{
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    row_fail(row, ERR_REGEXP, "Regular expression '%.*s': %s",
             STR_ARG(utf8_head(buffer_str(&matcher->pattern), 100)), reason);
}

/* A single byte is in too many texts to be worth a search, and an anchored pattern fails sooner. */
static Str selective_literal(Str pattern)
{
    Str literal = regexp_required_literal(pattern);
    return literal.length > 1 && *pattern.data != '^' ? literal : (Str){0};
}

/* Returns PCRE2's error code if it leaves compiled->code absent. */
static int compile(Matcher *matcher, uint32_t options, Compiled *compiled)
{
    int code = PCRE2_ERROR_NOMEMORY;
    PCRE2_SIZE offset;
    compiled->tried = true;
    if (matcher->match && matcher->limits)
        compiled->code =
            pcre2_compile((PCRE2_SPTR)matcher->pattern.data, matcher->pattern.length,
                          matcher->options | options | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    compiled->jitted = compiled->code && pcre2_jit_compile(compiled->code, PCRE2_JIT_COMPLETE) == 0;
    if (compiled->code && matcher->is_constant && !(matcher->options & PCRE2_CASELESS))
        matcher->required = selective_literal(buffer_str(&matcher->pattern));
    return code;
}

static void compile_for_ascii(Matcher *matcher)
{
    compile(matcher, PCRE2_NEVER_UTF, &matcher->ascii);
    if (matcher->is_constant && matcher->ascii.code)
        class_tabulate(&matcher->class, buffer_str(&matcher->pattern), matcher->ascii.code, matcher->match);
    matcher->ascii.is_class = matcher->class.shape == SHAPE_ONE || matcher->class.shape == SHAPE_RUN;
}

/* MySQL's match type: c and i for case, m for many lines, n for a dot that takes line ends. */
static uint32_t options_of(Row *row, Str letters)
{
    uint32_t options = 0;
    for (size_t i = 0; i < letters.length; i++) {
        char letter = letters.data[i];
        if (!memchr("cimnu", letter, 5))
            row_fail(row, ERR_ARGUMENT, "A regular expression's match type is made of c, i, m, n and u");
        options &= letter == 'c' ? ~PCRE2_CASELESS : UINT32_MAX;
        options |= letter == 'i'   ? PCRE2_CASELESS
                   : letter == 'm' ? PCRE2_MULTILINE
                   : letter == 'n' ? PCRE2_DOTALL
                                   : 0;
    }
    return options;
}

static void use_pattern(Row *row, Matcher *matcher, Str pattern, uint32_t options)
{
    if (matcher->pattern.data && matcher->options == options &&
        (matcher->is_constant || str_equal(buffer_str(&matcher->pattern), pattern)))
        return;
    if (pattern.length > PATTERN_BYTES_MAX) {
        row_fail(row, ERR_REGEXP, "A regular expression may have at most %d bytes", PATTERN_BYTES_MAX);
        return;
    }
    forget_pattern(matcher);
    matcher->pattern.length = 0;
    buffer_reserve(&matcher->pattern, pattern.length);
    buffer_append_str(&matcher->pattern, pattern);
    matcher->options = options;
    matcher->pattern_is_ascii = utf8_is_ascii(pattern);
}

/* The matches of one row's pattern in its text, from left to right. */
typedef struct {
    Row *row;
    Matcher *matcher;
    const Compiled *compiled; /* absent once there are no more */
    Str text;
    size_t next;
    const PCRE2_SIZE *bounds;
    size_t groups;
} Search;

/* One search through the whole batch rules most texts out, sooner than PCRE2 could. */
static ALWAYS_INLINE bool may_match(Row *row, const Matcher *matcher)
{
    Call *call = row->call;
    if (matcher->required.length == 0)
        return true;
    if (!row->prepared) {
        row->prepared = arena_alloc(call->scratch, call->rows);
        expression_kernels()->contains(call->args[0].values, matcher->required, row->prepared, call->rows);
    }
    return ((const uint8_t *)row->prepared)[row->index];
}

/* Absent if the row has failed. */
static ALWAYS_INLINE const Compiled *compiled_for(Row *row, Matcher *matcher, Str text)
{
    bool ascii = matcher->pattern_is_ascii && utf8_is_ascii(text);
    if (!matcher->ascii.tried && (ascii || (matcher->pattern_is_ascii && matcher->is_constant)))
        compile_for_ascii(matcher);
    Compiled *compiled = ascii && matcher->ascii.code ? &matcher->ascii : &matcher->unicode;
    int code =
        compiled->code ? 0 : compile(matcher, PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, compiled);
    if (!compiled->code) {
        fail_with_code(row, matcher, code);
        return NULL;
    }
    bool table_serves = !ascii && matcher->ascii.is_class &&
                        class_has_only_ascii_of(&matcher->class, text, compiled->code, matcher->match);
    return table_serves ? &matcher->ascii : compiled;
}

/* Arguments 0 and 1 are the text and the pattern. The others named here may be absent. */
static ALWAYS_INLINE Search search_start(Row *row, size_t position_arg, size_t type_arg)
{
    Matcher *matcher = matcher_of(row->call);
    Search search = {.row = row, .matcher = matcher, .text = text_arg(row, 0)};
    use_pattern(row, matcher, text_arg(row, 1),
                type_arg < arg_count(row) ? options_of(row, text_arg(row, type_arg)) : 0);
    int64_t position = integer_arg_or(row, position_arg, 1);
    if (position < 1)
        row_fail(row, ERR_ARGUMENT, "A regular expression's search starts at position 1 or later");
    if (row->status != OK || !may_match(row, matcher))
        return search;
    search.next = position > 1 ? utf8_skip(search.text, (size_t)position - 1) : 0;
    search.compiled = compiled_for(row, matcher, search.text);
    return search;
}

/* Answers as pcre2_match does. */
static ALWAYS_INLINE int match_class(const Search *search)
{
    const bool *members = search->matcher->class.members;
    const uint8_t *text = (const uint8_t *)search->text.data;
    size_t start = search->next, length = search->text.length;
    while (start < length && !members[text[start]])
        start++;
    if (start == length)
        return PCRE2_ERROR_NOMATCH;
    size_t end = start + 1;
    while (search->matcher->class.shape == SHAPE_RUN && end < length && members[text[end]])
        end++;
    search->matcher->bounds[0] = start;
    search->matcher->bounds[1] = end;
    return 1;
}

static ALWAYS_INLINE int match_once(const Search *search)
{
    if (search->compiled->is_class)
        return match_class(search);
    return (search->compiled->jitted ? pcre2_jit_match : pcre2_match)(
        search->compiled->code, (PCRE2_SPTR)search->text.data, search->text.length, search->next, 0,
        search->matcher->match, search->matcher->limits);
}

static ALWAYS_INLINE bool search_next(Search *search)
{
    Matcher *matcher = search->matcher;
    if (!search->compiled || search->row->status != OK || search->next > search->text.length)
        return false;
    if ((search->row->status = interrupt_check(search->row->err)) != OK)
        return false;
    int result = match_once(search);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT && !matcher->stack) {
        matcher->stack = pcre2_jit_stack_create(64 * KIB, MATCH_MEMORY_KIB * KIB, NULL);
        pcre2_jit_stack_assign(matcher->limits, NULL, matcher->stack);
        result = match_once(search);
    }
    if (result < 0) {
        if (result != PCRE2_ERROR_NOMATCH)
            fail_with_code(search->row, matcher, result);
        return false;
    }
    search->groups = result == 0 ? GROUPS_MAX : (size_t)result;
    search->bounds = matcher->bounds;
    size_t end = search->next = search->bounds[1];
    if (search->bounds[0] == end) /* an empty match must not be found again */
        search->next += MAX(utf8_skip(str_from(search->text, end), 1), (size_t)1);
    return true;
}

static ALWAYS_INLINE bool search_nth(Search *search, int64_t occurrence)
{
    for (int64_t found = 0; search_next(search);)
        if (++found >= occurrence)
            return true;
    return false;
}

/* Has no data if the group took no part in the match. */
static inline Str search_group(const Search *search, size_t group)
{
    if (group >= search->groups || search->bounds[2 * group] == PCRE2_UNSET)
        return (Str){0};
    return str_slice(search->text, search->bounds[2 * group], search->bounds[2 * group + 1]);
}

#define NO_ARG SIZE_MAX

static void regexp(Row *row)
{
    const CharacterClass *class = &matcher_of(row->call)->class;
    bool matches;
    if (class->shape != SHAPE_WHOLE || arg_count(row) > 2 ||
        !class_judge_whole(class, text_arg(row, 0), &matches)) {
        Search search = search_start(row, NO_ARG, 2);
        matches = search_next(&search);
    }
    give_integer(row, matches);
}

static void regexp_count(Row *row)
{
    Search search = search_start(row, NO_ARG, NO_ARG);
    int64_t count = 0;
    while (search_next(&search))
        count++;
    give_integer(row, count);
}

static void regexp_instr(Row *row)
{
    Search search = search_start(row, 2, 5);
    if (!search_nth(&search, integer_arg_or(row, 3, 1)))
        return;
    size_t at = search.bounds[integer_arg_or(row, 4, 0) != 0];
    give_integer(row, 1 + (int64_t)utf8_length(str_slice(search.text, 0, at)));
}

static void regexp_substr(Row *row)
{
    Search search = search_start(row, 2, 4);
    if (search_nth(&search, integer_arg_or(row, 3, 1)))
        give_text(row, search_group(&search, 0));
    else
        give_null(row);
}

static void regexp_extract(Row *row)
{
    Search search = search_start(row, NO_ARG, NO_ARG);
    Str group = search_next(&search) ? search_group(&search, (size_t)integer_arg_or(row, 2, 0)) : (Str){0};
    if (group.data)
        give_text(row, group);
    else if (row->call->expr->function->flags & FN_MAKES_NULLS)
        give_null(row);
}

/* Both \1 (Doris) and $1 (MySQL) name a group. A backslash makes any other character plain. */
static inline void put_replacement(Row *row, const Search *search, Str replacement)
{
    for (size_t i = 0; i < replacement.length; i++) {
        char byte = replacement.data[i];
        bool has_next = i + 1 < replacement.length;
        if ((byte == '\\' || byte == '$') && has_next && is_digit(replacement.data[i + 1]))
            put_text(row, search_group(search, (size_t)(replacement.data[++i] - '0')));
        else
            put_byte(row, replacement.data[i += byte == '\\' && has_next]);
    }
}

/* The members of a class come and go too often to predict, so this has no branch on them. False, with nothing
 * done, unless the replacement is plain text of up to a word. */
static bool replace_class(Row *row, const Search *search, Str replacement)
{
    enum { SPARE_BYTES_MAX = 4096 }; /* of room for the worst case, which may go unused */
    uint64_t word = load_up_to_word(replacement.data, replacement.length);
    size_t room = search->text.length * MAX(replacement.length, 1);
    if (replacement.length > WORD || word_matches(word, '\\') | word_matches(word, '$') || search->next > 0 ||
        room - search->text.length > SPARE_BYTES_MAX || !row_reserve(row, room))
        return false;
    const bool *members = search->matcher->class.members;
    const uint8_t *text = (const uint8_t *)search->text.data;
    uint64_t repeats = -(uint64_t)(search->matcher->class.shape == SHAPE_RUN), in_match = 0;
    char *out = row->at;
    for (size_t i = 0, length = search->text.length; i < length; i++) {
        uint64_t member = -(uint64_t)members[text[i]];
        store_word(out, (word & member) | (text[i] & ~member));
        out += (replacement.length & member & ~in_match) + (1 & ~member);
        in_match = member & repeats;
    }
    row->at = out;
    return true;
}

/* The variant is the occurrence to replace when none is given; 0 means all. */
static void regexp_replace(Row *row)
{
    Search search = search_start(row, 3, 5);
    int64_t occurrence = integer_arg_or(row, 4, row_variant(row));
    Str replacement = text_arg(row, 2);
    if (occurrence == 0 && search.compiled && search.compiled->is_class &&
        replace_class(row, &search, replacement))
        return;
    if (!search_nth(&search, occurrence)) {
        give_text(row, search.text);
        return;
    }
    Str text = padded_copy(row, search.text);
    for (size_t copied = 0; row->status == OK;) {
        put_padded(row, str_slice(text, copied, search.bounds[0]));
        put_replacement(row, &search, replacement);
        copied = search.bounds[1];
        if (occurrence != 0 || !search_next(&search)) {
            put_padded(row, str_from(text, copied));
            return;
        }
    }
}

#define WITH_MATCHER(function) BY_ROW(function), .release = release_matcher

/* clang-format off */
static const Function functions[] = {
    {"regexp", "rlike regexp_like", 2, 3, {TYPE_STRING}, TYPE_BOOLEAN, WITH_MATCHER(regexp), .resolve = resolve_regexp,
     .usage = "regexp(text, pattern[, type])",
     "Whether the PCRE2 pattern matches anywhere. The type may hold i (ignore case), m (many lines) and n "
     "(a dot matches line ends)."},
    {"regexp_count", NULL, 2, 2, {TYPE_STRING}, TYPE_INT, WITH_MATCHER(regexp_count),
     .usage = "regexp_count(text, pattern)", "The number of matches."},
    {"regexp_instr", NULL, 2, 6,
     {TYPE_STRING, TYPE_STRING, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_STRING},
     TYPE_INT, WITH_MATCHER(regexp_instr),
     .usage = "regexp_instr(text, pattern[, start[, n[, after[, type]]]])",
     "The position of the nth match, or of what follows it; else 0."},
    {"regexp_substr", NULL, 2, 5,
     {TYPE_STRING, TYPE_STRING, TYPE_BIGINT, TYPE_BIGINT, TYPE_STRING},
     TYPE_STRING, FN_MAKES_NULLS, WITH_MATCHER(regexp_substr),
     .usage = "regexp_substr(text, pattern[, start[, n[, type]]])", "The nth match, or NULL."},
    {"regexp_extract", NULL, 2, 3, {TYPE_STRING, TYPE_STRING, TYPE_BIGINT}, TYPE_STRING,
     WITH_MATCHER(regexp_extract),
     .usage = "regexp_extract(text, pattern[, group])", "A group of the first match, or an empty text."},
    {"regexp_extract_or_null", NULL, 2, 3, {TYPE_STRING, TYPE_STRING, TYPE_BIGINT}, TYPE_STRING,
     FN_MAKES_NULLS, WITH_MATCHER(regexp_extract),
     .usage = "regexp_extract_or_null(text, pattern[, group])", "A group of the first match, or NULL."},
    {"regexp_replace", NULL, 3, 6,
     {TYPE_STRING, TYPE_STRING, TYPE_STRING, TYPE_BIGINT, TYPE_BIGINT, TYPE_STRING},
     TYPE_STRING, WITH_MATCHER(regexp_replace),
     .usage = "regexp_replace(text, pattern, new[, start[, n[, type]]])",
     "With every match, or the nth, replaced. In new, `\\1` or `$1` is the first group."},
    {"regexp_replace_one", NULL, 3, 3, {TYPE_STRING}, TYPE_STRING, WITH_MATCHER(regexp_replace), .variant = 1,
     .usage = "regexp_replace_one(text, pattern, new)", "With the first match replaced."},
};
/* clang-format on */

const FunctionFamily regexp_functions = {"Regular expressions", functions, COUNT_OF(functions)};
