#include "sql/functions/scalar/regexp_literal.h"
#include "sql/base/str_search.h"
#include "sql/types/scanner.h"
#include "sql/types/utf8.h"
#include <ctype.h>

/* After a backslash. False for those that take arguments, or quote what follows. */
static bool scan_escape(Scanner *in)
{
    if (scan_is_done(in) || !ispunct((uint8_t)*in->at))
        return scan_one_of(in, "dDsSwWbBnrt");
    in->at++;
    return true;
}

/* After its bracket. The first member may be a closing one. */
static bool scan_class(Scanner *in)
{
    scan_one_of(in, "^");
    scan_one_of(in, "]");
    while (!scan_is_done(in)) {
        char byte = *in->at++;
        if (byte == ']')
            return true;
        if (byte == '[' || (byte == '\\' && !scan_escape(in)))
            return false;
    }
    return false;
}

/* After one of the characters that are not literal, and whatever belongs to it. */
static bool scan_special(Scanner *in, char special, size_t *depth)
{
    switch (special) {
    case '\\':
        return scan_escape(in);
    case '[':
        return scan_class(in);
    case '(':
        ++*depth;
        return scan_word(in, "?:") || !scan_one_of(in, "?*");
    case ')':
        --*depth;
        return true;
    case '{':
        while (scan_one_of(in, "0123456789,"))
            continue;
        return scan_one_of(in, "}");
    default:
        return special != '|' || *depth > 0;
    }
}

Str regexp_required_literal(Str pattern)
{
    static const char specials[] = "*+?{\\[()|.^$";
    enum { QUANTIFIERS = 4 }; /* which come first */
    Str longest = {0};
    size_t depth = 0;
    for (Scanner in = scanner_of(pattern); !scan_is_done(&in);) {
        Str run = {in.at, 0};
        const char *special = NULL;
        while (!scan_is_done(&in) && !(special = memchr(specials, *in.at++, sizeof specials - 1)))
            run.length++;
        if (special && special < specials + QUANTIFIERS)
            run.length = utf8_skip_back(run, 1);
        if (depth == 0 && run.length > longest.length)
            longest = run;
        if (special && !scan_special(&in, *special, &depth))
            return (Str){0};
    }
    return longest;
}

/* Whether there is a match does not depend on a .* at either end. */
static Str without_margins(Str pattern)
{
    Str literal = regexp_required_literal(pattern), margin = STR(".*");
    if (literal.length == 0) /* which is also so for any syntax that could give them another meaning */
        return pattern;
    if (str_ends_with(pattern, margin) && pattern.data[pattern.length - margin.length - 1] != '\\')
        pattern.length -= margin.length;
    if (str_starts_with(pattern, margin) && !memchr("*+?{", pattern.data[margin.length], 4))
        pattern = str_from(pattern, margin.length);
    return pattern;
}

static bool is_plain_in_like(Str pattern)
{
    return pattern.length > 0 && pattern.length <= PATTERN_BYTES_MAX &&
           regexp_required_literal(pattern).length == pattern.length &&
           utf8_valid_prefix(pattern) == pattern.length && !str_contains(pattern, STR("%")) &&
           !str_contains(pattern, STR("_")) && !str_contains(pattern, STR("\0"));
}

Status resolve_regexp(Expr *call, Arena *arena, Error *err)
{
    Value value;
    if (call->args.count > 2 || !constant_argument(call->args.items[1], arena, &value))
        return OK;
    Str pattern = without_margins(value.text);
    bool is_literal = is_plain_in_like(pattern);
    value.text = is_literal ? str_format(arena, "%%%.*s%%", STR_ARG(pattern)) : pattern;
    call->args.items[1] = expr_constant(arena, type_of(TYPE_STRING), value);
    return is_literal ? become_call(call, "like", call->args, arena, err) : OK;
}
