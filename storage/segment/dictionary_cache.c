#include "storage/segment/dictionary_cache.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* A dictionary is decoded once this share of it has been fetched entry by entry, or at once if small. */
enum { ENTRIES_PER_READ = 16, SMALL_DICTIONARY = 1024 };

struct CachedDictionary {
    Dictionary dictionary;
    SegmentColumn *column;
    Bytes views, bytes;
    Budget *budget;
    size_t pins;
    TAILQ_ENTRY(CachedDictionary) link; /* in cache.idle, while nothing pins it */
};

static struct {
    pthread_mutex_t lock;
    Budget *budget;
    TAILQ_HEAD(, CachedDictionary) idle; /* least recently used first */
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .idle = TAILQ_HEAD_INITIALIZER(cache.idle)};

void segment_cache_set_budget(Budget *budget)
{
    cache.budget = budget;
}

static void discard(CachedDictionary *cached)
{
    memory_release(cached->budget, &cached->views);
    memory_release(cached->budget, &cached->bytes);
    free(cached);
}

/* Under the lock. */
static void evict(CachedDictionary *cached)
{
    assert(cached->pins == 0);
    TAILQ_REMOVE(&cache.idle, cached, link);
    cached->column->cached = NULL;
    discard(cached);
}

static bool evict_oldest(void)
{
    pthread_mutex_lock(&cache.lock);
    CachedDictionary *oldest = TAILQ_FIRST(&cache.idle);
    bool found = oldest != NULL;
    if (found)
        evict(oldest);
    pthread_mutex_unlock(&cache.lock);
    return found;
}

static bool reserve(Budget *budget, size_t size, Bytes *out)
{
    Error ignored;
    while (memory_acquire(budget, size, out, &ignored) != OK)
        if (!evict_oldest())
            return false;
    return true;
}

/* NULL if there is no room. */
static CachedDictionary *allocate(SegmentColumn *column)
{
    const ColumnHeader *header = column->header;
    size_t views = header->entry_count * sizeof(Text);
    size_t bytes = header->compressed ? header->entry_bytes + MEMORY_PADDING : 0;
    if (cache.budget && views + bytes > budget_limit(cache.budget) / 2)
        return NULL;
    CachedDictionary *cached = heap_new(sizeof *cached);
    *cached = (CachedDictionary){.column = column, .budget = cache.budget, .pins = 1};
    if (!reserve(cached->budget, views, &cached->views) ||
        (bytes > 0 && !reserve(cached->budget, bytes, &cached->bytes))) {
        discard(cached);
        return NULL;
    }
    cached->dictionary = (Dictionary){.id = dictionary_new_id(),
                                      .entries = cached->views.data,
                                      .count = header->entry_count,
                                      .distinct = true,
                                      .sorted = true};
    return cached;
}

static Status decode(CachedDictionary *cached, Error *err)
{
    const SymbolTable *symbols;
    TRY(column_symbols(cached->column, &symbols, err));
    char *room = cached->bytes.data;
    for (uint32_t i = 0; i < blocks_for(cached->dictionary.count); i++) {
        const BlockHeader *block;
        TRY(column_entry_block(cached->column, i, &block, err));
        block_read_all_texts(block, symbols, room, (Text *)cached->views.data + (size_t)i * BLOCK_ROWS);
        if (symbols)
            room += block->text_bytes;
    }
    return OK;
}

/* Pins the column's dictionary if it has one; otherwise says whether the caller should decode it. */
static CachedDictionary *look_up(SegmentColumn *column, size_t reads, bool *should_decode)
{
    uint32_t count = column->header->entry_count;
    pthread_mutex_lock(&cache.lock);
    CachedDictionary *cached = column->cached;
    if (cached && cached->pins++ == 0)
        TAILQ_REMOVE(&cache.idle, cached, link);
    if (!cached && !column->being_decoded) {
        column->uncached_reads += reads;
        column->being_decoded =
            count <= SMALL_DICTIONARY || column->uncached_reads >= count / ENTRIES_PER_READ;
        *should_decode = column->being_decoded;
    }
    pthread_mutex_unlock(&cache.lock);
    return cached;
}

static Status decode_and_publish(SegmentColumn *column, CachedDictionary **out, Error *err)
{
    CachedDictionary *cached = allocate(column);
    Status status = cached ? decode(cached, err) : OK;
    if (status != OK) {
        discard(cached);
        cached = NULL;
    }
    pthread_mutex_lock(&cache.lock);
    *out = column->cached = cached;
    column->being_decoded = false;
    column->uncached_reads = 0;
    pthread_mutex_unlock(&cache.lock);
    return status;
}

Status dictionary_acquire(SegmentColumn *column, size_t reads, DictionaryPins *pins, const Dictionary **out,
                          Error *err)
{
    bool should_decode = false;
    CachedDictionary *cached = look_up(column, reads, &should_decode);
    if (should_decode)
        TRY(decode_and_publish(column, &cached, err));
    if (cached)
        LIST_PUSH(pins->arena, &pins->held, cached);
    *out = cached ? &cached->dictionary : NULL;
    return OK;
}

void dictionary_release_all(DictionaryPins *pins)
{
    if (pins->held.count == 0)
        return;
    pthread_mutex_lock(&cache.lock);
    FOR_EACH (held, pins->held)
        if (--(*held)->pins == 0)
            TAILQ_INSERT_TAIL(&cache.idle, *held, link);
    pthread_mutex_unlock(&cache.lock);
    pins->held.count = 0;
}

void dictionary_forget(SegmentColumn *column)
{
    pthread_mutex_lock(&cache.lock);
    if (column->cached)
        evict(column->cached);
    pthread_mutex_unlock(&cache.lock);
}
