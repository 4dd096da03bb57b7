/* Rows are written in blocks that fit the cache. A block's numbers and dates are first encoded column by
 * column, into cells of one size; a row is then put together from its cells and texts by copies of a
 * fixed width, each of which overwrites the excess of the one before. */
#include "proto/mysql/rows.h"
#include "sql/types/calendar.h"
#include "sql/types/convert.h"

enum { BLOCK_ROWS = 64, COPY_BYTES = 32, BITMAP_OFFSET = 2 };

typedef struct {
    char bytes[1 + VALUE_TEXT_MAX];
    uint8_t length;
} Cell;

static void encode_text(Type type, Value value, Cell *cell)
{
    size_t length = value_format(type, value, cell->bytes + 1);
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
        encode_text(type, value, cell);
    }
}

static inline void encode(RowFormat format, Type type, Value value, Cell *cell)
{
    if (format == ROWS_TEXT)
        encode_text(type, value, cell);
    else
        encode_binary(type, value, cell);
}

static void encode_column(RowFormat format, Type type, const Vector *vector, size_t from, size_t count,
                          Cell *cells)
{
    for (size_t i = 0, row = from; i < count; i++, row++) {
        if (vector_is_null(vector, row))
            continue;
        if (vector->lane == LANE_F64)
            encode(format, type, (Value){.real = ((const double *)vector->values)[row]}, &cells[i]);
        else
            encode(format, type, (Value){.integer = lane_get(vector->lane, vector->values, row)}, &cells[i]);
    }
}

static inline void put_cell(Buffer *out, const Cell *cell)
{
    char *at = buffer_reserve(out, sizeof cell->bytes);
    memcpy(at, cell->bytes, COPY_BYTES);
    if (UNLIKELY(cell->length > COPY_BYTES))
        memcpy(at, cell->bytes, cell->length);
    out->length += cell->length;
}

static inline void put_text(Buffer *out, const Text *text)
{
    size_t length = text->length;
    if (UNLIKELY(length >= LENGTH_NULL)) {
        put_counted(out, text_str(text));
        return;
    }
    char *at = buffer_reserve(out, 1 + length + TEXT_INLINE);
    at[0] = (char)length;
    if (length <= TEXT_INLINE)
        memcpy(at + 1, text->bytes, TEXT_INLINE);
    else
        memcpy(at + 1, text->pointer, length);
    out->length += 1 + length;
}

/* A binary row starts with a zero byte and a bitmap of its NULLs. */
static inline size_t row_begin(RowFormat format, size_t column_count, Buffer *out)
{
    size_t begin = packet_begin(out);
    if (format == ROWS_BINARY) {
        size_t size = 1 + (column_count + BITMAP_OFFSET + 7) / 8;
        memset(buffer_reserve(out, size), 0, size);
        out->length += size;
    }
    return begin;
}

static inline void put_null(RowFormat format, size_t begin, size_t column, Buffer *out)
{
    size_t bit = column + BITMAP_OFFSET;
    if (format == ROWS_TEXT)
        put_integer(out, LENGTH_NULL, 1);
    else
        ((uint8_t *)out->data)[begin + 1 + bit / 8] |= (uint8_t)(1 << bit % 8);
}

/* The cell of column c is cells[c * stride]. */
static void write_row(RowFormat format, const Batch *batch, size_t row, const Cell *cells, size_t stride,
                      Buffer *out)
{
    size_t begin = row_begin(format, batch->column_count, out);
    for (size_t column = 0; column < batch->column_count; column++) {
        const Vector *vector = &batch->columns[column];
        if (vector_is_null(vector, row))
            put_null(format, begin, column, out);
        else if (vector_is_text(vector))
            put_text(out, vector_text(vector, row));
        else
            put_cell(out, &cells[column * stride]);
    }
    packet_end(out, begin);
}

void mysql_write_rows(RowFormat format, Columns columns, const Batch *batch, Arena *scratch, Buffer *out)
{
    ArenaMark mark = arena_mark(scratch);
    size_t block = MIN(batch->rows, BLOCK_ROWS);
    Cell *cells = arena_alloc(scratch, batch->column_count * block * sizeof(Cell));
    for (size_t from = 0; from < batch->rows; from += block) {
        size_t count = MIN(block, batch->rows - from);
        for (size_t column = 0; column < batch->column_count; column++)
            if (!vector_is_text(&batch->columns[column]))
                encode_column(format, columns.items[column].type, &batch->columns[column], from, count,
                              &cells[column * block]);
        for (size_t i = 0; i < count; i++)
            write_row(format, batch, from + i, &cells[i], block, out);
    }
    arena_rewind(scratch, mark);
}

void mysql_write_row(RowFormat format, ResultColumns columns, const Value *values, Buffer *out)
{
    size_t begin = row_begin(format, columns.count, out);
    for (size_t column = 0; column < columns.count; column++) {
        Type type = columns.items[column].type;
        Cell cell;
        if (values[column].null) {
            put_null(format, begin, column, out);
        } else if (type_is_text(type)) {
            put_counted(out, values[column].text);
        } else {
            encode(format, type, values[column], &cell);
            buffer_append(out, cell.bytes, cell.length);
        }
    }
    packet_end(out, begin);
}
