#include "sql/exec/window/feed.h"

Status feed_init(Feed *feed, const WindowCall *window_call, Operator *op, Error *err)
{
    AggregateCall *call = arena_copy(op->arena, &window_call->call, sizeof *call);
    bool may_be_empty =
        window_call->start.kind == BOUND_FOLLOWING || window_call->end.kind == BOUND_PRECEDING;
    *feed = (Feed){.recipe.empty_groups = may_be_empty, .budget = &op->budget};
    if (call->distinct && !(call->function->flags & AGG_IGNORES_DUPLICATES)) {
        if (window_call->start.kind != BOUND_UNBOUNDED_PRECEDING)
            return fail(
                err, ERR_UNSUPPORTED,
                "%s(DISTINCT ...) is not supported over a frame that does not start at UNBOUNDED PRECEDING",
                call->function->name);
        call->args = LIST_COPY(op->arena, window_call->call.args);
        call->args.items[0].nullable = true;
        LIST_PUSH(op->arena, &feed->distinct_keys, (Column){.type = type_of(TYPE_INT)});
        FOR_EACH (arg, call->args)
            LIST_PUSH(op->arena, &feed->distinct_keys, *arg);
    }
    return recipe_add(&feed->recipe, call, op, err);
}

void feed_clear(Feed *feed)
{
    groups_free(&feed->seen);
    feed->place = 0;
}

static Status hide_repeats(Feed *feed, const Partitions *set, const uint32_t *partitions, Vector *columns,
                           uint32_t rows, Arena *arena, Error *err)
{
    Columns keys = feed->distinct_keys;
    if (!feed->seen.keys)
        feed->seen = groups_make(keys, 0, feed->budget);
    Vector *vectors = arena_array(arena, Vector, keys.count);
    vectors[0] = vector_wrap(LANE_I32, partitions, NULL, rows);
    for (size_t k = 1; k < keys.count; k++)
        vectors[k] = columns[columns_position(set->rows.columns, keys.items[k].id)];

    uint32_t first_new = feed->seen.count;
    const uint32_t *groups;
    TRY(groups_find(&feed->seen, &(Batch){vectors, (uint32_t)keys.count, rows}, NULL, arena, &groups, err));
    uint8_t *repeats = arena_alloc(arena, rows), *met = arena_zeroed(arena, rows);
    for (size_t row = 0; row < rows; row++) {
        repeats[row] = groups[row] < first_new || met[groups[row] - first_new];
        if (!repeats[row])
            met[groups[row] - first_new] = 1;
    }
    Vector *first = &columns[columns_position(set->rows.columns, keys.items[1].id)];
    first->nulls = mask_union(first->nulls, repeats, rows, arena);
    return OK;
}

Status feed_next(Feed *feed, const Partitions *set, Arena *arena, Batch *partial, const uint32_t **partitions,
                 Error *err)
{
    uint32_t count = MIN(partitions_rows(set) - feed->place, (uint32_t)BATCH_ROWS);
    const uint32_t *numbers = partitions_numbers(set, feed->place, count, arena);

    const RowBuffer *buffer = &set->rows.buffer;
    Vector *columns = arena_array(arena, Vector, buffer->column_count);
    FOR_EACH (accumulator, feed->recipe.accumulators)
        FOR_EACH (position, accumulator->args)
            if (!columns[*position].values)
                columns[*position] =
                    vector_gather(&buffer->columns[*position].vector, set->order + feed->place, count, arena);
    if (feed->distinct_keys.count > 0)
        TRY(hide_repeats(feed, set, numbers, columns, count, arena, err));

    Vector *lifted = arena_array(arena, Vector, feed->recipe.width);
    recipe_lift(&feed->recipe, &(Batch){columns, buffer->column_count, count}, lifted, arena);
    *partial = (Batch){lifted, feed->recipe.width, count};
    *partitions = numbers;
    feed->place += count;
    return OK;
}
