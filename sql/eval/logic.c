/* Comparisons and three-valued logic. */
#include "sql/eval/node.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

static const struct {
    bool ordered, swapped, flipped;
} comparisons[COMPARE_COUNT] = {
    [COMPARE_NE] = {.flipped = true},
    [COMPARE_LT] = {.ordered = true},
    [COMPARE_LE] = {.ordered = true, .swapped = true, .flipped = true},
    [COMPARE_GT] = {.ordered = true, .swapped = true},
    [COMPARE_GE] = {.ordered = true, .flipped = true},
};

/* A bare NULL has no lane to agree on, so it stands in for both sides' values. */
static void match_bare_null(const Node *node, Vector sides[static 2])
{
    for (size_t side = 0; side < 2; side++) {
        if (node->args[side]->expr->type.id == TYPE_NULL) {
            const uint8_t *nulls = sides[side].nulls;
            sides[side] = sides[1 - side];
            sides[side].nulls = nulls;
        }
    }
}

Status evaluate_compare(Node *node, Frame *frame, Vector *out, Error *err)
{
    Vector sides[2];
    TRY(evaluate(node->args[0], frame, &sides[0], err));
    TRY(evaluate(node->args[1], frame, &sides[1], err));
    match_bare_null(node, sides);

    Comparison comparison = node->expr->comparison;
    bool swapped = comparisons[comparison].swapped;
    const Vector *a = &sides[swapped], *b = &sides[!swapped];
    if (comparison == COMPARE_SAME) {
        *out = vector_of_mask(vector_same(a, b, frame->rows, frame->scratch), NULL);
        return OK;
    }
    const uint8_t *mask = (comparisons[comparison].ordered ? vector_less : vector_equal)(
        a, b, comparisons[comparison].flipped, frame->rows, frame->scratch);
    *out = vector_of_mask(mask, mask_union(a->nulls, b->nulls, frame->rows, frame->scratch));
    return OK;
}

static Vector negate(const Vector *vector, Frame *frame)
{
    const uint8_t *mask = vector_in_lane(vector, LANE_I8, frame->rows, frame->scratch).values;
    return vector_of_mask(mask_inverse(mask, frame->rows, frame->scratch), vector->nulls);
}

Status evaluate_not(Node *node, Frame *frame, Vector *out, Error *err)
{
    Vector arg;
    TRY(evaluate(node->args[0], frame, &arg, err));
    *out = negate(&arg, frame);
    return OK;
}

Status evaluate_is_null(Node *node, Frame *frame, Vector *out, Error *err)
{
    Vector arg;
    TRY(evaluate(node->args[0], frame, &arg, err));
    *out = vector_of_mask(arg.nulls ? arg.nulls : arena_zeroed(frame->scratch, frame->rows), NULL);
    return OK;
}

/* A row stays open until an argument is false (AND) or true (OR). One that stays open to the end is
 * NULL if any argument was. */
Status evaluate_connective(Node *node, Frame *frame, Vector *out, Error *err)
{
    const VectorKernels *kernels = vector_kernels();
    bool is_and = node->expr->kind == EXPR_AND;
    uint32_t rows = frame->rows, open_count = rows;
    uint8_t *open = mask_filled(true, rows, frame->scratch);
    const uint8_t *any_null = NULL;
    for (size_t i = 0; i < node->arg_count && open_count > 0; i++) {
        Vector arg;
        TRY(evaluate_where(node->args[i], frame, open, open_count, &arg, err));
        if (is_and) {
            const uint8_t *values = vector_in_lane(&arg, LANE_I8, rows, frame->scratch).values;
            kernels->mask_and(open, mask_union(values, arg.nulls, rows, frame->scratch), open, rows);
        } else {
            kernels->mask_and_not(open, vector_is_true(&arg, rows, frame->scratch), open, rows);
        }
        any_null = mask_union(any_null, arg.nulls, rows, frame->scratch);
        open_count = mask_count(open, rows);
    }

    uint8_t *nulls = any_null ? arena_alloc(frame->scratch, rows) : NULL;
    if (nulls)
        kernels->mask_and(any_null, open, nulls, rows);
    Vector still_open = vector_of_mask(open, nulls);
    *out = is_and ? still_open : negate(&still_open, frame);
    return OK;
}

Status evaluate_conditions(Node **conditions, size_t count, Frame *frame, const uint8_t **keep, Error *err)
{
    uint32_t rows = frame->rows;
    *keep = count > 0 ? NULL : mask_filled(true, rows, frame->scratch);
    for (size_t i = 0; i < count; i++) {
        uint32_t kept = *keep ? mask_count(*keep, rows) : rows;
        if (*keep && kept == 0)
            break;
        Vector condition;
        TRY(*keep ? evaluate_where(conditions[i], frame, *keep, kept, &condition, err)
                  : evaluate(conditions[i], frame, &condition, err));
        const uint8_t *passed = vector_is_true(&condition, rows, frame->scratch);
        if (*keep) {
            uint8_t *both = arena_alloc(frame->scratch, rows);
            vector_kernels()->mask_and(*keep, passed, both, rows);
            passed = both;
        }
        *keep = passed;
    }
    return OK;
}
