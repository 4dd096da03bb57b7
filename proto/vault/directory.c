/* A vault in a directory that every node has mounted. An object is a file, which is written in the staging
 * folder and then renamed. That folder also tells the vault from a mount point with nothing mounted. */
#include "proto/vault/driver.h"
#include "sql/base/file.h"
#include "sql/base/hash.h"
#include "sql/base/interrupt.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEP_BYTES (8 * MIB) /* between looks at the interrupt flag */
enum { RENAME_ATTEMPTS = 4 };

typedef struct {
    const char *root, *staging;
} Directory;

static void *open_directory(const VaultSettings *settings, VaultKeys keys, Arena *arena)
{
    (void)keys;
    Directory *directory = arena_new(arena, Directory);
    directory->root = settings->root.data;
    directory->staging = str_format(arena, "%s/" PARTIAL_SUFFIX, directory->root).data;
    return directory;
}

static Status prepare_directory(void *store, Error *err)
{
    return directory_make(((const Directory *)store)->staging, err);
}

static Status require_mounted(const Directory *directory, Error *err)
{
    if (access(directory->staging, F_OK) != 0)
        return fail_errno(err, "%s is not available; every node must have it mounted", directory->root);
    return OK;
}

static const char *path_of(const Directory *directory, Str key, Arena *arena)
{
    return str_format(arena, "%s/%.*s", directory->root, STR_ARG(key)).data;
}

/* Empty for a key at the top. */
static Str folder_of(Str key)
{
    const char *slash = memrchr(key.data, '/', key.length);
    return str_slice(key, 0, slash ? (size_t)(slash - key.data) : 0);
}

/* How the names of a key's staged files start. */
static Str staged_name(Str key, Arena *arena)
{
    return str_format(arena, "%016" PRIx64 "-", hash_bytes(key.data, key.length));
}

static Status write_pieces(int fd, const Str *pieces, size_t count, const char *path, Error *err)
{
    for (const Str *piece = pieces; piece < pieces + count; piece++)
        for (size_t at = 0; at < piece->length; at += STEP_BYTES) {
            TRY(interrupt_check(err));
            TRY(file_write_all(fd, str_slice(*piece, at, MIN(at + STEP_BYTES, piece->length)), path, err));
        }
    return fsync(fd) == 0 ? OK : fail_errno(err, "cannot sync %s", path);
}

/* A deletion may take an empty folder away at any moment. */
static Status publish(const Directory *directory, const char *staged, Str key, Arena *arena, Error *err)
{
    const char *path = path_of(directory, key, arena), *folder = path_of(directory, folder_of(key), arena);
    for (int attempt = 1; rename(staged, path) != 0; attempt++) {
        if (errno != ENOENT || attempt == RENAME_ATTEMPTS)
            return fail_errno(err, "cannot create %s", path);
        TRY(require_mounted(directory, err));
        TRY(directory_make(folder, err));
    }
    return directory_sync(folder, err);
}

static Status put_file(void *store, Str key, const Str *pieces, size_t count, Error *err)
{
    const Directory *directory = store;
    TRY(require_mounted(directory, err));
    Arena arena = {0};
    char *staged =
        (char *)str_format(&arena, "%s/%sXXXXXX", directory->staging, staged_name(key, &arena).data).data;
    int fd = mkostemp(staged, O_CLOEXEC);
    Status status = fd < 0 ? fail_errno(err, "cannot create a file in %s", directory->staging)
                           : write_pieces(fd, pieces, count, staged, err);
    if (status == OK)
        status = publish(directory, staged, key, &arena, err);
    if (fd >= 0) {
        close(fd);
        if (status != OK)
            unlink(staged);
    }
    arena_free(&arena);
    return status;
}

static Status read_open_file(int fd, const VaultRange *range, const char *path, Error *err)
{
    struct stat found;
    if (fstat(fd, &found) != 0)
        return fail_errno(err, "cannot read %s", path);
    uint64_t size = (uint64_t)found.st_size;
    if (range->offset > size || vault_range_bytes(range) > size - range->offset)
        return fail(err, ERR_CORRUPT, "the object %.*s is too short", STR_ARG(range->key));
    for (VaultRange rest = *range; rest.into.size > 0;) {
        TRY(interrupt_check(err));
        Bytes step = {rest.into.data, MIN(STEP_BYTES, rest.into.size)};
        TRY(file_read_at(fd, rest.offset, step, path, err));
        vault_range_advance(&rest, step.size);
    }
    return OK;
}

static Status read_range(const Directory *directory, const VaultRange *range, Arena *arena, Error *err)
{
    const char *path = path_of(directory, range->key, arena);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return fail_errno(err, "cannot open %s", path);
    if (fd < 0) {
        TRY(require_mounted(directory, err));
        return fail(err, ERR_CORRUPT, "the object %.*s is missing", STR_ARG(range->key));
    }
    Status status = read_open_file(fd, range, path, err);
    close(fd);
    return status;
}

static Status read_files(void *store, const VaultRange *ranges, size_t count, Error *err)
{
    Arena arena = {0};
    Status status = OK;
    for (size_t i = 0; i < count && status == OK; i++)
        status = read_range(store, &ranges[i], &arena, err);
    arena_free(&arena);
    return status;
}

static void drop_staged(const Directory *directory, const Str *keys, size_t count, Arena *arena)
{
    DIR *staging = opendir(directory->staging);
    if (!staging)
        return;
    Str *names = arena_array(arena, Str, count);
    for (size_t i = 0; i < count; i++)
        names[i] = staged_name(keys[i], arena);
    for (const struct dirent *entry; (entry = readdir(staging));)
        for (size_t i = 0; i < count; i++)
            if (str_starts_with(str_of(entry->d_name), names[i]))
                unlinkat(dirfd(staging), entry->d_name, 0);
    closedir(staging);
}

/* Makes deletions from the folder durable, and drops it and its parents if that has emptied them. */
static Status settle_folder(const Directory *directory, Str folder, Arena *arena, Error *err)
{
    while (folder.length > 0 && (rmdir(path_of(directory, folder, arena)) == 0 || errno == ENOENT))
        folder = folder_of(folder);
    return directory_sync(path_of(directory, folder, arena), err);
}

static Status unlink_files(const Directory *directory, const Str *keys, size_t count, Arena *arena,
                           Error *err)
{
    TRY(require_mounted(directory, err));
    drop_staged(directory, keys, count, arena);
    for (size_t i = 0; i < count; i++) {
        TRY(interrupt_check(err));
        const char *path = path_of(directory, keys[i], arena);
        if (unlink(path) != 0 && errno != ENOENT)
            return fail_errno(err, "cannot delete %s", path);
        if (i + 1 == count || !str_equal(folder_of(keys[i]), folder_of(keys[i + 1])))
            TRY(settle_folder(directory, folder_of(keys[i]), arena, err));
    }
    return OK;
}

static Status remove_files(void *store, const Str *keys, size_t count, Error *err)
{
    Arena arena = {0};
    Status status = unlink_files(store, keys, count, &arena, err);
    arena_free(&arena);
    return status;
}

static Status walk(const Directory *directory, FTS *tree, Arena *arena, VaultObjects *out, Error *err)
{
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        TRY(interrupt_check(err));
        if (entry->fts_errno != 0 && entry->fts_errno != ENOENT) {
            errno = entry->fts_errno;
            return fail_errno(err, "cannot list %s", entry->fts_path);
        }
        if (entry->fts_info == FTS_F)
            LIST_PUSH(arena, out,
                      (VaultObject){str_copy(arena, str_of(entry->fts_path + strlen(directory->root) + 1)),
                                    (uint64_t)entry->fts_statp->st_size});
    }
    return OK;
}

static Status list_files(void *store, Str folder, Arena *arena, VaultObjects *out, Error *err)
{
    const Directory *directory = store;
    TRY(require_mounted(directory, err));
    char *paths[] = {(char *)path_of(directory, folder, arena), NULL};
    FTS *tree = fts_open(paths, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return fail_errno(err, "cannot list %s", paths[0]);
    Status status = walk(directory, tree, arena, out, err);
    fts_close(tree);
    return status;
}

const VaultDriver directory_driver = {
    .open = open_directory,
    .prepare = prepare_directory,
    .put = put_file,
    .read = read_files,
    .remove = remove_files,
    .list = list_files,
};
