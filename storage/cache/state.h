/* storage/cache/state.h: the inside of a FileCache. All that changes is under the cache's `lock`, unless it
 * says otherwise. That is never held across a system call on a file. */
#pragma once
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include "storage/cache/disk_copy.h"
#include "storage/cache/visit.h"
#include "storage/segment/sparse.h"
#include "storage/store/watch.h"

typedef struct CachedFile CachedFile;
typedef TAILQ_HEAD(RangeQueue, Range) RangeQueue;
typedef TAILQ_HEAD(, CachedFile) FileQueue;

/* One chunk, or a few small ones that are neighbours: the unit of reading and of eviction. */
struct Range {
    CachedFile *file;
    uint64_t offset, bytes;
    uint32_t first_chunk, chunk_count; /* in the file's `chunks` */

    unsigned pins;
    bool busy; /* it is being read, checked or evicted */
    bool on_disk;
    bool fresh;         /* it has come from the vault, and has not been wanted since */
    int64_t checked_at; /* clock_monotonic; 0 if what is on the disk has yet to pass its checksums */
    Bytes in_memory;    /* while it is pinned, if the disk could not take it */

    int64_t used_at;   /* clock_wall */
    RangeQueue *queue; /* while it may be evicted */
    TAILQ_ENTRY(Range) link;
};

/* Neighbours, in one file. */
typedef struct {
    Range *items;
    size_t count;
} Stretch;

#define WINDOW_BYTES (512 * KIB) /* about so much is checked and written at once */

static inline uint64_t stretch_bytes(Stretch stretch)
{
    const Range *last = &stretch.items[stretch.count - 1];
    return last->offset + last->bytes - stretch.items[0].offset;
}

/* Removes its first ranges, until they have `bytes` or there are no more. */
static inline Stretch stretch_take(Stretch *stretch, uint64_t bytes)
{
    Stretch taken = {stretch->items, 1};
    while (taken.count < stretch->count && stretch_bytes(taken) < bytes)
        taken.count++;
    *stretch = (Stretch){stretch->items + taken.count, stretch->count - taken.count};
    return taken;
}

/* What the footer of an open file says. */
typedef struct {
    Arena arena;
    Segment *segment;
    LIST(Range) ranges;       /* by offset */
    uint32_t *chunks;         /* their numbers, by offset */
    uint32_t *range_of_chunk; /* by number */
} FileLayout;

struct CachedFile {
    FileCache *cache;
    FileRef ref; /* its place is unknown until it is visited */
    DiskCopy disk;
    _Atomic uint64_t looked_era; /* in which a visit last looked at its copy */
    uint64_t charged;            /* of the cache's `used` */

    unsigned users; /* visits and reads */
    bool opening;
    bool retired; /* no new visit finds it, and it is deleted when it has no users */
    FileLayout layout;
    Range whole;                  /* stands for it in the order of eviction, while it has no users */
    _Atomic int64_t kept_until;   /* clock_wall */
    TAILQ_ENTRY(CachedFile) link; /* with no users: in `dead` if retired, else in `idle` if open */

    LIST_HEAD(, Waiter) waiters;
    Error *failure;    /* of its last read that failed */
    int64_t failed_at; /* clock_monotonic */
};

struct FileCache {
    CacheOptions options;
    Budget footers;
    Watch *watch;

    /* Held to evict, close or delete, and taken before `lock`. So its holder's files stay put. */
    pthread_mutex_t evicting;

    pthread_mutex_t lock;
    IdMap files;
    uint64_t last_serial;
    uint64_t used, limit;
    uint64_t reserved; /* for writes under way */
    int64_t write_failed_at;
    RangeQueue recency;   /* the least recently used first */
    RangeQueue kept;      /* those whose turn has come, but whose time has not */
    int64_t first_expiry; /* among those */
    FileQueue idle, dead;
    size_t idle_count;
};

typedef struct {
    CachedFile *file;
    FileRef ref;
    atomic_bool believed; /* its copy was untouched when its segment was handed out */
} Visited;

struct Visit {
    FileCache *cache;
    int64_t began, age;
    unsigned references; /* its owner's, and its reads' */
    atomic_bool ended;
    _Atomic uint64_t bytes_read;

    Arena arena;
    LIST(Visited *) files;
    IdMap by_id;
    bool sorted;        /* those that are not open, by place */
    size_t open, asked; /* how many of the first files are open, and have been asked for */
    Waiter waiter;
};

/* ---- layout.c; without the lock ---- */

/* `tail` ends the file, and has all of its footer. Fails with ERR_CORRUPT or ERR_MEMORY. */
MUST_USE Status layout_read(CachedFile *file, Str tail, FileLayout *out, Error *err);
void layout_free(FileLayout *layout);

/* These are given where the range's first byte is. */
bool range_is_intact(const Range *range, const char *data);
void range_place(const Range *range, const char *data); /* with the lock; NULL once it is nowhere */

/* ---- files.c; with the lock ---- */

CachedFile *file_new(FileCache *cache, FileRef ref, uint64_t serial);
CachedFile *file_enter(FileCache *cache, FileRef ref, uint64_t keep_seconds); /* as a user */
void file_leave(CachedFile *file);
void file_rest(CachedFile *file, int64_t used_at); /* for one that has no users */
void file_retire(CachedFile *file);
void file_wake_waiters(CachedFile *file);
void file_settle_charge(CachedFile *file); /* after its copy has changed */
void visit_unreference(Visit *visit);

/* ---- room.c ---- */

/* With the lock. */
void range_queue(Range *range, int64_t used_at);
void range_unqueue(Range *range);

/* Without it. The first adds to `reserved`, unless that would pass the limit with all evicted that can be. */
bool room_reserve(FileCache *cache, uint64_t bytes);
void room_sweep(FileCache *cache);

/* ---- keeping.c; without the lock, for what the caller has made `busy` or `opening` ---- */

/* `tail` is either the whole file, which has been verified, or only has its footer. */
MUST_USE Status file_open_with(CachedFile *file, Str tail, bool from_vault, Error *err);
void file_publish_layout(CachedFile *file, FileLayout layout, bool all_coming);

MUST_USE Status stretch_keep(Stretch stretch, Str bytes, Error *err);
void stretch_finish(Stretch stretch, bool on_disk, bool from_vault);
void range_finish(Range *range, bool on_disk); /* with the lock */
const char *range_on_disk(const Range *range);

/* ---- fetching.c; likewise ---- */

/* Blocks on the vault. It leaves in *stretch the ranges that it has not finished. */
MUST_USE Status stretch_fetch(Stretch *stretch, FileRef file, Arena *arena, Error *err);

/* ---- reads.c; with the lock. Each starts a task, which wakes the file's waiters. ---- */

void reads_open(Visit *visit, Visited *const *files, size_t count);       /* in order of place */
void reads_fill(Visit *visit, Range **ranges, size_t count, int64_t age); /* sorts them */
bool range_is_on_disk(const Range *range);
bool range_is_usable(const Range *range, int64_t now);
bool range_needs_read(const Range *range, int64_t now); /* neither usable nor on its way */
