/* sql/plan/column_set.h: sets of column ids, as bits in an arena. A zeroed set is empty. */
#pragma once
#include "sql/plan/expr.h"

typedef struct {
    uint64_t *words;
    size_t count;
} ColumnSet;

static inline bool column_set_has(ColumnSet set, ColumnId id)
{
    return id / 64 < set.count && (set.words[id / 64] >> (id % 64) & 1);
}

void column_set_add(Arena *arena, ColumnSet *set, ColumnId id);
void column_set_add_read(Arena *arena, ColumnSet *set, const Expr *expr); /* the columns that it reads */
ColumnSet column_set_of(Arena *arena, Columns columns);

/* The members of `columns` that are in `set`, in order. */
Columns columns_within(Arena *arena, Columns columns, ColumnSet set);

bool expr_reads_any(const Expr *expr, ColumnSet set);
bool expr_reads_only(const Expr *expr, ColumnSet set); /* true of a constant */

bool column_ids_have(ColumnIds ids, ColumnId id);
void column_ids_add(Arena *arena, ColumnIds *ids, ColumnId id); /* unless it is there */
