/* sql/parse/lexer.h: SQL text as tokens, one at a time. Tokens point into the text. Any thread. */
#pragma once
#include "sql/base/str.h"

/* The parts of sql_mode that change how text is read. */
typedef struct {
    bool ansi_quotes, pipes_as_concat, no_backslash_escapes;
} SqlMode;

typedef enum {
    TOKEN_END,
    TOKEN_WORD, /* a keyword or a bare name */
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_INTEGER,
    TOKEN_DECIMAL, /* 1.5 */
    TOKEN_REAL,    /* 1.5e0 */
    TOKEN_HEX,     /* 0x1f, x'1f' */
    TOKEN_BITS,    /* 0b101, b'101' */
    TOKEN_SYMBOL,
    TOKEN_UNTERMINATED, /* a quote or comment that runs to the end of the text */
} TokenKind;

typedef struct {
    TokenKind kind;
    bool escaped; /* its value differs from what lies between its quotes */
    Str text;     /* as typed, quotes included */
} Token;

typedef struct {
    const char *next, *end;
    SqlMode mode;
    bool in_versioned_comment; /* whose contents are read as SQL */
    const char *name_end;      /* a dot right here qualifies a name, rather than starting a number */
    const char *dot_end;       /* and what follows that dot is a name, even if it starts with a digit */
} Lexer;

Lexer lexer_make(Str text, SqlMode mode);
Token lexer_next(Lexer *lexer);

/* A string or quoted name without its quotes and escapes; any other token as typed. The result points
 * into the text or lives in `arena`. */
Str token_value(Token token, SqlMode mode, Arena *arena);

/* Takes the next statement off *rest, without its semicolon. False once only comments, white space and
 * semicolons are left. */
bool sql_next_statement(Str *rest, SqlMode mode, Str *statement);

/* Whether a word needs quotes to be a name. */
bool sql_is_reserved(Str word);
