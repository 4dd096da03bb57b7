/* sql/plan/join_graph.h: a tree of joins taken apart, so that it can be put together in another order. */
#pragma once
#include "sql/plan/estimate.h"

enum { RELATIONS_MAX = 64 };
typedef uint64_t RelationSet;

/* An input to an inner join, or the right side of another kind. That kind can only be joined whole, by
 * its own conditions, to relations that include `needs`. */
typedef struct {
    Plan *plan;
    Plan *join; /* the original, unless it is an inner join */
    RelationSet needs, neighbours;
    KeyEstimates keys;  /* of `join` */
    double selectivity; /* of its other conditions */
} Relation;

/* Columns that must all be equal. A relation has at most one in each class. */
typedef struct {
    RelationSet relations;
    Expr *members[RELATIONS_MAX];
    const ColumnEstimate *estimates[RELATIONS_MAX];
} Equivalence;

typedef struct {
    Expr *condition;
    RelationSet relations;
    double selectivity;
} Predicate;

typedef struct {
    Planner *p;
    LIST(Relation) relations;
    LIST(Equivalence *) classes;
    LIST(Predicate) predicates;
    KeyEstimates scratch;
} JoinGraph;

/* A way to join some of the relations. */
typedef struct JoinTree {
    RelationSet relations, neighbours;
    const struct JoinTree *left, *right; /* absent for a single relation */
    double rows, width, cost;
} JoinTree;

static inline RelationSet relation_bit(size_t index)
{
    return (RelationSet)1 << index;
}

static inline size_t first_relation(RelationSet set)
{
    return (size_t)__builtin_ctzll(set);
}

/* The relation that `tree` is, if that has a join of its own. */
static inline const Relation *tree_attachment(const JoinGraph *graph, const JoinTree *tree)
{
    const Relation *relation = &graph->relations.items[first_relation(tree->relations)];
    return !tree->left && relation->join ? relation : NULL;
}

double join_graph_rows(JoinGraph *graph, const JoinTree *left, const JoinTree *right);

/* The cheapest tree that it can find over all relations. */
const JoinTree *join_search(JoinGraph *graph);
