/* sql/plan/expr_print.c: expressions as SQL, for EXPLAIN and messages. */
#include "sql/functions/function.h"
#include "sql/types/convert.h"

enum { IN_ITEMS_SHOWN = 20 };

static const char *const comparison_signs[COMPARE_COUNT] = {
    [COMPARE_EQ] = " = ", [COMPARE_NE] = " <> ", [COMPARE_LT] = " < ",    [COMPARE_LE] = " <= ",
    [COMPARE_GT] = " > ", [COMPARE_GE] = " >= ", [COMPARE_SAME] = " <=> "};

static const struct {
    const char *function, *sign;
} operator_signs[] = {{"add", " + "}, {"subtract", " - "},     {"multiply", " * "}, {"divide", " / "},
                      {"mod", " % "}, {"int_divide", " DIV "}, {"like", " LIKE "}};

/* What goes between the arguments, or NULL if the expression is not written that way. */
static const char *infix_sign(const Expr *expr)
{
    if (expr->kind == EXPR_COMPARE)
        return comparison_signs[expr->comparison];
    if (expr->kind == EXPR_AND || expr->kind == EXPR_OR)
        return expr->kind == EXPR_AND ? " AND " : " OR ";
    if (expr->kind == EXPR_CALL && expr->args.count == 2)
        for (size_t i = 0; i < COUNT_OF(operator_signs); i++)
            if (strcmp(expr->function->name, operator_signs[i].function) == 0)
                return operator_signs[i].sign;
    return NULL;
}

static void print_operand(const Expr *expr, Buffer *out)
{
    bool bracket =
        infix_sign(expr) || expr->kind == EXPR_NOT || expr->kind == EXPR_IS_NULL || expr->kind == EXPR_IN;
    buffer_append(out, "(", bracket);
    expr_print(expr, out);
    buffer_append(out, ")", bracket);
}

static void print_quoted(Str text, Buffer *out)
{
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (c == '\'' || c == '\\' || c == '\n')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, c == '\n' ? 'n' : (uint8_t)c);
    }
    buffer_append_byte(out, '\'');
}

static void print_constant(Type type, Value value, Buffer *out)
{
    char text[VALUE_TEXT_MAX];
    if (value.null)
        buffer_append_str(out, STR("NULL"));
    else if (type.id == TYPE_BOOLEAN)
        buffer_append_str(out, value.integer ? STR("TRUE") : STR("FALSE"));
    else if (type_is_text(type))
        print_quoted(value.text, out);
    else if (type_is_temporal(type))
        print_quoted((Str){text, value_format(type, value, text)}, out);
    else
        buffer_append(out, text, value_format(type, value, text));
}

static void print_list(Expr *const *items, size_t count, size_t shown, Buffer *out)
{
    buffer_append_byte(out, '(');
    for (size_t i = 0; i < MIN(count, shown); i++) {
        buffer_append(out, ", ", i ? 2 : 0);
        expr_print(items[i], out);
    }
    if (count > shown)
        buffer_printf(out, " and %zu more", count - shown);
    buffer_append_byte(out, ')');
}

static void print_case(Exprs args, Buffer *out)
{
    buffer_append_str(out, STR("CASE"));
    for (size_t i = 0; i < args.count; i++) {
        buffer_append_str(out, i + 1 == args.count ? STR(" ELSE ") : i % 2 ? STR(" THEN ") : STR(" WHEN "));
        expr_print(args.items[i], out);
    }
    buffer_append_str(out, STR(" END"));
}

void expr_print(const Expr *expr, Buffer *out)
{
    Exprs args = expr->args;
    const char *sign = infix_sign(expr);
    if (sign) {
        for (size_t i = 0; i < args.count; i++) {
            buffer_append_str(out, str_of(i ? sign : ""));
            print_operand(args.items[i], out);
        }
        return;
    }
    switch (expr->kind) {
    case EXPR_COLUMN:
        if (expr->name.length)
            buffer_append_str(out, expr->name);
        else
            buffer_printf(out, "#%" PRIu32, expr->column);
        break;
    case EXPR_CONSTANT:
        print_constant(expr->type, expr->value, out);
        break;
    case EXPR_CAST:
        buffer_append_str(out, STR("CAST("));
        expr_print(args.items[0], out);
        buffer_printf(out, " AS %s)", type_name(expr->type).text);
        break;
    case EXPR_NOT:
        buffer_append_str(out, STR("NOT "));
        print_operand(args.items[0], out);
        break;
    case EXPR_IS_NULL:
        print_operand(args.items[0], out);
        buffer_append_str(out, STR(" IS NULL"));
        break;
    case EXPR_IN:
        print_operand(args.items[0], out);
        buffer_append_str(out, STR(" IN "));
        print_list(args.items + 1, args.count - 1, IN_ITEMS_SHOWN, out);
        break;
    case EXPR_CASE:
        print_case(args, out);
        break;
    default:
        buffer_append_str(out, str_of(expr->kind == EXPR_CALL ? expr->function->name : "coalesce"));
        print_list(args.items, args.count, SIZE_MAX, out);
    }
}
