#include "sql/plan/join_graph.h"

static bool is_attachable(const Plan *plan)
{
    return is_join(plan, JOIN_LEFT) || is_join(plan, JOIN_SEMI) || is_join(plan, JOIN_ANTI) ||
           is_join(plan, JOIN_MARK);
}

static bool can_reorder(Plan *plan)
{
    while (plan->kind == PLAN_FILTER && !node_is_volatile(plan))
        plan = input_of(plan, 0);
    return (is_join(plan, JOIN_INNER) || is_attachable(plan)) && !node_is_volatile(plan);
}

static void add_relation(JoinGraph *graph, Plan *plan, Plan *join)
{
    Plan *ordered = order_joins(graph->p, plan);
    LIST_PUSH(graph->p->arena, &graph->relations, (Relation){.plan = ordered, .join = join});
}

/* *room is how many more joins may be taken apart. */
static void take_apart(JoinGraph *graph, Plan *plan, Exprs *conditions, size_t *room)
{
    if (*room == 0 || !can_reorder(plan)) {
        add_relation(graph, plan, NULL);
        return;
    }
    *room -= plan->kind == PLAN_JOIN;
    take_apart(graph, input_of(plan, 0), conditions, room);
    if (plan->kind == PLAN_FILTER) {
        exprs_append(graph->p->arena, conditions, plan->filter.conditions);
    } else if (is_attachable(plan)) {
        add_relation(graph, input_of(plan, 1), plan);
    } else {
        take_apart(graph, input_of(plan, 1), conditions, room);
        exprs_append(graph->p->arena, conditions, plan->join.conditions);
    }
}

static RelationSet relations_read(const JoinGraph *graph, const Expr *expr)
{
    RelationSet set = 0;
    FOR_EACH (arg, expr->args)
        set |= relations_read(graph, *arg);
    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < graph->relations.count; i++) {
        const Relation *relation = &graph->relations.items[i];
        bool is_mark = relation->join && is_join(relation->join, JOIN_MARK) &&
                       relation->join->join.mark.id == expr->column;
        if (is_mark || columns_find(relation->plan->columns, expr->column))
            return relation_bit(i);
    }
    return set;
}

static void link_relations(JoinGraph *graph, RelationSet set)
{
    for (RelationSet rest = set; rest; rest &= rest - 1)
        graph->relations.items[first_relation(rest)].neighbours |= set;
}

static Equivalence *class_of(JoinGraph *graph, size_t relation, Expr *member)
{
    FOR_EACH (class, graph->classes)
        if ((*class)->relations & relation_bit(relation) && expr_equal((*class)->members[relation], member))
            return *class;
    Arena *arena = graph->p->arena;
    ColumnEstimate estimate = expr_estimate(graph->p, member);
    Equivalence *class = arena_alloc(arena, sizeof *class);
    class->relations = relation_bit(relation);
    class->members[relation] = member;
    class->estimates[relation] = arena_copy(arena, &estimate, sizeof estimate);
    LIST_PUSH(arena, &graph->classes, class);
    return class;
}

/* False if the condition is not an equality of two inner relations that a class can stand for. */
static bool add_equality(JoinGraph *graph, Expr *condition)
{
    if (!expr_compares(condition, COMPARE_EQ))
        return false;
    size_t sides[2];
    for (size_t i = 0; i < 2; i++) {
        RelationSet set = relations_read(graph, arg_of(condition, i));
        if (__builtin_popcountll(set) != 1 || graph->relations.items[first_relation(set)].join)
            return false;
        sides[i] = first_relation(set);
    }
    Equivalence *into = class_of(graph, sides[0], arg_of(condition, 0));
    Equivalence *from = class_of(graph, sides[1], arg_of(condition, 1));
    if (into == from || into->relations & from->relations)
        return into == from && sides[0] != sides[1];
    into->relations |= from->relations;
    for (; from->relations; from->relations &= from->relations - 1) {
        size_t relation = first_relation(from->relations);
        into->members[relation] = from->members[relation];
        into->estimates[relation] = from->estimates[relation];
    }
    link_relations(graph, into->relations);
    return true;
}

/* What an OR implies of each relation has been pushed down, and must not count twice. */
static double remaining_selectivity(JoinGraph *graph, Expr *condition, RelationSet set)
{
    Planner *p = graph->p;
    double share = selectivity(p, (Exprs){&condition, 1, 0});
    for (bool several = set & (set - 1); several && condition->kind == EXPR_OR && set; set &= set - 1) {
        Columns columns = graph->relations.items[first_relation(set)].plan->columns;
        Expr *implied = implied_condition(p, condition, column_set_of(p->arena, columns));
        if (implied && share > 0)
            share /= MAX(share, selectivity(p, (Exprs){&implied, 1, 0}));
    }
    return share;
}

static void add_predicate(JoinGraph *graph, Expr *condition)
{
    RelationSet set = relations_read(graph, condition);
    Predicate predicate = {condition, set ? set : 1, remaining_selectivity(graph, condition, set)};
    LIST_PUSH(graph->p->arena, &graph->predicates, predicate);
    link_relations(graph, set);
}

static void describe_attachment(JoinGraph *graph, size_t index)
{
    Planner *p = graph->p;
    Relation *relation = &graph->relations.items[index];
    const JoinPlan *join = &relation->join->join;
    RelationSet read = join->test ? relations_read(graph, join->test) : 0;
    FOR_EACH (condition, join->conditions)
        read |= relations_read(graph, *condition);
    relation->needs = read & ~relation_bit(index);
    relation->selectivity =
        estimate_keys(p, join->conditions, column_set_of(p->arena, relation->plan->columns), &relation->keys);
    for (size_t other = 0; other < graph->relations.count; other++)
        if (!relation->needs || relation->needs & relation_bit(other))
            link_relations(graph, relation_bit(index) | relation_bit(other));
}

/* The class's member in the largest table of `set`, which the others probably lend their values to. */
static ColumnEstimate class_estimate(const Equivalence *class, RelationSet set)
{
    const ColumnEstimate *largest = class->estimates[first_relation(set)];
    double distinct = largest->distinct;
    while (set &= set - 1) {
        const ColumnEstimate *member = class->estimates[first_relation(set)];
        largest = member->origin_rows > largest->origin_rows ? member : largest;
        distinct = MIN(distinct, member->distinct);
    }
    ColumnEstimate estimate = *largest;
    estimate.distinct = distinct;
    return estimate;
}

/* Whether the predicate can first be applied where these two are joined. */
static bool applies_at(const Predicate *predicate, const JoinTree *left, const JoinTree *right)
{
    RelationSet set = predicate->relations;
    bool in_left = !(set & ~left->relations) && left->left;
    bool in_right = !(set & ~right->relations) && right->left;
    return !(set & ~(left->relations | right->relations)) && !in_left && !in_right;
}

double join_graph_rows(JoinGraph *graph, const JoinTree *left, const JoinTree *right)
{
    double other = 1;
    FOR_EACH (predicate, graph->predicates)
        if (applies_at(predicate, left, right))
            other *= predicate->selectivity;
    const Relation *attached = tree_attachment(graph, right);
    if (attached)
        return MAX(1, other * join_rows(attached->join->join.kind, attached->keys, attached->selectivity,
                                        left->rows, right->rows));
    graph->scratch.count = 0;
    FOR_EACH (class, graph->classes) {
        RelationSet in_left = (*class)->relations & left->relations;
        RelationSet in_right = (*class)->relations & right->relations;
        if (in_left && in_right)
            LIST_PUSH(graph->p->arena, &graph->scratch,
                      (KeyEstimate){class_estimate(*class, in_left), class_estimate(*class, in_right)});
    }
    return join_rows(JOIN_INNER, graph->scratch, other, left->rows, right->rows);
}

/* Of equal columns, the one from the relation with most rows spares copying one out of a hash table. */
static Expr *class_member(const JoinGraph *graph, const Equivalence *class, RelationSet set)
{
    size_t best = first_relation(set);
    while (set &= set - 1)
        if (graph->relations.items[first_relation(set)].plan->rows > graph->relations.items[best].plan->rows)
            best = first_relation(set);
    return class->members[best];
}

static Plan *put_together(JoinGraph *graph, const JoinTree *tree)
{
    Planner *p = graph->p;
    if (!tree->left)
        return graph->relations.items[first_relation(tree->relations)].plan;
    Plan *left = put_together(graph, tree->left), *right = put_together(graph, tree->right);
    Exprs conditions = {0};
    FOR_EACH (class, graph->classes) {
        RelationSet in_left = (*class)->relations & tree->left->relations;
        RelationSet in_right = (*class)->relations & tree->right->relations;
        if (in_left && in_right)
            LIST_PUSH(p->arena, &conditions,
                      expr_compare(p->arena, COMPARE_EQ, class_member(graph, *class, in_left),
                                   class_member(graph, *class, in_right)));
    }
    FOR_EACH (predicate, graph->predicates)
        if (applies_at(predicate, tree->left, tree->right))
            LIST_PUSH(p->arena, &conditions, predicate->condition);

    const Relation *attached = tree_attachment(graph, tree->right);
    Plan *join = make_join(p, JOIN_INNER, left, right, conditions);
    if (attached)
        join->join = attached->join->join;
    join->rows = attached && conditions.count ? 0 : tree->rows;
    estimate_node(p, derive_columns(p, join));
    return attached && conditions.count ? estimate_node(p, make_filter(p, join, conditions)) : join;
}

Plan *order_joins(Planner *p, Plan *plan)
{
    if (!can_reorder(plan))
        return estimate_node(p, rewrite_inputs(p, plan, order_joins));
    JoinGraph graph = {.p = p};
    Exprs conditions = {0};
    size_t room = RELATIONS_MAX - 1;
    take_apart(&graph, plan, &conditions, &room);
    FOR_EACH (condition, conditions)
        if (!add_equality(&graph, *condition))
            add_predicate(&graph, *condition);
    for (size_t i = 0; i < graph.relations.count; i++)
        if (graph.relations.items[i].join)
            describe_attachment(&graph, i);
    return put_together(&graph, join_search(&graph));
}
