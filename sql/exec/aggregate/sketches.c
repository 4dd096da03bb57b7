/* Approximate distinct counts. A sketch starts as a small set of hashes, which is exact and keeps small
 * groups small, and becomes a HyperLogLog when that would be no larger. Its partial form is its bytes as a
 * text, whose length tells which it is; a single hash is a set too. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/sketch/hyperloglog.h"
#include <math.h>

enum { PRECISION = 14, REGISTERS = 1 << PRECISION, SET_BYTES_MIN = 4 * sizeof(uint64_t) };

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

static void insert(Sketch *sketch, uint64_t hash)
{
    if (sketch->size == REGISTERS) {
        hll_add(sketch->data, PRECISION, hash);
        return;
    }
    uint64_t *set = sketch->data;
    size_t mask = sketch->size / sizeof *set - 1, at = hash >> 32 & mask;
    while (set[at] && set[at] != hash)
        at = (at + 1) & mask;
    sketch->members += !set[at];
    set[at] = hash;
}

static Status enlarge(Sketch *sketch, uint32_t size, Arena *heap, Error *err)
{
    Bytes bytes;
    TRY(arena_bytes(heap, size, &bytes, err));
    Sketch old = *sketch;
    *sketch = (Sketch){memset(bytes.data, 0, size), size, 0};
    for (size_t i = 0; i < old.size / sizeof(uint64_t); i++)
        if (((const uint64_t *)old.data)[i])
            insert(sketch, ((const uint64_t *)old.data)[i]);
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
    for (size_t offset = 0; offset + sizeof(uint64_t) <= other.length; offset += sizeof(uint64_t)) {
        if (sketch->size < REGISTERS && 2 * sizeof(uint64_t) * sketch->members >= sketch->size)
            TRY(enlarge(sketch, MAX(2 * sketch->size, (uint32_t)SET_BYTES_MIN), heap, err));
        if (hash_at(other, offset))
            insert(sketch, hash_at(other, offset));
    }
    return OK;
}

int64_t sketch_estimate(Str sketch)
{
    if (sketch.length == REGISTERS)
        return llround(hll_estimate((const uint8_t *)sketch.data, PRECISION));
    int64_t members = 0;
    for (size_t offset = 0; offset + sizeof(uint64_t) <= sketch.length; offset += sizeof(uint64_t))
        members += hash_at(sketch, offset) != 0;
    return members;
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
        sets[row] = text_of((const char *)&hash, sizeof hash);
    }
    *partial = (Vector){.values = sets, .nulls = args->nulls, .lane = LANE_TEXT, .stable = true};
}

static Status absorb_sketches(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    (void)arena;
    TRY(states_reserve(states, to.group_count, sizeof(Sketch), err));
    Sketch *sketches = states->cells.data;
    for (size_t row = 0; row < to.rows; row++)
        if (!vector_is_null(partial, row))
            TRY(merge(&sketches[to.groups[row]], text_str(vector_text(partial, row)), &states->heap, err));
    return OK;
}

static Status read_sketches(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    TRY(states_reserve(states, range.from + range.count, sizeof(Sketch), err));
    const Sketch *sketches = (Sketch *)states->cells.data + range.from;
    Text *texts = arena_alloc(arena, range.count * sizeof *texts);
    for (size_t i = 0; i < range.count; i++)
        texts[i] = text_of(sketches[i].data, sketches[i].size);
    *partial = (Vector){.values = texts, .lane = LANE_TEXT};
    return OK;
}

const AccumulatorKind sketch_values = {lift_values, absorb_sketches, read_sketches};
const AccumulatorKind sketch_sketches = {NULL, absorb_sketches, read_sketches};
