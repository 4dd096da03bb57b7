/* sql/plan/running_totals.c: "for each a, the sum of the b's of its key with b.x < a.x" need not make the
 * pairs, which grow with the square of the rows. Both sides are sorted together by key and x, and each row of
 * a takes the running total of the b's before it.
 *
 * That computes on rows which match nothing, so it is done only where nothing that it computes can fail. */
#include "sql/functions/aggregate.h"
#include "sql/plan/estimate.h"

enum { PAIRS_PER_ROW_MIN = 32 }; /* sorting a row costs as much as making about so many */
enum { WINDOW_ROW_BYTES = 64 };  /* apart from its values */
#define KEY_BYTES_MAX GIB

/* The two branches of the union, column by column. */
typedef struct {
    Planner *p;
    Columns columns;
    Exprs asking, totalled;
    Exprs present; /* holds for the totalled rows that can match */
} Branches;

static Column add_column(Branches *both, Column column, Expr *asking, Expr *totalled)
{
    Arena *arena = both->p->arena;
    LIST_PUSH(arena, &both->columns, column);
    LIST_PUSH(arena, &both->asking, asking);
    LIST_PUSH(arena, &both->totalled, totalled);
    return column;
}

/* NULL in the rows that ask, so that they add nothing. */
static Column add_totalled(Branches *both, Expr *value)
{
    Planner *p = both->p;
    return add_column(both, new_column(p, value->type, true, (Str){0}),
                      expr_constant(p->arena, value->type, (Value){.null = true}), value);
}

/* A column of the side that asks. The other rows get any value that is not NULL, for it to stay as it is. */
static void add_passed(Branches *both, Column column)
{
    Arena *arena = both->p->arena;
    Value any = type_is_text(column.type) ? (Value){.text = STR("")} : (Value){.integer = 0};
    add_column(both, column, expr_column(arena, column), expr_constant(arena, column.type, any));
}

static ColumnId add_compared(Branches *both, const Expr *condition, Expr *asking, Expr *totalled)
{
    Planner *p = both->p;
    if (totalled->nullable && condition->comparison != COMPARE_SAME)
        add_condition(p, &both->present, expr_not(p->arena, expr_is_null(p->arena, totalled)));
    Type type = type_common(asking->type, totalled->type);
    Column column = new_column(p, type, asking->nullable || totalled->nullable, (Str){0});
    return add_column(both, column, expr_cast(p->arena, asking, type), expr_cast(p->arena, totalled, type))
        .id;
}

/* False unless the conditions are equalities and one inequality. `marker` is NULL in the rows that ask. Those
 * whose own value is NULL come first, where they find nothing. */
static bool arrange_window(Branches *both, Exprs conditions, ColumnSet totalled, Column marker,
                           WindowPlan *window)
{
    Planner *p = both->p;
    FOR_EACH (item, conditions) {
        Expr *condition = *item, *inside, *outside;
        if (split_equality(condition, totalled, &inside, &outside)) {
            LIST_PUSH(p->arena, &window->partition, add_compared(both, condition, outside, inside));
            continue;
        }
        if (window->order.count > 0 || !split_inequality(p, condition, totalled, &inside, &outside))
            return false;
        Comparison comparison = condition->comparison;
        bool takes_greater = (comparison <= COMPARE_LE) == (inside == arg_of(condition, 1));
        bool is_strict = comparison == COMPARE_LT || comparison == COMPARE_GT;
        LIST_PUSH(
            p->arena, &window->order,
            (SortKey){add_compared(both, condition, outside, inside), takes_greater, .nulls_first = true});
        LIST_PUSH(p->arena, &window->order, (SortKey){marker.id, .nulls_first = is_strict});
    }
    return window->order.count > 0;
}

/* Even if the side were first grouped by what the join reads of it, which is cheaper. */
static bool has_many_pairs(Planner *p, Plan *join, const Plan *totalled)
{
    double wanted = PAIRS_PER_ROW_MIN * (input_of(join, 0)->rows + input_of(join, 1)->rows);
    if (join->rows < wanted)
        return false;
    ColumnSet read = {0};
    node_collect_columns(p, join, &read);
    return join->rows * most_groups(p, columns_read(p, totalled, read), totalled->rows) >=
           wanted * totalled->rows;
}

/* A join streams one side, but a window holds all the rows of a key. Nearly all may turn out to have one. */
static bool keys_fit_in_memory(Planner *p, const Plan *join)
{
    enum { PAIRS_PER_MATCH = 4 }; /* among those with one key */
    double left = input_of(join, 0)->rows, right = input_of(join, 1)->rows, width = WINDOW_ROW_BYTES;
    FOR_EACH (column, join->columns)
        width += column_width(*column, column_estimate(p, column->id)->origin);
    double bytes = (left + right) * width;
    double usual_share = MIN(1, PAIRS_PER_MATCH * join->rows / (left * right));
    return usual_share * bytes <= (double)KEY_BYTES_MAX &&
           (p->memory_limit == 0 || 2 * bytes <= (double)p->memory_limit);
}

/* Over as many rows as a window can hold. Reals may overflow, and would also round differently. */
static bool sums_safely(Type type)
{
    enum { ROW_COUNT_DIGITS = 10 };
    return type_is_exact(type) && type_max(type) < power_of_ten(DECIMAL_DIGITS_MAX - ROW_COUNT_DIGITS);
}

static bool can_run(const AggregateCall *call)
{
    AggregateKind kind = aggregate_kind(call->function);
    return kind == AGGREGATE_COUNT || kind == AGGREGATE_MIN || kind == AGGREGATE_MAX ||
           (kind == AGGREGATE_SUM && sums_safely(call->args.items[0].type));
}

static bool any_may_fail(Exprs exprs)
{
    FOR_EACH (expr, exprs)
        if (expr_may_fail(*expr))
            return true;
    return false;
}

static Column add_running_call(Planner *p, WindowPlan *window, AggregateCall call, Column arg)
{
    call.args = (Columns){0};
    LIST_PUSH(p->arena, &call.args, arg);
    call.result.nullable = aggregate_empty_value(call.function).null;
    LIST_PUSH(p->arena, &window->calls, (WindowCall){.call = call, .end.kind = BOUND_CURRENT_ROW});
    return call.result;
}

static Expr *has_matches(Planner *p, WindowPlan *window, Column marker)
{
    Column count = {0};
    FOR_EACH (running, window->calls)
        if (running->call.args.items[0].id == marker.id)
            count = running->call.result;
    if (!count.id)
        count = add_running_call(
            p, window, aggregate_call(AGGREGATE_COUNT, &marker, ++p->last_column, p->arena), marker);
    return expr_compare(p->arena, COMPARE_GT, expr_column(p->arena, count),
                        expr_integer(p->arena, TYPE_BIGINT, 0));
}

static Plan *make_branch(const Branches *both, Plan *input, Exprs values)
{
    Planner *p = both->p;
    Columns columns = {0};
    FOR_EACH (column, both->columns)
        LIST_PUSH(p->arena, &columns, renewed_column(p, *column));
    return make_project(p, input, columns, values);
}

static Plan *unite_branches(const Branches *both, Plan *asking, Plan *totalled)
{
    Planner *p = both->p;
    if (both->present.count > 0)
        totalled = estimate_node(p, make_filter(p, totalled, both->present));
    /* The side that asks takes new ids, since the union gives its old ones. */
    Plan *rows = plan_new(p->arena, PLAN_UNION,
                          estimate_tree(p, clone_plan(p, make_branch(both, asking, both->asking))),
                          estimate_node(p, make_branch(both, totalled, both->totalled)));
    rows->columns = both->columns;
    return estimate_node(p, rows);
}

Plan *join_by_running_totals(Planner *p, Plan *join, size_t side, const AggregatePlan *lower, Exprs args)
{
    Plan *asking = input_of(join, !side), *totalled = input_of(join, side);
    if (!has_many_pairs(p, join, totalled) || !keys_fit_in_memory(p, join))
        return NULL;
    Branches both = {.p = p};
    WindowPlan running = {0};
    Column marker = add_totalled(&both, expr_integer(p->arena, TYPE_TINYINT, 1));
    if (!arrange_window(&both, join->join.conditions, column_set_of(p->arena, totalled->columns), marker,
                        &running))
        return NULL;
    FOR_EACH (column, asking->columns)
        add_passed(&both, *column);
    FOR_EACH (call, lower->calls) {
        if (!can_run(call))
            return NULL;
        add_running_call(p, &running, *call,
                         call->args.count > 0 ? add_totalled(&both, *args.items++) : marker);
    }
    if (any_may_fail(both.asking) || any_may_fail(both.totalled))
        return NULL;

    Exprs wanted = EXPRS(p->arena, expr_is_null(p->arena, expr_column(p->arena, marker)));
    if (join->join.kind == JOIN_INNER)
        add_condition(p, &wanted, has_matches(p, &running, marker));
    Plan *window = plan_new(p->arena, PLAN_WINDOW, unite_branches(&both, asking, totalled), NULL);
    window->window = running;
    Plan *answered = make_filter(p, estimate_node(p, derive_columns(p, window)), wanted);
    answered->rows = asking->rows;
    return answered;
}
