/* Holistic aggregates: all rows are kept, then sorted by group and by the call's order. A group's cell
 * counts its rows, and after the sort says where they end. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/aggregate/percentile.h"
#include "sql/exec/sort/order.h"
#include "sql/vector/column_buffer.h"
#include <stdlib.h>

struct Collection {
    States *states;
    Order *order;
    ColumnBuffer groups;
    ColumnBuffer columns[]; /* the value, then the order keys */
};

static Collection *collection_new(States *states, const Vector *partial)
{
    size_t width = states->accumulator->width;
    Collection *collection = heap_new(sizeof *collection + width * sizeof(ColumnBuffer));
    collection->states = states;
    column_buffer_init(&collection->groups, type_of(TYPE_INT), states->heap.budget);
    for (size_t c = 0; c < width; c++)
        column_buffer_init(&collection->columns[c], type_held_as(&partial[c]), states->heap.budget);
    return collection;
}

void collection_free(Collection *collection)
{
    if (!collection)
        return;
    order_free(collection->order);
    column_buffer_free(&collection->groups);
    for (size_t c = 0; c < collection->states->accumulator->width; c++)
        column_buffer_free(&collection->columns[c]);
    free(collection);
}

static Status absorb_values(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    TRY(states_reserve(states, to.group_count, sizeof(uint32_t), err));
    if (!states->collection)
        states->collection = collection_new(states, partial);
    uint16_t *rows = arena_alloc(arena, to.rows * sizeof *rows);
    Selection present = {rows, 0};
    for (uint32_t row = 0; row < to.rows; row++) {
        rows[present.count] = (uint16_t)row;
        present.count += !vector_is_null(partial, row);
        ((uint32_t *)states->cells.data)[to.groups[row]] += !vector_is_null(partial, row);
    }
    for (size_t c = 0; c < states->accumulator->width; c++) {
        Vector column = vector_select(&partial[c], present, arena);
        TRY(column_buffer_append(&states->collection->columns[c], &column, present.count, err));
    }
    Vector groups = vector_select(&(Vector){.values = to.groups, .lane = LANE_I32, .max = to.group_count},
                                  present, arena);
    return column_buffer_append(&states->collection->groups, &groups, present.count, err);
}

static Status start_sort(Collection *collection, Error *err)
{
    States *states = collection->states;
    uint32_t *cells = states->cells.data;
    for (size_t group = 1; group < states->count; group++)
        cells[group] += cells[group - 1];

    SortKeys order = states->accumulator->call->order;
    LIST(OrderKey) keys = {0};
    LIST_PUSH(&states->heap, &keys, (OrderKey){.vector = collection->groups.vector});
    if (states->accumulator->kind == &collect_percentile)
        LIST_PUSH(&states->heap, &keys, (OrderKey){.vector = collection->columns[0].vector});
    for (size_t k = 0; k < order.count; k++)
        LIST_PUSH(&states->heap, &keys,
                  (OrderKey){collection->columns[1 + k].vector, order.items[k].descending,
                             order.items[k].nulls_first});
    return order_new(keys.items, keys.count, collection->groups.rows, states->heap.budget, &collection->order,
                     err);
}

Status collection_seal(Collection *collection, bool *done, Error *err)
{
    if (!collection->order)
        TRY(start_sort(collection, err));
    *done = order_step(collection->order);
    return OK;
}

/* One group's values: rows of a vector, in order. There is at least one. */
typedef struct {
    const Vector *vector;
    Type type;
    const uint32_t *rows;
    size_t count;
} Members;

typedef Status Summariser(Members members, Value constant, Arena *arena, Value *out, Error *err);

static Status read_results(States *states, Summariser *summarise, GroupRange range, Vector *out, Arena *arena,
                           Error *err)
{
    const Accumulator *accumulator = states->accumulator;
    const uint32_t *ends = states->cells.data;
    Value *results = arena_array(arena, Value, range.count);
    for (size_t i = 0, group = range.from; i < range.count; i++, group++) {
        size_t start = group > 0 && group < states->count ? ends[group - 1] : 0,
               end = group < states->count ? ends[group] : 0;
        results[i].null = start == end || accumulator->constant.null;
        if (results[i].null)
            continue;
        Members members = {&states->collection->columns[0].vector, accumulator->call->args.items[0].type,
                           order_rows(states->collection->order) + start, end - start};
        TRY(summarise(members, accumulator->constant, arena, &results[i], err));
    }
    *out = vector_of_values(accumulator->call->result.type, results, 1, range.count, arena);
    return OK;
}

static Status percentile(Members members, Value fraction, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;

    PercentilePlace place = percentile_place(members.count, fraction.real);
    out->real = percentile_between(place, members.vector, members.type, members.rows[place.below],
                                   members.rows[place.above]);
    return OK;
}

static Status concatenate(Members members, Value separator, Arena *arena, Value *out, Error *err)
{
    size_t size = (members.count - 1) * separator.text.length;
    for (size_t i = 0; i < members.count; i++)
        size += vector_text(members.vector, members.rows[i])->length;
    if (size > TEXT_BYTES_MAX)
        return fail(err, ERR_RESULT_TOO_LARGE, "the result of group_concat is longer than %zu bytes",
                    TEXT_BYTES_MAX);
    Bytes bytes;
    TRY(arena_bytes(arena, size, &bytes, err));
    char *next = bytes.data;
    for (size_t i = 0; i < members.count; i++) {
        const Text *text = vector_text(members.vector, members.rows[i]);
        if (i > 0 && separator.text.length > 0)
            next = mempcpy(next, separator.text.data, separator.text.length);
        next = mempcpy(next, text_data(text), text->length);
    }
    out->text = (Str){bytes.data, size};
    return OK;
}

static Status read_percentiles(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    return read_results(states, percentile, range, partial, arena, err);
}

static Status read_concatenations(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    return read_results(states, concatenate, range, partial, arena, err);
}

const AccumulatorKind collect_percentile = {NULL, absorb_values, read_percentiles};
const AccumulatorKind collect_concatenation = {NULL, absorb_values, read_concatenations};
