/* storage/cache/visit.h: reading files through the cache. An order *visits* its files, which gives it their
 * footers, and takes a *lease* on whichever chunks it is about to decode. Nothing here waits for a vault: a
 * call that is not `ready` has started what it needs, and is to be repeated when its waker is woken.
 *
 * Any fault of a vault is ERR_VAULT here. Any thread; all but the calls
 * that say otherwise are safe on the loop. */
#pragma once
#include "proto/rpc/pipe.h"
#include "storage/cache/cache.h"
#include "storage/segment/column.h"
#include <sys/queue.h>

typedef struct Visit Visit;
typedef struct Range Range;

/* Visits the files of these sets that have a place; NULL if none has. `age` is as in Task, for its reads. */
Visit *visit_begin(FileCache *cache, FileSets sets, int64_t age);

/* Once its leases are released and its segments unused. Its reads are abandoned. NULL is fine. */
void visit_finish(Visit *visit);

/* Until this is ready, nothing below may be called. Without a waker it starts nothing. */
MUST_USE Status visit_await(Visit *visit, Waker *waker, bool *ready, Error *err);

/* Blocks on the disk. Makes the next two notice what other programs have done to the copies so far. */
void visit_catch_up(Visit *visit);

/* Blocks on the disk. The caller releases it. */
MUST_USE Status visit_segment(Visit *visit, FileRef file, Segment **out, Error *err);

/* Blocks on the disk. Fails with ERR_UNAVAILABLE if another program has changed the copy since that call. */
MUST_USE Status visit_check_stayed_sound(Visit *visit, FileRef file, Error *err);

/* What it has asked of vaults since the last call. */
uint64_t visit_take_bytes_read(Visit *visit);

/* How far it is worth reading ahead, in bytes. */
uint64_t visit_room_ahead(Visit *visit);

typedef struct Waiter {
    Waker *waker; /* NULL unless it is waiting */
    LIST_ENTRY(Waiter) link;
} Waiter;

/* Chunks that stay where they are until it is released. Its owner embeds it, zeroed but for the first two
 * fields, and uses it on one thread at a time. */
typedef struct {
    Visit *visit; /* may be NULL if every segment is local */
    Arena *arena;
    LIST(Range *) ranges;
    uint64_t bytes;
    size_t pinned, usable; /* how many of the first ranges are so */
    Waiter waiter;
} Lease;

/* These add to what it wants, and do nothing for a local segment or for NULL. */
void lease_add_group(Lease *lease, const SegmentColumn *column, uint32_t group);
void lease_add_dictionary(Lease *lease, const SegmentColumn *column); /* with any symbol table */
void lease_add_column(Lease *lease, const SegmentColumn *column);
void lease_add_file(Lease *lease, uint64_t id);

/* The chunks that lie wholly within `part`. It stops, and returns true, once the lease has `bytes`. *next
 * starts as 0, and is for carrying on. */
bool lease_add_part(Lease *lease, FileRange part, uint64_t bytes, size_t *next);

/* Whether all of it may now be decoded. It starts nothing. */
bool lease_try(Lease *lease);
MUST_USE Status lease_await(Lease *lease, Waker *waker, bool *ready, Error *err);

/* For reading ahead: it forgets what is at hand or on its way. Not once it has been tried. */
void lease_keep_lacking(Lease *lease);

/* Starts to bring in what it wants, for another lease to find, and releases it. */
void lease_read_ahead(Lease *lease);

/* It is then empty, and its waker is not woken again. */
void lease_release(Lease *lease);
