#include "sql/vector/column_buffer.h"
#include "sql/kernels/vector_kernels.h"

static void start_empty(ColumnBuffer *buffer, Lane lane, Budget *budget)
{
    static const i128 nothing[MEMORY_PADDING / sizeof(i128)];
    *buffer = (ColumnBuffer){.vector = {.lane = lane_is_integer(lane) ? LANE_I8 : lane, .values = nothing},
                             .texts = arena_make(budget)};
}

void column_buffer_init(ColumnBuffer *buffer, Type type, Budget *budget)
{
    start_empty(buffer, lane_for_type(type), budget);
}

/* Makes room for `rows` more, in `lane`, and returns where they go. */
static Status reserve(ColumnBuffer *buffer, Lane lane, size_t rows, void **room, Error *err)
{
    Budget *budget = buffer->texts.budget;
    size_t size = lane_size(lane), used = buffer->rows * size;
    if (lane == buffer->vector.lane) {
        TRY(memory_grow(budget, &buffer->values, used, used + rows * size, err));
    } else {
        size_t capacity = MAX(buffer->values.size / lane_size(buffer->vector.lane), buffer->rows + rows);
        Bytes wider;
        TRY(memory_acquire(budget, capacity * size, &wider, err));
        vector_kernels()->convert[buffer->vector.lane](buffer->vector.values, lane, wider.data, buffer->rows);
        memory_release(budget, &buffer->values);
        buffer->values = wider;
        buffer->vector.lane = lane;
    }
    buffer->vector.values = buffer->values.data;
    *room = (char *)buffer->values.data + used;
    return OK;
}

static Status append_nulls(ColumnBuffer *buffer, const uint8_t *nulls, size_t rows, Error *err)
{
    bool had_nulls = buffer->vector.nulls;
    if (!had_nulls && !(nulls && memchr(nulls, 1, rows)))
        return OK;
    TRY(memory_grow(buffer->texts.budget, &buffer->nulls, buffer->rows, buffer->rows + rows, err));
    uint8_t *all = buffer->nulls.data;
    if (!had_nulls)
        memset(all, 0, buffer->rows);
    nulls ? memcpy(all + buffer->rows, nulls, rows) : memset(all + buffer->rows, 0, rows);
    buffer->vector.nulls = all;
    return OK;
}

/* Measures the bounds afresh: tight ones keep the lane narrow and show which keys are dense. */
static Status append_integers(ColumnBuffer *buffer, const Vector *vector, size_t rows, Error *err)
{
    i128 min, max;
    vector_kernels()->bounds[vector->lane](vector->values, rows, &min, &max);
    if (buffer->rows > 0) {
        min = MIN(min, buffer->vector.min);
        max = MAX(max, buffer->vector.max);
    }
    Lane lane = MAX(lane_for_range(min, max), buffer->vector.lane);
    void *room;
    TRY(reserve(buffer, lane, rows, &room, err));
    vector_kernels()->convert[vector->lane](vector->values, lane, room, rows);
    buffer->vector.min = min;
    buffer->vector.max = max;
    return OK;
}

static Status append_slots(ColumnBuffer *buffer, const Vector *vector, size_t rows, Error *err)
{
    Lane lane = buffer->vector.lane;
    void *room;
    TRY(reserve(buffer, lane, rows, &room, err));
    if (vector->dictionary)
        vector_kernels()->gather[moving_lane(lane)](vector->dictionary->entries, vector->values, vector->lane,
                                                    room, rows);
    else
        memcpy(room, vector->values, rows * lane_size(lane));
    return lane == LANE_TEXT && !vector->stable ? texts_keep(room, rows, &buffer->texts, err) : OK;
}

Status column_buffer_append(ColumnBuffer *buffer, const Vector *vector, size_t rows, Error *err)
{
    if (rows == 0)
        return OK;
    assert(vector_is_text(vector) == (buffer->vector.lane == LANE_TEXT));
    TRY(append_nulls(buffer, vector->nulls, rows, err));
    TRY((lane_is_integer(buffer->vector.lane) ? append_integers : append_slots)(buffer, vector, rows, err));
    buffer->vector.stable = (buffer->rows == 0 || buffer->vector.stable) && vector->stable;
    buffer->rows += rows;
    return OK;
}

Status column_buffer_reserve(ColumnBuffer *buffer, size_t rows, Error *err)
{
    void *room;
    return rows > buffer->rows ? reserve(buffer, buffer->vector.lane, rows - buffer->rows, &room, err) : OK;
}

size_t column_buffer_bytes(const ColumnBuffer *buffer)
{
    return buffer->values.size + buffer->nulls.size + buffer->texts.size;
}

void column_buffer_drop_rows(ColumnBuffer *buffer)
{
    memory_release(buffer->texts.budget, &buffer->nulls);
    buffer->vector.nulls = NULL;
    buffer->rows = 0;
}

void column_buffer_keep_only_texts(ColumnBuffer *buffer)
{
    Arena texts = buffer->texts;
    memory_release(texts.budget, &buffer->values);
    memory_release(texts.budget, &buffer->nulls);
    start_empty(buffer, buffer->vector.lane, texts.budget);
    buffer->texts = texts;
}

void column_buffer_free(ColumnBuffer *buffer)
{
    column_buffer_keep_only_texts(buffer);
    arena_free(&buffer->texts);
}
