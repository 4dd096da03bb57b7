/* sql/plan/preaggregate.c: runs the lower level of an aggregate before a join, where that leaves it far
 * fewer rows. */
#include "sql/functions/aggregate.h"
#include "sql/plan/estimate.h"

/* Aggregating early must divide the rows by this much to be worth a second hash table; by less if its
 * keys are much narrower, as when a foreign key stands in for a name and an address. */
#define REDUCTION_WANTED 8
#define REDUCTION_WANTED_IF_NARROWER 2
#define NARROWER_BY 40 /* bytes */

/* The way down from an aggregate: through its projection, and then joins. */
typedef struct {
    Planner *p;
    Exprs args;     /* of all partial calls, in terms of the node reached */
    ColumnSet read; /* by the nodes passed, other than for those arguments */
    double least_rows;
    Plans path;
} Descent;

static bool descend_project(Descent *descent, Plan *plan)
{
    Planner *p = descent->p;
    if (node_is_volatile(plan))
        return false;
    descent->args = substitute_all(p, descent->args, definitions_of(plan));
    for (size_t i = 0; i < plan->columns.count; i++)
        if (column_set_has(descent->read, plan->columns.items[i].id))
            column_set_add_read(p->arena, &descent->read, plan->project.exprs.items[i]);
    return true;
}

static bool all_read_only(Exprs exprs, ColumnSet columns)
{
    FOR_EACH (expr, exprs)
        if (!expr_reads_only(*expr, columns))
            return false;
    return true;
}

/* Padding must leave every argument NULL, and so add to no call. */
static bool ignore_padding(const AggregatePlan *lower, Exprs args)
{
    FOR_EACH (call, lower->calls)
        if (call->args.count == 0)
            return false;
    FOR_EACH (arg, args)
        if ((*arg)->kind != EXPR_COLUMN)
            return false;
    return true;
}

static bool may_aggregate_side(const Descent *descent, const Plan *join, size_t side,
                               const AggregatePlan *lower)
{
    JoinKind kind = join->join.kind;
    return all_read_only(descent->args, column_set_of(descent->p->arena, input_of(join, side)->columns)) &&
           (kind == JOIN_INNER || side == 0 || (kind == JOIN_LEFT && ignore_padding(lower, descent->args)));
}

/* The input of a join that holds the arguments, or -1. */
static int descend_join(Descent *descent, Plan *plan, const AggregatePlan *lower)
{
    Planner *p = descent->p;
    JoinKind kind = plan->join.kind;
    if (kind == JOIN_FULL || kind == JOIN_MARK || kind == JOIN_SINGLE || node_is_volatile(plan))
        return -1;
    node_collect_columns(p, plan, &descent->read);
    int larger = input_of(plan, 1)->rows > input_of(plan, 0)->rows;
    for (int side = larger, tries = 0; tries < 2; side = !side, tries++)
        if (may_aggregate_side(descent, plan, (size_t)side, lower))
            return side;
    return -1;
}

/* Where the lower level of an aggregate should go. */
typedef struct {
    Plan **slot;
    Plans path; /* the nodes between, from the top */
    ColumnIds keys;
    Exprs args;
    ColumnSet read;
    double groups;
} Site;

static double key_width(const Plan *input, ColumnIds keys)
{
    double width = 0;
    FOR_EACH (key, keys) {
        Column column = column_of(input, *key);
        width += row_width((Columns){&column, 1, 0});
    }
    return width;
}

static double reduction_wanted(const Plan *aggregate, const Plan *input, ColumnIds keys)
{
    double saved = key_width(input_of(aggregate, 0), aggregate->aggregate.keys) - key_width(input, keys);
    return saved >= NARROWER_BY ? REDUCTION_WANTED_IF_NARROWER : REDUCTION_WANTED;
}

static Descent start_descent(Planner *p, const Plan *plan, const AggregatePlan *lower)
{
    Descent descent = {.p = p, .least_rows = input_of(plan, 0)->rows};
    FOR_EACH (key, lower->keys)
        column_set_add(p->arena, &descent.read, *key);
    FOR_EACH (call, lower->calls)
        exprs_append(p->arena, &descent.args, exprs_for_columns(p, call->args));
    return descent;
}

/* The lowest input of a join at which grouping leaves far fewer rows than any join above it sees. */
static Site find_site(Planner *p, Plan *plan, const AggregatePlan *lower)
{
    Descent descent = start_descent(p, plan, lower);
    Site site = {0};
    for (Plan *node = input_of(plan, 0);;) {
        int side = node->kind == PLAN_JOIN ? descend_join(&descent, node, lower) : -1;
        if (side < 0 &&
            (node->kind != PLAN_PROJECT || descent.path.count || !descend_project(&descent, node)))
            return site;
        LIST_PUSH(p->arena, &descent.path, node);
        Plan **slot = &node->inputs.items[MAX(side, 0)];
        node = *slot;
        descent.least_rows = MIN(descent.least_rows, node->rows);
        ColumnIds keys = columns_read(p, node, descent.read);
        double groups = most_groups(p, keys, node->rows);
        if (side >= 0 && keys.count && groups * reduction_wanted(plan, node, keys) <= descent.least_rows)
            site = (Site){slot, descent.path, keys, descent.args, descent.read, groups};
    }
}

/* Makes a node on the path pass the partial results up, in place of what it computed for the calls. */
static void carry_partials(Planner *p, Plan *node, const Site *site, const AggregatePlan *lower)
{
    if (node->kind == PLAN_JOIN) {
        node->rows = MAX(1, MIN(node->rows, site->groups * node->rows / input_of(*site->slot, 0)->rows));
        if (join_traits[node->join.kind].keeps_left)
            node->rows = MAX(node->rows, input_of(node, 0)->rows);
        derive_columns(p, node);
        return;
    }
    Substitution kept = {0};
    for (size_t i = 0; i < node->columns.count; i++)
        if (column_set_has(site->read, node->columns.items[i].id)) {
            LIST_PUSH(p->arena, &kept.columns, node->columns.items[i]);
            LIST_PUSH(p->arena, &kept.exprs, node->project.exprs.items[i]);
        }
    FOR_EACH (call, lower->calls) {
        Column result = column_of(input_of(node, 0), call->result.id);
        LIST_PUSH(p->arena, &kept.columns, result);
        LIST_PUSH(p->arena, &kept.exprs, expr_column(p->arena, result));
    }
    *node = *make_project(p, input_of(node, 0), kept.columns, kept.exprs);
}

static void finish_upper(Planner *p, Plan *plan, AggregatePlan upper)
{
    FOR_EACH (call, upper.calls)
        FOR_EACH (arg, call->args)
            *arg = column_of(input_of(plan, 0), arg->id);
    plan->aggregate = upper;
    derive_columns(p, plan);
}

/* lower.keys are all the columns that the upper level needs whole. */
static bool aggregate_below_joins(Planner *p, Plan *plan, AggregatePlan lower, AggregatePlan upper)
{
    Site site = find_site(p, plan, &lower);
    if (!site.slot)
        return false;
    Plan *input = *site.slot;
    Substitution computed = {0};
    Expr **value = site.args.items;
    FOR_EACH (call, lower.calls) {
        call->args = LIST_COPY(p->arena, call->args);
        FOR_EACH (arg, call->args) {
            Expr *expr = *value++;
            *arg = expr->kind == EXPR_COLUMN ? column_of(input, expr->column)
                                             : define_column(p, &computed, expr);
        }
        count_rows_if_possible(call);
    }
    lower.keys = site.keys;
    *site.slot = make_aggregate(p, extend_columns(p, input, computed.columns, computed.exprs), lower);
    (*site.slot)->rows = site.groups;
    for (size_t i = site.path.count; i-- > 0;)
        carry_partials(p, site.path.items[i], &site, &lower);
    finish_upper(p, plan, upper);
    return true;
}

/* For a join with a side that nothing reads but the calls. */
static bool aggregate_within_join(Planner *p, Plan *plan, AggregatePlan lower, AggregatePlan upper)
{
    Descent descent = start_descent(p, plan, &lower);
    Plan *project = input_of(plan, 0)->kind == PLAN_PROJECT ? input_of(plan, 0) : NULL;
    Plan **slot = (project ? project : plan)->inputs.items, *join = *slot, *totals = NULL;
    if (!(is_join(join, JOIN_INNER) || is_join(join, JOIN_LEFT)) ||
        (project && !descend_project(&descent, project)))
        return false;
    for (size_t side = is_join(join, JOIN_LEFT); side < 2 && !totals; side++)
        if (may_aggregate_side(&descent, join, side, &lower) &&
            columns_read(p, input_of(join, side), descent.read).count == 0)
            totals = join_by_running_totals(p, join, side, &lower, descent.args);
    if (!totals)
        return false;
    *slot = totals;
    if (project) {
        carry_partials(p, project, &(Site){.read = descent.read}, &lower);
        project->rows = totals->rows;
    }
    finish_upper(p, plan, upper);
    return true;
}

/* A call such as max(name) need not be split, so its argument may come from another table than the rest. */
static bool split_counting_calls(Planner *p, const AggregatePlan *whole, AggregatePlan *lower,
                                 AggregatePlan *upper)
{
    *lower = (AggregatePlan){.keys = LIST_COPY(p->arena, whole->keys), .partial = true};
    *upper = (AggregatePlan){.keys = whole->keys, .partial = whole->partial};
    FOR_EACH (call, whole->calls) {
        if (call->function->flags & AGG_IGNORES_DUPLICATES) {
            LIST_PUSH(p->arena, &upper->calls, *call);
            FOR_EACH (arg, call->args)
                column_ids_add(p->arena, &lower->keys, arg->id);
        } else if (!split_call(p, call, lower, upper)) {
            return false;
        }
    }
    return lower->keys.count > whole->keys.count;
}

static bool ends_in_join(const Plan *plan)
{
    return (plan->kind == PLAN_PROJECT ? input_of(plan, 0) : plan)->kind == PLAN_JOIN;
}

static void aggregate_early(Planner *p, Plan *plan)
{
    AggregatePlan lower, upper;
    if (!ends_in_join(input_of(plan, 0)))
        return;
    if (split_aggregate(p, &plan->aggregate, &lower, &upper) &&
        (aggregate_within_join(p, plan, lower, upper) || aggregate_below_joins(p, plan, lower, upper)))
        return;
    if (split_counting_calls(p, &plan->aggregate, &lower, &upper))
        aggregate_below_joins(p, plan, lower, upper);
}

/* A side that is only tested for matches might as well be under a DISTINCT. */
static void drop_duplicates_early(Planner *p, Plan *join)
{
    Plan *right = input_of(join, 1);
    if (!ends_in_join(right) || node_is_volatile(join))
        return;
    ColumnSet read = {0};
    node_collect_columns(p, join, &read);
    AggregatePlan distinct = {.keys = columns_read(p, right, read)};
    if (distinct.keys.count > 0)
        aggregate_early(p, make_aggregate(p, right, distinct));
}

/* A join's conditions, if they are equalities of right columns and one inequality. */
typedef struct {
    ColumnIds keys;
    Expr *inequality;
    size_t right_arg;
} KeyedInequality;

static bool match_keyed_inequality(Planner *p, const Plan *join, KeyedInequality *out)
{
    ColumnSet right = column_set_of(p->arena, input_of(join, 1)->columns);
    FOR_EACH (item, join->join.conditions) {
        Expr *condition = *item, *inside, *outside;
        if (split_equality(condition, right, &inside, &outside) && inside->kind == EXPR_COLUMN)
            column_ids_add(p->arena, &out->keys, inside->column);
        else if (!out->inequality && split_inequality(p, condition, right, &inside, &outside))
            *out = (KeyedInequality){out->keys, condition, inside == arg_of(condition, 1)};
        else
            return false;
    }
    return out->inequality != NULL;
}

/* Some right row of a key exceeds a value just if the greatest does, so the others can go. */
static bool keep_extremes(Planner *p, Plan *join)
{
    KeyedInequality found = {0};
    if (join->join.test || node_is_volatile(join) || !match_keyed_inequality(p, join, &found))
        return false;
    Plan *right = input_of(join, 1);
    double groups = found.keys.count ? most_groups(p, found.keys, right->rows) : 1;
    if (groups * REDUCTION_WANTED > right->rows)
        return false;
    Expr *sides[] = {arg_of(found.inequality, 0), arg_of(found.inequality, 1)};
    Comparison comparison = found.inequality->comparison;
    bool right_is_greater = (comparison <= COMPARE_LE) == (found.right_arg == 1);
    Column compared = ensure_column(p, &right, sides[found.right_arg]);
    AggregatePlan extremes = {.keys = found.keys};
    AggregateCall call = aggregate_call(right_is_greater ? AGGREGATE_MAX : AGGREGATE_MIN, &compared,
                                        ++p->last_column, p->arena);
    sides[found.right_arg] = expr_column(p->arena, add_aggregate_call(p, &extremes, call));
    join->inputs.items[1] = make_aggregate(p, right, extremes);
    input_of(join, 1)->rows = groups;
    join->join.conditions = LIST_COPY(p->arena, join->join.conditions);
    FOR_EACH (condition, join->join.conditions)
        if (*condition == found.inequality)
            *condition = expr_compare(p->arena, comparison, sides[0], sides[1]);
    return true;
}

Plan *preaggregate(Planner *p, Plan *plan)
{
    if (plan->kind == PLAN_AGGREGATE) {
        group_by_conditions(p, plan);
        aggregate_early(p, plan);
    } else if (plan->kind == PLAN_JOIN && !join_traits[plan->join.kind].right_columns) {
        if (!keep_extremes(p, plan))
            drop_duplicates_early(p, plan);
    }
    return rewrite_inputs(p, plan, preaggregate);
}
