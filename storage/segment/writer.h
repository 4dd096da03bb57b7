/* storage/segment/writer.h: a segment file being written. Its columns are encoded independently
 * (encoder.h), on any threads at once. Blocks on disk: not on a loop. Failures are ERR_IO. */
#pragma once
#include "storage/segment/format.h"

#define SMALL_FILE_BYTES (256 * KIB)

typedef struct SegmentWriter SegmentWriter;

/* The file must not exist. */
MUST_USE Status writer_create(const char *path, uint32_t rows, uint32_t column_count, SegmentWriter **out,
                              Error *err);

/* For a file that need not survive a crash, and may well be deleted before it reaches the disk. */
void writer_never_sync(SegmentWriter *writer);

/* Adds the footer and fsyncs, once every column is encoded. *checksum is hash_bytes of the whole file. One of
 * at most SMALL_FILE_BYTES is not written at all: *unwritten is its contents, until writer_free. */
MUST_USE Status writer_finish(SegmentWriter *writer, uint64_t *size, uint64_t *checksum, Str *unwritten,
                              Error *err);

bool writer_will_sync(const SegmentWriter *writer); /* as far as is known before the footer */

/* Deletes the file unless it was finished. NULL is fine. */
void writer_free(SegmentWriter *writer);

/* For encoders. */
uint32_t writer_rows(const SegmentWriter *writer);

typedef struct {
    ChunkHeader header; /* the writer fills in where it lies, its size and its checksum */
    Str data;
} NewChunk;

/* Adds a column's next chunks, side by side. */
MUST_USE Status writer_add_chunks(SegmentWriter *writer, uint32_t position, NewChunk *chunks, size_t count,
                                  Error *err);
void writer_set_column(SegmentWriter *writer, uint32_t position, ColumnHeader header);
