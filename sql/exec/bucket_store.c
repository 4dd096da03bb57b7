/* A row is one record, so that adding it touches one cache line however many columns it has. Each field is as
 * narrow as the values seen so far allow. */
#include "sql/exec/bucket_store.h"
#include "sql/vector/compute.h"

enum {
    BLOCK_ROWS_MIN = 8,
    BLOCK_ROWS_MAX = 1024,
    COPY_STEP = 16, /* records are copied this many bytes at a time, so a block has as many to spare */
    PREFETCH_LINES = 16
};

/* Where texts are long, counting rows would not bound a batch. */
#define LONG_TEXT_BYTES KIB
#define BATCH_LONG_BYTES (2 * MIB)

typedef struct {
    Lane lane;
    bool nullable; /* a byte for that follows the value */
    bool stable;
    i128 min, max;
    uint32_t offset, size; /* no bytes at all while min equals max */
} Field;

struct BucketLayout {
    size_t size;
    uint32_t field_count;
    Field fields[];
};

struct BucketBlock {
    BucketBlock *next;
    const BucketLayout *layout;
    uint32_t capacity;
    size_t long_bytes; /* about how many its long texts have */
    char *end;         /* of its records, once it is closed */
    char records[];
};

typedef struct {
    char *next, *end;
} Room;

struct BucketChains {
    Room rooms[BUCKET_COUNT]; /* in each last block */
    BucketBlock *first[BUCKET_COUNT], *last[BUCKET_COUNT];
};

void bucket_store_empty(BucketStore *store)
{
    arena_free(&store->arena);
    store->chains = NULL;
    store->layout = NULL;
}

/* Adding. */

/* The narrowest field that holds `vector` and all that `old` (if there is one) does. */
static Field widen_field(const Field *old, const Vector *vector)
{
    Field field = {.lane = vector_is_text(vector) ? LANE_TEXT : vector->lane,
                   .nullable = vector->nulls || (old && old->nullable),
                   .stable = vector_is_text(vector) && vector->stable && (!old || old->stable)};
    if (lane_is_integer(field.lane)) {
        field.min = old ? MIN(old->min, vector->min) : vector->min;
        field.max = old ? MAX(old->max, vector->max) : vector->max;
        field.lane = lane_for_range(field.min, field.max);
    }
    field.size = lane_is_integer(field.lane) && field.min == field.max ? 0 : (uint32_t)lane_size(field.lane);
    return field;
}

/* Widens the layout's bounds to cover the batch, as far as that moves no field. */
static bool stretch_layout(BucketLayout *layout, const Batch *batch)
{
    for (size_t c = 0; c < batch->column_count; c++) {
        Field *old = &layout->fields[c], field = widen_field(old, &batch->columns[c]);
        if (field.lane != old->lane || field.size != old->size || field.nullable != old->nullable)
            return false;
        field.offset = old->offset;
        *old = field;
    }
    return true;
}

static void close_block(BucketChains *chains, size_t bucket)
{
    if (chains->rooms[bucket].next)
        chains->last[bucket]->end = chains->rooms[bucket].next;
    chains->rooms[bucket] = (Room){0};
}

void bucket_store_close(BucketStore *store)
{
    for (size_t bucket = 0; store->chains && bucket < BUCKET_COUNT; bucket++)
        close_block(store->chains, bucket);
}

static void change_layout(BucketStore *store, const Batch *batch)
{
    BucketLayout *layout = arena_zeroed(&store->arena, sizeof *layout + batch->column_count * sizeof(Field));
    layout->field_count = batch->column_count;
    for (size_t c = 0; c < batch->column_count; c++) {
        Field *field = &layout->fields[c];
        *field = widen_field(store->layout ? &store->layout->fields[c] : NULL, &batch->columns[c]);
        field->offset = (uint32_t)layout->size;
        layout->size += field->size + field->nullable;
    }
    layout->size = MAX(layout->size, 1); /* rows are counted by their bytes */
    bucket_store_close(store);
    store->layout = layout;
}

/* Blocks grow, so that a few rows take little memory and many rows few blocks. */
static void open_block(BucketStore *store, size_t bucket)
{
    BucketChains *chains = store->chains;
    BucketBlock *last = chains->last[bucket];
    uint32_t rows =
        last ? MIN(last->capacity + last->capacity / 2, (uint32_t)BLOCK_ROWS_MAX) : BLOCK_ROWS_MIN;
    size_t size = rows * store->layout->size;
    BucketBlock *block = arena_alloc(&store->arena, sizeof *block + size + COPY_STEP);
    *block = (BucketBlock){.layout = store->layout, .capacity = rows};
    close_block(chains, bucket);
    *(last ? &last->next : &chains->first[bucket]) = block;
    chains->last[bucket] = block;
    chains->rooms[bucket] = (Room){block->records, block->records + size};
}

static ALWAYS_INLINE void place_in_steps(size_t steps, BucketStore *store, const char *records,
                                         const uint64_t *hashes, uint32_t rows)
{
    size_t size = store->layout->size;
    Room *rooms = store->chains->rooms;
    for (size_t row = 0; row < rows; row++, records += size) {
        Room *room = &rooms[hashes[row] % BUCKET_COUNT]; /* other bits choose shards and table slots */
        if (UNLIKELY(room->next == room->end))
            open_block(store, hashes[row] % BUCKET_COUNT);
        char *place = room->next;
        room->next = place + size;
        for (size_t step = 0; step < steps; step++)
            memcpy(place + step * COPY_STEP, records + step * COPY_STEP, COPY_STEP);
        __builtin_prefetch(place + size + CACHE_LINE, 1);
    }
}

static void place_records(BucketStore *store, const char *records, const uint64_t *hashes, uint32_t rows)
{
    size_t steps = round_up(store->layout->size, COPY_STEP) / COPY_STEP;
    if (steps == 1)
        place_in_steps(1, store, records, hashes, rows);
    else if (steps == 2)
        place_in_steps(2, store, records, hashes, rows);
    else
        place_in_steps(steps, store, records, hashes, rows);
}

static ALWAYS_INLINE void store_sized(size_t size, const char *values, uint32_t rows, char *fields,
                                      size_t stride)
{
#pragma GCC unroll 4
    for (size_t row = 0; row < rows; row++)
        memcpy(fields + row * stride, values + row * size, size);
}

static void store_field(size_t size, const void *values, uint32_t rows, char *fields, size_t stride)
{
    if (size == stride)
        memcpy(fields, values, rows * size);
    else if (size == 1)
        store_sized(1, values, rows, fields, stride);
    else if (size == 2)
        store_sized(2, values, rows, fields, stride);
    else if (size == 4)
        store_sized(4, values, rows, fields, stride);
    else if (size == 8)
        store_sized(8, values, rows, fields, stride);
    else if (size == 16)
        store_sized(16, values, rows, fields, stride);
}

static Status store_column(BucketStore *store, const Field *field, Vector vector, uint32_t rows,
                           char *records, Arena *scratch, Error *err)
{
    vector = field->lane == LANE_TEXT ? vector_flatten(&vector, rows, scratch)
                                      : vector_in_lane(&vector, field->lane, rows, scratch);
    if (field->lane == LANE_TEXT && !vector.stable) {
        Text *texts = arena_copy(scratch, vector.values, rows * sizeof *texts);
        TRY(texts_keep(texts, rows, &store->arena, err));
        vector.values = texts;
    }
    size_t stride = store->layout->size;
    store_field(field->size, vector.values, rows, records + field->offset, stride);
    if (field->nullable)
        store_field(1, vector.nulls ? vector.nulls : arena_zeroed(scratch, rows), rows,
                    records + field->offset + field->size, stride);
    return OK;
}

/* Once the rows are placed. */
static void weigh_long_texts(BucketChains *chains, const Text *texts, const uint64_t *hashes, uint32_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        size_t bucket = hashes[row] % BUCKET_COUNT;
        if (UNLIKELY(texts[row].length >= LONG_TEXT_BYTES) &&
            (chains->last[bucket]->long_bytes += texts[row].length) >= BATCH_LONG_BYTES)
            close_block(chains, bucket);
    }
}

Status bucket_store_add(BucketStore *store, const Batch *batch, const uint64_t *hashes, Arena *scratch,
                        Error *err)
{
    if (!store->chains)
        store->chains = arena_new(&store->arena, BucketChains);
    if (!store->layout || !stretch_layout(store->layout, batch))
        change_layout(store, batch);
    /* Records are put together side by side, so that each bucket's line is touched only once. */
    char *records = arena_alloc(scratch, batch->rows * store->layout->size);
    for (size_t c = 0; c < batch->column_count; c++) {
        ArenaMark mark = arena_mark(scratch);
        TRY(store_column(store, &store->layout->fields[c], batch->columns[c], batch->rows, records, scratch,
                         err));
        arena_rewind(scratch, mark);
    }
    place_records(store, records, hashes, batch->rows);
    for (const Vector *column = batch->columns; column < batch->columns + batch->column_count; column++)
        if (column->lane == LANE_TEXT && !column->stable)
            weigh_long_texts(store->chains, column->values, hashes, batch->rows);
    return budget_check(store->arena.budget, err);
}

/* Reading. */

static uint32_t block_rows(const BucketBlock *block)
{
    return (uint32_t)((size_t)(block->end - block->records) / block->layout->size);
}

static ALWAYS_INLINE void load_sized(size_t size, const BucketBlock *block, size_t offset, char *out)
{
    size_t stride = block->layout->size;
#pragma GCC unroll 4
    for (const char *record = block->records, *end = block->end; record < end; record += stride, out += size)
        memcpy(out, record + offset, size);
}

static void load_field(size_t size, const BucketBlock *block, size_t offset, void *out)
{
    if (size == 1)
        load_sized(1, block, offset, out);
    else if (size == 2)
        load_sized(2, block, offset, out);
    else if (size == 4)
        load_sized(4, block, offset, out);
    else if (size == 8)
        load_sized(8, block, offset, out);
    else if (size == 16)
        load_sized(16, block, offset, out);
}

static Vector blank_column(const Field *field, Arena *arena)
{
    if (field->size == 0) {
        Vector same =
            vector_constant(type_of(TYPE_LARGEINT), (Value){.integer = field->min}, BATCH_ROWS, arena);
        same.nulls = field->nullable ? arena_alloc(arena, BATCH_ROWS) : NULL;
        same.constant = !field->nullable;
        return same;
    }
    return (Vector){.values = arena_alloc(arena, (size_t)BATCH_ROWS * field->size),
                    .nulls = field->nullable ? arena_alloc(arena, BATCH_ROWS) : NULL,
                    .lane = field->lane,
                    .stable = field->stable,
                    .min = field->min,
                    .max = field->max};
}

/* Far enough for the processor's own prefetcher to take over. */
static ALWAYS_INLINE void prefetch_block(const BucketBlock *block)
{
    for (size_t line = 0; block && line < PREFETCH_LINES; line++)
        __builtin_prefetch((const char *)block + line * CACHE_LINE);
}

static void load_block(const BucketBlock *block, Batch *batch)
{
    for (size_t c = 0; c < batch->column_count; c++) {
        const Field *field = &block->layout->fields[c];
        Vector room = vector_slice(&batch->columns[c], batch->rows);
        load_field(field->size, block, field->offset, (void *)room.values);
        if (field->nullable)
            load_field(1, block, field->offset + field->size, (void *)room.nulls);
    }
    batch->rows += block_rows(block);
}

/* The block that the cursor is at, or the first of the store's next bucket that has one, or NULL. */
static const BucketBlock *peek_block(const BucketStore *store, BucketCursor *cursor)
{
    while (!cursor->block && store->chains && cursor->bucket < cursor->end)
        cursor->block = store->chains->first[cursor->bucket++];
    return cursor->block;
}

/* As many of the next blocks as have one layout and fit a batch. */
Batch bucket_store_read(const BucketStore *store, BucketCursor *cursor, Arena *arena)
{
    const BucketBlock *block = peek_block(store, cursor);
    if (!block)
        return (Batch){0};
    const BucketLayout *layout = block->layout;
    Vector *columns = arena_alloc(arena, layout->field_count * sizeof *columns);
    for (size_t c = 0; c < layout->field_count; c++)
        columns[c] = blank_column(&layout->fields[c], arena);
    Batch batch = {columns, layout->field_count, 0};
    for (size_t long_bytes = 0; block && block->layout == layout &&
                                batch.rows + block_rows(block) <= BATCH_ROWS && long_bytes < BATCH_LONG_BYTES;
         block = peek_block(store, cursor)) {
        prefetch_block(block->next);
        load_block(block, &batch);
        long_bytes += block->long_bytes;
        cursor->block = block->next;
    }
    return batch;
}
