/* sql/plan/aggregates.c: aggregates in two levels: for DISTINCT, for backends, and to shrink a join's
 * input. All go through aggregate_split, so there are no partial states, only rows. */
#include "sql/functions/aggregate.h"
#include "sql/plan/passes.h"

enum { REPEAT_SOURCES_MAX = 64, SCANS_MAX = 32 };

static bool same_args(Columns a, Columns b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (a.items[i].id != b.items[i].id)
            return false;
    return a.count == b.count;
}

static bool same_call(const AggregateCall *a, const AggregateCall *b)
{
    if (a->function != b->function || !same_args(a->args, b->args) || a->distinct != b->distinct ||
        a->order.count || b->order.count || a->constants.count != b->constants.count ||
        !type_equal(a->result.type, b->result.type))
        return false;
    for (size_t i = 0; i < a->constants.count; i++)
        if (!expr_equal(a->constants.items[i], b->constants.items[i]))
            return false;
    return true;
}

void count_rows_if_possible(AggregateCall *call)
{
    if (aggregate_kind(call->function) == AGGREGATE_COUNT && call->args.count == 1 && !call->distinct &&
        !call->args.items[0].nullable)
        call->args = (Columns){0};
}

Column add_aggregate_call(Planner *p, AggregatePlan *aggregate, AggregateCall call)
{
    count_rows_if_possible(&call);
    FOR_EACH (other, aggregate->calls)
        if (same_call(other, &call))
            return other->result;
    LIST_PUSH(p->arena, &aggregate->calls, call);
    return call.result;
}

bool split_call(Planner *p, const AggregateCall *call, AggregatePlan *lower, AggregatePlan *upper)
{
    AggregateSplit split;
    if (!aggregate_split(call, &p->last_column, p->arena, &split))
        return false;
    split.combine.args = LIST_COPY(p->arena, split.combine.args);
    FOR_EACH (partial, split.partials) {
        Column result = add_aggregate_call(p, lower, *partial);
        FOR_EACH (arg, split.combine.args)
            if (arg->id == partial->result.id)
                *arg = result;
    }
    LIST_PUSH(p->arena, &upper->calls, split.combine);
    return true;
}

bool split_aggregate(Planner *p, const AggregatePlan *whole, AggregatePlan *lower, AggregatePlan *upper)
{
    *lower =
        (AggregatePlan){.keys = LIST_COPY(p->arena, whole->keys), .partial = true, .wanted = whole->wanted};
    *upper = (AggregatePlan){.keys = LIST_COPY(p->arena, whole->keys), .partial = whole->partial};
    FOR_EACH (call, whole->calls)
        if (!split_call(p, call, lower, upper))
            return false;
    return true;
}

/* The call without DISTINCT, to run over `lower`, in which `args` are among the keys. */
static AggregateCall over_distinct_rows(Planner *p, AggregateCall call, Columns args, AggregatePlan *lower,
                                        const Plan *input)
{
    call.order = LIST_COPY(p->arena, call.order);
    FOR_EACH (key, call.order) {
        const Column *arg = columns_find(call.args, key->column);
        Column column = column_of(input, key->column);
        key->column = arg ? args.items[arg - call.args.items].id
                          : add_aggregate_call(
                                p, lower, aggregate_call(AGGREGATE_MIN, &column, ++p->last_column, p->arena))
                                .id;
    }
    call.args = args;
    call.args.count = MIN(args.count, call.function->column_args); /* as for count(DISTINCT a, b) */
    call.distinct = false;
    return call;
}

/* Where all DISTINCT calls take `args`, the lower level groups by those too. */
static Plan *group_by_distinct_args(Planner *p, Plan *plan, Columns args)
{
    Plan *input = input_of(plan, 0);
    AggregatePlan lower = {.keys = LIST_COPY(p->arena, plan->aggregate.keys)},
                  upper = {.keys = plan->aggregate.keys};
    FOR_EACH (arg, args)
        column_ids_add(p->arena, &lower.keys, arg->id);
    FOR_EACH (call, plan->aggregate.calls)
        if (call->distinct)
            LIST_PUSH(p->arena, &upper.calls, over_distinct_rows(p, *call, args, &lower, input));
        else if (!split_call(p, call, &lower, &upper))
            return NULL;
    return make_aggregate(p, make_aggregate(p, input, lower), upper);
}

typedef LIST(Columns) ArgLists;

static ArgLists distinct_arg_lists(Planner *p, const AggregatePlan *aggregate)
{
    ArgLists lists = {0};
    FOR_EACH (call, aggregate->calls) {
        bool known = !call->distinct;
        FOR_EACH (list, lists)
            known |= same_args(*list, call->args);
        if (!known)
            LIST_PUSH(p->arena, &lists, call->args);
    }
    return lists;
}

/* Repeats each row once for each list, with a copy of only that list's arguments. */
static Plan *repeat_for_lists(Planner *p, Plan *input, ArgLists lists, ArgLists *copies)
{
    Plan *plan = plan_new(p->arena, PLAN_REPEAT, input, NULL);
    RepeatPlan *repeat = &plan->repeat;
    FOR_EACH (list, lists) {
        uint64_t set = 0;
        Columns copied = {0};
        FOR_EACH (arg, *list) {
            p->overgrown |= repeat->sources.count == REPEAT_SOURCES_MAX;
            set |= UINT64_C(1) << repeat->sources.count % REPEAT_SOURCES_MAX;
            LIST_PUSH(p->arena, &copied, new_column(p, arg->type, true, arg->name));
            LIST_PUSH(p->arena, &repeat->sources, arg->id);
            LIST_PUSH(p->arena, &repeat->copies, copied.items[copied.count - 1]);
        }
        LIST_PUSH(p->arena, &repeat->sets, set);
        LIST_PUSH(p->arena, copies, copied);
    }
    repeat->set_number = new_column(p, type_of(TYPE_INT), false, STR("set"));
    return plan;
}

/* Calls without DISTINCT get a set of their own, in which a group is one row of the lower level. The
 * upper level only picks their results out. */
static Plan *group_by_repeats(Planner *p, Plan *plan, ArgLists lists)
{
    Arena *arena = p->arena;
    ArgLists copies = {0};
    Plan *input = input_of(plan, 0), *repeat = repeat_for_lists(p, input, lists, &copies);
    AggregatePlan lower = {.keys = LIST_COPY(arena, plan->aggregate.keys)},
                  upper = {.keys = plan->aggregate.keys};
    FOR_EACH (copy, repeat->repeat.copies)
        LIST_PUSH(arena, &lower.keys, copy->id);
    LIST_PUSH(arena, &lower.keys, repeat->repeat.set_number.id);
    Expr *in_own_set = expr_compare(arena, COMPARE_EQ, expr_column(arena, repeat->repeat.set_number),
                                    expr_integer(arena, TYPE_INT, (i128)lists.count));
    Substitution picked = {0}, results = {0};
    FOR_EACH (item, plan->aggregate.calls) {
        AggregateCall call = *item;
        if (call.distinct) {
            size_t list = 0;
            while (!same_args(lists.items[list], call.args))
                list++;
            LIST_PUSH(arena, &upper.calls, over_distinct_rows(p, call, copies.items[list], &lower, input));
            continue;
        }
        Type type = call.result.type;
        call.result = renewed_column(p, call.result);
        Exprs choice = EXPRS(arena, in_own_set, expr_column(arena, add_aggregate_call(p, &lower, call)),
                             expr_null(arena, type));
        Column own = new_column(p, type, true, call.result.name);
        LIST_PUSH(arena, &picked.columns, own);
        LIST_PUSH(arena, &picked.exprs, expr_node(arena, EXPR_CASE, type, choice));
        Column found =
            add_aggregate_call(p, &upper, aggregate_call(AGGREGATE_ANY_VALUE, &own, ++p->last_column, arena));
        Expr *empty = expr_constant(arena, type, aggregate_empty_value(call.function));
        LIST_PUSH(arena, &results.columns, item->result);
        LIST_PUSH(arena, &results.exprs,
                  simplify(p, expr_node(arena, EXPR_COALESCE, type,
                                        EXPRS(arena, expr_column(arena, found), empty))));
    }
    if (picked.columns.count)
        LIST_PUSH(arena, &repeat->repeat.sets, 0);
    Plan *groups = make_aggregate(p, derive_columns(p, repeat), lower);
    groups = make_aggregate(p, extend_columns(p, groups, picked.columns, picked.exprs), upper);
    return extend_columns(p, groups, results.columns, results.exprs);
}

/* Moves the calls on `args` out of `plan`, into a copy of it that is joined to `joined` on the keys. */
static Plan *join_own_aggregate(Planner *p, Plan *plan, Columns args, Plan *joined)
{
    Plan *copy = clone_plan(p, plan);
    if (p->overgrown)
        return joined;
    AggregatePlan moved = {.keys = copy->aggregate.keys}, kept = {.keys = plan->aggregate.keys};
    for (size_t i = 0; i < plan->aggregate.calls.count; i++) {
        AggregateCall call = plan->aggregate.calls.items[i], twin = copy->aggregate.calls.items[i];
        twin.result = call.result;
        if (call.distinct && same_args(call.args, args))
            LIST_PUSH(p->arena, &moved.calls, twin);
        else
            LIST_PUSH(p->arena, &kept.calls, call);
    }
    Exprs same_keys = {0};
    for (size_t i = 0; i < kept.keys.count; i++)
        add_condition(p, &same_keys,
                      expr_compare(p->arena, COMPARE_SAME, expr_column(p->arena, plan->columns.items[i]),
                                   expr_column(p->arena, copy->columns.items[i])));
    plan->aggregate = kept;
    derive_columns(p, plan);
    return make_join(p, JOIN_INNER, joined, make_aggregate(p, input_of(copy, 0), moved), same_keys);
}

/* Scanning again for each list is cheaper than repeating rows, and leaves each table narrow keys. */
static Plan *group_separately(Planner *p, Plan *plan, ArgLists lists)
{
    bool has_plain_calls = false;
    FOR_EACH (call, plan->aggregate.calls)
        has_plain_calls |= !call->distinct;
    Plan *joined = plan;
    for (size_t i = has_plain_calls ? 0 : 1; i < lists.count; i++)
        joined = join_own_aggregate(p, plan, lists.items[i], joined);
    return p->overgrown ? joined : rewrite_aggregates(p, joined);
}

/* A key that is a function of the other keys splits no group, so it is computed afterwards. */
static Plan *defer_dependent_keys(Planner *p, Plan *plan)
{
    Plan *project = input_of(plan, 0);
    if (project->kind != PLAN_PROJECT || plan->aggregate.keys.count < 2)
        return plan;
    ColumnSet plain = {0};
    Substitution as_keys = {0}, deferred = {0};
    ColumnIds keys = {0};
    FOR_EACH (key, plan->aggregate.keys) {
        Expr *value = project->project.exprs.items[columns_position(project->columns, *key)];
        if (value->kind != EXPR_COLUMN)
            continue;
        column_set_add(p->arena, &plain, value->column);
        LIST_PUSH(p->arena, &as_keys.columns, (Column){.id = value->column});
        LIST_PUSH(p->arena, &as_keys.exprs, expr_column(p->arena, column_of(project, *key)));
    }
    FOR_EACH (key, plan->aggregate.keys) {
        Expr *value = project->project.exprs.items[columns_position(project->columns, *key)];
        bool is_last_key =
            keys.count == 0 && key + 1 == plan->aggregate.keys.items + plan->aggregate.keys.count;
        if (value->kind == EXPR_COLUMN || !expr_reads_only(value, plain) || expr_is_volatile(value) ||
            is_last_key) {
            LIST_PUSH(p->arena, &keys, *key);
            continue;
        }
        LIST_PUSH(p->arena, &deferred.columns, column_of(project, *key));
        LIST_PUSH(p->arena, &deferred.exprs, substitute(p, value, as_keys));
    }
    ColumnSet read = {0};
    plan->aggregate.keys = keys;
    node_collect_columns(p, plan, &read);
    /* The nodes above know a deferred key by its id, which must then have one definition. */
    Substitution computed = {0};
    for (size_t i = 0; i < deferred.columns.count; i++) {
        ColumnId id = deferred.columns.items[i].id;
        size_t position = columns_position(project->columns, id);
        if (column_set_has(read, id)) {
            LIST_PUSH(p->arena, &plan->aggregate.keys, id);
            continue;
        }
        project->columns = LIST_COPY(p->arena, project->columns);
        project->columns.items[position].id = ++p->last_column;
        LIST_PUSH(p->arena, &computed.columns, deferred.columns.items[i]);
        LIST_PUSH(p->arena, &computed.exprs, deferred.exprs.items[i]);
    }
    return extend_columns(p, derive_columns(p, plan), computed.columns, computed.exprs);
}

Plan *rewrite_aggregates(Planner *p, Plan *plan)
{
    rewrite_inputs(p, plan, rewrite_aggregates);
    if (plan->kind != PLAN_AGGREGATE)
        return plan;
    FOR_EACH (call, plan->aggregate.calls)
        call->distinct &= !(call->function->flags & AGG_IGNORES_DUPLICATES);
    Plan *levels = input_of(plan, 0)->kind == PLAN_REPEAT ? unite_grouping_sets(p, plan) : NULL;
    if (levels)
        return levels;
    ArgLists lists = distinct_arg_lists(p, &plan->aggregate);
    if (lists.count == 0)
        return defer_dependent_keys(p, plan);
    if (lists.count > 1 && lists.count <= SCANS_MAX && is_cheap_to_reread(p, input_of(plan, 0)) &&
        may_reread(p, plan, lists.count + 1))
        return group_separately(p, plan, lists);
    Plan *rewritten = lists.count == 1 ? group_by_distinct_args(p, plan, lists.items[0]) : NULL;
    return rewritten ? rewritten : group_by_repeats(p, plan, lists);
}
