/* Whether a text is new is as good as random, and a large table is beyond the cache. So a few rows at a time
 * go through passes that sort them without a branch, and each pass prefetches for the next. */
#include "storage/load/write_intern.h"
#include "sql/sketch/hyperloglog.h"

enum { PROBE_ROWS = 256, BUCKET_SLOTS = 8, ENTRIES_PER_BUCKET_MAX = 6, EARLY_ENTRIES = 64 };

/* One cache line, which fills from the front and then overflows into the next. */
typedef struct {
    uint32_t hashes[BUCKET_SLOTS];  /* the high half of text_hash */
    uint32_t entries[BUCKET_SLOTS]; /* from 1; 0 marks a free slot */
} Bucket;

typedef struct {
    uint16_t items[PROBE_ROWS];
    size_t count;
} Rows;

static ALWAYS_INLINE void note_if(Rows *list, size_t row, bool wanted)
{
    list->items[list->count] = (uint16_t)row;
    list->count += wanted;
}

void interner_close(Interner *interner)
{
    memory_release(interner->bytes->budget, &interner->buckets);
    interner->bucket_count = 0;
}

void interner_free(Interner *interner)
{
    interner_close(interner);
    memory_release(interner->bytes->budget, &interner->entries);
    *interner = (Interner){.bytes = interner->bytes};
}

Status interner_expect(Interner *interner, size_t count, Error *err)
{
    return memory_grow(interner->bytes->budget, &interner->entries, interner->count * sizeof(Text),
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
    TRY(memory_acquire(interner->bytes->budget, count * sizeof(Bucket), &interner->buckets, err));
    memset(interner->buckets.data, 0, count * sizeof(Bucket));
    interner->bucket_count = (uint32_t)count;
    for (size_t i = 0; i < old_count; i++) {
        const Bucket *bucket = (const Bucket *)old.data + i;
        for (uint32_t slot = 0, used = slots_used(bucket); slot < used; slot++)
            place(interner, bucket->hashes[slot], bucket->entries[slot]);
    }
    memory_release(interner->bytes->budget, &old);
    return OK;
}

/* A sketch seldom looks past the high half of a hash. */
void interner_sketch(const Interner *interner, uint8_t *registers, unsigned precision)
{
    const Bucket *buckets = interner->buckets.data;
    for (size_t i = 0; i < interner->bucket_count; i++)
        for (uint32_t slot = 0, used = slots_used(&buckets[i]); slot < used; slot++)
            hll_add(registers, precision, (uint64_t)buckets[i].hashes[slot] << 32 | UINT32_MAX);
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

static ALWAYS_INLINE uint8_t early_slot(const Text *text)
{
    return (uint8_t)((text->head + text->tail) * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

/* The earlier of two wins a slot, as it is likely to be the more frequent. */
static void note_early_entries(Interner *interner)
{
    const Text *entries = interner->entries.data;
    for (uint32_t code = MIN(interner->count, EARLY_ENTRIES); code-- > 0;)
        if (entries[code].length <= TEXT_INLINE)
            interner->early_codes[early_slot(&entries[code])] = (uint8_t)code;
}

/* Most columns have a few short values, or one that fills most rows. Settles those rows and the NULLs, and
 * lists the rest. */
static void find_early_entries(const Interner *interner, const Vector *vector, size_t count, int32_t *codes,
                               Rows *rest)
{
    static const Text none = {.head = UINT64_MAX};
    const Text *entries = interner->count > 0 ? interner->entries.data : &none, *texts = vector->values;
    rest->count = 0;
    for (size_t i = 0; i < count; i++) {
        bool has_value = !vector_is_null(vector, i);
        uint8_t code = interner->early_codes[early_slot(&texts[i])];
        bool differs = (entries[code].head ^ texts[i].head) | (entries[code].tail ^ texts[i].tail);
        codes[i] = code * has_value;
        note_if(rest, i, differs & has_value);
    }
}

static void hash_texts(const Text *texts, const Rows *rows, uint32_t *hashes)
{
    Rows shorts, longs;
    shorts.count = longs.count = 0;
    FOR_EACH (row, *rows) {
        note_if(&shorts, *row, texts[*row].length <= TEXT_INLINE);
        note_if(&longs, *row, texts[*row].length > TEXT_INLINE);
    }
    FOR_EACH (row, shorts)
        hashes[*row] = (uint32_t)(text_hash(&texts[*row]) >> 32);
    FOR_EACH (row, longs)
        hashes[*row] = (uint32_t)(text_hash(&texts[*row]) >> 32);
}

/* Gives each row the code of some entry, and -1 where there is no likely one. */
static void guess_codes(const Interner *interner, const uint32_t *hashes, const Rows *rows, int32_t *codes)
{
    const Text *entries = interner->entries.data;
    FOR_EACH (row, *rows)
        __builtin_prefetch(home_of(interner, hashes[*row]));
    FOR_EACH (row, *rows) {
        const Bucket *home = home_of(interner, hashes[*row]);
        uint32_t entry = MIN(likely_entry(home, hashes[*row]), interner->count);
        __builtin_prefetch(&entries[entry - (entry > 0)]);
        __builtin_prefetch(home + ((entry == 0) & (home->entries[BUCKET_SLOTS - 1] != 0)));
        codes[*row] = (int32_t)entry - 1;
    }
}

/* Lists the rows whose guess was wrong. */
static void check_guesses(const Interner *interner, const Text *texts, const int32_t *codes, const Rows *rows,
                          Rows *wrong)
{
    const Text *entries = interner->entries.data;
    Rows longs;
    longs.count = wrong->count = 0;
    FOR_EACH (row, *rows) {
        const Text *entry = &entries[MAX(codes[*row], 0)], *text = &texts[*row];
        bool begins_alike = (codes[*row] >= 0) & (entry->head == text->head);
        bool is_long = text->length > TEXT_INLINE;
        note_if(&longs, *row, begins_alike & is_long);
        note_if(wrong, *row, !(begins_alike & (is_long | (entry->tail == text->tail))));
    }
    FOR_EACH (row, longs) {
        const Text *entry = &entries[codes[*row]];
        __builtin_prefetch(entry->pointer);
        __builtin_prefetch(entry->pointer + entry->length / 2);
        __builtin_prefetch(entry->pointer + entry->length - 1);
    }
    FOR_EACH (row, longs)
        if (UNLIKELY(memcmp(entries[codes[*row]].pointer, texts[*row].pointer, texts[*row].length) != 0))
            wrong->items[wrong->count++] = *row;
}

static Status add_some(Interner *interner, const Vector *vector, uint32_t rows, int32_t *codes, Error *err)
{
    const Text *texts = vector->values;
    uint32_t hashes[PROBE_ROWS], known = interner->count;
    Rows rest, wrong;
    TRY(reserve(interner, rows, err));
    find_early_entries(interner, vector, rows, codes, &rest);
    hash_texts(texts, &rest, hashes);
    guess_codes(interner, hashes, &rest, codes);
    check_guesses(interner, texts, codes, &rest, &wrong);
    FOR_EACH (row, wrong)
        codes[*row] = find_or_add(interner, &texts[*row], hashes[*row]);
    if (known < MIN(interner->count, EARLY_ENTRIES))
        note_early_entries(interner);
    return texts_keep((Text *)interner->entries.data + known, interner->count - known, interner->bytes, err);
}

Status interner_add(Interner *interner, const Vector *texts, uint32_t rows, int32_t *codes, Error *err)
{
    for (uint32_t first = 0; first < rows; first += PROBE_ROWS) {
        Vector some = vector_slice(texts, first);
        TRY(add_some(interner, &some, MIN(rows - first, PROBE_ROWS), codes + first, err));
    }
    return OK;
}
