/* Accumulators that keep one of a group's rows: the first, or that whose last argument is least or
 * greatest. They take any type. A group has a cell for each argument. */
#include "sql/exec/aggregate/accumulator.h"

enum { PICK_ARGS_MAX = 2, PREFETCH_AHEAD = 8 };

typedef struct {
    union {
        i128 integer;
        double real;
        Text text;
    };
    char *buffer; /* for a long text that is not stable; used again for the next one that fits */
    uint32_t capacity : 31, filled : 1;
    uint32_t rank; /* see find_contenders */
} Cell;

/* The same in 16 bytes a row, or 8 for reals. */
static Vector plain(const Vector *vector, uint32_t rows, Arena *arena)
{
    return vector_is_text(vector) || vector->lane == LANE_F64
               ? vector_flatten(vector, rows, arena)
               : vector_in_lane(vector, LANE_I128, rows, arena);
}

static Status own_text(Cell *cell, Arena *heap, Error *err)
{
    uint32_t length = cell->text.length;
    if (length > cell->capacity) {
        Bytes buffer;
        TRY(arena_bytes(heap, MAX(length, 2 * (size_t)cell->capacity), &buffer, err));
        cell->buffer = buffer.data;
        cell->capacity = (uint32_t)buffer.size; /* at most twice TEXT_BYTES_MAX */
    }
    cell->text.pointer = memcpy(cell->buffer, cell->text.pointer, length);
    return OK;
}

static inline Status fill(Cell *cell, const Vector *from, size_t row, Arena *heap, Error *err)
{
    cell->filled = true;
    if (from->lane == LANE_F64)
        cell->real = ((const double *)from->values)[row];
    else
        memcpy(&cell->text, (const Text *)from->values + row, sizeof(Text));
    return from->lane == LANE_TEXT && !from->stable && cell->text.length > TEXT_INLINE
               ? own_text(cell, heap, err)
               : OK;
}

static inline int compare(const Vector *vector, size_t row, const Cell *cell)
{
    if (vector->lane == LANE_TEXT)
        return text_compare((const Text *)vector->values + row, &cell->text);
    if (vector->lane == LANE_F64) {
        double real = ((const double *)vector->values)[row];
        return (real > cell->real) - (real < cell->real);
    }
    i128 integer = ((const i128 *)vector->values)[row];
    return (integer > cell->integer) - (integer < cell->integer);
}

/* A row replaces the kept one if its comparison with it has the sign of `direction`. */
static ALWAYS_INLINE Status compete(int direction, States *states, const Vector *partial, Assignment to,
                                    Arena *arena, Error *err)
{
    size_t width = states->accumulator->width;
    Vector args[PICK_ARGS_MAX] = {0};
    const uint8_t *nulls = NULL;
    for (size_t arg = 0; arg < width; arg++) {
        args[arg] = plain(&partial[arg], to.rows, arena);
        nulls = mask_union(nulls, args[arg].nulls, to.rows, arena);
    }
    const Vector *key = &args[width - 1];
    for (size_t row = 0; row < to.rows; row++) {
        if (direction != 0 && key->lane == LANE_TEXT && row + PREFETCH_AHEAD < to.rows)
            __builtin_prefetch(text_data((const Text *)key->values + row + PREFETCH_AHEAD));
        prefetch_cell(states, to, row, width * sizeof(Cell));
        Cell *cells = (Cell *)states->cells.data + to.groups[row] * width;
        if ((nulls && nulls[row]) ||
            (cells->filled &&
             (direction == 0 || compare(key, row, &cells[width - 1]) * (int64_t)direction <= 0)))
            continue;
        for (size_t arg = 0; arg < width; arg++)
            TRY(fill(&cells[arg], &args[arg], row, &states->heap, err));
    }
    return OK;
}

/* Gives a sorted dictionary's codes ranks above those of all before it. False if there are none to give. */
static bool rank_codes(States *states, const Dictionary *dictionary)
{
    if (!dictionary || !dictionary->sorted)
        return false;
    if (states->dictionary != dictionary->id) {
        states->dictionary = dictionary->id;
        states->rank_base = states->rank_end;
        states->rank_end += dictionary->count;
    }
    return states->rank_end <= UINT32_MAX;
}

/* The rows whose code beats all that their group has had from this dictionary. Only their texts are read. */
static const uint8_t *find_contenders(int direction, States *states, const Vector *partial, Assignment to,
                                      Arena *arena)
{
    size_t width = states->accumulator->width;
    const uint32_t *codes = vector_in_lane(&partial[width - 1], LANE_I32, to.rows, arena).values;
    const uint8_t *nulls = mask_union(partial[0].nulls, partial[width - 1].nulls, to.rows, arena);
    uint8_t *contends = arena_alloc(arena, to.rows);
    uint32_t origin = (uint32_t)(direction > 0 ? states->rank_base + 1 : states->rank_end);
    Cell *cells = states->cells.data;
    for (size_t row = 0; row < to.rows; row++) {
        uint32_t rank = nulls && nulls[row] ? 0 : origin + (uint32_t)direction * codes[row];
        uint32_t *best = &cells[to.groups[row] * width].rank;
        contends[row] = rank > *best;
        *best = MAX(*best, rank);
    }
    return contends;
}

/* The key that is easiest to beat, of those that groups keep. NULL if a group has none yet. */
static const Cell *weakest_key(int direction, const States *states, Lane lane, uint32_t group_count)
{
    size_t width = states->accumulator->width;
    const Cell *cell = (const Cell *)states->cells.data + width - 1, *weakest = cell;
    for (size_t group = 0; group < group_count; group++, cell += width) {
        if (!cell->filled)
            return NULL;
        if (direction != 0 &&
            compare(&(Vector){.lane = lane, .values = cell}, 0, weakest) * (int64_t)direction < 0)
            weakest = cell;
    }
    return weakest;
}

/* The rows that may beat it: soon hardly any, if groups are few. Texts are judged by their prefixes. */
static const uint8_t *find_rivals(int direction, const Cell *weakest, const Vector *keys, uint32_t rows,
                                  Arena *arena)
{
    if (direction == 0)
        return mask_filled(false, rows, arena);
    if (vector_is_text(keys)) {
        const Text *texts = vector_flatten(keys, rows, arena).values;
        uint8_t *rivals = arena_alloc(arena, rows);
        int64_t bound = (int64_t)text_prefix_rank(&weakest->text) * direction;
        for (size_t row = 0; row < rows; row++)
            rivals[row] = (int64_t)text_prefix_rank(&texts[row]) * direction >= bound;
        return rivals;
    }
    Value value =
        keys->lane == LANE_F64 ? (Value){.real = weakest->real} : (Value){.integer = weakest->integer};
    Vector bound = vector_constant(type_held_as(keys), value, rows, arena);
    return direction > 0 ? vector_less(&bound, keys, false, rows, arena)
                         : vector_less(keys, &bound, false, rows, arena);
}

static ALWAYS_INLINE Status absorb(int direction, States *states, const Vector *partial, Assignment to,
                                   Arena *arena, Error *err)
{
    uint32_t width = states->accumulator->width;
    TRY(states_reserve(states, to.group_count, width * sizeof(Cell), err));
    const Vector *key = &partial[width - 1];
    if (direction != 0 && rank_codes(states, key->dictionary)) {
        partial =
            only_marked(partial, width, find_contenders(direction, states, partial, to, arena), &to, arena);
    } else if (to.group_count <= to.rows / 4) {
        const Cell *weakest =
            weakest_key(direction, states, vector_is_text(key) ? LANE_TEXT : key->lane, to.group_count);
        if (weakest)
            partial =
                only_marked(partial, width, find_rivals(direction, weakest, key, to.rows, arena), &to, arena);
    }
    return compete(direction, states, partial, to, arena, err);
}

static Status absorb_least(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    return absorb(-1, states, partial, to, arena, err);
}

static Status absorb_greatest(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    return absorb(1, states, partial, to, arena, err);
}

static Status absorb_first(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    return absorb(0, states, partial, to, arena, err);
}

static Vector read_column(const Cell *cells, size_t stride, Lane lane, uint32_t count, Arena *arena)
{
    void *values = arena_alloc(arena, count * sizeof(Text));
    uint8_t *nulls = arena_alloc(arena, count);
    for (size_t i = 0; i < count; i++, cells += stride) {
        nulls[i] = !cells->filled;
        if (lane == LANE_F64)
            ((double *)values)[i] = cells->real;
        else
            memcpy((Text *)values + i, &cells->text, sizeof(Text));
    }
    nulls = mask_count(nulls, count) ? nulls : NULL;
    return lane_is_integer(lane) ? vector_narrow(LANE_I128, values, nulls, count, arena)
                                 : vector_wrap(lane, values, nulls, count);
}

static Status read_picks(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    const Accumulator *accumulator = states->accumulator;
    size_t width = accumulator->width;
    TRY(states_reserve(states, range.from + range.count, width * sizeof(Cell), err));
    for (size_t arg = 0; arg < width; arg++) {
        Lane lane = lane_for_type(accumulator->call->args.items[arg].type);
        partial[arg] = read_column((Cell *)states->cells.data + range.from * width + arg, width, lane,
                                   range.count, arena);
        partial[arg].stable = states->heap.size == 0;
    }
    return OK;
}

const AccumulatorKind pick_least = {.absorb = absorb_least, .read = read_picks};
const AccumulatorKind pick_greatest = {.absorb = absorb_greatest, .read = read_picks};
const AccumulatorKind pick_first = {.absorb = absorb_first, .read = read_picks};
