/* Rows are written in blocks that fit the cache. A block is first encoded column by column, into cells of one
 * size; a row is then put together by copies of a fixed width, each of which overwrites the excess of the one
 * before. Only a long text is copied from where it lies. */
#include "proto/mysql/rows.h"
#include "sql/types/calendar.h"
#include "sql/types/number_text.h"

enum { BLOCK_ROWS = 32, COPY_BYTES = 32, BITMAP_OFFSET = 2 };

typedef struct {
    char bytes[1 + VALUE_TEXT_MAX];
    uint8_t length;
    bool null;
    uint32_t rest_length; /* of what follows `bytes` */
    const char *rest;
} Cell;

/* For what has been written after the first byte. */
static inline void set_count(Cell *cell, size_t length)
{
    cell->bytes[0] = (char)length;
    cell->length = (uint8_t)(1 + length);
}

static void append(Cell *cell, uint64_t value, size_t bytes)
{
    memcpy(cell->bytes + cell->length, &value, sizeof value);
    cell->length += (uint8_t)bytes;
}

static void append_date(Cell *cell, int32_t days)
{
    Civil date = civil_from_days(days);
    append(cell, (uint64_t)date.year, 2);
    append(cell, (uint64_t)date.month, 1);
    append(cell, (uint64_t)date.day, 1);
}

static void append_clock(Cell *cell, int64_t micros)
{
    Clock clock = clock_from_micros(micros);
    append(cell, (uint64_t)clock.hour, 1);
    append(cell, (uint64_t)clock.minute, 1);
    append(cell, (uint64_t)clock.second, 1);
    if (clock.micro)
        append(cell, (uint64_t)clock.micro, 4);
}

static void encode_temporal(Type type, int64_t value, Cell *cell)
{
    cell->length = 1;
    if (type.id == TYPE_DATE) {
        append_date(cell, (int32_t)value);
    } else if (type.id == TYPE_DATETIME) {
        append_date(cell, datetime_days(value));
        append_clock(cell, datetime_time(value));
    } else {
        int64_t magnitude = value < 0 ? -value : value;
        append(cell, value < 0, 1);
        append(cell, (uint64_t)(magnitude / MICROS_PER_DAY), 4);
        append_clock(cell, magnitude % MICROS_PER_DAY);
    }
    cell->bytes[0] = (char)(cell->length - 1);
}

static void encode_binary(Type type, Value value, Cell *cell)
{
    static const uint8_t INTEGER_BYTES[TYPE_COUNT] = {
        [TYPE_BOOLEAN] = 1, [TYPE_TINYINT] = 1, [TYPE_SMALLINT] = 2, [TYPE_INT] = 4, [TYPE_BIGINT] = 8};
    if (INTEGER_BYTES[type.id]) {
        cell->length = 0;
        append(cell, (uint64_t)value.integer, INTEGER_BYTES[type.id]);
    } else if (type.id == TYPE_FLOAT) {
        cell->length = sizeof(float);
        memcpy(cell->bytes, &(float){(float)value.real}, sizeof(float));
    } else if (type.id == TYPE_DOUBLE) {
        cell->length = sizeof(double);
        memcpy(cell->bytes, &value.real, sizeof(double));
    } else if (type_is_temporal(type)) {
        encode_temporal(type, (int64_t)value.integer, cell);
    } else {
        set_count(cell, value_format(type, value, cell->bytes + 1));
    }
}

static inline void encode_text(const Text *text, Cell *cell)
{
    if (text->length <= TEXT_INLINE) {
        memcpy(cell->bytes + 1, text->bytes, TEXT_INLINE);
        set_count(cell, text->length);
        return;
    }
    cell->length = (uint8_t)encode_length(cell->bytes, text->length);
    cell->rest = text->pointer;
    cell->rest_length = text->length;
}

static ALWAYS_INLINE void encode(RowFormat format, Type type, const Vector *vector, size_t row, Cell *cell)
{
    char *text = cell->bytes + 1;
    cell->rest_length = 0;
    cell->null = vector_is_null(vector, row);
    if (cell->null) {
        cell->bytes[0] = (char)LENGTH_NULL;
        cell->length = format == ROWS_TEXT;
    } else if (type_is_text(type)) {
        encode_text(vector_text(vector, row), cell);
    } else if (format == ROWS_TEXT && type_is_number(type) && !type_is_real(type)) {
        set_count(cell,
                  (size_t)(put_scaled(text, lane_get(vector->lane, vector->values, row), type.scale) - text));
    } else {
        Value value = type_is_real(type) ? (Value){.real = ((const double *)vector->values)[row]}
                                         : (Value){.integer = lane_get(vector->lane, vector->values, row)};
        if (format == ROWS_TEXT)
            set_count(cell, value_format(type, value, text));
        else
            encode_binary(type, value, cell);
    }
}

/* Into every `stride`th cell. The vector is a copy, which no store to a cell can change. */
static void encode_column(RowFormat format, Type type, Vector vector, size_t from, size_t count, Cell *cells,
                          size_t stride)
{
    for (size_t i = 0; i < count; i++)
        encode(format, type, &vector, from + i, &cells[i * stride]);
}

/* A binary row starts with a zero byte and a bitmap of its NULLs. */
static char *put_null_bitmap(char *at, const Cell *cells, size_t count)
{
    size_t size = 1 + (count + BITMAP_OFFSET + 7) / 8;
    uint8_t *bitmap = (uint8_t *)memset(at, 0, size) + 1;
    for (size_t bit = BITMAP_OFFSET; bit < count + BITMAP_OFFSET; bit++)
        bitmap[bit / 8] |= (uint8_t)(cells[bit - BITMAP_OFFSET].null << bit % 8);
    return at + size;
}

static void write_row(RowFormat format, const Cell *cells, size_t count, Buffer *out)
{
    size_t room = count * sizeof(Cell), begin = packet_begin(out);
    char *at = buffer_reserve(out, room);
    if (format == ROWS_BINARY)
        at = put_null_bitmap(at, cells, count);
    for (const Cell *cell = cells; cell < cells + count; cell++) {
        size_t length = cell->length;
        memcpy(at, cell->bytes, COPY_BYTES);
        if (UNLIKELY(length > COPY_BYTES))
            memcpy(at, cell->bytes, length);
        at += length;
        if (cell->rest_length > 0) {
            out->length = (size_t)(at - out->data);
            at = mempcpy(buffer_reserve(out, cell->rest_length + room), cell->rest, cell->rest_length);
        }
    }
    out->length = (size_t)(at - out->data);
    packet_end(out, begin);
}

void mysql_write_rows(RowFormat format, Columns columns, const Batch *batch, Arena *scratch, Buffer *out)
{
    ArenaMark mark = arena_mark(scratch);
    size_t block = MIN(batch->rows, BLOCK_ROWS), width = batch->column_count;
    Cell *cells = arena_alloc(scratch, block * width * sizeof(Cell));
    for (size_t from = 0; from < batch->rows; from += block) {
        size_t count = MIN(block, batch->rows - from);
        for (size_t column = 0; column < width; column++)
            encode_column(format, columns.items[column].type, batch->columns[column], from, count,
                          &cells[column], width);
        for (size_t i = 0; i < count; i++)
            write_row(format, &cells[i * width], width, out);
    }
    arena_rewind(scratch, mark);
}

void mysql_write_row(RowFormat format, ResultColumns columns, const Value *values, Arena *scratch,
                     Buffer *out)
{
    ArenaMark mark = arena_mark(scratch);
    Cell *cells = arena_alloc(scratch, columns.count * sizeof(Cell));
    for (size_t column = 0; column < columns.count; column++) {
        Type type = columns.items[column].type;
        encode_column(format, type, vector_of_values(type, &values[column], 1, 1, scratch), 0, 1,
                      &cells[column], 1);
    }
    write_row(format, cells, columns.count, out);
    arena_rewind(scratch, mark);
}
