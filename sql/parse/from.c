/* FROM clauses: tables, subqueries and joins. */
#include "sql/parse/grammar.h"

static AstFrom *parse_joins(Parser *parser, AstFrom *first);

/* Words that are names elsewhere, but that start a clause where an alias could stand. */
static const char *const clause_starts[] = {
    "FULL JOIN", "FULL OUTER",  "MINUS",     "QUALIFY",      "WINDOW",     "LOCK IN",      "USE INDEX",
    "USE KEY",   "FORCE INDEX", "FORCE KEY", "IGNORE INDEX", "IGNORE KEY", "LATERAL VIEW", "TABLESAMPLE",
};

Str parse_alias(Parser *parser)
{
    if (parser_accept(parser, "AS"))
        return parser_at_name(parser) ? parse_name(parser) : parse_word(parser);
    if (!parser_at_name(parser))
        return (Str){0};
    for (size_t i = 0; i < COUNT_OF(clause_starts); i++)
        if (parser_peek(parser, clause_starts[i]))
            return (Str){0};
    return parse_name(parser);
}

static AstFrom *from_new(Parser *parser, FromKind kind)
{
    AstFrom *from = arena_new(parser->arena, AstFrom);
    from->kind = kind;
    return from;
}

static void skip_past(Parser *parser, const char *symbol)
{
    while (!parser_at_end(parser) && !parser_peek(parser, symbol))
        parser_take(parser);
    parser_expect(parser, symbol);
}

static void skip_index_hints(Parser *parser)
{
    while (parser_accept(parser, "USE") || parser_accept(parser, "FORCE") ||
           parser_accept(parser, "IGNORE")) {
        if (!parser_accept(parser, "KEY"))
            parser_expect(parser, "INDEX");
        skip_past(parser, ")");
    }
}

static void refuse_table_clauses(Parser *parser)
{
    static const char *const clauses[] = {"TABLET (", "TABLESAMPLE", "LATERAL VIEW"};
    for (size_t i = 0; i < COUNT_OF(clauses); i++)
        if (parser_peek(parser, clauses[i]))
            parser_fail(parser, ERR_UNSUPPORTED, "%.*s after a table is not supported",
                        (int)strcspn(clauses[i], "("), clauses[i]);
}

static AstFrom *parse_table_alias(Parser *parser, AstFrom *from)
{
    refuse_table_clauses(parser);
    from->alias = parse_alias(parser);
    if (from->alias.data && parser_peek(parser, "("))
        from->columns = parse_name_list(parser);
    skip_index_hints(parser);
    refuse_table_clauses(parser);
    return from;
}

static AstFrom *parse_table(Parser *parser)
{
    if (parser_peek(parser, "LATERAL ("))
        parser_unsupported(parser, "LATERAL");
    AstFrom *from = from_new(parser, FROM_TABLE);
    from->name = parse_table_name(parser);
    if (parser_accept(parser, "(")) {
        from->kind = FROM_FUNCTION;
        if (token_is(parser_lookahead(parser), "="))
            from->arguments = parse_bare_properties(parser);
        else if (!parser_peek(parser, ")"))
            from->argument = parse_expr(parser);
        parser_expect(parser, ")");
    } else if (parser_peek(parser, "PARTITION") || parser_peek(parser, "PARTITIONS (")) {
        from->partitions = accept_partition_names(parser);
    }
    return parse_table_alias(parser, from);
}

static AstFrom *parse_nested(Parser *parser)
{
    AstFrom *from;
    if (parser_at_query_start(parser)) {
        from = from_new(parser, FROM_QUERY);
        from->query = parse_query(parser);
    } else {
        from = parse_from(parser);
    }
    bool is_query = from->kind == FROM_QUERY && !from->alias.data;
    if (is_query && parser_at_query_rest(parser))
        from->query = parse_query_rest(parser, from->query);
    parser_expect(parser, ")");
    return is_query ? parse_table_alias(parser, from) : from;
}

/* ODBC's {oj a LEFT JOIN b ON x}, which its drivers pass on. */
static AstFrom *parse_escaped_join(Parser *parser)
{
    AstFrom *from = parse_from(parser);
    parser_expect(parser, "}");
    return from;
}

static AstFrom *parse_factor(Parser *parser)
{
    if (!parser_enter(parser))
        return from_new(parser, FROM_TABLE);
    AstFrom *from = parser_accept(parser, "(")      ? parse_nested(parser)
                    : parser_accept(parser, "{ OJ") ? parse_escaped_join(parser)
                                                    : parse_table(parser);
    parser_leave(parser);
    return from;
}

static const struct {
    const char *words;
    JoinKind kind;
} join_words[] = {
    {"JOIN", JOIN_INNER},
    {"INNER JOIN", JOIN_INNER},
    {"CROSS JOIN", JOIN_INNER},
    {"STRAIGHT_JOIN", JOIN_INNER},
    {"LEFT JOIN", JOIN_LEFT},
    {"LEFT OUTER JOIN", JOIN_LEFT},
    {"RIGHT JOIN", JOIN_RIGHT},
    {"RIGHT OUTER JOIN", JOIN_RIGHT},
    {"FULL JOIN", JOIN_FULL},
    {"FULL OUTER JOIN", JOIN_FULL},
    {"LEFT SEMI JOIN", JOIN_SEMI},
    {"LEFT ANTI JOIN", JOIN_ANTI},
    {"RIGHT SEMI JOIN", JOIN_RIGHT_SEMI},
    {"RIGHT ANTI JOIN", JOIN_RIGHT_ANTI},
};

/* NULL unless a join is next. */
static AstFrom *parse_join_operator(Parser *parser)
{
    bool natural = parser_accept(parser, "NATURAL");
    for (size_t i = 0; i < COUNT_OF(join_words); i++) {
        if (!parser_accept(parser, join_words[i].words))
            continue;
        AstFrom *join = from_new(parser, FROM_JOIN);
        join->join = join_words[i].kind;
        join->natural = natural;
        if (parser_accept(parser, "[")) /* Doris's [shuffle] and [broadcast] */
            skip_past(parser, "]");
        return join;
    }
    if (natural)
        parser_expected(parser, "JOIN");
    return NULL;
}

/* Returns whether there was one. */
static bool parse_join_condition(Parser *parser, AstFrom *join)
{
    if (parser_accept(parser, "ON"))
        join->on = parse_expr(parser);
    else if (parser_accept(parser, "USING"))
        join->using = parse_name_list(parser);
    return join->on || join->using.count > 0;
}

/* A join that needs a condition and has none yet takes in those that follow: a LEFT JOIN b JOIN c ON x ON
 * y. */
static void parse_join_rest(Parser *parser, AstFrom *join)
{
    join->right = parse_factor(parser);
    if (join->natural || parse_join_condition(parser, join) || join->join == JOIN_INNER ||
        !parser_enter(parser))
        return;
    join->right = parse_joins(parser, join->right);
    parser_leave(parser);
    if (!parse_join_condition(parser, join))
        parser_expected(parser, "ON or USING");
}

/* In a JOIN b JOIN c ON x ON y, only the second ON shows that the first join takes in the second. Makes it
 * so, and returns the new top; or NULL if no join after `first` lacks a condition. */
static AstFrom *regroup_joins(AstFrom *top, const AstFrom *first)
{
    for (AstFrom **link = &top; *link != first; link = &(*link)->left) {
        AstFrom *join = *link;
        if (join->on || join->using.count > 0 || join->natural)
            continue;
        *link = join->right;
        join->right = top;
        return join;
    }
    return NULL;
}

static AstFrom *parse_joins(Parser *parser, AstFrom *first)
{
    for (AstFrom *top = first, *join;; top = join) {
        if ((join = parse_join_operator(parser))) {
            join->left = top;
            parse_join_rest(parser, join);
        } else if ((parser_peek(parser, "ON") || parser_peek(parser, "USING")) &&
                   !parser_peek(parser, "ON DUPLICATE") && (join = regroup_joins(top, first))) {
            parse_join_condition(parser, join);
        } else {
            return top;
        }
    }
}

AstFrom *parse_from(Parser *parser)
{
    AstFrom *from = parse_joins(parser, parse_factor(parser));
    while (parser_accept(parser, ",")) {
        AstFrom *join = from_new(parser, FROM_JOIN);
        join->left = from;
        join->right = parse_joins(parser, parse_factor(parser));
        from = join;
    }
    return from;
}
