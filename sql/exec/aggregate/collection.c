/* Holistic aggregates: all rows are kept, then put together by group. group_concat sorts them; a percentile
 * only searches each group for its rank. A group's cell counts its rows, and in the end says where they
 * end. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/aggregate/percentile.h"
#include "sql/exec/aggregate/rank_search.h"
#include "sql/exec/sort/order.h"
#include "sql/vector/column_buffer.h"
#include <stdlib.h>

enum { VALUES_PER_TURN = 256 * 1024 };

typedef struct {
    Bytes numbers; /* by group; a group's first becomes its result */
    size_t placed;
    uint32_t searched; /* groups */
    RankSearch search; /* in the next one, if it has values */
} Percentiles;

struct Collection {
    States *states;
    Order *order;
    Percentiles percentiles;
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
    memory_release(collection->states->heap.budget, &collection->percentiles.numbers);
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
    size_t width = states->accumulator->width;
    Vector *columns = arena_array(arena, Vector, width + 1);
    memcpy(columns, partial, width * sizeof *columns);
    columns[width] = (Vector){.values = to.groups, .lane = LANE_I32, .max = to.group_count};
    Batch present = {columns, (uint32_t)width + 1, to.rows};
    if (partial->nulls)
        present = batch_compact(&present, mask_inverse(partial->nulls, to.rows, arena), arena);
    const uint32_t *groups = present.columns[width].values;
    for (uint32_t row = 0, *cells = states->cells.data; row < present.rows; row++)
        cells[groups[row]]++;
    for (size_t c = 0; c < width; c++)
        TRY(column_buffer_append(&states->collection->columns[c], &present.columns[c], present.rows, err));
    return column_buffer_append(&states->collection->groups, &present.columns[width], present.rows, err);
}

typedef struct {
    size_t start, count;
} Members;

static Members members_of(const States *states, size_t group)
{
    if (group >= states->count)
        return (Members){0};
    const uint32_t *ends = states->cells.data;
    size_t start = group > 0 ? ends[group - 1] : 0;
    return (Members){start, ends[group] - start};
}

/* Percentiles. */

static Status start_placing(Collection *collection, Error *err)
{
    States *states = collection->states;
    if (collection->groups.rows > UINT32_MAX)
        return fail(err, ERR_MEMORY, "cannot find percentiles of %zu rows in one piece",
                    collection->groups.rows);
    uint32_t *cells = states->cells.data;
    for (uint32_t group = 0, start = 0; group < states->count; group++) {
        uint32_t count = cells[group];
        cells[group] = start;
        start += count;
    }
    return memory_acquire(states->heap.budget, (collection->groups.rows + 1) * sizeof(double),
                          &collection->percentiles.numbers, err);
}

static void place_numbers(Collection *collection)
{
    Percentiles *self = &collection->percentiles;
    Vector groups = collection->groups.vector, values = collection->columns[0].vector;
    uint32_t *cells = collection->states->cells.data;
    double *numbers = self->numbers.data;
    size_t end = MIN(self->placed + VALUES_PER_TURN, collection->groups.rows);
    for (size_t row = self->placed; row < end; row++)
        numbers[cells[(size_t)lane_get(groups.lane, groups.values, row)]++] = number_at(&values, row);
    self->placed = end;
}

static bool search_groups(Percentiles *self, const States *states)
{
    const Accumulator *accumulator = states->accumulator;
    for (ptrdiff_t effort = VALUES_PER_TURN; self->searched < states->count; self->searched++) {
        Members members = members_of(states, self->searched);
        if (members.count == 0)
            continue;
        double *numbers = (double *)self->numbers.data + members.start, found[2];
        PercentilePlace place = percentile_place(members.count, accumulator->constant.real);
        if (self->search.values != numbers)
            self->search = rank_search_make(numbers, members.count, place.below);
        if (effort <= 0 || !rank_search_continue(&self->search, &effort, found))
            return false;
        *numbers = percentile_between(place, &(Vector){.lane = LANE_F64, .values = found},
                                      accumulator->call->args.items[0].type, 0, 1);
    }
    return true;
}

static Status seal_percentiles(Collection *collection, bool *done, Error *err)
{
    Percentiles *self = &collection->percentiles;
    if (!self->numbers.data)
        TRY(start_placing(collection, err));
    place_numbers(collection);
    *done = self->placed == collection->groups.rows && search_groups(self, collection->states);
    return OK;
}

static Status percentile(Collection *collection, Members members, Arena *arena, Value *out, Error *err)
{
    (void)arena, (void)err;
    out->real = ((const double *)collection->percentiles.numbers.data)[members.start];
    return OK;
}

/* group_concat. */

static Status start_sort(Collection *collection, Error *err)
{
    States *states = collection->states;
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

static Status concatenate(Collection *collection, Members members, Arena *arena, Value *out, Error *err)
{
    const Vector *texts = &collection->columns[0].vector;
    const uint32_t *rows = order_rows(collection->order) + members.start;
    Str separator = collection->states->accumulator->constant.text;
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

/* Both. */

Status collection_seal(Collection *collection, bool *done, Error *err)
{
    if (collection->states->accumulator->kind == &collect_percentile)
        return seal_percentiles(collection, done, err);
    if (!collection->order)
        TRY(start_sort(collection, err));
    *done = order_step(collection->order);
    return OK;
}

/* For a group with at least one member. */
typedef Status Summariser(Collection *collection, Members members, Arena *arena, Value *out, Error *err);

static Status read_results(States *states, Summariser *summarise, GroupRange range, Vector *out, Arena *arena,
                           Error *err)
{
    const Accumulator *accumulator = states->accumulator;
    Value *results = arena_array(arena, Value, range.count);
    for (size_t i = 0; i < range.count; i++) {
        Members members = members_of(states, range.from + i);
        results[i].null = members.count == 0 || accumulator->constant.null;
        if (!results[i].null)
            TRY(summarise(states->collection, members, arena, &results[i], err));
    }
    *out = vector_of_values(accumulator->call->result.type, results, 1, range.count, arena);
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
