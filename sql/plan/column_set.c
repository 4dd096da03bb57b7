#include "sql/plan/column_set.h"

void column_set_add(Arena *arena, ColumnSet *set, ColumnId id)
{
    if (id / 64 >= set->count) {
        size_t count = MAX(4, next_power_of_two(id / 64 + 1));
        uint64_t *words = arena_array(arena, uint64_t, count);
        for (size_t i = 0; i < set->count; i++)
            words[i] = set->words[i];
        *set = (ColumnSet){words, count};
    }
    set->words[id / 64] |= UINT64_C(1) << (id % 64);
}

void column_set_add_read(Arena *arena, ColumnSet *set, const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        column_set_add(arena, set, expr->column);
    FOR_EACH (arg, expr->args)
        column_set_add_read(arena, set, *arg);
}

ColumnSet column_set_of(Arena *arena, Columns columns)
{
    ColumnSet set = {0};
    FOR_EACH (column, columns)
        column_set_add(arena, &set, column->id);
    return set;
}

Columns columns_within(Arena *arena, Columns columns, ColumnSet set)
{
    Columns kept = {0};
    FOR_EACH (column, columns)
        if (column_set_has(set, column->id))
            LIST_PUSH(arena, &kept, *column);
    return kept;
}

static bool reads_column(const Expr *expr, ColumnSet set, bool inside)
{
    if (expr->kind == EXPR_COLUMN)
        return column_set_has(set, expr->column) == inside;
    FOR_EACH (arg, expr->args)
        if (reads_column(*arg, set, inside))
            return true;
    return false;
}

bool expr_reads_any(const Expr *expr, ColumnSet set)
{
    return reads_column(expr, set, true);
}

bool expr_reads_only(const Expr *expr, ColumnSet set)
{
    return !reads_column(expr, set, false);
}

bool column_ids_have(ColumnIds ids, ColumnId id)
{
    FOR_EACH (other, ids)
        if (*other == id)
            return true;
    return false;
}

void column_ids_add(Arena *arena, ColumnIds *ids, ColumnId id)
{
    if (!column_ids_have(*ids, id))
        LIST_PUSH(arena, ids, id);
}
