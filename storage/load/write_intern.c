#include "storage/load/write_intern.h"

/* A table beyond the cache is probed a few rows at a time, in passes that prefetch for each other. */
enum { CACHED_ENTRIES = 4096, PROBE_ROWS = 256 };

typedef struct {
    uint32_t hash;
    uint32_t entry; /* from 1; 0 marks a free slot */
} Slot;

void interner_init(Interner *interner, Budget *budget)
{
    *interner = (Interner){.bytes = arena_make(budget)};
}

void interner_keep_only_bytes(Interner *interner)
{
    memory_release(interner->bytes.budget, &interner->entries);
    memory_release(interner->bytes.budget, &interner->slots);
    interner->count = 0;
    interner->slot_bits = 0;
}

void interner_free(Interner *interner)
{
    interner_keep_only_bytes(interner);
    arena_free(&interner->bytes);
}

static size_t home_of(uint32_t hash, unsigned slot_bits)
{
    return hash >> (32 - slot_bits);
}

Status interner_expect(Interner *interner, size_t count, Error *err)
{
    return memory_grow(interner->bytes.budget, &interner->entries, interner->count * sizeof(Text),
                       count * sizeof(Text), err);
}

/* Makes room for `extra` more entries, with the table at most two thirds full. */
static Status reserve(Interner *interner, uint32_t extra, Error *err)
{
    Budget *budget = interner->bytes.budget;
    size_t wanted = (size_t)interner->count + extra;
    TRY(interner_expect(interner, wanted, err));
    unsigned bits = bit_width(wanted + wanted / 2);
    if (bits <= interner->slot_bits)
        return OK;

    Bytes grown;
    TRY(memory_acquire(budget, sizeof(Slot) << bits, &grown, err));
    Slot *slots = memset(grown.data, 0, sizeof(Slot) << bits);
    const Slot *old = interner->slots.data;
    for (size_t i = 0, mask = ((size_t)1 << bits) - 1; old && i < (size_t)1 << interner->slot_bits; i++) {
        if (!old[i].entry)
            continue;
        size_t at = home_of(old[i].hash, bits);
        while (slots[at].entry)
            at = (at + 1) & mask;
        slots[at] = old[i];
    }
    memory_release(budget, &interner->slots);
    interner->slots = grown;
    interner->slot_bits = bits;
    return OK;
}

/* Inline, or the compiler would find that it has no effect and drop the call. */
static ALWAYS_INLINE void prefetch_matches(const Interner *interner, const uint32_t *hashes, size_t count)
{
    const Slot *slots = interner->slots.data;
    const Text *entries = interner->entries.data;
    uint32_t likely[PROBE_ROWS];
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&slots[home_of(hashes[i], interner->slot_bits)]);
    for (size_t i = 0; i < count; i++) {
        size_t at = home_of(hashes[i], interner->slot_bits), mask = ((size_t)1 << interner->slot_bits) - 1;
        while ((slots[at].entry != 0) & (slots[at].hash != hashes[i]))
            at = (at + 1) & mask;
        likely[i] = slots[at].entry - (slots[at].entry > 0);
        __builtin_prefetch(&entries[likely[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        const char *bytes = text_data(&entries[likely[i]]);
        __builtin_prefetch(bytes);
        __builtin_prefetch(bytes + entries[likely[i]].length / 2);
        __builtin_prefetch(bytes + entries[likely[i]].length);
    }
}

static Status add_entry(Interner *interner, const Text *text, Error *err)
{
    Text *entry = (Text *)interner->entries.data + interner->count;
    *entry = *text;
    TRY(texts_keep(entry, 1, &interner->bytes, err));
    interner->count++;
    return OK;
}

static ALWAYS_INLINE Slot *find_slot(const Interner *interner, const Text *text, uint32_t hash)
{
    Slot *slots = interner->slots.data;
    const Text *entries = interner->entries.data;
    size_t at = home_of(hash, interner->slot_bits), mask = ((size_t)1 << interner->slot_bits) - 1;
    while (slots[at].entry && (slots[at].hash != hash || !text_equal(&entries[slots[at].entry - 1], text)))
        at = (at + 1) & mask;
    return &slots[at];
}

/* Short and long texts come in no order, so they are parted without a branch. */
static void hash_texts(const Text *texts, size_t count, uint32_t *hashes)
{
    uint16_t longs[PROBE_ROWS];
    size_t long_count = 0;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = (uint32_t)(hash_u64(texts[i].head ^ hash_combine(texts[i].tail, 0)) >> 32);
        longs[long_count] = (uint16_t)i;
        long_count += texts[i].length > TEXT_INLINE;
    }
    for (size_t i = 0; i < long_count; i++)
        hashes[longs[i]] = (uint32_t)hash_bytes(texts[longs[i]].pointer, texts[longs[i]].length);
}

/* Codes the short texts that are in their home slots, and lists the other rows. */
static size_t match_at_home(const Interner *interner, const Text *texts, const uint32_t *hashes, size_t count,
                            int32_t *codes, uint16_t *others)
{
    const Slot *slots = interner->slots.data;
    const Text *entries = interner->entries.data;
    size_t other_count = 0;
    for (size_t i = 0, bits = interner->slot_bits; i < count; i++) {
        uint32_t entry = slots[home_of(hashes[i], (unsigned)bits)].entry, code = entry - (entry > 0);
        codes[i] = (int32_t)code;
        others[other_count] = (uint16_t)i;
        other_count += ((entries[code].head ^ texts[i].head) | (entries[code].tail ^ texts[i].tail)) != 0;
    }
    return other_count;
}

static Status add_some(Interner *interner, const Vector *vector, uint32_t rows, int32_t *codes, Error *err)
{
    const Text *texts = vector->values;
    uint32_t hashes[PROBE_ROWS];
    uint16_t others[PROBE_ROWS];
    TRY(reserve(interner, rows, err));
    hash_texts(texts, rows, hashes);
    bool is_small = interner->count > 0 && interner->count <= CACHED_ENTRIES;
    size_t other_count = is_small ? match_at_home(interner, texts, hashes, rows, codes, others) : rows;
    if (interner->count > CACHED_ENTRIES)
        prefetch_matches(interner, hashes, rows);
    for (size_t other = 0; other < other_count; other++) {
        size_t i = is_small ? others[other] : other;
        if (vector_is_null(vector, i))
            continue;
        Slot *slot = find_slot(interner, &texts[i], hashes[i]);
        if (!slot->entry) {
            TRY(add_entry(interner, &texts[i], err));
            *slot = (Slot){hashes[i], interner->count};
        }
        codes[i] = (int32_t)slot->entry - 1;
    }
    for (size_t i = 0; vector->nulls && i < rows; i++)
        codes[i] = vector->nulls[i] ? 0 : codes[i];
    return OK;
}

Status interner_add(Interner *interner, const Vector *texts, uint32_t rows, int32_t *codes, Error *err)
{
    for (uint32_t first = 0; first < rows; first += PROBE_ROWS) {
        Vector some = vector_slice(texts, first);
        TRY(add_some(interner, &some, MIN(rows - first, PROBE_ROWS), codes + first, err));
    }
    return OK;
}
