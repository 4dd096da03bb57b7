/* sql/parse/grammar.h: what the files of the grammar share. After a fault these still return nodes, so
 * that callers need no checks. */
#pragma once
#include "sql/parse/ast.h"

/* Around each level of recursion. Enter is false, and needs no leave, after a fault or past the limit. */
bool parser_enter(Parser *parser);
void parser_leave(Parser *parser);

/* The token after the next. */
Token parser_lookahead(const Parser *parser);
bool token_is(Token token, const char *word);

/* Takes whichever of `choices` is next and returns its position, or -1. NULL entries are skipped. */
int parser_accept_any(Parser *parser, const char *const *choices, size_t count);

AstExpr *ast_new(Parser *parser, AstKind kind, AstExpr *first, AstExpr *second); /* up to two arguments */
void ast_add(Parser *parser, AstExpr *node, AstExpr *arg);
AstExpr *ast_call(Parser *parser, Str name, AstExpr *first, AstExpr *second);
AstExpr *ast_text(Parser *parser, Str text);
AstExpr *ast_null(Parser *parser);

/* date_add or date_sub of `date` and an AST_INTERVAL. */
AstExpr *ast_shift_date(Parser *parser, Str function, AstExpr *date, const AstExpr *interval);

AstExprs parse_expr_list(Parser *parser);
AstExpr *parse_operand(Parser *parser); /* stops before any comparison, IN or LIKE */
AstExpr *parse_primary(Parser *parser);
AstExpr *parse_parenthesised(Parser *parser);       /* an AST_SUBQUERY, or an AST_ROW of one or more */
AstExpr *parse_literal(Parser *parser);             /* NULL, taking nothing, unless one is next */
AstExpr *parse_call(Parser *parser);                /* likewise */
AstExpr *parse_temporal(Parser *parser, TypeId id); /* the string of a DATE, DATETIME or TIME literal */
Type parse_cast_type(Parser *parser);
void parse_charset(Parser *parser);

AstOrders parse_order_by(Parser *parser); /* none unless ORDER BY is next */
AstWindow parse_window(Parser *parser);   /* a name, or a definition in parentheses */
AstFrom *parse_from(Parser *parser);
void parse_ctes(Parser *parser, AstQuery *query); /* after WITH */
void parse_limit(Parser *parser, AstQuery *query);
AstSettings parse_settings(Parser *parser);
AstQuery *parse_values(Parser *parser); /* after the keyword */
Str parse_alias(Parser *parser);        /* `data` is NULL if there is none */

/* Adds the next rows, up to the last one's parenthesis, if they are plain literals and as wide as the
 * others. */
bool parse_plain_rows(Parser *parser, AstValues *values);

/* Only what follows it tells whether "((SELECT 1)" opens a query, or else an expression or a join. These
 * go on with a query whose first operand has already been read. */
bool parser_at_query_start(const Parser *parser);
bool parser_at_query_rest(const Parser *parser);
AstQuery *parse_query_rest(Parser *parser, AstQuery *first);
