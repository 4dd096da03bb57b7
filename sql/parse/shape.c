#include "sql/parse/shape.h"
#include "sql/parse/ast.h"

static bool is_parameter(Token token)
{
    return token.kind == TOKEN_SYMBOL && token.text.data[0] == '?';
}

/* NULL if it has none. */
static Expr *take_value(Token token, SqlMode mode, Exprs *parameters, Arena *arena)
{
    if (token.kind == TOKEN_STRING)
        return expr_constant(arena, type_of(TYPE_STRING), (Value){.text = token_value(token, mode, arena)});
    if (token.kind == TOKEN_INTEGER) {
        Type type;
        Value value;
        return number_literal(token.text, &type, &value) ? expr_constant(arena, type, value) : NULL;
    }
    if (parameters->count == 0)
        return NULL;
    parameters->count--;
    return *parameters->items++;
}

bool query_shape(Str text, SqlMode mode, Exprs parameters, Arena *arena, QueryShape *out)
{
    Lexer lexer = lexer_make(text, mode);
    if (!str_is(lexer_next(&lexer).text, "SELECT"))
        return false;
    char *start = arena_alloc(arena, text.length), *end = start;
    const char *copied = text.data;
    *out = (QueryShape){0};
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        if (token.kind != TOKEN_INTEGER && token.kind != TOKEN_STRING && !is_parameter(token))
            continue;
        Expr *value = take_value(token, mode, &parameters, arena);
        if (!value || out->values.count == SHAPE_VALUES_MAX)
            return false;
        LIST_PUSH(arena, &out->values, value);
        end = mempcpy(end, copied, (size_t)(token.text.data - copied));
        *end++ = '?';
        copied = token.text.data + token.text.length;
    }
    end = mempcpy(end, copied, (size_t)(text.data + text.length - copied));
    out->text = (Str){start, (size_t)(end - start)};
    return true;
}
