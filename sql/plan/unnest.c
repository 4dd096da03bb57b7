#include "sql/plan/unnest.h"
#include "sql/functions/window.h"

typedef struct {
    Planner *p;
    Columns outer; /* those of the left side's columns that the right reads */
    ColumnSet outer_set;
    Plan **left;
    Plan *domain; /* has every combination of their values; copied for each use */
} Unnester;

/* Filtering `plan` to the rows whose tags are not distinct from some outer values gives the original's
 * rows for those values. It may have rows for other values as well. */
typedef struct {
    Plan *plan;
    Columns tags; /* one for each outer column */
} Tagged;

static Tagged unnest(Unnester *u, Plan *plan);

bool is_correlated(Plan *plan, ColumnSet outer)
{
    FOR_EACH (input, plan->inputs)
        if (is_correlated(*input, outer))
            return true;
    return node_reads_any(plan, outer);
}

static void collect_read(Planner *p, Plan *plan, ColumnSet *read)
{
    node_collect_columns(p, plan, read);
    FOR_EACH (input, plan->inputs)
        collect_read(p, *input, read);
}

/* Whether each column that the plan's expressions read comes from within it. */
static bool is_closed(Planner *p, Plan *plan)
{
    ColumnSet available = plan->kind == PLAN_SCAN ? column_set_of(p->arena, plan->scan.read) : (ColumnSet){0};
    FOR_EACH (input, plan->inputs) {
        if (!is_closed(p, *input))
            return false;
        FOR_EACH (column, (*input)->columns)
            column_set_add(p->arena, &available, column->id);
    }
    ColumnSet read = {0};
    node_collect_columns(p, plan, &read);
    for (size_t i = 0; i < read.count; i++)
        if (read.words[i] & ~(i < available.count ? available.words[i] : 0))
            return false;
    return true;
}

static bool delivers_all(const Plan *plan, Columns columns)
{
    FOR_EACH (column, columns)
        if (!columns_find(plan->columns, column->id))
            return false;
    return true;
}

/* Whether each row of the first input comes out at least once. */
static bool keeps_all_rows(const Plan *plan)
{
    return plan->kind == PLAN_PROJECT || is_join(plan, JOIN_MARK) || is_join(plan, JOIN_SINGLE) ||
           is_join(plan, JOIN_LEFT);
}

/* Takes the domain from the lowest node that has it, so that earlier subqueries are not run again. */
static void find_domain(Unnester *u)
{
    Planner *p = u->p;
    Plan **source = u->left;
    while (keeps_all_rows(*source) && delivers_all(input_of(*source, 0), u->outer))
        source = &(*source)->inputs.items[0];
    Columns columns = (*source)->columns;
    u->domain = *source;
    if (is_closed(p, *source)) {
        /* The body takes new ids, since the nodes above go on using the old. */
        *source = u->domain = read_share(p, add_share(p, clone_plan(p, *source)));
        u->domain->columns = columns;
    }
}

static Tagged make_domain(Unnester *u)
{
    Planner *p = u->p;
    if (!u->domain)
        find_domain(u);
    Plan *copy = clone_plan(p, u->domain);
    AggregatePlan distinct = {0};
    FOR_EACH (column, u->outer)
        LIST_PUSH(p->arena, &distinct.keys,
                  copy->columns.items[columns_position(u->domain->columns, column->id)].id);
    Plan *plan = make_aggregate(p, copy, distinct);
    return (Tagged){plan, plan->columns};
}

static Substitution tags_for_outer(Unnester *u, Columns tags)
{
    return (Substitution){u->outer, exprs_for_columns(u->p, tags)};
}

static void match_tags(Planner *p, Exprs *conditions, Columns left, Columns right)
{
    for (size_t i = 0; i < left.count; i++)
        add_condition(p, conditions,
                      expr_compare(p->arena, COMPARE_SAME, expr_column(p->arena, left.items[i]),
                                   expr_column(p->arena, right.items[i])));
}

/* Where conditions equate each outer column with a value of the input, those values are the tags and no
 * domain is needed. */
static bool tag_by_equalities(Unnester *u, Plan *input, Exprs conditions, Tagged *out)
{
    Planner *p = u->p;
    ColumnSet inner = column_set_of(p->arena, input->columns);
    Columns tags = {0};
    Exprs values = {0}, present = {0};
    FOR_EACH (outer, u->outer) {
        Expr *inside = NULL, *outside = NULL, **condition = conditions.items;
        for (; condition < conditions.items + conditions.count; condition++)
            if (split_equality(*condition, inner, &inside, &outside) && outside->kind == EXPR_COLUMN &&
                outside->column == outer->id && !type_is_real(outer->type))
                break;
        if (condition == conditions.items + conditions.count)
            return false;
        bool same_kind = type_equal(inside->type, outer->type) || type_is_text(outer->type) ||
                         (type_is_integer(inside->type) && type_is_integer(outer->type));
        if (!same_kind)
            return false;
        bool nullable = inside->nullable && (*condition)->comparison == COMPARE_SAME;
        if (!nullable)
            add_condition(p, &present, expr_not(p->arena, expr_is_null(p->arena, inside)));
        LIST_PUSH(p->arena, &tags, new_column(p, inside->type, nullable, outer->name));
        LIST_PUSH(p->arena, &values, inside);
    }
    /* Stated on the input's own values, the equalities become trivial. */
    Exprs inner_conditions = substitute_all(p, conditions, (Substitution){u->outer, values});
    FOR_EACH (condition, inner_conditions)
        if (!expr_compares(*condition, COMPARE_SAME) ||
            !expr_equal(arg_of(*condition, 0), arg_of(*condition, 1)))
            add_condition(p, &present, *condition);
    *out = (Tagged){extend_columns(p, make_filter(p, input, present), tags, values), tags};
    return true;
}

static Tagged unnest_filter(Unnester *u, Plan *input, Exprs conditions)
{
    Tagged tagged;
    if (!is_correlated(input, u->outer_set) && tag_by_equalities(u, input, conditions, &tagged))
        return tagged;
    tagged = unnest(u, input);
    conditions = substitute_all(u->p, conditions, tags_for_outer(u, tagged.tags));
    return (Tagged){make_filter(u->p, tagged.plan, conditions), tagged.tags};
}

static Tagged unnest_project(Unnester *u, Plan *plan)
{
    Planner *p = u->p;
    Tagged input = unnest(u, input_of(plan, 0));
    Columns columns = LIST_COPY(p->arena, plan->columns);
    Exprs exprs = substitute_all(p, plan->project.exprs, tags_for_outer(u, input.tags));
    FOR_EACH (tag, input.tags) {
        LIST_PUSH(p->arena, &columns, *tag);
        LIST_PUSH(p->arena, &exprs, expr_column(p->arena, *tag));
    }
    return (Tagged){make_project(p, input.plan, columns, exprs), input.tags};
}

static void add_tags(Planner *p, ColumnIds *ids, Columns tags)
{
    *ids = LIST_COPY(p->arena, *ids);
    FOR_EACH (tag, tags)
        LIST_PUSH(p->arena, ids, tag->id);
}

static Tagged group_by_tags(Unnester *u, Plan *plan)
{
    Tagged input = unnest(u, input_of(plan, 0));
    add_tags(u->p, &plan->aggregate.keys, input.tags);
    return (Tagged){make_aggregate(u->p, input.plan, plan->aggregate), input.tags};
}

/* An aggregate with no keys gives a row even for no input, and a count is then 0: so outer rows that
 * find no group are kept, and given the values that it would have. */
static Plan *join_scalar_aggregate(Unnester *u, Plan **left, Columns left_tags, Plan *plan)
{
    Planner *p = u->p;
    Columns results = {0};
    Exprs values = {0}, conditions = {0};
    FOR_EACH (call, plan->aggregate.calls) {
        LIST_PUSH(p->arena, &results, call->result);
        call->result = renewed_column(p, call->result);
        Expr *value = expr_column(p->arena, call->result);
        value->nullable = true;
        Expr *empty = expr_constant(p->arena, value->type, aggregate_empty_value(call->function));
        if (!empty->value.null)
            value = expr_node(p->arena, EXPR_COALESCE, value->type, EXPRS(p->arena, value, empty));
        LIST_PUSH(p->arena, &values, value);
    }
    Tagged groups = group_by_tags(u, plan);
    match_tags(p, &conditions, left_tags, groups.tags);
    return extend_columns(p, make_join(p, JOIN_LEFT, *left, groups.plan, conditions), results, values);
}

static Tagged unnest_aggregate(Unnester *u, Plan *plan)
{
    if (!is_scalar_aggregate(plan))
        return group_by_tags(u, plan);
    Tagged domain = make_domain(u);
    return (Tagged){join_scalar_aggregate(u, &domain.plan, domain.tags, plan), domain.tags};
}

/* A FULL join may pad either side's tags. */
static Tagged merge_tags(Planner *p, Plan *join, Columns left, Columns right)
{
    Columns tags = {0};
    Exprs values = {0};
    for (size_t i = 0; i < left.count; i++) {
        Type type = type_common(left.items[i].type, right.items[i].type);
        Exprs both = EXPRS(p->arena, expr_column(p->arena, column_of(join, left.items[i].id)),
                           expr_column(p->arena, column_of(join, right.items[i].id)));
        LIST_PUSH(p->arena, &tags, new_column(p, type, true, left.items[i].name));
        LIST_PUSH(p->arena, &values, expr_node(p->arena, EXPR_COALESCE, type, both));
    }
    return (Tagged){extend_columns(p, join, tags, values), tags};
}

static Tagged unnest_join(Unnester *u, Plan *plan)
{
    Planner *p = u->p;
    JoinPlan *join = &plan->join;
    bool on_left = is_correlated(input_of(plan, 0), u->outer_set);
    bool on_right = is_correlated(input_of(plan, 1), u->outer_set);
    if (join->kind == JOIN_INNER && !on_left && !on_right) {
        Exprs conditions = join->conditions;
        join->conditions = (Exprs){0};
        return unnest_filter(u, plan, conditions);
    }
    Tagged left = {input_of(plan, 0), {0}}, right = {input_of(plan, 1), {0}};
    if (on_left || join->kind != JOIN_INNER)
        left = unnest(u, left.plan);
    if (on_right || join->kind == JOIN_FULL)
        right = unnest(u, right.plan);
    Columns tags = left.tags.count ? left.tags : right.tags;
    join->conditions = substitute_all(p, join->conditions, tags_for_outer(u, tags));
    if (join->test)
        join->test = substitute(p, join->test, tags_for_outer(u, tags));
    if (left.tags.count && right.tags.count)
        match_tags(p, &join->conditions, left.tags, right.tags);
    plan->inputs.items[0] = left.plan;
    plan->inputs.items[1] = right.plan;
    derive_columns(p, plan);
    return join->kind == JOIN_FULL ? merge_tags(p, plan, left.tags, right.tags) : (Tagged){plan, tags};
}

/* A limit for each outer row becomes a filter on row_number(). */
static Tagged unnest_limit(Unnester *u, Plan *plan)
{
    Planner *p = u->p;
    Plan *below = input_of(plan, 0);
    Tagged input = unnest(u, below);
    Plan *window = plan_new(p->arena, PLAN_WINDOW, input.plan, NULL);
    add_tags(p, &window->window.partition, input.tags);
    if (below->kind == PLAN_SORT)
        window->window.order = below->sort.keys;
    Column number = new_column(p, type_of(TYPE_BIGINT), false, STR("row_number"));
    LIST_PUSH(p->arena, &window->window.calls,
              (WindowCall){.function = &window_functions[WINDOW_ROW_NUMBER],
                           .call.result = number,
                           .end.kind = BOUND_CURRENT_ROW});
    i128 first = MIN(plan->limit.offset, INT64_MAX), last = MIN(first + plan->limit.count, INT64_MAX);
    Expr *position = expr_column(p->arena, number);
    Exprs range = EXPRS(
        p->arena, expr_compare(p->arena, COMPARE_GT, position, expr_integer(p->arena, TYPE_BIGINT, first)),
        expr_compare(p->arena, COMPARE_LE, position, expr_integer(p->arena, TYPE_BIGINT, last)));
    return (Tagged){make_filter(p, derive_columns(p, window), range), input.tags};
}

static Columns concatenate(Planner *p, Columns first, Columns second)
{
    Columns both = LIST_COPY(p->arena, first);
    FOR_EACH (column, second)
        LIST_PUSH(p->arena, &both, *column);
    return both;
}

static Tagged unnest_union(Unnester *u, Plan *plan)
{
    Planner *p = u->p;
    Columns tags = {0};
    FOR_EACH (outer, u->outer)
        LIST_PUSH(p->arena, &tags, new_column(p, outer->type, false, outer->name));
    FOR_EACH (input, plan->inputs) {
        Columns columns = (*input)->columns;
        Tagged branch = unnest(u, *input);
        *input = arrange_columns(p, branch.plan, concatenate(p, columns, branch.tags));
        for (size_t i = 0; i < tags.count; i++) {
            tags.items[i].type = type_common(tags.items[i].type, branch.tags.items[i].type);
            tags.items[i].nullable |= branch.tags.items[i].nullable;
        }
    }
    plan->columns = concatenate(p, plan->columns, tags);
    return (Tagged){plan, tags};
}

static Tagged unnest(Unnester *u, Plan *plan)
{
    Planner *p = u->p;
    if (!is_correlated(plan, u->outer_set)) {
        Tagged domain = make_domain(u);
        return (Tagged){make_join(p, JOIN_INNER, plan, domain.plan, (Exprs){0}), domain.tags};
    }
    switch (plan->kind) {
    case PLAN_FILTER:
        return unnest_filter(u, input_of(plan, 0), plan->filter.conditions);
    case PLAN_PROJECT:
        return unnest_project(u, plan);
    case PLAN_AGGREGATE:
        return unnest_aggregate(u, plan);
    case PLAN_JOIN:
        return unnest_join(u, plan);
    case PLAN_LIMIT:
        return unnest_limit(u, plan);
    case PLAN_UNION:
        return unnest_union(u, plan);
    case PLAN_SORT:
        return unnest(u, input_of(plan, 0));
    default: {
        assert(plan->kind == PLAN_WINDOW || plan->kind == PLAN_REPEAT);
        Tagged input = unnest(u, input_of(plan, 0));
        plan->inputs.items[0] = input.plan;
        if (plan->kind == PLAN_WINDOW)
            add_tags(p, &plan->window.partition, input.tags);
        return (Tagged){derive_columns(p, plan), input.tags};
    }
    }
}

static Unnester start_unnesting(Planner *p, Plan *plan)
{
    ColumnSet read = {0};
    collect_read(p, input_of(plan, 1), &read);
    Columns outer = columns_within(p->arena, input_of(plan, 0)->columns, read);
    return (Unnester){
        .p = p, .outer = outer, .outer_set = column_set_of(p->arena, outer), .left = &plan->inputs.items[0]};
}

Plan *unnest_right_side(Planner *p, Plan *join)
{
    Unnester u = start_unnesting(p, join);
    if (u.outer.count) {
        Tagged right = unnest(&u, input_of(join, 1));
        join->inputs.items[1] = right.plan;
        match_tags(p, &join->join.conditions, u.outer, right.tags);
    }
    return derive_columns(p, join);
}

Plan *unnest_scalar_aggregate(Planner *p, Plan *join)
{
    Unnester u = start_unnesting(p, join);
    if (u.outer.count == 0)
        return make_join(p, JOIN_INNER, input_of(join, 0), input_of(join, 1), (Exprs){0});
    return join_scalar_aggregate(&u, u.left, u.outer, input_of(join, 1));
}
