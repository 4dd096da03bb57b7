#include "storage/segment/mapping.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

static struct {
    pthread_mutex_t lock; /* over `open`; never held while a mapping is read */
    LIST_HEAD(, Mapping) open;
    atomic_size_t count;
    MappingRescuer *rescuer;
    void *context;
    struct sigaction otherwise;
} mappings = {.lock = PTHREAD_MUTEX_INITIALIZER};

static Status map_descriptor(Mapping *mapping, int fd, Error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return fail_errno(err, "cannot read %s", mapping->path);
    if (info.st_size == 0)
        return fail(err, ERR_CORRUPT, "%s is empty", mapping->path);
    void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return fail_errno(err, "cannot map %s", mapping->path);
    mapping->data = data;
    mapping->size = (size_t)info.st_size;
    pthread_mutex_lock(&mappings.lock);
    LIST_INSERT_HEAD(&mappings.open, mapping, link);
    mappings.count++;
    pthread_mutex_unlock(&mappings.lock);
    return OK;
}

Status mapping_open(Mapping *mapping, const char *path, Error *err)
{
    mapping->path = path;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    Status status = map_descriptor(mapping, fd, err);
    close(fd);
    return status;
}

void mapping_close(Mapping *mapping)
{
    if (!mapping->data)
        return;
    pthread_mutex_lock(&mappings.lock);
    LIST_REMOVE(mapping, link);
    mappings.count--;
    pthread_mutex_unlock(&mappings.lock);
    munmap(mapping->data, mapping->size);
    mapping->data = NULL;
}

size_t mapping_count(void)
{
    return mappings.count;
}

/* Whoever reads the address keeps its mapping open. */
static Mapping *mapping_at(const void *address)
{
    Mapping *mapping;
    pthread_mutex_lock(&mappings.lock);
    LIST_FOREACH(mapping, &mappings.open, link)
    if ((uintptr_t)address - (uintptr_t)mapping->data < mapping->size)
        break;
    pthread_mutex_unlock(&mappings.lock);
    return mapping;
}

static int open_good_copy(Mapping *mapping)
{
    if (mapping->stand_in)
        return mapping->stand_in(mapping);
    return mappings.rescuer(mappings.context, mapping->path) ? open(mapping->path, O_RDONLY | O_CLOEXEC) : -1;
}

static bool map_again(Mapping *mapping)
{
    int fd = open_good_copy(mapping);
    if (fd < 0)
        return false;
    void *data = mmap(mapping->data, mapping->size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0);
    close(fd);
    return data != MAP_FAILED;
}

/* The signal comes from this thread's own read of a mapping, never from within the allocator or the store, so
 * the handler may call both. On its return the read is repeated. */
static void on_bus_error(int number, siginfo_t *info, void *unused)
{
    (void)unused;
    int saved = errno;
    Mapping *mapping = info->si_code == BUS_ADRERR ? mapping_at(info->si_addr) : NULL;
    if (!mapping || !map_again(mapping)) {
        sigaction(number, &mappings.otherwise, NULL);
        raise(number);
    }
    errno = saved;
}

void mapping_set_rescuer(MappingRescuer *rescuer, void *context)
{
    mappings.rescuer = rescuer;
    mappings.context = context;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              &mappings.otherwise);
}
