#include "sql/plan/estimate.h"
#include "sql/functions/aggregate.h"

#define ROWS_MAX 1e30
#define TEXT_ROWS 1e4    /* of an unread file. Few, so that a join with its table costs what the file does */
#define SKETCH_ERROR 1.1 /* distinct counts within this ratio may be equal */
#define LEAST_UNMATCHED 0.1 /* of the rows given to an anti join */

ColumnEstimate *column_estimate(Planner *p, ColumnId id)
{
    while (p->estimates.count <= id)
        LIST_PUSH(p->arena, &p->estimates, NULL);
    if (!p->estimates.items[id])
        p->estimates.items[id] = arena_new(p->arena, ColumnEstimate);
    return p->estimates.items[id];
}

double row_width(Columns columns)
{
    double width = 0;
    FOR_EACH (column, columns)
        width += type_is_text(column->type) ? 24 : 6;
    return width;
}

double column_width(Column column, const Plan *origin)
{
    double usual = row_width((Columns){&column, 1, 0});
    bool is_stored = origin && origin->kind == PLAN_SCAN && columns_find(origin->scan.read, column.id);
    return is_stored && type_is_text(column.type)
               ? MAX(usual, scanned_statistics(&origin->scan, column.id)->width)
               : usual;
}

/* The share of a's bounds that lies within b's. */
static double overlap(const ColumnEstimate *a, const ColumnEstimate *b)
{
    if (!a->bounded || !b->bounded)
        return 1;
    return MAX(0, MIN(a->max, b->max) - MAX(a->min, b->min) + 1) / (a->max - a->min + 1);
}

/* One pair of rows in this many agrees on the key. Sales that span five years of a calendar's two hundred
 * draw on only that part of its domain, and a filter that leaves few days probably leaves them there. */
static double key_spread(const KeyEstimate *key, double left_rows, double right_rows)
{
    bool left_wider = key->left.domain > key->right.domain;
    const ColumnEstimate *wide = left_wider ? &key->left : &key->right;
    const ColumnEstimate *narrow = left_wider ? &key->right : &key->left;
    if (narrow->domain == 0)
        return MAX(1, MAX(wide->domain, MIN(left_rows, right_rows)));
    double common = MAX(narrow->domain, wide->domain * overlap(wide, narrow));
    double left_over = MIN(wide->distinct, left_wider ? left_rows : right_rows);
    return left_over > 2 * common ? wide->domain : MAX(common, left_over);
}

static bool same_origins(const KeyEstimate *a, const KeyEstimate *b)
{
    return a->left.origin == b->left.origin && a->right.origin == b->right.origin;
}

/* Keys between the same two tables have no more combinations than the tables have rows. If the larger
 * table has no values that the smaller lacks, it probably refers to it. */
static double composite_spread(KeyEstimates keys, size_t first, double left_rows, double right_rows)
{
    const KeyEstimate *lead = &keys.items[first];
    bool left_larger = lead->left.origin_rows > lead->right.origin_rows, refers = true;
    double product = 1, widest = 1;
    for (const KeyEstimate *key = lead; key < keys.items + keys.count; key++) {
        if (!same_origins(key, lead))
            continue;
        double spread = key_spread(key, left_rows, right_rows);
        product *= spread;
        widest = MAX(widest, spread);
        refers &= left_larger ? key->left.domain <= key->right.domain * SKETCH_ERROR
                              : key->right.domain <= key->left.domain * SKETCH_ERROR;
    }
    double combinations = refers == left_larger ? lead->right.origin_rows : lead->left.origin_rows;
    return MAX(widest, MIN(product, combinations));
}

double key_selectivity(KeyEstimates keys, double left_rows, double right_rows)
{
    double share = 1;
    for (size_t i = 0; i < keys.count; i++) {
        size_t first = 0;
        while (!same_origins(&keys.items[first], &keys.items[i]))
            first++;
        if (first == i)
            share /= composite_spread(keys, i, left_rows, right_rows);
    }
    return share;
}

/* The share of left rows that have a match. */
static double matched_share(KeyEstimates keys, double other, double left_rows, double right_rows)
{
    double values = 1;
    FOR_EACH (key, keys)
        values = MIN(right_rows, values * (key->right.domain ? key->right.distinct : right_rows));
    double share = MIN(1, values * key_selectivity(keys, left_rows, right_rows));
    return share * MIN(1, other * right_rows / MAX(values, 1));
}

double join_rows(JoinKind kind, KeyEstimates keys, double other, double left_rows, double right_rows)
{
    double rows = left_rows;
    if (kind == JOIN_SEMI) {
        rows *= matched_share(keys, other, left_rows, right_rows);
    } else if (kind == JOIN_ANTI) {
        rows *= MAX(1 - matched_share(keys, other, left_rows, right_rows), LEAST_UNMATCHED);
    } else if (kind != JOIN_MARK && kind != JOIN_SINGLE) {
        rows *= right_rows * other * key_selectivity(keys, left_rows, right_rows);
        rows = MAX(rows, join_traits[kind].keeps_left ? left_rows : 0);
        rows = MAX(rows, join_traits[kind].keeps_right ? right_rows : 0);
    }
    return MIN(MAX(rows, 1), ROWS_MAX);
}

double estimate_keys(Planner *p, Exprs conditions, ColumnSet right, KeyEstimates *keys)
{
    Exprs others = {0};
    Expr *inside, *outside;
    FOR_EACH (condition, conditions)
        if (split_equality(*condition, right, &inside, &outside))
            LIST_PUSH(p->arena, keys, (KeyEstimate){expr_estimate(p, outside), expr_estimate(p, inside)});
        else
            LIST_PUSH(p->arena, &others, *condition);
    return selectivity(p, others);
}

static double count_groups(Planner *p, ColumnIds keys, double rows, bool by_domain)
{
    double groups = 1;
    for (size_t i = 0; i < keys.count && groups < rows; i++) {
        const ColumnEstimate *lead = column_estimate(p, keys.items[i]);
        double product = 1;
        bool counted = false;
        for (size_t j = 0; j < keys.count && !counted; j++) {
            const ColumnEstimate *key = column_estimate(p, keys.items[j]);
            if (key->origin != lead->origin)
                continue;
            counted = j < i;
            product *= !key->domain ? rows : by_domain ? key->domain : key->distinct;
            product = MIN(product, lead->origin ? lead->origin->rows : rows);
        }
        groups *= counted ? 1 : product;
    }
    return MAX(1, MIN(groups, rows));
}

static double group_count(Planner *p, ColumnIds keys, double rows)
{
    return count_groups(p, keys, rows, false);
}

double most_groups(Planner *p, ColumnIds keys, double rows)
{
    return count_groups(p, keys, rows, true);
}

static void estimate_made_here(Planner *p, const Plan *plan, ColumnId id, double distinct)
{
    *column_estimate(p, id) =
        (ColumnEstimate){.domain = distinct, .distinct = distinct, .origin = plan, .origin_rows = plan->rows};
}

static void apply_conditions(Planner *p, Plan *plan, double rows, Exprs conditions)
{
    plan->rows = MAX(1, rows * selectivity(p, conditions));
    narrow_estimates(p, conditions);
}

static void estimate_scan(Planner *p, Plan *plan)
{
    const ScanPlan *scan = &plan->scan;
    plan->rows = MAX(1, (double)scan->table->rows);
    for (size_t i = 0; i < scan->read.count; i++) {
        Column column = scan->read.items[i];
        const ColumnStatistics *known =
            &table_scanned_column(scan->table, scan->positions.items[i])->statistics;
        estimate_made_here(p, plan, column.id, MIN(known->distinct, plan->rows));
        ColumnEstimate *estimate = column_estimate(p, column.id);
        estimate->null_fraction = known->null_fraction;
        estimate->bounded =
            known->distinct > 0 && !type_is_text(column.type) && !known->min.null && !known->max.null;
        if (estimate->bounded) {
            estimate->min = value_position(column.type, known->min);
            estimate->max = value_position(column.type, known->max);
        }
    }
    apply_conditions(p, plan, plan->rows, scan->conditions);
}

/* A calendar joined to five years of sales has only five years of weeks left, too. */
static void keep_values(Planner *p, const Plan *join, ColumnEstimate *key, double distinct)
{
    if (key->origin && distinct < key->distinct) {
        double left = key->origin->rows * distinct / key->distinct;
        FOR_EACH (column, join->columns) {
            ColumnEstimate *other = column_estimate(p, column->id);
            if (other->origin == key->origin)
                other->distinct = MIN(other->distinct, MAX(left, 1));
        }
    }
    key->distinct = distinct;
}

static void estimate_join(Planner *p, Plan *plan)
{
    const JoinPlan *join = &plan->join;
    KeyEstimates keys = {0};
    double other =
        estimate_keys(p, join->conditions, column_set_of(p->arena, input_of(plan, 1)->columns), &keys);
    if (plan->rows == 0)
        plan->rows = join_rows(join->kind, keys, other, input_of(plan, 0)->rows, input_of(plan, 1)->rows);
    if (join->kind == JOIN_MARK)
        estimate_made_here(p, plan, join->mark.id, 2);
    FOR_EACH (condition, join->conditions) {
        if (!expr_equates_columns(*condition) || join_traits[join->kind].keeps_left)
            continue;
        ColumnEstimate *a = column_estimate(p, arg_of(*condition, 0)->column);
        ColumnEstimate *b = column_estimate(p, arg_of(*condition, 1)->column);
        if (!a->domain || !b->domain)
            continue;
        double distinct = MIN(a->distinct, b->distinct);
        keep_values(p, plan, a, distinct);
        keep_values(p, plan, b, distinct);
    }
}

/* The rows above a REPEAT fall into each set's groups, not into every combination of the keys. */
static double grouping_set_count(Planner *p, const Plan *repeat)
{
    double groups = 0;
    FOR_EACH (set, repeat->repeat.sets) {
        ColumnIds keys = {0};
        for (size_t i = 0; i < repeat->repeat.sources.count; i++)
            if (*set >> i & 1)
                LIST_PUSH(p->arena, &keys, repeat->repeat.sources.items[i]);
        groups += group_count(p, keys, input_of(repeat, 0)->rows);
    }
    return groups;
}

static void estimate_aggregate(Planner *p, Plan *plan)
{
    const Plan *input = input_of(plan, 0);
    plan->rows = input->kind == PLAN_REPEAT && plan->aggregate.keys.count
                     ? grouping_set_count(p, input)
                     : group_count(p, plan->aggregate.keys, input->rows);
    FOR_EACH (call, plan->aggregate.calls)
        estimate_made_here(p, plan, call->result.id, 0);
}

static void estimate_union(Planner *p, Plan *plan)
{
    plan->rows = 0;
    FOR_EACH (input, plan->inputs)
        plan->rows += (*input)->rows;
    for (size_t i = 0; i < plan->columns.count; i++) {
        ColumnEstimate all = *column_estimate(p, input_of(plan, 0)->columns.items[i].id);
        FOR_EACH (input, plan->inputs) {
            const ColumnEstimate *branch = column_estimate(p, (*input)->columns.items[i].id);
            all.domain = MAX(all.domain, branch->domain);
            all.distinct = MAX(all.distinct, branch->distinct);
            all.bounded &= branch->bounded;
            all.min = MIN(all.min, branch->min);
            all.max = MAX(all.max, branch->max);
        }
        if (all.domain == 1) /* a label for each branch */
            all.domain = all.distinct = (double)plan->inputs.count;
        all.origin = plan;
        all.origin_rows = plan->rows;
        *column_estimate(p, plan->columns.items[i].id) = all;
    }
}

static void estimate_share(Planner *p, Plan *plan)
{
    plan->rows = share_of(p, plan)->body->rows;
    for (size_t i = 0; i < plan->columns.count; i++) {
        ColumnEstimate *estimate = column_estimate(p, plan->columns.items[i].id);
        *estimate = *column_estimate(p, plan->share.positions.items[i]);
        estimate->origin = plan;
        estimate->origin_rows = plan->rows;
    }
}

static void estimate_leaf(Planner *p, Plan *plan, double rows)
{
    plan->rows = MAX(rows, 1);
    FOR_EACH (column, plan->columns)
        estimate_made_here(p, plan, column->id, plan->rows);
}

static void estimate_over_input(Planner *p, Plan *plan)
{
    plan->rows = input_of(plan, 0)->rows;
    if (plan->kind == PLAN_FILTER) {
        apply_conditions(p, plan, plan->rows, plan->filter.conditions);
    } else if (plan->kind == PLAN_LIMIT) {
        plan->rows = MAX(1, MIN(plan->rows, (double)plan->limit.count));
    } else if (plan->kind == PLAN_PROJECT) {
        for (size_t i = 0; i < plan->columns.count; i++) {
            ColumnEstimate estimate = expr_estimate(p, plan->project.exprs.items[i]);
            *column_estimate(p, plan->columns.items[i].id) = estimate;
        }
    } else if (plan->kind == PLAN_REPEAT) {
        plan->rows *= (double)plan->repeat.sets.count;
        for (size_t i = 0; i < plan->repeat.copies.count; i++)
            estimate_made_here(p, plan, plan->repeat.copies.items[i].id,
                               column_estimate(p, plan->repeat.sources.items[i])->distinct);
        estimate_made_here(p, plan, plan->repeat.set_number.id, (double)plan->repeat.sets.count);
    }
}

Plan *estimate_node(Planner *p, Plan *plan)
{
    switch (plan->kind) {
    case PLAN_SCAN:
        estimate_scan(p, plan);
        break;
    case PLAN_VALUES:
        estimate_leaf(p, plan, (double)plan->values.rows);
        break;
    case PLAN_NUMBERS:
        estimate_leaf(p, plan, (double)plan->numbers.count);
        break;
    case PLAN_TEXT:
        estimate_leaf(p, plan, TEXT_ROWS);
        break;
    case PLAN_SHARE:
        estimate_share(p, plan);
        break;
    case PLAN_UNION:
        estimate_union(p, plan);
        break;
    case PLAN_JOIN:
        estimate_join(p, plan);
        break;
    case PLAN_AGGREGATE:
        estimate_aggregate(p, plan);
        break;
    default:
        estimate_over_input(p, plan);
    }
    FOR_EACH (column, plan->columns) {
        ColumnEstimate *estimate = column_estimate(p, column->id);
        estimate->distinct = MIN(estimate->distinct, plan->rows);
    }
    return plan;
}

Plan *estimate_tree(Planner *p, Plan *plan)
{
    FOR_EACH (input, plan->inputs)
        estimate_tree(p, *input);
    return estimate_node(p, plan);
}
