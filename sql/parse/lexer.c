#include "sql/parse/lexer.h"

#include <stdlib.h>
#include <strings.h>

/* Versioned comments up to this are read as SQL. Later ones hold syntax for a MySQL that we are not. */
enum { VERSIONED_COMMENT_MAX = 80099, VERSION_DIGITS = 5 };

/* Only the words that the grammar could not tell from a name. Sorted. */
static const char *const reserved_words[] = {
    "all",         "and",     "as",     "asc",    "between",       "binary",    "by",
    "case",        "collate", "create", "cross",  "default",       "desc",      "distinct",
    "distinctrow", "div",     "else",   "except", "exists",        "false",     "for",
    "from",        "group",   "having", "in",     "inner",         "intersect", "interval",
    "into",        "is",      "join",   "left",   "like",          "limit",     "natural",
    "not",         "null",    "on",     "or",     "order",         "outer",     "regexp",
    "right",       "rlike",   "select", "set",    "straight_join", "table",     "then",
    "true",        "union",   "using",  "values", "when",          "where",     "with",
    "xor",
};

/* Longer ones first. Any other character is a symbol by itself. */
static const char *const long_symbols[] = {"<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>",
                                           "||",  "&&",  ":=", "->", "@@", "==", "$$"};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' ||
           (uint8_t)c >= 0x80;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static char ahead(const Lexer *lexer, size_t distance)
{
    return (size_t)(lexer->end - lexer->next) > distance ? lexer->next[distance] : '\0';
}

static void skip_while(Lexer *lexer, bool (*wanted)(char))
{
    while (lexer->next < lexer->end && wanted(*lexer->next))
        lexer->next++;
}

static bool skip_past(Lexer *lexer, Str text)
{
    const char *found = memmem(lexer->next, (size_t)(lexer->end - lexer->next), text.data, text.length);
    lexer->next = found ? found + text.length : lexer->end;
    return found;
}

static bool skip_block_comment(Lexer *lexer)
{
    lexer->next += 2;
    if (ahead(lexer, 0) != '!')
        return skip_past(lexer, STR("*/"));
    lexer->next++;
    unsigned version = 0, digits = 0;
    while (digits <= VERSION_DIGITS && is_digit(ahead(lexer, digits)))
        version = version * 10 + (unsigned)(ahead(lexer, digits++) - '0');
    if (digits >= VERSION_DIGITS) {
        if (version > VERSIONED_COMMENT_MAX)
            return skip_past(lexer, STR("*/"));
        lexer->next += digits;
    }
    lexer->in_versioned_comment = true;
    return true;
}

/* Returns the start of a comment that never ends, or NULL. */
static const char *skip_blanks(Lexer *lexer)
{
    for (;;) {
        skip_while(lexer, is_space);
        const char *start = lexer->next;
        char first = ahead(lexer, 0);
        if (first == '#' || (first == '-' && ahead(lexer, 1) == '-' && (uint8_t)ahead(lexer, 2) <= ' ')) {
            skip_past(lexer, STR("\n"));
        } else if (first == '/' && ahead(lexer, 1) == '*') {
            if (!skip_block_comment(lexer))
                return start;
        } else if (first == '*' && ahead(lexer, 1) == '/' && lexer->in_versioned_comment) {
            lexer->next += 2;
            lexer->in_versioned_comment = false;
        } else {
            return NULL;
        }
    }
}

static TokenKind lex_quoted(Lexer *lexer, TokenKind kind, bool *escaped)
{
    char quote = *lexer->next;
    bool backslashes = kind == TOKEN_STRING && !lexer->mode.no_backslash_escapes;
    for (const char *at = lexer->next + 1; at < lexer->end; at++) {
        if (*at != quote && !(*at == '\\' && backslashes))
            continue;
        bool more = at + 1 < lexer->end;
        if (*at == quote && !(more && at[1] == quote)) {
            lexer->next = at + 1;
            return kind;
        }
        *escaped = true;
        at += more;
    }
    lexer->next = lexer->end;
    return TOKEN_UNTERMINATED;
}

static TokenKind lex_word(Lexer *lexer)
{
    const char *start = lexer->next;
    skip_while(lexer, is_word_character);
    if (lexer->next - start < 3 || start[0] != '0' || (start[1] != 'x' && start[1] != 'b'))
        return TOKEN_WORD;
    const char *digits = start[1] == 'x' ? "0123456789abcdefABCDEF" : "01";
    for (const char *at = start + 2; at < lexer->next; at++)
        if (!strchr(digits, *at))
            return TOKEN_WORD;
    return start[1] == 'x' ? TOKEN_HEX : TOKEN_BITS;
}

static TokenKind lex_number(Lexer *lexer)
{
    const char *start = lexer->next;
    TokenKind kind = TOKEN_INTEGER;
    skip_while(lexer, is_digit);
    if (ahead(lexer, 0) == '.') {
        kind = TOKEN_DECIMAL;
        lexer->next++;
        skip_while(lexer, is_digit);
    }
    size_t sign = ahead(lexer, 1) == '-' || ahead(lexer, 1) == '+';
    if ((ahead(lexer, 0) | 0x20) == 'e' && is_digit(ahead(lexer, 1 + sign))) {
        kind = TOKEN_REAL;
        lexer->next += 1 + sign;
        skip_while(lexer, is_digit);
    }
    if (kind != TOKEN_INTEGER || !is_word_character(ahead(lexer, 0)))
        return kind;
    lexer->next = start; /* a name may start with digits */
    return lex_word(lexer);
}

static TokenKind lex_symbol(Lexer *lexer)
{
    size_t length = 1;
    char first = *lexer->next;
    for (size_t i = 0; i < COUNT_OF(long_symbols) && first != ',' && length == 1; i++) {
        const char *symbol = long_symbols[i];
        if (symbol[0] == first && symbol[1] == ahead(lexer, 1) &&
            (!symbol[2] || symbol[2] == ahead(lexer, 2)))
            length = strlen(symbol);
    }
    lexer->next += length;
    if (first == '.')
        lexer->dot_end = lexer->next;
    return TOKEN_SYMBOL;
}

static TokenKind lex_token(Lexer *lexer, bool *escaped)
{
    char first = *lexer->next, second = ahead(lexer, 1);
    if (is_digit(first))
        return lexer->next == lexer->dot_end ? lex_word(lexer) : lex_number(lexer);
    if (first == '.' && is_digit(second) && lexer->next != lexer->name_end)
        return lex_number(lexer);
    if (first == '`' || (first == '"' && lexer->mode.ansi_quotes))
        return lex_quoted(lexer, TOKEN_QUOTED_NAME, escaped);
    if (first == '\'' || first == '"')
        return lex_quoted(lexer, TOKEN_STRING, escaped);
    if (second == '\'' && ((first | 0x20) == 'x' || (first | 0x20) == 'b')) {
        lexer->next++;
        return lex_quoted(lexer, (first | 0x20) == 'x' ? TOKEN_HEX : TOKEN_BITS, escaped);
    }
    if (is_word_character(first) && !(first == '$' && second == '$'))
        return lex_word(lexer);
    return lex_symbol(lexer);
}

Lexer lexer_make(Str text, SqlMode mode)
{
    const char *start = text.data ? text.data : "";
    return (Lexer){.next = start, .end = start + text.length, .mode = mode};
}

Token lexer_next(Lexer *lexer)
{
    Token token = {.kind = TOKEN_UNTERMINATED};
    const char *start = skip_blanks(lexer);
    if (!start) {
        start = lexer->next;
        token.kind = start == lexer->end ? TOKEN_END : lex_token(lexer, &token.escaped);
    }
    token.text = (Str){start, (size_t)(lexer->next - start)};
    if (token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME)
        lexer->name_end = lexer->next;
    return token;
}

static char unescape(char letter)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\032";
    const char *found = memchr(letters, letter, sizeof letters - 1);
    return found ? meanings[found - letters] : letter;
}

Str token_value(Token token, SqlMode mode, Arena *arena)
{
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_QUOTED_NAME)
        return token.text;
    Str inside = str_slice(token.text, 1, token.text.length - 1);
    if (!token.escaped)
        return inside;
    bool backslashes = token.kind == TOKEN_STRING && !mode.no_backslash_escapes;
    char *value = arena_alloc(arena, inside.length);
    size_t length = 0;
    for (size_t i = 0; i < inside.length; i++) {
        char c = inside.data[i];
        if (c == token.text.data[0])
            i++;
        /* \% and \_ keep their backslash, for LIKE. */
        else if (c == '\\' && backslashes && inside.data[i + 1] != '%' && inside.data[i + 1] != '_')
            c = unescape(inside.data[++i]);
        value[length++] = c;
    }
    return (Str){value, length};
}

static bool is_semicolon(Token token)
{
    return token.kind == TOKEN_SYMBOL && token.text.data[0] == ';';
}

bool sql_next_statement(Str *rest, SqlMode mode, Str *statement)
{
    Lexer lexer = lexer_make(*rest, mode);
    const char *start;
    Token token;
    do {
        start = lexer.next;
        token = lexer_next(&lexer);
    } while (is_semicolon(token));
    bool found = token.kind != TOKEN_END;

    /* A long INSERT seldom holds a semicolon, and then need not be read twice. */
    if (!memchr(lexer.next, ';', (size_t)(lexer.end - lexer.next)))
        lexer.next = lexer.end;
    while (token.kind != TOKEN_END && !is_semicolon(token))
        token = lexer_next(&lexer);
    *statement = str_trim((Str){start, (size_t)(token.text.data - start)});
    *rest = (Str){lexer.next, (size_t)(lexer.end - lexer.next)};
    return found;
}

static int compare_word(const void *key, const void *entry)
{
    const Str *word = key;
    const char *reserved = *(const char *const *)entry;
    int order = strncasecmp(word->data, reserved, word->length);
    return order ? order : -(strlen(reserved) > word->length);
}

bool sql_is_reserved(Str word)
{
    return word.length > 0 &&
           bsearch(&word, reserved_words, COUNT_OF(reserved_words), sizeof *reserved_words, compare_word);
}
