/* sql/plan/physical.c: the last choices for single nodes: a join's keys, where a limit
 * acts, and which shards a scan reads. */
#include "sql/functions/window.h"
#include "sql/plan/estimate.h"
#include "sql/plan/partitioning.h"
#include "sql/vector/vector.h"

enum { SHARD_COMBINATIONS_MAX = 1024 };
#define TOP_N_MAX (UINT64_C(1) << 40)

static void add_key(Planner *p, Plan *plan, Expr *left, Expr *right, KeyNulls nulls)
{
    ColumnId left_id = ensure_column(p, &plan->inputs.items[0], left).id;
    ColumnId right_id = ensure_column(p, &plan->inputs.items[1], right).id;
    LIST_PUSH(p->arena, &plan->join.keys, (JoinKey){.left = left_id, .right = right_id, .nulls = nulls});
}

bool split_inequality(Planner *p, const Expr *condition, ColumnSet columns, Expr **inside, Expr **outside)
{
    if (condition->kind != EXPR_COMPARE || condition->comparison < COMPARE_LT ||
        condition->comparison > COMPARE_GE)
        return false;
    Expr *equality = expr_compare(p->arena, COMPARE_EQ, arg_of(condition, 0), arg_of(condition, 1));
    return split_equality(equality, columns, inside, outside);
}

/* Such work is dear, and unlike arithmetic it has no range to leave. */
static bool only_builds_text(const Expr *expr)
{
    FOR_EACH (arg, expr->args)
        if (!only_builds_text(*arg))
            return false;
    return expr->args.count == 0 || type_is_text(expr->type);
}

/* Where a row is in many pairs, the parts of a condition that read one side are computed before the join.
 * Parts that run only on some rows stay. */
static Expr *compute_before_join(Planner *p, Plan *plan, Expr *expr, bool only_text)
{
    if (expr->args.count == 0 || expr_is_volatile(expr))
        return expr;
    FOR_EACH (side, plan->inputs)
        if (expr_is_over(expr, (*side)->columns) && (!only_text || only_builds_text(expr)))
            return expr_column(p->arena, ensure_column(p, side, expr));
    if (expr->kind == EXPR_AND || expr->kind == EXPR_OR || expr->kind == EXPR_CASE ||
        expr->kind == EXPR_COALESCE)
        return expr;
    Exprs args = LIST_COPY(p->arena, expr->args);
    FOR_EACH (arg, args)
        *arg = compute_before_join(p, plan, *arg, only_text);
    return expr_with_args(p->arena, expr, args);
}

static bool has_crowded_keys(Planner *p, const Plan *plan)
{
    enum { CROWD_ROWS = 64 };
    ColumnIds keys = {0};
    FOR_EACH (key, plan->join.keys)
        LIST_PUSH(p->arena, &keys, key->right);
    double rows = input_of(plan, 1)->rows;
    return keys.count == 0 || most_groups(p, keys, rows) * CROWD_ROWS <= rows;
}

/* A row that never reaches a condition should not fail on it, as by overflow. The sides of an inequality are
 * worth that risk, since the join can search by two columns. */
static void lighten_conditions(Planner *p, Plan *plan, ColumnSet right_columns)
{
    Expr *left, *right;
    FOR_EACH (condition, plan->join.conditions) {
        bool meets_every_row = plan->join.keys.count == 0 && condition == plan->join.conditions.items;
        bool is_searchable = split_inequality(p, *condition, right_columns, &right, &left);
        *condition = compute_before_join(p, plan, *condition, !meets_every_row && !is_searchable);
    }
}

static void extract_keys(Planner *p, Plan *plan)
{
    JoinPlan *join = &plan->join;
    ColumnSet right_columns = column_set_of(p->arena, input_of(plan, 1)->columns);
    Exprs others = {0};
    Expr *left, *right;
    FOR_EACH (condition, join->conditions)
        if (split_equality(*condition, right_columns, &right, &left))
            add_key(p, plan, left, right,
                    (*condition)->comparison == COMPARE_SAME ? NULLS_MATCH : NULLS_DIFFER);
        else
            LIST_PUSH(p->arena, &others, *condition);
    if (join->test && !join->conditions.count && expr_compares(join->test, COMPARE_EQ) &&
        split_equality(join->test, right_columns, &right, &left)) {
        add_key(p, plan, left, right, NULLS_UNKNOWN);
        join->test = NULL;
    }
    join->conditions = others;
    if (others.count > 0 && has_crowded_keys(p, plan))
        lighten_conditions(p, plan, right_columns);
}

Plan *implement_joins(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, implement_joins);
    if (plan->kind != PLAN_JOIN)
        return plan;
    JoinPlan *join = &plan->join;
    bool tests_existence = !join_traits[join->kind].right_columns && !join->conditions.count && !join->test;
    if (tests_existence || (join->kind == JOIN_SINGLE && !join->conditions.count))
        plan->inputs.items[1] = make_limit(p, input_of(plan, 1), tests_existence ? 1 : 2);
    else
        choose_build_side(p, plan);
    extract_keys(p, plan);
    return derive_columns(p, plan);
}

/* For the input of a top-N, which may be sorted by a grouping key. */
static void want_first_groups(Plan *plan, uint64_t count, SortKey by)
{
    for (; plan->kind == PLAN_PROJECT && by.column; plan = input_of(plan, 0))
        by.column = copied_column(plan, by.column);
    if (plan->kind == PLAN_AGGREGATE && column_ids_have(plan->aggregate.keys, by.column))
        plan->aggregate.wanted = (FirstGroups){.count = count, .by = by};
}

/* Tells `plan` that only its first `count` rows are wanted, and the first `skipped` of those only to be
 * counted. */
static void want_first(Planner *p, Plan *plan, uint64_t count, uint64_t skipped)
{
    if (plan->kind == PLAN_SORT) {
        plan->sort.limit = MIN(plan->sort.limit, count);
        plan->sort.skipped = skipped;
        if (plan->sort.keys.count > 0)
            want_first_groups(input_of(plan, 0), count, plan->sort.keys.items[0]);
        plan->rows = MIN(plan->rows, (double)count);
    } else if (plan->kind == PLAN_AGGREGATE && plan->aggregate.calls.count == 0) {
        plan->aggregate.wanted.count = count;
    } else if (plan->kind == PLAN_PROJECT) {
        want_first(p, input_of(plan, 0), count, skipped);
        plan->rows = input_of(plan, 0)->rows;
    } else if (plan->kind == PLAN_UNION) {
        FOR_EACH (input, plan->inputs)
            *input = make_limit(p, *input, count);
    } else if (is_join(plan, JOIN_LEFT) || is_join(plan, JOIN_MARK) || is_join(plan, JOIN_SINGLE)) {
        plan->inputs.items[0] = make_limit(p, input_of(plan, 0), count);
    }
}

/* The greatest value of `column` that a condition such as column <= 3 lets through, or 0. */
static uint32_t greatest_allowed(Exprs conditions, ColumnId column)
{
    FOR_EACH (item, conditions) {
        const Expr *test = *item;
        bool strict = expr_compares(test, COMPARE_LT);
        if (!strict && !expr_compares(test, COMPARE_LE) && !expr_compares(test, COMPARE_EQ))
            continue;
        const Expr *left = arg_of(test, 0), *right = arg_of(test, 1);
        if (left->kind == EXPR_COLUMN && left->column == column && expr_is_constant(right) &&
            !right->value.null && right->value.integer > 0 && right->value.integer <= UINT32_MAX)
            return (uint32_t)right->value.integer - strict;
    }
    return 0;
}

uint32_t ranks_kept(const WindowPlan *window, Exprs conditions)
{
    uint32_t ranks = 0;
    FOR_EACH (call, window->calls) {
        if (!call->function || window_kind(call->function) > WINDOW_DENSE_RANK)
            return 0;
        ranks = ranks ? ranks : greatest_allowed(conditions, call->call.result.id);
    }
    return ranks;
}

Plan *push_limits(Planner *p, Plan *plan)
{
    if (plan->kind == PLAN_FILTER && input_of(plan, 0)->kind == PLAN_WINDOW)
        input_of(plan, 0)->window.ranks = ranks_kept(&input_of(plan, 0)->window, plan->filter.conditions);
    if (plan->kind == PLAN_LIMIT && plan->limit.count < TOP_N_MAX && plan->limit.offset < TOP_N_MAX)
        want_first(p, input_of(plan, 0), plan->limit.count + plan->limit.offset, plan->limit.offset);
    return rewrite_inputs(p, plan, push_limits);
}

/* The constants that a condition of the scan confines the table's column to, or none. */
static Exprs allowed_values(const ScanPlan *scan, uint32_t position)
{
    for (size_t i = 0; i < scan->read.count; i++)
        FOR_EACH (item, scan->conditions) {
            const Expr *condition = *item;
            if (scan->positions.items[i] != position || !tests_membership(condition) ||
                arg_of(condition, 0)->column != scan->read.items[i].id)
                continue;
            return (Exprs){condition->args.items + 1, condition->args.count - 1, 0};
        }
    return (Exprs){0};
}

typedef LIST(uint64_t) Hashes;

/* The hashes that a matching row can have, or none if the conditions do not settle that. */
static Hashes allowed_hashes(Planner *p, const ScanPlan *scan)
{
    const Table *table = scan->table;
    if (table->hash_columns.count == 0 || scan->conditions.count == 0)
        return (Hashes){0};
    uint32_t width = (uint32_t)table->hash_columns.count, rows = 1;
    Exprs *allowed = arena_array(p->arena, Exprs, width);
    for (uint32_t i = 0; i < width; i++) {
        allowed[i] = allowed_values(scan, table->hash_columns.items[i]);
        if (allowed[i].count == 0 || allowed[i].count > SHARD_COMBINATIONS_MAX / rows)
            return (Hashes){0};
        rows *= (uint32_t)allowed[i].count;
    }
    Vector *vectors = arena_array(p->arena, Vector, width);
    uint32_t *positions = arena_array(p->arena, uint32_t, width);
    Value *values = arena_array(p->arena, Value, rows);
    for (uint32_t i = 0, stride = 1; i < width; stride *= (uint32_t)allowed[i++].count) {
        for (uint32_t row = 0; row < rows; row++)
            values[row] = allowed[i].items[row / stride % allowed[i].count]->value;
        vectors[i] = vector_of_values(table->columns.items[table->hash_columns.items[i]].type, values, 1,
                                      rows, p->arena);
        positions[i] = i;
    }
    uint64_t *hashes = arena_array(p->arena, uint64_t, rows);
    batch_hash(&(Batch){vectors, width, rows}, positions, width, hashes, p->arena);
    return (Hashes){hashes, rows, rows};
}

static ScanSpan *span_for(Arena *arena, ScanPlan *scan, const TablePartition *partition)
{
    FOR_EACH (span, scan->spans)
        if (span->partitions.items[0]->group == partition->group)
            return span;
    LIST_PUSH(arena, &scan->spans, (ScanSpan){scan_shard_count(scan), partition->shard_count, {0}});
    return &scan->spans.items[scan->spans.count - 1];
}

static void make_spans(Arena *arena, ScanPlan *scan)
{
    memset(&scan->spans, 0, sizeof scan->spans);
    TablePartitions read = scan->partitions.count ? scan->partitions : table_partitions(scan->table, arena);
    FOR_EACH (partition, read) {
        ScanSpan *span = span_for(arena, scan, *partition);
        LIST_PUSH(arena, &span->partitions, *partition);
    }
    if (read.count == 0)
        LIST_PUSH(arena, &scan->spans, (ScanSpan){.shard_count = scan->table->shard_count});
}

Plan *prune_shards(Planner *p, Plan *plan)
{
    if (plan->kind != PLAN_SCAN)
        return rewrite_inputs(p, plan, prune_shards);
    ScanPlan *scan = &plan->scan;
    make_spans(p->arena, scan);
    Hashes hashes = allowed_hashes(p, scan);
    bool *wanted = arena_array(p->arena, bool, scan_shard_count(scan));
    FOR_EACH (span, scan->spans)
        FOR_EACH (hash, hashes)
            wanted[span->first_shard + hash_bucket(*hash, span->shard_count)] = true;
    scan->shards.count = scan->shards.capacity = 0;
    for (uint32_t shard = 0; shard < scan_shard_count(scan); shard++)
        if (hashes.count == 0 || wanted[shard])
            LIST_PUSH(p->arena, &scan->shards, shard);
    return plan;
}
