#include "storage/store/watch.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "sql/base/memory.h"
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CHANGES (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE)

/* The kernel says nothing of what is written by way of another directory, or of a mapping that stays open. */
#define ERA_MICROS_MAX (60 * MICROS_PER_SECOND)

enum { COUNTERS = 16384, EVENT_BYTES = 4096 };

struct Watch {
    const char *directory;

    pthread_mutex_t lock;     /* held while catching up, so that nobody overtakes events that are half read */
    int events, subscription; /* or -1 */
    bool is_local;            /* the subscription's file system */
    int64_t doubted_at;       /* clock_monotonic */

    _Atomic uint64_t doubts; /* of every file */

    /* By a hash of the id: files that share one are only looked at again. */
    _Atomic uint32_t changes[COUNTERS];
};

Watch *watch_new(const char *directory)
{
    Watch *watch = heap_new(sizeof *watch);
    watch->directory = directory;
    pthread_mutex_init(&watch->lock, NULL);
    watch->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watch->subscription = -1;
    watch->doubts = 1; /* so that no era is zero */
    return watch;
}

void watch_free(Watch *watch)
{
    if (watch->events >= 0)
        close(watch->events);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

/* Whether every write goes through this kernel, as is not so over a network or in a virtual machine's share.
 */
static bool is_on_local_file_system(const char *directory)
{
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,     ZFS_MAGIC,       TMPFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs info;
    if (statfs(directory, &info) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(local); i++)
        if ((uint32_t)info.f_type == local[i])
            return true;
    return false;
}

/* Whether it has been hearing from the directory that now has the name. If the kernel refuses, it never has.
 * Without IN_MASK_ADD, the kernel would clear the mask for a moment, and drop the events of that moment. */
static bool subscribe(Watch *watch)
{
    int former = watch->subscription;
    watch->subscription = inotify_add_watch(watch->events, watch->directory, CHANGES | IN_MASK_ADD);
    if (former == watch->subscription)
        return former >= 0 && watch->is_local;
    if (former >= 0)
        inotify_rm_watch(watch->events, former);
    watch->is_local = is_on_local_file_system(watch->directory);
    return false;
}

/* Returns false if any names no file, as when the kernel's queue has overflowed. */
static bool count_events(Watch *watch)
{
    _Alignas(struct inotify_event) char bytes[EVENT_BYTES];
    bool all_named = true;
    for (ssize_t size; (size = read(watch->events, bytes, sizeof bytes)) > 0;)
        for (const char *at = bytes; at < bytes + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            if (event->len > 0)
                watch->changes[hash_u64(strtoull(event->name, NULL, 16)) % COUNTERS]++;
            else
                all_named = false;
            at += sizeof *event + event->len;
        }
    return all_named;
}

void watch_catch_up(Watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    int64_t now = clock_monotonic();
    if (!subscribe(watch) || !count_events(watch) || now - watch->doubted_at > ERA_MICROS_MAX) {
        watch->doubts++;
        watch->doubted_at = now;
    }
    pthread_mutex_unlock(&watch->lock);
}

uint64_t watch_era(const Watch *watch, uint64_t id)
{
    return watch->doubts + watch->changes[hash_u64(id) % COUNTERS];
}
