/* sql/plan/late_fetch.c: ORDER BY with a large OFFSET, or a filter on a window's rank, would decode every
 * column of the rows that it drops. So rows are picked by their keys alone, and a second scan fetches them by
 * their addresses. */
#include "sql/plan/estimate.h"

enum {
    SKIPPED_ROWS_MIN = 16 * 1024,
    SKIPPED_PER_ROW_MIN = 16,
    OTHER_BYTES_MIN = 24,
    REPEATS_MAX = 4, /* text that repeats more is likely to be in a dictionary, and cheap */
};

static Columns key_columns(Planner *p, const Plan *scan, SortKeys keys)
{
    Columns columns = {0};
    FOR_EACH (key, keys)
        LIST_PUSH(p->arena, &columns, column_of(scan, key->column));
    return columns;
}

static bool is_large_scan(Plan *plan)
{
    return plan->kind == PLAN_SCAN && plan->rows >= SKIPPED_ROWS_MIN && is_repeatable(plan);
}

static void read_addresses(Planner *p, Plan *plan)
{
    ScanPlan *scan = &plan->scan;
    const TableColumn *stored = table_scanned_column(scan->table, address_position(scan->table));
    LIST_PUSH(p->arena, &scan->read, new_column(p, stored->type, false, stored->name));
    LIST_PUSH(p->arena, &scan->positions, address_position(scan->table));
    derive_columns(p, plan);
}

/* The rows of a scan that has just been made to read addresses, which `picked` gives of a clone of it. The
 * addresses decide. The keys are compared too, since their runtime filters spare the scan its work. */
static Plan *rows_among(Planner *p, Plan *scan, SortKeys keys, Plan *picked)
{
    if (p->overgrown)
        return scan;
    Columns compared = key_columns(p, scan, keys);
    LIST_PUSH(p->arena, &compared, scan->columns.items[scan->columns.count - 1]);
    Exprs conditions = {0};
    FOR_EACH (column, compared) {
        Column twin = picked->columns.items[columns_position(scan->columns, column->id)];
        exprs_add(p->arena, &conditions,
                  expr_compare(p->arena, column->nullable ? COMPARE_SAME : COMPARE_EQ,
                               expr_column(p->arena, *column), expr_column(p->arena, twin)));
    }
    Plan *join = make_join(p, JOIN_SEMI, scan, picked, conditions);
    join->rows = picked->rows;
    return join;
}

/* Deep pages. */

static bool is_deep_and_wide(Planner *p, LimitPlan page, const Plan *sort)
{
    Plan *scan = input_of(sort, 0);
    return page.offset >= SKIPPED_ROWS_MIN && page.count <= page.offset / SKIPPED_PER_ROW_MIN &&
           is_large_scan(scan) &&
           row_width(scan->columns) >= row_width(key_columns(p, scan, sort->sort.keys)) + OTHER_BYTES_MIN;
}

static void fetch_page(Planner *p, Plan *limit)
{
    Plan *sort = input_of(limit, 0);
    while (sort->kind == PLAN_PROJECT)
        sort = input_of(sort, 0);
    if (sort->kind != PLAN_SORT || !is_deep_and_wide(p, limit->limit, sort))
        return;
    Plan *scan = input_of(sort, 0);
    read_addresses(p, scan);
    Plan *page = make_limit(p, estimate_tree(p, clone_plan(p, sort)), limit->limit.count);
    page->limit.offset = limit->limit.offset;
    sort->rows = page->rows = limit->rows;
    sort->inputs.items[0] = rows_among(p, scan, sort->sort.keys, page);
    limit->limit.offset = 0;
}

/* First ranks. */

/* Whether the scan decodes text that neither it nor the window looks at. */
static bool carries_costly_text(Planner *p, Plan *window, Plan *scan)
{
    ColumnSet needed = {0};
    node_collect_columns(p, window, &needed);
    node_collect_columns(p, scan, &needed);
    FOR_EACH (column, scan->columns)
        if (type_is_text(column->type) && !column_set_has(needed, column->id) &&
            column_estimate(p, column->id)->domain * REPEATS_MAX >= (double)scan->scan.table->rows)
            return true;
    return false;
}

/* Whether so many rows are few of the scan's, and a first key that is cheap to read twice tells them from
 * most others. */
static bool stand_out(Planner *p, double rows, const Plan *scan, SortKeys order)
{
    if (order.count == 0)
        return false;
    Column key = column_of(scan, order.items[0].column);
    return !type_is_text(key.type) &&
           rows * SKIPPED_PER_ROW_MIN <= MIN(scan->rows, column_estimate(p, key.id)->domain);
}

/* The first ranks of each partition are ranked the same without the rest, so the window is left as it is. */
static void fetch_first_ranks(Planner *p, Plan *window, Exprs conditions)
{
    Plan *scan = input_of(window, 0);
    uint32_t ranks = ranks_kept(&window->window, conditions);
    if (ranks == 0 || window->window.calls.count > 1 || !is_large_scan(scan))
        return;
    double rows = ranks * most_groups(p, window->window.partition, scan->rows);
    if (!stand_out(p, rows, scan, window->window.order) || !carries_costly_text(p, window, scan))
        return;
    read_addresses(p, scan);
    Plan *ranked = estimate_tree(p, clone_plan(p, window));
    Column rank = ranked->columns.items[ranked->columns.count - 1];
    Exprs first = {0};
    LIST_PUSH(p->arena, &first,
              expr_compare(p->arena, COMPARE_LE, expr_column(p->arena, rank),
                           expr_integer(p->arena, rank.type.id, ranks)));
    Plan *picked = make_filter(p, ranked, first);
    window->rows = picked->rows = rows;
    window->inputs.items[0] = rows_among(p, scan, window->window.order, picked);
}

Plan *fetch_late(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, fetch_late);
    if (plan->kind == PLAN_LIMIT)
        fetch_page(p, plan);
    else if (plan->kind == PLAN_FILTER && input_of(plan, 0)->kind == PLAN_WINDOW)
        fetch_first_ranks(p, input_of(plan, 0), plan->filter.conditions);
    return plan;
}
