/* proto/rpc/ring.h: memory through which one side of a channel hands large bodies to the other, when both run
 * on one machine as one user. README.md says why. Each side's Ring belongs to its loop. */
#pragma once
#include "sql/base/str.h"

typedef struct Ring Ring;

/* Tells the reader where to find it. */
typedef struct {
    uint32_t process, descriptor;
    uint64_t name[2]; /* random, so that nothing on another machine can be taken for it */
} RingAddress;

/* Where a body lies in it. Never 0. */
typedef uint16_t RingSlot;

/* The writer's side and the reader's. NULL if the system refuses, or the writer is out of reach. */
Ring *ring_make(RingAddress *address);
Ring *ring_find(RingAddress address);
void ring_free(Ring *ring); /* NULL is fine */

/* Returns 0 if the reader has not found it, or there is no room now. */
RingSlot ring_put(Ring *ring, Str body);

/* The writer calls this a few times a second. It gives back the pages of a ring that has fallen idle. */
void ring_tend(Ring *ring);

/* Bodies are read in the order in which they were put, and each lasts until it is passed. Returns false if
 * this one would lie outside the ring. */
bool ring_read(const Ring *ring, RingSlot slot, size_t length, Str *body);
void ring_pass(Ring *ring, Str body);
