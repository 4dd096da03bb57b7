/* CASE and COALESCE: each row takes its value from one of several arms. */
#include "sql/eval/node.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

typedef struct {
    const Node *node;
    Vector vector;
    const uint8_t *taken;
} Arm;

typedef struct {
    Frame *frame;
    LIST(Arm) arms; /* those that some row takes */
    uint8_t *open;  /* the rows that have taken none yet */
    uint32_t open_count;
} Choice;

static Choice choice_start(Frame *frame)
{
    uint8_t *open = mask_filled(true, frame->rows, frame->scratch);
    return (Choice){.frame = frame, .open = open, .open_count = frame->rows};
}

static void choice_add(Choice *choice, Arm arm, uint32_t count)
{
    LIST_PUSH(choice->frame->scratch, &choice->arms, arm);
    vector_kernels()->mask_and_not(choice->open, arm.taken, choice->open, choice->frame->rows);
    choice->open_count -= count;
}

static bool is_null_arm(const Arm *arm)
{
    const Expr *expr = arm->node->expr;
    return expr->type.id == TYPE_NULL || (expr->kind == EXPR_CONSTANT && expr->value.null);
}

static const uint8_t *blend_nulls(const Choice *choice)
{
    uint8_t *nulls = NULL;
    FOR_EACH (arm, choice->arms) {
        if (!arm->vector.nulls)
            continue;
        nulls = nulls ? nulls : arena_zeroed(choice->frame->scratch, choice->frame->rows);
        vector_kernels()->blend[LANE_I8](arm->vector.nulls, arm->taken, nulls, choice->frame->rows);
    }
    return nulls;
}

/* The lane, bounds and stability that cover every arm. */
static Vector common_shape(const Choice *choice, Lane lane)
{
    Vector out = {.lane = lane, .stable = true, .min = I128_MAX, .max = I128_MIN};
    FOR_EACH (arm, choice->arms) {
        if (!is_null_arm(arm)) {
            out.stable &= arm->vector.stable;
            out.min = MIN(out.min, arm->vector.min);
            out.max = MAX(out.max, arm->vector.max);
        }
    }
    if (lane_is_integer(lane))
        out.lane = lane_for_range(out.min, out.max);
    return out;
}

static Vector blend_arms(const Choice *choice, Type type, Lane lane)
{
    uint32_t rows = choice->frame->rows;
    Arena *scratch = choice->frame->scratch;
    Vector out = common_shape(choice, lane);
    void *values = NULL;
    FOR_EACH (arm, choice->arms) {
        if (is_null_arm(arm))
            continue;
        Vector plain = lane_is_integer(lane) ? vector_in_lane(&arm->vector, out.lane, rows, scratch)
                                             : vector_flatten(&arm->vector, rows, scratch);
        if (values)
            vector_kernels()->blend[moving_lane(out.lane)](plain.values, arm->taken, values, rows);
        else
            values = arena_copy(scratch, plain.values, rows * lane_size(out.lane));
    }
    if (!values)
        return vector_constant(type, (Value){.null = true}, rows, scratch);
    out.values = values;
    out.nulls = blend_nulls(choice);
    return out;
}

static Vector choice_finish(const Choice *choice, Type type)
{
    if (choice->arms.count == 1 && !is_null_arm(&choice->arms.items[0]))
        return choice->arms.items[0].vector;
    return blend_arms(choice, type, lane_for_type(type));
}

static bool is_result(const Node *node, size_t arg)
{
    return arg % 2 == 1 || arg + 1 == node->arg_count;
}

/* A CASE that only picks labels gives a dictionary, which is far quicker to group by. NULL if it does
 * more. */
static const Dictionary *label_dictionary(Node *node, Arena *arena)
{
    if (node->state || !type_is_text(node->expr->type))
        return node->state;
    for (size_t i = 0; i < node->arg_count; i++)
        if (is_result(node, i) && node->args[i]->expr->kind != EXPR_CONSTANT)
            return NULL;
    Dictionary *dictionary = node->state = arena_new(arena, Dictionary);
    Text *entries = arena_array(arena, Text, node->arg_count / 2 + 1);
    for (size_t i = 0; i < node->arg_count; i++) {
        const Value *label = &node->args[i]->expr->value;
        if (is_result(node, i) && !label->null)
            entries[i / 2] = text_of(label->text.data, label->text.length);
    }
    *dictionary = (Dictionary){
        .id = dictionary_new_id(), .entries = entries, .count = (uint32_t)node->arg_count / 2 + 1};
    return dictionary;
}

/* The open rows that take the arm whose condition is argument `arg`; all of them for the ELSE. */
static Status rows_taking(const Node *node, size_t arg, Choice *choice, const uint8_t **taken, Error *err)
{
    Frame *frame = choice->frame;
    uint8_t *mask = arena_copy(frame->scratch, choice->open, frame->rows);
    *taken = mask;
    if (arg + 1 == node->arg_count)
        return OK;
    Vector condition;
    TRY(evaluate_where(node->args[arg], frame, choice->open, choice->open_count, &condition, err));
    vector_kernels()->mask_and(mask, vector_is_true(&condition, frame->rows, frame->scratch), mask,
                               frame->rows);
    return OK;
}

Status evaluate_case(Node *node, Frame *frame, Vector *out, Error *err)
{
    const Dictionary *labels = label_dictionary(node, &frame->program->arena);
    Choice choice = choice_start(frame);
    for (size_t i = 0; i < node->arg_count && choice.open_count > 0; i += 2) {
        Node *result = node->args[MIN(i + 1, node->arg_count - 1)];
        Arm arm = {.node = result};
        TRY(rows_taking(node, i, &choice, &arm.taken, err));
        uint32_t count = mask_count(arm.taken, frame->rows);
        if (count == 0)
            continue;
        if (labels && !is_null_arm(&arm))
            arm.vector = vector_constant(type_of(TYPE_INT), (Value){.integer = (i128)(i / 2)}, frame->rows,
                                         frame->scratch);
        else
            TRY(evaluate_where(result, frame, arm.taken, count, &arm.vector, err));
        choice_add(&choice, arm, count);
    }
    if (!labels) {
        *out = choice_finish(&choice, node->expr->type);
        return OK;
    }
    *out = blend_arms(&choice, type_of(TYPE_INT), LANE_I32);
    out->dictionary = labels;
    out->stable = true;
    return OK;
}

Status evaluate_coalesce(Node *node, Frame *frame, Vector *out, Error *err)
{
    Choice choice = choice_start(frame);
    for (size_t i = 0; i < node->arg_count && choice.open_count > 0; i++) {
        uint8_t *taken = arena_copy(frame->scratch, choice.open, frame->rows);
        Arm arm = {.node = node->args[i], .taken = taken};
        TRY(evaluate_where(node->args[i], frame, choice.open, choice.open_count, &arm.vector, err));
        if (arm.vector.nulls && i + 1 < node->arg_count) {
            vector_kernels()->mask_and_not(taken, arm.vector.nulls, taken, frame->rows);
            arm.vector.nulls = NULL;
        }
        uint32_t count = mask_count(taken, frame->rows);
        if (count > 0)
            choice_add(&choice, arm, count);
    }
    *out = choice_finish(&choice, node->expr->type);
    return OK;
}
