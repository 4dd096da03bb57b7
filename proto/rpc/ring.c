#include "proto/rpc/ring.h"
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define NAME_FORMAT "bulkhead-%016" PRIx64 "%016" PRIx64

enum { SLOT_BYTES = CACHE_LINE, FIRST_SLOT = 1, SLOT_COUNT = UINT16_MAX, IDLE_TENDINGS_MAX = 8 };
#define RING_BYTES ((size_t)(SLOT_COUNT + 1) * SLOT_BYTES)
static_assert((int)MEMORY_PADDING <= (int)SLOT_BYTES, "the last slot is left for kernels to read into");

/* In the slot before the first. */
typedef struct {
    atomic_uint tail; /* the slot after the last body that was passed */
    atomic_bool found;
} Header;

struct Ring {
    char *bytes;
    Header *header;

    /* The writer's. */
    int descriptor;
    unsigned head, idle_tendings;
};

static unsigned slots_for(size_t bytes)
{
    return (unsigned)((bytes + SLOT_BYTES - 1) / SLOT_BYTES);
}

/* Takes over the descriptor. */
static Ring *map_ring(int descriptor)
{
    void *bytes = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) {
        close(descriptor);
        return NULL;
    }
    Ring *ring = heap_new(sizeof *ring);
    *ring = (Ring){.bytes = bytes, .header = bytes, .descriptor = descriptor};
    return ring;
}

Ring *ring_make(RingAddress *address)
{
    char name[64];
    if (getrandom(address->name, sizeof address->name, 0) != sizeof address->name)
        return NULL;
    snprintf(name, sizeof name, NAME_FORMAT, address->name[0], address->name[1]);
    int descriptor = memfd_create(name, MFD_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    if (ftruncate(descriptor, RING_BYTES) != 0) {
        close(descriptor);
        return NULL;
    }
    address->process = (uint32_t)getpid();
    address->descriptor = (uint32_t)descriptor;
    return map_ring(descriptor);
}

/* On another machine these numbers could name any file, so it is not opened until its name has matched. */
Ring *ring_find(RingAddress address)
{
    char path[64], wanted[64], name[64] = "";
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/fd/%" PRIu32, address.process, address.descriptor);
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return NULL;
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    snprintf(wanted, sizeof wanted, "/memfd:" NAME_FORMAT, address.name[0], address.name[1]);
    bool matches = readlink(path, name, sizeof name - 1) > 0 && strncmp(name, wanted, strlen(wanted)) == 0;
    int descriptor = matches ? open(path, O_RDWR | O_CLOEXEC) : -1;
    close(handle);

    Ring *ring = descriptor < 0 ? NULL : map_ring(descriptor);
    if (ring)
        ring->header->found = true;
    return ring;
}

void ring_free(Ring *ring)
{
    if (!ring)
        return;
    munmap(ring->bytes, RING_BYTES);
    close(ring->descriptor);
    free(ring);
}

/* The head never catches up with the tail, so they meet only when it is empty. It then starts over, which
 * keeps a stream that is read promptly in the same few pages. */
static unsigned find_room(Ring *ring, unsigned slots)
{
    unsigned tail = ring->header->tail;
    if (tail == ring->head)
        ring->header->tail = ring->head = tail = FIRST_SLOT;
    if (ring->head < tail)
        return ring->head + slots < tail ? ring->head : 0;
    if (ring->head + slots <= SLOT_COUNT)
        return ring->head;
    return FIRST_SLOT + slots < tail ? FIRST_SLOT : 0;
}

RingSlot ring_put(Ring *ring, Str body)
{
    unsigned slots = slots_for(body.length), slot = ring->header->found ? find_room(ring, slots) : 0;
    if (slot) {
        memcpy(ring->bytes + (size_t)slot * SLOT_BYTES, body.data, body.length);
        ring->head = slot + slots;
        ring->idle_tendings = 0;
    }
    return (RingSlot)slot;
}

void ring_tend(Ring *ring)
{
    size_t kept = (size_t)getpagesize();
    if (ring->header->tail == ring->head && ++ring->idle_tendings == IDLE_TENDINGS_MAX)
        madvise(ring->bytes + kept, RING_BYTES - kept, MADV_REMOVE);
}

bool ring_read(const Ring *ring, RingSlot slot, size_t length, Str *body)
{
    *body = (Str){ring->bytes + (size_t)slot * SLOT_BYTES, length};
    return slot + slots_for(length) <= SLOT_COUNT;
}

void ring_pass(Ring *ring, Str body)
{
    ring->header->tail = slots_for((size_t)(body.data - ring->bytes) + body.length);
}
