/* fe/admission/pool_tree.h: Drill's tree of resource pools, and the choice of a leaf for a statement. A tree
 * never changes, so any thread may use it. */
#pragma once
#include "fe/admission/selector.h"

enum { POOLS_MAX = 1000 };

typedef struct {
    Str name, path; /* "etl", "root/batch/etl" */
    HoconPlace place;
    unsigned depth;
    size_t descendants;       /* they follow it in the tree's list; a leaf has none */
    const Selector *selector; /* NULL for a default pool */
    Str selector_text;
    double memory, share; /* fractions of its parent's memory, and of a backend's */
    Leaf leaf;
} Pool;
typedef LIST(Pool) PoolList;

typedef struct SelectionPolicy SelectionPolicy;

typedef struct {
    PoolList pools; /* depth first, as configured */
    const SelectionPolicy *policy;
    bool enabled;
} PoolTree;

/* `version` goes in each leaf's rule. *out lives in `arena` and points into the files. Fails with
 * ERR_INVALID, naming the file and line. */
MUST_USE Status pool_tree_read(HoconFiles files, uint64_t version, Arena *arena, PoolTree *out, Error *err);

/* `chance` is a random number. *out lives in `arena`. Fails with ERR_INVALID if no leaf takes the
 * statement. */
MUST_USE Status pool_tree_choose(const PoolTree *tree, const Applicant *applicant, uint64_t chance,
                                 Arena *arena, Choice *out, Error *err);

const SelectionPolicy *selection_policy_named(Str name); /* or NULL */
const char *selection_policy_name(const SelectionPolicy *policy);
