#include "storage/scan/text_needs.h"
#include "sql/functions/function.h"
#include "sql/plan/planner.h"
#include "sql/plan/visit.h"

/* Follows one column. */
typedef struct {
    PlanVisitor visitor;
    ColumnId column;
    TextNeed need;
} Tracker;

static bool is_column(const Expr *expr, ColumnId column)
{
    return expr->kind == EXPR_COLUMN && expr->column == column;
}

static bool is_empty_text(const Expr *expr)
{
    return expr->kind == EXPR_CONSTANT && !expr->value.null && expr->value.text.length == 0;
}

/* Of a text that is one of its arguments. */
static TextNeed need_of(const Expr *expr)
{
    if (expr->kind == EXPR_IS_NULL || (expr->kind == EXPR_COMPARE && (is_empty_text(expr->args.items[0]) ||
                                                                      is_empty_text(expr->args.items[1]))))
        return NEEDS_EMPTINESS;
    return expr->kind == EXPR_CALL && str_is(STR("length"), expr->function->name) ? NEEDS_LENGTH
                                                                                  : NEEDS_BYTES;
}

static void track_arguments(Tracker *tracker, const Expr *expr)
{
    FOR_EACH (arg, expr->args)
        if (is_column(*arg, tracker->column))
            tracker->need = MIN(tracker->need, need_of(expr));
        else if (tracker->need != NEEDS_BYTES)
            track_arguments(tracker, *arg);
}

static void track_use(PlanVisitor *visitor, ColumnId *id)
{
    Tracker *tracker = CONTAINER_OF(visitor, Tracker, visitor);
    if (*id == tracker->column)
        tracker->need = NEEDS_BYTES;
}

static void track_expr(PlanVisitor *visitor, Expr **expr)
{
    if ((*expr)->kind == EXPR_COLUMN)
        track_use(visitor, &(*expr)->column);
    else
        track_arguments(CONTAINER_OF(visitor, Tracker, visitor), *expr);
}

static TextNeed need_of_column(const Operator *op, ColumnId column)
{
    Tracker tracker = {{.expr = track_expr, .use = track_use}, column, NEEDS_EMPTINESS};
    for (; op && !reads_by_position(op->plan); op = op->parent) {
        plan_visit((Plan *)op->plan, &tracker.visitor);
        if (tracker.need == NEEDS_BYTES || !columns_find(op->plan->columns, column))
            return tracker.need;
    }
    return NEEDS_BYTES;
}

const TextNeed *text_needs_of_scan(const Operator *op)
{
    Columns read = op->plan->scan.read;
    TextNeed *needs = arena_array(op->arena, TextNeed, read.count);
    for (size_t i = 0; i < read.count; i++)
        needs[i] = type_is_text(read.items[i].type) ? need_of_column(op, read.items[i].id) : NEEDS_BYTES;
    return needs;
}
