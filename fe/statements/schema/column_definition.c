#include "fe/statements/schema/column_definition.h"
#include "fe/statements/schema/aggregate_key.h"
#include "sql/eval/program.h"

enum { EXPRESSION_BYTES_MAX = 65535, GENERATED_COLUMNS_MAX = 64 };

/* ---- Grammar ---- */

/* What was taken since `start`, quoted afresh so that it does not depend on sql_mode. */
static Str sql_since(Parser *parser, ParserMark start)
{
    SqlMode mode = start.lexer.mode;
    Str text = parser_text_since(parser, start);
    Lexer lexer = lexer_make(text, mode);
    Buffer sql = {0};
    const char *copied = text.data;
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        if (mode.pipes_as_concat && token.kind == TOKEN_SYMBOL && str_is(token.text, "||"))
            parser_unsupported(parser, "|| in a column's expression (use concat)");
        if (token.text.data != copied)
            buffer_append_str(&sql, STR(" "));
        copied = token.text.data + token.text.length;
        bool quoted = token.kind == TOKEN_STRING || token.kind == TOKEN_QUOTED_NAME;
        buffer_append_str(&sql, quoted ? quote_string(token_value(token, mode, parser->arena),
                                                      token.kind == TOKEN_STRING ? '\'' : '`', parser->arena)
                                       : token.text);
    }
    if (parser->at.parameter_count > start.parameter_count)
        parser_fail(parser, ERR_INVALID, "A column's expression cannot have parameters");
    return buffer_finish(&sql, parser->arena);
}

Str parse_default_sql(Parser *parser)
{
    if (parser_token_kind(parser) == TOKEN_STRING)
        return quote_string(parse_string(parser), '\'', parser->arena);
    ParserMark start = parser_mark(parser);
    parse_default(parser);
    return sql_since(parser, start);
}

int64_t parse_auto_start(Parser *parser)
{
    uint64_t start = parse_unsigned(parser);
    if (start > INT64_MAX)
        parser_fail(parser, ERR_OUT_OF_RANGE, "AUTO_INCREMENT may start at %" PRId64 " at most", INT64_MAX);
    return (int64_t)start;
}

static void parse_auto_increment(Parser *parser, ColumnDefinition *definition)
{
    definition->column.auto_increment = true;
    definition->column.auto_start = 1;
    definition->has_start = parser_accept(parser, "(");
    if (!definition->has_start)
        return;
    definition->column.auto_start = parse_auto_start(parser);
    parser_expect(parser, ")");
}

/* A VIRTUAL column is stored like any other. */
static Str parse_generated_sql(Parser *parser)
{
    parser_expect(parser, "(");
    ParserMark start = parser_mark(parser);
    parse_expr(parser);
    Str sql = sql_since(parser, start);
    parser_expect(parser, ")");
    if (!parser_accept(parser, "STORED"))
        parser_accept(parser, "VIRTUAL");
    return sql;
}

static Str parse_on_update_sql(Parser *parser)
{
    if (!parser_accept(parser, "NOW") && !parser_accept(parser, "LOCALTIMESTAMP"))
        parser_expect(parser, "CURRENT_TIMESTAMP");
    if (parser_accept(parser, "( )") || !parser_accept(parser, "("))
        return STR("CURRENT_TIMESTAMP");
    uint64_t digits = parse_unsigned(parser);
    parser_expect(parser, ")");
    return str_format(parser->arena, "CURRENT_TIMESTAMP(%" PRIu64 ")", digits);
}

static bool accept_option(Parser *parser, ColumnDefinition *definition)
{
    static const Refusal refusals[] = {
        {"UNIQUE", "A UNIQUE constraint"}, {"CHECK", "A CHECK constraint"}, {"REFERENCES", "A FOREIGN KEY"}};
    TableColumn *column = &definition->column;
    if (parser_peek(parser, "NOT NULL") || parser_peek(parser, "NULL")) {
        column->nullable = !parser_accept(parser, "NOT");
        definition->has_nullability = parser_accept(parser, "NULL");
    } else if (parser_accept(parser, "DEFAULT")) {
        column->default_sql = parse_default_sql(parser);
        definition->has_default = true;
    } else if (parser_peek(parser, "COMMENT")) {
        column->comment = parse_comment(parser);
        definition->has_comment = true;
    } else if (parser_accept(parser, "AUTO_INCREMENT")) {
        parse_auto_increment(parser, definition);
    } else if (parser_accept(parser, "GENERATED ALWAYS AS") || parser_accept(parser, "AS")) {
        column->generated_sql = parse_generated_sql(parser);
    } else if (parser_accept(parser, "ON UPDATE")) {
        column->on_update_sql = parse_on_update_sql(parser);
    } else if (parser_accept(parser, "PRIMARY KEY")) {
        definition->primary_key = true;
    } else if (parser_accept(parser, "KEY")) {
        definition->key = true;
    } else {
        refuse_any(parser, refusals, COUNT_OF(refusals));
        return accept_aggregation(parser, column) || accept_charset_option(parser);
    }
    return true;
}

ColumnDefinition parse_column_definition(Parser *parser, Str name)
{
    ColumnDefinition definition = {.column = {.name = name,
                                              .type = parse_type(parser),
                                              .nullable = true,
                                              .statistics = {.min.null = true, .max.null = true}}};
    while (accept_option(parser, &definition))
        continue;
    definition.column.nullable &= !definition.column.auto_increment;
    return definition;
}

/* ---- Checks ---- */

Status column_check_name(Str name, Error *err)
{
    if (name.length == 0 || name.length > NAME_BYTES_MAX || memchr(name.data, '\0', name.length))
        return fail(err, ERR_BAD_COLUMN_NAME, "Incorrect column name '%.*s'", STR_ARG(name));
    return OK;
}

static Status evaluate_sql(Command *command, TableColumn column, Str sql, Value *out, Error *err)
{
    if (sql.length > EXPRESSION_BYTES_MAX)
        return fail(err, ERR_TOO_LONG, "it is longer than %d bytes", EXPRESSION_BYTES_MAX);
    Expr *expr;
    column.default_sql = sql;
    TRY(bind_default(&column, command->arena, &expr, err));
    TRY(expr_evaluate(expr, &command->request->context, command->arena, out, err));
    return out->null && !column.nullable ? fail(err, ERR_NULL_VALUE, "the column is NOT NULL") : OK;
}

/* What is wrong with the way that its options go together, or NULL. */
static const char *find_conflict(const TableColumn *column)
{
    bool has_default = column->default_sql.length > 0, has_update = column->on_update_sql.length > 0;
    if (column->generated_sql.length > 0 && (has_default || has_update || column->auto_increment))
        return "Generated columns cannot specify default value, on update default value or auto increment";
    if (column->generated_sql.length > EXPRESSION_BYTES_MAX)
        return "The expression is too long";
    if (column->auto_increment && has_default)
        return "the auto increment column can't have default value";
    if (column->auto_increment && (!type_is_integer(column->type) || column->type.id == TYPE_BOOLEAN))
        return "the auto increment must be BIGINT type, or another integer";
    if (column->auto_increment && column->auto_start > type_max(column->type))
        return "the auto increment column starts at a value that it cannot hold";
    if (has_update && column->type.id != TYPE_DATETIME)
        return "ON UPDATE CURRENT_TIMESTAMP is only for a DATETIME";
    return NULL;
}

Status column_check(Command *command, TableColumn *column, Value *initial, Error *err)
{
    *initial = (Value){.null = true};
    if (column->type.id == TYPE_TIME)
        return fail(err, ERR_UNSUPPORTED, "Column '%.*s': TIME cannot be the type of a column",
                    STR_ARG(column->name));
    if (column->nullable && str_is(column->default_sql, "NULL"))
        column->default_sql = (Str){0};
    const char *conflict = find_conflict(column);
    if (conflict)
        return fail(err, ERR_INVALID, "Column '%.*s': %s", STR_ARG(column->name), conflict);
    if (column->on_update_sql.length > 0)
        TRY(evaluate_sql(command, *column, column->on_update_sql, &(Value){0}, err));
    if (column->default_sql.length == 0 ||
        evaluate_sql(command, *column, column->default_sql, initial, err) == OK)
        return OK;
    err->status = ERR_BAD_DEFAULT;
    return error_context(err, "Invalid default value for '%.*s'", STR_ARG(column->name));
}

static Status check_generated(const Table *schema, const TableColumn *column, Arena *arena, Error *err)
{
    ColumnIds inputs;
    if (bind_generated_inputs(schema, column, arena, &inputs, err) != OK)
        return error_context(err, "In generated column '%.*s'", STR_ARG(column->name));
    FOR_EACH (position, inputs) {
        const TableColumn *input = &schema->columns.items[*position];
        if (input->auto_increment)
            return fail(err, ERR_INVALID, "Generated column '%.*s' cannot refer to auto-increment column",
                        STR_ARG(column->name));
        if (input->generated_sql.length > 0 && input >= column)
            return fail(err, ERR_INVALID,
                        "Generated column can refer only to generated columns defined prior to it: '%.*s' "
                        "reads '%.*s'",
                        STR_ARG(column->name), STR_ARG(input->name));
    }
    return OK;
}

Status schema_check_computed(const Table *schema, Arena *arena, Error *err)
{
    size_t generated = 0;
    FOR_EACH (column, schema->columns) {
        if (column->auto_increment && column != table_auto_column(schema))
            return fail(err, ERR_INVALID, "there can be at most one auto increment column in a table");
        if (column->auto_increment && schema->model == MODEL_AGGREGATE)
            return fail(err, ERR_INVALID,
                        "the auto increment is only supported in duplicate table and unique table");
        if (column->generated_sql.length == 0)
            continue;
        if (++generated > GENERATED_COLUMNS_MAX)
            return fail(err, ERR_TOO_MANY_COLUMNS, "A table may have at most %d generated columns",
                        GENERATED_COLUMNS_MAX);
        TRY(check_generated(schema, column, arena, err));
    }
    return OK;
}

Status column_require_unread(const Table *schema, const TableColumn *column, Arena *arena, Error *err)
{
    FOR_EACH (reader, schema->columns) {
        ColumnIds inputs = {0};
        if (reader->generated_sql.length > 0)
            TRY(bind_generated_inputs(schema, reader, arena, &inputs, err));
        FOR_EACH (position, inputs)
            if (*position == table_position(schema, column))
                return fail(err, ERR_INVALID, "Column '%.*s' has a generated column dependency on :[%.*s]",
                            STR_ARG(column->name), STR_ARG(reader->name));
    }
    return OK;
}
