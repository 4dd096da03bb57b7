#include "storage/segment/dictionary_cache.h"
#include "storage/segment/sparse.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* A dictionary is decoded once this share of it has been fetched entry by entry, or at once if small. */
enum { ENTRIES_PER_READ = 16, SMALL_DICTIONARY = 1024 };
#define TURN_BYTES (4 * MIB) /* decoded in one call */

struct CachedDictionary {
    Dictionary dictionary;
    SegmentColumn *column;
    Bytes views, bytes; /* the entries' hashes follow their views */
    Budget *budget;
    uint32_t entries_decoded;
    size_t bytes_decoded;
    size_t pins;
    TAILQ_ENTRY(CachedDictionary) link; /* in cache.idle, while nothing pins it */
};

static struct {
    pthread_mutex_t lock;
    Budget *budget;
    TAILQ_HEAD(, CachedDictionary) idle; /* least recently used first */
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .idle = TAILQ_HEAD_INITIALIZER(cache.idle)};

/* Under the lock. An idle dictionary gives way to any query that is short of memory. */
static void set_idle(CachedDictionary *cached, bool idle)
{
    if (idle)
        TAILQ_INSERT_TAIL(&cache.idle, cached, link);
    else
        TAILQ_REMOVE(&cache.idle, cached, link);
    size_t bytes = cached->views.size + cached->bytes.size;
    if (cached->budget && cached->budget->parent)
        cached->budget->parent->reclaimable += idle ? bytes : -bytes;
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
    set_idle(cached, false);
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

void segment_cache_set_budget(Budget *budget)
{
    cache.budget = budget;
    if (budget && budget->parent)
        budget->parent->reclaim = evict_oldest;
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
    size_t views = header->entry_count * (sizeof(Text) + sizeof(uint64_t));
    bool has_own_bytes = header->compressed || segment_supplier(column->segment);
    size_t bytes = has_own_bytes ? header->entry_bytes + MEMORY_PADDING : 0;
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
    cached->dictionary.hashes = (const uint64_t *)(cached->dictionary.entries + header->entry_count);
    return cached;
}

static bool is_complete(const CachedDictionary *cached)
{
    return cached && cached->entries_decoded == cached->dictionary.count;
}

static Status decode_some(CachedDictionary *cached, Error *err)
{
    const SymbolTable *symbols;
    TRY(column_symbols(cached->column, &symbols, err));
    for (size_t work = 0; work < TURN_BYTES && !is_complete(cached);) {
        const BlockHeader *block;
        TRY(column_entry_block(cached->column, cached->entries_decoded / BLOCK_ROWS, &block, err));
        if (block->text_bytes > cached->column->header->entry_bytes - cached->bytes_decoded)
            return fail(err, ERR_CORRUPT,
                        "a segment is corrupt: its dictionary is longer than its footer says");
        char *room = cached->bytes.data ? (char *)cached->bytes.data + cached->bytes_decoded : NULL;
        Text *entries = (Text *)cached->views.data + cached->entries_decoded;
        block_read_all_texts(block, symbols, room, entries);
        texts_hash(entries, block->rows, (uint64_t *)cached->dictionary.hashes + cached->entries_decoded);
        cached->entries_decoded += block->rows;
        cached->bytes_decoded += block->text_bytes;
        work += block->text_bytes + block->rows * sizeof(Text);
    }
    return OK;
}

/* Under the lock. */
static void unpin(CachedDictionary *cached)
{
    if (--cached->pins == 0)
        set_idle(cached, true);
}

/* Pins the column's dictionary, if there is one that no other thread is decoding. Says whether the caller
 * should take a turn at decoding. */
static CachedDictionary *look_up(SegmentColumn *column, size_t reads, bool *should_decode)
{
    uint32_t count = column->header->entry_count;
    pthread_mutex_lock(&cache.lock);
    CachedDictionary *cached = column->being_decoded ? NULL : column->cached;
    if (cached && cached->pins++ == 0)
        set_idle(cached, false);
    if (!column->being_decoded && !is_complete(cached)) {
        column->uncached_reads += reads;
        *should_decode = column->being_decoded =
            cached || count <= SMALL_DICTIONARY || column->uncached_reads >= count / ENTRIES_PER_READ;
    }
    pthread_mutex_unlock(&cache.lock);
    return cached;
}

/* *cached stays set, and pinned, only if this completes it. */
static Status take_turn(SegmentColumn *column, CachedDictionary **cached, Error *err)
{
    CachedDictionary *decoding = *cached ? *cached : allocate(column);
    Status status = decoding ? decode_some(decoding, err) : OK;
    pthread_mutex_lock(&cache.lock);
    column->cached = decoding;
    column->being_decoded = false;
    column->uncached_reads = 0;
    *cached = is_complete(decoding) ? decoding : NULL;
    if (decoding && !*cached)
        unpin(decoding);
    pthread_mutex_unlock(&cache.lock);
    return status;
}

Status dictionary_acquire(SegmentColumn *column, size_t reads, DictionaryPins *pins, const Dictionary **out,
                          Error *err)
{
    bool should_decode = false;
    CachedDictionary *cached = look_up(column, reads, &should_decode);
    if (should_decode)
        TRY(take_turn(column, &cached, err));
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
        unpin(*held);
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
