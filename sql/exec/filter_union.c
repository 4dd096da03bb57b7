#include "sql/exec/filter_union.h"

#define SENT_SET_BYTES_MAX (8 * MIB)
enum { SPARE_BITS = 1 << 20 }; /* for the gaps between bitmaps, before their bits grow coarser */

/* A join's bounds are integers. The set has no words if there is none. */
typedef struct {
    FilterBounds bounds;
    KeySet set;
} SentFilter;

static size_t bitmap_words(const KeySet *set)
{
    return (size_t)(set->max - set->min) / 64 / ((size_t)1 << set->shift) + 1;
}

static bool is_sound(const KeySet *set)
{
    if (set->shift >= 64)
        return false;
    if (!set->is_bitmap)
        return set->shift > 0 && set->word_count == (size_t)1 << (64 - set->shift);
    return set->min <= set->max && (u128)set->max - (u128)set->min < KEY_SPAN_MAX && set->shift < 32 &&
           set->word_count == bitmap_words(set);
}

static void code_set(Codec *codec, KeySet *set)
{
    void *words = codec_items(codec, &set->word_count, sizeof(uint64_t));
    if (set->word_count == 0)
        return;
    set->memory.data = words ? words : set->memory.data;
    codec_raw(codec, set->memory.data, set->word_count * sizeof(uint64_t));
    codec_bool(codec, &set->is_bitmap);
    codec_u32(codec, &set->shift);
    codec_i128(codec, &set->min);
    codec_i128(codec, &set->max);
    codec_require(codec, is_sound(set));
}

static void code_filter(Codec *codec, SentFilter *filter)
{
    codec_bool(codec, &filter->bounds.empty);
    codec_bool(codec, &filter->bounds.keeps_nulls);
    codec_bool(codec, &filter->bounds.min.null);
    codec_i128(codec, &filter->bounds.min.integer);
    codec_bool(codec, &filter->bounds.max.null);
    codec_i128(codec, &filter->bounds.max.integer);
    code_set(codec, &filter->set);
}

void filter_write(RuntimeFilter *filter, Buffer *out)
{
    SentFilter sent = {.bounds = {.min.null = true, .max.null = true, .keeps_nulls = true}};
    const KeySet *set = runtime_filter_bounds(filter, &sent.bounds) ? runtime_filter_set(filter) : NULL;
    if (set && set->word_count * sizeof(uint64_t) <= SENT_SET_BYTES_MAX)
        sent.set = *set;
    Codec codec = codec_writer(out);
    code_filter(&codec, &sent);
}

static void widen_bounds(FilterBounds *all, const FilterBounds *part)
{
    bool keeps_nulls = all->keeps_nulls || part->keeps_nulls;
    if (all->empty) {
        *all = *part;
    } else if (!part->empty) {
        all->min.null |= part->min.null;
        all->max.null |= part->max.null;
        all->min.integer = MIN(all->min.integer, part->min.integer);
        all->max.integer = MAX(all->max.integer, part->max.integer);
    }
    all->keeps_nulls = keeps_nulls;
}

/* Gives *all a form that can take in each of the parts. False if there is none. */
static bool shape_union(KeySet *all, const SentFilter *parts, size_t count)
{
    KeySet shape = parts[0].set;
    size_t bits = SPARE_BITS;
    for (const SentFilter *part = parts; part < parts + count; part++) {
        if (part->set.word_count == 0 || part->set.is_bitmap != shape.is_bitmap)
            return false;
        shape.min = MIN(shape.min, part->set.min);
        shape.max = MAX(shape.max, part->set.max);
        shape.shift = MAX(shape.shift, part->set.shift);
        bits += part->set.word_count * 64;
    }
    u128 distance = (u128)shape.max - (u128)shape.min;
    if (shape.is_bitmap && distance >= KEY_SPAN_MAX)
        return false;
    while (shape.is_bitmap && distance >> shape.shift > bits)
        shape.shift++;
    shape.word_count = shape.is_bitmap ? bitmap_words(&shape) : (size_t)1 << (64 - shape.shift);
    shape.memory = (Bytes){0};
    *all = shape;
    return true;
}

/* A bit of the part covers no more values than one of the whole, so it touches two at most. */
static void add_bitmap(KeySet *all, const KeySet *part)
{
    uint64_t *into = all->memory.data;
    const uint64_t *words = part->memory.data;
    size_t start = (size_t)(part->min - all->min), end = (size_t)(part->max - all->min);
    for (size_t word = 0; word < part->word_count; word++)
        for (uint64_t bits = words[word]; bits; bits &= bits - 1) {
            size_t value = start + ((word * 64 + (size_t)__builtin_ctzll(bits)) << part->shift);
            size_t first = MIN(value, end) >> all->shift;
            size_t last = MIN(value + ((size_t)1 << part->shift) - 1, end) >> all->shift;
            into[first / 64] |= UINT64_C(1) << first % 64;
            into[last / 64] |= UINT64_C(1) << last % 64;
        }
}

static void add_bloom(KeySet *all, const KeySet *part)
{
    uint64_t *into = all->memory.data;
    const uint64_t *words = part->memory.data;
    for (size_t word = 0; word < part->word_count; word++)
        into[word >> (all->shift - part->shift)] |= words[word];
}

Status filter_unite(RuntimeFilter *filter, Codec *readers, size_t count, KeySet *set, Budget *budget,
                    Error *err)
{
    if (count == 0)
        return OK;
    SentFilter *parts = arena_array(readers[0].arena, SentFilter, count);
    FilterBounds bounds = {.min.null = true, .max.null = true, .empty = true};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        SentFilter part = {0};
        code_filter(&readers[i], &part);
        if (readers[i].failed)
            return fail(err, ERR_PROTOCOL, "an exchange was sent a malformed filter");
        widen_bounds(&bounds, &part.bounds);
        if (!part.bounds.empty)
            parts[kept++] = part;
    }
    if (kept > 0 && shape_union(set, parts, kept)) {
        TRY(memory_acquire(budget, set->word_count * sizeof(uint64_t), &set->memory, err));
        memset(set->memory.data, 0, set->word_count * sizeof(uint64_t));
        for (size_t i = 0; i < kept; i++)
            (set->is_bitmap ? add_bitmap : add_bloom)(set, &parts[i].set);
    }
    runtime_filter_publish(filter, type_of(TYPE_LARGEINT), bounds, set->memory.data ? set : NULL);
    return OK;
}
