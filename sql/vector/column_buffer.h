/* sql/vector/column_buffer.h: many batches of one column, kept as a single long vector. Joins, sorts,
 * windows and writers collect their input here. Integers stay in the narrowest lane that holds them
 * all; text is flat, and its bytes are copied unless they are stable.
 *
 * One thread appends. Once that is over, any number may read `vector`. */
#pragma once
#include "sql/vector/vector.h"

typedef struct {
    Vector vector; /* all rows; each append may move it. Read with vector_slice or vector_gather */
    size_t rows;
    Bytes values, nulls;
    Arena texts;
} ColumnBuffer;

void column_buffer_init(ColumnBuffer *buffer, Type type, Budget *budget);

/* `rows` may pass BATCH_ROWS, so one buffer's vector can be appended to another. Fails with ERR_MEMORY. */
MUST_USE Status column_buffer_append(ColumnBuffer *buffer, const Vector *vector, size_t rows, Error *err);

/* Makes room for `rows` in all. Pages that no row reaches are charged, but cost no time. */
MUST_USE Status column_buffer_reserve(ColumnBuffer *buffer, size_t rows, Error *err);

size_t column_buffer_bytes(const ColumnBuffer *buffer);

/* Both leave it empty, but the bytes of its texts stay until it is freed, for copies of its views. The first
 * also keeps its lane and its room. */
void column_buffer_drop_rows(ColumnBuffer *buffer);
void column_buffer_keep_only_texts(ColumnBuffer *buffer);

/* Leaves it empty and ready for use. */
void column_buffer_free(ColumnBuffer *buffer);
