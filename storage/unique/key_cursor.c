#include "storage/unique/key_cursor.h"

Status key_cursor_open(KeyCursor *cursor, Segment *segment, KeyColumns key, Budget *budget, Error *err)
{
    *cursor = (KeyCursor){.key = key,
                          .rows = (uint32_t)segment_rows(segment),
                          .pins.arena = &cursor->arena,
                          .arena = arena_make(budget),
                          .block_arena = arena_make(budget)};
    size_t count = key.count + key.sequenced;
    cursor->keys = arena_array(&cursor->arena, Vector, count);
    cursor->readers = arena_array(&cursor->arena, ColumnReader, count);
    for (size_t i = 0; i < count; i++) {
        ColumnReader *reader = &cursor->readers[i];
        reader->pins = &cursor->pins;
        TRY(reader_open(reader, segment, &key.columns[i], &cursor->arena, err));
    }
    return OK;
}

void key_cursor_close(KeyCursor *cursor)
{
    dictionary_release_all(&cursor->pins);
    arena_free(&cursor->block_arena);
    arena_free(&cursor->arena);
    *cursor = (KeyCursor){0};
}

static ALWAYS_INLINE int compare_values(const Vector *a, size_t a_row, const Vector *b, size_t b_row)
{
    bool a_null = vector_is_null(a, a_row), b_null = vector_is_null(b, b_row);
    if (a_null || b_null)
        return b_null - a_null;
    if (a->lane == LANE_TEXT)
        return text_compare((const Text *)a->values + a_row, (const Text *)b->values + b_row);
    i128 left = lane_get(a->lane, a->values, a_row), right = lane_get(b->lane, b->values, b_row);
    return (left > right) - (left < right);
}

/* Row `at` of `keys`, with the key that `other` is on. */
static int compare_with(const Vector *keys, size_t at, const KeyCursor *other)
{
    int order = 0;
    for (size_t i = 0; i < other->key.count && order == 0; i++)
        order = compare_values(&keys[i], at, &other->keys[i], other->row % BLOCK_ROWS);
    return order;
}

int key_cursor_compare(const KeyCursor *a, const KeyCursor *b)
{
    return compare_with(a->keys, a->row % BLOCK_ROWS, b);
}

int key_cursor_compare_sequence(const KeyCursor *a, const KeyCursor *b)
{
    size_t at = a->key.count;
    return a->key.sequenced
               ? compare_values(&a->keys[at], a->row % BLOCK_ROWS, &b->keys[at], b->row % BLOCK_ROWS)
               : 0;
}

/* Replaces the cursor's `keys`. */
static Status read_keys(KeyCursor *cursor, RowSet set, Error *err)
{
    arena_reset(&cursor->block_arena);
    for (size_t i = 0; i < cursor->key.count + cursor->key.sequenced; i++) {
        TRY(reader_read(&cursor->readers[i], &set, 1, &cursor->block_arena, &cursor->keys[i], err));
        cursor->keys[i] = vector_flatten(&cursor->keys[i], set.count, &cursor->block_arena);
    }
    return OK;
}

static Status enter_block(KeyCursor *cursor, uint32_t block, Error *err)
{
    if (block == blocks_for(cursor->rows)) {
        cursor->row = cursor->rows;
        return OK;
    }
    RowSet set = {.block = block, .count = block_size(cursor->rows, block)};
    cursor->row = block * BLOCK_ROWS;
    cursor->block_end = cursor->row + set.count;
    return read_keys(cursor, set, err);
}

Status key_cursor_next(KeyCursor *cursor, Error *err)
{
    return ++cursor->row < cursor->block_end ? OK : enter_block(cursor, blocks_for(cursor->block_end), err);
}

Status key_cursor_skip_to(KeyCursor *cursor, uint32_t row, Error *err)
{
    if (row >= cursor->block_end && row < cursor->rows)
        TRY(enter_block(cursor, row / BLOCK_ROWS, err));
    cursor->row = row;
    return OK;
}

static bool has_plain_zones(const ColumnReader *leading)
{
    return reader_stores_values(leading) && leading->column->header->null_count == 0;
}

KeySpan key_span_of(const ColumnReader *leading)
{
    const ColumnHeader *header = leading->column->header;
    return has_plain_zones(leading) ? (KeySpan){header->min, header->max} : (KeySpan){I128_MIN, I128_MAX};
}

void key_span_groups(const ColumnReader *leading, KeySpan sought, uint32_t *first, uint32_t *end)
{
    const ChunkHeader *chunks = leading->column->chunks;
    *first = 0;
    *end = groups_for((uint32_t)segment_rows(leading->column->segment));
    if (!has_plain_zones(leading))
        return;
    while (*first < *end && chunks[*first].max < sought.min)
        ++*first;
    while (*end - *first > 1 && chunks[*end - 2].max > sought.max)
        --*end;
}

/* Whether a whole block is below the key of `other`: by its group's zone or its own if they tell, or else by
 * its last row. */
static Status is_block_below(KeyCursor *cursor, uint32_t block, const KeyCursor *other, bool *below,
                             Error *err)
{
    const ColumnReader *leading = &cursor->readers[0];
    const ChunkHeader *group = &leading->column->chunks[block / GROUP_BLOCKS];
    Value sought = vector_value(&other->keys[0], other->row % BLOCK_ROWS);
    if (has_plain_zones(leading) && !sought.null &&
        (sought.integer < group->min || sought.integer > group->max)) {
        *below = group->max < sought.integer;
        return OK;
    }
    const BlockHeader *zone;
    TRY(column_block(leading->column, block, &zone, err));
    if (reader_stores_values(leading) && zone->null_count == 0 && !sought.null &&
        zone->max != sought.integer) {
        *below = zone->max < sought.integer;
        return OK;
    }
    TRY(read_keys(cursor, (RowSet){block, 1, &(uint16_t){zone->rows - 1}}, err));
    *below = compare_with(cursor->keys, 0, other) < 0;
    return OK;
}

static Status seek_block(KeyCursor *cursor, const KeyCursor *other, Error *err)
{
    uint32_t low = blocks_for(cursor->block_end), high = blocks_for(cursor->rows);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        bool below;
        TRY(is_block_below(cursor, middle, other, &below, err));
        if (below)
            low = middle + 1;
        else
            high = middle;
    }
    return enter_block(cursor, low, err);
}

/* Gallops, so that a short move takes few comparisons. Stops at the block's end if all of it is below. */
static void seek_in_block(KeyCursor *cursor, const KeyCursor *other)
{
    uint32_t low = cursor->row, high = low;
    for (uint32_t stride = 1;
         high < cursor->block_end && compare_with(cursor->keys, high % BLOCK_ROWS, other) < 0; stride *= 2) {
        low = high + 1;
        high = MIN(high + stride, cursor->block_end);
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (compare_with(cursor->keys, middle % BLOCK_ROWS, other) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    cursor->row = low;
}

Status key_cursor_seek(KeyCursor *cursor, const KeyCursor *other, Error *err)
{
    seek_in_block(cursor, other);
    if (cursor->row < cursor->block_end)
        return OK;
    TRY(seek_block(cursor, other, err));
    seek_in_block(cursor, other);
    return OK;
}
