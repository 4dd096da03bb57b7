#include "storage/cache/disk_copy.h"
#include "sql/base/file.h"
#include "sql/base/waiting.h"
#include "storage/segment/sparse.h"
#include "storage/store/file_time.h"
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SUFFIX ".cached1" /* the digit is the format's version */

void copy_init(DiskCopy *copy, const char *directory, FileRef file, uint64_t serial)
{
    *copy = (DiskCopy){.size = file.bytes, .changing = PTHREAD_MUTEX_INITIALIZER};
    Buffer path = {0};
    buffer_printf(&path, "%s/%016" PRIx64 "-%016" PRIx64 "-%" PRIx64 SUFFIX, directory, file.id,
                  file.checksum, serial);
    copy->path = memcpy(heap_new(path.length + 1), path.data, path.length);
    buffer_free(&path);
}

bool copy_parse_name(const char *name, FileRef *file, uint64_t *serial)
{
    char *rest;
    file->id = strtoull(name, &rest, 16);
    if (*rest != '-')
        return false;
    file->checksum = strtoull(rest + 1, &rest, 16);
    if (*rest != '-')
        return false;
    *serial = strtoull(rest + 1, &rest, 16);
    return strcmp(rest, SUFFIX) == 0;
}

static Status check_may_map(Error *err)
{
    return mapping_count() < MAPPINGS_MAX_FOR_CACHE
               ? OK
               : fail(err, ERR_IO, "%d files are in use at once", MAPPINGS_MAX_FOR_CACHE);
}

void copy_close(DiskCopy *copy)
{
    mapping_close(&copy->mapping);
}

void copy_destroy(DiskCopy *copy)
{
    copy_close(copy);
    free(copy->path);
}

void copy_delete(DiskCopy *copy)
{
    copy_close(copy);
    if (copy->exists)
        unlink(copy->path);
    copy->exists = false;
    copy->allocated = 0;
}

static void take_stock(DiskCopy *copy, int fd)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return;
    copy->stamp = file_time_micros(info.st_ctim);
    copy->allocated = (uint64_t)info.st_blocks * S_BLKSIZE;
}

static Status read_footer(const DiskCopy *copy, int fd, Arena *arena, Str *out, Error *err)
{
    Trailer trailer;
    Bytes footer;
    TRY(file_read_at(fd, copy->size - sizeof trailer, (Bytes){&trailer, sizeof trailer}, copy->path, err));
    TRY(arena_bytes(arena, MIN(footer_bytes(&trailer), copy->size), &footer, err));
    *out = (Str){footer.data, footer.size};
    return file_read_at(fd, copy->size - footer.size, footer, copy->path, err);
}

Status copy_open(DiskCopy *copy, Arena *arena, Str *footer, Error *err)
{
    TRY(check_may_map(err));
    int fd = open(copy->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", copy->path);
    take_stock(copy, fd);
    Status status = read_footer(copy, fd, arena, footer, err);
    close(fd);
    return status == OK ? mapping_open(&copy->mapping, copy->path, err) : status;
}

/* While `changing` is held. */
static bool look(DiskCopy *copy)
{
    struct stat info;
    if (copy->exists && (stat(copy->path, &info) != 0 || file_time_micros(info.st_ctim) != copy->stamp))
        copy->tampered = true;
    return !copy->tampered;
}

/* Whoever is changing it has just looked. */
bool copy_is_untouched(DiskCopy *copy)
{
    if (pthread_mutex_trylock(&copy->changing) == 0) {
        look(copy);
        pthread_mutex_unlock(&copy->changing);
    }
    return !copy->tampered;
}

static Status write_at(const DiskCopy *copy, int fd, uint64_t offset, Str bytes, Error *err)
{
    /* Quicker than reserving each block as it is written. The write reports any lack of room. */
    (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes.length);
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? fail_errno(err, "cannot write %s", copy->path)
                                                  : file_write_all(fd, bytes, copy->path, err);
}

/* The directory may have been wiped. */
static int create_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    Arena arena = {0};
    bool made = directory_make(dirname((char *)str_copy(&arena, str_of(path)).data), &(Error){0}) == OK;
    arena_free(&arena);
    return made ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
}

static Status begin_file(DiskCopy *copy, int fd, Str footer, Error *err)
{
    copy->exists = true;
    if (write_at(copy, fd, copy->size - footer.length, footer, err) == OK &&
        mapping_open(&copy->mapping, copy->path, err) == OK)
        return OK;
    copy_delete(copy);
    return ERR_IO;
}

void copy_set_time(const DiskCopy *copy, int64_t time)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, timespec_of(time)};
    utimensat(AT_FDCWD, copy->path, times, 0);
}

static Status write_locked(DiskCopy *copy, Str footer, uint64_t offset, Str bytes, int64_t time, Error *err)
{
    if (!look(copy))
        return fail(err, ERR_CORRUPT, "%s was changed by another program", copy->path);
    if (!copy->exists)
        TRY(check_may_map(err));
    int fd = copy->exists ? open(copy->path, O_WRONLY | O_CLOEXEC) : create_file(copy->path);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", copy->path);
    Status status = copy->exists ? OK : begin_file(copy, fd, footer, err);
    if (status == OK) {
        status = write_at(copy, fd, offset, bytes, err);
        copy_set_time(copy, time);
        take_stock(copy, fd);
    }
    close(fd);
    return status;
}

Status copy_write(DiskCopy *copy, Str footer, uint64_t offset, Str bytes, int64_t time, Error *err)
{
    pthread_mutex_lock(&copy->changing);
    Status status = write_locked(copy, footer, offset, bytes, time, err);
    pthread_mutex_unlock(&copy->changing);
    return status;
}

bool copy_punch(DiskCopy *copy, uint64_t offset, uint64_t bytes)
{
    pthread_mutex_lock(&copy->changing);
    int fd = look(copy) ? open(copy->path, O_WRONLY | O_CLOEXEC) : -1;
    bool punched = fd >= 0 && fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                                        (off_t)bytes) == 0;
    if (fd >= 0) {
        take_stock(copy, fd);
        close(fd);
    }
    pthread_mutex_unlock(&copy->changing);
    return punched;
}

void copy_list_extents(const char *path, uint64_t id, Arena *arena, FileRanges *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (off_t start, end = 0;
         (start = lseek(fd, end, SEEK_DATA)) >= 0 && (end = lseek(fd, start, SEEK_HOLE)) > start;)
        LIST_PUSH(arena, out, (FileRange){id, (uint64_t)start, (uint64_t)(end - start)});
    close(fd);
}
