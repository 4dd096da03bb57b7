/* sql/base/arena.h: memory that is freed by lifetime. One thread at a time.
 *
 * Bookkeeping and batch-sized allocations cannot fail: they overdraw the budget, which the executor
 * checks between batches. Anything whose size follows the data goes through arena_bytes.
 * Allocations are 16-byte aligned, and MEMORY_PADDING bytes past each may be read. */
#pragma once
#include "sql/base/memory.h"

typedef struct ArenaChunk ArenaChunk;

/* A zeroed Arena is ready for use, with no budget. */
typedef struct {
    Budget *budget;
    char *next, *end;
    ArenaChunk *chunks, *spares;
    size_t size; /* of all chunks in use */
} Arena;

typedef struct {
    ArenaChunk *chunk;
    char *next;
} ArenaMark;

static inline Arena arena_make(Budget *budget)
{
    return (Arena){.budget = budget};
}

__attribute__((returns_nonnull, malloc)) void *arena_alloc(Arena *arena, size_t size); /* not zeroed */
__attribute__((returns_nonnull, malloc)) void *arena_zeroed(Arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(Arena *arena, const void *data, size_t size);
__attribute__((returns_nonnull)) void *arena_lines(Arena *arena, size_t size); /* zeroed whole cache lines */
#define arena_new(arena, T) ((T *)arena_zeroed(arena, sizeof(T)))
#define arena_array(arena, T, count) ((T *)arena_zeroed(arena, sizeof(T) * (count)))

/* Not zeroed. Fails with ERR_MEMORY. */
MUST_USE Status arena_bytes(Arena *arena, size_t size, Bytes *out, Error *err);

ArenaMark arena_mark(const Arena *arena);
void arena_rewind(Arena *arena, ArenaMark mark);
void arena_reset(Arena *arena); /* empties it but keeps its chunks for reuse */
void arena_free(Arena *arena);  /* empties it; it may be used again */
