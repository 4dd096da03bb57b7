/* sql/plan/deep_pages.c: ORDER BY with a large OFFSET would decode and keep every column of the rows that it
 * skips. So the keys are sorted alone, and a second scan fetches the page's rows by their addresses. */
#include "sql/plan/estimate.h"

enum { SKIPPED_ROWS_MIN = 16 * 1024, SKIPPED_PER_ROW_MIN = 16, OTHER_BYTES_MIN = 24 };

static Columns key_columns(Planner *p, const Plan *sort)
{
    Columns columns = {0};
    FOR_EACH (key, sort->sort.keys)
        LIST_PUSH(p->arena, &columns, column_of(sort, key->column));
    return columns;
}

static bool is_deep_and_wide(Planner *p, LimitPlan page, const Plan *sort)
{
    Plan *scan = input_of(sort, 0);
    return page.offset >= SKIPPED_ROWS_MIN && page.count <= page.offset / SKIPPED_PER_ROW_MIN &&
           scan->kind == PLAN_SCAN && scan->rows >= SKIPPED_ROWS_MIN && is_repeatable(scan) &&
           row_width(scan->columns) >= row_width(key_columns(p, sort)) + OTHER_BYTES_MIN;
}

static Column read_addresses(Planner *p, Plan *plan)
{
    ScanPlan *scan = &plan->scan;
    const TableColumn *stored = table_scanned_column(scan->table, address_position(scan->table));
    Column address = new_column(p, stored->type, false, stored->name);
    LIST_PUSH(p->arena, &scan->read, address);
    LIST_PUSH(p->arena, &scan->positions, address_position(scan->table));
    derive_columns(p, plan);
    return address;
}

/* The addresses decide. The keys are compared too, since their runtime filters spare the scan its work. */
static Plan *rows_of_page(Planner *p, const Plan *limit, Plan *sort)
{
    Columns compared = key_columns(p, sort);
    Plan *scan = input_of(sort, 0);
    LIST_PUSH(p->arena, &compared, read_addresses(p, scan));
    Plan *page = make_limit(p, estimate_tree(p, clone_plan(p, sort)), limit->limit.count);
    page->limit.offset = limit->limit.offset;
    if (p->overgrown)
        return scan;
    Exprs conditions = {0};
    FOR_EACH (column, compared) {
        Column twin = page->columns.items[columns_position(scan->columns, column->id)];
        exprs_add(p->arena, &conditions,
                  expr_compare(p->arena, column->nullable ? COMPARE_SAME : COMPARE_EQ,
                               expr_column(p->arena, *column), expr_column(p->arena, twin)));
    }
    Plan *join = make_join(p, JOIN_SEMI, scan, page, conditions);
    join->rows = sort->rows = page->rows = limit->rows;
    return join;
}

Plan *fetch_deep_pages(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, fetch_deep_pages);
    if (plan->kind != PLAN_LIMIT)
        return plan;
    Plan *sort = input_of(plan, 0);
    while (sort->kind == PLAN_PROJECT)
        sort = input_of(sort, 0);
    if (sort->kind == PLAN_SORT && is_deep_and_wide(p, plan->limit, sort)) {
        sort->inputs.items[0] = rows_of_page(p, plan, sort);
        plan->limit.offset = 0;
    }
    return plan;
}
