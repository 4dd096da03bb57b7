#include "storage/store/incoming.h"
#include "sql/base/courtesy.h"
#include "sql/base/file.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Direct writes must be whole pages, from memory that starts on one. */
#define DIRECT_BYTES MIB
#define PIECE_BYTES (256 * KIB)
enum { DIRECT_ALIGNMENT = 4096 };

struct Incoming {
    XXH3_state_t checksum;
    Arena arena;
    FileStore *store;
    FileRef file;
    const char *path;
    int fd;
    uint64_t size;
    char *pages; /* for direct writes, or NULL */
    size_t gathered;
};

Status incoming_open(FileStore *store, FileRef file, bool uncached, Incoming **out, Error *err)
{
    Arena arena = {0};
    Incoming *incoming = *out = arena_lines(&arena, sizeof *incoming);
    incoming->arena = arena;
    incoming->store = store;
    incoming->file = file;
    XXH3_64bits_reset(&incoming->checksum);
    incoming->path = file_store_incoming_path(store, file.id, &incoming->arena);
    incoming->fd = open(incoming->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (incoming->fd < 0)
        return fail_errno(err, "cannot create %s", incoming->path);
    if (uncached && file.bytes > DIRECT_BYTES && fcntl(incoming->fd, F_SETFL, O_DIRECT) == 0) {
        char *room = arena_alloc(&incoming->arena, DIRECT_BYTES + DIRECT_ALIGNMENT);
        incoming->pages = room + -(uintptr_t)room % DIRECT_ALIGNMENT;
    }
    return OK;
}

static Status write_gathered(Incoming *incoming, Error *err)
{
    Str gathered = {incoming->pages, incoming->gathered};
    incoming->gathered = 0;
    return file_write_all(incoming->fd, gathered, incoming->path, err);
}

static Status write_piece(Incoming *incoming, Str data, Error *err)
{
    XXH3_64bits_update(&incoming->checksum, data.data, data.length);
    incoming->size += data.length;
    if (!incoming->pages)
        return file_write_all(incoming->fd, data, incoming->path, err);
    while (data.length > 0) {
        size_t size = MIN(data.length, DIRECT_BYTES - incoming->gathered);
        memcpy(incoming->pages + incoming->gathered, data.data, size);
        data = str_slice(data, size, data.length);
        if ((incoming->gathered += size) == DIRECT_BYTES)
            TRY(write_gathered(incoming, err));
    }
    return OK;
}

/* A copy may be another group's work, so this group's queries go first between its pieces. */
Status incoming_write(Incoming *incoming, Str data, Error *err)
{
    for (; data.length > PIECE_BYTES; data = str_slice(data, PIECE_BYTES, data.length)) {
        TRY(write_piece(incoming, str_slice(data, 0, PIECE_BYTES), err));
        courtesy_give_way();
    }
    return write_piece(incoming, data, err);
}

Status incoming_finish(Incoming *incoming, Error *err)
{
    FileRef file = incoming->file;
    const char *path = incoming->path;
    if (incoming->size != file.bytes)
        return fail(err, ERR_CORRUPT, "%s has %" PRIu64 " bytes, not %" PRIu64, path, incoming->size,
                    file.bytes);
    if (XXH3_64bits_digest(&incoming->checksum) != file.checksum)
        return fail(err, ERR_CORRUPT, "%s has a bad checksum", path);
    if (incoming->pages && fcntl(incoming->fd, F_SETFL, 0) != 0)
        return fail_errno(err, "cannot write %s", path);
    TRY(write_gathered(incoming, err));
    if (fsync(incoming->fd) != 0)
        return fail_errno(err, "cannot sync %s", path);
    if (rename(path, file_store_path(incoming->store, file.id, &incoming->arena)) != 0)
        return fail_errno(err, "cannot rename %s", path);
    return file_store_add(incoming->store, file, (Str){0}, false, err);
}

void incoming_free(Incoming *incoming)
{
    if (!incoming)
        return;
    if (incoming->fd >= 0)
        close(incoming->fd);
    unlink(incoming->path);
    Arena arena = incoming->arena;
    arena_free(&arena);
}
