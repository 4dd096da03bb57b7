#include "sql/plan/rewrite.h"
#include "sql/types/widening.h"

bool expr_equates_columns(const Expr *expr)
{
    return expr_compares(expr, COMPARE_EQ) && arg_of(expr, 0)->kind == EXPR_COLUMN &&
           arg_of(expr, 1)->kind == EXPR_COLUMN;
}

static bool find_only_column(const Expr *expr, const Expr **found)
{
    if (expr->kind == EXPR_COLUMN) {
        bool agrees = !*found || (*found)->column == expr->column;
        *found = expr;
        return agrees;
    }
    FOR_EACH (arg, expr->args)
        if (!find_only_column(*arg, found))
            return false;
    return true;
}

const Expr *expr_only_column(const Expr *expr)
{
    const Expr *found = NULL;
    return find_only_column(expr, &found) ? found : NULL;
}

size_t expr_size(const Expr *expr, size_t most)
{
    size_t size = 1;
    for (size_t i = 0; i < expr->args.count && size < most; i++)
        size += expr_size(arg_of(expr, i), most - size);
    return size;
}

static bool cast_may_fail(Type from, Type to)
{
    return !type_widens(from, to) && !(type_is_number(from) && to.id == TYPE_DOUBLE);
}

bool expr_may_fail(const Expr *expr)
{
    FOR_EACH (arg, expr->args)
        if (expr_may_fail(*arg))
            return true;
    return expr->kind == EXPR_CALL ||
           (expr->kind == EXPR_CAST && cast_may_fail(arg_of(expr, 0)->type, expr->type));
}

bool exprs_have(Exprs exprs, const Expr *expr)
{
    FOR_EACH (other, exprs)
        if (expr_equal(*other, expr))
            return true;
    return false;
}

void exprs_add(Arena *arena, Exprs *exprs, Expr *expr)
{
    enum { SEARCHED_MAX = 256 }; /* a duplicate is only wasteful, and so is a quadratic search */
    if (exprs->count > SEARCHED_MAX || !exprs_have(*exprs, expr) || expr_is_volatile(expr))
        LIST_PUSH(arena, exprs, expr);
}

void exprs_append(Arena *arena, Exprs *exprs, Exprs more)
{
    FOR_EACH (expr, more)
        LIST_PUSH(arena, exprs, *expr);
}

Exprs expr_operands(Arena *arena, Expr *expr, ExprKind kind)
{
    return expr->kind == kind ? expr->args : EXPRS(arena, expr);
}

Expr *expr_with_args(Arena *arena, const Expr *expr, Exprs args)
{
    if (expr->kind == EXPR_COMPARE)
        return expr_compare(arena, expr->comparison, args.items[0], args.items[1]);
    if (expr->kind != EXPR_CALL && expr->kind != EXPR_CAST)
        return expr_node(arena, expr->kind, expr->type, args);
    Expr *copy = arena_copy(arena, expr, sizeof *expr);
    copy->args = args;
    for (size_t i = 0; i < args.count; i++)
        copy->nullable |= args.items[i]->nullable && !arg_of(expr, i)->nullable;
    return copy;
}

Expr *expr_map_columns(Arena *arena, Expr *expr, ExprMapper *mapper)
{
    if (expr->kind == EXPR_COLUMN)
        return mapper->map(mapper, expr);
    Exprs args = expr->args;
    for (size_t i = 0; i < args.count; i++) {
        Expr *arg = expr_map_columns(arena, arg_of(expr, i), mapper);
        if (arg == arg_of(expr, i))
            continue;
        if (args.items == expr->args.items)
            args = LIST_COPY(arena, args);
        args.items[i] = arg;
    }
    return args.items == expr->args.items ? expr : expr_with_args(arena, expr, args);
}

typedef struct {
    ExprMapper mapper;
    Substitution substitution;
    bool met_volatile;
    size_t growth;
} Substituter;

static Expr *substitute_column(ExprMapper *mapper, Expr *expr)
{
    Substituter *substituter = CONTAINER_OF(mapper, Substituter, mapper);
    Substitution substitution = substituter->substitution;
    const Column *column = columns_find(substitution.columns, expr->column);
    if (!column)
        return expr;
    Expr *definition = substitution.exprs.items[column - substitution.columns.items];
    substituter->met_volatile |= expr_is_volatile(definition);
    substituter->growth += expr_size(definition, SUBSTITUTED_SIZE_MAX + 2) - 1;
    return definition;
}

Expr *substitute(Planner *p, Expr *expr, Substitution substitution)
{
    Substituter substituter = {{substitute_column}, substitution, false, 0};
    return expr_map_columns(p->arena, expr, &substituter.mapper);
}

Exprs substitute_all(Planner *p, Exprs exprs, Substitution substitution)
{
    Exprs out = {0};
    FOR_EACH (expr, exprs)
        LIST_PUSH(p->arena, &out, substitute(p, *expr, substitution));
    return out;
}

Column define_column(Planner *p, Substitution *definitions, Expr *expr)
{
    for (size_t i = 0; i < definitions->exprs.count; i++)
        if (expr_equal(definitions->exprs.items[i], expr))
            return definitions->columns.items[i];
    Column column = new_column(p, expr->type, expr->nullable, (Str){0});
    LIST_PUSH(p->arena, &definitions->columns, column);
    LIST_PUSH(p->arena, &definitions->exprs, expr);
    return column;
}

Expr *substitute_below(Planner *p, Expr *expr, const Plan *project)
{
    Substituter substituter = {{substitute_column}, definitions_of(project), false, 0};
    Expr *below = expr_map_columns(p->arena, expr, &substituter.mapper);
    bool too_large = substituter.growth > 0 && expr->kind != EXPR_COLUMN &&
                     expr_size(below, SUBSTITUTED_SIZE_MAX + 1) > SUBSTITUTED_SIZE_MAX;
    return substituter.met_volatile || too_large ? NULL : below;
}

typedef struct {
    ExprMapper mapper;
    Arena *arena;
    ColumnSet columns;
} Nuller;

static Expr *null_column(ExprMapper *mapper, Expr *expr)
{
    Nuller *nuller = CONTAINER_OF(mapper, Nuller, mapper);
    return column_set_has(nuller->columns, expr->column) ? expr_null(nuller->arena, expr->type) : expr;
}

bool rejects_nulls(Planner *p, Expr *condition, ColumnSet columns)
{
    if (!expr_reads_any(condition, columns))
        return false;
    Nuller nuller = {{null_column}, p->arena, columns};
    Exprs left = {0};
    add_condition(p, &left, expr_map_columns(p->arena, condition, &nuller.mapper));
    return conditions_are_false(left);
}

Expr *implied_condition(Planner *p, Expr *condition, ColumnSet columns)
{
    if (expr_reads_only(condition, columns) && !expr_is_volatile(condition))
        return condition;
    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR)
        return NULL;
    Exprs parts = {0};
    FOR_EACH (arg, condition->args) {
        Expr *part = implied_condition(p, *arg, columns);
        if (part)
            exprs_add(p->arena, &parts, part);
        else if (condition->kind == EXPR_OR)
            return NULL;
    }
    if (parts.count == 0)
        return NULL;
    return condition->kind == EXPR_OR ? expr_or(p->arena, parts) : expr_and(p->arena, parts);
}

/* Whether the condition sees only its column's value. A function might also see its type. */
static bool compares_with_constants(const Expr *expr)
{
    if (expr->kind == EXPR_CALL || expr->kind == EXPR_CAST)
        return false;
    FOR_EACH (arg, expr->args)
        if (!compares_with_constants(*arg))
            return false;
    return true;
}

static void infer_across(Planner *p, Exprs *conditions, Expr *condition, const Expr *from, Expr *to)
{
    bool alike = type_equal(from->type, to->type) && !type_is_real(to->type);
    if (!alike && !compares_with_constants(condition))
        return;
    Column column = {.id = from->column};
    Substitution substitution = {{&column, 1, 0}, {&to, 1, 0}};
    exprs_add(p->arena, conditions, substitute(p, condition, substitution));
}

void infer_conditions(Planner *p, Exprs *conditions, Exprs equalities)
{
    enum { CONDITIONS_MAX = 256 };
    for (size_t i = 0; i < conditions->count && conditions->count < CONDITIONS_MAX; i++) {
        Expr *condition = conditions->items[i];
        const Expr *column = expr_only_column(condition);
        if (!column || expr_is_volatile(condition))
            continue;
        FOR_EACH (equality, equalities)
            for (size_t side = 0; side < 2 && expr_equates_columns(*equality); side++)
                if (arg_of(*equality, side)->column == column->column)
                    infer_across(p, conditions, condition, column, arg_of(*equality, 1 - side));
    }
}
