/* sql/plan/rewrite.h: making expressions from expressions. What does not change is shared. */
#pragma once
#include "sql/plan/planner.h"

/* Putting expressions in place of columns may make none larger than this, or chains of projections
 * could double one at each step. */
enum { SUBSTITUTED_SIZE_MAX = 200 };

static inline bool expr_is_constant(const Expr *expr)
{
    return expr->kind == EXPR_CONSTANT;
}

static inline bool expr_is_null_constant(const Expr *expr)
{
    return expr_is_constant(expr) && expr->value.null;
}

static inline bool expr_is_truth(const Expr *expr, bool truth)
{
    return expr_is_constant(expr) && !expr->value.null && (expr->value.integer != 0) == truth;
}

static inline bool expr_compares(const Expr *expr, Comparison comparison)
{
    return expr->kind == EXPR_COMPARE && expr->comparison == comparison;
}

static inline Expr *arg_of(const Expr *expr, size_t index)
{
    return expr->args.items[index];
}

/* column = column */
bool expr_equates_columns(const Expr *expr);

/* column = constant, or column IN (constants) */
bool tests_membership(const Expr *expr);

/* The one column that it reads, or NULL if it reads none or several. */
const Expr *expr_only_column(const Expr *expr);

/* The nodes of its tree, counted no further than `most`. */
size_t expr_size(const Expr *expr, size_t most);

/* False only if no row can make it fail, as by overflow. Any call might. */
bool expr_may_fail(const Expr *expr);

bool exprs_have(Exprs exprs, const Expr *expr);
void exprs_add(Arena *arena, Exprs *exprs, Expr *expr); /* unless an equal one is there */
void exprs_append(Arena *arena, Exprs *exprs, Exprs more);

/* The operands of an AND or an OR, or else the expression alone. */
Exprs expr_operands(Arena *arena, Expr *expr, ExprKind kind);

Expr *expr_with_args(Arena *arena, const Expr *expr, Exprs args);

typedef struct ExprMapper {
    Expr *(*map)(struct ExprMapper *mapper, Expr *column);
} ExprMapper;
Expr *expr_map_columns(Arena *arena, Expr *expr, ExprMapper *mapper);

/* exprs[i] stands in for columns[i]. */
typedef struct {
    Columns columns;
    Exprs exprs;
} Substitution;

Expr *substitute(Planner *p, Expr *expr, Substitution substitution);
Exprs substitute_all(Planner *p, Exprs exprs, Substitution substitution);

static inline Substitution definitions_of(const Plan *project)
{
    return (Substitution){project->columns, project->project.exprs};
}

static inline Expr *definition_of(const Plan *project, ColumnId column)
{
    return project->project.exprs.items[columns_position(project->columns, column)];
}

/* The input's column that a projection's is a copy of, or 0. */
static inline ColumnId copied_column(const Plan *project, ColumnId column)
{
    const Expr *expr = definition_of(project, column);
    return expr->kind == EXPR_COLUMN ? expr->column : 0;
}

/* The column of `definitions` that holds the expression, which is added unless an equal one is there. */
Column define_column(Planner *p, Substitution *definitions, Expr *expr);

/* The expression in terms of the projection's input, or NULL if that would repeat a volatile call or
 * grow too large. */
Expr *substitute_below(Planner *p, Expr *expr, const Plan *project);

/* Folds constants and puts comparisons in a standard form. A constant that fails is left to fail if it
 * is ever reached. */
Expr *simplify(Planner *p, Expr *expr);

/* Adds the conjuncts of a condition, simplified, that are not TRUE. NULL counts as FALSE. */
void add_condition(Planner *p, Exprs *conditions, Expr *condition);
Exprs simplify_conditions(Planner *p, Exprs conditions);
bool conditions_are_false(Exprs conditions);

/* Whether the condition cannot be true when all of these columns are NULL. */
bool rejects_nulls(Planner *p, Expr *condition, ColumnSet columns);

/* A condition on these columns alone that holds whenever `condition` does, or NULL. */
Expr *implied_condition(Planner *p, Expr *condition, ColumnSet columns);

/* Adds what follows for b from a = b and a condition on a alone. */
void infer_conditions(Planner *p, Exprs *conditions, Exprs equalities);
