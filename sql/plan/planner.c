#include "sql/plan/planner.h"
#include "sql/plan/rewrite.h"
#include "sql/plan/visit.h"

const JoinTraits join_traits[JOIN_KIND_COUNT] = {
    [JOIN_INNER] = {"INNER", true, true, false, false, JOIN_INNER},
    [JOIN_LEFT] = {"LEFT", true, true, true, false, JOIN_RIGHT},
    [JOIN_RIGHT] = {"RIGHT", true, true, false, true, JOIN_LEFT},
    [JOIN_FULL] = {"FULL", true, true, true, true, JOIN_FULL},
    [JOIN_SEMI] = {"SEMI", true, false, false, false, JOIN_RIGHT_SEMI},
    [JOIN_ANTI] = {"ANTI", true, false, true, false, JOIN_RIGHT_ANTI},
    [JOIN_RIGHT_SEMI] = {"RIGHT SEMI", false, true, false, false, JOIN_SEMI},
    [JOIN_RIGHT_ANTI] = {"RIGHT ANTI", false, true, false, true, JOIN_ANTI},
    [JOIN_MARK] = {"MARK", true, false, true, false, JOIN_KIND_COUNT},
    [JOIN_SINGLE] = {"SINGLE", true, true, true, false, JOIN_KIND_COUNT},
};

bool reads_by_position(const Plan *plan)
{
    return plan->kind == PLAN_UNION || plan->kind == PLAN_SHARE || plan->kind >= PLAN_SEND;
}

void swap_sides(Plan *join)
{
    Plan *left = input_of(join, 0);
    join->inputs.items[0] = input_of(join, 1);
    join->inputs.items[1] = left;
    join->join.kind = join_traits[join->join.kind].mirror;
}

Column new_column(Planner *p, Type type, bool nullable, Str name)
{
    return (Column){++p->last_column, type, nullable, name};
}

Column renewed_column(Planner *p, Column column)
{
    return new_column(p, column.type, column.nullable, column.name);
}

Exprs exprs_for_columns(Planner *p, Columns columns)
{
    Exprs exprs = {0};
    FOR_EACH (column, columns)
        LIST_PUSH(p->arena, &exprs, expr_column(p->arena, *column));
    return exprs;
}

static void append_columns(Planner *p, Columns *out, Columns columns, bool padded)
{
    FOR_EACH (column, columns) {
        LIST_PUSH(p->arena, out, *column);
        out->items[out->count - 1].nullable |= padded;
    }
}

static Columns join_columns(Planner *p, const Plan *plan)
{
    const JoinTraits *traits = &join_traits[plan->join.kind];
    Columns left = input_of(plan, 0)->columns, right = input_of(plan, 1)->columns;
    size_t most = left.count + right.count + 1;
    Columns columns = {arena_alloc(p->arena, most * sizeof(Column)), 0, most};
    if (traits->left_columns)
        append_columns(p, &columns, left, traits->keeps_right);
    if (traits->right_columns)
        append_columns(p, &columns, right, traits->keeps_left);
    if (plan->join.kind == JOIN_MARK)
        LIST_PUSH(p->arena, &columns, plan->join.mark);
    return columns;
}

static Columns available_columns(Planner *p, const Plan *plan)
{
    Columns columns = {0};
    switch (plan->kind) {
    case PLAN_SCAN:
        return plan->scan.read;
    case PLAN_JOIN:
        return join_columns(p, plan);
    case PLAN_AGGREGATE:
        FOR_EACH (key, plan->aggregate.keys)
            LIST_PUSH(p->arena, &columns, column_of(input_of(plan, 0), *key));
        FOR_EACH (call, plan->aggregate.calls)
            LIST_PUSH(p->arena, &columns, call->result);
        return columns;
    case PLAN_REPEAT:
        append_columns(p, &columns, input_of(plan, 0)->columns, false);
        append_columns(p, &columns, plan->repeat.copies, false);
        LIST_PUSH(p->arena, &columns, plan->repeat.set_number);
        return columns;
    case PLAN_WINDOW:
        append_columns(p, &columns, input_of(plan, 0)->columns, false);
        FOR_EACH (call, plan->window.calls)
            LIST_PUSH(p->arena, &columns, call->call.result);
        return columns;
    case PLAN_PROJECT:
    case PLAN_UNION:
    case PLAN_SHARE:
    case PLAN_RECEIVE:
        return plan->columns;
    default:
        return plan->inputs.count ? input_of(plan, 0)->columns : plan->columns;
    }
}

Plan *derive_columns(Planner *p, Plan *plan)
{
    plan->columns = available_columns(p, plan);
    plan->columns.capacity = 0; /* the items may be shared, so a push must copy them */
    return plan;
}

Plan *rewrite_inputs(Planner *p, Plan *plan, Pass *pass)
{
    FOR_EACH (input, plan->inputs) {
        Columns columns = (*input)->columns;
        *input = pass(p, *input);
        if (reads_by_position(plan))
            *input = arrange_columns(p, *input, columns);
    }
    return derive_columns(p, plan);
}

Plan *make_empty(Planner *p, Columns columns)
{
    Plan *plan = plan_new(p->arena, PLAN_VALUES, NULL, NULL);
    plan->columns = columns;
    return plan;
}

Plan *make_one_row(Planner *p)
{
    Plan *plan = make_empty(p, (Columns){0});
    plan->rows = 1;
    plan->values.rows = 1;
    return plan;
}

static Plan *make_over(Planner *p, PlanKind kind, Plan *input)
{
    Plan *plan = plan_new(p->arena, kind, input, NULL);
    plan->rows = input->rows;
    return plan;
}

Plan *make_filter(Planner *p, Plan *input, Exprs conditions)
{
    if (conditions.count == 0)
        return input;
    Plan *plan = make_over(p, PLAN_FILTER, input);
    plan->filter.conditions = conditions;
    return derive_columns(p, plan);
}

Plan *make_project(Planner *p, Plan *input, Columns columns, Exprs exprs)
{
    Plan *plan = make_over(p, PLAN_PROJECT, input);
    plan->columns = LIST_COPY(p->arena, columns);
    plan->project.exprs = exprs;
    for (size_t i = 0; i < exprs.count; i++)
        plan->columns.items[i].nullable = exprs.items[i]->nullable;
    return plan;
}

Plan *make_join(Planner *p, JoinKind kind, Plan *left, Plan *right, Exprs conditions)
{
    Plan *plan = plan_new(p->arena, PLAN_JOIN, left, right);
    plan->join.kind = kind;
    plan->join.conditions = conditions;
    return derive_columns(p, plan);
}

Plan *make_aggregate(Planner *p, Plan *input, AggregatePlan aggregate)
{
    Plan *plan = make_over(p, PLAN_AGGREGATE, input);
    plan->aggregate = aggregate;
    return derive_columns(p, plan);
}

Plan *make_limit(Planner *p, Plan *input, uint64_t count)
{
    Plan *plan = make_over(p, PLAN_LIMIT, input);
    plan->limit.count = count;
    plan->rows = MIN(input->rows, (double)count);
    return derive_columns(p, plan);
}

Plan *arrange_columns(Planner *p, Plan *input, Columns columns)
{
    bool same = input->columns.count == columns.count;
    for (size_t i = 0; same && i < columns.count; i++)
        same = input->columns.items[i].id == columns.items[i].id;
    if (same)
        return input;
    Columns current = {0};
    FOR_EACH (column, columns)
        LIST_PUSH(p->arena, &current, column_of(input, column->id));
    return make_project(p, input, current, exprs_for_columns(p, current));
}

Plan *extend_columns(Planner *p, Plan *input, Columns columns, Exprs exprs)
{
    if (columns.count == 0)
        return input;
    Columns all = LIST_COPY(p->arena, input->columns);
    Exprs all_exprs = exprs_for_columns(p, all);
    append_columns(p, &all, columns, false);
    exprs_append(p->arena, &all_exprs, exprs);
    return make_project(p, input, all, all_exprs);
}

const ColumnStatistics *scanned_statistics(const ScanPlan *scan, ColumnId column)
{
    return &table_scanned_column(scan->table, scan->positions.items[columns_position(scan->read, column)])
                ->statistics;
}

ColumnIds columns_read(Planner *p, const Plan *plan, ColumnSet read)
{
    ColumnIds ids = {0};
    FOR_EACH (column, plan->columns)
        if (column_set_has(read, column->id))
            column_ids_add(p->arena, &ids, column->id);
    return ids;
}

Column ensure_column(Planner *p, Plan **plan, Expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        return column_of(*plan, expr->column);
    Column column = new_column(p, expr->type, expr->nullable, (Str){0});
    *plan = extend_columns(p, *plan, (Columns){&column, 1, 0}, EXPRS(p->arena, expr));
    return column;
}

typedef struct {
    PlanVisitor visitor;
    ExprMapper mapper;
    Planner *p;
    ColumnId *renamed; /* by old id; 0 for a column from outside */
} Cloner;

static void rename_use(PlanVisitor *visitor, ColumnId *id)
{
    ColumnId renamed = CONTAINER_OF(visitor, Cloner, visitor)->renamed[*id];
    *id = renamed ? renamed : *id;
}

static void rename_definition(PlanVisitor *visitor, Column *column)
{
    Cloner *cloner = CONTAINER_OF(visitor, Cloner, visitor);
    if (!cloner->renamed[column->id])
        cloner->renamed[column->id] = ++cloner->p->last_column;
    column->id = cloner->renamed[column->id];
}

static Expr *rename_column_expr(ExprMapper *mapper, Expr *expr)
{
    Cloner *cloner = CONTAINER_OF(mapper, Cloner, mapper);
    Expr *copy = arena_copy(cloner->p->arena, expr, sizeof *expr);
    rename_use(&cloner->visitor, &copy->column);
    return copy;
}

static void rename_in_expr(PlanVisitor *visitor, Expr **expr)
{
    Cloner *cloner = CONTAINER_OF(visitor, Cloner, visitor);
    *expr = expr_map_columns(cloner->p->arena, *expr, &cloner->mapper);
}

static Plan *clone_node(Cloner *cloner, const Plan *plan)
{
    Plan *copy = plan_copy(cloner->p->arena, plan);
    FOR_EACH (input, copy->inputs)
        *input = clone_node(cloner, *input);
    plan_visit(copy, &cloner->visitor);
    return derive_columns(cloner->p, copy);
}

Plan *clone_plan(Planner *p, Plan *plan)
{
    p->nodes_cloned += count_nodes(plan, PLAN_NODES_MAX);
    p->overgrown |= p->nodes_cloned >= PLAN_NODES_MAX;
    if (p->overgrown) {
        Columns columns = {0};
        FOR_EACH (column, plan->columns)
            LIST_PUSH(p->arena, &columns, renewed_column(p, *column));
        return make_empty(p, columns);
    }
    Arena scratch = arena_make(p->arena->budget);
    Cloner cloner = {{rename_in_expr, rename_use, rename_definition},
                     {rename_column_expr},
                     p,
                     arena_array(&scratch, ColumnId, p->last_column + 1)};
    Plan *copy = clone_node(&cloner, plan);
    arena_free(&scratch);
    return copy;
}

size_t count_nodes(const Plan *plan, size_t most)
{
    size_t count = 1;
    FOR_EACH (input, plan->inputs)
        if (count < most)
            count += count_nodes(*input, most - count);
    return count;
}

typedef struct {
    PlanVisitor visitor;
    Arena *arena;
    ColumnSet set;
    bool found;
} Search;

static void search_set(PlanVisitor *visitor, Expr **expr)
{
    Search *search = CONTAINER_OF(visitor, Search, visitor);
    search->found = search->found || expr_reads_any(*expr, search->set);
}

bool node_reads_any(Plan *plan, ColumnSet set)
{
    Search search = {.visitor.expr = search_set, .set = set};
    plan_visit(plan, &search.visitor);
    return search.found;
}

static void search_volatile(PlanVisitor *visitor, Expr **expr)
{
    CONTAINER_OF(visitor, Search, visitor)->found |= expr_is_volatile(*expr);
}

bool node_is_volatile(Plan *plan)
{
    Search search = {.visitor.expr = search_volatile};
    plan_visit(plan, &search.visitor);
    return search.found;
}

static void collect_read(PlanVisitor *visitor, Expr **expr)
{
    Search *search = CONTAINER_OF(visitor, Search, visitor);
    column_set_add_read(search->arena, &search->set, *expr);
}

static void collect_used(PlanVisitor *visitor, ColumnId *id)
{
    Search *search = CONTAINER_OF(visitor, Search, visitor);
    column_set_add(search->arena, &search->set, *id);
}

void node_collect_columns(Planner *p, Plan *plan, ColumnSet *out)
{
    Search search = {.visitor = {.expr = collect_read, .use = collect_used}, .arena = p->arena, .set = *out};
    plan_visit(plan, &search.visitor);
    *out = search.set;
}
