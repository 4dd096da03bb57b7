#include "storage/load/write_column.h"
#include "sql/base/room.h"
#include "sql/vector/padded_text.h"

enum { TURN_PIECES = 32, LEAP_FROM_ROWS = 1 << 15, LEAP_TO_ROWS = 1 << 22 };

/* Repeats grow more common as values come in, so the share that may be distinct shrinks. */
static const struct {
    size_t values;
    double distinct_share;
} interning_limits[] = {{1 << 15, 0.99}, {1 << 18, 0.92}, {1 << 20, 0.8}};
#define DICTIONARY_SHARE 0.65

void write_column_init(WriteColumn *column, Type type, Arena *shelf)
{
    Budget *budget = shelf->budget;
    static const char no_bytes[TEXT_INLINE];
    *column = (WriteColumn){.type = type,
                            .unjoined.data = no_bytes,
                            .budget = budget,
                            .shelf = shelf,
                            .interner.bytes = shelf,
                            .newest_kind = type_is_text(type) ? PIECE_CODES : PIECE_VALUES};
    column_buffer_init(&column->newest, type_is_text(type) ? type_of(TYPE_INT) : type, budget);
}

void write_column_free(WriteColumn *column)
{
    column_buffer_free(&column->newest);
    column_buffer_free(&column->joined);
    interner_free(&column->interner);
    order_free(column->entry_order);
    column->entry_order = NULL;
    memory_release(column->budget, &column->ranks);
    memory_release(column->budget, &column->sorted_entries);
}

/* ---- Appending ---- */

static ColumnPiece newest_piece(const WriteColumn *column)
{
    return (ColumnPiece){column->newest.vector, (uint32_t)column->newest.rows, column->newest_kind};
}

static void shelve_newest(WriteColumn *column)
{
    ColumnPiece piece = newest_piece(column);
    Vector *vector = &piece.vector;
    vector->values = arena_copy(column->shelf, vector->values, piece.rows * lane_size(vector->lane));
    vector->nulls = vector->nulls ? arena_copy(column->shelf, vector->nulls, piece.rows) : NULL;
    LIST_PUSH(column->shelf, &column->pieces, piece);
    column_buffer_drop_rows(&column->newest);
}

static Status keep(WriteColumn *column, const Vector *vector, uint32_t rows, Error *err)
{
    if (column->newest.rows + rows > BATCH_ROWS)
        shelve_newest(column);
    return column_buffer_append(&column->newest, vector, rows, err);
}

/* The rows so far keep their codes until they are joined. */
static void stop_interning(WriteColumn *column)
{
    shelve_newest(column);
    column->newest_kind = PIECE_LENGTHS;
    column_buffer_free(&column->newest); /* and its lane */
    interner_close(&column->interner);
}

/* Doubling touches twice the pages that it ends up using. So once a dictionary has shown itself to be large,
 * and while memory is plentiful, it takes room for a whole segment. */
static Status leap_if_large(WriteColumn *column, uint32_t arrived, Error *err)
{
    bool due = column->rows >= LEAP_FROM_ROWS && column->rows - arrived < LEAP_FROM_ROWS &&
               column->interner.count > column->rows / 4;
    if (!due || column->budget->used + LEAP_TO_ROWS * sizeof(Text) > budget_available(column->budget) / 4)
        return OK;
    return interner_expect(&column->interner, LEAP_TO_ROWS, err);
}

static bool suits_dictionary(const WriteColumn *column)
{
    return column->interner.count <= DICTIONARY_SHARE * (double)column->rows;
}

/* NULLs are no repeats, but enough of them make a dictionary pay. */
static bool repeats_too_little(const WriteColumn *column)
{
    uint32_t distinct = column->interner.count;
    size_t values = column->rows - column->nulls;
    for (size_t i = 0; i < COUNT_OF(interning_limits); i++)
        if (values >= interning_limits[i].values &&
            distinct > interning_limits[i].distinct_share * (double)values)
            return !suits_dictionary(column);
    return false;
}

static Status append_plainly(WriteColumn *column, const Vector *flat, uint32_t rows, size_t text_bytes,
                             Error *err)
{
    Bytes room;
    TRY(arena_bytes(column->shelf, text_bytes, &room, err));
    if (text_bytes > 0)
        LIST_PUSH(column->shelf, &column->stretches, (Str){room.data, text_bytes});
    const Text *texts = flat->values;
    int32_t lengths[BATCH_ROWS + MEMORY_PADDING];
    char *next = room.data;
    for (size_t i = 0; i < rows; i++) {
        lengths[i] = (int32_t)(texts[i].length * !vector_is_null(flat, i));
        next = mempcpy(next, text_data(&texts[i]), (size_t)lengths[i]);
    }
    Vector measured = vector_wrap(LANE_I32, lengths, flat->nulls, rows);
    return keep(column, &measured, rows, err);
}

static Status append_interned(WriteColumn *column, const Vector *flat, uint32_t rows, Error *err)
{
    int32_t codes[BATCH_ROWS + MEMORY_PADDING];
    TRY(interner_add(&column->interner, flat, rows, codes, err));
    Vector coded = {
        .values = codes, .nulls = flat->nulls, .lane = LANE_I32, .max = MAX(column->interner.count, 1) - 1};
    TRY(keep(column, &coded, rows, err));
    if (!repeats_too_little(column))
        return leap_if_large(column, rows, err);
    stop_interning(column);
    return OK;
}

Status write_column_append(WriteColumn *column, const Vector *vector, uint32_t rows, Arena *scratch,
                           Error *err)
{
    column->rows += rows;
    column->nulls += vector->nulls ? mask_count(vector->nulls, rows) : 0;
    if (column->newest_kind == PIECE_VALUES)
        return keep(column, vector, rows, err);

    Vector flat = vector_flatten(vector, rows, scratch);
    const Text *texts = flat.values;
    uint64_t text_bytes = 0;
    for (size_t i = 0; i < rows; i++)
        text_bytes += texts[i].length * !vector_is_null(&flat, i);
    column->text_bytes += text_bytes;
    return column->newest_kind == PIECE_CODES ? append_interned(column, &flat, rows, err)
                                              : append_plainly(column, &flat, rows, text_bytes, err);
}

size_t write_column_bytes(const WriteColumn *column)
{
    const ColumnBuffer *newest = &column->newest;
    const Interner *interner = &column->interner;
    return newest->rows * lane_size(newest->vector.lane) + interner->count * sizeof(Text) +
           interner->buckets.size;
}

Vector write_column_values(const WriteColumn *column)
{
    Vector values = column->joined.vector;
    if (column->has_dictionary)
        values.dictionary = &column->dictionary;
    return values;
}

/* ---- Settling ---- */

static Vector interned_texts(const WriteColumn *column)
{
    static const Text only_nulls[1];
    const Interner *interner = &column->interner;
    return (Vector){.values = interner->count > 0 ? interner->entries.data : only_nulls,
                    .lane = LANE_TEXT,
                    .stable = true};
}

static Status decide(WriteColumn *column, Error *err)
{
    uint32_t count = column->interner.count;
    column->has_dictionary = column->newest_kind == PIECE_CODES && count > 0 && suits_dictionary(column);
    column_buffer_init(&column->joined, column->has_dictionary ? type_of(TYPE_INT) : column->type,
                       column->budget);
    column->stage = column->has_dictionary ? SETTLE_SORT : SETTLE_JOIN;
    if (!column->has_dictionary)
        return OK;
    OrderKey key = {.vector = interned_texts(column)};
    return order_new(&key, 1, count, column->budget, &column->entry_order, err);
}

static void summarise_dictionary(const WriteColumn *column, ColumnSummary *summary, Arena *scratch)
{
    const Dictionary *dictionary = &column->dictionary;
    Text bounds[2 + MEMORY_PADDING / sizeof(Text)] = {dictionary->entries[0],
                                                      dictionary->entries[dictionary->count - 1]};
    summary_add(summary, column->type, &(Vector){.values = bounds, .lane = LANE_TEXT}, 2, scratch);
    interner_sketch(&column->interner, summary->distinct, SUMMARY_PRECISION);
}

static Status sort_entries(WriteColumn *column, ColumnSummary *summary, Arena *scratch, Error *err)
{
    if (!order_step(column->entry_order))
        return OK;
    uint32_t count = column->interner.count;
    const uint32_t *order = order_rows(column->entry_order);
    size_t room = room_for_rows(column->budget, count);
    TRY(memory_acquire(column->budget, room * sizeof(int32_t), &column->ranks, err));
    TRY(memory_acquire(column->budget, room * sizeof(Text), &column->sorted_entries, err));
    const Text *entries = column->interner.entries.data;
    int32_t *ranks = column->ranks.data;
    Text *sorted = column->sorted_entries.data;
    for (uint32_t rank = 0; rank < count; rank++) {
        ranks[order[rank]] = (int32_t)rank;
        sorted[rank] = entries[order[rank]];
    }
    column->dictionary = (Dictionary){
        .id = dictionary_new_id(), .entries = sorted, .count = count, .distinct = true, .sorted = true};
    summarise_dictionary(column, summary, scratch);
    order_free(column->entry_order);
    column->entry_order = NULL;
    column->stage = SETTLE_JOIN;
    return OK;
}

static Vector texts_of_lengths(WriteColumn *column, ColumnPiece piece, Arena *scratch)
{
    const int32_t *lengths = vector_in_lane(&piece.vector, LANE_I32, piece.rows, scratch).values;
    Text *texts = arena_alloc(scratch, piece.rows * sizeof *texts);
    Str rest = column->unjoined;
    for (size_t i = 0; i < piece.rows; i++) {
        uint32_t length = (uint32_t)lengths[i];
        if (length > rest.length)
            rest = column->stretches.items[column->stretches_joined++];
        texts[i] = padded_text(rest.data, length);
        rest = str_slice(rest, length, rest.length);
    }
    column->unjoined = rest;
    return (Vector){.values = texts, .nulls = piece.vector.nulls, .lane = LANE_TEXT, .stable = true};
}

/* Codes become ranks, or else texts again. */
static Vector final_values(WriteColumn *column, ColumnPiece piece, Arena *scratch)
{
    if (piece.kind != PIECE_CODES)
        return piece.kind == PIECE_LENGTHS ? texts_of_lengths(column, piece, scratch) : piece.vector;
    Vector by_code =
        column->has_dictionary
            ? (Vector){.values = column->ranks.data, .lane = LANE_I32, .max = column->dictionary.count - 1}
            : interned_texts(column);
    Vector values = vector_look_up(&by_code, &piece.vector, piece.rows, scratch);
    values.nulls = piece.vector.nulls;
    return values;
}

/* Room for the rest is taken once the first rows have shown their lane. */
static Status join_piece(WriteColumn *column, ColumnSummary *summary, Arena *scratch, Error *err)
{
    size_t index = column->pieces_joined++;
    ColumnPiece piece = index < column->pieces.count ? column->pieces.items[index] : newest_piece(column);
    Vector values = final_values(column, piece, scratch);
    if (!column->has_dictionary)
        summary_add(summary, column->type, &values, piece.rows, scratch);
    TRY(column_buffer_append(&column->joined, &values, piece.rows, err));
    return index > 0
               ? OK
               : column_buffer_reserve(&column->joined, room_for_rows(column->budget, column->rows), err);
}

static Status join(WriteColumn *column, ColumnSummary *summary, Arena *scratch, Error *err)
{
    for (size_t i = 0; i < TURN_PIECES && column->joined.rows < column->rows; i++) {
        ArenaMark mark = arena_mark(scratch);
        TRY(join_piece(column, summary, scratch, err));
        arena_rewind(scratch, mark);
    }
    if (column->joined.rows < column->rows)
        return OK;
    summary->rows = column->rows;
    summary->nulls = column->nulls;
    summary->text_bytes = column->text_bytes;
    memory_release(column->budget, &column->ranks);
    interner_free(&column->interner);
    column->stage = SETTLE_DONE;
    return OK;
}

Status write_column_settle(WriteColumn *column, ColumnSummary *summary, Arena *scratch, bool *done,
                           Error *err)
{
    if (column->stage == SETTLE_DECIDE)
        TRY(decide(column, err));
    if (column->stage == SETTLE_SORT)
        TRY(sort_entries(column, summary, scratch, err));
    if (column->stage == SETTLE_JOIN)
        TRY(join(column, summary, scratch, err));
    *done = column->stage == SETTLE_DONE;
    return OK;
}
