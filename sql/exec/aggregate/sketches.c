/* Approximate distinct counts. A sketch starts as a list of hashes, which is exact and keeps small groups
 * small, and becomes a HyperLogLog when that would be little larger. Its partial form is a text of its
 * distinct hashes or its registers, whose length tells which; a single hash is a list too.
 *
 * A list drops its repeats only when it is full. Unlike a hash table, it thus needs one line of the cache for
 * each group. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/sketch/hyperloglog.h"
#include <math.h>

enum {
    PRECISION = 14,
    REGISTERS = 1 << PRECISION,
    LIST_MIN = 4,
    LIST_GROWTH = 4,
    LIST_MAX = 1024,
    EXACT_MAX = LIST_MAX / 2, /* no list gives way with so few distinct hashes */
    AHEAD = 16
};

typedef struct {
    void *data;
    uint16_t count, capacity; /* of a list */
    bool has_registers;
} Sketch;

static uint64_t hash_at(Str list, size_t index)
{
    uint64_t hash;
    memcpy(&hash, list.data + index * sizeof hash, sizeof hash);
    return hash;
}

static void drop_repeats(Sketch *sketch)
{
    enum { PLACES_PER_HASH = 16 };             /* so that few collide */
    uint16_t seen[LIST_MAX * PLACES_PER_HASH]; /* positions in the list, from 1 */
    uint64_t *hashes = sketch->data;
    size_t places = (size_t)sketch->capacity * PLACES_PER_HASH, count = sketch->count, kept = 0;
    memset(seen, 0, places * sizeof *seen);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hashes[kept] = hashes[i];
        size_t at = hash >> 32 & (places - 1);
        while (seen[at] && hashes[seen[at] - 1] != hash)
            at = (at + 1) & (places - 1);
        if (!seen[at])
            seen[at] = (uint16_t)++kept;
    }
    sketch->count = (uint16_t)kept;
}

static void fill_registers(uint8_t *registers, Str list)
{
    memset(registers, 0, REGISTERS);
    for (size_t i = 0; i < list.length / sizeof(uint64_t); i++)
        hll_add_sparse(registers, PRECISION, hash_at(list, i));
}

static Str list_of(const Sketch *sketch)
{
    return (Str){sketch->data, sketch->count * sizeof(uint64_t)};
}

static Status give_registers(Sketch *sketch, Arena *heap, Error *err)
{
    Bytes registers;
    TRY(arena_bytes(heap, REGISTERS, &registers, err));
    fill_registers(registers.data, list_of(sketch));
    *sketch = (Sketch){registers.data, .has_registers = true};
    return OK;
}

/* For a list that is full. */
static Status make_room(Sketch *sketch, Arena *heap, Error *err)
{
    drop_repeats(sketch);
    if (sketch->count > EXACT_MAX)
        return give_registers(sketch, heap, err);
    if (sketch->capacity == LIST_MAX ||
        (sketch->capacity > 0 && sketch->count <= sketch->capacity / LIST_GROWTH))
        return OK;
    Bytes larger;
    size_t capacity = MAX(LIST_GROWTH * sketch->capacity, LIST_MIN);
    TRY(arena_bytes(heap, capacity * sizeof(uint64_t), &larger, err));
    if (sketch->count > 0)
        memcpy(larger.data, sketch->data, sketch->count * sizeof(uint64_t));
    sketch->data = larger.data;
    sketch->capacity = (uint16_t)capacity;
    return OK;
}

static ALWAYS_INLINE Status add(Sketch *sketch, uint64_t hash, Arena *heap, Error *err)
{
    if (UNLIKELY(sketch->count == sketch->capacity && !sketch->has_registers))
        TRY(make_room(sketch, heap, err));
    if (sketch->has_registers)
        hll_add_sparse(sketch->data, PRECISION, hash);
    else
        ((uint64_t *)sketch->data)[sketch->count++] = hash;
    return OK;
}

static Status merge(Sketch *sketch, Str other, Arena *heap, Error *err)
{
    if (other.length == REGISTERS) {
        if (!sketch->has_registers)
            TRY(give_registers(sketch, heap, err));
        hll_merge(sketch->data, (const uint8_t *)other.data, PRECISION);
        return OK;
    }
    for (size_t i = 0; i < other.length / sizeof(uint64_t); i++)
        TRY(add(sketch, hash_at(other, i), heap, err));
    return OK;
}

/* A long list is estimated too, or the answer would depend on the order in which its rows came. */
int64_t sketch_estimate(Str sketch)
{
    if (sketch.length == REGISTERS)
        return llround(hll_estimate((const uint8_t *)sketch.data, PRECISION));
    if (sketch.length <= EXACT_MAX * sizeof(uint64_t))
        return (int64_t)(sketch.length / sizeof(uint64_t));
    uint8_t registers[REGISTERS];
    fill_registers(registers, sketch);
    return llround(hll_estimate(registers, PRECISION));
}

static void lift_values(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                        Arena *arena)
{
    (void)accumulator;
    uint64_t *hashes = arena_alloc(arena, rows * sizeof *hashes);
    Text *lists = arena_alloc(arena, rows * sizeof *lists);
    vector_hash(args, rows, hashes, arena);
    for (size_t row = 0; row < rows; row++)
        lists[row] = (Text){.head = sizeof *hashes | hashes[row] << 32, .tail = hashes[row] >> 32};
    *partial = (Vector){.values = lists, .nulls = args->nulls, .lane = LANE_TEXT, .stable = true};
}

/* Fetches the place that a single hash will touch, or else the start of both sketches. */
static ALWAYS_INLINE void prefetch_place(const Sketch *sketch, const Text *partial)
{
    uint64_t hash = partial->length == sizeof hash ? partial->head >> 32 | partial->tail << 32 : 0;
    size_t place = sketch->has_registers ? hash >> (64 - PRECISION) : sketch->count * sizeof hash;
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

static Text partial_form(Sketch *sketch)
{
    if (sketch->has_registers)
        return text_of(sketch->data, REGISTERS);
    drop_repeats(sketch);
    return text_of(sketch->data, list_of(sketch).length);
}

static Status read_sketches(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    TRY(states_reserve(states, range.from + range.count, sizeof(Sketch), err));
    Sketch *sketches = (Sketch *)states->cells.data + range.from;
    Text *texts = arena_alloc(arena, range.count * sizeof *texts);
    for (size_t i = 0; i < range.count; i++) {
        const Sketch *later = &sketches[MIN(i + AHEAD, range.count - 1)];
        for (size_t at = 0; at < MIN(list_of(later).length, 4 * CACHE_LINE); at += CACHE_LINE)
            __builtin_prefetch((const char *)later->data + at);
        texts[i] = partial_form(&sketches[i]);
    }
    *partial = (Vector){.values = texts, .lane = LANE_TEXT};
    return OK;
}

const AccumulatorKind sketch_values = {.lift = lift_values, .absorb = absorb_sketches, .read = read_sketches};
const AccumulatorKind sketch_sketches = {.absorb = absorb_sketches, .read = read_sketches};
