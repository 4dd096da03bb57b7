/* sql/plan/join_search.c: the order of joins. Every bushy tree without a needless cross product is tried
 * by dynamic programming. Too many relations for that are first merged greedily. */
#include "sql/plan/join_graph.h"
#include <math.h>

enum { EXHAUSTIVE_MAX = 12, EXHAUSTIVE_AFTER_GREEDY = 9 };

/* Relative to making one row of output. */
#define BUILD_COST 3.0
#define PROBE_COST 0.5
#define BYTE_COST 0.02
#define LOOP_COST 0.3 /* for a pair of rows, where there is no key */

static bool can_join(const JoinGraph *graph, const JoinTree *left, const JoinTree *right)
{
    const Relation *attached = tree_attachment(graph, right);
    return !tree_attachment(graph, left) && !(attached && attached->needs & ~left->relations);
}

/* Puts the two in an order in which they can be joined, if there is one. */
static bool arrange(const JoinGraph *graph, const JoinTree **left, const JoinTree **right)
{
    if (can_join(graph, *left, *right))
        return true;
    const JoinTree *other = *left;
    *left = *right;
    *right = other;
    return can_join(graph, *left, *right);
}

static bool are_linked(const JoinTree *left, const JoinTree *right)
{
    return left->neighbours & right->relations;
}

static bool have_key(const JoinGraph *graph, const JoinTree *left, const JoinTree *right)
{
    const Relation *attached = tree_attachment(graph, right);
    if (attached)
        return attached->keys.count > 0 || attached->join->join.test;
    FOR_EACH (class, graph->classes)
        if ((*class)->relations & left->relations && (*class)->relations & right->relations)
            return true;
    FOR_EACH (predicate, graph->predicates) {
        RelationSet set = predicate->relations;
        bool equates = expr_compares(predicate->condition, COMPARE_EQ) ||
                       expr_compares(predicate->condition, COMPARE_SAME);
        if (equates && set & left->relations && set & right->relations &&
            !(set & ~(left->relations | right->relations)))
            return true;
    }
    return false;
}

/* The smaller side will be the one that is built, and its columns are copied to each match. */
static double keyed_cost(const JoinTree *left, const JoinTree *right, double rows)
{
    const JoinTree *build = left->rows < right->rows ? left : right, *probe = build == left ? right : left;
    return left->cost + right->cost + (BUILD_COST + BYTE_COST * build->width) * build->rows +
           PROBE_COST * probe->rows + (1 + BYTE_COST * build->width) * rows;
}

static JoinTree join_trees(const JoinGraph *graph, const JoinTree *left, const JoinTree *right, double rows)
{
    double cost = keyed_cost(left, right, rows);
    if (!have_key(graph, left, right))
        cost += LOOP_COST * left->rows * right->rows;
    return (JoinTree){.relations = left->relations | right->relations,
                      .neighbours = left->neighbours | right->neighbours,
                      .left = left,
                      .right = right,
                      .rows = rows,
                      .width = left->width + right->width,
                      .cost = cost};
}

/* best[set] is the best tree over that subset of `parts`, or has no relations if there is none. */
static void fill_subset(JoinGraph *graph, JoinTree *best, uint32_t set, bool crossing)
{
    uint32_t rest = set & (set - 1); /* the lowest part stays on the left, so each split is tried once */
    JoinTree *tree = &best[set];
    for (uint32_t subset = rest; subset; subset = (subset - 1) & rest) {
        const JoinTree *left = &best[set ^ subset], *right = &best[subset];
        if (!right->relations || !left->relations || !(crossing || are_linked(left, right)) ||
            !arrange(graph, &left, &right))
            continue;
        if (!tree->relations) {
            *tree = join_trees(graph, left, right, join_graph_rows(graph, left, right));
        } else if (keyed_cost(left, right, tree->rows) < tree->cost) {
            JoinTree other = join_trees(graph, left, right, tree->rows);
            *tree = other.cost < tree->cost ? other : *tree;
        }
    }
}

static const JoinTree *keep_tree(Arena *arena, const JoinTree *tree)
{
    JoinTree *kept = arena_copy(arena, tree, sizeof *tree);
    if (tree->left) {
        kept->left = keep_tree(arena, tree->left);
        kept->right = keep_tree(arena, tree->right);
    }
    return kept;
}

static const JoinTree *search_exhaustively(JoinGraph *graph, const JoinTree *parts, size_t count,
                                           bool crossing)
{
    Arena scratch = arena_make(graph->p->arena->budget);
    uint32_t all = (1U << count) - 1;
    JoinTree *best = arena_array(&scratch, JoinTree, all + 1);
    for (size_t i = 0; i < count; i++)
        best[1U << i] = parts[i];
    for (uint32_t set = 3; set <= all; set++)
        fill_subset(graph, best, set, crossing);
    const JoinTree *tree = best[all].relations ? keep_tree(graph->p->arena, &best[all]) : NULL;
    arena_free(&scratch);
    return tree;
}

/* Joins the two parts that add least to the rows in hand; linked ones if there are any. */
static void merge_best_pair(JoinGraph *graph, JoinTree *parts, size_t count)
{
    JoinTree best = {0};
    double least = INFINITY;
    for (int crossing = 0; crossing < 2 && !best.left; crossing++)
        for (size_t i = 0; i < count; i++)
            for (size_t j = i + 1; j < count; j++) {
                const JoinTree *left = &parts[i], *right = &parts[j];
                if (!(crossing || are_linked(left, right)) || !arrange(graph, &left, &right))
                    continue;
                double rows = join_graph_rows(graph, left, right);
                if (rows >= least)
                    continue;
                JoinTree tree = join_trees(graph, left, right, rows);
                double weight = MAX(rows, (tree.cost - keyed_cost(left, right, rows)));
                if (weight < least) {
                    best = tree;
                    least = weight;
                }
            }
    assert(best.left && best.right);
    size_t low = (size_t)(MIN(best.left, best.right) - parts),
           high = (size_t)(MAX(best.left, best.right) - parts);
    best.left = arena_copy(graph->p->arena, best.left, sizeof best);
    best.right = arena_copy(graph->p->arena, best.right, sizeof best);
    parts[low] = best;
    parts[high] = parts[count - 1];
}

const JoinTree *join_search(JoinGraph *graph)
{
    JoinTree parts[RELATIONS_MAX];
    size_t count = graph->relations.count;
    for (size_t i = 0; i < count; i++) {
        const Relation *relation = &graph->relations.items[i];
        parts[i] = (JoinTree){relation_bit(i), relation->neighbours, .rows = relation->plan->rows,
                              .width = row_width(relation->plan->columns)};
    }
    if (count > EXHAUSTIVE_MAX)
        for (; count > EXHAUSTIVE_AFTER_GREEDY; count--)
            merge_best_pair(graph, parts, count);
    const JoinTree *tree = search_exhaustively(graph, parts, count, false);
    return tree ? tree : search_exhaustively(graph, parts, count, true);
}
