/* sql/plan/build_side.c: which side of a join becomes the table. That is usually the smaller, but the side
 * that is built also filters the other's scans, which can be worth more. A unit of cost is a byte kept. */
#include "sql/plan/estimate.h"

enum {
    ROW_OVERHEAD = 24,
    SCAN_COST = 2,
    PROBE_COST = 10,
    GROUP_COST = 16,
    SORT_COST = 100,
    CROWD_ROWS = 128,
    LONG_RUN = 128, /* with this many rows for each value of its sort key, a filter skips whole blocks */
};

#define OUT_OF_REACH (-1e300) /* outweighs any costs added to it */

static double build_cost(const Plan *plan)
{
    return plan->rows * (ROW_OVERHEAD + MIN(row_width(plan->columns), 2 * ROW_OVERHEAD));
}

static double skippable_work(const ScanPlan *scan, ColumnId column)
{
    const Table *table = scan->table;
    bool sorted = table->key_count > 0 && scan->positions.items[columns_position(scan->read, column)] == 0;
    double rows = (double)table->rows;
    return sorted && table->columns.items[0].statistics.distinct * LONG_RUN <= rows ? SCAN_COST * rows : 0;
}

/* The work in `plan` that shrinks with a runtime filter on the column. A join's probe rows are counted
 * as its own filter leaves them. */
static double filtered_work(const Plan *plan, ColumnId column)
{
    if (!columns_find(plan->columns, column))
        return OUT_OF_REACH;
    const Plan *input = plan->inputs.count ? input_of(plan, 0) : plan;
    switch (plan->kind) {
    case PLAN_SCAN:
        return skippable_work(&plan->scan, column);
    case PLAN_FILTER:
        return filtered_work(input, column);
    case PLAN_PROJECT:
        return filtered_work(input, copied_column(plan, column));
    case PLAN_AGGREGATE:
        return GROUP_COST * input->rows + filtered_work(input, column);
    case PLAN_WINDOW:
        return column_ids_have(plan->window.partition, column)
                   ? SORT_COST * input->rows + filtered_work(input, column)
                   : OUT_OF_REACH;
    case PLAN_JOIN:
        return PROBE_COST * MIN(plan->rows, input->rows) +
               MAX(filtered_work(input, column), filtered_work(input_of(plan, 1), column));
    default:
        return OUT_OF_REACH;
    }
}

/* The share of the probe side's rows whose key is among the build side's. */
static double share_passed(Planner *p, const Plan *join, size_t built, Expr *probe_key, Expr *build_key)
{
    double probe_rows = input_of(join, !built)->rows, build_rows = input_of(join, built)->rows;
    KeyEstimate key = {expr_estimate(p, probe_key), expr_estimate(p, build_key)};
    double share = build_rows * key_selectivity((KeyEstimates){&key, 1, 0}, probe_rows, build_rows);
    if (join->join.kind == JOIN_INNER && join->join.conditions.count == 1)
        share = MIN(share, join->rows / probe_rows);
    return MIN(share, 1);
}

static double cost_of_building(Planner *p, const Plan *join, size_t built)
{
    const JoinTraits *traits = &join_traits[join->join.kind];
    const Plan *build = input_of(join, built), *probe = input_of(join, !built);
    if (built ? traits->keeps_left : traits->keeps_right)
        return build_cost(build);
    ColumnSet columns = column_set_of(p->arena, build->columns);
    double saved = 0;
    Expr *build_key, *probe_key;
    FOR_EACH (condition, join->join.conditions)
        if (expr_compares(*condition, COMPARE_EQ) &&
            split_equality(*condition, columns, &build_key, &probe_key) && probe_key->kind == EXPR_COLUMN)
            saved = MAX(saved, filtered_work(probe, probe_key->column) *
                                   (1 - share_passed(p, join, built, probe_key, build_key)));
    return build_cost(build) - saved;
}

/* A left row that probes stops at its first match. One that is built meets every right row of its key. */
static bool needs_early_exit(Planner *p, const Plan *join)
{
    const Plan *left = input_of(join, 0);
    if (join_traits[join->join.kind].right_columns)
        return false;
    ColumnSet columns = column_set_of(p->arena, left->columns);
    ColumnIds keys = {0};
    bool has_residual = false;
    Expr *key, *other;
    FOR_EACH (condition, join->join.conditions)
        if (split_equality(*condition, columns, &key, &other))
            expr_collect_columns(key, p->arena, &keys);
        else
            has_residual = true;
    return has_residual && keys.count > 0 && most_groups(p, keys, left->rows) * CROWD_ROWS <= left->rows;
}

void choose_build_side(Planner *p, Plan *join)
{
    if (join_traits[join->join.kind].mirror != JOIN_KIND_COUNT && !needs_early_exit(p, join) &&
        cost_of_building(p, join, 0) < cost_of_building(p, join, 1))
        swap_sides(join);
}
