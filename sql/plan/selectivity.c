/* sql/plan/selectivity.c: the share of rows that pass a condition. Values are taken to be spread evenly
 * between their bounds, and different columns to be independent. */
#include "sql/functions/function.h"
#include "sql/plan/estimate.h"
#include <math.h>

#define UNKNOWN_EQUALITY 0.05
#define UNKNOWN_RANGE 0.33
#define THRESHOLD_PASSED 0.05 /* a HAVING that names a bound is usually after a few groups */
#define UNKNOWN_PATTERN 0.08
#define UNKNOWN_CONDITION 0.5

double value_position(Type type, Value value)
{
    return type_is_real(type) ? value.real : (double)value.integer;
}

ColumnEstimate expr_estimate(Planner *p, const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        return *column_estimate(p, expr->column);
    ColumnEstimate estimate = {.domain = 1, .distinct = 1};
    bool chooses = expr->kind == EXPR_CASE;
    for (size_t i = 0; i < expr->args.count; i++) {
        if (chooses && i % 2 == 0 && i + 1 < expr->args.count)
            continue;
        ColumnEstimate arg = expr_estimate(p, arg_of(expr, i));
        estimate.domain = chooses ? estimate.domain + arg.domain : estimate.domain * arg.domain;
        estimate.distinct = chooses ? estimate.distinct + arg.distinct : estimate.distinct * arg.distinct;
        if (arg.origin_rows > estimate.origin_rows) {
            estimate.origin = arg.origin;
            estimate.origin_rows = arg.origin_rows;
        }
    }
    double most = MAX(estimate.origin_rows, 2);
    if (expr->type.id == TYPE_BOOLEAN)
        most = 2;
    else if (expr->kind == EXPR_CALL && type_is_integer(expr->type) && expr->args.count == 1 &&
             type_is_temporal(arg_of(expr, 0)->type))
        most = 30; /* a field of a date */
    estimate.domain = MIN(estimate.domain, most);
    estimate.distinct = MIN(estimate.distinct, most);
    return estimate;
}

/* The part of a column's bounds that conditions leave. */
typedef struct {
    ColumnId column;
    double min, max, step;
} Range;
typedef LIST(Range) Ranges;

static bool limits_range(Planner *p, const Expr *expr)
{
    return expr->kind == EXPR_COMPARE && expr->comparison >= COMPARE_LT && expr->comparison <= COMPARE_GE &&
           arg_of(expr, 0)->kind == EXPR_COLUMN && expr_is_constant(arg_of(expr, 1)) &&
           column_estimate(p, arg_of(expr, 0)->column)->bounded;
}

static Range *range_of(Planner *p, Ranges *ranges, const Expr *column)
{
    FOR_EACH (range, *ranges)
        if (range->column == column->column)
            return range;
    const ColumnEstimate *estimate = column_estimate(p, column->column);
    LIST_PUSH(p->arena, ranges,
              (Range){column->column, estimate->min, estimate->max, !type_is_real(column->type)});
    return &ranges->items[ranges->count - 1];
}

static Ranges ranges_of(Planner *p, Exprs conditions)
{
    Ranges ranges = {0};
    FOR_EACH (item, conditions) {
        const Expr *condition = *item;
        if (!limits_range(p, condition))
            continue;
        Range *range = range_of(p, &ranges, arg_of(condition, 0));
        double bound = value_position(arg_of(condition, 1)->type, arg_of(condition, 1)->value);
        if (condition->comparison <= COMPARE_LE)
            range->max = MIN(range->max, bound - range->step * (condition->comparison == COMPARE_LT));
        else
            range->min = MAX(range->min, bound + range->step * (condition->comparison == COMPARE_GT));
    }
    return ranges;
}

static double range_share(const ColumnEstimate *estimate, const Range *range)
{
    double whole = estimate->max - estimate->min + range->step, least = 1 / MAX(estimate->domain, 2);
    double share = (range->max - range->min + range->step) / whole;
    return isfinite(share) ? MIN(1, MAX(share, least)) : 1;
}

static double equality_selectivity(Planner *p, const Expr *expr)
{
    ColumnEstimate left = expr_estimate(p, arg_of(expr, 0)), right = expr_estimate(p, arg_of(expr, 1));
    double domain = MAX(left.domain, right.domain), values = (double)expr->args.count - 1;
    if (left.domain == 0 || right.domain == 0)
        return MIN(1, values * UNKNOWN_EQUALITY);
    if (arg_of(expr, 0)->kind != EXPR_COLUMN && expr_is_constant(arg_of(expr, 1)))
        domain = MIN(domain, 1 / UNKNOWN_EQUALITY); /* a function is likely to merge values */
    return MIN(1, values / domain) * (1 - left.null_fraction);
}

static double inequality_selectivity(Planner *p, const Expr *expr)
{
    const Expr *left = arg_of(expr, 0), *right = arg_of(expr, 1);
    if (left->kind != EXPR_COLUMN)
        return UNKNOWN_RANGE;
    if (right->kind == EXPR_COLUMN)
        return UNKNOWN_CONDITION;
    const Plan *origin = column_estimate(p, left->column)->origin;
    bool is_threshold = origin && origin->kind == PLAN_AGGREGATE && expr_is_constant(right) &&
                        type_is_number(right->type) && expr->comparison >= COMPARE_GT &&
                        value_position(right->type, right->value) > 1;
    return is_threshold ? THRESHOLD_PASSED : UNKNOWN_RANGE;
}

static double condition_selectivity(Planner *p, Expr *expr)
{
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return expr_is_truth(expr, true);
    case EXPR_AND:
        return selectivity(p, expr->args);
    case EXPR_OR: {
        double none = 1;
        FOR_EACH (arg, expr->args)
            none *= 1 - selectivity(p, (Exprs){arg, 1, 0});
        return 1 - none;
    }
    case EXPR_NOT:
        return MAX(1 - condition_selectivity(p, arg_of(expr, 0)), UNKNOWN_EQUALITY);
    case EXPR_IS_NULL:
        return MAX(expr_estimate(p, arg_of(expr, 0)).null_fraction, 0.001);
    case EXPR_IN:
        return equality_selectivity(p, expr);
    case EXPR_COMPARE:
        if (expr->comparison == COMPARE_NE)
            return MAX(1 - equality_selectivity(p, expr), UNKNOWN_EQUALITY);
        return expr->comparison == COMPARE_EQ || expr->comparison == COMPARE_SAME
                   ? equality_selectivity(p, expr)
                   : inequality_selectivity(p, expr);
    case EXPR_CALL:
        return type_is_text(expr->args.count ? arg_of(expr, 0)->type : expr->type) ? UNKNOWN_PATTERN
                                                                                   : UNKNOWN_CONDITION;
    default:
        return UNKNOWN_CONDITION;
    }
}

double selectivity(Planner *p, Exprs conditions)
{
    double share = 1;
    Ranges ranges = ranges_of(p, conditions);
    FOR_EACH (range, ranges) {
        const ColumnEstimate *estimate = column_estimate(p, range->column);
        share *= range_share(estimate, range) * (1 - estimate->null_fraction);
    }
    FOR_EACH (condition, conditions)
        if (!limits_range(p, *condition))
            share *= condition_selectivity(p, *condition);
    return share;
}

static void narrow_domain(ColumnEstimate *estimate, double domain)
{
    estimate->domain = MIN(estimate->domain, MAX(domain, 1));
    estimate->distinct = MIN(estimate->distinct, estimate->domain);
    estimate->null_fraction = 0;
}

void narrow_estimates(Planner *p, Exprs conditions)
{
    Ranges ranges = ranges_of(p, conditions);
    FOR_EACH (range, ranges) {
        ColumnEstimate *estimate = column_estimate(p, range->column);
        narrow_domain(estimate, estimate->domain * range_share(estimate, range));
        estimate->min = range->min;
        estimate->max = MAX(range->min, range->max);
    }
    FOR_EACH (condition, conditions)
        if (tests_membership(*condition))
            narrow_domain(column_estimate(p, arg_of(*condition, 0)->column),
                          (double)(*condition)->args.count - 1);
}
