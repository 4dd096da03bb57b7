#include "storage/load/write_column.h"
#include "sql/kernels/vector_kernels.h"

enum { TURN_ROWS = 32 * BATCH_ROWS, LEAP_FROM_ROWS = 1 << 17, LEAP_TO_ROWS = 1 << 22 };

/* Repeats grow more common as rows come in, so the share that may be distinct shrinks. */
static const struct {
    size_t rows;
    double distinct_share;
} interning_limits[] = {{1 << 15, 0.99}, {1 << 18, 0.92}, {1 << 20, 0.8}};
#define DICTIONARY_SHARE 0.65

void write_column_init(WriteColumn *column, Type type, Budget *budget)
{
    *column = (WriteColumn){.type = type, .budget = budget, .interning = type_is_text(type)};
    column_buffer_init(&column->buffer, column->interning ? type_of(TYPE_INT) : type, budget);
    interner_init(&column->interner, budget);
}

void write_column_free(WriteColumn *column)
{
    column_buffer_free(&column->buffer);
    interner_free(&column->interner);
    order_free(column->entry_order);
    column->entry_order = NULL;
    memory_release(column->budget, &column->ranks);
    memory_release(column->budget, &column->sorted_entries);
}

static Vector interned_texts(const WriteColumn *column)
{
    return (Vector){.values = column->interner.entries.data, .lane = LANE_TEXT, .stable = true};
}

/* from[code] for the batch of rows that begins with `first`. They stay NULL where they were. */
static Batch translate_codes(const WriteColumn *column, const Vector *from, size_t first, Arena *scratch)
{
    uint32_t rows = (uint32_t)MIN(column->buffer.rows - first, BATCH_ROWS);
    Vector codes = vector_slice(&column->buffer.vector, first);
    Vector translated = vector_look_up(from, &codes, rows, scratch);
    translated.nulls = codes.nulls;
    return (Batch){arena_copy(scratch, &translated, sizeof translated), 1, rows};
}

static Status stop_interning(WriteColumn *column, Arena *scratch, Error *err)
{
    Vector texts = column->interner.count > 0
                       ? interned_texts(column)
                       : (Vector){.values = arena_new(scratch, Text), .lane = LANE_TEXT};
    ColumnBuffer plain;
    column_buffer_init(&plain, column->type, column->budget);
    Status status = column_buffer_reserve(&plain, column->buffer.rows, err);
    while (status == OK && plain.rows < column->buffer.rows) {
        ArenaMark mark = arena_mark(scratch);
        Batch some = translate_codes(column, &texts, plain.rows, scratch);
        status = column_buffer_append(&plain, some.columns, some.rows, err);
        arena_rewind(scratch, mark);
    }
    column_buffer_free(&column->buffer);
    column->buffer = plain;
    interner_keep_only_bytes(&column->interner);
    column->interning = false;
    return status;
}

/* Doubling touches twice the pages that it ends up using. So once a load has shown itself to be large, and
 * while memory is plentiful, a column takes room for a whole segment. */
static Status leap_if_large(WriteColumn *column, uint32_t arriving, Error *err)
{
    size_t rows = column->buffer.rows;
    bool due = rows < LEAP_FROM_ROWS && rows + arriving >= LEAP_FROM_ROWS;
    if (!due || column->budget->used + LEAP_TO_ROWS * sizeof(Text) > budget_available(column->budget) / 4)
        return OK;
    if (column->interning && column->interner.count > rows / 8)
        TRY(interner_expect(&column->interner, LEAP_TO_ROWS, err));
    return column_buffer_reserve(&column->buffer, LEAP_TO_ROWS, err);
}

static bool repeats_too_little(const WriteColumn *column)
{
    size_t rows = column->buffer.rows;
    for (size_t i = 0; i < COUNT_OF(interning_limits); i++)
        if (rows >= interning_limits[i].rows &&
            column->interner.count > interning_limits[i].distinct_share * (double)rows)
            return true;
    return false;
}

Status write_column_append(WriteColumn *column, const Vector *vector, uint32_t rows, Arena *scratch,
                           Error *err)
{
    TRY(leap_if_large(column, rows, err));
    column->nulls += vector->nulls ? mask_count(vector->nulls, rows) : 0;
    if (!type_is_text(column->type))
        return column_buffer_append(&column->buffer, vector, rows, err);

    Vector flat = vector_flatten(vector, rows, scratch);
    const Text *texts = flat.values;
    for (size_t i = 0; i < rows; i++)
        column->text_bytes += vector_is_null(&flat, i) ? 0 : texts[i].length;
    if (!column->interning)
        return column_buffer_append(&column->buffer, &flat, rows, err);

    int32_t codes[BATCH_ROWS + MEMORY_PADDING];
    TRY(interner_add(&column->interner, &flat, rows, codes, err));
    Vector coded = {
        .values = codes, .nulls = flat.nulls, .lane = LANE_I32, .max = MAX(column->interner.count, 1) - 1};
    TRY(column_buffer_append(&column->buffer, &coded, rows, err));
    return repeats_too_little(column) ? stop_interning(column, scratch, err) : OK;
}

size_t write_column_bytes(const WriteColumn *column)
{
    const ColumnBuffer *buffer = &column->buffer;
    const Interner *interner = &column->interner;
    return buffer->rows * lane_size(buffer->vector.lane) + buffer->texts.size +
           interner->count * sizeof(Text) + interner->bytes.size + interner->buckets.size;
}

Vector write_column_values(const WriteColumn *column)
{
    Vector values = column->buffer.vector;
    if (column->interning)
        values.dictionary = &column->dictionary;
    return values;
}

/* ---- Settling ---- */

static void enter(WriteColumn *column, SettleStage stage)
{
    column->stage = stage;
    column->progress = 0;
}

static Status decide(WriteColumn *column, Arena *scratch, Error *err)
{
    uint32_t count = column->interner.count;
    if (column->interning && (count == 0 || count > DICTIONARY_SHARE * (double)column->buffer.rows))
        TRY(stop_interning(column, scratch, err));
    enter(column, column->interning ? SETTLE_SORT : SETTLE_SUMMARISE);
    if (!column->interning)
        return OK;
    OrderKey key = {.vector = interned_texts(column)};
    return order_new(&key, 1, count, column->budget, &column->entry_order, err);
}

static Status sort_entries(WriteColumn *column, Error *err)
{
    if (!order_step(column->entry_order))
        return OK;
    uint32_t count = column->interner.count;
    const uint32_t *order = order_rows(column->entry_order);
    TRY(memory_acquire(column->budget, count * sizeof(int32_t), &column->ranks, err));
    TRY(memory_acquire(column->budget, count * sizeof(Text), &column->sorted_entries, err));
    const Text *entries = column->interner.entries.data;
    for (uint32_t rank = 0; rank < count; rank++) {
        ((int32_t *)column->ranks.data)[order[rank]] = (int32_t)rank;
        ((Text *)column->sorted_entries.data)[rank] = entries[order[rank]];
    }
    column->dictionary = (Dictionary){.id = dictionary_new_id(),
                                      .entries = column->sorted_entries.data,
                                      .count = count,
                                      .distinct = true,
                                      .sorted = true};
    order_free(column->entry_order);
    column->entry_order = NULL;
    enter(column, SETTLE_RECODE);
    return OK;
}

/* In place: ranks have the same range as the codes that they replace. */
static void recode(WriteColumn *column, Arena *scratch)
{
    Vector ranks = {.values = column->ranks.data, .lane = LANE_I32, .max = column->dictionary.count - 1};
    Lane lane = column->buffer.vector.lane;
    for (size_t end = MIN(column->progress + TURN_ROWS, column->buffer.rows); column->progress < end;) {
        ArenaMark mark = arena_mark(scratch);
        Batch some = translate_codes(column, &ranks, column->progress, scratch);
        char *codes = (char *)column->buffer.values.data + column->progress * lane_size(lane);
        vector_kernels()->convert[some.columns->lane](some.columns->values, lane, codes, some.rows);
        column->progress += some.rows;
        arena_rewind(scratch, mark);
    }
    if (column->progress == column->buffer.rows) {
        memory_release(column->budget, &column->ranks);
        enter(column, SETTLE_SUMMARISE);
    }
}

static void summarise_dictionary(const WriteColumn *column, ColumnSummary *summary, Arena *scratch)
{
    const Dictionary *dictionary = &column->dictionary;
    Text bounds[] = {dictionary->entries[0], dictionary->entries[dictionary->count - 1]};
    summary_add(summary, column->type, &(Vector){.values = bounds, .lane = LANE_TEXT}, COUNT_OF(bounds),
                scratch);
    interner_sketch(&column->interner, summary->distinct, SUMMARY_PRECISION);
}

/* True after the last row. */
static bool summarise_rows(WriteColumn *column, ColumnSummary *summary, Arena *scratch)
{
    size_t count = column->buffer.rows;
    for (size_t end = MIN(column->progress + TURN_ROWS, count); column->progress < end;) {
        uint32_t rows = (uint32_t)MIN(end - column->progress, BATCH_ROWS);
        ArenaMark mark = arena_mark(scratch);
        Vector slice = vector_slice(&column->buffer.vector, column->progress);
        summary_add(summary, column->type, &slice, rows, scratch);
        arena_rewind(scratch, mark);
        column->progress += rows;
    }
    return column->progress == count;
}

static void summarise(WriteColumn *column, ColumnSummary *summary, Arena *scratch)
{
    if (column->interning)
        summarise_dictionary(column, summary, scratch);
    else if (!summarise_rows(column, summary, scratch))
        return;
    summary->rows = column->buffer.rows;
    summary->nulls = column->nulls;
    summary->text_bytes = column->text_bytes;
    interner_keep_only_bytes(&column->interner);
    enter(column, SETTLE_DONE);
}

Status write_column_settle(WriteColumn *column, ColumnSummary *summary, Arena *scratch, bool *done,
                           Error *err)
{
    if (column->stage == SETTLE_DECIDE)
        TRY(decide(column, scratch, err));
    if (column->stage == SETTLE_SORT)
        TRY(sort_entries(column, err));
    if (column->stage == SETTLE_RECODE)
        recode(column, scratch);
    if (column->stage == SETTLE_SUMMARISE)
        summarise(column, summary, scratch);
    *done = column->stage == SETTLE_DONE;
    return OK;
}
