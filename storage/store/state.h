/* storage/store/state.h: the inside of a FileStore, for the files beside this one. Any thread. */
#pragma once
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include "storage/store/nursery.h"
#include "storage/store/store.h"
#include "storage/store/watch.h"
#include <limits.h>
#include <pthread.h>
#include <sys/queue.h>

/* An open segment verifies each chunk once, but the kernel may read it again from a disk that has decayed. */
#define TRUST_MICROS (600 * MICROS_PER_SECOND)

/* Its times are by clock_wall. */
typedef struct Entry {
    uint64_t id, bytes;
    bool damaged;
    uint64_t checksum;     /* that it should have; known once it is opened or verified */
    int64_t damaged_at;    /* when this or an earlier copy was last found damaged */
    int64_t verified_at;   /* a later change to the file is someone else's, and has not been looked into */
    int64_t excused_stamp; /* but for this one, by which it only gained or lost a name */
    struct Entry *twin;    /* the next in a ring of the names of one file; NULL if it has no other */
    bool uncounted;        /* in the store's usage, since a twin is */
    Segment *segment;
    int64_t opened_at, opened_stamp;
    uint64_t stamp_era;         /* in which the file was last seen to have that stamp */
    TAILQ_ENTRY(Entry) recency; /* while it has a segment */
} Entry;

static inline bool entry_is_untouched(const Entry *entry, int64_t stamp)
{
    return stamp <= entry->verified_at || stamp == entry->excused_stamp;
}

/* Whether the watch vouches for its `opened_stamp`. A write is reported only under the name that it used. */
static inline bool entry_is_as_opened(const Entry *entry, uint64_t era)
{
    return entry->segment && !entry->twin && entry->stamp_era == era;
}

struct FileStore {
    Arena arena;
    const char *directory;
    Nursery *nursery;
    Watch *watch;
    size_t mappings_max;
    Budget *memory;
    int64_t opened_at; /* clock_wall */

    pthread_mutex_t lock; /* over what follows; never held across a system call */
    IdMap entries;
    StoreUsage usage;
    TAILQ_HEAD(, Entry) open; /* least recently used first */
    size_t open_count;
};

typedef struct {
    char text[PATH_MAX];
} Path;

const char *store_name_file(const FileStore *store, uint64_t id, Path *path); /* returns path->text */

/* Zeroed if there is none. Its pointers are not to be followed. */
Entry store_copy_entry(FileStore *store, uint64_t id);

/* When the file last changed, by the time that no program can set; INT64_MAX if it is gone. */
int64_t store_file_stamp(const FileStore *store, uint64_t id);

/* Verifies the file if `stamp` says that it has been touched. */
bool store_is_sound(FileStore *store, FileRef file, int64_t stamp);

/* With the lock held. The caller releases the result once it has let go of the lock. */
Segment *store_uncache(FileStore *store, Entry *entry);

/* Notes that the new id is another name of the known one's file. */
void store_join_twins(FileStore *store, uint64_t known_id, uint64_t new_id);
void store_leave_twins(FileStore *store, Entry *entry); /* with the lock held, before it is freed */

/* Removes the name from the disk, but not its entry. One that is not there is fine. */
MUST_USE Status store_unlink(FileStore *store, uint64_t id, Error *err);
