/* sql/plan/runtime_filters.c: finds the scans whose rows a join's build side or a top-N's bound can rule
 * out. A filter drops the rows whose key is outside a set, or NULL. README.md shows why that is safe
 * below each kind of node. */
#include "sql/plan/passes.h"

typedef struct {
    Arena *arena;
    uint32_t id;
    bool for_join;
    bool keeps_nulls; /* perhaps; then a row that it dropped must not come back as padding */
    double build_rows;
    double build_distinct; /* if the build side holds all of a table's keys, how many; else 0 */
    size_t targets;
    ColumnIds reached; /* the columns found to equal the key in every row that matters */
} Filter;

static void offer(Filter *filter, ScanPlan *scan, ColumnId column)
{
    if (scan->positions.items[columns_position(scan->read, column)] == address_position(scan->table))
        return;
    double distinct = scanned_statistics(scan, column)->distinct;
    bool rejects_nothing = distinct > 0 && filter->build_distinct >= 0.9 * distinct;
    if (filter->for_join && (rejects_nothing || filter->build_rows > 4 * (double)scan->table->rows + 1000))
        return;
    FOR_EACH (target, scan->filters)
        if (target->filter == filter->id && target->column == column)
            return;
    LIST_PUSH(filter->arena, &scan->filters, (FilterTarget){filter->id, column});
    filter->targets++;
}

static void reach(Filter *filter, Plan *plan, ColumnId column);

static void reach_through_join(Filter *filter, Plan *plan, ColumnId column)
{
    bool on_left = columns_find(input_of(plan, 0)->columns, column);
    if (filter->keeps_nulls) {
        if (on_left && !join_traits[plan->join.kind].keeps_right)
            reach(filter, input_of(plan, 0), column);
        return;
    }
    size_t first = filter->reached.count - 1;
    reach(filter, input_of(plan, !on_left), column);
    ColumnIds equal = {filter->reached.items + first, filter->reached.count - first, 0};
    FOR_EACH (key, plan->join.keys) {
        ColumnId near = on_left ? key->left : key->right, far = on_left ? key->right : key->left;
        if (key->nulls == NULLS_DIFFER ? column_ids_have(equal, near)
                                       : key->nulls == NULLS_MATCH && near == column) {
            reach(filter, input_of(plan, on_left), far);
            return;
        }
    }
}

static void reach_through_exchange(Filter *filter, Plan *receive, ColumnId column)
{
    size_t before = filter->targets;
    reach(filter, input_of(input_of(receive, 0), 0), column);
    ExchangePlan *exchange = &receive->exchange;
    bool listed =
        exchange->filters.count && exchange->filters.items[exchange->filters.count - 1] == filter->id;
    if (filter->targets > before && !listed)
        LIST_PUSH(filter->arena, &exchange->filters, filter->id);
}

static void reach(Filter *filter, Plan *plan, ColumnId column)
{
    if (!columns_find(plan->columns, column))
        return;
    LIST_PUSH(filter->arena, &filter->reached, column);
    switch (plan->kind) {
    case PLAN_SCAN:
        offer(filter, &plan->scan, column);
        break;
    case PLAN_PROJECT:
        reach(filter, input_of(plan, 0), copied_column(plan, column));
        break;
    case PLAN_JOIN:
        reach_through_join(filter, plan, column);
        break;
    case PLAN_UNION:
        FOR_EACH (input, plan->inputs)
            reach(filter, *input, (*input)->columns.items[columns_position(plan->columns, column)].id);
        break;
    case PLAN_RECEIVE:
        if (filter->for_join)
            reach_through_exchange(filter, plan, column);
        break;
    case PLAN_FILTER:
    case PLAN_REPEAT:
        reach(filter, input_of(plan, 0), column);
        break;
    case PLAN_AGGREGATE:
    case PLAN_WINDOW:
        if (filter->for_join &&
            column_ids_have(plan->kind == PLAN_WINDOW ? plan->window.partition : plan->aggregate.keys,
                            column))
            reach(filter, input_of(plan, 0), column);
        break;
    default:
        break;
    }
}

/* The number of values in the column, if nothing in the plan drops any of its table's; else 0. */
static double unfiltered_distinct(const Plan *plan, ColumnId column)
{
    if (!columns_find(plan->columns, column))
        return 0;
    if (plan->kind == PLAN_PROJECT)
        return unfiltered_distinct(input_of(plan, 0), copied_column(plan, column));
    if (plan->kind == PLAN_AGGREGATE || plan->kind == PLAN_RECEIVE || plan->kind == PLAN_SEND)
        return unfiltered_distinct(input_of(plan, 0), column);
    if (plan->kind != PLAN_SCAN || plan->scan.conditions.count || plan->scan.filters.count)
        return 0;
    return scanned_statistics(&plan->scan, column)->distinct;
}

static uint32_t place(Filter filter, uint32_t *last_filter, Plan *below, ColumnId column)
{
    filter.id = *last_filter + 1;
    reach(&filter, below, column);
    return filter.targets ? ++*last_filter : 0;
}

void plan_runtime_filters(Plan *plan, uint32_t *last_filter, Arena *arena)
{
    if (plan->kind == PLAN_SORT && plan->sort.limit != NO_LIMIT && plan->sort.keys.count)
        plan->sort.filter = place((Filter){.arena = arena, .keeps_nulls = true}, last_filter,
                                  input_of(plan, 0), plan->sort.keys.items[0].column);
    if (plan->kind == PLAN_AGGREGATE && plan->aggregate.wanted.by.column)
        plan->aggregate.wanted.filter = place((Filter){.arena = arena, .keeps_nulls = true}, last_filter,
                                              input_of(plan, 0), plan->aggregate.wanted.by.column);
    if (plan->kind == PLAN_JOIN && !join_traits[plan->join.kind].keeps_left)
        FOR_EACH (key, plan->join.keys) {
            const Plan *build = input_of(plan, 1);
            Filter filter = {.arena = arena,
                             .for_join = true,
                             .keeps_nulls = key->nulls == NULLS_MATCH,
                             .build_rows = build->rows,
                             .build_distinct = unfiltered_distinct(build, key->right)};
            key->filter =
                key->nulls != NULLS_UNKNOWN ? place(filter, last_filter, input_of(plan, 0), key->left) : 0;
        }
    if (plan->kind != PLAN_SHARE)
        FOR_EACH (input, plan->inputs)
            plan_runtime_filters(*input, last_filter, arena);
}
