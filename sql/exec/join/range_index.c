/* Values are compared as doubles, and never strictly, so rounding only widens a stretch. The slot of a
 * NULL is taken at face value: such a pair fails the conditions wherever it lies. */
#include "sql/exec/join/table.h"
#include <stdlib.h>

enum { INDEXED_ROWS_MIN = 16 };

typedef struct {
    double value;
    uint32_t row;
} Entry;

static double value_at(const Vector *vector, size_t row)
{
    return vector->lane == LANE_F64 ? ((const double *)vector->values)[row]
                                    : (double)lane_get(vector->lane, vector->values, row);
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

static Status sort_rows(JoinTable *table, const Vector *column, Error *err)
{
    Bytes order, memory;
    TRY(arena_bytes(&table->arena, table->rows * sizeof(uint32_t), &order, err));
    TRY(memory_acquire(table->arena.budget, table->rows * sizeof(Entry), &memory, err));
    Entry *entries = memory.data;
    for (uint32_t row = 0; row < table->rows; row++)
        entries[row] = (Entry){value_at(column, row), row};
    qsort(entries, table->rows, sizeof *entries, by_value);
    table->range_index.order = order.data;
    for (uint32_t i = 0; i < table->rows; i++)
        table->range_index.order[i] = entries[i].row;
    memory_release(table->arena.budget, &memory);
    return OK;
}

static Status trace_envelope(JoinTable *table, Inequality *inequality, Error *err)
{
    Bytes memory;
    TRY(arena_bytes(&table->arena, table->rows * sizeof(double), &memory, err));
    double *envelope = inequality->envelope = memory.data;
    for (uint32_t i = 0; i < table->rows; i++)
        envelope[i] = value_at(&table->columns[inequality->right].vector, table->range_index.order[i]);
    for (uint32_t i = 1, back = table->rows - 1; i < table->rows; i++, back--)
        if (inequality->right_is_greater)
            envelope[i] = MAX(envelope[i], envelope[i - 1]);
        else
            envelope[back - 1] = MIN(envelope[back - 1], envelope[back]);
    return OK;
}

Status range_index_build(JoinTable *table, Error *err)
{
    RangeIndex *index = &table->range_index;
    if (table->layout->key_count > 0 || table->rows < INDEXED_ROWS_MIN)
        return OK;
    Inequality found;
    FOR_EACH (condition, table->layout->plan->conditions)
        if (as_inequality(table->layout, *condition, &found))
            LIST_PUSH(&table->arena, &index->inequalities, found);
    if (index->inequalities.count > 0)
        TRY(sort_rows(table, &table->columns[index->inequalities.items[0].right].vector, err));
    FOR_EACH (inequality, index->inequalities)
        TRY(trace_envelope(table, inequality, err));
    return OK;
}

/* The first position whose value is above `value`, or with `or_equal` not below it; else `end`. */
static uint32_t first_above(const double *envelope, uint32_t from, uint32_t end, double value, bool or_equal)
{
    while (from < end) {
        uint32_t middle = from + (end - from) / 2;
        bool above = or_equal ? envelope[middle] >= value : envelope[middle] > value;
        end = above ? middle : end;
        from = above ? from : middle + 1;
    }
    return from;
}

void range_index_narrow(const RangeIndex *index, const Batch *left, Selection rows, uint32_t *next,
                        uint32_t *end)
{
    FOR_EACH (inequality, index->inequalities) {
        uint32_t *moved = inequality->right_is_greater ? next : end;
        for (size_t i = 0; i < rows.count; i++)
            moved[i] = first_above(inequality->envelope, next[i], end[i],
                                   value_at(&left->columns[inequality->left], rows.rows[i]),
                                   inequality->right_is_greater);
    }
}
