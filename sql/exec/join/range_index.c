/* Values are compared as doubles, and never strictly, so rounding only widens a stretch. The slot of a
 * NULL is taken at face value: such a pair fails the conditions wherever it lies. */
#include "sql/exec/join/table.h"
#include <stdlib.h>

enum { CROWD_ROWS = 64, SMALL_TABLE_CROWD_ROWS = 8 }; /* a small table costs nothing to sort */

typedef struct {
    double value;
    uint64_t hash;
    uint32_t row;
} Entry;

static double value_at(const Vector *vector, size_t row)
{
    if (vector->lane == LANE_F64)
        return ((const double *)vector->values)[row];
    i128 value = lane_get(vector->lane, vector->values, row);
    return vector->lane == LANE_I128 ? (double)value : (double)(int64_t)value; /* the former is a call */
}

static bool as_inequality(const JoinLayout *layout, const Expr *condition, Inequality *out)
{
    if (condition->kind != EXPR_COMPARE || condition->comparison < COMPARE_LT ||
        condition->comparison > COMPARE_GE)
        return false;
    Origin sides[2];
    for (size_t i = 0; i < 2; i++) {
        const Expr *arg = condition->args.items[i];
        if (arg->kind != EXPR_COLUMN || type_is_text(arg->type))
            return false;
        sides[i] = layout->tested_origins.items[columns_position(layout->tested, arg->column)];
    }
    bool flipped = sides[0].side == SIDE_RIGHT;
    *out = (Inequality){.left = sides[flipped].position,
                        .right = sides[!flipped].position,
                        .right_is_greater = (condition->comparison <= COMPARE_LE) != flipped};
    return sides[0].side != sides[1].side;
}

static int by_value(const void *left, const void *right)
{
    double a = ((const Entry *)left)->value, b = ((const Entry *)right)->value;
    return (a > b) - (a < b);
}

/* A bucket keeps its positions, and `hashes` follows the order. */
static void sort_bucket(JoinTable *table, const Bucket *bucket, const Vector *column, Entry *entries)
{
    uint32_t first = bucket[0].start, count = bucket[1].start - first;
    for (uint32_t i = 0, row = first; i < count; i++, row++)
        entries[i] = (Entry){value_at(column, row), table->hashes ? table->hashes[row] : 0, row};
    qsort(entries, count, sizeof *entries, by_value);
    for (uint32_t i = 0; i < count; i++)
        table->range_index.order[first + i] = entries[i].row;
    for (uint32_t i = 0; table->hashes && i < count; i++)
        table->hashes[first + i] = entries[i].hash;
}

static Status sort_buckets(JoinTable *table, const Vector *column, uint32_t largest, Error *err)
{
    Bytes order, entries;
    TRY(arena_bytes(&table->arena, table->rows * sizeof(uint32_t), &order, err));
    TRY(memory_acquire(table->arena.budget, largest * sizeof(Entry), &entries, err));
    table->range_index.order = order.data;
    for (size_t i = 0; i < table->bucket_count; i++)
        sort_bucket(table, &table->buckets[i], column, entries.data);
    memory_release(table->arena.budget, &entries);
    return OK;
}

static void smooth(double *values, uint32_t count, bool by_maximum)
{
    for (uint32_t i = 1, back = count - 1; i < count; i++, back--)
        if (by_maximum)
            values[i] = MAX(values[i], values[i - 1]);
        else
            values[back - 1] = MIN(values[back - 1], values[back]);
}

static Status trace_envelope(JoinTable *table, Inequality *inequality, Error *err)
{
    Bytes memory;
    TRY(arena_bytes(&table->arena, table->rows * sizeof(double), &memory, err));
    double *envelope = inequality->envelope = memory.data;
    for (uint32_t i = 0; i < table->rows; i++)
        envelope[i] = value_at(&table->columns[inequality->right].vector, table->range_index.order[i]);
    for (const Bucket *bucket = table->buckets; bucket < table->buckets + table->bucket_count; bucket++)
        smooth(envelope + bucket[0].start, bucket[1].start - bucket[0].start, inequality->right_is_greater);
    return OK;
}

/* The largest bucket's size, or 0 if the typical row has too few others in its bucket for a search to pay. */
static uint32_t largest_if_crowded(const JoinTable *table)
{
    uint64_t pairs = 0;
    uint32_t largest = 0;
    for (size_t i = 0; i < table->bucket_count; i++) {
        uint32_t count = table->buckets[i + 1].start - table->buckets[i].start;
        pairs += (uint64_t)count * count;
        largest = MAX(largest, count);
    }
    uint64_t crowd = table->rows <= BATCH_ROWS ? SMALL_TABLE_CROWD_ROWS : CROWD_ROWS;
    return pairs >= table->rows * crowd ? largest : 0;
}

size_t range_index_bytes(const JoinTable *table)
{
    size_t envelopes = table->layout->plan->conditions.count;
    return table->rows * (sizeof(uint32_t) + sizeof(Entry) + envelopes * sizeof(double));
}

Status range_index_build(JoinTable *table, Error *err)
{
    RangeIndex *index = &table->range_index;
    Inequality found;
    FOR_EACH (condition, table->layout->plan->conditions)
        if (as_inequality(table->layout, *condition, &found))
            LIST_PUSH(&table->arena, &index->inequalities, found);
    uint32_t largest = index->inequalities.count > 0 && table->buckets ? largest_if_crowded(table) : 0;
    if (largest == 0) {
        index->inequalities.count = 0;
        return OK;
    }
    TRY(sort_buckets(table, &table->columns[index->inequalities.items[0].right].vector, largest, err));
    FOR_EACH (inequality, index->inequalities)
        TRY(trace_envelope(table, inequality, err));
    return OK;
}

/* Moves each from[i] past those of the next sizes[i] values that are below values[i], or with `or_equal` not
 * above it. All searches take each step together and without branches, so their cache misses overlap. */
static ALWAYS_INLINE void skip_lesser(const double *envelope, const double *values, bool or_equal,
                                      uint32_t *from, uint32_t *sizes, size_t count)
{
    for (uint32_t unfinished = 1; unfinished;) {
        unfinished = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t step = (sizes[i] + 1) / 2;
            double probe = envelope[step ? from[i] + step - 1 : 0];
            from[i] += step & -(uint32_t)(or_equal ? probe <= values[i] : probe < values[i]);
            unfinished |= sizes[i] /= 2;
        }
    }
}

void range_index_narrow(const RangeIndex *index, const Batch *left, Selection rows, uint32_t *next,
                        uint32_t *end)
{
    double values[BATCH_ROWS];
    uint32_t sizes[BATCH_ROWS];
    FOR_EACH (inequality, index->inequalities) {
        for (size_t i = 0; i < rows.count; i++) {
            values[i] = value_at(&left->columns[inequality->left], rows.rows[i]);
            sizes[i] = end[i] - next[i];
        }
        if (inequality->right_is_greater)
            skip_lesser(inequality->envelope, values, false, next, sizes, rows.count);
        else
            skip_lesser(inequality->envelope, values, true, memcpy(end, next, rows.count * sizeof *end),
                        sizes, rows.count);
    }
}
