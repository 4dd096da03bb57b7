/* group_concat: all rows are kept, and then sorted by group. A group's cell counts its rows, and in the end
 * says where they end. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/sort/order.h"
#include "sql/vector/column_buffer.h"
#include <stdlib.h>

typedef struct {
    Order *order;
    ColumnBuffer groups;
    ColumnBuffer columns[]; /* the value, then the order keys */
} Collection;

static Collection *collection_new(States *states, const Vector *partial)
{
    size_t width = states->accumulator->width;
    Collection *collection = heap_new(sizeof *collection + width * sizeof(ColumnBuffer));
    column_buffer_init(&collection->groups, type_of(TYPE_INT), states->heap.budget);
    for (size_t c = 0; c < width; c++)
        column_buffer_init(&collection->columns[c], type_held_as(&partial[c]), states->heap.budget);
    return collection;
}

static void release_collection(States *states)
{
    Collection *collection = states->kept;
    order_free(collection->order);
    column_buffer_free(&collection->groups);
    for (size_t c = 0; c < states->accumulator->width; c++)
        column_buffer_free(&collection->columns[c]);
    free(collection);
}

static Status absorb_values(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    TRY(states_reserve(states, to.group_count, sizeof(uint32_t), err));
    if (!states->kept)
        states->kept = collection_new(states, partial);
    Collection *collection = states->kept;
    size_t width = states->accumulator->width;
    const Vector *columns = without_nulls(partial, width, &to, arena);
    for (uint32_t row = 0, *cells = states->cells.data; row < to.rows; row++)
        cells[to.groups[row]]++;
    for (size_t c = 0; c < width; c++)
        TRY(column_buffer_append(&collection->columns[c], &columns[c], to.rows, err));
    Vector groups = {.values = to.groups, .lane = LANE_I32, .max = to.group_count};
    return column_buffer_append(&collection->groups, &groups, to.rows, err);
}

static Status start_sort(States *states, Error *err)
{
    Collection *collection = states->kept;
    uint32_t *cells = states->cells.data;
    for (size_t group = 1; group < states->count; group++)
        cells[group] += cells[group - 1];

    SortKeys order = states->accumulator->call->order;
    LIST(OrderKey) keys = {0};
    LIST_PUSH(&states->heap, &keys, (OrderKey){.vector = collection->groups.vector});
    for (size_t k = 0; k < order.count; k++)
        LIST_PUSH(&states->heap, &keys,
                  (OrderKey){collection->columns[1 + k].vector, order.items[k].descending,
                             order.items[k].nulls_first});
    return order_new(keys.items, keys.count, collection->groups.rows, states->heap.budget, &collection->order,
                     err);
}

static Status seal_collection(States *states, bool *done, Error *err)
{
    Collection *collection = states->kept;
    if (!collection->order)
        TRY(start_sort(states, err));
    *done = order_step(collection->order);
    return OK;
}

/* For a group with at least one member. */
static Status concatenate(const States *states, Members members, Arena *arena, Value *out, Error *err)
{
    const Collection *collection = states->kept;
    const Vector *texts = &collection->columns[0].vector;
    const uint32_t *rows = order_rows(collection->order) + members.start;
    Str separator = states->accumulator->constant.text;
    size_t size = (members.count - 1) * separator.length;
    for (size_t i = 0; i < members.count; i++)
        size += vector_text(texts, rows[i])->length;
    if (size > TEXT_BYTES_MAX)
        return fail(err, ERR_RESULT_TOO_LARGE, "the result of group_concat is longer than %zu bytes",
                    TEXT_BYTES_MAX);
    Bytes bytes;
    TRY(arena_bytes(arena, size, &bytes, err));
    char *next = bytes.data;
    for (size_t i = 0; i < members.count; i++) {
        const Text *text = vector_text(texts, rows[i]);
        if (i > 0 && separator.length > 0)
            next = mempcpy(next, separator.data, separator.length);
        next = mempcpy(next, text_data(text), text->length);
    }
    out->text = (Str){bytes.data, size};
    return OK;
}

static Status read_concatenations(States *states, GroupRange range, Vector *out, Arena *arena, Error *err)
{
    const Accumulator *accumulator = states->accumulator;
    Value *results = arena_array(arena, Value, range.count);
    for (size_t i = 0; i < range.count; i++) {
        Members members = members_of(states, range.from + i);
        results[i].null = members.count == 0 || accumulator->constant.null;
        if (!results[i].null)
            TRY(concatenate(states, members, arena, &results[i], err));
    }
    *out = vector_of_values(accumulator->call->result.type, results, 1, range.count, arena);
    return OK;
}

const AccumulatorKind collect_concatenation = {.absorb = absorb_values,
                                               .conclude = read_concatenations,
                                               .seal = seal_collection,
                                               .release = release_collection};
