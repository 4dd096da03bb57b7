#include "storage/segment/writer.h"
#include "sql/base/file.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Few, large and aligned writes let the page cache use large folios. */
#define WRITE_BYTES (2 * MIB)

struct SegmentWriter {
    Arena arena;
    const char *path;
    int fd; /* -1 until there is something to write */
    bool finished, never_syncs;
    uint32_t rows, column_count;
    ColumnHeader *columns;
    Buffer *chunk_headers; /* for each column */

    pthread_mutex_t lock; /* guards the rest */
    XXH3_state_t *checksum;
    uint64_t written;
    Buffer pending;
};

Status writer_create(const char *path, uint32_t rows, uint32_t column_count, SegmentWriter **out, Error *err)
{
    SegmentWriter *writer = heap_new(sizeof *writer);
    *writer =
        (SegmentWriter){.fd = -1, .rows = rows, .column_count = column_count, .checksum = XXH3_createState()};
    writer->path = str_copy(&writer->arena, str_of(path)).data;
    writer->columns = arena_array(&writer->arena, ColumnHeader, column_count);
    writer->chunk_headers = arena_array(&writer->arena, Buffer, column_count);
    pthread_mutex_init(&writer->lock, NULL);
    if (XXH3_64bits_reset(writer->checksum) != XXH_OK) {
        writer_free(writer);
        return fail(err, ERR_MEMORY, "out of memory while creating %s", path);
    }
    *out = writer;
    return OK;
}

void writer_free(SegmentWriter *writer)
{
    if (!writer)
        return;
    if (writer->fd >= 0)
        close(writer->fd);
    if (writer->fd >= 0 && !writer->finished)
        unlink(writer->path);
    for (size_t i = 0; i < writer->column_count; i++)
        buffer_free(&writer->chunk_headers[i]);
    buffer_free(&writer->pending);
    XXH3_freeState(writer->checksum);
    pthread_mutex_destroy(&writer->lock);
    arena_free(&writer->arena);
    free(writer);
}

void writer_never_sync(SegmentWriter *writer)
{
    writer->never_syncs = true;
}

uint32_t writer_rows(const SegmentWriter *writer)
{
    return writer->rows;
}

static Status flush(SegmentWriter *writer, Error *err)
{
    Str bytes = buffer_str(&writer->pending);
    if (writer->fd < 0)
        writer->fd = open(writer->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (writer->fd < 0)
        return fail_errno(err, "cannot create %s", writer->path);
    TRY(file_write_all(writer->fd, bytes, writer->path, err));
    XXH3_64bits_update(writer->checksum, bytes.data, bytes.length);
    /* Only a head start for fsync, which reports any failure. */
    if (!writer->never_syncs)
        (void)sync_file_range(writer->fd, (off_t)writer->written, (off_t)bytes.length, SYNC_FILE_RANGE_WRITE);
    writer->written += bytes.length;
    writer->pending.length = 0;
    return OK;
}

static Status append(SegmentWriter *writer, Str bytes, Error *err)
{
    while (writer->pending.length + bytes.length >= WRITE_BYTES) {
        size_t room = WRITE_BYTES - writer->pending.length;
        buffer_append(&writer->pending, bytes.data, room);
        bytes = str_slice(bytes, room, bytes.length);
        TRY(flush(writer, err));
    }
    buffer_append_str(&writer->pending, bytes);
    return OK;
}

static Status append_chunks(SegmentWriter *writer, uint32_t position, NewChunk *chunks, size_t count,
                            Error *err)
{
    static const char zeros[STRIPE_BYTES];
    for (NewChunk *chunk = chunks; chunk < chunks + count; chunk++) {
        chunk->header.offset = writer->written + writer->pending.length;
        buffer_append(&writer->chunk_headers[position], &chunk->header, sizeof chunk->header);
        TRY(append(writer, chunk->data, err));
        TRY(append(writer, (Str){zeros, -chunk->data.length % STRIPE_BYTES}, err));
    }
    return OK;
}

Status writer_add_chunks(SegmentWriter *writer, uint32_t position, NewChunk *chunks, size_t count, Error *err)
{
    for (NewChunk *chunk = chunks; chunk < chunks + count; chunk++) {
        chunk->header.size = (uint32_t)chunk->data.length;
        chunk->header.checksum = hash_bytes(chunk->data.data, chunk->data.length);
    }
    pthread_mutex_lock(&writer->lock);
    Status status = append_chunks(writer, position, chunks, count, err);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

void writer_set_column(SegmentWriter *writer, uint32_t position, ColumnHeader header)
{
    writer->columns[position] = header;
}

static void append_footer(SegmentWriter *writer)
{
    Buffer *out = &writer->pending;
    size_t start = out->length;
    for (size_t i = 0; i < writer->column_count; i++)
        buffer_append_str(out, buffer_str(&writer->chunk_headers[i]));
    Trailer trailer = {.rows = writer->rows,
                       .column_count = writer->column_count,
                       .chunk_count = (uint32_t)((out->length - start) / sizeof(ChunkHeader)),
                       .version = SEGMENT_VERSION,
                       .magic = SEGMENT_MAGIC};
    buffer_append(out, writer->columns, writer->column_count * sizeof(ColumnHeader));
    buffer_append(out, &trailer, offsetof(Trailer, checksum));
    trailer.checksum = hash_bytes(out->data + start, out->length - start);
    out->length -= offsetof(Trailer, checksum);
    buffer_append(out, &trailer, sizeof trailer);
}

bool writer_will_sync(const SegmentWriter *writer)
{
    return !writer->never_syncs && writer->written + writer->pending.length > SMALL_FILE_BYTES;
}

Status writer_finish(SegmentWriter *writer, uint64_t *size, uint64_t *checksum, Str *unwritten, Error *err)
{
    append_footer(writer);
    *size = writer->written + writer->pending.length;
    *unwritten = *size <= SMALL_FILE_BYTES ? buffer_str(&writer->pending) : (Str){0};
    if (unwritten->data) {
        *checksum = hash_bytes(unwritten->data, unwritten->length);
        return OK;
    }
    TRY(flush(writer, err));
    if (!writer->never_syncs && fdatasync(writer->fd) != 0)
        return fail_errno(err, "cannot sync %s", writer->path);
    writer->finished = true;
    *checksum = XXH3_64bits_digest(writer->checksum);
    return OK;
}
