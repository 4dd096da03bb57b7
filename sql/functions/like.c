/* LIKE. A pattern is cut at each % into pieces. The first must match at the start and the last at the
 * end; those between take their earliest match, which never needs undoing. */
#include "sql/functions/like.h"
#include "sql/base/interrupt.h"
#include "sql/functions/function.h"
#include "sql/types/utf8.h"
#include "sql/vector/compute.h"

/* `skips` characters of any kind, then a literal. */
typedef struct {
    size_t skips;
    Str literal;
} Part;

typedef struct {
    Part *parts, *end; /* never empty */
} Piece;

typedef struct {
    Piece *first, *last; /* one more than there are % signs */
} Pattern;

#define NO_MATCH SIZE_MAX

/* Most texts differ at once, where a call would cost more. */
static ALWAYS_INLINE bool has_at(Str text, size_t at, Str literal)
{
    if (literal.length > text.length - at)
        return false;
    return literal.length == 0 ||
           (text.data[at] == *literal.data && memcmp(text.data + at, literal.data, literal.length) == 0);
}

static Pattern compile(Str source, Str escape, Arena *arena)
{
    size_t most = 1;
    for (size_t at = 0; at < source.length; at++)
        most += source.data[at] == '%' || source.data[at] == '_';
    Piece *first = arena_alloc(arena, most * (sizeof(Piece) + sizeof(Part)) + source.length), *piece = first;
    Part *part = piece->parts = (Part *)(first + most);
    char *literals = (char *)(part + most);
    *part = (Part){.literal.data = literals};
    for (size_t at = 0; at < source.length; at++) {
        bool escaped = escape.length > 0 && at + escape.length < source.length && has_at(source, at, escape);
        at += escaped ? escape.length : 0;
        char byte = source.data[at];
        if (escaped || (byte != '%' && byte != '_')) {
            *literals++ = byte;
            part->literal.length++;
            continue;
        }
        if (byte == '%' || part->literal.length > 0)
            *++part = (Part){.literal.data = literals};
        part->skips += byte == '_';
        if (byte == '%') {
            piece->end = part;
            (++piece)->parts = part;
        }
    }
    piece->end = part + 1;
    return (Pattern){first, piece};
}

static size_t skip_characters(Str text, size_t at, size_t count)
{
    for (; count > 0; count--) {
        if (at == text.length)
            return NO_MATCH;
        while (++at < text.length && utf8_is_continuation(text.data[at]))
            continue;
    }
    return at;
}

/* Where the parts from `first` on end, if they match at `at`. */
static ALWAYS_INLINE size_t match_at(const Piece *piece, size_t first, Str text, size_t at)
{
    for (const Part *part = piece->parts + first; part < piece->end; part++) {
        at = skip_characters(text, at, part->skips);
        if (at == NO_MATCH || !has_at(text, at, part->literal))
            return NO_MATCH;
        at += part->literal.length;
    }
    return at;
}

/* Where the piece's earliest match from `at` on ends. */
static size_t match_anywhere(const Piece *piece, Str text, size_t at)
{
    Part head = piece->parts[0];
    at = skip_characters(text, at, head.skips);
    while (at != NO_MATCH && head.literal.length > 0) {
        const char *found = expression_kernels()->find(str_slice(text, at, text.length), head.literal);
        if (!found)
            return NO_MATCH;
        at = (size_t)(found - text.data);
        size_t end = match_at(piece, 1, text, at + head.literal.length);
        if (end != NO_MATCH)
            return end;
        at++;
    }
    return at;
}

static bool match_end(const Piece *piece, Str text)
{
    size_t start = text.length;
    for (const Part *part = piece->end; part-- > piece->parts;) {
        if (part->literal.length > start)
            return false;
        start -= part->literal.length;
        start = part->skips ? utf8_skip_back(str_slice(text, 0, start), part->skips) : start;
    }
    return match_at(piece, 0, text, start) == text.length;
}

static bool matches(const Pattern *pattern, Str text)
{
    const Piece *piece = pattern->first, *last = pattern->last;
    size_t at = match_at(piece, 0, text, 0);
    if (piece == last)
        return at == text.length;
    while (at != NO_MATCH && ++piece < last)
        at = match_anywhere(piece, text, at);
    return at != NO_MATCH && match_end(last, str_slice(text, at, text.length));
}

/* The longest literal: a text without it cannot match, and one search rules most texts out. */
static Str required_literal(const Pattern *pattern)
{
    Str longest = {0};
    for (const Part *part = pattern->first->end; part < pattern->last->parts; part++)
        longest = part->literal.length > longest.length ? part->literal : longest;
    return longest;
}

static bool is_empty(Part part)
{
    return part.skips == 0 && part.literal.length == 0;
}

/* Whether it is %literal%. */
static bool is_one_search(const Pattern *pattern)
{
    const Part *parts = pattern->first->parts;
    return pattern->last == pattern->first + 2 && pattern->last->end == parts + 3 && is_empty(parts[0]) &&
           parts[1].skips == 0 && is_empty(parts[2]);
}

/* Rules out texts by the prefix in their views, which reads none of their bytes. */
static void check_prefixes(const Text *texts, Part first, uint8_t *possible, size_t rows)
{
    size_t size = first.skips == 0 ? MIN(first.literal.length, TEXT_PREFIX) : 0;
    uint64_t wanted = text_of(first.literal.data, size).head >> 32, mask = (UINT64_C(1) << 8 * size) - 1;
    for (size_t row = 0; size > 0 && row < rows; row++)
        possible[row] &= (texts[row].head >> 32 & mask) == wanted;
}

static Status compile_row(const Call *call, size_t row, Arena *arena, Pattern *out, Error *err)
{
    Str escape = call->expr->args.count > 2 ? text_str(vector_text(&call->args[2], row)) : STR("\\");
    if (escape.length > 1 && utf8_length(escape) > 1)
        return fail(err, ERR_ARGUMENT, "Incorrect arguments to ESCAPE: it takes one character");
    *out = compile(text_str(vector_text(&call->args[1], row)), escape, arena);
    return OK;
}

static Status like_constant(Call *call, Error *err)
{
    Pattern *pattern = call->state;
    if (!pattern) {
        pattern = arena_new(call->arena, Pattern);
        TRY(compile_row(call, 0, call->arena, pattern, err));
        call->state = pattern;
    }

    const Text *texts = call->args[0].values;
    uint8_t *possible = mask_filled(true, call->rows, call->scratch);
    Str required = required_literal(pattern);
    if (required.length > 0)
        expression_kernels()->contains(texts, required, possible, call->rows);
    check_prefixes(texts, *pattern->first->parts, possible, call->rows);
    bool decided = is_one_search(pattern);
    Selection candidates = mask_select(possible, call->rows, call->scratch);
    for (const uint16_t *row = candidates.rows; row < candidates.rows + candidates.count; row++) {
        TRY(interrupt_check(err));
        ((int64_t *)call->values)[*row] = decided || matches(pattern, text_str(&texts[*row]));
    }
    return OK;
}

static bool have_same_pattern(const Call *call, size_t row, size_t other)
{
    for (size_t i = 1; i < call->expr->args.count; i++)
        if (!text_equal(vector_text(&call->args[i], row), vector_text(&call->args[i], other)))
            return false;
    return true;
}

static Status like(Call *call, Error *err)
{
    Exprs args = call->expr->args;
    if (args.items[1]->kind == EXPR_CONSTANT && args.items[args.count - 1]->kind == EXPR_CONSTANT)
        return like_constant(call, err);
    /* A join repeats each pattern for many rows. */
    ArenaMark mark = arena_mark(call->scratch);
    Pattern pattern = {0};
    for (size_t row = 0, compiled = 0; row < call->rows; row++) {
        if (call->nulls[row])
            continue;
        TRY(interrupt_check(err));
        if (!pattern.first || !have_same_pattern(call, row, compiled)) {
            arena_rewind(call->scratch, mark);
            TRY(compile_row(call, compiled = row, call->scratch, &pattern, err));
        }
        ((int64_t *)call->values)[row] = matches(&pattern, text_str(vector_text(&call->args[0], row)));
    }
    return OK;
}

bool like_matches(Str text, Str pattern, Arena *scratch)
{
    ArenaMark mark = arena_mark(scratch);
    Pattern compiled = compile(pattern, STR("\\"), scratch);
    bool found = matches(&compiled, text);
    arena_rewind(scratch, mark);
    return found;
}

static const Function functions[] = {
    {"like", .min_args = 2, .max_args = 3, .params = {TYPE_STRING}, .result = TYPE_BOOLEAN, .eval = like,
     .usage = "text LIKE pattern [ESCAPE c]",
     .summary = "Whether it matches, with `%` for any run of characters and `_` for one. Case matters."},
};

const FunctionFamily like_functions = {"Patterns", functions, COUNT_OF(functions)};
