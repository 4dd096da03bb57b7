/* Preloaded into a daemon by faulty_disk.py. It copies what each sync makes durable to $FAULTY_DISK/synced,
 * named by inode: a file's bytes, or a directory's entries. It can also kill the process just before or after
 * a change to the disk, and pretend that the disk is full or hangs. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEP_WRITE = 1, STEP_SYNC = 2, STEP_RENAME = 4, STEP_UNLINK = 8 };

/* The test changes it while the daemon runs. */
typedef struct {
    _Atomic int64_t steps_left; /* of those in `counted`; the process dies when it reaches 0 */
    _Atomic int64_t counted;
    _Atomic int64_t bytes_left; /* negative for no limit */
    _Atomic int64_t hangs;
} Control;

static Control *control;
static int shadow;
static pthread_mutex_t syncing = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void start(void)
{
    const char *folder = getenv("FAULTY_DISK");
    shadow = open(folder ? folder : "", O_RDONLY | O_DIRECTORY);
    control =
        mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, openat(shadow, "control", O_RDWR), 0);
    if (control == MAP_FAILED)
        abort();
}

static void step(int kind)
{
    while (control->hangs)
        usleep(10000);
    if ((control->counted & kind) && --control->steps_left == 0)
        kill(getpid(), SIGKILL);
}

static long after_step(int kind, long result)
{
    step(kind);
    return result;
}

static bool is_data_file(int fd)
{
    struct stat found;
    return control && fd > STDERR_FILENO && fstat(fd, &found) == 0 && S_ISREG(found.st_mode);
}

static bool has_room(size_t size)
{
    int64_t left = control->bytes_left;
    if (left < 0)
        return true;
    bool fits = left >= (int64_t)size;
    atomic_compare_exchange_strong(&control->bytes_left, &left, fits ? left - (int64_t)size : 0);
    return fits;
}

static ssize_t write_by(long call, int fd, const void *data, size_t size, off_t offset)
{
    if (!is_data_file(fd))
        return syscall(call, fd, data, size, offset);
    if (!has_room(size)) {
        errno = ENOSPC;
        return -1;
    }
    step(STEP_WRITE);
    return after_step(STEP_WRITE, syscall(call, fd, data, size, offset));
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
ssize_t write(int fd, const void *data, size_t size)
{
    return write_by(SYS_write, fd, data, size, 0);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return write_by(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return pwrite(fd, data, size, offset);
}

static void copy_entries(const char *path, int copy)
{
    DIR *directory = opendir(path);
    if (!directory)
        abort();
    for (struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            dprintf(copy, "%ju %s\n", (uintmax_t)entry->d_ino, entry->d_name);
    closedir(directory);
}

static void copy_bytes(const char *path, int copy)
{
    int original = open(path, O_RDONLY);
    while (sendfile(copy, original, NULL, INT_MAX) > 0)
        continue;
    close(original);
}

int fsync(int fd)
{
    struct stat found;
    if (fstat(fd, &found) != 0)
        return -1;
    step(STEP_SYNC);
    char path[PATH_MAX], name[PATH_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    snprintf(name, sizeof name, "synced/%ju", (uintmax_t)found.st_ino);
    pthread_mutex_lock(&syncing);
    int copy = openat(shadow, "partial", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    (S_ISDIR(found.st_mode) ? copy_entries : copy_bytes)(path, copy);
    close(copy);
    unlinkat(shadow, "older", 0);
    if (renameat2(shadow, "partial", shadow, name, RENAME_EXCHANGE) == 0) /* replacing would start real I/O */
        renameat(shadow, "partial", shadow, "older");
    else
        renameat(shadow, "partial", shadow, name);
    pthread_mutex_unlock(&syncing);
    return (int)after_step(STEP_SYNC, 0);
}

int fdatasync(int fd)
{
    return fsync(fd);
}

/* A power cut can bring the file back, and its inode must not be given to another meanwhile. */
static void keep(const char *path)
{
    struct stat found;
    char name[PATH_MAX];
    if (stat(path, &found) != 0)
        return;
    snprintf(name, sizeof name, "kept/%ju", (uintmax_t)found.st_ino);
    linkat(AT_FDCWD, path, shadow, name, 0);
}

int rename(const char *from, const char *to)
{
    step(STEP_RENAME);
    keep(from);
    keep(to);
    return (int)after_step(STEP_RENAME, renameat(AT_FDCWD, from, AT_FDCWD, to));
}

int unlink(const char *path)
{
    step(STEP_UNLINK);
    keep(path);
    return (int)after_step(STEP_UNLINK, unlinkat(AT_FDCWD, path, 0));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
