/* Approximate distinct counts. A sketch starts as a small set of hashes, which is exact and keeps small
 * groups small, and becomes a HyperLogLog when that would be no larger. Its partial form is a text of its
 * hashes or its registers, whose length tells which; a single hash is a set too. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/sketch/hyperloglog.h"
#include <math.h>

enum {
    PRECISION = 14,
    REGISTERS = 1 << PRECISION,
    SET_BYTES_MIN = 4 * sizeof(uint64_t),
    SET_GROWTH = 4,
    AHEAD = 16
};

typedef struct {
    void *data; /* registers, or hashes with 0 for an empty place */
    uint32_t size, members;
} Sketch;

static uint64_t hash_at(Str set, size_t offset)
{
    uint64_t hash;
    memcpy(&hash, set.data + offset, sizeof hash);
    return hash;
}

static inline size_t home_of(const Sketch *sketch, uint64_t hash)
{
    return hash >> 32 & (sketch->size / sizeof hash - 1);
}

/* There must be room. */
static ALWAYS_INLINE void insert(Sketch *sketch, uint64_t hash)
{
    if (sketch->size == REGISTERS) {
        hll_add_sparse(sketch->data, PRECISION, hash);
        return;
    }
    uint64_t *set = sketch->data;
    size_t mask = sketch->size / sizeof *set - 1, at = home_of(sketch, hash);
    while (set[at] && set[at] != hash)
        at = (at + 1) & mask;
    sketch->members += !set[at];
    set[at] = hash;
}

/* `out` has room for one more than the members. */
static void list_members(const Sketch *sketch, uint64_t *out)
{
    const uint64_t *set = sketch->data;
    for (size_t i = 0; i < sketch->size / sizeof *set; i++) {
        *out = set[i];
        out += set[i] != 0;
    }
}

static Status enlarge(Sketch *sketch, uint32_t size, Arena *heap, Error *err)
{
    Bytes bytes;
    TRY(arena_bytes(heap, size, &bytes, err));
    uint64_t hashes[REGISTERS / sizeof(uint64_t) / 2];
    uint32_t count = sketch->members;
    list_members(sketch, hashes);
    *sketch = (Sketch){memset(bytes.data, 0, size), size, 0};
    for (size_t i = 0; i < count; i++)
        insert(sketch, hashes[i]);
    return OK;
}

static ALWAYS_INLINE Status add(Sketch *sketch, uint64_t hash, Arena *heap, Error *err)
{
    if (UNLIKELY(2 * sizeof hash * sketch->members >= sketch->size))
        TRY(enlarge(sketch, MIN(MAX(SET_GROWTH * sketch->size, (uint32_t)SET_BYTES_MIN), REGISTERS), heap,
                    err));
    insert(sketch, hash);
    return OK;
}

static Status merge(Sketch *sketch, Str other, Arena *heap, Error *err)
{
    if (other.length == REGISTERS) {
        if (sketch->size < REGISTERS)
            TRY(enlarge(sketch, REGISTERS, heap, err));
        hll_merge(sketch->data, (const uint8_t *)other.data, PRECISION);
        return OK;
    }
    for (size_t offset = 0; offset + sizeof(uint64_t) <= other.length; offset += sizeof(uint64_t))
        TRY(add(sketch, hash_at(other, offset), heap, err));
    return OK;
}

int64_t sketch_estimate(Str sketch)
{
    if (sketch.length == REGISTERS)
        return llround(hll_estimate((const uint8_t *)sketch.data, PRECISION));
    return (int64_t)(sketch.length / sizeof(uint64_t));
}

static void lift_values(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                        Arena *arena)
{
    (void)accumulator;
    uint64_t *hashes = arena_alloc(arena, rows * sizeof *hashes);
    Text *sets = arena_alloc(arena, rows * sizeof *sets);
    vector_hash(args, rows, hashes, arena);
    for (size_t row = 0; row < rows; row++) {
        uint64_t hash = hashes[row] ? hashes[row] : HASH_OF_NULL; /* which no NULL will use */
        sets[row] = (Text){.head = sizeof hash | hash << 32, .tail = hash >> 32};
    }
    *partial = (Vector){.values = sets, .nulls = args->nulls, .lane = LANE_TEXT, .stable = true};
}

/* Fetches the place that a single hash will touch, or else the start of both sketches. */
static ALWAYS_INLINE void prefetch_place(const Sketch *sketch, const Text *partial)
{
    uint64_t hash = partial->length == sizeof hash ? partial->head >> 32 | partial->tail << 32 : 0;
    size_t place = sketch->size == REGISTERS ? hash >> (64 - PRECISION) : home_of(sketch, hash) * sizeof hash;
    if (sketch->data)
        __builtin_prefetch((const char *)sketch->data + place);
    __builtin_prefetch(text_data(partial));
}

static Status absorb_sketches(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    enum { CACHED_GROUPS_MAX = 16 };
    TRY(states_reserve(states, to.group_count, sizeof(Sketch), err));
    const Vector *present = without_nulls(partial, 1, &to, arena);
    const Text *texts = vector_flatten(present, to.rows, arena).values;
    Sketch *sketches = states->cells.data;
    for (size_t row = 0; row < to.rows; row++) {
        Sketch *sketch = &sketches[to.groups[row]];
        if (to.group_count > CACHED_GROUPS_MAX && row + AHEAD < to.rows) {
            prefetch_cell(states, to, row, sizeof *sketch);
            prefetch_place(&sketches[to.groups[row + AHEAD]], &texts[row + AHEAD]);
        }
        if (texts[row].length == sizeof(uint64_t))
            TRY(add(sketch, hash_at(text_str(&texts[row]), 0), &states->heap, err));
        else
            TRY(merge(sketch, text_str(&texts[row]), &states->heap, err));
    }
    return OK;
}

static Text partial_form(const Sketch *sketch, Arena *arena)
{
    if (sketch->size == REGISTERS)
        return text_of(sketch->data, REGISTERS);
    uint64_t *hashes = arena_alloc(arena, (sketch->members + 1) * sizeof *hashes);
    list_members(sketch, hashes);
    return text_of((const char *)hashes, sketch->members * sizeof *hashes);
}

static Status read_sketches(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    TRY(states_reserve(states, range.from + range.count, sizeof(Sketch), err));
    const Sketch *sketches = (Sketch *)states->cells.data + range.from;
    Text *texts = arena_alloc(arena, range.count * sizeof *texts);
    for (size_t i = 0; i < range.count; i++) {
        const Sketch *later = &sketches[MIN(i + AHEAD, range.count - 1)];
        for (size_t at = 0; at < MIN(later->size, 4 * CACHE_LINE); at += CACHE_LINE)
            __builtin_prefetch((const char *)later->data + at);
        texts[i] = partial_form(&sketches[i], arena);
    }
    *partial = (Vector){.values = texts, .lane = LANE_TEXT};
    return OK;
}

const AccumulatorKind sketch_values = {.lift = lift_values, .absorb = absorb_sketches, .read = read_sketches};
const AccumulatorKind sketch_sketches = {.absorb = absorb_sketches, .read = read_sketches};
