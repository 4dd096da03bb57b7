#include "sql/exec/join/layout.h"

static const JoinOutput outputs[JOIN_KIND_COUNT] = {
    [JOIN_INNER] = {.pairs = true},
    [JOIN_LEFT] = {.pairs = true, .left_unmatched = true},
    [JOIN_SINGLE] = {.pairs = true, .left_unmatched = true},
    [JOIN_RIGHT] = {.pairs = true, .right_unmatched = true},
    [JOIN_FULL] = {.pairs = true, .left_unmatched = true, .right_unmatched = true},
    [JOIN_SEMI] = {.left_matched = true},
    [JOIN_ANTI] = {.left_unmatched = true},
    [JOIN_MARK] = {.left_matched = true, .left_unmatched = true},
    [JOIN_RIGHT_SEMI] = {.right_matched = true},
    [JOIN_RIGHT_ANTI] = {.right_unmatched = true},
};

/* Keeps a right column that is not kept yet. */
static Origin locate(JoinLayout *layout, Operator *op, ColumnId id)
{
    Columns left = operator_input_columns(op, 0), right = operator_input_columns(op, 1);
    if (layout->plan->kind == JOIN_MARK && id == layout->plan->mark.id)
        return (Origin){SIDE_MARK, 0, layout->plan->mark.type};
    const Column *column = columns_find(left, id);
    if (column)
        return (Origin){SIDE_LEFT, (uint32_t)(column - left.items), column->type};
    if (!columns_find(layout->kept, id))
        LIST_PUSH(op->arena, &layout->kept, right.items[columns_position(right, id)]);
    uint32_t position = columns_position(layout->kept, id);
    layout->is_read[position] = true;
    return (Origin){SIDE_RIGHT, position, layout->kept.items[position].type};
}

static void locate_tested(JoinLayout *layout, Operator *op)
{
    ColumnIds ids = {0};
    FOR_EACH (condition, layout->plan->conditions)
        expr_collect_columns(*condition, op->arena, &ids);
    if (layout->plan->test)
        expr_collect_columns(layout->plan->test, op->arena, &ids);
    FOR_EACH (id, ids) {
        Origin origin = locate(layout, op, *id);
        LIST_PUSH(op->arena, &layout->tested_origins, origin);
        LIST_PUSH(op->arena, &layout->tested, (Column){.id = *id, .type = origin.type, .nullable = true});
    }
}

JoinLayout join_layout(Operator *op)
{
    const JoinPlan *plan = &op->plan->join;
    Columns left = operator_input_columns(op, 0), right = operator_input_columns(op, 1);
    JoinLayout layout = {.plan = plan,
                         .emits = outputs[plan->kind],
                         .key_count = plan->keys.count,
                         .left_keys = arena_array(op->arena, uint32_t, plan->keys.count),
                         .right_keys = arena_array(op->arena, uint32_t, plan->keys.count),
                         .is_read = arena_array(op->arena, bool, plan->keys.count + right.count)};
    for (uint32_t k = 0; k < plan->keys.count; k++) {
        layout.left_keys[k] = columns_position(left, plan->keys.items[k].left);
        layout.right_keys[k] = k;
        LIST_PUSH(op->arena, &layout.kept, right.items[columns_position(right, plan->keys.items[k].right)]);
    }
    FOR_EACH (column, op->plan->columns)
        LIST_PUSH(op->arena, &layout.output, locate(&layout, op, column->id));
    locate_tested(&layout, op);
    layout.kept_positions = operator_positions(op, layout.kept, right);
    return layout;
}

const uint8_t *join_null_keys(const JoinLayout *layout, const Batch *batch, const uint32_t *keys,
                              Arena *arena)
{
    const uint8_t *nulls = NULL;
    for (size_t k = 0; k < layout->key_count; k++)
        if (layout->plan->keys.items[k].nulls != NULLS_MATCH)
            nulls = mask_union(nulls, batch->columns[keys[k]].nulls, batch->rows, arena);
    return nulls;
}
