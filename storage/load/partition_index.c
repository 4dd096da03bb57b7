/* Ranges and listed keys alike are entries, sorted by their least key. With one column of 64 bits or fewer,
 * the search runs over plain integers. */
#include "storage/load/partition_index.h"
#include "sql/plan/periods.h"
#include "sql/types/utf8.h"
#include <pthread.h>
#include <stdlib.h>

enum { KEY_TEXT_MAX = 200 }; /* in a message */

typedef struct {
    Values lower, upper; /* a listed key is both, and is included */
    uint32_t number;
} Entry;

struct PartitionIndex {
    const WritePlan *plan;
    const Partitioning *partitioning;
    uint32_t *positions; /* of its columns */
    uint32_t otherwise;  /* for a key in no entry */
    bool makes, is_narrow;

    pthread_rwlock_t lock; /* guards the rest */
    Arena arena;
    LIST(Entry) entries;
    LIST(int64_t) firsts, lasts; /* if it is narrow: the least and greatest integer in each entry */
    Partitioning made;
};

static int compare_entries(const void *a, const void *b, void *partitioning)
{
    return partition_keys_compare(partitioning, ((const Entry *)a)->lower, ((const Entry *)b)->lower);
}

/* An entry that holds only NULL comes first, and is left with no integer. */
static void list_integers(PartitionIndex *index, size_t from)
{
    bool is_list = index->partitioning->kind == PARTITION_LIST;
    index->firsts.count = index->lasts.count = from;
    for (size_t i = from; index->is_narrow && i < index->entries.count; i++) {
        const Entry *entry = &index->entries.items[i];
        int64_t first = entry->lower.items->null ? INT64_MIN : (int64_t)entry->lower.items->integer;
        int64_t last =
            entry->upper.count == 0 ? INT64_MAX : (int64_t)(entry->upper.items->integer - !is_list);
        bool only_null = is_list && entry->lower.items->null;
        LIST_PUSH(&index->arena, &index->firsts, only_null ? INT64_MIN : first);
        LIST_PUSH(&index->arena, &index->lasts, only_null ? INT64_MIN : last);
    }
}

static void add_entries(PartitionIndex *index, const TablePartition *partition, uint32_t number)
{
    const Partitioning *partitioning = index->partitioning;
    if (partitioning->kind == PARTITION_RANGE)
        LIST_PUSH(&index->arena, &index->entries, (Entry){partition->lower, partition->upper, number});
    else if (partition->listed.count == 0)
        index->otherwise = number;
    for (size_t i = 0; i < partition->listed.count; i += partitioning->columns.count) {
        Values key = partition_key_at(partitioning, partition->listed, i);
        LIST_PUSH(&index->arena, &index->entries, (Entry){key, key, number});
    }
}

PartitionIndex *partition_index_new(Operator *op)
{
    const WritePlan *plan = &op->plan->write;
    const Partitioning *partitioning = plan->table->partitioning;
    size_t width = partitioning->columns.count, count = partitioning->partitions.count;
    PartitionIndex *index = arena_new(op->arena, PartitionIndex);
    *index = (PartitionIndex){.plan = plan,
                              .partitioning = partitioning,
                              .positions = arena_array(op->arena, uint32_t, width),
                              .otherwise = NO_PARTITION,
                              .makes = partitioning->automatic && plan->partitions.count == 0,
                              .is_narrow =
                                  width == 1 && lane_for_type(partition_type(partitioning, 0)) <= LANE_I64,
                              .arena = arena_make(&op->budget),
                              .made = {.kind = partitioning->kind, .columns = partitioning->columns}};
    pthread_rwlock_init(&index->lock, NULL);
    for (size_t i = 0; i < width; i++)
        index->positions[i] = partition_position(plan->table, i);
    bool *named = arena_array(op->arena, bool, count);
    FOR_EACH (partition, plan->partitions)
        named[*partition - partitioning->partitions.items] = true;
    for (uint32_t i = 0; i < count; i++)
        add_entries(index, &partitioning->partitions.items[i],
                    named[i] || plan->partitions.count == 0 ? i : NO_PARTITION);
    if (partitioning->kind == PARTITION_LIST && index->entries.count > 0)
        qsort_r(index->entries.items, index->entries.count, sizeof(Entry), compare_entries,
                (void *)partitioning);
    list_integers(index, 0);
    return index;
}

void partition_index_free(PartitionIndex *index)
{
    pthread_rwlock_destroy(&index->lock);
    arena_free(&index->arena);
}

size_t partition_index_capacity(const PartitionIndex *index)
{
    return index->partitioning->partitions.count + (index->makes ? PARTITIONS_MADE_MAX : 0);
}

uint32_t partition_index_shards(const PartitionIndex *index, uint32_t number)
{
    return number < index->partitioning->partitions.count
               ? index->partitioning->partitions.items[number].shard_count
               : index->plan->table->shard_count;
}

Partitioning partition_index_made(const PartitionIndex *index)
{
    return index->made;
}

/* ---- Finding ---- */

static Values read_key(const PartitionIndex *index, const Batch *batch, size_t row, Value *values)
{
    size_t width = index->partitioning->columns.count;
    for (size_t i = 0; i < width; i++)
        values[i] = vector_value(&batch->columns[index->positions[i]], row);
    return (Values){values, width, 0};
}

static size_t entries_up_to(const PartitionIndex *index, Values key)
{
    size_t low = 0, high = index->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (partition_keys_compare(index->partitioning, index->entries.items[middle].lower, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t find_key(const PartitionIndex *index, Values key)
{
    size_t count = entries_up_to(index, key);
    if (count == 0)
        return index->otherwise;
    const Entry *entry = &index->entries.items[count - 1];
    int order = partition_keys_compare(index->partitioning, key, entry->upper);
    return (index->partitioning->kind == PARTITION_LIST ? order == 0 : order < 0) ? entry->number
                                                                                  : index->otherwise;
}

/* For any value but INT64_MIN, and at least one entry. Without branches, since keys come in no order. */
static uint32_t find_integer(const PartitionIndex *index, int64_t value)
{
    const int64_t *firsts = index->firsts.items;
    size_t at = 0;
    for (size_t left = index->firsts.count; left > 1; left -= left / 2)
        at += firsts[at + left / 2] <= value ? left / 2 : 0;
    return firsts[at] <= value && value <= index->lasts.items[at] ? index->entries.items[at].number
                                                                  : index->otherwise;
}

static void find_known(const PartitionIndex *index, const Batch *batch, uint32_t *numbers, Value *values,
                       Arena *scratch)
{
    const Vector *first = &batch->columns[index->positions[0]];
    const int64_t *integers = index->is_narrow && index->entries.count > 0
                                  ? vector_in_lane(first, LANE_I64, batch->rows, scratch).values
                                  : NULL;
    for (size_t row = 0; row < batch->rows; row++)
        numbers[row] = integers && integers[row] != INT64_MIN && !vector_is_null(first, row)
                           ? find_integer(index, integers[row])
                           : find_key(index, read_key(index, batch, row, values));
}

/* ---- Making ---- */

/* The period around `key`, less what its neighbours, the entries before and at `at`, already hold. */
static TablePartition range_around(PartitionIndex *index, Value key, size_t at)
{
    const Partitioning *partitioning = index->partitioning;
    Type type = partition_type(partitioning, 0);
    Unit unit = UNIT_DAY;
    period_unit_find(partitioning->unit, &unit);
    int64_t start = period_start(unit, moment_of_value(type, key));
    TablePartition range = {.lower = moment_bound(type, start, &index->arena),
                            .upper = moment_bound(type, period_add(unit, start, 1), &index->arena)};
    const Entry *entries = index->entries.items;
    if (at > 0 && partition_keys_compare(partitioning, entries[at - 1].upper, range.lower) > 0)
        range.lower = entries[at - 1].upper;
    if (at < index->entries.count && partition_keys_compare(partitioning, entries[at].lower, range.upper) < 0)
        range.upper = entries[at].lower;
    return range;
}

static TablePartition list_of(PartitionIndex *index, Values key)
{
    TablePartition list = {.listed = LIST_COPY(&index->arena, key)};
    for (size_t i = 0; i < key.count; i++)
        if (!key.items[i].null && type_is_text(partition_type(index->partitioning, i)))
            list.listed.items[i].text = str_copy(&index->arena, key.items[i].text);
    return list;
}

static Status make(PartitionIndex *index, Values key, uint32_t *number, Error *err)
{
    const Table *table = index->plan->table;
    if (index->made.partitions.count == PARTITIONS_MADE_MAX)
        return fail(err, ERR_INVALID,
                    "One write may create at most %d partitions, and the rows for %.*s.%.*s need more",
                    PARTITIONS_MADE_MAX, STR_ARG(table->database), STR_ARG(table->name));
    size_t at = entries_up_to(index, key);
    TablePartition partition =
        index->made.kind == PARTITION_RANGE ? range_around(index, key.items[0], at) : list_of(index, key);
    partition.shard_count = table->shard_count;
    *number = (uint32_t)(index->partitioning->partitions.count + index->made.partitions.count);
    LIST_PUSH(&index->arena, &index->made.partitions, partition);

    add_entries(index, &partition, *number);
    Entry *entries = index->entries.items, added = entries[index->entries.count - 1];
    memmove(entries + at + 1, entries + at, (index->entries.count - 1 - at) * sizeof *entries);
    entries[at] = added;
    list_integers(index, at);
    return OK;
}

static Status make_lacking(PartitionIndex *index, const Batch *batch, uint32_t *numbers, Value *values,
                           Error *err)
{
    for (size_t row = 0; row < batch->rows; row++) {
        if (numbers[row] != NO_PARTITION)
            continue;
        Values key = read_key(index, batch, row, values);
        if ((numbers[row] = find_key(index, key)) == NO_PARTITION)
            TRY(make(index, key, &numbers[row], err));
    }
    return OK;
}

Status partition_index_find(PartitionIndex *index, const Batch *batch, uint32_t *numbers, Arena *scratch,
                            Error *err)
{
    Value *values = arena_array(scratch, Value, index->partitioning->columns.count);
    pthread_rwlock_rdlock(&index->lock);
    find_known(index, batch, numbers, values, scratch);
    pthread_rwlock_unlock(&index->lock);
    bool lacking = false;
    for (size_t row = 0; index->makes && row < batch->rows; row++)
        lacking |= numbers[row] == NO_PARTITION;
    if (!lacking)
        return OK;
    pthread_rwlock_wrlock(&index->lock);
    Status status = make_lacking(index, batch, numbers, values, err);
    pthread_rwlock_unlock(&index->lock);
    return status;
}

void partition_index_explain(const PartitionIndex *index, const Batch *batch, size_t row, Arena *scratch,
                             Error *out)
{
    const Table *table = index->plan->table;
    Values key = read_key(index, batch, row, arena_array(scratch, Value, index->partitioning->columns.count));
    Buffer text = {0};
    for (size_t i = 0; i < key.count; i++)
        buffer_printf(&text, "%s%.*s", i ? ", " : "(",
                      STR_ARG(table->columns.items[index->positions[i]].name));
    buffer_printf(&text, ") = ");
    partition_key_print(index->partitioning, key, false, &text);
    Str shown = utf8_head(buffer_finish(&text, scratch), KEY_TEXT_MAX);
    error_set(out, ERR_INVALID,
              "no partition for this tuple: %.*s is in none of the %spartitions of %.*s.%.*s", STR_ARG(shown),
              index->plan->partitions.count > 0 ? "named " : "", STR_ARG(table->database),
              STR_ARG(table->name));
}
