#include "sql/exec/spill.h"
#include "sql/base/file.h"
#include "sql/exec/stage.h"
#include "sql/vector/batch_codec.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const FILE_NAME = "a spill file";

/* Only ever appended to; space comes back by punching holes. */
struct SpillFile {
    pthread_mutex_t lock;
    int fd;
    uint64_t size;
};

typedef struct {
    uint64_t offset, size;
} Extent;

struct Spill {
    OperatorRecord *owner;
    pthread_mutex_t lock;
    Arena arena;
    LIST(Extent) extents; /* one per batch */
    uint64_t rows;
    atomic_size_t next_read;
};

Spill *spill_new(Operator *op)
{
    Spill *spill = heap_new(sizeof *spill);
    spill->owner = operator_record(op);
    spill->arena = arena_make(&op->budget);
    pthread_mutex_init(&spill->lock, NULL);
    return spill;
}

void spill_free(Spill *spill)
{
    if (!spill)
        return;
    const SpillFile *file = spill->owner->spill_file;
    Extent hole = {0};
    for (size_t i = 0; i < spill->extents.count; i++) {
        Extent extent = spill->extents.items[i];
        hole = hole.size ? (Extent){hole.offset, hole.size + extent.size} : extent;
        if (i + 1 == spill->extents.count || spill->extents.items[i + 1].offset != hole.offset + hole.size) {
            (void)fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)hole.offset,
                            (off_t)hole.size);
            hole.size = 0;
        }
    }
    pthread_mutex_destroy(&spill->lock);
    arena_free(&spill->arena);
    free(spill);
}

void spill_file_close(SpillFile *file)
{
    if (!file)
        return;
    close(file->fd);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

static Status open_file(OperatorRecord *owner, Error *err)
{
    const char *directory = owner->op.execution->options.spill_directory;
    if (!directory)
        return fail(err, ERR_MEMORY, "out of memory: the query does not fit, and cannot spill to disk here");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/spill-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot create a spill file in %s", directory);
    unlink(path);

    SpillFile *file = heap_new(sizeof *file), *absent = NULL;
    file->fd = fd;
    pthread_mutex_init(&file->lock, NULL);
    if (!atomic_compare_exchange_strong(&owner->spill_file, &absent, file))
        spill_file_close(file);
    return OK;
}

static Status write_extent(SpillFile *file, Str bytes, Extent *out, Error *err)
{
    pthread_mutex_lock(&file->lock);
    *out = (Extent){file->size, bytes.length};
    file->size += bytes.length;
    Status status = file_write_all(file->fd, bytes, FILE_NAME, err);
    pthread_mutex_unlock(&file->lock);
    return status;
}

Status spill_append(Spill *spill, const Batch *batch, Error *err)
{
    if (batch->rows == 0)
        return OK;
    if (!spill->owner->spill_file)
        TRY(open_file(spill->owner, err));
    Buffer bytes = {0};
    batch_write(batch, &bytes);
    Extent extent;
    Status status = write_extent(spill->owner->spill_file, buffer_str(&bytes), &extent, err);
    buffer_free(&bytes);
    TRY(status);

    pthread_mutex_lock(&spill->lock);
    LIST_PUSH(&spill->arena, &spill->extents, extent);
    spill->rows += batch->rows;
    pthread_mutex_unlock(&spill->lock);
    spill->owner->spilled_bytes += extent.size;
    return OK;
}

Status spill_read(Spill *spill, Arena *arena, Batch *out, Error *err)
{
    size_t next = spill->next_read++;
    *out = (Batch){0};
    if (next >= spill->extents.count)
        return OK;
    const SpillFile *file = spill->owner->spill_file;
    Extent extent = spill->extents.items[next];
    Bytes bytes;
    TRY(arena_bytes(arena, extent.size, &bytes, err));
    TRY(file_read_at(file->fd, extent.offset, bytes, FILE_NAME, err));
    return batch_read(&(Str){bytes.data, bytes.size}, arena, out, err);
}

void spill_rewind(Spill *spill)
{
    spill->next_read = 0;
}

uint64_t spill_rows(const Spill *spill)
{
    return spill->rows;
}
