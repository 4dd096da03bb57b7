/* UNION, INTERSECT and EXCEPT, in terms of UNION ALL, DISTINCT and joins. */
#include "sql/bind/binder.h"
#include "sql/functions/aggregate.h"

/* Casts the inputs to their common types, and returns new columns of those types. */
static Columns unify(Binder *binder, Plans inputs)
{
    Columns columns = {0};
    FOR_EACH (column, inputs.items[0]->columns)
        LIST_PUSH(binder->arena, &columns, binder_column_like(binder, *column));
    FOR_EACH (input, inputs)
        for (size_t i = 0; i < columns.count; i++)
            columns.items[i].type = type_common(columns.items[i].type, (*input)->columns.items[i].type);
    FOR_EACH (input, inputs) {
        Plan *project = node_project(binder->arena, *input, true);
        for (size_t i = 0; i < columns.count; i++) {
            Expr **expr = &project->project.exprs.items[i];
            *expr = expr_cast(binder->arena, *expr, columns.items[i].type);
            columns.items[i].nullable |= (*expr)->nullable;
            if ((*expr)->kind != EXPR_COLUMN) {
                project->columns.items[i] = binder_column_for(binder, columns.items[i].name, *expr);
                *input = project;
            }
        }
    }
    return columns;
}

Plan *node_union(Binder *binder, Plans inputs)
{
    if (inputs.count == 1)
        return inputs.items[0];
    Plan *plan = plan_new(binder->arena, PLAN_UNION, NULL, NULL);
    plan->columns = unify(binder, inputs);
    FOR_EACH (input, inputs)
        LIST_PUSH(binder->arena, &plan->inputs, *input);
    return plan;
}

/* Each distinct row, and last how often it comes. */
static Plan *count_copies(Binder *binder, Plan *input)
{
    Plan *plan = node_distinct(binder->arena, input);
    AggregateCall count = aggregate_call(AGGREGATE_COUNT, NULL, binder->next_column++, binder->arena);
    LIST_PUSH(binder->arena, &plan->aggregate.calls, count);
    LIST_PUSH(binder->arena, &plan->columns, count.result);
    return plan;
}

static Plan *match_rows(Binder *binder, const AstOperand *operand, Plan *left, Plan *right)
{
    Arena *arena = binder->arena;
    Plan *sides[] = {left, right};
    size_t width = unify(binder, (Plans){.items = sides, .count = 2}).count;
    if (operand->all) { /* a row's nth copy has a match if the right side has at least n */
        sides[0] = node_number_rows(binder, sides[0], sides[0]->columns, (SortKeys){0});
        sides[1] = count_copies(binder, sides[1]);
    }
    Plan *join = node_join(arena, operand->op == SET_INTERSECT ? JOIN_SEMI : JOIN_ANTI, sides[0], sides[1]);
    for (size_t i = 0; i < join->columns.count; i++)
        LIST_PUSH(arena, &join->join.conditions,
                  expr_compare(arena, i < width ? COMPARE_SAME : COMPARE_LE,
                               expr_column(arena, sides[0]->columns.items[i]),
                               expr_column(arena, sides[1]->columns.items[i])));
    if (!operand->all)
        return node_distinct(arena, join);
    Plan *project = node_project(arena, join, true);
    project->columns.count = project->project.exprs.count = width;
    return project;
}

/* A run of unions, of which the first `distinct` operands lose their duplicates. */
typedef struct {
    Plans inputs;
    size_t distinct;
} UnionRun;

static Plan *close_run(Binder *binder, UnionRun *run)
{
    Plans rest = run->inputs;
    if (run->distinct > 0) {
        Plan *head = node_union(binder, (Plans){.items = rest.items, .count = run->distinct});
        rest = (Plans){.items = rest.items + run->distinct - 1, .count = rest.count - run->distinct + 1};
        rest.items[0] = node_distinct(binder->arena, head);
    }
    *run = (UnionRun){0};
    return node_union(binder, rest);
}

Status bind_compound(const Environment *environment, const AstQuery *query, Source *out)
{
    Binder *binder = environment->binder;
    TRY(bind_source(environment, query->operands.items[0].query, out));
    if (query->operands.count == 1)
        return OK;
    UnionRun run = {0};
    LIST_PUSH(binder->arena, &run.inputs, out->plan);
    for (size_t i = 1; i < query->operands.count; i++) {
        const AstOperand *operand = &query->operands.items[i];
        Source right;
        TRY(bind_source(environment, operand->query, &right));
        if (right.fields.count != out->fields.count)
            return fail(binder->err, ERR_SET_COLUMN_COUNT,
                        "The used SELECT statements have a different number of columns: %zu and %zu",
                        out->fields.count, right.fields.count);
        if (operand->op != SET_UNION) {
            TRY(binder_descend(binder));
            right.plan = match_rows(binder, operand, close_run(binder, &run), right.plan);
        }
        LIST_PUSH(binder->arena, &run.inputs, right.plan);
        if (operand->op == SET_UNION && !operand->all)
            run.distinct = run.inputs.count;
    }
    Fields names = out->fields;
    *out = source_of(binder->arena, close_run(binder, &run));
    for (size_t i = 0; i < names.count; i++)
        out->fields.items[i].column.name = names.items[i].column.name;
    return OK;
}
