/* storage/agent/files/upload.c: sends a file to a backend that is fetching it. */
#include "sql/base/file.h"
#include "storage/agent/node.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_BYTES (512 * KIB)

/* The receiver's loop turns to its queries between messages, and never within one. */
#define MESSAGE_BYTES (32 * KIB)

typedef struct {
    Node *node;
    Arena arena;
    const char *path;
    RpcStream stream;

    /* The errand's while it is away. */
    Errand errand;
    int fd;
    uint64_t offset, size;
    size_t allowed; /* by the credit */
    Buffer piece;
    Outcome outcome;
} Upload;

static Status read_piece(Upload *upload, Error *err)
{
    if (upload->fd < 0) {
        struct stat info;
        upload->fd = open(upload->path, O_RDONLY | O_CLOEXEC);
        if (upload->fd < 0 || fstat(upload->fd, &info) != 0)
            return fail_errno(err, "cannot open %s", upload->path);
        upload->size = (uint64_t)info.st_size;
    }
    size_t size = MIN(upload->size - upload->offset, upload->allowed);
    upload->piece.length = 0;
    Bytes into = {buffer_reserve(&upload->piece, size), size};
    TRY(file_read_at(upload->fd, upload->offset, into, upload->path, err));
    upload->piece.length = size;
    upload->offset += size;
    return OK;
}

static void read_errand(Errand *errand)
{
    Upload *upload = CONTAINER_OF(errand, Upload, errand);
    if (read_piece(upload, &upload->outcome.error) != OK)
        upload->offset = upload->size;
}

static void piece_read(Errand *errand);

static void proceed(Upload *upload)
{
    if (upload->errand.away)
        return;
    if (rpc_credit(&upload->stream)) {
        upload->allowed = MIN(round_up(rpc_credit(&upload->stream), MESSAGE_BYTES), PIECE_BYTES);
        errand_send(&upload->errand, upload->node->loop, upload->node->disk, read_errand, piece_read);
    } else if (!rpc_is_open(&upload->stream)) {
        upload->node->uploads--;
        if (upload->fd >= 0)
            close(upload->fd);
        buffer_free(&upload->piece);
        arena_free(&upload->arena);
        free(upload);
    }
}

static void piece_read(Errand *errand)
{
    Upload *upload = CONTAINER_OF(errand, Upload, errand);
    Str piece = buffer_str(&upload->piece);
    for (size_t at = 0; at < piece.length; at += MESSAGE_BYTES)
        rpc_send_data(&upload->stream, MESSAGE_DATA,
                      str_slice(piece, at, MIN(at + MESSAGE_BYTES, piece.length)));
    if (upload->offset == upload->size)
        message_finish(&upload->stream, &upload->outcome);
    proceed(upload);
}

static void on_credited(RpcStream *stream)
{
    proceed(CONTAINER_OF(stream, Upload, stream));
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    proceed(CONTAINER_OF(stream, Upload, stream));
}

static bool send_from_memory(Node *node, Channel *channel, const StreamEvents *events, uint64_t id)
{
    Segment *segment = file_store_in_memory(node->store, id);
    if (!segment)
        return false;
    RpcStream stream = {0};
    rpc_accept(&stream, channel, events);
    rpc_send_data(&stream, MESSAGE_DATA, segment_bytes(segment));
    message_finish(&stream, &(Outcome){0});
    segment_release(segment);
    return true;
}

Status upload_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {.credited = on_credited, .broken = on_broken};
    uint64_t id = 0;
    TRY(message_read(body, id_message, NULL, &id, err));
    if (send_from_memory(node, channel, &events, id))
        return OK;
    if (file_store_is_damaged(node->store, id))
        return fail(err, ERR_UNAVAILABLE, "the copy on backend %" PRIu64 " is corrupt too", node->id);
    Upload *upload = heap_new(sizeof *upload);
    *upload = (Upload){.node = node, .fd = -1};
    upload->path = file_store_path(node->store, id, &upload->arena);
    node->uploads++;
    rpc_accept(&upload->stream, channel, &events);
    proceed(upload);
    return OK;
}
