#include "sql/exec/sort/merge.h"

typedef struct {
    Spill *spill;
    Arena arena;
    Batch batch;
    const OrderKey *keys;
    uint32_t row;   /* the next to merge */
    uint32_t taken; /* how many of those before it are in the batch being made */
    uint32_t place; /* of the next of those, among the copies */
} Run;

struct Merge {
    RowBuffer copies; /* of the rows that the last batch took */
    Arena arena;
    SortKeys keys;
    Columns columns;
    Run *runs;
    size_t run_count;
    Run **heap; /* the runs that have rows, the least first */
    size_t live;
    bool started;
};

Merge *merge_new(Spill *const *runs, size_t count, SortKeys keys, Columns columns, Budget *budget)
{
    Arena arena = arena_make(budget);
    Merge *merge = arena_lines(&arena, sizeof *merge);
    *merge = (Merge){.keys = keys,
                     .columns = columns,
                     .runs = arena_array(&arena, Run, count),
                     .run_count = count,
                     .heap = arena_array(&arena, Run *, count)};
    row_buffer_init(&merge->copies, columns, budget, &arena);
    merge->arena = arena;
    for (size_t i = 0; i < count; i++)
        merge->runs[i] = (Run){.spill = runs[i], .arena = arena_make(budget)};
    return merge;
}

void merge_free(Merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->run_count; i++)
        arena_free(&merge->runs[i].arena);
    row_buffer_free(&merge->copies);
    arena_free(&merge->arena);
}

static bool comes_first(const Merge *merge, const Run *a, const Run *b)
{
    return order_compare(a->keys, a->row, b->keys, b->row, merge->keys.count) < 0;
}

static void sift_down(Merge *merge, size_t at)
{
    Run **heap = merge->heap, *run = heap[at];
    for (size_t child; (child = 2 * at + 1) < merge->live; at = child) {
        child += child + 1 < merge->live && comes_first(merge, heap[child + 1], heap[child]);
        if (!comes_first(merge, heap[child], run))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
}

static Status refill(const Merge *merge, Run *run, Error *err)
{
    arena_reset(&run->arena);
    run->row = 0;
    TRY(spill_read(run->spill, &run->arena, &run->batch, err));
    if (run->batch.rows > 0)
        run->keys = order_keys(merge->keys, merge->columns, run->batch.columns, &run->arena);
    return OK;
}

static Status start(Merge *merge, Error *err)
{
    merge->started = true;
    for (Run *run = merge->runs; run < merge->runs + merge->run_count; run++) {
        TRY(refill(merge, run, err));
        if (run->batch.rows > 0)
            merge->heap[merge->live++] = run;
    }
    for (size_t at = merge->live; at-- > 0;)
        sift_down(merge, at);
    return OK;
}

/* Says which run each next row comes from, until a batch is full or some run's is used up. */
static uint32_t choose_runs(Merge *merge, uint32_t *choices)
{
    uint32_t count = 0;
    while (merge->live > 0 && count < BATCH_ROWS) {
        Run *least = merge->heap[0];
        choices[count++] = (uint32_t)(least - merge->runs);
        least->taken++;
        if (++least->row == least->batch.rows)
            break;
        sift_down(merge, 0);
    }
    return count;
}

static Status copy_taken(Merge *merge, Arena *arena, Error *err)
{
    row_buffer_free(&merge->copies);
    Vector *columns = arena_array(arena, Vector, merge->columns.count);
    for (size_t i = 0; i < merge->live; i++) {
        Run *run = merge->heap[i];
        for (size_t c = 0; c < run->batch.column_count; c++)
            columns[c] = vector_slice(&run->batch.columns[c], run->row - run->taken);
        run->place = (uint32_t)merge->copies.rows;
        TRY(row_buffer_append(&merge->copies, &(Batch){columns, run->batch.column_count, run->taken}, err));
        run->taken = 0;
    }
    return OK;
}

Status merge_next(Merge *merge, Arena *arena, Batch *out, Error *err)
{
    if (!merge->started)
        TRY(start(merge, err));
    uint32_t *rows = arena_alloc(arena, BATCH_ROWS * sizeof *rows), count = choose_runs(merge, rows);
    TRY(copy_taken(merge, arena, err));
    for (size_t i = 0; i < count; i++)
        rows[i] = merge->runs[rows[i]].place++;
    *out = row_buffer_gather(&merge->copies, rows, count, arena);

    if (merge->live == 0 || merge->heap[0]->row < merge->heap[0]->batch.rows)
        return OK;
    TRY(refill(merge, merge->heap[0], err));
    if (merge->heap[0]->batch.rows == 0)
        merge->heap[0] = merge->heap[--merge->live];
    sift_down(merge, 0);
    return OK;
}
