/* sql/exec/sort/merge.h: reads sorted runs back from disk as one sorted stream. One thread at a time. */
#pragma once
#include "sql/exec/sort/sorted_rows.h"
#include "sql/exec/spill.h"

typedef struct Merge Merge;

/* It holds one batch of each run. All that these point at must outlive it. */
Merge *merge_new(Spill *const *runs, size_t count, SortKeys keys, Columns columns, Budget *budget);
void merge_free(Merge *merge); /* NULL is fine */

/* *out lives in `arena` and lasts until the next call. It has no rows at the end. */
MUST_USE Status merge_next(Merge *merge, Arena *arena, Batch *out, Error *err);
