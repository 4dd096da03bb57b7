/* The cursor, and the small phrases that many statements share. */
#include "sql/base/buffer.h"
#include "sql/parse/grammar.h"
#include "sql/parse/secrets.h"
#include "sql/types/utf8.h"

#include <stdarg.h>
#include <stdio.h>

enum { NEARBY_CHARACTERS = 60 };

static void advance(ParserMark *at)
{
    at->taken_end = at->token.text.data + at->token.text.length;
    at->token = lexer_next(&at->lexer);
}

Parser parser_make(Str text, SqlMode mode, Arena *arena, Error *err)
{
    Parser parser = {.arena = arena, .err = err, .at.lexer = lexer_make(text, mode)};
    parser.text = (Str){parser.at.lexer.next, text.length};
    parser.at.token.text.data = parser.text.data;
    advance(&parser.at);
    if (text.length > SQL_STATEMENT_BYTES_MAX)
        parser_fail(&parser, ERR_PACKET_TOO_LARGE, "A statement may be at most %d MB long",
                    SQL_STATEMENT_BYTES_MAX >> 20);
    return parser;
}

Status parser_finish(Parser *parser)
{
    parser_accept(parser, ";");
    if (parser_token_kind(parser) != TOKEN_END)
        parser_expected(parser, "the end of the statement");
    return parser->status;
}

void parser_fail(Parser *parser, Status status, const char *format, ...)
{
    if (parser->status != OK)
        return;
    char message[sizeof parser->err->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    parser->status = fail(parser->err, status, "%s", message);
    parser->at.lexer.next = parser->at.lexer.end;
    parser->at.token = lexer_next(&parser->at.lexer);
}

void parser_unsupported(Parser *parser, const char *feature)
{
    parser_fail(parser, ERR_UNSUPPORTED, "%s is not supported", feature);
}

void parser_expected(Parser *parser, const char *what)
{
    if (parser->status != OK)
        return;
    const char *at = parser->at.token.text.data;
    size_t line = 1, column = 1;
    for (const char *c = parser->text.data; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + !utf8_is_continuation(*c);
    }
    Str nearby = utf8_head((Str){at, (size_t)(parser->at.lexer.end - at)}, NEARBY_CHARACTERS);
    if (sql_may_hold_keys(parser->text))
        nearby = STR("...");
    if (parser_token_kind(parser) == TOKEN_UNTERMINATED)
        what = "this quote or comment to be closed";
    parser_fail(parser, ERR_SYNTAX,
                "You have an error in your SQL syntax near '%.*s' at line %zu, column %zu: expected %s",
                STR_ARG(nearby), line, column, what);
}

bool parser_enter(Parser *parser)
{
    if (parser->depth >= SQL_NESTING_MAX)
        parser_fail(parser, ERR_TOO_DEEP, "The statement is nested more than %d deep", SQL_NESTING_MAX);
    if (parser->status == OK)
        parser->status = budget_check(parser->arena->budget, parser->err);
    if (parser->status != OK) {
        parser_restore(parser, parser->at);
        return false;
    }
    parser->depth++;
    return true;
}

void parser_leave(Parser *parser)
{
    parser->depth--;
}

/* If `token` is the first of `words`, returns the others. */
static const char *match_word(Token token, const char *words)
{
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL)
        return NULL;
    for (size_t i = 0; i < token.text.length; i++) {
        char c = token.text.data[i];
        if (!words[i] || words[i] != (c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c))
            return NULL;
    }
    words += token.text.length;
    if (*words == ' ')
        return words + 1;
    return *words ? NULL : words;
}

bool token_is(Token token, const char *word)
{
    return match_word(token, word);
}

static bool match_words(ParserMark *at, const char *words)
{
    for (; *words; advance(at))
        if (!(words = match_word(at->token, words)))
            return false;
    return true;
}

bool parser_peek(const Parser *parser, const char *words)
{
    const char *others = match_word(parser->at.token, words);
    if (!others || !*others)
        return others;
    ParserMark at = parser->at;
    return match_words(&at, words);
}

bool parser_accept(Parser *parser, const char *words)
{
    return parser_peek(parser, words) && match_words(&parser->at, words);
}

void parser_expect(Parser *parser, const char *words)
{
    if (!parser_accept(parser, words))
        parser_expected(parser, str_format(parser->arena, "'%s'", words).data);
}

int parser_accept_any(Parser *parser, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (choices[i] && parser_accept(parser, choices[i]))
            return (int)i;
    return -1;
}

Token parser_lookahead(const Parser *parser)
{
    Lexer lexer = parser->at.lexer;
    return lexer_next(&lexer);
}

bool parser_at_end(const Parser *parser)
{
    return parser_token_kind(parser) == TOKEN_END || parser_peek(parser, ";");
}

bool parser_at_name(const Parser *parser)
{
    Token token = parser->at.token;
    return token.kind == TOKEN_QUOTED_NAME || (token.kind == TOKEN_WORD && !sql_is_reserved(token.text));
}

Str parser_take(Parser *parser)
{
    if (parser_token_kind(parser) == TOKEN_UNTERMINATED)
        parser_expected(parser, "");
    Str value = token_value(parser->at.token, parser->at.lexer.mode, parser->arena);
    advance(&parser->at);
    return value;
}

ParserMark parser_mark(const Parser *parser)
{
    return parser->at;
}

void parser_restore(Parser *parser, ParserMark mark)
{
    parser->at = mark;
    if (parser->status != OK) {
        parser->at.lexer.next = parser->at.lexer.end;
        parser->at.token = lexer_next(&parser->at.lexer);
    }
}

Str parser_text_since(const Parser *parser, ParserMark mark)
{
    const char *start = mark.token.text.data, *end = parser->at.taken_end;
    return (Str){start, end > start ? (size_t)(end - start) : 0};
}

static Str take_if(Parser *parser, bool is_next, const char *what)
{
    if (!is_next)
        parser_expected(parser, what);
    return parser_take(parser);
}

Str parse_name(Parser *parser)
{
    bool after_dot = parser_token_kind(parser) == TOKEN_WORD && parser->at.taken_end > parser->text.data &&
                     parser->at.taken_end[-1] == '.';
    Str name = take_if(parser, after_dot || parser_at_name(parser), "a name");
    if (utf8_length(name) > SQL_NAME_CHARACTERS_MAX)
        parser_fail(parser, ERR_NAME_TOO_LONG, "Identifier name '%.*s...' is longer than %d characters",
                    STR_ARG(utf8_head(name, NEARBY_CHARACTERS)), SQL_NAME_CHARACTERS_MAX);
    return name;
}

static bool at_word(const Parser *parser)
{
    TokenKind kind = parser_token_kind(parser);
    return kind == TOKEN_WORD || kind == TOKEN_QUOTED_NAME || kind == TOKEN_STRING;
}

Str parse_word(Parser *parser)
{
    return take_if(parser, at_word(parser), "a name or a string");
}

Names parse_name_list(Parser *parser)
{
    Names names = {0};
    parser_expect(parser, "(");
    do
        LIST_PUSH(parser->arena, &names, parse_name(parser));
    while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return names;
}

Names parse_partition_names(Parser *parser)
{
    Names names = {0};
    if (parser_accept(parser, "( * )"))
        return names;
    if (parser_peek(parser, "("))
        return parse_name_list(parser);
    LIST_PUSH(parser->arena, &names, parse_name(parser));
    return names;
}

Names accept_partition_names(Parser *parser)
{
    if (parser_peek(parser, "TEMPORARY PARTITION"))
        parser_unsupported(parser, "A TEMPORARY PARTITION");
    bool named = parser_accept(parser, "PARTITION") || parser_accept(parser, "PARTITIONS");
    return named ? parse_partition_names(parser) : (Names){0};
}

TableName parse_table_name(Parser *parser)
{
    TableName table = {.name = parse_name(parser)};
    for (int dots = 0; dots < 2 && parser_accept(parser, "."); dots++)
        table = (TableName){table.database, table.name, parse_name(parser)};
    return table;
}

Str parse_string(Parser *parser)
{
    Str first = take_if(parser, parser_token_kind(parser) == TOKEN_STRING, "a string");
    if (parser_token_kind(parser) != TOKEN_STRING)
        return first;
    Buffer joined = {0};
    buffer_append_str(&joined, first);
    while (parser_token_kind(parser) == TOKEN_STRING)
        buffer_append_str(&joined, parser_take(parser));
    return buffer_finish(&joined, parser->arena);
}

uint64_t parse_unsigned(Parser *parser)
{
    Str digits = take_if(parser, parser_token_kind(parser) == TOKEN_INTEGER, "a whole number");
    uint64_t value = 0;
    for (size_t i = 0; i < digits.length; i++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digits.data[i] - '0', &value)) {
            parser_fail(parser, ERR_OUT_OF_RANGE, "The number %.*s is too large", STR_ARG(digits));
            return 0;
        }
    return value;
}

/* A quoted name, or a run of words, numbers, dots and the `also` symbol with no space between them. */
static Str parse_dotted(Parser *parser, const char *also, const char *what)
{
    if (parser_token_kind(parser) == TOKEN_STRING || parser_token_kind(parser) == TOKEN_QUOTED_NAME)
        return parser_take(parser);
    ParserMark start = parser_mark(parser);
    do {
        TokenKind kind = parser_token_kind(parser);
        bool fits = kind == TOKEN_WORD || (kind >= TOKEN_INTEGER && kind <= TOKEN_REAL);
        if (!fits && !parser_peek(parser, ".") && !parser_peek(parser, also))
            break;
        advance(&parser->at);
    } while (parser->at.token.text.data == parser->at.taken_end);
    Str text = parser_text_since(parser, start);
    if (text.length == 0)
        parser_expected(parser, what);
    return text;
}

AccountName parse_account(Parser *parser)
{
    AccountName account = {.user = take_if(parser, at_word(parser), "a user name")};
    if (parser_accept(parser, "@"))
        account.host = parse_dotted(parser, "%", "a host");
    return account;
}

bool parse_variable(Parser *parser, VariableName *out)
{
    if (parser_accept(parser, "@"))
        out->scope = VARIABLE_USER;
    else if (!parser_accept(parser, "@@"))
        return false;
    else if (parser_accept(parser, "GLOBAL ."))
        out->scope = VARIABLE_GLOBAL;
    else if (parser_accept(parser, "SESSION .") || parser_accept(parser, "LOCAL ."))
        out->scope = VARIABLE_SESSION;
    else
        out->scope = VARIABLE_SYSTEM;
    out->name = parse_dotted(parser, ".", "the name of a variable");
    return true;
}

Properties parse_bare_properties(Parser *parser)
{
    Properties properties = {0};
    do {
        Property property = {.key = parse_dotted(parser, ".", "the name of a property")};
        parser_expect(parser, "=");
        property.value = parse_dotted(parser, "-", "the value of a property");
        LIST_PUSH(parser->arena, &properties, property);
    } while (parser_accept(parser, ",") && !parser_peek(parser, ")"));
    return properties;
}

Properties parse_properties(Parser *parser)
{
    parser_expect(parser, "(");
    Properties properties = parser_peek(parser, ")") ? (Properties){0} : parse_bare_properties(parser);
    parser_expect(parser, ")");
    return properties;
}
