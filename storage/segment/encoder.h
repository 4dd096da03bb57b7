/* storage/segment/encoder.h: encodes one column of a segment, in turns of about a millisecond. One
 * thread at a time. */
#pragma once
#include "sql/plan/table.h"
#include "storage/segment/writer.h"

typedef struct ColumnEncoder ColumnEncoder;

/* What these point at must outlive the encoder. */
typedef struct {
    const TableColumn *column;
    uint32_t position;     /* among the segment's columns */
    Vector values;         /* every row. Text is flat, or has a sorted dictionary and is stored with it */
    const uint32_t *order; /* of the rows in the segment; absent if they are in order already */
    uint32_t omitted;      /* how many of the values `order` leaves out */
    bool leads_key;        /* so scans will search it, a row at a time */
} ColumnSource;

ColumnEncoder *encoder_new(SegmentWriter *writer, ColumnSource source, Budget *budget);
void encoder_free(ColumnEncoder *encoder); /* NULL is fine */

/* Fails with ERR_IO, ERR_MEMORY, or ERR_TOO_LONG for gigabytes of text within one row group. */
MUST_USE Status encoder_step(ColumnEncoder *encoder, bool *done, Error *err);
