#include "fe/catalog/history.h"
#include "fe/catalog/store.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    AccountName author;
    ChangeFunction *apply;
    void *argument;
} SignedChange;

static Status change_signed(Edit *edit, void *argument, Error *err)
{
    const SignedChange *change = argument;
    edit->author = &change->author;
    return change->apply(edit, change->argument, err);
}

Status catalog_change_by(Catalog *catalog, AccountName author, ChangeFunction *change, void *argument,
                         Error *err)
{
    return catalog_change(catalog, change_signed, &(SignedChange){author, change, argument}, err);
}

Status catalog_history(const char *directory, Arena *arena, History *out, Error *err)
{
    Store *reader;
    TRY(store_open_reader(store_path(directory, arena), &reader, err));
    Status status = store_read_history(reader, arena, out, err);
    store_close(reader);
    return status;
}

static Status copy_into(int fd, const char *path, const char *original, Error *err)
{
    Store *reader;
    TRY(store_open_reader(original, &reader, err));
    Status status = store_copy(reader, path, err);
    store_close(reader);
    TRY(status);
    return fsync(fd) == 0 ? OK : fail_errno(err, "cannot sync %s", path);
}

Status catalog_back_up(const char *directory, Arena *arena, Str *path, Error *err)
{
    const char *folder = str_format(arena, "%s/backups", directory).data;
    TRY(directory_make(folder, err));
    *path = str_format(arena, "%s/catalog-%" PRId64 ".db", folder, clock_wall());
    const char *partial = str_format(arena, "%s.partial", path->data).data;
    int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot create %s", partial);
    Status status = copy_into(fd, partial, store_path(directory, arena), err);
    close(fd);
    if (status == OK && rename(partial, path->data) != 0)
        status = fail_errno(err, "cannot rename %s", partial);
    if (status != OK)
        unlink(partial);
    return status == OK ? directory_sync(folder, err) : status;
}

Status catalog_copy_unnamed(const char *directory, unsigned slot, int *fd, uint64_t *size, Error *err)
{
    Arena arena = {0};
    const char *path = str_format(&arena, "%s/copy-%u" PARTIAL_SUFFIX, directory, slot).data;
    *fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    Status status = *fd < 0 ? fail_errno(err, "cannot create %s", path)
                            : copy_into(*fd, path, store_path(directory, &arena), err);
    unlink(path);
    arena_free(&arena);
    if (status == OK)
        *size = (uint64_t)lseek(*fd, 0, SEEK_END);
    return status;
}
