/* Calls of functions: plain ones, those with syntax of their own, and windows. */
#include "sql/parse/grammar.h"

/* Each of these reads what is between the parentheses. */

static AstExpr *ast_cast(Parser *parser, AstExpr *arg)
{
    AstExpr *node = ast_new(parser, parser_peek(parser, "BINARY )") ? AST_COLLATE : AST_CAST, arg, NULL);
    node->type = parse_cast_type(parser);
    return node;
}

static AstExpr *parse_cast(Parser *parser, Str name)
{
    (void)name;
    AstExpr *arg = parse_expr(parser);
    parser_expect(parser, "AS");
    return ast_cast(parser, arg);
}

static AstExpr *parse_convert(Parser *parser, Str name)
{
    (void)name;
    AstExpr *arg = parse_expr(parser);
    if (!parser_accept(parser, "USING")) {
        parser_expect(parser, ",");
        return ast_cast(parser, arg);
    }
    parse_word(parser);
    AstExpr *node = ast_new(parser, AST_CAST, arg, NULL);
    node->type = type_of(TYPE_STRING);
    return node;
}

static AstExpr *parse_exists(Parser *parser, Str name)
{
    (void)name;
    AstExpr *node = ast_new(parser, AST_EXISTS, NULL, NULL);
    node->query = parse_query(parser);
    return node;
}

static AstExpr *parse_more_arguments(Parser *parser, AstExpr *node)
{
    while (parser_accept(parser, ","))
        ast_add(parser, node, parse_expr(parser));
    return node;
}

static AstExpr *parse_extract(Parser *parser, Str name)
{
    AstExpr *unit = ast_text(parser, parse_word(parser));
    parser_expect(parser, "FROM");
    return ast_call(parser, name, unit, parse_expr(parser));
}

static AstExpr *parse_unit_first(Parser *parser, Str name)
{
    return parse_more_arguments(parser, ast_call(parser, name, ast_text(parser, parse_word(parser)), NULL));
}

static AstExpr *parse_trim(Parser *parser, Str name)
{
    static const char *const sides[] = {"BOTH", "LEADING", "TRAILING"}, *const functions[] = {"trim", "ltrim",
                                                                                              "rtrim"};
    int side = parser_accept_any(parser, sides, COUNT_OF(sides));
    name = side < 0 ? name : str_of(functions[side]);
    AstExpr *first = parser_peek(parser, "FROM") ? NULL : parse_expr(parser);
    if (parser_accept(parser, "FROM"))
        return ast_call(parser, name, parse_expr(parser), first);
    return parse_more_arguments(parser, ast_call(parser, name, first, NULL));
}

static AstExpr *parse_substring(Parser *parser, Str name)
{
    AstExpr *node = ast_call(parser, name, parse_expr(parser), NULL);
    if (!parser_accept(parser, "FROM"))
        return parse_more_arguments(parser, node);
    ast_add(parser, node, parse_expr(parser));
    if (parser_accept(parser, "FOR"))
        ast_add(parser, node, parse_expr(parser));
    return node;
}

static AstExpr *parse_position(Parser *parser, Str name)
{
    (void)name;
    AstExpr *node = ast_call(parser, STR("locate"), parse_operand(parser), NULL);
    if (parser_accept(parser, "IN"))
        ast_add(parser, node, parse_expr(parser));
    return parse_more_arguments(parser, node);
}

static AstExpr *parse_char(Parser *parser, Str name)
{
    AstExpr *node = parse_more_arguments(parser, ast_call(parser, name, parse_expr(parser), NULL));
    if (parser_accept(parser, "USING"))
        parse_word(parser);
    return node;
}

/* Without INTERVAL, the amount is in days. */
static AstExpr *parse_date_shift(Parser *parser, Str name)
{
    AstExpr *date = parse_expr(parser);
    parser_expect(parser, ",");
    AstExpr *amount = parse_expr(parser);
    if (amount->kind != AST_INTERVAL)
        amount = ast_new(parser, AST_INTERVAL, amount, ast_text(parser, STR("DAY")));
    bool adds = str_is(name, "date_add") || str_is(name, "adddate");
    return ast_shift_date(parser, adds ? STR("date_add") : STR("date_sub"), date, amount);
}

static void parse_null_treatment(Parser *parser, AstCall *call)
{
    if (!parser_accept(parser, "RESPECT NULLS"))
        call->ignore_nulls |= parser_accept(parser, "IGNORE NULLS");
}

static AstExpr *parse_arguments(Parser *parser, Str name)
{
    AstExpr *node = ast_call(parser, name, NULL, NULL);
    AstCall *call = node->call;
    if (parser_peek(parser, ")"))
        return node;
    call->distinct = parser_accept(parser, "DISTINCT");
    if (!call->distinct)
        parser_accept(parser, "ALL");
    if (!call->distinct && str_is(name, "count") && parser_accept(parser, "*"))
        return node;
    ast_add(parser, node, parse_expr(parser));
    parse_more_arguments(parser, node);
    parse_null_treatment(parser, call);
    call->order = parse_order_by(parser);
    if (parser_accept(parser, "SEPARATOR"))
        call->separator = parse_primary(parser);
    return node;
}

static const struct {
    const char *word;
    AstExpr *(*parse)(Parser *parser, Str name);
} special_calls[] = {
    {"CAST", parse_cast},
    {"CONVERT", parse_convert},
    {"EXISTS", parse_exists},
    {"EXTRACT", parse_extract},
    {"TIMESTAMPADD", parse_unit_first},
    {"TIMESTAMPDIFF", parse_unit_first},
    {"TRIM", parse_trim},
    {"SUBSTRING", parse_substring},
    {"SUBSTR", parse_substring},
    {"MID", parse_substring},
    {"POSITION", parse_position},
    {"CHAR", parse_char},
    {"DATE_ADD", parse_date_shift},
    {"ADDDATE", parse_date_shift},
    {"DATE_SUB", parse_date_shift},
    {"SUBDATE", parse_date_shift},
    /* Reserved words that are also plain functions. */
    {"LEFT", parse_arguments},
    {"RIGHT", parse_arguments},
    {"LIKE", parse_arguments},
    {"REGEXP", parse_arguments},
};

static const char *const calls_without_parentheses[] = {
    "CURRENT_DATE",   "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_USER",  "LOCALTIME",
    "LOCALTIMESTAMP", "UTC_DATE",     "UTC_TIME",          "UTC_TIMESTAMP",
};

static void parse_call_suffix(Parser *parser, AstCall *call)
{
    if (parser_peek(parser, "WITHIN GROUP"))
        parser_unsupported(parser, "WITHIN GROUP");
    if (parser_accept(parser, "FILTER ( WHERE")) {
        call->filter = parse_expr(parser);
        parser_expect(parser, ")");
    }
    parse_null_treatment(parser, call);
    if (parser_accept(parser, "OVER")) {
        AstWindow window = parse_window(parser);
        call->over = arena_copy(parser->arena, &window, sizeof window);
    }
}

AstExpr *parse_call(Parser *parser)
{
    Token name = parser->at.token;
    if (!token_is(parser_lookahead(parser), "(")) {
        int bare = parser_accept_any(parser, calls_without_parentheses, COUNT_OF(calls_without_parentheses));
        return bare < 0 ? NULL : ast_call(parser, name.text, NULL, NULL);
    }
    AstExpr *(*parse)(Parser *, Str) = parser_at_name(parser) ? parse_arguments : NULL;
    for (size_t i = 0; i < COUNT_OF(special_calls); i++)
        if (token_is(name, special_calls[i].word))
            parse = special_calls[i].parse;
    if (!parse)
        return NULL;
    Str function = parser_take(parser);
    parser_expect(parser, "(");
    AstExpr *node = parse(parser, function);
    parser_expect(parser, ")");
    if (parse == parse_arguments)
        parse_call_suffix(parser, node->call);
    return node;
}

AstOrders parse_order_by(Parser *parser)
{
    AstOrders orders = {0};
    if (!parser_accept(parser, "ORDER"))
        return orders;
    parser_expect(parser, "BY");
    do {
        AstOrder order = {.expr = parse_expr(parser)};
        order.descending = !parser_accept(parser, "ASC") && parser_accept(parser, "DESC");
        order.nulls_first = parser_accept(parser, "NULLS FIRST") ||
                            (!parser_accept(parser, "NULLS LAST") && !order.descending);
        LIST_PUSH(parser->arena, &orders, order);
    } while (parser_accept(parser, ","));
    return orders;
}

static AstBound parse_bound(Parser *parser)
{
    static const char *const fixed[BOUND_KIND_COUNT] = {
        [BOUND_UNBOUNDED_PRECEDING] = "UNBOUNDED PRECEDING",
        [BOUND_CURRENT_ROW] = "CURRENT ROW",
        [BOUND_UNBOUNDED_FOLLOWING] = "UNBOUNDED FOLLOWING",
    };
    int kind = parser_accept_any(parser, fixed, COUNT_OF(fixed));
    if (kind >= 0)
        return (AstBound){.kind = (BoundKind)kind};
    AstExpr *offset = parse_operand(parser);
    if (parser_accept(parser, "PRECEDING"))
        return (AstBound){BOUND_PRECEDING, offset};
    if (!parser_accept(parser, "FOLLOWING"))
        parser_expected(parser, "PRECEDING or FOLLOWING");
    return (AstBound){BOUND_FOLLOWING, offset};
}

static void parse_frame(Parser *parser, AstWindow *window)
{
    if (parser_peek(parser, "GROUPS"))
        parser_unsupported(parser, "A GROUPS frame");
    window->by_range = parser_accept(parser, "RANGE");
    window->has_frame = window->by_range || parser_accept(parser, "ROWS");
    if (!window->has_frame)
        return;
    bool between = parser_accept(parser, "BETWEEN");
    window->start = parse_bound(parser);
    window->end.kind = BOUND_CURRENT_ROW;
    if (between) {
        parser_expect(parser, "AND");
        window->end = parse_bound(parser);
    }
    if (parser_peek(parser, "EXCLUDE"))
        parser_unsupported(parser, "EXCLUDE in a window frame");
}

AstWindow parse_window(Parser *parser)
{
    if (!parser_accept(parser, "("))
        return (AstWindow){.base = parse_name(parser)};
    AstWindow window = {0};
    if (parser_at_name(parser) && !parser_peek(parser, "PARTITION") && !parser_peek(parser, "ROWS") &&
        !parser_peek(parser, "RANGE") && !parser_peek(parser, "GROUPS"))
        window.base = parse_name(parser);
    if (parser_accept(parser, "PARTITION BY"))
        window.partition = parse_expr_list(parser);
    window.order = parse_order_by(parser);
    parse_frame(parser, &window);
    parser_expect(parser, ")");
    return window;
}
