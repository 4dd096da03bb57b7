/* Walks the graph of nodes for one frame. */
#include "sql/base/interrupt.h"
#include "sql/eval/node.h"
#include "sql/kernels/vector_kernels.h"

#define UNCHECKED_BYTES_MAX (8 * MIB)

typedef struct {
    Vector vector;
    uint32_t rows;
} FilledConstant;

static Status evaluate_column(Node *node, Frame *frame, Vector *out, Error *err)
{
    if (!frame->parent) {
        *out = frame->batch ? frame->batch->columns[node->position] : *frame->sole_input;
        return OK;
    }
    Vector all;
    TRY(evaluate(node, frame->parent, &all, err));
    *out = vector_select(&all, frame->selection, frame->scratch);
    return OK;
}

/* Filled once, and only as far as it is needed: a point query should not pay for a whole batch. */
static Status evaluate_constant(Node *node, Frame *frame, Vector *out, Error *err)
{
    (void)err;
    Arena *arena = &frame->program->arena;
    if (!node->state)
        node->state = arena_new(arena, FilledConstant);
    FilledConstant *filled = node->state;
    if (filled->rows < MAX(frame->rows, 1)) {
        filled->rows = (uint32_t)next_power_of_two(frame->rows);
        filled->vector = vector_constant(node->expr->type, node->expr->value, filled->rows, arena);
        filled->vector.stable = true;
    }
    *out = filled->vector;
    return OK;
}

static Evaluator *const evaluators[EXPR_KIND_COUNT] = {
    [EXPR_COLUMN] = evaluate_column,   [EXPR_CONSTANT] = evaluate_constant, [EXPR_CAST] = evaluate_cast,
    [EXPR_COMPARE] = evaluate_compare, [EXPR_AND] = evaluate_connective,    [EXPR_OR] = evaluate_connective,
    [EXPR_NOT] = evaluate_not,         [EXPR_IS_NULL] = evaluate_is_null,   [EXPR_IN] = evaluate_in,
    [EXPR_CASE] = evaluate_case,       [EXPR_COALESCE] = evaluate_coalesce, [EXPR_CALL] = evaluate_call,
};

Status evaluate_directly(Node *node, Frame *frame, Vector *out, Error *err)
{
    return evaluators[node->expr->kind](node, frame, out, err);
}

static Result *result_for(Node *node, const Frame *frame)
{
    return frame->batch ? &node->for_batch : &node->for_other;
}

/* The column that is made up, if the frame is filling a memo. */
static const Node *made_up_column(const Frame *frame)
{
    while (frame->parent)
        frame = frame->parent;
    return frame->sole_column;
}

static Status compute(Node *node, Frame *frame, Vector *out, Error *err)
{
    const Node *made_up = made_up_column(frame);
    if (node == made_up)
        return evaluate_column(node, frame, out, err);
    if (node->memoised && !made_up) {
        Vector input;
        TRY(evaluate(node->sole_column, frame, &input, err));
        if (memo_evaluate(node, frame, &input, out))
            return OK;
    }
    return evaluate_directly(node, frame, out, err);
}

/* The executor checks between batches, which is too seldom for an expression of many thousand terms. */
static Status check_progress(const Program *program, Error *err)
{
    if (program->arena.size + program->scratch.size > UNCHECKED_BYTES_MAX)
        TRY(budget_check(program->scratch.budget, err));
    return interrupt_check(err);
}

Status evaluate(Node *node, Frame *frame, Vector *out, Error *err)
{
    Result *result = result_for(node, frame);
    if (result->stamp == frame->stamp) {
        *out = result->vector;
        return OK;
    }
    TRY(check_progress(frame->program, err));
    TRY(compute(node, frame, out, err));
    *result = (Result){frame->stamp, *out};
    return OK;
}

/* Computes the wanted rows side by side, then spreads them back; other rows repeat the first. */
static Status evaluate_subset(Node *node, Frame *frame, const uint8_t *wanted, Vector *out, Error *err)
{
    Selection selection = mask_select(wanted, frame->rows, frame->scratch);
    Frame subset = frame_new(frame->program, selection.count);
    subset.parent = frame;
    subset.selection = selection;
    Vector dense;
    TRY(evaluate(node, &subset, &dense, err));

    uint16_t *sources = arena_array(frame->scratch, uint16_t, frame->rows);
    for (uint32_t i = 0; i < selection.count; i++)
        sources[selection.rows[i]] = (uint16_t)i;
    *out = vector_select(&dense, (Selection){sources, frame->rows}, frame->scratch);
    return OK;
}

static bool is_cheap_here(const Node *node, Frame *frame)
{
    if (!node->costly)
        return true;
    const Node *column = node->memoised ? node->sole_column : NULL;
    const Dictionary *dictionary = column && column->expr->kind == EXPR_COLUMN && frame->batch
                                       ? frame->batch->columns[column->position].dictionary
                                       : NULL;
    return dictionary && dictionary->count <= BATCH_ROWS;
}

/* Cheap work is tried on all rows, as picking some out would cost more. If that fails, the fault may
 * lie in a row that nobody wants, so the wanted ones get a second try on their own. Only the outermost
 * gamble is retried, or each level of nesting would double the work. */
Status evaluate_where(Node *node, Frame *frame, const uint8_t *wanted, uint32_t count, Vector *out,
                      Error *err)
{
    assert(count > 0);
    if (count == frame->rows || result_for(node, frame)->stamp == frame->stamp)
        return evaluate(node, frame, out, err);
    bool mostly_wanted = count > frame->rows - frame->rows / 4;
    if (!node->is_volatile && (mostly_wanted || is_cheap_here(node, frame))) {
        frame->program->gambles++;
        Status status = evaluate(node, frame, out, err);
        if (--frame->program->gambles > 0 || status == OK)
            return status;
    }
    return evaluate_subset(node, frame, wanted, out, err);
}
