#include "sql/base/memory.h"
#include "sql/base/log.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)
#define BLOCK_MAX (1024 * GIB)
#ifdef __SANITIZE_ADDRESS__
#define POOLED_MIN SIZE_MAX /* so that the sanitizer sees every block */
#else
#define POOLED_MIN (64 * KIB)
#endif

enum { CLASSES_PER_DOUBLING = 4, CLASS_COUNT = 64 * CLASSES_PER_DOUBLING };

/* Fresh pages cost more than most work on them, above all in a virtual machine. So a block is kept for as
 * long as a user might take between two queries. */
enum { IDLE_PERIODS_MAX = 10 };

/* Lies at the start of a pooled block. */
typedef struct Idle {
    struct Idle *next;
    size_t size;
    uint64_t period; /* the trim period in which it was released */
} Idle;

static struct {
    pthread_mutex_t lock;
    Idle *idle[CLASS_COUNT]; /* the most recently released first */
    size_t mapped, limit;
    uint64_t period;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .limit = SIZE_MAX};

static size_t class_step(size_t size)
{
    return ((size_t)1 << (bit_width(size) - 1)) / CLASSES_PER_DOUBLING;
}

static size_t block_size(size_t wanted)
{
    return round_up(MAX(wanted, 1), wanted < POOLED_MIN ? CACHE_LINE : class_step(wanted));
}

static Idle **idle_list(size_t size)
{
    return &pool.idle[(size_t)bit_width(size) * CLASSES_PER_DOUBLING +
                      size / class_step(size) % CLASSES_PER_DOUBLING];
}

/* The padding is a page of its own, so that a power of two fills its huge pages exactly. */
static size_t mapping_size(size_t size)
{
    return round_up(size + MEMORY_PADDING, (size_t)getpagesize());
}

static void *map_block(size_t size)
{
    size_t length = mapping_size(size), slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *mapping = mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapping;
    size_t head = round_up((uintptr_t)mapping, HUGE_PAGE) - (uintptr_t)mapping;
    if (head)
        munmap(mapping, head);
    munmap(mapping + head + length, slack - head);
    madvise(mapping + head, length, MADV_HUGEPAGE);
    return mapping + head;
}

static void unmap_all(Idle *blocks)
{
    while (blocks) {
        Idle *block = blocks;
        blocks = block->next;
        munmap(block, mapping_size(block->size));
    }
}

/* Moves *link's block from the pool to *evicted. Under the lock. */
static void evict(Idle **link, Idle **evicted)
{
    Idle *block = *link;
    *link = block->next;
    pool.mapped -= block->size;
    block->next = *evicted;
    *evicted = block;
}

static void *take_block(size_t size)
{
    if (size < POOLED_MIN)
        return aligned_alloc(CACHE_LINE, size + MEMORY_PADDING);

    Idle *evicted = NULL;
    pthread_mutex_lock(&pool.lock);
    Idle **list = idle_list(size), *reused = *list;
    if (reused) {
        *list = reused->next;
    } else {
        pool.mapped += size;
        for (size_t class = CLASS_COUNT; class -- > 0 && pool.mapped > pool.limit;)
            while (pool.idle[class] && pool.mapped > pool.limit)
                evict(&pool.idle[class], &evicted);
    }
    pthread_mutex_unlock(&pool.lock);
    unmap_all(evicted);

    void *block = reused ? reused : map_block(size);
    if (!block) {
        pthread_mutex_lock(&pool.lock);
        pool.mapped -= size;
        pthread_mutex_unlock(&pool.lock);
    }
    return block;
}

static void return_block(Bytes block)
{
    if (block.size < POOLED_MIN) {
        free(block.data);
        return;
    }
    pthread_mutex_lock(&pool.lock);
    Idle **list = idle_list(block.size);
    *(Idle *)block.data = (Idle){.next = *list, .size = block.size, .period = pool.period};
    *list = block.data;
    pthread_mutex_unlock(&pool.lock);
}

static void *must_have(void *memory, size_t size)
{
    if (!memory) {
        log_error("the system refused %zu bytes of memory", size);
        abort();
    }
    return memory;
}

Status memory_acquire(Budget *budget, size_t size, Bytes *out, Error *err)
{
    if (size > BLOCK_MAX)
        return fail(err, ERR_MEMORY, "out of memory: cannot hold %zu bytes in one piece", size);
    size = block_size(size);
    TRY(budget_charge(budget, size, err));
    void *data = take_block(size);
    if (!data) {
        budget_refund(budget, size);
        return fail(err, ERR_MEMORY, "out of memory: the system refused %zu bytes", size);
    }
    *out = (Bytes){data, size};
    return OK;
}

Bytes memory_overdraw(Budget *budget, size_t size)
{
    size = block_size(size);
    budget_overdraw(budget, size);
    return (Bytes){must_have(take_block(size), size), size};
}

Status memory_grow(Budget *budget, Bytes *block, size_t used, size_t size, Error *err)
{
    if (block->data && size <= block->size)
        return OK;
    Bytes larger;
    TRY(memory_acquire(budget, MAX(size, 2 * block->size), &larger, err));
    if (block->data)
        memcpy(larger.data, block->data, used);
    memory_release(budget, block);
    *block = larger;
    return OK;
}

void memory_release(Budget *budget, Bytes *block)
{
    Bytes released = *block;
    *block = (Bytes){0};
    if (!released.data)
        return;
    budget_refund(budget, released.size);
    return_block(released);
}

void memory_set_limit(size_t bytes)
{
    pthread_mutex_lock(&pool.lock);
    pool.limit = bytes;
    pthread_mutex_unlock(&pool.lock);
}

void memory_trim(void)
{
    Idle *evicted = NULL;
    pthread_mutex_lock(&pool.lock);
    for (size_t class = 0; class < CLASS_COUNT; class ++) {
        Idle **link = &pool.idle[class];
        while (*link && pool.period - (*link)->period < IDLE_PERIODS_MAX)
            link = &(*link)->next;
        while (*link)
            evict(link, &evicted);
    }
    pool.period++;
    pthread_mutex_unlock(&pool.lock);
    unmap_all(evicted);
}

void *heap_new(size_t size)
{
    return must_have(calloc(1, MAX(size, 1)), size);
}

void *heap_resize(void *memory, size_t size)
{
    return must_have(realloc(memory, MAX(size, 1)), size);
}
