/* Fills a table: a counting sort of the rows by bucket. */
#include "sql/exec/join/table.h"
#include "sql/kernels/vector_kernels.h"

enum { WORDS_PER_UNIT = 1 << 16, PREFETCH_ROWS = 48 };

typedef struct {
    size_t from, to;
} Span;

static size_t word_units(size_t words)
{
    return (words + WORDS_PER_UNIT - 1) / WORDS_PER_UNIT;
}

static Span unit_span(size_t unit, size_t words)
{
    return (Span){MIN(unit * WORDS_PER_UNIT, words), MIN((unit + 1) * WORDS_PER_UNIT, words)};
}

static size_t largest_key_set(const JoinTable *table)
{
    size_t words = table->present.word_count;
    for (size_t k = 0; k < table->layout->key_count; k++)
        words = MAX(words, table->key_sets[k].word_count);
    return words;
}

size_t join_table_units(const JoinTable *table, Phase phase)
{
    if (table->rows == 0)
        return 0;
    switch (phase) {
    case PHASE_CLEAR:
        return word_units(MAX(largest_key_set(table), table->bucket_count + 1));
    case PHASE_MARK:
        return largest_key_set(table) ? table->input_batches : 0;
    case PHASE_RANK:
        return table->ranks ? word_units(table->present.word_count) : 0;
    case PHASE_COUNT:
        return table->buckets ? table->input_batches : 0;
    case PHASE_SUM:
        return table->buckets ? word_units(table->bucket_count + 1) : 0;
    default:
        return table->keys_only ? 0 : table->input_batches;
    }
}

static void clear_words(void *words, size_t count, size_t unit)
{
    Span span = unit_span(unit, count);
    if (words)
        memset((uint64_t *)words + span.from, 0, (span.to - span.from) * sizeof(uint64_t));
}

static void clear(JoinTable *table, size_t unit)
{
    clear_words(table->buckets, table->bucket_count + 1, unit);
    clear_words(table->present.memory.data, table->present.word_count, unit);
    for (size_t k = 0; k < table->layout->key_count; k++)
        clear_words(table->key_sets[k].memory.data, table->key_sets[k].word_count, unit);
}

static const uint32_t *offsets_of(const JoinTable *table, const Batch *batch, Arena *scratch)
{
    return packing_apply(&table->packing, batch, table->layout->right_keys, LANE_I32, NULL, scratch);
}

static void mark(JoinTable *table, const Batch *batch, Arena *scratch)
{
    if (table->dense)
        key_set_add_offsets(&table->present, offsets_of(table, batch, scratch), batch->rows,
                            table->concurrent);
    for (size_t k = 0; k < table->layout->key_count; k++)
        if (table->key_sets[k].memory.data)
            key_set_add(&table->key_sets[k], &batch->columns[k], batch->rows, table->concurrent, scratch);
}

static Status rank(JoinTable *table, size_t unit, Error *err)
{
    const uint64_t *words = table->present.memory.data;
    Span span = unit_span(unit, table->present.word_count);
    uint32_t distinct = table->distinct;
    for (size_t word = span.from; word < span.to; word++) {
        table->ranks[word] = distinct;
        distinct += (uint32_t)__builtin_popcountll(words[word]);
    }
    table->distinct = distinct;
    table->unique = distinct == table->rows;
    if (span.to < table->present.word_count || table->unique)
        return OK;
    TRY(join_table_allocate_buckets(table, distinct, err));
    memset(table->buckets, 0, (table->bucket_count + 1) * sizeof *table->buckets);
    return OK;
}

/* *hashes is left absent for a dense table. */
static uint32_t *buckets_of(const JoinTable *table, const Batch *batch, const uint64_t **hashes,
                            Arena *scratch)
{
    uint32_t *buckets = arena_alloc(scratch, (batch->rows + PREFETCH_ROWS) * sizeof *buckets);
    memset(buckets + batch->rows, 0, PREFETCH_ROWS * sizeof *buckets);
    *hashes = table->dense ? NULL : join_table_hash(table, batch, table->layout->right_keys, NULL, scratch);
    if (table->dense)
        join_table_rank(table, offsets_of(table, batch, scratch), batch->rows, buckets);
    else
        for (size_t row = 0; row < batch->rows; row++)
            buckets[row] = (uint32_t)((*hashes)[row] >> table->shift);
    return buckets;
}

/* Until the buckets are summed, `start` counts their rows. Returns the count before this row. */
static ALWAYS_INLINE uint32_t enter(Bucket *bucket, uint32_t tag, bool concurrent)
{
    Bucket old, counted;
    __atomic_load(bucket, &old, __ATOMIC_RELAXED);
    do
        counted = (Bucket){old.start + 1, old.tags | tag};
    while (concurrent &&
           !__atomic_compare_exchange(bucket, &old, &counted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    if (!concurrent)
        *bucket = counted;
    return old.start;
}

static void count(JoinTable *table, const Batch *batch, size_t first_row, Arena *scratch)
{
    const uint64_t *hashes;
    const uint32_t *buckets = buckets_of(table, batch, &hashes, scratch);
    uint32_t *arrival = table->arrival + first_row;
    for (size_t row = 0; row < batch->rows; row++) {
        __builtin_prefetch(&table->buckets[buckets[row + PREFETCH_ROWS]], 1);
        arrival[row] =
            enter(&table->buckets[buckets[row]], hashes ? bucket_tag(hashes[row]) : 0, table->concurrent);
    }
}

static void sum(JoinTable *table, size_t unit)
{
    Span span = unit_span(unit, table->bucket_count + 1);
    uint32_t before = table->rows_before;
    for (Bucket *bucket = table->buckets + span.from; bucket < table->buckets + span.to; bucket++) {
        uint32_t rows = bucket->start;
        bucket->start = before;
        before += rows;
    }
    table->rows_before = before;
}

static void place_column(TableColumnData *column, const Vector *vector, const uint32_t *places, uint32_t rows,
                         Arena *scratch)
{
    Lane lane = column->vector.lane;
    vector_kernels()->scatter[moving_lane(lane)](vector_in_lane(vector, lane, rows, scratch).values, places,
                                                 column->values, rows);
    if (column->nulls)
        vector_kernels()->scatter[LANE_I8](vector->nulls ? vector->nulls : mask_filled(false, rows, scratch),
                                           places, column->nulls, rows);
}

static void place(JoinTable *table, const Batch *batch, size_t first_row, Arena *scratch)
{
    const uint64_t *hashes;
    uint32_t *places = buckets_of(table, batch, &hashes, scratch);
    for (size_t row = 0; table->buckets && row < batch->rows; row++) {
        __builtin_prefetch(&table->buckets[places[row + PREFETCH_ROWS]]);
        places[row] = table->buckets[places[row]].start + table->arrival[first_row + row];
    }
    if (hashes)
        vector_kernels()->scatter[LANE_I64](hashes, places, table->hashes, batch->rows);
    for (size_t c = 0; c < batch->column_count; c++)
        if (table->columns[c].values)
            place_column(&table->columns[c], &batch->columns[c], places, batch->rows, scratch);
    if (table->matched)
        memset((uint8_t *)table->matched + first_row, 0, batch->rows);
}

Status join_table_build(JoinTable *table, Phase phase, size_t unit, Arena *scratch, Error *err)
{
    size_t first_row = 0;
    Batch batch = row_buffers_batch(table->inputs, table->input_count, unit, scratch, &first_row);
    switch (phase) {
    case PHASE_CLEAR:
        clear(table, unit);
        break;
    case PHASE_MARK:
        mark(table, &batch, scratch);
        break;
    case PHASE_RANK:
        return rank(table, unit, err);
    case PHASE_COUNT:
        count(table, &batch, first_row, scratch);
        break;
    case PHASE_SUM:
        sum(table, unit);
        break;
    default:
        place(table, &batch, first_row, scratch);
    }
    return OK;
}
