/* Whether a text is new is as good as random, and a large table is beyond the cache. So a few rows at a time
 * go through passes that sort them without a branch, and each pass prefetches for the next. */
#include "storage/load/write_intern.h"

enum { CACHED_ENTRIES = 4096, PROBE_ROWS = 256, BUCKET_SLOTS = 8, ENTRIES_PER_BUCKET_MAX = 6 };

/* One cache line, which fills from the front and then overflows into the next. */
typedef struct {
    uint32_t hashes[BUCKET_SLOTS];
    uint32_t entries[BUCKET_SLOTS]; /* from 1; 0 marks a free slot */
} Bucket;

typedef struct {
    uint16_t rows[PROBE_ROWS];
    size_t count;
} Rows;

static ALWAYS_INLINE void note_if(Rows *list, size_t row, bool wanted)
{
    list->rows[list->count] = (uint16_t)row;
    list->count += wanted;
}

void interner_init(Interner *interner, Budget *budget)
{
    *interner = (Interner){.bytes = arena_make(budget)};
}

void interner_keep_only_bytes(Interner *interner)
{
    memory_release(interner->bytes.budget, &interner->entries);
    memory_release(interner->bytes.budget, &interner->buckets);
    interner->count = 0;
    interner->bucket_count = 0;
}

void interner_free(Interner *interner)
{
    interner_keep_only_bytes(interner);
    arena_free(&interner->bytes);
}

Status interner_expect(Interner *interner, size_t count, Error *err)
{
    return memory_grow(interner->bytes.budget, &interner->entries, interner->count * sizeof(Text),
                       count * sizeof(Text), err);
}

/* ---- Buckets ---- */

static ALWAYS_INLINE Bucket *home_of(const Interner *interner, uint32_t hash)
{
    return (Bucket *)interner->buckets.data + hash_bucket(hash, interner->bucket_count);
}

static Bucket *bucket_after(const Interner *interner, Bucket *bucket)
{
    Bucket *first = interner->buckets.data;
    return bucket + 1 < first + interner->bucket_count ? bucket + 1 : first;
}

static ALWAYS_INLINE uint32_t slots_used(const Bucket *bucket)
{
    uint32_t used = 0;
    for (size_t i = 0; i < BUCKET_SLOTS; i++)
        used += bucket->entries[i] != 0;
    return used;
}

/* The entry with this hash, or 0. If there are several, a number that means nothing. */
static ALWAYS_INLINE uint32_t likely_entry(const Bucket *bucket, uint32_t hash)
{
    uint32_t entry = 0;
    for (size_t i = 0; i < BUCKET_SLOTS; i++)
        entry |= bucket->entries[i] & -(uint32_t)(bucket->hashes[i] == hash);
    return entry;
}

static ALWAYS_INLINE void place(const Interner *interner, uint32_t hash, uint32_t entry)
{
    Bucket *bucket = home_of(interner, hash);
    while (bucket->entries[BUCKET_SLOTS - 1])
        bucket = bucket_after(interner, bucket);
    uint32_t slot = slots_used(bucket);
    bucket->hashes[slot] = hash;
    bucket->entries[slot] = entry;
}

static Status reserve(Interner *interner, uint32_t extra, Error *err)
{
    size_t wanted = (size_t)interner->count + extra;
    TRY(interner_expect(interner, wanted, err));
    if (wanted <= (size_t)interner->bucket_count * ENTRIES_PER_BUCKET_MAX)
        return OK;

    Bytes old = interner->buckets;
    size_t old_count = interner->bucket_count,
           count = (size_t)1 << bit_width(wanted / ENTRIES_PER_BUCKET_MAX);
    TRY(memory_acquire(interner->bytes.budget, count * sizeof(Bucket), &interner->buckets, err));
    memset(interner->buckets.data, 0, count * sizeof(Bucket));
    interner->bucket_count = (uint32_t)count;
    for (size_t i = 0; i < old_count; i++) {
        const Bucket *bucket = (const Bucket *)old.data + i;
        for (uint32_t slot = 0, used = slots_used(bucket); slot < used; slot++)
            place(interner, bucket->hashes[slot], bucket->entries[slot]);
    }
    memory_release(interner->bytes.budget, &old);
    return OK;
}

/* A new entry still points at the caller's bytes. */
static ALWAYS_INLINE int32_t find_or_add(Interner *interner, const Text *text, uint32_t hash)
{
    Text *entries = interner->entries.data;
    for (Bucket *bucket = home_of(interner, hash);; bucket = bucket_after(interner, bucket)) {
        for (uint32_t slot = 0, used = likely_entry(bucket, hash) ? slots_used(bucket) : 0; slot < used;
             slot++)
            if (bucket->hashes[slot] == hash && text_equal(&entries[bucket->entries[slot] - 1], text))
                return (int32_t)bucket->entries[slot] - 1;
        if (!bucket->entries[BUCKET_SLOTS - 1])
            break;
    }
    entries[interner->count++] = *text;
    place(interner, hash, interner->count);
    return (int32_t)interner->count - 1;
}

/* ---- Passes ---- */

static void hash_texts(const Text *texts, size_t count, uint32_t *hashes)
{
    Rows longs;
    longs.count = 0;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = (uint32_t)(hash_u64(texts[i].head ^ hash_combine(texts[i].tail, 0)) >> 32);
        note_if(&longs, i, texts[i].length > TEXT_INLINE);
    }
    for (const uint16_t *row = longs.rows; row < longs.rows + longs.count; row++)
        hashes[*row] = (uint32_t)hash_bytes(texts[*row].pointer, texts[*row].length);
}

/* Gives each row the code of some entry, and -1 where there is no likely one. */
static void guess_codes(const Interner *interner, const uint32_t *hashes, size_t count, int32_t *codes)
{
    const Text *entries = interner->entries.data;
    for (size_t i = 0; interner->count > CACHED_ENTRIES && i < count; i++)
        __builtin_prefetch(home_of(interner, hashes[i]));
    for (size_t i = 0; i < count; i++) {
        uint32_t entry = MIN(likely_entry(home_of(interner, hashes[i]), hashes[i]), interner->count);
        __builtin_prefetch(&entries[entry - (entry > 0)]);
        codes[i] = (int32_t)entry - 1;
    }
}

/* Lists the rows whose guess was wrong. */
static void check_guesses(const Interner *interner, const Text *texts, const int32_t *codes, size_t count,
                          Rows *wrong)
{
    const Text *entries = interner->entries.data;
    Rows longs;
    longs.count = wrong->count = 0;
    for (size_t i = 0; i < count; i++) {
        const Text *entry = &entries[MAX(codes[i], 0)];
        bool begins_alike = (codes[i] >= 0) & (entry->head == texts[i].head);
        bool is_long = texts[i].length > TEXT_INLINE;
        note_if(&longs, i, begins_alike & is_long);
        note_if(wrong, i, !(begins_alike & (is_long | (entry->tail == texts[i].tail))));
    }
    for (const uint16_t *row = longs.rows; row < longs.rows + longs.count; row++) {
        const Text *entry = &entries[codes[*row]];
        __builtin_prefetch(entry->pointer);
        __builtin_prefetch(entry->pointer + entry->length / 2);
        __builtin_prefetch(entry->pointer + entry->length);
    }
    for (const uint16_t *row = longs.rows; row < longs.rows + longs.count; row++)
        if (UNLIKELY(memcmp(entries[codes[*row]].pointer, texts[*row].pointer, texts[*row].length) != 0))
            wrong->rows[wrong->count++] = *row;
}

static Status add_some(Interner *interner, const Vector *vector, uint32_t rows, int32_t *codes, Error *err)
{
    const Text *texts = vector->values;
    uint32_t hashes[PROBE_ROWS], known = interner->count;
    Rows wrong;
    TRY(reserve(interner, rows, err));
    hash_texts(texts, rows, hashes);
    guess_codes(interner, hashes, rows, codes);
    check_guesses(interner, texts, codes, rows, &wrong);
    for (const uint16_t *row = wrong.rows; row < wrong.rows + wrong.count; row++)
        if (!vector_is_null(vector, *row))
            codes[*row] = find_or_add(interner, &texts[*row], hashes[*row]);
    for (size_t i = 0; vector->nulls && i < rows; i++)
        codes[i] = vector->nulls[i] ? 0 : codes[i];
    return texts_keep((Text *)interner->entries.data + known, interner->count - known, &interner->bytes, err);
}

Status interner_add(Interner *interner, const Vector *texts, uint32_t rows, int32_t *codes, Error *err)
{
    for (uint32_t first = 0; first < rows; first += PROBE_ROWS) {
        Vector some = vector_slice(texts, first);
        TRY(add_some(interner, &some, MIN(rows - first, PROBE_ROWS), codes + first, err));
    }
    return OK;
}
