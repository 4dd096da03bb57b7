#include "sql/base/arena.h"
#include <sanitizer/asan_interface.h>

#define CHUNK_MIN (4 * KIB)
#define CHUNK_MAX (2 * MIB)
enum { ALIGNMENT = 16, LINE_ALIGNED_FROM = 512 };

struct ArenaChunk {
    ArenaChunk *previous;
    size_t size; /* with this header */
    _Alignas(CACHE_LINE) char data[];
};

static char *chunk_end(ArenaChunk *chunk)
{
    return (char *)chunk + chunk->size;
}

static void release_chunks(Budget *budget, ArenaChunk *chunk)
{
    while (chunk) {
        Bytes block = {chunk, chunk->size};
        chunk = chunk->previous;
        ASAN_UNPOISON_MEMORY_REGION(block.data, block.size);
        memory_release(budget, &block);
    }
}

static void push_chunk(Arena *arena, Bytes block)
{
    ArenaChunk *chunk = block.data;
    chunk->previous = arena->chunks;
    chunk->size = block.size;
    arena->chunks = chunk;
    arena->next = chunk->data;
    arena->end = chunk_end(chunk);
    arena->size += block.size;
}

/* Spares that are all too small are dropped, so an arena keeps little more than its peak. */
static bool reuse_spare(Arena *arena, size_t size)
{
    for (ArenaChunk **link = &arena->spares; *link; link = &(*link)->previous) {
        ArenaChunk *chunk = *link;
        if (size <= chunk->size - sizeof *chunk) {
            *link = chunk->previous;
            push_chunk(arena, (Bytes){chunk, chunk->size});
            return true;
        }
    }
    release_chunks(arena->budget, arena->spares);
    arena->spares = NULL;
    return false;
}

static size_t next_chunk_size(const Arena *arena, size_t size)
{
    size_t usual = MIN(MAX(arena->size, CHUNK_MIN), CHUNK_MAX);
    return size > SIZE_MAX / 2 ? size : MAX(usual, size + sizeof(ArenaChunk));
}

/* NULL if the current chunk has no room. Vectors start on a cache line, as wide loads like. */
static void *bump(Arena *arena, size_t size)
{
    size_t skip = -(uintptr_t)arena->next & ((size >= LINE_ALIGNED_FROM ? CACHE_LINE : ALIGNMENT) - 1);
    if (!arena->next || size > (size_t)(arena->end - arena->next) - skip)
        return NULL;
    char *memory = arena->next + skip;
    arena->next = memory + size;
    ASAN_UNPOISON_MEMORY_REGION(memory, size + MEMORY_PADDING);
    return memory;
}

void *arena_alloc(Arena *arena, size_t size)
{
    void *memory;
    while (UNLIKELY(!(memory = bump(arena, size))))
        if (!reuse_spare(arena, size))
            push_chunk(arena, memory_overdraw(arena->budget, next_chunk_size(arena, size)));
    return memory;
}

void *arena_zeroed(Arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

void *arena_lines(Arena *arena, size_t size)
{
    char *memory = arena_zeroed(arena, round_up(size, CACHE_LINE) + CACHE_LINE - ALIGNMENT);
    return memory + (-(uintptr_t)memory & (CACHE_LINE - 1));
}

void *arena_copy(Arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

Status arena_bytes(Arena *arena, size_t size, Bytes *out, Error *err)
{
    void *memory;
    while (UNLIKELY(!(memory = bump(arena, size)))) {
        if (reuse_spare(arena, size))
            continue;
        Bytes block;
        TRY(memory_acquire(arena->budget, next_chunk_size(arena, size), &block, err));
        push_chunk(arena, block);
    }
    *out = (Bytes){memory, size};
    return OK;
}

ArenaMark arena_mark(const Arena *arena)
{
    return (ArenaMark){arena->chunks, arena->next};
}

void arena_rewind(Arena *arena, ArenaMark mark)
{
    while (arena->chunks != mark.chunk) {
        ArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        arena->size -= chunk->size;
        chunk->previous = arena->spares;
        arena->spares = chunk;
        ASAN_POISON_MEMORY_REGION(chunk->data, chunk->size - sizeof *chunk);
    }
    arena->next = mark.next;
    arena->end = mark.chunk ? chunk_end(mark.chunk) : NULL;
}

void arena_reset(Arena *arena)
{
    arena_rewind(arena, (ArenaMark){0});
}

void arena_free(Arena *arena)
{
    /* Copied first: the arena may lie in one of its own chunks. */
    Arena old = *arena;
    *arena = arena_make(old.budget);
    release_chunks(old.budget, old.spares);
    release_chunks(old.budget, old.chunks);
}
